//! Evals. One is a job with no runs, whose batches have `{ "eval": ID, … }` as their names.

use std::collections::HashMap;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{JobId, RunId, Store, unpack};
use crate::data::digest::Digest;
use crate::data::effect::{State, json_of};
use crate::data::error::{Error, Kind, Result};
use crate::data::secret;

/// SQL for the eval that a row of `jobs` is a batch of, or NULL.
pub(super) const EVAL_OF_BATCH: &str = "iif(kind = 'batch', name ->> '$.eval', NULL)";

/// The results of reads, by their content, occurrence and server.
pub type SharedReads = HashMap<(Digest, u32, Option<String>), Value>;

/// The model calls that a row may take from other variants, by their content, oldest first.
pub type SharedCalls = HashMap<Digest, Vec<SharedCall>>;

/// The field that a shared call's result gains. It has the call's [`Saving`], since the effect's own
/// columns say what was paid, which is nothing.
const SHARED: &str = "shared";
/// SQL for the calls of a batch's runs to a model. `rank` has a cache of its own.
const MODEL_CALLS: &str = "runs JOIN effects ON run = runs.id
    WHERE job = ?1 AND kind IN ('chat', 'embed') AND state IN ('done', 'failed', 'handled')";

pub struct SharedCall {
    pub key: Digest,
    /// `Done` or `Failed`.
    pub state: State,
    outcome: Value,
    saving: Saving,
}

impl SharedCall {
    /// Its result or error, as the journal of the row that takes it keeps it.
    pub fn into_recorded(mut self) -> Value {
        self.outcome[SHARED] = json_of(&self.saving);
        self.outcome
    }
}

/// What shared calls would have taken, had they been made again.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Saving {
    pub calls: u64,
    pub tokens: u64,
    pub cost: Option<f64>,
    pub milliseconds: i64,
}

impl std::ops::AddAssign for Saving {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.tokens += other.tokens;
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
        self.milliseconds += other.milliseconds;
    }
}

fn take_saving(outcome: &mut Value) -> Option<Saving> {
    serde_json::from_value(outcome.as_object_mut()?.shift_remove(SHARED)?).ok()
}

/// What the model has answered to that row of that batch. An answer that could not be used, such as
/// half a reply, is a sample too. An outage is not.
fn answered_calls(connection: &Connection, batch: JobId, row: Digest) -> Result<SharedCalls> {
    let sql = format!(
        "SELECT effects.content, key, state = 'done', result, tokens, cost, elapsed FROM {MODEL_CALLS}
         AND row_key = ?2 AND effects.content IS NOT NULL ORDER BY position"
    );
    let (mut select, mut calls) = (connection.prepare_cached(&sql)?, SharedCalls::new());
    for call in select.query_map((batch, row), |row| row.try_into())? {
        let (content, key, is_done, result, tokens, cost, milliseconds): (
            _,
            _,
            bool,
            String,
            u32,
            _,
            _,
        ) = call?;
        let mut outcome: Value = unpack(connection, &result)?;
        let own = Saving {
            calls: 1,
            tokens: tokens.into(),
            cost,
            milliseconds,
        };
        let saving = take_saving(&mut outcome).unwrap_or(own);
        let is_answer = |error: Error| {
            saving.tokens > 0
                && error.status.is_none()
                && !matches!(error.kind, Kind::Connection | Kind::RateLimit)
        };
        let is_sample = is_done || Error::deserialize(&outcome).is_ok_and(is_answer);
        if is_sample && outcome.is_object() && secret::missing(&outcome).is_none() {
            let state = if is_done { State::Done } else { State::Failed };
            calls.entry(content).or_default().push(SharedCall {
                key,
                state,
                outcome,
                saving,
            });
        }
    }
    Ok(calls)
}

pub(super) fn batches_of(connection: &Connection, eval: JobId) -> Result<Vec<JobId>> {
    let sql = format!("SELECT id FROM jobs WHERE kind = 'batch' AND {EVAL_OF_BATCH} = ?");
    let mut select = connection.prepare_cached(&sql)?;
    Ok(select
        .query_map([eval], |row| row.get(0))?
        .collect::<Result<_, _>>()?)
}

impl Store {
    pub async fn batches_of(&self, eval: JobId) -> Result<Vec<JobId>> {
        self.with(move |connection| batches_of(connection, eval))
            .await
    }

    /// The eval that a batch belongs to, and which of its variants the batch is.
    pub async fn eval_of(&self, batch: JobId) -> Result<Option<(JobId, String)>> {
        self.with(move |connection| {
            let sql = format!("SELECT {EVAL_OF_BATCH}, iif(kind = 'batch', name ->> '$.variant', NULL) FROM jobs WHERE id = ?");
            let (eval, variant): (Option<_>, Option<_>) = connection.query_row(&sql, [batch], |row| row.try_into())?;
            Ok(eval.zip(variant))
        })
        .await
    }

    /// The model's answers to that row in `others`, but for those that it has in `batch` itself. A variant
    /// takes all the samples of a request before it pays for more, so the longest list has them all.
    pub async fn shared_calls(
        &self,
        batch: JobId,
        others: &[JobId],
        row: Digest,
    ) -> Result<SharedCalls> {
        let others = Vec::from_iter(others.iter().copied().filter(|other| *other != batch));
        if others.is_empty() {
            return Ok(SharedCalls::new());
        }
        self.with(move |connection| {
            let (own, mut shared) = (answered_calls(connection, batch, row)?, SharedCalls::new());
            for other in others {
                for (content, mut calls) in answered_calls(connection, other, row)? {
                    for taken in own.get(&content).into_iter().flatten() {
                        if let Some(at) = calls.iter().position(|it| it.outcome == taken.outcome) {
                            calls.remove(at);
                        }
                    }
                    let longest = shared.entry(content).or_default();
                    if calls.len() >= longest.len() {
                        *longest = calls;
                    }
                }
            }
            Ok(shared)
        })
        .await
    }

    /// What the last attempts of those runs of a batch have saved by sharing model calls.
    pub async fn saving(&self, batch: JobId, runs: Vec<RunId>) -> Result<Saving> {
        self.with(move |connection| {
            let sql = format!("SELECT result FROM {MODEL_CALLS} AND runs.id = ?2 AND seen = runs.attempt AND tokens = 0");
            let (mut select, mut sum) = (connection.prepare_cached(&sql)?, Saving::default());
            for run in runs {
                for result in select.query_map((batch, run), |row| row.get::<_, String>(0))? {
                    sum += take_saving(&mut unpack(connection, &result?)?).unwrap_or_default();
                }
            }
            Ok(sum)
        })
        .await
    }

    /// What that row has read in those batches from `since` on, before it wrote anything. The oldest result stands.
    pub async fn shared_reads(
        &self,
        batches: &[JobId],
        row: Digest,
        since: i64,
    ) -> Result<SharedReads> {
        let batches = json!(batches).to_string();
        self.with(move |connection| {
            let sql = "SELECT effects.content, occurrence, server, result FROM runs JOIN effects ON run = runs.id
                WHERE job IN (SELECT value FROM json_each(?)) AND row_key = ? AND state = 'done' AND effects.started >= ?
                  AND after_writes IS NOT NULL AND effects.content IS NOT NULL AND kind NOT LIKE 'list%' AND NOT EXISTS
                      (SELECT 1 FROM effects AS other WHERE other.run = runs.id AND other.wrote AND other.id < effects.id)
                ORDER BY effects.id DESC";
            let (mut select, mut reads) = (connection.prepare_cached(sql)?, SharedReads::new());
            for read in select.query_map(params![batches, row, since], |row| row.try_into())? {
                let (content, occurrence, server, result): (_, _, _, String) = read?;
                let result = unpack(connection, &result)?;
                if secret::missing(&result).is_none() {
                    reads.insert((content, occurrence, server), result);
                }
            }
            Ok(reads)
        })
        .await
    }
}
