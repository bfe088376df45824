//! Serving on streamable HTTP.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use http::{StatusCode, header};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::handler::Handler;
use super::service::{MAX_MESSAGE, Service};
use crate::data::digest::Digest;
use crate::data::error::{Context, Error, Kind, Result};

const PATH: &str = "/mcp";
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

pub struct HttpOptions {
    /// `PORT`, `:PORT` or `HOST:PORT`.
    pub address: String,
    pub token: Option<String>,
    /// Further names by which clients may call this server.
    pub hosts: Vec<String>,
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    /// Hashes are compared, so that the time taken says nothing of the token.
    token: Option<Digest>,
    /// Empty allows any.
    hosts: Vec<String>,
}

/// What `--http` names: the host as it was written, and where to listen.
pub async fn socket_address(text: &str) -> Result<(&str, SocketAddr)> {
    let (host, port) = match text.rsplit_once(':') {
        Some(("", port)) => ("127.0.0.1", port),
        Some(parts) => parts,
        None => ("127.0.0.1", text),
    };
    let bad = || format!("--http takes PORT or HOST:PORT, not {text}");
    let addresses = tokio::net::lookup_host(format!("{host}:{port}")).await;
    let address = addresses.context(Kind::Usage, bad)?.min();
    let address = address.ok_or_else(|| Error::new(Kind::Usage, bad()))?;
    Ok((host, address))
}

impl Listener {
    pub async fn bind(options: HttpOptions) -> Result<Self> {
        let (host, address) = socket_address(&options.address).await?;

        let token = options.token.as_deref().map(str::trim);
        let token = token.filter(|token| !token.is_empty());
        if token.is_none() && !address.ip().is_loopback() {
            let message = format!("{address} is open to other machines, so it needs a token");
            return Err(Error::new(Kind::Usage, message)
                .with_hint("set MCP_RUN_TOKEN to a long random text, or give a port alone"));
        }
        crate::data::secret::register("serve.token", token.unwrap_or_default());

        // On every interface we cannot know our own names, and the token is the guard.
        let mut hosts = options.hosts;
        if !(address.ip().is_unspecified() && hosts.is_empty()) {
            hosts.extend(LOOPBACK_HOSTS.map(str::to_owned));
            hosts.extend([host.to_owned(), address.ip().to_string()]);
        }
        let failed = || format!("cannot listen on {address}");
        let socket = (TcpListener::bind(address).await).context(Kind::Usage, failed)?;
        Ok(Self {
            address: socket.local_addr().context(Kind::Usage, failed)?,
            socket,
            token: token.map(|token| Digest::of(token.as_bytes())),
            hosts,
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}{PATH}", self.address)
    }

    pub async fn serve(self, service: Service) -> Result<()> {
        let origins = LOOPBACK_HOSTS
            .iter()
            .flat_map(|host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:*")));
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(self.hosts)
            .with_allowed_origins(origins)
            .with_max_request_body_bytes(MAX_MESSAGE);
        let handlers = move || Ok(Handler::new(service.clone()));
        let sessions = Arc::new(LocalSessionManager::default());
        let mcp = StreamableHttpService::new(handlers, sessions, config);
        let mut router = Router::new()
            .route_service(PATH, mcp)
            .fallback(async || (StatusCode::NOT_FOUND, format!("MCP is served at {PATH}\n")));
        if let Some(token) = self.token {
            router = router.layer(from_fn_with_state(token, require_token));
        }
        // A result follows its stream's first event at once, and must not wait for an ACK.
        let socket = self.socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        (axum::serve(socket, router).await).context(Kind::Server, || "cannot serve".to_owned())
    }
}

async fn require_token(State(token): State<Digest>, request: Request, next: Next) -> Response {
    let offered = request.headers().get(header::AUTHORIZATION);
    let offered = offered.and_then(|value| value.to_str().ok()?.split_once(' '));
    let is_right = offered.is_some_and(|(scheme, offered)| {
        scheme.eq_ignore_ascii_case("bearer") && Digest::of(offered.trim().as_bytes()) == token
    });
    if is_right {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    let text = "send this server's token as `Authorization: Bearer TOKEN`\n";
    (StatusCode::UNAUTHORIZED, challenge, text).into_response()
}
