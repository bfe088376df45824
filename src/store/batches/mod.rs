//! What a batch asks of the store.

mod comparison;
mod listing;
mod rows;
mod scratch;

use rusqlite::{Connection, Row, params};
use serde_json::{Value, json};

pub use comparison::{Compared, Comparison, InputRow, InputRows, Overlap};
pub use listing::{Details, ListedRow, OUTCOMES, Place, RowEntry, RowFilter};
pub(super) use listing::{list, totals};
pub use rows::{Earlier, REDUCE_KEY, RowKey, key_cell};
pub(super) use rows::{WROTE, stored_key_cell};
pub use scratch::{Duplicates, Overflow};

use super::pieces::pack_with_paths;
use super::{JobId, Origin, RunId, Store, pack, unpack};
use crate::data::effect::Json;
use crate::data::error::Result;
use crate::data::secret;

pub struct StoredBatch {
    pub id: JobId,
    /// JSON: the text of `--name`, or the array of its three paths.
    pub name: String,
    /// Null until its first attempt begins.
    pub state: Value,
}

const BATCHES: &str = "SELECT id, name, coalesce(state, 'null') FROM jobs WHERE kind = 'batch'";

fn stored_batch(connection: &Connection, row: &Row) -> Result<StoredBatch> {
    let (id, name, state): (_, _, String) = row.try_into()?;
    let state = unpack(connection, &state)?;
    Ok(StoredBatch { id, name, state })
}

impl Store {
    /// Every batch, the latest first.
    pub async fn batches(&self) -> Result<Vec<StoredBatch>> {
        self.with(|connection| {
            let sql = format!("{BATCHES} ORDER BY touched DESC, id DESC");
            let mut select = connection.prepare(&sql)?;
            select
                .query_and_then([], |row| stored_batch(connection, row))?
                .collect()
        })
        .await
    }

    pub async fn stored_batch(&self, job: JobId) -> Result<StoredBatch> {
        self.with(move |connection| {
            let sql = format!("{BATCHES} AND id = ?");
            connection.query_row_and_then(&sql, [job], |row| stored_batch(connection, row))
        })
        .await
    }

    pub async fn has_rows(&self, job: JobId) -> Result<bool> {
        let sql = "SELECT 1 FROM runs WHERE job = ?";
        self.with(move |connection| Ok(connection.prepare(sql)?.exists([job])?))
            .await
    }

    /// The state holds paths and hashes. It is stored as it is, so no secret can change a path.
    pub async fn save_batch(&self, batch: StoredBatch) -> Result<()> {
        self.with(move |connection| {
            let sql = "UPDATE jobs SET name = ?, state = ? WHERE id = ?";
            connection.execute(sql, params![batch.name, batch.state.to_string(), batch.id])?;
            Ok(())
        })
        .await
    }

    /// Records the command that `resume` repeats.
    pub async fn save_batch_command(
        &self,
        job: JobId,
        origin: Origin,
        key_column: Option<String>,
    ) -> Result<()> {
        self.with(move |connection| {
            let sql = "UPDATE jobs SET origin = ?, key_column = coalesce(?, key_column), pruned = 0
                       WHERE id = ?";
            connection.execute(
                sql,
                params![
                    pack_with_paths(connection, job, &Json::of(&origin), "")?,
                    key_column,
                    job
                ],
            )?;
            Ok(())
        })
        .await
    }

    /// Formats 1 and 2 stored a configured value by its name alone, so a later value of that name
    /// would take its place. This stores the batch's results again, with the values as they are now.
    pub async fn pin_results(&self, job: JobId) -> Result<()> {
        self.with(move |connection| {
            let results = r#"run IN (SELECT id FROM runs WHERE job = ?) AND request NOT LIKE '{"effect":"list%'"#;
            for (table, column, filter) in [("runs", "value", "job = ? AND value IS NOT NULL"), ("effects", "result", results)] {
                let mut select = connection.prepare(&format!("SELECT id, {column} FROM {table} WHERE {filter}"))?;
                let mut update = connection.prepare(&format!("UPDATE {table} SET {column} = ? WHERE id = ?"))?;
                for row in select.query_map([job], |row| row.try_into())? {
                    let (id, old): (i64, String) = row?;
                    let value = unpack(connection, &old)?;
                    if secret::missing(&value).is_none() {
                        let new = pack(connection, job, &value)?;
                        if new != old {
                            update.execute(params![new, id])?;
                        }
                    }
                }
            }
            Ok(())
        })
        .await
    }

    /// Deletes the batch if no attempt at it has begun.
    pub async fn discard_unused_batch(&self, job: JobId) -> Result<()> {
        self.with(move |connection| {
            let sql = "DELETE FROM jobs WHERE id = ?1 AND state IS NULL
                       AND NOT EXISTS (SELECT 1 FROM runs WHERE job = ?1)";
            if connection.execute(sql, [job])? > 0 {
                connection.execute("DELETE FROM piece_uses WHERE job = ?", [job])?;
            }
            Ok(())
        })
        .await
    }

    /// The rows that have sent a write and whose journal has been pruned.
    pub async fn count_pruned_rows(&self, job: JobId) -> Result<i64> {
        self.with(move |connection| {
            let sql = "SELECT count(*) FROM pruned_rows WHERE job = ?";
            Ok(connection.query_row(sql, [job], |row| row.get(0))?)
        })
        .await
    }

    /// The first `count` of `jobs` that have sent a write.
    pub async fn batches_that_wrote(&self, jobs: Vec<JobId>, count: usize) -> Result<Vec<JobId>> {
        self.with(move |connection| {
            let mut wrote = connection.prepare(&format!(
                "SELECT 1 FROM pruned_rows WHERE job = ?1
                 UNION ALL SELECT 1 FROM runs WHERE job = ?1 AND {WROTE}"
            ))?;
            let check = |job| Ok(wrote.exists([job])?.then_some(job));
            let found = jobs.into_iter().map(check).filter_map(Result::transpose);
            found.take(count).collect()
        })
        .await
    }

    /// The runs of a batch that are not done, the halted ones first.
    pub async fn unfinished_rows(&self, job: JobId) -> Result<Vec<RunId>> {
        self.with(move |connection| {
            let sql = "SELECT id FROM runs WHERE job = ? AND status <> 'done'
                       ORDER BY status <> 'halted', id";
            let mut select = connection.prepare(sql)?;
            let runs = select.query_map([job], |row| row.get(0))?;
            Ok(runs.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// How many rows have a result from each of these times, in milliseconds, and from that server.
    pub async fn count_rows_with_results(
        &self,
        job: JobId,
        sources: Vec<(std::ops::Range<i64>, Option<String>)>,
    ) -> Result<i64> {
        let source = |(time, server): (std::ops::Range<i64>, Option<String>)| {
            let call = |server| format!(r#"{{"effect":"call_tool","server":{},"#, json!(server));
            json!([time.start, time.end, server.map(call).unwrap_or_default()])
        };
        let sources = Value::from_iter(sources.into_iter().map(source)).to_string();
        self.with(move |connection| {
            let sql = "SELECT count(*) FROM runs WHERE job = ? AND EXISTS (
                           SELECT 1 FROM effects, json_each(?) AS source
                           WHERE run = runs.id AND (state <> 'failed' OR wrote)
                             AND effects.started >= source.value ->> 0
                             AND effects.started < source.value ->> 1
                             AND instr(request, source.value ->> 2) = 1)";
            Ok(connection.query_row(sql, params![job, sources], |row| row.get(0))?)
        })
        .await
    }

    /// Whether the job has asked a model, and no request has ever succeeded.
    pub async fn model_never_answered(&self, job: JobId) -> Result<bool> {
        self.with(move |connection| {
            let sql = r#"SELECT coalesce(min(state <> 'done'), 0) FROM effects
                         WHERE run IN (SELECT id FROM runs WHERE job = ?)
                           AND request LIKE '{"effect":"chat"%'"#;
            Ok(connection.query_row(sql, [job], |row| row.get(0))?)
        })
        .await
    }

    /// The Temporal queue that has the row's last attempt, if that has not come back.
    pub async fn away(&self, run: RunId) -> Result<Option<String>> {
        self.with(move |connection| {
            let mut find = connection.prepare_cached("SELECT away FROM runs WHERE id = ?")?;
            Ok(find.query_row([run], |row| row.get(0))?)
        })
        .await
    }
}
