//! All that knows SQL.

pub mod batches;
mod chats;
mod clicks;
mod destinations;
mod embeddings;
mod evals;
mod files;
#[cfg(feature = "temporal")]
mod handover;
mod history;
mod inbox;
mod jobs;
mod journal;
mod lock;
mod memory;
mod open;
mod overview;
mod past;
mod pieces;
mod plans;
mod prune;
mod records;
mod spending;
mod submissions;
mod timeline;
mod upgrade;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::{Either, ready};
use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

pub use chats::Session;
pub use clicks::{Click, DueRun, Receipt, WhichDecisions};
pub use destinations::{Destination, Owner};
pub use evals::{Saving, SharedCall, SharedCalls, SharedReads};
#[cfg(feature = "temporal")]
pub use handover::Handover;
pub use history::{RunSummary, Stopped, StoredRun};
pub use inbox::{Among, WaitingId};
pub use jobs::{JobKind, Origin, WhichJob};
pub use journal::{Entry, Journal, NewRun, Recorder, RunInputs, Status};
pub use lock::Lock;
pub use open::configure_sqlite;
pub use past::{PaidCall, Past, text_bytes};
use pieces::{pack, unpack};
pub use plans::{PlanId, PlanLine};
pub use prune::RETENTION;
pub use submissions::{Answered, SubmissionId};
pub use timeline::{Brief, Moment, Requests};
pub use upgrade::former_fingerprint;

use crate::data::digest::Digest;
use crate::data::error::{Context, Error, Kind, Result};
use writer::{Durability, Writer};

pub type JobId = i64;
pub type RunId = i64;

/// One SQLite file, behind one thread.
#[derive(Clone)]
pub struct Store {
    writer: Arc<Writer>,
    /// `None` for a store in memory.
    folder: Option<Arc<PathBuf>>,
    /// Takes the writer's place in a store that is only read.
    reader: Option<Arc<Mutex<Connection>>>,
}

impl Store {
    /// It opens on first use. A failure to open is the error of whatever is asked of it.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            writer: Arc::new(Writer::new(folder.clone())),
            folder: folder.map(Arc::new),
            reader: None,
        }
    }

    /// The same store, for a command that only looks. It does not wait for another process's writes,
    /// and its queries run on the caller's thread.
    pub async fn read_only(&self) -> Result<Self> {
        let folder = self.folder.as_deref().cloned();
        let place = folder.clone().unwrap_or_default();
        let cannot = || format!("cannot read the journal in {}", place.display());
        // It may have to wait for its turn to migrate.
        let opened = tokio::task::spawn_blocking(move || open::connect(folder.as_deref())).await;
        let connection = match opened.context(Kind::Store, cannot)? {
            Err(error) if error.kind != Kind::Store || error.hint.is_some() => return Err(error),
            opened => opened.context(Kind::Store, cannot)?,
        };
        connection.pragma_update(None, "query_only", true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(Self {
            reader: Some(Arc::new(Mutex::new(connection))),
            ..self.clone()
        })
    }

    /// Opens the file on the store's thread, beside whatever the command does first.
    pub fn open_early(&self) {
        if self.is_on_disk() {
            self.writer.start();
        }
    }

    pub fn is_on_disk(&self) -> bool {
        self.folder.is_some()
    }

    /// Whether a living process holds the job.
    pub fn is_held(&self, job: JobId) -> bool {
        self.folder
            .as_ref()
            .is_some_and(|folder| lock::is_held(folder, job))
    }

    /// Has its thread drop SQLite's cache, and give back the memory that it has freed.
    pub fn release_free_memory(&self) {
        drop(self.with(|connection| {
            connection.execute_batch("PRAGMA shrink_memory")?;
            crate::system::memory::release_free();
            Ok(())
        }));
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
        let Some(reader) = &self.reader else {
            return Either::Left(self.writer.submit(Durability::Process, work));
        };
        let read = || work(&*reader.lock().transaction()?);
        Either::Right(ready(read()))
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

stored_as_word!(
    crate::data::effect::State,
    crate::data::record::Choice,
    crate::data::record::FileUse,
    JobKind,
    Status
);
