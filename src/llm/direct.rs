//! HTTP/1 with no TLS and no proxy, as self-hosted models are reached.
//!
//! reqwest gives a connection a task of its own, which then takes turns with the reader for each
//! token. Here the reader drives the connection, and takes all that has arrived in one go.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, Uri};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http1::{self, Connection, SendRequest};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Body;
use tokio::net::TcpStream;
use tower_service::Service;
use url::{Position, Url};

use super::response::{Answer, cannot_connect, connection_lost};
use crate::error::Result;
use crate::http::{AGENT, CONNECT_TIMEOUT, is_loopback};

/// Both as reqwest has them.
const LONGEST_IDLE: Duration = Duration::from_secs(90);
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub struct Client {
    connector: HttpConnector,
    address: Uri,
    path: Uri,
    host: HeaderValue,
    idle: Arc<Idle>,
}

/// The oldest first.
type Idle = Mutex<VecDeque<(Instant, Box<Line>)>>;

struct Line {
    sender: SendRequest<Body>,
    /// `None` once it has ended, which it reports through the request or the body.
    connection: Option<Connection<TokioIo<TcpStream>, Body>>,
}

impl Line {
    fn drive(&mut self, cx: &mut Context<'_>) {
        self.connection
            .take_if(|connection| Pin::new(connection).poll(cx).is_ready());
    }

    /// Notices if the server has closed it meanwhile.
    async fn is_usable(&mut self) -> bool {
        poll_fn(|cx| {
            self.drive(cx);
            Poll::Ready(self.sender.is_ready())
        })
        .await
    }
}

impl Client {
    /// `None` if `url` takes more than this client does.
    pub fn new(url: &Url) -> Option<Self> {
        let address: Uri = url[..Position::AfterQuery].parse().ok()?;
        let has_login = !url.username().is_empty() || url.password().is_some();
        let has_proxy =
            || !is_loopback(url) && Matcher::from_system().intercept(&address).is_some();
        if url.scheme() != "http" || has_login || has_proxy() {
            return None;
        }
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_keepalive(Some(KEEP_ALIVE));
        connector.set_keepalive_interval(Some(KEEP_ALIVE));
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Some(Self {
            connector,
            path: address.path_and_query()?.clone().into(),
            host: address.authority()?.as_str().parse().ok()?,
            address,
            idle: Arc::default(),
        })
    }

    pub async fn post(&self, mut headers: HeaderMap, body: Bytes) -> Result<Answer> {
        headers.insert(HOST, self.host.clone());
        headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        let mut request = Request::new(Body::from(body));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.path.clone();
        *request.headers_mut() = headers;

        let mut line = match self.idle_line().await {
            Some(line) => line,
            None => Box::pin(self.connect()).await.map_err(cannot_connect)?,
        };
        let mut head = pin!(line.sender.send_request(request));
        let answer = poll_fn(|cx| {
            line.drive(cx);
            head.as_mut().poll(cx)
        });
        let answer = answer.await.map_err(connection_lost)?;
        Ok(answer.map(|incoming| {
            Body::wrap(Driven {
                incoming,
                line: Some(line),
                idle: Arc::clone(&self.idle),
            })
        }))
    }

    async fn idle_line(&self) -> Option<Box<Line>> {
        let newest = || {
            let mut idle = self.idle.lock();
            let expired = idle
                .iter()
                .take_while(|(since, _)| since.elapsed() > LONGEST_IDLE)
                .count();
            idle.drain(..expired);
            idle.pop_back()
        };
        loop {
            let (_, mut line) = newest()?;
            if line.is_usable().await {
                return Some(line);
            }
        }
    }

    async fn connect(&self) -> anyhow::Result<Box<Line>> {
        let stream = self.connector.clone().call(self.address.clone()).await?;
        let (sender, connection) = http1::handshake(stream).await?;
        let connection = Some(connection);
        Ok(Box::new(Line { sender, connection }))
    }
}

/// An answer's body. Its connection is used again if it is read to its end, and closed if not.
struct Driven {
    incoming: Incoming,
    line: Option<Box<Line>>,
    idle: Arc<Idle>,
}

impl hyper::body::Body for Driven {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some(line) = &mut self.line {
            line.drive(cx);
        }
        let frame = ready!(Pin::new(&mut self.incoming).poll_frame(cx));
        if let Some(line) = self.line.take_if(|_| frame.is_none()) {
            self.idle.lock().push_back((Instant::now(), line));
        }
        Poll::Ready(frame)
    }
}
