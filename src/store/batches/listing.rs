//! A batch's rows by their numbers, and its totals.

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Connection, OptionalExtension, Row, named_params, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rows::{REDUCE_KEY, unpack_cells};
use crate::data::effect::{Json, timestamp};
use crate::data::error::{Error, Kind, Result};
use crate::data::secret;
use crate::store::journal::stored_error;
use crate::store::{JobId, RunId, Status, Store, pack, unpack};

/// Where a row is in its input.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Place {
    pub number: u64,
    pub line: u64,
}

/// What is stored of a row beside its run.
pub struct RowEntry {
    pub place: Place,
    pub run: Option<RunId>,
    pub cells: Option<Value>,
    pub error: Option<Error>,
}

#[derive(Serialize)]
pub struct ListedRow {
    pub number: u64,
    pub line: Option<u64>,
    /// One of [`OUTCOMES`].
    pub outcome: String,
    pub input: Value,
    pub value: Value,
    pub error: Option<Error>,
    pub met_outage: bool,
    pub details: Details,
}

/// A row's run, and what the calls of its last attempt have cost, whenever they were paid for.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Details {
    pub run: Option<RunId>,
    pub tokens: u64,
    pub cost: Option<f64>,
    #[serde(skip)]
    pub milliseconds: i64,
}

/// What has come of a batch, or of all of an eval's batches.
#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    /// How many rows have each of [`OUTCOMES`].
    pub outcomes: BTreeMap<String, i64>,
    /// The outcome of its `--reduce`.
    pub reduce: Option<String>,
    pub tokens: i64,
    pub cost: Option<f64>,
    /// Some of the tokens are of a model that has no price.
    #[serde(default)]
    pub has_unpriced: bool,
}

/// How fast a running batch goes.
#[derive(Serialize)]
pub struct Pace {
    pub rows_a_second: f64,
    /// `None` until the rows have been counted.
    pub seconds_left: Option<f64>,
}

impl Totals {
    pub fn add(&mut self, other: Self) {
        for (outcome, count) in other.outcomes {
            *self.outcomes.entry(outcome).or_default() += count;
        }
        self.reduce = other.reduce;
        self.tokens += other.tokens;
        self.has_unpriced |= other.has_unpriced || other.tokens > 0 && other.cost.is_none();
        self.cost = other.cost.into_iter().chain(self.cost).reduce(|a, b| a + b);
    }

    /// Whether each row is done or refused.
    pub fn has_only_results(&self) -> bool {
        self.outcomes
            .keys()
            .all(|outcome| outcome == "done" || outcome == "refused")
    }

    /// The job's status. They rank as they do in the exit code. `stop` ended its latest start early.
    pub fn status(&self, is_held: bool, is_finished: bool, stop: Option<&Error>) -> Status {
        let has = |outcome| {
            self.outcomes.contains_key(outcome) || self.reduce.as_deref() == Some(outcome)
        };
        match (is_held, is_finished) {
            (true, _) => Status::Running,
            (_, true) => Status::Done,
            _ if has("crashed") => Status::Crashed,
            _ if stop.is_some_and(|stop| stop.kind == Kind::Interrupted) => Status::Interrupted,
            _ if has("failed") => Status::Failed,
            _ if has("halted") || has("planned") || stop.is_some() => Status::Halted,
            _ => Status::Unfinished,
        }
    }
}

#[derive(Clone, Default)]
pub struct RowFilter {
    pub from: u64,
    /// Towards the first row.
    pub goes_back: bool,
    pub count: usize,
    pub outcome: Option<String>,
    /// In the input, the value or the error, in any case.
    pub text: Option<String>,
}

/// Each outcome of a row, and the words that follow a count of such rows wherever one is shown.
pub const OUTCOMES: [(&str, &str); 13] = [
    ("done", "done"),
    ("warning", "done while a server was down"),
    ("refused", "refused"),
    ("failed", "failed"),
    ("halted", "halted"),
    ("planned", "with writes that wait"),
    ("deferred", "waiting for the Batch API"),
    ("running", "running"),
    ("waiting", "waiting"),
    ("missed", "missed"),
    ("crashed", "crashed"),
    ("unfinished", "not run"),
    ("lost", "no longer in the journal"),
];

pub fn words(outcome: &str) -> &str {
    let known = OUTCOMES.iter().find(|(name, _)| *name == outcome);
    known.map_or(outcome, |(_, words)| words)
}

/// What a batch notes of its latest start. One that an earlier version ran has none of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LatestStart {
    pub started: Option<i64>,
    pub total_rows: Option<i64>,
    /// What ended it early.
    pub stop_reason: Option<Error>,
}

pub fn latest_start(connection: &Connection, job: JobId) -> Result<LatestStart> {
    let sql = "SELECT coalesce(state, '{}') FROM jobs WHERE id = ?";
    let state: String = connection.query_row(sql, [job], |row| row.get(0))?;
    Ok(serde_json::from_str(&state).unwrap_or_default())
}

const OUTCOME: &str =
    "CASE iif(status = 'failed', status, coalesce(batch_rows.error ->> 'kind', status))
    WHEN 'done' THEN iif(version IS NOT NULL, 'done', 'warning')
    WHEN 'running' THEN iif(:is_held, 'running', iif(away IS NULL, 'crashed', 'unfinished'))
    WHEN 'halted' THEN CASE coalesce(batch_rows.error, runs.error) ->> 'stop'
        WHEN 'planned' THEN 'planned' WHEN 'deferred' THEN 'deferred' WHEN 'drained' THEN 'unfinished'
        WHEN 'undecided' THEN 'unfinished'
        ELSE iif(runs.id IS NULL, 'lost', 'halted') END
    WHEN 'interrupted' THEN 'unfinished' WHEN 'refused' THEN 'refused'
    WHEN 'waiting' THEN 'waiting' WHEN 'missed' THEN 'missed' ELSE 'failed' END";
const ROWS: &str = "batch_rows LEFT JOIN runs ON runs.id = run
    WHERE batch_rows.job = :job AND (runs.id IS NOT NULL OR cells IS NOT NULL)";

impl Store {
    /// For rows that are not started, since starting one lists it.
    pub async fn list_rows(&self, job: JobId, rows: Vec<RowEntry>) -> Result<()> {
        self.with(move |connection| rows.iter().try_for_each(|row| list(connection, job, row)))
            .await
    }

    /// Call when the input has been read to its end.
    pub async fn unlist_rows_after(&self, job: JobId, last: u64) -> Result<()> {
        let sql = "DELETE FROM batch_rows WHERE job = ? AND number > ?";
        self.with(move |connection| {
            Ok(connection
                .execute(sql, (job, last.cast_signed()))
                .map(drop)?)
        })
        .await
    }

    pub async fn batch_rows(&self, job: JobId, filter: RowFilter) -> Result<Vec<ListedRow>> {
        let is_held = self.is_held(job);
        let (comparison, order) = if filter.goes_back {
            ("<=", "DESC")
        } else {
            (">=", "ASC")
        };
        self.with(move |connection| {
            let mut select = connection.prepare_cached(&format!(
                "SELECT number, line, {OUTCOME} AS outcome, cells, inputs, value,
                     coalesce(batch_rows.error, runs.error), version IS NULL, runs.id
                 FROM {ROWS} AND number {comparison} :from AND outcome = coalesce(:outcome, outcome) ORDER BY number {order}"
            ))?;
            let from = i64::try_from(filter.from).unwrap_or(i64::MAX);
            let values = named_params! { ":job": job, ":is_held": is_held, ":from": from, ":outcome": filter.outcome };
            let text = filter.text.as_ref().map(|text| text.to_lowercase());
            let rows = select.query_and_then(values, |row| listed_row(connection, row))?;
            let found = rows.filter(|row| row.as_ref().ok().zip(text.as_ref()).is_none_or(|(row, text)| row.has(text)));
            let with_details = |row: Result<ListedRow>| {
                let mut row = row?;
                row.details = row.details.run.map_or(Ok(row.details), |run| details(connection, run))?;
                Ok(row)
            };
            found.take(filter.count).map(with_details).collect()
        })
        .await
    }

    pub async fn batch_row(&self, job: JobId, number: u64) -> Result<Option<ListedRow>> {
        let filter = RowFilter {
            from: number,
            count: 1,
            ..RowFilter::default()
        };
        Ok(self
            .batch_rows(job, filter)
            .await?
            .pop()
            .filter(|row| row.number == number))
    }

    pub async fn row_number(&self, run: RunId) -> Result<Option<i64>> {
        let sql = "SELECT max(number) FROM batch_rows WHERE run = ?";
        self.with(move |connection| Ok(connection.query_row(sql, [run], |row| row.get(0))?))
            .await
    }

    pub async fn reduce_run(&self, job: JobId) -> Result<Option<RunId>> {
        let sql = "SELECT max(id) FROM runs WHERE job = ? AND row_key = ?";
        self.with(move |connection| {
            Ok(connection.query_row(sql, (job, REDUCE_KEY), |row| row.get(0))?)
        })
        .await
    }

    /// Over the last ten minutes of the batch's latest start. `None` if no row has ended in them.
    pub async fn pace(&self, job: JobId) -> Result<Option<Pace>> {
        self.with(move |connection| {
            let (start, now) = (latest_start(connection, job)?, timestamp());
            let since = start.started.unwrap_or(0).max(now - 600_000);
            let sql = "SELECT count(ended), count(*) - count(ended), coalesce(max(number), 0)
                       FROM batch_rows JOIN runs ON runs.id = run
                       WHERE batch_rows.job = ? AND iif(ended IS NULL, started >= ?, ended >= ?)";
            let values = (job, start.started.unwrap_or(0), since);
            let (ended, running, reached): (i64, i64, i64) =
                connection.query_row(sql, values, |row| row.try_into())?;
            let rows_a_second = 1000.0 * ended as f64 / (now - since).max(1) as f64;
            let left = start
                .total_rows
                .map(|total| (total - reached).max(0) + running);
            Ok((ended > 0).then(|| Pace {
                rows_a_second,
                seconds_left: left.map(|left| left as f64 / rows_a_second),
            }))
        })
        .await
    }

    pub async fn details(&self, runs: Vec<RunId>) -> Result<HashMap<RunId, Details>> {
        self.with(move |connection| {
            runs.into_iter()
                .map(|run| Ok((run, details(connection, run)?)))
                .collect()
        })
        .await
    }

    pub async fn totals(&self, job: JobId) -> Result<Totals> {
        let is_held = self.is_held(job);
        self.with(move |connection| totals(connection, job, is_held))
            .await
    }

    /// Call when a start ends, so that looking at a large batch is as quick as at a small one.
    pub async fn save_totals(&self, job: JobId) -> Result<()> {
        self.with(move |connection| {
            let totals = Json::of(&totals(connection, job, false)?);
            connection.execute(
                "UPDATE jobs SET totals = ? WHERE id = ?",
                params![totals.text(), job],
            )?;
            Ok(())
        })
        .await
    }
}

impl ListedRow {
    fn has(&self, text: &str) -> bool {
        let is_in_error = |error: &Error| holds_text(&error.message.as_str().into(), text);
        holds_text(&self.input, text)
            || holds_text(&self.value, text)
            || self.error.as_ref().is_some_and(is_in_error)
    }
}

/// `text` is in lower case. It is never found in a secret.
pub fn holds_text(value: &Value, text: &str) -> bool {
    match value {
        Value::Null => false,
        Value::String(own) => secret::redact(own).to_lowercase().contains(text),
        Value::Array(items) => items.iter().any(|item| holds_text(item, text)),
        Value::Object(fields) => fields.values().any(|field| holds_text(field, text)),
        other => other.to_string().contains(text),
    }
}

/// Takes the place of any row that had its number or its run.
pub(in crate::store) fn list(connection: &Connection, job: JobId, row: &RowEntry) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO batch_rows SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE NOT EXISTS
               (SELECT 1 FROM batch_rows WHERE job = ?1 AND number = ?2 AND (line, run, cells, error) IS (?3, ?4, ?5, ?6))";
    let cells = row.cells.as_ref().map(|cells| pack(connection, job, cells));
    connection.prepare_cached(sql)?.execute(params![
        job,
        row.place.number.cast_signed(),
        row.place.line.cast_signed(),
        row.run,
        cells.transpose()?,
        row.error.as_ref().map(stored_error),
    ])?;
    Ok(())
}

fn listed_row(connection: &Connection, row: &Row) -> Result<ListedRow> {
    let value: Option<String> = row.get(5)?;
    let error: Option<String> = row.get(6)?;
    let error = error.and_then(|error| serde_json::from_str(&error).ok());
    Ok(ListedRow {
        number: row.get::<_, i64>(0)?.cast_unsigned(),
        line: row.get::<_, Option<i64>>(1)?.map(i64::cast_unsigned),
        outcome: row.get(2)?,
        input: unpack_cells(connection, row.get(3)?, row.get(4)?)?,
        value: unpack(
            connection,
            value
                .as_deref()
                .filter(|_| error.is_none())
                .unwrap_or("null"),
        )?,
        met_outage: error.is_none() && row.get(7)?,
        error,
        details: Details {
            run: row.get(8)?,
            ..Details::default()
        },
    })
}

fn details(connection: &Connection, run: RunId) -> Result<Details> {
    let sql = "SELECT coalesce(sum(tokens), 0), sum(cost), coalesce(sum(elapsed), 0) FROM effects
               WHERE run = ?1 AND seen = (SELECT attempt FROM runs WHERE id = ?1)";
    let (tokens, cost, milliseconds): (i64, _, _) = connection
        .prepare_cached(sql)?
        .query_row([run], |row| row.try_into())?;
    Ok(Details {
        run: Some(run),
        tokens: tokens.cast_unsigned(),
        cost,
        milliseconds,
    })
}

pub(in crate::store) fn totals(
    connection: &Connection,
    job: JobId,
    is_held: bool,
) -> Result<Totals> {
    let saved: Option<String> =
        connection.query_row("SELECT totals FROM jobs WHERE id = ?", [job], |row| {
            row.get(0)
        })?;
    if let Some(totals) = saved.and_then(|saved| serde_json::from_str(&saved).ok()) {
        return Ok(totals);
    }
    let mut select = connection.prepare(&format!(
        "SELECT {OUTCOME}, count(*) FROM {ROWS} GROUP BY 1"
    ))?;
    let values = named_params! { ":job": job, ":is_held": is_held };
    let outcomes = select.query_map(values, |row| <(String, i64)>::try_from(row))?;
    let sql = format!(
        "SELECT {OUTCOME} FROM runs LEFT JOIN batch_rows ON run = id WHERE runs.job = :job AND row_key = :key"
    );
    let values = named_params! { ":job": job, ":is_held": is_held, ":key": REDUCE_KEY };
    let reduce = connection
        .query_row(&sql, values, |row| row.get(0))
        .optional()?;
    let sql =
        "SELECT coalesce(sum(tokens), 0), sum(cost), coalesce(max(tokens > 0 AND cost IS NULL), 0)
               FROM runs JOIN effects ON run = runs.id WHERE job = ?";
    let (tokens, cost, has_unpriced) = connection.query_row(sql, [job], |row| row.try_into())?;
    Ok(Totals {
        outcomes: outcomes.collect::<Result<_, _>>()?,
        reduce,
        tokens,
        cost,
        has_unpriced,
    })
}
