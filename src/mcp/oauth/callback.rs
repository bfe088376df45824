//! The browser's way back to us: a loopback port, or an address that the user pastes.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use axum::extract::Query;
use http::StatusCode;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

use crate::data::error::{Context, Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::system::http::is_loopback;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);
/// How long the browser has to take its last page.
const LAST_PAGE_WAIT: Duration = Duration::from_secs(1);

type Parameters = HashMap<String, String>;

pub struct Callback {
    pub redirect_uri: String,
    /// `None` if the address is not this machine's.
    listener: Option<TcpListener>,
}

impl Callback {
    pub async fn open(configured: Option<&str>) -> Result<Self> {
        let text = configured.unwrap_or("http://127.0.0.1:0/callback");
        let invalid = || format!("`redirect_uri` is not a URL: {text}");
        let url = Url::parse(text).context(Kind::Config, invalid)?;
        let mut callback = Self {
            redirect_uri: text.to_owned(),
            listener: None,
        };
        if url.scheme() != "http" || !is_loopback(&url) {
            return Ok(callback);
        }
        let address: IpAddr = match url.host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let failed = || format!("cannot listen at {text}");
        let listener = TcpListener::bind((address, url.port().unwrap_or(80))).await;
        let listener = listener.context(Kind::Auth, failed)?;
        let port = listener.local_addr().context(Kind::Auth, failed)?.port();
        if url.port() == Some(0) {
            callback.redirect_uri = text.replacen(":0", &format!(":{port}"), 1);
        }
        callback.listener = Some(listener);
        Ok(callback)
    }

    /// The query of the redirect that carries `state`.
    pub async fn receive(self, state: &str, ui: &dyn Ui) -> Result<Parameters> {
        let (sender, mut received) = mpsc::unbounded_channel();
        read_pasted_addresses(sender.clone());
        let done = CancellationToken::new();
        let serving = (self.listener)
            .map(|listener| tokio::spawn(serve(listener, state.to_owned(), sender, done.clone())));
        let genuine = async {
            while let Some(parameters) = received.recv().await {
                if parameters.get("state").is_some_and(|sent| sent == state) {
                    return Some(parameters);
                }
                ui.show(Event::Warning(
                    "that address is not from this login; paste it whole",
                ));
            }
            None
        };
        let parameters = tokio::time::timeout(LOGIN_TIMEOUT, genuine).await;
        done.cancel();
        if let Some(serving) = serving {
            let _ = tokio::time::timeout(LAST_PAGE_WAIT, serving).await;
        }
        let unfinished = || Error::new(Kind::Auth, "the login was not finished in the browser");
        parameters.ok().flatten().ok_or_else(unfinished)
    }
}

/// On a thread of its own, which can be left blocked when the browser comes back by itself.
fn read_pasted_addresses(sender: mpsc::UnboundedSender<Parameters>) {
    std::thread::spawn(move || {
        let lines = std::io::stdin().lines().map_while(Result::ok);
        for line in lines.filter(|line| !line.trim().is_empty()) {
            let url = Url::parse(line.trim());
            let parameters = url.map(|url| url.query_pairs().into_owned().collect());
            if sender.send(parameters.unwrap_or_default()).is_err() {
                return;
            }
        }
    });
}

async fn serve(
    listener: TcpListener,
    state: String,
    sender: mpsc::UnboundedSender<Parameters>,
    done: CancellationToken,
) {
    let page = async move |Query(parameters): Query<Parameters>| {
        if parameters.get("state") != Some(&state) {
            return (
                StatusCode::BAD_REQUEST,
                "This is not the login that mcp-run is waiting for.",
            );
        }
        let _ = sender.send(parameters);
        (
            StatusCode::OK,
            "You can close this page and go back to the terminal.",
        )
    };
    let server = axum::serve(listener, axum::Router::new().fallback(page));
    let _ = server.with_graceful_shutdown(done.cancelled_owned()).await;
}
