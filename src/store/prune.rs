//! Forgetting finished jobs.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;

use super::{JobId, Store, lock};
use crate::data::effect::timestamp;
use crate::data::error::Result;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub const RETENTION: Duration = DAY.saturating_mul(30);

impl Store {
    /// Forgets the finished jobs that are older than `age`, and gives how many runs they had.
    pub async fn prune(&self, age: Duration) -> Result<usize> {
        let Some(folder) = self.folder.clone() else {
            return Ok(0);
        };
        self.with(move |connection| prune(connection, &folder, age))
            .await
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

fn finished(connection: &Connection, folder: &Path, age: Duration) -> Result<Vec<JobId>> {
    let before = timestamp().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
    let sql = "SELECT id FROM jobs WHERE touched <= ? AND NOT keep AND NOT EXISTS
               (SELECT 1 FROM runs WHERE job = jobs.id AND status NOT IN ('done', 'failed'))";
    let mut select = connection.prepare(sql)?;
    let mut jobs: Vec<_> = select
        .query_map([before], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    jobs.retain(|job| !lock::is_held(folder, *job));
    Ok(jobs)
}

fn prune(connection: &Connection, folder: &Path, age: Duration) -> Result<usize> {
    let mut runs = 0;
    for job in finished(connection, folder, age)? {
        runs += delete_runs(connection, job)?;
        connection.execute("DELETE FROM piece_uses WHERE job = ?", [job])?;
        connection.execute("DELETE FROM jobs WHERE id = ?", [job])?;
    }
    connection.execute(
        "DELETE FROM pieces WHERE hash NOT IN (SELECT hash FROM piece_uses)",
        [],
    )?;
    Ok(runs)
}

pub(super) fn delete_runs(connection: &Connection, job: JobId) -> Result<usize> {
    let sql = "DELETE FROM effects WHERE run IN (SELECT id FROM runs WHERE job = ?)";
    connection.execute(sql, [job])?;
    Ok(connection.execute("DELETE FROM runs WHERE job = ?", [job])?)
}
