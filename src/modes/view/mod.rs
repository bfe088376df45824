//! The journal as web pages. They are rendered here, from the templates in `pages/`, which escape all text.

mod batch;
mod chart;
mod eval;
mod home;
mod render;
mod run;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, Method, StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::data::digest::Digest;
use crate::data::effect::json_of;
use crate::data::error::{Context, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::store::{Stopped, Store};
use render::Renderer;

/// Below those that systems hand out on request.
const PORTS: std::ops::Range<u16> = 20_000..30_000;
/// The second guard, should text ever get past a template's escaping.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What an address says after its `?`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Choices {
    kind: Option<String>,
    outcome: Option<String>,
    q: Option<String>,
    /// The first row's number, or how many items to skip.
    from: Option<u32>,
    call: Option<u32>,
    variant: Option<usize>,
}

/// A template's name and its values. `None` if the journal has no such thing.
type Page = Option<(&'static str, Value)>;

pub struct Site {
    socket: TcpListener,
    pages: Arc<Pages>,
}

struct Pages {
    address: SocketAddr,
    token: String,
    store: Store,
    renderer: Renderer,
}

impl Site {
    /// The port and the token stay the same for one journal, so that bookmarks work the next day.
    pub async fn bind(store: Store, ui: &dyn Ui) -> Result<Self> {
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
        let token = secret
            .and(&address.port().to_le_bytes())
            .and(b"token")
            .to_string();
        Ok(Self {
            socket,
            pages: Arc::new(Pages {
                address,
                token,
                store,
                renderer: Renderer::new(),
            }),
        })
    }

    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.pages.address, self.pages.token)
    }

    pub async fn serve(self) -> Result<()> {
        let router = axum::Router::new().fallback(respond).with_state(self.pages);
        axum::serve(self.socket, router)
            .await
            .context(Kind::Server, || "cannot serve".to_owned())
    }
}

async fn respond(State(pages): State<Arc<Pages>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let mut response = match pages.admit(&request) {
        None => (
            StatusCode::FORBIDDEN,
            "Open the address that `mcp-run view` printed.\n",
        )
            .into_response(),
        Some(_) if ![Method::GET, Method::HEAD].contains(&request.method) => {
            StatusCode::METHOD_NOT_ALLOWED.into_response()
        }
        Some(name) => match Query::try_from_uri(&request.uri) {
            Ok(Query(choices)) => pages.answer(name, &choices).await,
            Err(refusal) => refusal.into_response(),
        },
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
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
    /// The path after the token. The `Host` keeps out a site whose name has been pointed at this machine.
    fn admit<'a>(&self, request: &'a http::request::Parts) -> Option<&'a str> {
        let host = request.headers.get(header::HOST)?.to_str().ok()?;
        let is_ours = [
            self.address.to_string(),
            format!("localhost:{}", self.address.port()),
        ]
        .contains(&host.to_owned());
        let (token, name) = request.uri.path().strip_prefix('/')?.split_once('/')?;
        // Hashes are compared, so that the time taken says nothing of the token.
        (is_ours && Digest::of(token.as_bytes()) == Digest::of(self.token.as_bytes()))
            .then_some(name)
    }

    async fn answer(&self, name: &str, choices: &Choices) -> Response {
        if let Some((kind, text)) = render::asset(name) {
            return ([(header::CONTENT_TYPE, kind)], text).into_response();
        }
        let (status, (template, mut values)) = match self.page(name, choices).await {
            Ok(Some(page)) => (StatusCode::OK, page),
            Ok(None) => (
                StatusCode::NOT_FOUND,
                (
                    "error.html",
                    json!({ "message": "The journal has no such page. It may have been pruned." }),
                ),
            ),
            Err(error) => (
                StatusCode::INTERNAL_SERVER_ERROR,
                ("error.html", json!({ "message": error.message })),
            ),
        };
        values["choices"] = json_of(choices);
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
            (_, Some(Ok(id))) => home::chat(id, choices, store).await,
            _ if name.is_empty() => home::page(choices, store).await,
            _ => Ok(None),
        }
    }
}
