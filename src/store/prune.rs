//! Forgetting finished jobs. A batch keeps a hash of each row that sent a write.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, params};
use serde_json::json;

use super::batches::WROTE;
use super::{JobId, Store, lock, open, pieces, unpack};
use crate::data::effect::timestamp;
use crate::data::error::{Context, Error, Kind, Result};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub const RETENTION: Duration = DAY.saturating_mul(30);
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(5);

impl Store {
    /// Forgets the finished jobs that are older than `age`, and gives how many runs they had. None
    /// of their text stays in the store's files.
    pub async fn prune(&self, age: Duration) -> Result<usize> {
        let Some(folder) = self.folder.clone() else {
            return Ok(0);
        };
        let place = folder.clone();
        let runs = self.with(move |connection| {
            // Only when asked, since a nightly job would otherwise pay for all of them each month.
            connection.execute("DELETE FROM embeddings WHERE saved <= ?", [ago(age)])?;
            prune(connection, &place, age)
        });
        let runs = runs.await? + self.prune_idle_triggers(age).await?;
        let erased = tokio::task::spawn_blocking(move || erase_deleted_text(&folder)).await;
        let cannot =
            || "the runs are forgotten, but their text is still in the store's files".into();
        let hint = "prune again when no other mcp-run is running, and the disk has room";
        let erased = erased
            .context(Kind::Store, cannot)?
            .context(Kind::Store, cannot);
        erased.map(|()| runs).map_err(|error| error.with_hint(hint))
    }

    /// Pruning reads every piece's hash, so it waits until a day's worth is due.
    pub fn prune_if_due(&self) {
        let Some(folder) = self.folder.clone() else {
            return;
        };
        drop(self.with(move |connection| {
            match finished(connection, &folder, RETENTION + DAY)?.is_empty() {
                true => Ok(0),
                false => prune(connection, &folder, RETENTION),
            }
        }));
    }
}

/// Deleted rows stay in free pages and in the log until both files are rewritten. That cannot be
/// done inside a transaction, so it has a connection of its own.
fn erase_deleted_text(folder: &Path) -> Result<()> {
    let connection = open::connect(Some(folder))?;
    connection.busy_timeout(WAIT_FOR_OTHERS)?;
    connection.execute_batch("VACUUM")?;
    match connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        true => Err(Error::new(Kind::Store, "another process is using them")),
        false => Ok(()),
    }
}

pub(super) fn ago(age: Duration) -> i64 {
    timestamp().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX))
}

fn finished(connection: &Connection, folder: &Path, age: Duration) -> Result<Vec<JobId>> {
    let sql = "SELECT id FROM jobs WHERE touched <= ? AND NOT keep AND NOT pruned
               AND id NOT IN (SELECT job FROM triggers) AND NOT EXISTS
               (SELECT 1 FROM runs WHERE job = jobs.id AND status NOT IN ('done', 'failed', 'refused'))";
    let mut select = connection.prepare(sql)?;
    let mut jobs: Vec<_> = select
        .query_map([ago(age)], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    jobs.retain(|job| !lock::is_held(folder, *job));
    Ok(jobs)
}

fn prune(connection: &Connection, folder: &Path, age: Duration) -> Result<usize> {
    let mut runs = 0;
    for job in finished(connection, folder, age)? {
        if !keep_rows_that_wrote(connection, job)? {
            connection.execute("DELETE FROM jobs WHERE id = ?", [job])?;
        }
        runs += delete_journals(connection, job)?;
        connection.execute("DELETE FROM submissions WHERE job = ?", [job])?;
        connection.execute("DELETE FROM piece_uses WHERE job = ?", [job])?;
    }
    pieces::delete_unused(connection)?;
    Ok(runs)
}

/// Whether the job is a batch that has such rows. If so, it no longer refers to any piece.
fn keep_rows_that_wrote(connection: &Connection, job: JobId) -> Result<bool> {
    let sql = format!(
        "INSERT OR REPLACE INTO pruned_rows (job, row_key, content)
         SELECT job, row_key, content FROM runs WHERE job = ? AND row_key IS NOT NULL AND {WROTE}"
    );
    connection.prepare_cached(&sql)?.execute([job])?;
    let mut any = connection.prepare_cached("SELECT 1 FROM pruned_rows WHERE job = ?")?;
    if !any.exists([job])? {
        return Ok(false);
    }
    let sql = "SELECT origin, coalesce(state, 'null'), coalesce(destinations, '[]') FROM jobs WHERE id = ?";
    let packed: (String, String, String) =
        connection.query_row(sql, [job], |row| row.try_into())?;
    let [origin, state, destinations] = <[_; 3]>::from(packed).map(|it| unpack(connection, &it));
    let origin = json!({ "script": origin?["script"] });
    connection.execute(
        "UPDATE jobs SET origin = ?, state = ?, destinations = ?, pruned = 1 WHERE id = ?",
        params![
            origin.to_string(),
            state?.to_string(),
            destinations?.to_string(),
            job
        ],
    )?;
    Ok(true)
}

/// Forgets all of a job's runs, and which of them wrote.
pub(super) fn delete_runs(connection: &Connection, job: JobId) -> Result<usize> {
    connection.execute("DELETE FROM pruned_rows WHERE job = ?", [job])?;
    delete_journals(connection, job)
}

fn delete_journals(connection: &Connection, job: JobId) -> Result<usize> {
    for table in ["effects", "decisions", "file_marks", "plan_lines"] {
        let sql = format!("DELETE FROM {table} WHERE run IN (SELECT id FROM runs WHERE job = ?)");
        connection.execute(&sql, [job])?;
    }
    connection.execute("DELETE FROM plans WHERE job = ?", [job])?;
    connection.execute("DELETE FROM batch_rows WHERE job = ?", [job])?;
    connection.execute("UPDATE jobs SET totals = NULL WHERE id = ?", [job])?;
    Ok(connection.execute("DELETE FROM runs WHERE job = ?", [job])?)
}
