//! One live connection to a server, shared by any number of requests.

pub mod handshake;
mod inbox;
mod rpc;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ErrorCode, ServerCapabilities, ServerPeerInfo};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;
use tokio_util::task::TaskTracker;

use handshake::Greeting;
pub use inbox::Inbox;
use inbox::{Handler, NotificationFilter};
pub use rpc::{MIN_START_TIME, Rpc, TOTAL_TIME_FACTOR};
use rpc::{cancel, error_code};

use super::link::Link;
use super::retry;
use crate::data::error::{Kind, Result};
use crate::data::ui::Event;

const MAX_PAGES: usize = 10_000;
const MAX_LISTED: usize = 100_000;
/// Keeps a server from having its tools listed again for every call.
const SHORTEST_LIST_LIFE: Duration = Duration::from_secs(1);
/// How long a closing connection waits for its cancellations to be sent.
const CLOSE_WAIT: Duration = Duration::from_millis(500);

pub struct Connection {
    pub rpc: Rpc,
    greeting: Greeting,
    is_subscribed: Arc<AtomicBool>,
    /// Its last list of tools was not to be cached.
    has_zero_ttl: AtomicBool,
    _close: DropGuard,
}

impl Connection {
    pub fn start(
        transport: impl Transport<RoleClient> + 'static,
        link: Arc<Link>,
        greeting: Greeting,
        inbox: Arc<Inbox>,
    ) -> Arc<Self> {
        let info = ServerPeerInfo::new(greeting.revision.clone(), ServerCapabilities::default());
        let transport = NotificationFilter(transport, inbox.clone());
        let mut service =
            rmcp::service::serve_directly(Handler(inbox.clone()), transport, Some(info));
        let shared = inbox.shared.clone();
        let (close, background) = (shared.stopping.child_token(), TaskTracker::new());
        let connection = Arc::new(Self {
            rpc: Rpc {
                link,
                peer: service.peer().clone(),
                inbox: inbox.clone(),
                is_modern: !greeting.revision.has_initialize(),
                background: background.clone(),
            },
            greeting,
            is_subscribed: Arc::default(),
            has_zero_ttl: AtomicBool::new(false),
            _close: close.clone().drop_guard(),
        });
        shared.tasks.spawn(async move {
            close.cancelled().await;
            for id in inbox.leave_all() {
                background.spawn(cancel(service.peer().clone(), id));
            }
            background.close();
            let _ = tokio::time::timeout(CLOSE_WAIT, background.wait()).await;
            let _ = service.close().await;
        });
        if shared.ui.verbose() {
            let (server, revision) = (&connection.rpc.link.server, &connection.greeting.revision);
            let detail = format!("{server}: connected, revision {revision}");
            shared.ui.show(Event::Detail(&detail));
            if !connection.rpc.is_modern && connection.capability("/logging").is_some() {
                connection
                    .rpc
                    .tell("logging/setLevel", json!({ "level": "debug" }));
            }
        }
        connection
    }

    pub fn is_open(&self) -> bool {
        !self.rpc.link.is_broken() && !self.rpc.peer.is_transport_closed()
    }

    pub fn instructions(&self) -> Option<&str> {
        let said = self.greeting.instructions.as_str();
        said.filter(|text| !text.trim().is_empty())
    }

    /// What the server declared at a JSON pointer such as `/tools/listChanged`, unless it is false.
    pub fn capability(&self, pointer: &str) -> Option<&Value> {
        let declared = self.greeting.capabilities.pointer(pointer);
        declared.filter(|value| !matches!(value, Value::Null | Value::Bool(false)))
    }

    /// Whether it is worth asking for `tools`, `resources` or `prompts`. A server that declares
    /// nothing at all has most likely forgotten to.
    pub fn may_offer(&self, kind: &str) -> bool {
        let declares = |kind| self.capability(&format!("/{kind}")).is_some();
        declares(kind) || !["tools", "resources", "prompts"].into_iter().any(declares)
    }

    /// From 2026-07-28 a server tells of changes only when it is asked to.
    pub async fn subscribe_to_tool_changes(&self) {
        if !self.rpc.is_modern
            || self.capability("/tools/listChanged").is_none()
            || self.is_subscribed.swap(true, Ordering::Relaxed)
        {
            return;
        }
        let filter = json!({ "notifications": { "toolsListChanged": true } });
        let Some(ended) = self.rpc.send_and_hold("subscriptions/listen", filter).await else {
            return;
        };
        let (is_subscribed, inbox) = (self.is_subscribed.clone(), self.rpc.inbox.clone());
        // A proxy may cut a quiet stream. The next use then lists again, and subscribes again.
        tokio::spawn(async move {
            if ended.await.is_ok() {
                tokio::time::sleep(SHORTEST_LIST_LIFE).await;
                is_subscribed.store(false, Ordering::Relaxed);
                inbox.note_tool_change();
            }
        });
    }

    /// Whether its tools may have changed without its telling us.
    pub fn tools_are_stale(&self) -> bool {
        self.has_zero_ttl.load(Ordering::Relaxed) && !self.is_subscribed.load(Ordering::Relaxed)
    }

    /// Counts the tools as changed after the time for which the server said that they are good.
    fn expire_tools_after(&self, life: Duration) {
        let changes = self.rpc.inbox.tool_changes.clone();
        let seen = changes.load(Ordering::Relaxed);
        tokio::spawn(async move {
            tokio::time::sleep(life.max(SHORTEST_LIST_LIFE)).await;
            let _ = changes.compare_exchange(seen, seen + 1, Ordering::Relaxed, Ordering::Relaxed);
        });
    }

    /// The items of every page. A server that lacks the method has none.
    pub async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>> {
        let (mut items, mut cursors) = (Vec::new(), HashSet::new());
        let mut params = json!({});
        while cursors.len() < MAX_PAGES && items.len() <= MAX_LISTED {
            let mut page =
                match retry::while_busy(|| self.rpc.request(method, params.clone(), None)).await {
                    Ok(page) => page,
                    Err(error) if error_code(&error) == Some(ErrorCode::METHOD_NOT_FOUND) => {
                        return Ok(items);
                    }
                    // Some servers end a list with an empty cursor, and refuse it when it comes back.
                    Err(error) if error_code(&error).is_some() && cursors.contains("") => {
                        return Ok(items);
                    }
                    Err(error) => return Err(error),
                };
            if let ("tools", Some(life)) = (key, page["ttlMs"].as_u64()) {
                self.has_zero_ttl.store(life == 0, Ordering::Relaxed);
                self.expire_tools_after(Duration::from_millis(life));
            }
            if let Some(Value::Array(more)) = page.get_mut(key) {
                items.append(more);
            }
            match page["nextCursor"].as_str() {
                Some(cursor) if cursors.insert(cursor.to_owned()) => {
                    params = json!({ "cursor": cursor });
                }
                _ => return Ok(items),
            }
        }
        let what = format!("lists more than {MAX_LISTED} {key}, or {MAX_PAGES} pages of them");
        Err(self.rpc.link.error(Kind::Limit, what))
    }
}
