//! The journal as web pages. They are rendered here, from the templates in `pages/`, which escape all text.

mod batch;
mod chart;
mod chat;
mod eval;
mod home;
mod inbox;
mod jobs;
mod render;
mod resumer;
mod run;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use url::Url;

use crate::data::digest::Digest;
use crate::data::effect::json_of;
use crate::data::error::{Context, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::store::{JobId, Stopped, Store};
use render::Renderer;
use resumer::Resumer;

/// Below those that systems hand out on request.
const PORTS: std::ops::Range<u16> = 20_000..30_000;
/// The second guard, should text ever get past a template's escaping.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const MAX_FORM_BYTES: usize = 2 << 20;

/// What an address says after its `?`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Choices {
    kind: Option<String>,
    outcome: Option<String>,
    q: Option<String>,
    /// The first row's number, or how many items to skip.
    from: Option<u32>,
    /// The last row's number.
    to: Option<u32>,
    count: Option<u32>,
    /// A call's key.
    call: Option<String>,
    sort: Option<String>,
    variant: Option<usize>,
    job: Option<JobId>,
    // What came of a click: how many of its items had each fate, and a decision that came before it.
    taken: Option<u32>,
    late: Option<u32>,
    changed: Option<u32>,
    busy: Option<u32>,
    decision: Option<i64>,
}

impl Choices {
    /// In lower case.
    fn search(&self) -> Option<String> {
        Some(self.q.as_ref()?.trim().to_lowercase()).filter(|text| !text.is_empty())
    }
}

/// A template's name and its values. `None` if the journal has no such thing.
type Page = Option<(&'static str, Value)>;

pub struct Site {
    socket: TcpListener,
    pub pages: Arc<Pages>,
}

pub struct Pages {
    address: SocketAddr,
    /// Where a proxy or a tunnel offers these pages.
    public_url: Option<Url>,
    token: String,
    /// `None` without `--approve`.
    approver: Option<Approver>,
    store: Store,
    renderer: Renderer,
}

struct Approver {
    token: String,
    resumer: Arc<Resumer>,
}

pub fn site_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok();
    url.filter(|url| ["http", "https"].contains(&url.scheme()) && url.path() == "/")
        .ok_or("write a site's address with no path, such as https://inbox.example.com")
}

impl Site {
    /// The port and the tokens stay the same for one journal, so that bookmarks work the next day.
    pub async fn bind(
        store: Store,
        approves: bool,
        public_url: Option<Url>,
        ui: &dyn Ui,
    ) -> Result<Self> {
        let secret = store.view_secret().await?;
        let [a, b, ..] = secret.and(b"port").0;
        let usual = PORTS.start + u16::from_le_bytes([a, b]) % (PORTS.end - PORTS.start);
        let mut socket = TcpListener::bind((Ipv4Addr::LOCALHOST, usual)).await;
        if socket.is_err() {
            ui.show(Event::Warning(&format!(
                "port {usual} is taken, so this address is for this time only"
            )));
            socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        }
        let cannot = || "cannot listen on 127.0.0.1".to_owned();
        let socket = socket.context(Kind::Usage, cannot)?;
        let address = socket.local_addr().context(Kind::Usage, cannot)?;
        let pages = Pages::new(store, address, approves, public_url).await?;
        Ok(Self { socket, pages })
    }

    pub async fn serve(self) -> Result<()> {
        self.pages.take_up_clicks();
        let router = axum::Router::new().fallback(respond).with_state(self.pages);
        axum::serve(self.socket, router)
            .await
            .context(Kind::Server, || "cannot serve".to_owned())
    }
}

async fn respond(State(pages): State<Arc<Pages>>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let mut response = match (pages.admit(&request), Query::try_from_uri(&request.uri)) {
        (None, _) => (
            StatusCode::FORBIDDEN,
            "Open the address that `mcp-run view` or `up` printed.\n",
        )
            .into_response(),
        (_, Err(refusal)) => refusal.into_response(),
        (Some(("inbox", Some(approver))), Ok(Query(choices))) if request.method == Method::POST => {
            pages.click(approver, &request, body, choices).await
        }
        (Some((name, approver)), Ok(Query(choices)))
            if [Method::GET, Method::HEAD].contains(&request.method) =>
        {
            pages.answer(name, approver, &choices).await
        }
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        // With `no-referrer`, a browser would not say which origin a form came from.
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Pages {
    /// The pages for a server that listens at `address`.
    pub async fn new(
        store: Store,
        address: SocketAddr,
        approves: bool,
        public_url: Option<Url>,
    ) -> Result<Arc<Self>> {
        let for_port = store
            .view_secret()
            .await?
            .and(&address.port().to_le_bytes());
        Ok(Arc::new(Self {
            address,
            public_url,
            token: for_port.and(b"token").to_string(),
            approver: approves.then(|| Approver {
                token: for_port.and(b"approve").to_string(),
                resumer: Resumer::start(store.clone()),
            }),
            store,
            renderer: Renderer::new(),
        }))
    }

    /// Has the runs go on that earlier clicks have decided on.
    pub fn take_up_clicks(&self) {
        self.approver.iter().for_each(|it| it.resumer.wake());
    }

    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// The one that can approve, if there is one.
    pub fn token(&self) -> &str {
        self.approver.as_ref().map_or(&self.token, |it| &it.token)
    }

    /// Where other people reach the server.
    pub fn origin(&self) -> String {
        let public = (self.public_url.as_ref()).map(|url| url.origin().ascii_serialization());
        public.unwrap_or_else(|| format!("http://{}", self.address))
    }

    pub fn address(&self) -> String {
        format!("{}/{}/", self.origin(), self.token())
    }

    pub async fn respond(self: Arc<Self>, request: Request) -> Response {
        respond(State(self), request).await
    }

    fn origins(&self) -> Vec<String> {
        let local = [
            format!("http://{}", self.address),
            format!("http://localhost:{}", self.address.port()),
        ];
        let public = (self.public_url.as_ref()).map(|url| url.origin().ascii_serialization());
        local.into_iter().chain(public).collect()
    }

    /// The path after the token, and the approver if the token is its. The `Host` keeps out a site
    /// whose name has been pointed at this machine.
    fn admit<'a>(&'a self, request: &'a Parts) -> Option<(&'a str, Option<&'a Approver>)> {
        let host = format!("://{}", request.headers.get(header::HOST)?.to_str().ok()?);
        let is_ours = self.origins().iter().any(|origin| origin.ends_with(&host));
        let (token, name) = request.uri.path().strip_prefix('/')?.split_once('/')?;
        // Hashes are compared, so that the time taken says nothing of the token.
        let is = |own: &str| Digest::of(token.as_bytes()) == Digest::of(own.as_bytes());
        let approver = self.approver.as_ref().filter(|it| is(&it.token));
        (is_ours && (approver.is_some() || is(&self.token))).then_some((name, approver))
    }

    async fn click(
        &self,
        approver: &Approver,
        request: &Parts,
        body: Body,
        choices: Choices,
    ) -> Response {
        let origin = request.headers.get(header::ORIGIN);
        if !origin.is_some_and(|origin| self.origins().iter().any(|own| origin == own)) {
            let message = "Nothing was saved, since this did not come from the inbox's own page.";
            return self.error(StatusCode::FORBIDDEN, message);
        }
        let form = axum::body::to_bytes(body, MAX_FORM_BYTES).await;
        let Some(click) = form.ok().and_then(|form| inbox::read_click(&form)) else {
            let message = "Nothing was saved. Go back, and see that your name is there and that no text is over 2 MiB.";
            return self.error(StatusCode::BAD_REQUEST, message);
        };
        match inbox::take_click(click, choices, &self.store, || approver.resumer.wake()).await {
            Ok(choices) => {
                Redirect::to(&format!("inbox{}", render::query(&json_of(&choices)))).into_response()
            }
            Err(error) => self.error(StatusCode::INTERNAL_SERVER_ERROR, &error.message),
        }
    }

    async fn answer(&self, name: &str, approver: Option<&Approver>, choices: &Choices) -> Response {
        if let Some((kind, text)) = render::asset(name) {
            return ([(header::CONTENT_TYPE, kind)], text).into_response();
        }
        match self.page(name, choices).await {
            Ok(Some((template, mut values))) => {
                values["choices"] = json_of(choices);
                values["may_approve"] = approver.is_some().into();
                values["failures"] = json_of(&approver.map(|it| it.resumer.failures()));
                self.render(StatusCode::OK, template, values)
            }
            Ok(None) => {
                let message = "The journal has no such page. It may have been pruned.";
                self.error(StatusCode::NOT_FOUND, message)
            }
            Err(error) => self.error(StatusCode::INTERNAL_SERVER_ERROR, &error.message),
        }
    }

    fn error(&self, status: StatusCode, message: &str) -> Response {
        let values = json!({ "message": message, "choices": {} });
        self.render(status, "error.html", values)
    }

    fn render(&self, status: StatusCode, template: &str, values: Value) -> Response {
        match self.renderer.render(template, values) {
            Ok(html) => (status, axum::response::Html(html)).into_response(),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        }
    }

    async fn page(&self, name: &str, choices: &Choices) -> Result<Page> {
        let store = &self.store;
        match (
            Stopped::parse(name),
            name.strip_prefix("chat-").map(str::parse),
        ) {
            (Some(Stopped::Run(id)), _) => run::page(id, choices, store).await,
            (Some(Stopped::Batch(id)), _) => batch::page(id, choices, store).await,
            (Some(Stopped::Eval(id)), _) => eval::page(id, choices, store).await,
            (_, Some(Ok(id))) => chat::page(id, choices, store).await,
            _ if name == "inbox" => inbox::page(choices, store).await,
            _ if name.is_empty() => home::page(choices, store).await,
            _ => Ok(None),
        }
    }
}
