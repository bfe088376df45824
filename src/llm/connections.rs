//! An endpoint's connections. A client has one HTTP/2 connection, on which a server queues what is
//! past its limit of streams, so many requests at once take several clients.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::ThreadId;

use parking_lot::Mutex;
use reqwest::{Client, ClientBuilder, Response, Version, redirect};
use url::Url;

use crate::data::error::{Context, Kind, Result};
use crate::system::http;

/// The least that RFC 9113 advises a server to allow, and what most do.
const STREAMS_A_CONNECTION: usize = 100;

#[derive(Default)]
pub struct Connections {
    /// Each request in flight holds a reference to its client. Each thread has its own, since a reply's
    /// every token would otherwise wake a second thread.
    clients: Mutex<HashMap<ThreadId, Vec<Arc<Client>>>>,
    speaks_http2: AtomicBool,
}

impl Connections {
    /// A client that has room for one more request.
    pub fn take(&self, url: &Url) -> Result<Arc<Client>> {
        let speaks_http2 = self.speaks_http2.load(Ordering::Relaxed);
        let has_room = |client: &&Arc<Client>| {
            !speaks_http2 || Arc::strong_count(client) <= STREAMS_A_CONNECTION
        };
        let mut clients = self.clients.lock();
        let clients = clients.entry(std::thread::current().id()).or_default();
        if let Some(client) = clients.iter().find(has_room) {
            return Ok(Arc::clone(client));
        }
        let mut builder = builder(url);
        if speaks_http2 {
            // Or each request would open a connection of its own, until the first one is up.
            builder = builder.http2_prior_knowledge();
        }
        let client = Arc::new(
            builder
                .build()
                .context(Kind::Connection, || "cannot set up HTTP".into())?,
        );
        clients.push(Arc::clone(&client));
        Ok(client)
    }

    /// Begins this thread's first connection, unless a request has. That request reports any failure.
    pub fn open_early(&self, url: &Url) {
        let mut clients = self.clients.lock();
        let clients = clients.entry(std::thread::current().id()).or_default();
        if clients.is_empty() {
            clients.extend(http::connecting(builder(url), url).map(Arc::new));
        }
    }

    /// Counts `answer` against its client until it is dropped.
    pub fn hold(&self, client: Arc<Client>, answer: &mut Response) {
        self.speaks_http2
            .store(answer.version() == Version::HTTP_2, Ordering::Relaxed);
        answer.extensions_mut().insert(client);
    }
}

fn builder(url: &Url) -> ClientBuilder {
    let builder = http::builder(url).redirect(redirect::Policy::custom(http::follow_within_origin));
    match http::is_loopback(url) {
        true => builder.no_proxy(),
        false => builder,
    }
}
