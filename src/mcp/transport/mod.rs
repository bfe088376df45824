//! The three ways that messages travel, and what became of each one.

pub mod decode;
mod events;
pub mod legacy_sse;
mod process;
pub mod remote;
pub mod stdio;
pub mod streamable;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions};

use crate::data::error::{Error, Kind};

/// The most that one message from a server may hold.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// Travels with a request, so that its sender learns whether the server may have acted on it.
#[derive(Clone, Default)]
pub struct Ticket(Arc<Mutex<Fate>>);

#[derive(Default)]
pub enum Fate {
    /// Not a whole message has left.
    #[default]
    Unsent,
    /// Its sender gave up, so it must not leave any more.
    Withdrawn,
    Sent,
    /// The error is marked `unanswered` unless the server turned the request away.
    Failed(Error),
}

impl Ticket {
    fn of(message: &ClientJsonRpcMessage) -> Option<Self> {
        match message {
            ClientJsonRpcMessage::Request(sent) => sent.request.extensions().get().cloned(),
            _ => None,
        }
    }

    /// Says what became of the request, and keeps it from leaving later.
    pub fn withdraw(&self) -> Fate {
        std::mem::replace(&mut self.0.lock(), Fate::Withdrawn)
    }
}

/// Runs `send` unless the message was withdrawn, and notes the outcome on its ticket.
async fn deliver<T>(
    ticket: Option<Ticket>,
    send: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let Some(Ticket(fate)) = ticket else {
        return send.await;
    };
    match &mut *fate.lock() {
        Fate::Withdrawn => return Err(Error::interrupted()),
        fate => *fate = Fate::Sent,
    }
    send.await
        .inspect_err(|error| *fate.lock() = Fate::Failed(error.clone()))
}

/// What a transport and its connection both know: whether it is still of use, and if not, why.
pub struct Link {
    pub server: String,
    broken: AtomicBool,
    cause: OnceLock<Error>,
}

impl Link {
    pub fn new(server: &str) -> Arc<Self> {
        Arc::new(Self {
            server: server.to_owned(),
            broken: AtomicBool::new(false),
            cause: OnceLock::new(),
        })
    }

    /// An error that reads "the server `name` " and then `what`.
    pub fn error(&self, kind: Kind, what: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("the server `{}` {what}", self.server))
    }

    fn too_large(&self) -> Error {
        let limit = MAX_MESSAGE_BYTES >> 20;
        self.error(Kind::Limit, format!("sent a message of over {limit} MiB"))
    }

    pub fn is_broken(&self) -> bool {
        self.broken.load(Ordering::Relaxed)
    }

    /// New requests need a new connection. Those in flight may still be answered.
    pub fn mark_broken(&self) {
        self.broken.store(true, Ordering::Relaxed);
    }

    fn end(&self, cause: Error) {
        self.mark_broken();
        self.cause.get_or_init(|| cause);
    }

    /// Why an answer will not come.
    pub fn cause(&self) -> Error {
        let closed = || self.error(Kind::Connection, "closed the connection before it answered");
        self.cause.get().cloned().unwrap_or_else(closed)
    }
}
