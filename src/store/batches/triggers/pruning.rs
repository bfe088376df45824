//! Forgets a trigger's finished events, a few at a time so that no sender waits for long. Their keys stay.

use std::time::Duration;

use rusqlite::Connection;

use crate::data::error::Result;
use crate::store::prune::ago;
use crate::store::{JobId, Lock, RunId, Store, pieces};

const ROWS_AT_ONCE: i64 = 256;

impl Store {
    /// Gives how many events were older than `age`. Call it with the lock, while no event runs.
    pub async fn prune_events(&self, job: JobId, age: Duration) -> Result<usize> {
        let before = ago(age);
        let forget = move |connection: &Connection, run| forget_if_old(connection, run, before);
        let forgotten = self.for_each_event(job, forget).await?;
        if forgotten > 0 {
            self.free_pieces(job).await?;
        }
        Ok(forgotten)
    }

    /// The same, for every trigger that no process holds.
    pub(in crate::store) async fn prune_idle_triggers(&self, age: Duration) -> Result<usize> {
        let jobs = self.with(|connection| {
            let mut select = connection.prepare("SELECT job FROM triggers")?;
            let jobs = select.query_map([], |row| row.get(0))?;
            Ok(jobs.collect::<Result<Vec<JobId>, _>>()?)
        });
        let mut forgotten = 0;
        for job in jobs.await? {
            let lock = self.folder.as_ref().map(|folder| Lock::on_job(folder, job));
            if let Some(_lock) = lock.transpose()?.flatten() {
                forgotten += self.prune_events(job, age).await?;
            }
        }
        Ok(forgotten)
    }

    /// Gives how many runs `visit` said yes to.
    async fn for_each_event(
        &self,
        job: JobId,
        visit: impl Fn(&Connection, RunId) -> Result<bool> + Copy + Send + 'static,
    ) -> Result<usize> {
        let (mut after, mut count) = (0_i64, 0);
        loop {
            let step = self.with(move |connection| {
                let sql = "SELECT number, run FROM batch_rows WHERE job = ? AND number > ? ORDER BY number LIMIT ?";
                let mut select = connection.prepare_cached(sql)?;
                let rows = select.query_map([job, after, ROWS_AT_ONCE], |row| row.try_into())?;
                let rows: Vec<(i64, RunId)> = rows.collect::<Result<_, _>>()?;
                let mut count = 0;
                for (_, run) in &rows {
                    count += usize::from(visit(connection, *run)?);
                }
                Ok(rows.last().map(|(number, _)| (*number, count)))
            });
            let Some((last, more)) = step.await? else {
                return Ok(count);
            };
            (after, count) = (last, count + more);
        }
    }

    /// Pieces belong to a job and not to its runs, so those that are still in use must be looked for.
    async fn free_pieces(&self, job: JobId) -> Result<()> {
        self.with(move |connection| {
            connection.execute_batch(
                "CREATE TEMP TABLE IF NOT EXISTS kept (job INTEGER, hash BLOB, PRIMARY KEY (job, hash)) WITHOUT ROWID",
            )?;
            let sql = "SELECT origin, destinations, triggers.state FROM jobs JOIN triggers ON job = id WHERE id = ?1";
            keep_pieces(connection, job, sql, job)
        })
        .await?;
        let keep = move |connection: &Connection, run| {
            let sql = "SELECT inputs, value, destinations FROM runs WHERE id = ?1
                       UNION ALL SELECT request, result, NULL FROM effects WHERE run = ?1";
            keep_pieces(connection, job, sql, run).map(|()| true)
        };
        self.for_each_event(job, keep).await?;
        self.with(move |connection| {
            pieces::forget_shared();
            let sql = "DELETE FROM piece_uses WHERE job = ?1 AND hash NOT IN (SELECT hash FROM kept WHERE job = ?1)";
            connection.execute(sql, [job])?;
            connection.execute("DELETE FROM kept WHERE job = ?", [job])?;
            connection.execute("UPDATE jobs SET totals = NULL WHERE id = ?", [job])?;
            pieces::delete_unused(connection)
        })
        .await
    }
}

fn forget_if_old(connection: &Connection, run: RunId, before: i64) -> Result<bool> {
    let sql = "DELETE FROM runs WHERE id = ?1 AND ended <= ?2 AND NOT EXISTS (SELECT 1 FROM open_events WHERE run = ?1)";
    let is_old = connection.prepare_cached(sql)?.execute([run, before])? > 0;
    if is_old {
        for table in ["effects", "decisions", "file_marks", "batch_rows"] {
            let sql = format!("DELETE FROM {table} WHERE run = ?");
            connection.prepare_cached(&sql)?.execute([run])?;
        }
    }
    Ok(is_old)
}

/// Notes in `kept` each piece that the three packed columns of `sql` need.
fn keep_pieces(connection: &Connection, job: JobId, sql: &str, id: i64) -> Result<()> {
    let mut unread = Vec::new();
    let mut select = connection.prepare_cached(sql)?;
    for row in select.query_map([id], |row| row.try_into())? {
        let columns: (Option<String>, Option<String>, Option<String>) = row?;
        for packed in <[_; 3]>::from(columns).into_iter().flatten() {
            unread.extend(pieces::references(&packed));
        }
    }
    let mut keep = connection.prepare_cached("INSERT OR IGNORE INTO kept VALUES (?, ?)")?;
    let mut read = connection.prepare_cached("SELECT body FROM pieces WHERE hash = ?")?;
    while let Some(hash) = unread.pop() {
        if keep.execute((job, hash))? > 0 {
            let body: String = read.query_row([hash], |row| row.get(0))?;
            unread.extend(pieces::references(&body));
        }
    }
    Ok(())
}
