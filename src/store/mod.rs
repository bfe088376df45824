//! All that knows SQL.

pub mod batches;
#[cfg(feature = "temporal")]
mod handover;
mod history;
mod jobs;
mod journal;
mod lock;
mod memory;
mod open;
mod pieces;
mod prune;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::Connection;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

pub use history::{Moment, RunSummary, Stopped, StoredRun};
pub use jobs::{JobKind, Origin, WhichJob};
pub use journal::{Entry, NewRun, Recorder, RunInputs, Status};
pub use lock::Lock;
use pieces::{pack, unpack};
pub use prune::RETENTION;
#[cfg(feature = "temporal")]
pub use {handover::Handover, journal::Journal};

use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use writer::{Durability, Writer};

pub type JobId = i64;
pub type RunId = i64;

/// One SQLite file, behind one thread.
#[derive(Clone)]
pub struct Store {
    writer: Arc<Writer>,
    /// `None` for a store in memory.
    folder: Option<Arc<PathBuf>>,
}

impl Store {
    /// It opens on first use. A failure to open is the error of whatever is asked of it.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            writer: Arc::new(Writer::new(folder.clone())),
            folder: folder.map(Arc::new),
        }
    }

    pub fn is_on_disk(&self) -> bool {
        self.folder.is_some()
    }

    /// Commits what is queued, and closes the file.
    pub fn close(&self) {
        self.writer.close();
    }

    /// Runs `work` on the store's thread, in a transaction shared with whatever else is queued, and
    /// waits for the commit. It is queued at once, so dropping the future only skips the wait.
    fn with<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> Result<T> + Send + 'static,
    {
        self.writer.submit(Durability::Process, work)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::new(Kind::Store, cause.to_string())
    }
}

impl ToSql for Digest {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(to)
    }
}

impl FromSql for Digest {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

/// Stores an enum as the word that serde gives it.
macro_rules! stored_as_word {
    ($($name:ty),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
                let word = crate::data::effect::json_of(self);
                word.as_str().to_sql(to)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                serde_json::from_value(value.as_str()?.into())
                    .map_err(rusqlite::types::FromSqlError::other)
            }
        }
    )*};
}

stored_as_word!(crate::data::effect::State, JobKind, Status);
