//! `--http`: the webhooks, `/health` and the inbox. It has a thread of its own, so that senders do
//! not wait for runs.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{Method, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::RwLock;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use url::Url;

use super::hook::Hook;
use crate::data::error::{Context, Kind, Result};
use crate::mcp::serving::socket_address;
use crate::modes::view::Pages;
use crate::store::Store;
use crate::system::runtime;

const MAX_CONNECTIONS: u32 = 4096;
const MAX_HEADER_BYTES: usize = 64 << 10;
const TIME_FOR_HEADERS: Duration = Duration::from_secs(30);

/// By their triggers' names.
pub type Hooks = Arc<RwLock<HashMap<String, Arc<Hook>>>>;

pub struct Server {
    socket: std::net::TcpListener,
    routes: Arc<Routes>,
}

struct Routes {
    hooks: Hooks,
    pages: Arc<Pages>,
}

impl Server {
    pub async fn bind(
        address: &str,
        public_url: Option<Url>,
        hooks: Hooks,
        store: &Store,
    ) -> Result<Self> {
        let (_, address) = socket_address(address).await?;
        let cannot = || format!("cannot listen on {address}");
        let is_taken = |error: &std::io::Error| error.kind() == std::io::ErrorKind::AddrInUse;
        let socket = super::once_free(async || listen(address), is_taken).await;
        let socket = socket.context(Kind::Usage, cannot)?;
        let mut address = socket.local_addr().context(Kind::Usage, cannot)?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let pages = Pages::new(store.read_only().await?, address, true, public_url).await?;
        Ok(Self {
            socket,
            routes: Arc::new(Routes { hooks, pages }),
        })
    }

    pub fn pages(&self) -> &Pages {
        &self.routes.pages
    }

    /// It serves until the process ends.
    pub async fn start(self) -> Result<()> {
        self.pages().take_up_clicks();
        let (started, has_started) = tokio::sync::oneshot::channel();
        let serve = async move {
            if let Ok(socket) = TcpListener::from_std(self.socket)
                && started.send(()).is_ok()
            {
                accept(socket, self.routes).await;
            }
        };
        let cannot = || "cannot start to serve".to_owned();
        let thread = std::thread::Builder::new().stack_size(8 << 20);
        thread
            .spawn(|| runtime::block_on(serve))
            .context(Kind::Limit, cannot)?;
        has_started.await.context(Kind::Limit, cannot)
    }
}

/// The usual backlog of 128 would drop a burst of senders.
fn listen(address: SocketAddr) -> std::io::Result<std::net::TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS)?.into_std()
}

async fn accept(socket: TcpListener, routes: Arc<Routes>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((stream, _)) = socket.accept().await else {
            // The process may be out of file handles for a moment.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let routes = Arc::clone(&routes);
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let routes = Arc::clone(&routes);
            async move { Ok::<_, Infallible>(routes.respond(request.map(Body::new)).await) }
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIME_FOR_HEADERS)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            // A connection that fails is its client's business.
            let _ = connection.await;
            drop(place);
        });
    }
}

impl Routes {
    async fn respond(&self, request: Request) -> Response {
        let path = request.uri().path();
        if path == "/health" {
            return "ok\n".into_response();
        }
        let Some(name) = path.strip_prefix("/hooks/") else {
            // A page's queries block, and deliveries must not wait for them.
            let (pages, here) = (Arc::clone(&self.pages), tokio::runtime::Handle::current());
            return runtime::apart(move || here.block_on(pages.respond(request))).await;
        };
        let name = percent_encoding::percent_decode_str(name.trim_end_matches('/'));
        let hook = self.hooks.read().get(&*name.decode_utf8_lossy()).cloned();
        match hook {
            None => (
                StatusCode::NOT_FOUND,
                "No script of that name has a webhook.\n",
            )
                .into_response(),
            Some(hook) if request.method() == Method::POST => hook.receive(request).await,
            Some(_) => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")]).into_response(),
        }
    }
}
