//! The configured servers, together.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;

use super::catalog::Catalog;
use super::link::not_sent;
use super::shared::Shared;
use super::slot::{OwnConnections, Slot};
use super::{Caller, call};
use crate::config::Server;
use crate::data::error::{Error, Kind, Result, nearest};
use crate::data::message::JsonMap;
use crate::data::tool::{Tool, ToolResult, Tools};
use crate::data::ui::{Event, Ui};

/// A server that failed is not waited for again this soon, unless it is asked for by name.
const LEFT_OUT_FOR: Duration = Duration::from_secs(300);
/// Each step of closing has a shorter limit of its own.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(5);

/// The configured servers. Each starts when it is first needed. `server: None` means all of them.
pub struct Pool {
    slots: Vec<Slot>,
    shared: Arc<Shared>,
    catalog: Mutex<Arc<Catalog>>,
    /// Names that were given out in one server's list, before it was known whether another server
    /// has them too. They keep meaning that server's tool.
    promised: Mutex<HashMap<String, usize>>,
}

impl Pool {
    pub fn new(servers: Vec<Server>, ui: Arc<dyn Ui>) -> Self {
        let shared = Shared::new(ui);
        Self {
            slots: servers.into_iter().map(|s| Slot::new(s, &shared)).collect(),
            shared,
            catalog: Mutex::default(),
            promised: Mutex::default(),
        }
    }

    /// A server's entry, by name or alias.
    pub fn server(&self, name: &str) -> Result<&Server> {
        self.slot(name).map(Slot::server)
    }

    pub fn names(&self) -> Vec<&str> {
        self.slots.iter().map(|slot| &*slot.server().name).collect()
    }

    /// The servers whose tools have been listed.
    pub fn listed_names(&self) -> Vec<&str> {
        let listed = self
            .slots
            .iter()
            .filter(|slot| slot.last_listing().is_some());
        listed.map(|slot| &*slot.server().name).collect()
    }

    /// The servers that are missing from lists of everything, because they failed.
    pub fn left_out(&self) -> Vec<&str> {
        let failed = self.slots.iter().filter(|s| s.left_out.lock().is_some());
        failed.map(|slot| &*slot.server().name).collect()
    }

    pub(super) fn slot(&self, name: &str) -> Result<&Slot> {
        Ok(&self.slots[self.position(name)?])
    }

    fn position(&self, name: &str) -> Result<usize> {
        let servers = || self.slots.iter().map(Slot::server);
        let by_alias = || servers().position(|server| server.alias.as_deref() == Some(name));
        let found = servers().position(|server| server.name == name);
        found.or_else(by_alias).ok_or_else(|| {
            let names = self.names();
            let hint = match nearest(name, names.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None if names.is_empty() => "none is configured and enabled".to_owned(),
                None => format!("the servers are: {}", names.join(", ")),
            };
            Error::new(Kind::UnknownTool, format!("there is no server `{name}`")).with_hint(hint)
        })
    }

    /// Does `work` on the server named, or on all side by side. Of all, one that fails is named once
    /// and left out; it is an error only if none is left.
    pub(super) async fn on_servers<'a, T, F: Future<Output = Result<T>>>(
        &'a self,
        server: Option<&str>,
        work: impl Fn(&'a Slot) -> F,
    ) -> Result<Vec<T>> {
        if let Some(name) = server {
            let slot = self.slot(name)?;
            let done = work(slot).await?;
            *slot.left_out.lock() = None;
            return Ok(vec![done]);
        }
        let mut slots: Vec<_> = self.slots.iter().filter(|s| !is_left_out(s)).collect();
        if slots.is_empty() {
            slots.extend(&self.slots);
        }
        let outcomes = join_all(slots.iter().map(|slot| work(slot))).await;
        let (mut done, mut failed) = (Vec::new(), Vec::new());
        for (slot, outcome) in slots.into_iter().zip(outcomes) {
            match outcome {
                Ok(value) => {
                    *slot.left_out.lock() = None;
                    done.push(value);
                }
                Err(error) if error.stops_run() => return Err(error),
                Err(error) => failed.push((slot, error)),
            }
        }
        if done.is_empty() && !failed.is_empty() {
            return Err(combine(failed.into_iter().map(|(_, e)| e).collect()));
        }
        for (slot, error) in failed {
            if slot.left_out.lock().replace(Instant::now()).is_none() {
                let warning = with_its_hint(&error);
                self.shared.ui.show(Event::Warning(&warning));
            }
        }
        Ok(done)
    }

    async fn catalog(&self, server: Option<usize>) -> Result<Arc<Catalog>> {
        let is_ready = match server {
            Some(index) => self.slots[index].has_current_listing(),
            None => (self.slots.iter()).all(|slot| slot.has_current_listing() || is_left_out(slot)),
        };
        if !is_ready {
            let name = server.map(|index| self.slots[index].server().name.as_str());
            Box::pin(self.on_servers(name, Slot::listing)).await?;
        }
        let mut catalog = self.catalog.lock();
        let sources = || self.slots.iter().map(Slot::last_listing);
        let made_from = catalog.sources.iter().map(|s| s.as_ref().map(Arc::as_ptr));
        if !made_from.eq(sources().map(|s| s.as_ref().map(Arc::as_ptr))) {
            *catalog = Arc::new(Catalog::new(sources().collect()));
        }
        Ok(catalog.clone())
    }

    pub async fn tools(&self, server: Option<&str>) -> Result<Tools> {
        let server = server.map(|name| self.position(name)).transpose()?;
        let slots = server.map_or(&self.slots[..], |index| &self.slots[index..=index]);
        slots.iter().for_each(Slot::expire_listing_if_stale);
        let catalog = self.catalog(server).await?;
        let Some(index) = server else {
            return Ok(catalog.all.clone());
        };
        if catalog.sources.iter().any(Option::is_none) {
            let mut promised = self.promised.lock();
            for tool in catalog.by_server[index].iter() {
                if !promised.contains_key(&tool.name) {
                    promised.insert(tool.name.clone(), index);
                }
            }
        }
        Ok(catalog.by_server[index].clone())
    }

    /// By server, the `instructions` of its greeting.
    pub async fn instructions(&self) -> Result<JsonMap> {
        let said = self.on_servers(None, |slot| {
            slot.with_connection(None, async |connection| {
                Ok(connection
                    .instructions()
                    .map(|text| (slot.server().name.clone(), text.into())))
            })
        });
        Ok(said.await?.into_iter().flatten().collect())
    }

    /// A tool by its alias or its own name. An unknown or ambiguous one is `Kind::UnknownTool`.
    pub async fn find(&self, server: Option<&str>, name: &str) -> Result<Arc<Tool>> {
        let index = match server {
            Some(server) => Some(self.position(server)?),
            None => self.promised.lock().get(name).copied(),
        };
        let server = index.map(|index| self.slots[index].server().name.as_str());
        let slots = index.map_or(&self.slots[..], |index| &self.slots[index..=index]);
        let was_listed_before = slots.iter().all(|slot| slot.last_listing().is_some());
        let mut catalog = self.catalog(index).await?;
        if let Some(tool) = catalog.find(server, name)? {
            return Ok(tool);
        }
        let expire = |slot: &&Slot| slot.expire_listing_if_it_can_change();
        if was_listed_before && slots.iter().filter(expire).count() > 0 {
            catalog = self.catalog(index).await?;
        }
        let found = catalog.find(server, name)?;
        found.ok_or_else(|| catalog.unknown(server, name))
    }

    /// Sends the call at most once. A tool's own error is `Ok`, with `is_error`. An `Err` is
    /// `unanswered` if no answer came, and `may_have_run` if it is the answer. It is neither only
    /// with proof that the tool did not run: no connection, or a 401, 403, 429 or lost session.
    /// Dropping the future cancels the call.
    pub async fn call(
        &self,
        tool: &Tool,
        arguments: &JsonMap,
        caller: &dyn Caller,
        own: &OwnConnections,
    ) -> Result<ToolResult> {
        let (slot, name) = (self.slot(&tool.server)?, &tool.own_name);
        // The tool may come from the journal, which is older than the configuration.
        if !slot.server().offers(name) {
            return Err(Catalog::default().unknown(Some(&tool.server), name));
        }
        let listing = match slot.last_listing() {
            Some(listing) => listing,
            None => slot.listing().await.map_err(not_sent)?,
        };
        let as_task = listing.tasks_only.contains(name);
        call::tool(slot, name, arguments, as_task, caller, own).await
    }

    /// Closes every connection and stops every child, quickly.
    pub async fn shutdown(&self) {
        self.shared.stopping.cancel();
        self.shared.tasks.close();
        let _ = tokio::time::timeout(SHUTDOWN_WAIT, self.shared.tasks.wait()).await;
    }
}

fn is_left_out(slot: &Slot) -> bool {
    (slot.left_out.lock()).is_some_and(|since| since.elapsed() < LEFT_OUT_FOR)
}

fn with_its_hint(error: &Error) -> String {
    match &error.hint {
        Some(hint) => format!("{}\n  {hint}", error.message),
        None => error.message.clone(),
    }
}

fn combine(mut errors: Vec<Error>) -> Error {
    if errors.len() == 1 {
        return errors.remove(0);
    }
    let each: Vec<_> = errors.iter().map(with_its_hint).collect();
    let is_one_kind = errors.iter().all(|error| error.kind == errors[0].kind);
    let kind = if is_one_kind {
        errors[0].kind
    } else {
        Kind::Server
    };
    Error::new(kind, format!("no server works:\n{}", each.join("\n")))
}
