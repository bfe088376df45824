//! One configured server: its connection when it has one, and its tools as last listed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::connection::Connection;
use super::opener::Opener;
use super::shared::Shared;
use crate::config::Server;
use crate::data::error::{Error, Kind, Result};
use crate::data::tool::Tool;

/// A value that is made again when it is no longer good. Those who need it meanwhile share the one
/// attempt, also if it fails.
pub struct Renewable<T> {
    value: Mutex<Option<T>>,
    failure: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

impl<T> Default for Renewable<T> {
    fn default() -> Self {
        Self {
            value: Mutex::default(),
            failure: tokio::sync::Mutex::default(),
        }
    }
}

impl<T: Clone> Renewable<T> {
    pub fn peek(&self) -> Option<T> {
        self.value.lock().clone()
    }

    async fn get<F: Future<Output = Result<T>>>(
        &self,
        is_good: impl Fn(&T) -> bool,
        make: impl FnOnce() -> F,
    ) -> Result<T> {
        if let Some(value) = self.peek().filter(&is_good) {
            return Ok(value);
        }
        let asked = Instant::now();
        let mut failure = self.failure.lock().await;
        if let Some(value) = self.peek().filter(&is_good) {
            return Ok(value);
        }
        if let Some((_, error)) = failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(error.clone());
        }
        // Boxed, so that the futures of all the calls that never get here stay small.
        let made = Box::pin(make()).await;
        match &made {
            Ok(value) => *self.value.lock() = Some(value.clone()),
            Err(error) => *failure = Some((Instant::now(), error.clone())),
        }
        made
    }
}

type LazyConnection = Renewable<Arc<Connection>>;

/// A server's tools under their own names, without those that the configuration excludes.
#[derive(Default)]
pub struct Listing {
    pub tools: Vec<Tool>,
    /// Those that can only be called as a task, under 2025-11-25.
    pub tasks_only: HashSet<String>,
    as_sent: Vec<Value>,
    /// The count of changes that it is good for.
    changes_seen: AtomicU64,
}

pub struct Slot {
    pub opener: Opener,
    connection: LazyConnection,
    listing: Renewable<Arc<Listing>>,
    /// When it was last left out of a list of everything, for having failed.
    pub left_out: Mutex<Option<Instant>>,
}

/// One run's own connections to stateful servers. They close when it is dropped.
#[derive(Default)]
pub struct OwnConnections {
    by_server: Mutex<HashMap<String, Arc<LazyConnection>>>,
}

impl Slot {
    pub fn new(server: Server, shared: &Arc<Shared>) -> Self {
        Self {
            opener: Opener::new(server, shared),
            connection: LazyConnection::default(),
            listing: Renewable::default(),
            left_out: Mutex::default(),
        }
    }

    pub fn server(&self) -> &Server {
        &self.opener.server
    }

    /// Does `work` on an open connection: the run's own if the server is stateful and `own` is
    /// given. If the connection turns out to be gone and the request did not run, `work` is done
    /// once more on a new one.
    pub async fn with_connection<T, F: Future<Output = Result<T>>>(
        &self,
        own: Option<&OwnConnections>,
        work: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T> {
        let own = own.filter(|_| self.server().stateful).map(|own| {
            let mut by_server = own.by_server.lock();
            by_server
                .entry(self.server().name.clone())
                .or_default()
                .clone()
        });
        let mut may_repeat = true;
        loop {
            let connection = match &own {
                Some(own) => own.get(|c| c.is_open(), || self.open_own()).await?,
                None => self.connection.get(|c| c.is_open(), || self.open()).await?,
            };
            match work(connection.clone()).await {
                Err(error) if may_repeat && is_safe_to_resend(&error) && !connection.is_open() => {
                    may_repeat = false;
                }
                done => return done,
            }
        }
    }

    async fn open(&self) -> Result<Arc<Connection>> {
        let connection = self.opener.open().await?;
        if self.connection.peek().is_some() {
            self.expire_listing();
        }
        Ok(connection)
    }

    async fn open_own(&self) -> Result<Arc<Connection>> {
        let connection = self.opener.open().await?;
        // rmcp learns from the list which arguments must be repeated in headers.
        if connection.rpc.is_modern && self.opener.remote().await?.is_some() {
            connection.list("tools/list", "tools").await?;
        }
        Ok(connection)
    }

    fn expire_listing(&self) {
        self.opener.tool_changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Over HTTP a notification of a change travels apart from the answers, and may be late or lost.
    pub fn expire_listing_if_it_can_change(&self) -> bool {
        let connection = self.connection.peek();
        let can_change = connection
            .is_some_and(|c| c.capability("/tools/listChanged").is_some() || c.tools_are_stale());
        if can_change {
            self.expire_listing();
        }
        can_change
    }

    pub fn expire_listing_if_stale(&self) {
        if self.connection.peek().is_some_and(|c| c.tools_are_stale()) {
            self.expire_listing();
        }
    }

    pub fn last_listing(&self) -> Option<Arc<Listing>> {
        self.listing.peek()
    }

    fn is_current(&self, listing: &Listing) -> bool {
        let changes = self.opener.tool_changes.load(Ordering::Relaxed);
        listing.changes_seen.load(Ordering::Relaxed) == changes
    }

    pub fn has_current_listing(&self) -> bool {
        self.last_listing().is_some_and(|l| self.is_current(&l))
    }

    /// The same `Arc` for as long as the server lists the same tools.
    pub async fn listing(&self) -> Result<Arc<Listing>> {
        let list = || self.with_connection(None, |connection| self.list(connection));
        self.listing.get(|l| self.is_current(l), list).await
    }

    async fn list(&self, connection: Arc<Connection>) -> Result<Arc<Listing>> {
        connection.subscribe_to_tool_changes().await;
        let changes = self.opener.tool_changes.load(Ordering::Relaxed);
        let as_sent = match connection.may_offer("tools") {
            true => connection.list("tools/list", "tools").await?,
            false => Vec::new(),
        };
        let unchanged = self.last_listing().filter(|last| last.as_sent == as_sent);
        let listing = unchanged.unwrap_or_else(|| Arc::new(Listing::read(as_sent, self.server())));
        listing.changes_seen.store(changes, Ordering::Relaxed);
        Ok(listing)
    }
}

impl Listing {
    fn read(as_sent: Vec<Value>, server: &Server) -> Self {
        let mut listing = Self::default();
        let mut seen = HashSet::new();
        for sent in &as_sent {
            let is_wanted = |name: &&str| server.offers(name) && seen.insert(name.to_string());
            let Some(name) = sent["name"].as_str().filter(is_wanted) else {
                continue;
            };
            if sent["execution"]["taskSupport"] == "required" {
                listing.tasks_only.insert(name.to_owned());
            }
            let mut annotations = sent["annotations"].as_object().cloned().unwrap_or_default();
            annotations.extend(server.hints.get(name).cloned().unwrap_or_default());
            let description = sent["description"].as_str().or(sent["title"].as_str());
            let schema = Some(&sent["inputSchema"]).filter(|schema| schema.is_object());
            listing.tools.push(Tool {
                name: name.to_owned(),
                server: server.name.clone(),
                own_name: name.to_owned(),
                description: description.unwrap_or_default().to_owned(),
                input_schema: schema.cloned().unwrap_or(json!({ "type": "object" })),
                annotations,
                ..Tool::default()
            });
        }
        Self { as_sent, ..listing }
    }
}

fn is_safe_to_resend(error: &Error) -> bool {
    let did_not_run = !error.unanswered && !error.may_have_run;
    did_not_run && matches!(error.kind, Kind::Connection | Kind::Server)
}
