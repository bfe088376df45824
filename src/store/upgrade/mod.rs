//! All that knows the store's earlier formats.
//!
//! The tables are migrated when the store is opened. What needs the configuration or the project's
//! files is converted when its job is next opened.

mod batches;
pub mod commands;
mod effects;

use rusqlite::Connection;

pub use effects::former_fingerprint;

use super::JobId;
use crate::data::error::Result;

/// In order. The file's `user_version` is how many it has had. A released one is never edited.
pub const MIGRATIONS: &[(&str, &str)] = &[
    ("first tables", include_str!("format1.sql")),
    // The Temporal queue that has the run's attempt, until it is collected.
    (
        "rows that are away",
        "ALTER TABLE runs ADD COLUMN away TEXT",
    ),
    ("identity", include_str!("format3.sql")),
    ("deferred calls", include_str!("format4.sql")),
    (
        "the same work",
        concat!(
            include_str!("format5.sql"),
            include_str!("format5_inbox.sql"),
            include_str!("format5_batches.sql")
        ),
    ),
    ("triggers", include_str!("format6.sql")),
];

/// Converts a job that an earlier format stored. Call it with the job's lock, in the job's folder.
pub fn convert_job(connection: &Connection, job: JobId) -> Result<()> {
    let mut converted =
        connection.prepare_cached("UPDATE jobs SET is_old = 0 WHERE id = ? AND is_old")?;
    if converted.execute([job])? == 0 {
        return Ok(());
    }
    effects::convert(connection, job)
}
