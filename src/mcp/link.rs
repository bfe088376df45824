//! The state that a transport and its connection share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::data::error::{Error, Kind};

/// The most that one message from a server may hold.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// Whether a connection is still usable, and if not, why.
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

    pub fn too_large(&self) -> Error {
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

    pub fn end(&self, cause: Error) {
        self.cause.get_or_init(|| cause);
        self.mark_broken();
    }

    /// Why an answer will not come.
    pub fn cause(&self) -> Error {
        let closed = || self.error(Kind::Connection, "closed the connection before it answered");
        self.cause.get().cloned().unwrap_or_else(closed)
    }
}

/// For an error that came before the request was sent, whatever it says of an earlier step.
pub fn not_sent(mut error: Error) -> Error {
    (error.unanswered, error.may_have_run) = (false, false);
    error
}

/// For an error that is no proof that the request did not run.
pub fn may_have_run(mut error: Error) -> Error {
    error.may_have_run = true;
    error
}
