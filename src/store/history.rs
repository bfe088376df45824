//! Runs as `runs` and `resume` read them.

use std::fmt;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{JobId, JobKind, Origin, RunId, RunInputs, Status, Store, lock, unpack};
use crate::data::digest::Digest;
use crate::data::effect::State;
use crate::data::error::{Context, Error, Kind, Result};

/// A run, or a whole batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stopped {
    Run(RunId),
    Batch(JobId),
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(run) => write!(f, "{run}"),
            Self::Batch(job) => write!(f, "batch-{job}"),
        }
    }
}

impl Serialize for Stopped {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

#[derive(Debug, Serialize)]
pub struct RunSummary {
    pub id: Stopped,
    pub mode: JobKind,
    pub script: String,
    pub status: Status,
    pub started: i64,
    /// For a batch, how many of its rows have each status.
    pub input: Value,
    pub tokens: i64,
    pub cost: Option<f64>,
}

pub struct StoredRun {
    pub summary: RunSummary,
    pub job: JobId,
    pub origin: Origin,
    pub inputs: RunInputs,
    pub value: Value,
    pub error: Option<Error>,
    pub attempt: u32,
}

/// An effect in a run's timeline.
#[derive(Debug, Serialize)]
pub struct Moment {
    #[serde(skip)]
    pub key: Digest,
    pub branch: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub state: State,
    /// The attempt in which it last ran live.
    pub attempt: u32,
    /// The last attempt that asked for it.
    pub last_attempt: u32,
    pub replayed: bool,
    pub started: i64,
    pub elapsed_ms: i64,
    pub tokens: i64,
    pub cost: Option<f64>,
    pub request: Value,
    pub result: Value,
}

const RUN: &str = "
    SELECT runs.id, job, kind, origin, status, started, inputs, value, error, attempt,
        (SELECT coalesce(sum(tokens), 0) FROM effects WHERE run = runs.id),
        (SELECT sum(cost) FROM effects WHERE run = runs.id)
    FROM runs JOIN jobs ON jobs.id = job";

impl Store {
    fn read<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Reader) -> Result<T> + Send + 'static,
    {
        let folder = self.folder.clone();
        self.with(move |connection| {
            let folder = folder.as_deref().map(|folder| folder.as_path());
            work(&Reader { connection, folder })
        })
    }

    /// The latest runs and batches, newest first.
    pub async fn latest(&self, count: u32) -> Result<Vec<RunSummary>> {
        self.read(move |reader| {
            let of_latest_jobs = "WHERE job IN
                (SELECT id FROM jobs WHERE kind <> 'batch' ORDER BY touched DESC LIMIT ?1 * 2)
                ORDER BY started DESC, runs.id DESC LIMIT ?1";
            let runs = reader.runs(of_latest_jobs, count.into())?;
            let mut latest: Vec<_> = runs.into_iter().map(|run| run.summary).collect();
            let sql = "SELECT id FROM jobs WHERE kind = 'batch' ORDER BY touched DESC LIMIT ?";
            let mut batches = reader.connection.prepare(sql)?;
            for job in batches.query_map([count], |row| row.get(0))? {
                latest.extend(reader.batch(job?)?);
            }
            latest.sort_by_key(|run| std::cmp::Reverse(run.started));
            latest.truncate(count as usize);
            Ok(latest)
        })
        .await
    }

    pub async fn run(&self, id: RunId) -> Result<Option<StoredRun>> {
        self.read(move |reader| Ok(reader.runs("WHERE runs.id = ?", id)?.pop()))
            .await
    }

    pub async fn batch(&self, job: JobId) -> Result<Option<RunSummary>> {
        self.read(move |reader| reader.batch(job)).await
    }

    /// How a batch was last started.
    pub async fn batch_origin(&self, job: JobId) -> Result<Option<Origin>> {
        self.read(move |reader| {
            let sql = "SELECT origin FROM jobs WHERE id = ? AND kind = 'batch'";
            let found = reader.connection.query_row(sql, [job], |row| row.get(0));
            found
                .optional()?
                .map(|origin| reader.unpack(origin))
                .transpose()
        })
        .await
    }

    /// What stopped last without finishing, or if none has, what another process is running. A
    /// served run does not count, since it may be a tool call of the run that the user means.
    pub async fn last_stopped(&self) -> Result<Option<Stopped>> {
        self.read(|reader| {
            let sql = "SELECT id, kind, keep,
                           (SELECT max(id) FROM runs WHERE job = jobs.id AND status <> 'done')
                       FROM jobs WHERE kind <> 'serve' ORDER BY touched DESC, id DESC";
            let mut select = reader.connection.prepare(sql)?;
            let mut running = None;
            for job in select.query_map([], |row| row.try_into())? {
                let (job, kind, unfinished, run): (_, _, bool, Option<RunId>) = job?;
                let stopped = match kind {
                    JobKind::Batch => unfinished.then_some(Stopped::Batch(job)),
                    _ => run.map(Stopped::Run),
                };
                if stopped.is_some() && !reader.is_held(job) {
                    return Ok(stopped);
                }
                running = running.or(stopped);
            }
            Ok(running)
        })
        .await
    }

    /// A run's effects, in the order in which they were last asked for.
    pub async fn timeline(&self, run: RunId) -> Result<Vec<Moment>> {
        self.with(move |connection| {
            let sql = "SELECT key, branch, state, attempt, seen, started, elapsed, tokens, cost,
                           request, result, label
                       FROM effects WHERE run = ? ORDER BY seen, position";
            let mut select = connection.prepare(sql)?;
            let moments = select.query_and_then([run], |row| {
                let (attempt, last_attempt) = (row.get(3)?, row.get(4)?);
                Ok(Moment {
                    key: row.get(0)?,
                    branch: row.get(1)?,
                    label: row.get(11)?,
                    state: row.get(2)?,
                    attempt,
                    last_attempt,
                    replayed: last_attempt > attempt,
                    started: row.get(5)?,
                    elapsed_ms: row.get(6)?,
                    tokens: row.get(7)?,
                    cost: row.get(8)?,
                    request: unpack(connection, &row.get::<_, String>(9)?)?,
                    result: unpack(connection, &row.get::<_, String>(10)?)?,
                })
            });
            moments?.collect()
        })
        .await
    }
}

fn damaged() -> String {
    "a stored run is damaged".to_owned()
}

struct Reader<'a> {
    connection: &'a Connection,
    folder: Option<&'a Path>,
}

impl Reader<'_> {
    fn is_held(&self, job: JobId) -> bool {
        self.folder.is_some_and(|folder| lock::is_held(folder, job))
    }

    fn runs(&self, filter: &str, parameter: i64) -> Result<Vec<StoredRun>> {
        let mut select = self.connection.prepare(&format!("{RUN} {filter}"))?;
        select
            .query_and_then([parameter], |row| self.run(row))?
            .collect()
    }

    fn unpack<T: DeserializeOwned + Default>(&self, column: Option<String>) -> Result<T> {
        let Some(packed) = column else {
            return Ok(T::default());
        };
        serde_json::from_value(unpack(self.connection, &packed)?).context(Kind::Store, damaged)
    }

    fn run(&self, row: &Row) -> Result<StoredRun> {
        let job = row.get(1)?;
        let inputs: RunInputs = self.unpack(row.get(6)?)?;
        let origin = inputs
            .origin
            .clone()
            .map_or_else(|| self.unpack(row.get(3)?), Ok)?;
        let error: Option<String> = row.get(8)?;
        let error = error.map(|error| serde_json::from_str(&error)).transpose();
        Ok(StoredRun {
            summary: RunSummary {
                id: Stopped::Run(row.get(0)?),
                mode: row.get(2)?,
                script: origin.script.clone(),
                status: match row.get(4)? {
                    Status::Running if !self.is_held(job) => Status::Crashed,
                    status => status,
                },
                started: row.get(5)?,
                input: inputs.input.clone(),
                tokens: row.get(10)?,
                cost: row.get(11)?,
            },
            job,
            origin,
            inputs,
            value: self.unpack(row.get(7)?)?,
            error: error.context(Kind::Store, damaged)?,
            attempt: row.get(9)?,
        })
    }

    fn batch(&self, job: JobId) -> Result<Option<RunSummary>> {
        let sql = "SELECT origin, keep, touched FROM jobs WHERE id = ? AND kind = 'batch'";
        let found = self.connection.query_row(sql, [job], |row| row.try_into());
        let Some((origin, unfinished, started)) = found.optional()? else {
            return Ok(None);
        };
        let sql = "SELECT iif(row_key = ?, 'reduce ' || status, status) AS how, count(*) FROM runs WHERE job = ? GROUP BY how";
        let mut select = self.connection.prepare(sql)?;
        let counts = select.query_map((super::batches::REDUCE_KEY, job), |row| {
            <(String, i64)>::try_from(row)
        })?;
        let sql = "SELECT coalesce(sum(tokens), 0), sum(cost) FROM effects
                   WHERE run IN (SELECT id FROM runs WHERE job = ?)";
        let (tokens, cost) = self
            .connection
            .query_row(sql, [job], |row| row.try_into())?;
        Ok(Some(RunSummary {
            id: Stopped::Batch(job),
            mode: JobKind::Batch,
            script: self.unpack::<Origin>(origin)?.script,
            status: match (self.is_held(job), unfinished) {
                (true, _) => Status::Running,
                (false, true) => Status::Halted,
                (false, false) => Status::Done,
            },
            started,
            input: counts.collect::<Result<_, _>>()?,
            tokens,
            cost,
        }))
    }
}
