//! Triggers: batches whose rows are events.
//!
//! `intake` stores an event, and `ticks` does so for a schedule. `queue` says which runs next. What is
//! asked for each event reads only the open ones, so it costs the same however many have finished.

mod intake;
mod notices;
mod pruning;
mod queue;
mod ticks;

use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension};
use serde_json::Value;

pub use intake::{Intake, NewEvent};
pub use notices::Notice;
pub(in crate::store) use queue::make_due;
pub use queue::{Claimed, Next, OpenEvents, Round, Settlement};

use crate::data::error::Result;
use crate::store::{JobId, Store, pack};

/// The batch that has a trigger's name.
pub struct Namesake {
    pub is_trigger: bool,
    /// The absolute path of its script.
    pub script: String,
}

impl Store {
    pub async fn is_trigger(&self, job: JobId) -> Result<bool> {
        let sql = "SELECT 1 FROM triggers WHERE job = ?";
        self.with(move |connection| Ok(connection.prepare(sql)?.exists([job])?))
            .await
    }

    /// `name` is as `jobs.name` holds it. A batch that has never begun does not count.
    pub async fn namesake(&self, name: String) -> Result<Option<Namesake>> {
        let sql = "SELECT id IN (SELECT job FROM triggers), script FROM jobs
                   WHERE kind = 'batch' AND name = ? AND state IS NOT NULL";
        self.with(move |connection| {
            let found = connection.query_row(sql, [name], |row| row.try_into());
            let found = found.optional()?;
            Ok(found.map(|(is_trigger, script)| Namesake { is_trigger, script }))
        })
        .await
    }

    /// Makes a batch a trigger, if it is none yet. The events that were running when its last
    /// process ended become due, and so do those that wait to be tried again. Call it with the lock.
    pub async fn open_trigger(&self, job: JobId) -> Result<()> {
        self.with(move |connection| {
            connection.execute("INSERT OR IGNORE INTO triggers (job) VALUES (?)", [job])?;
            queue::recover(connection, job)
        })
        .await
    }

    /// The folder in which a change tells a running `up` to look at the store.
    pub fn wake_folder(&self) -> Option<PathBuf> {
        crate::system::home::create_private(self.folder.as_ref()?.join("wake")).ok()
    }

    /// If this fails, `up` finds what has changed a little later by itself.
    pub(in crate::store) fn wake_triggers(&self) {
        if let Some(folder) = self.wake_folder() {
            let _ = std::fs::write(folder.join("now"), "\n");
        }
    }
}

/// Gives whether the job is a trigger, whose own `jobs.state` holds what any batch's does.
pub(in crate::store) fn save_state(
    connection: &Connection,
    job: JobId,
    state: &Value,
) -> Result<bool> {
    let mut find = connection.prepare_cached("SELECT 1 FROM triggers WHERE job = ?")?;
    if !find.exists([job])? {
        return Ok(false);
    }
    let mut save = connection.prepare_cached("UPDATE triggers SET state = ? WHERE job = ?")?;
    save.execute((pack(connection, job, state)?, job))?;
    Ok(true)
}
