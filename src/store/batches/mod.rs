//! What a batch asks of the store.

mod listing;
mod matching;
mod routes;
mod rows;
mod scratch;
pub mod triggers;

use std::collections::HashMap;

use rusqlite::params;
use serde_json::{Value, json};

pub use listing::{
    Details, ListedRow, OUTCOMES, Place, RowEntry, RowFilter, Totals, holds_text, words,
};
pub(super) use listing::{latest_start, list, totals};
pub use matching::{InputRows, KeyOf, Replaced, SomeRows};
pub use rows::{Earlier, REDUCE_KEY, RowStamp};
pub(super) use rows::{WROTE, cells_of};
pub use scratch::{Duplicates, Overflow};

use super::evals::EVAL_OF_BATCH;
use super::pieces::pack_with_paths;
use super::{JobId, JobKind, Origin, RunId, Store};
use crate::data::digest::Digest;
use crate::data::effect::Json;
use crate::data::error::Result;

/// The files of a batch or an eval, by their absolute paths. Stdin and stdout are `-`.
#[derive(Clone, Default)]
pub struct Paths {
    pub script: String,
    pub input: String,
    pub output: Option<String>,
    pub script_hash: Option<Digest>,
}

impl Paths {
    /// What `jobs.name` holds for a job with these files and that `--name`.
    pub fn job_name(&self, name: Option<&str>) -> String {
        name.map_or(json!([self.script, self.input]), Value::from)
            .to_string()
    }
}

/// A batch or an eval, as a command may recognise it.
pub struct KnownJob {
    pub id: JobId,
    /// Its `--name`.
    pub name: Option<String>,
    /// Those of its latest start.
    pub paths: Paths,
}

/// What a batch has from its earlier starts.
#[derive(Default)]
pub struct RowHistory {
    /// What its rows' keys are made of, unless that is all of their content.
    pub key: Option<String>,
    /// How many of its rows have written, with the pruned ones and `--reduce`.
    pub written_rows: u64,
    pub pruned_rows: u64,
    pub has_plan: bool,
}

impl Store {
    /// Every job of that kind, the latest first, but for an eval's batches.
    pub async fn known_jobs(&self, kind: JobKind) -> Result<Vec<KnownJob>> {
        self.with(move |connection| {
            let mut select = connection.prepare(&format!(
                "SELECT id, iif(json_type(name) = 'text', name ->> '$', NULL), script, input, output, script_hash
                 FROM jobs WHERE kind = ? AND {EVAL_OF_BATCH} IS NULL ORDER BY touched DESC, id DESC"
            ))?;
            let jobs = select.query_map([kind], |row| {
                let (id, name, script, input, output, script_hash) = row.try_into()?;
                let paths = Paths { script, input, output, script_hash };
                Ok(KnownJob { id, name, paths })
            })?;
            Ok(jobs.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// A job that has no `--name` is known by these from now on.
    pub async fn save_paths(&self, job: JobId, paths: Paths) -> Result<()> {
        self.with(move |connection| {
            let sql =
                "UPDATE OR IGNORE jobs SET name = ? WHERE id = ? AND json_type(name) = 'array'";
            connection.execute(sql, (paths.job_name(None), job))?;
            let sql =
                "UPDATE jobs SET script = ?, input = ?, output = ?, script_hash = ? WHERE id = ?";
            connection.execute(
                sql,
                (
                    paths.script,
                    paths.input,
                    paths.output,
                    paths.script_hash,
                    job,
                ),
            )?;
            Ok(())
        })
        .await
    }

    /// The state holds paths and hashes. It is stored as it is, so no secret can change a path.
    pub async fn save_batch_state(&self, job: JobId, state: Value) -> Result<()> {
        let sql = "UPDATE jobs SET state = ? WHERE id = ?";
        self.with(move |connection| {
            Ok(connection
                .execute(sql, (state.to_string(), job))
                .map(drop)?)
        })
        .await
    }

    /// Records the command that `resume` repeats.
    pub async fn save_origin(&self, job: JobId, origin: Origin) -> Result<()> {
        self.with(move |connection| {
            let origin = pack_with_paths(connection, job, &Json::of(&origin), "")?;
            let sql = "UPDATE jobs SET origin = ?, pruned = 0 WHERE id = ?";
            Ok(connection.execute(sql, params![origin, job]).map(drop)?)
        })
        .await
    }

    /// For a batch that has no rows yet. That of any other changes by [`Self::rekey`].
    pub async fn save_key(&self, job: JobId, key: Option<String>) -> Result<()> {
        let sql = "UPDATE jobs SET key_column = ? WHERE id = ?";
        self.with(move |connection| Ok(connection.execute(sql, (key, job)).map(drop)?))
            .await
    }

    /// Deletes the batch if it has never begun.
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

    pub async fn row_history(&self, job: JobId) -> Result<RowHistory> {
        self.with(move |connection| {
            let sql = format!(
                "SELECT key_column, has_plan, (SELECT count(*) FROM runs WHERE job = ?1 AND {WROTE}),
                     (SELECT count(*) FROM pruned_rows WHERE job = ?1) FROM jobs WHERE id = ?1"
            );
            let (key, has_plan, wrote, pruned): (_, _, i64, i64) =
                connection.query_row(&sql, [job], |row| row.try_into())?;
            Ok(RowHistory {
                key,
                has_plan,
                written_rows: (wrote + pruned).cast_unsigned(),
                pruned_rows: pruned.cast_unsigned(),
            })
        })
        .await
    }

    /// How many of the rows with these keys have written.
    pub async fn count_written(&self, job: JobId, keys: Vec<Digest>) -> Result<u64> {
        self.with(move |connection| {
            let sql = format!("SELECT 1 FROM runs WHERE job = ? AND row_key = ? AND {WROTE}");
            let mut wrote = connection.prepare_cached(&sql)?;
            keys.iter()
                .map(|key| Ok(u64::from(wrote.exists((job, key))?)))
                .sum()
        })
        .await
    }

    /// The runs of a batch's rows and of its `--reduce` that are not done, the halted ones first.
    pub async fn unfinished_rows(&self, job: JobId) -> Result<Vec<RunId>> {
        self.with(move |connection| {
            let sql = "SELECT id FROM runs WHERE job = ? AND status NOT IN ('done', 'missed') AND (attempt > 0 OR status <> 'waiting')
                         AND (row_key = ? OR EXISTS (SELECT 1 FROM batch_rows WHERE run = id))
                       ORDER BY status <> 'halted', id";
            let mut select = connection.prepare(sql)?;
            let runs = select.query_map((job, REDUCE_KEY), |row| row.get(0))?;
            Ok(runs.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Whether the job has asked a model, and no request has ever succeeded.
    pub async fn model_never_answered(&self, job: JobId) -> Result<bool> {
        self.with(move |connection| {
            let sql = "SELECT coalesce(min(state <> 'done'), 0) FROM effects
                       WHERE run IN (SELECT id FROM runs WHERE job = ?) AND kind = 'chat'";
            Ok(connection.query_row(sql, [job], |row| row.get(0))?)
        })
        .await
    }

    /// The runs whose last attempt went to another machine and has not come back, and where it went.
    pub async fn rows_away(&self, job: JobId) -> Result<HashMap<RunId, String>> {
        self.with(move |connection| {
            let sql = "SELECT id, away FROM runs WHERE job = ? AND away IS NOT NULL";
            let mut select = connection.prepare(sql)?;
            let rows = select.query_map([job], |row| <(RunId, String)>::try_from(row))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }
}
