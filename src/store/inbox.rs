//! All that waits for a person: writes, questions and other halts.

use rusqlite::{Connection, OptionalExtension, Row};
use serde::Serialize;
use serde_json::{Value, json};

use super::batches::{REDUCE_KEY, cells_of, holds_text};
use super::{Destination, JobId, RunId, Store, lock, unpack};
use crate::data::digest::Digest;
use crate::data::effect::{State, describe, json_of, read_recorded};
use crate::data::error::{Error, Result};

/// What a run needs before it can go on.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// A yes or no to a write in a plan.
    Planned,
    /// A yes or no to a call that requires confirmation.
    Confirmation,
    /// A yes or no to a write that may repeat an earlier one.
    Changed,
    /// To be told whether a write arrived.
    Doubt,
    Answer,
    YesOrNo,
    /// Something that only a command can give, such as a grant or a budget.
    Command,
}

#[derive(Serialize)]
pub struct Waiting {
    pub id: WaitingId,
    pub need: Need,
    pub job: JobId,
    pub row: Option<i64>,
    pub input: Value,
    /// The write or the question. A halt that an earlier format stored has only its `halt`.
    pub request: Value,
    /// The request, in a line.
    pub subject: String,
    pub server: Option<Destination>,
    pub halt: Option<Error>,
    #[serde(skip)]
    pub(super) run_attempt: u32,
    #[serde(skip)]
    pub(super) record_attempt: Option<u32>,
}

/// Names a write or a question as it was shown.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct WaitingId {
    pub run: RunId,
    pub key: Digest,
    /// A hash of all that a decision about it covers.
    pub seal: Digest,
}

#[derive(Clone, Copy)]
pub enum Among {
    All,
    Job(JobId),
    Run(RunId),
}

impl Among {
    /// SQL for a row of `runs`.
    fn condition(self) -> String {
        match self {
            Self::All => "1".to_owned(),
            Self::Job(job) => format!("runs.job = {job}"),
            Self::Run(run) => format!("runs.id = {run}"),
        }
    }
}

#[derive(Serialize)]
pub struct WaitingCount {
    pub job: JobId,
    /// One of its runs that wait.
    pub run: RunId,
    pub count: i64,
}

/// A job's planned writes that nobody has approved or refused.
pub struct PlannedWrites {
    pub count: i64,
    /// The file of a plan that lists them all, and has not been applied.
    pub file: Option<String>,
    pub plans_made: i64,
}

/// SQL for what waits. A write that is `sent` is not in doubt while its job is one of `held`.
///
/// The first half finds records of calls. The second finds halts that no such record stands for. The
/// halt for a confirmation awaits a key that no record has, and unlike a question's it has no request.
fn select(among: Among, held: &[JobId]) -> String {
    let filter = among.condition();
    let (held, awaited) = (json!(held), "unhex(runs.error ->> '$.stop.awaits')");
    let columns = "runs.id AS run, runs.job, number, runs.attempt, runs.error, row_key";
    let is_current = format!(
        "{filter} AND iif(row_key IS NULL, runs.id = (SELECT max(id) FROM runs AS turns WHERE turns.job = runs.job),
             number IS NOT NULL OR row_key = x'{REDUCE_KEY}')"
    );
    format!(
        "SELECT {columns}, key, state, effects.attempt AS record_attempt, request, server, effects.content, position, result
         FROM effects INDEXED BY effects_waiting
             CROSS JOIN runs ON runs.id = effects.run LEFT JOIN batch_rows ON batch_rows.run = runs.id
         WHERE state IN ('planned', 'suspended', 'sent') AND {is_current} AND status <> 'done'
             AND iif(state = 'sent',
                 NOT repeatable AND NOT (status = 'running' AND runs.job IN (SELECT value FROM json_each('{held}'))),
                 iif(state = 'planned', key IS NOT {awaited}, NOT wrote) AND seen >= runs.attempt - (status = 'running')
                     AND NOT EXISTS (SELECT 1 FROM plan_lines WHERE plan_lines.run = runs.id
                         AND plan_lines.key = effects.key AND plan_lines.content = effects.content AND approved))
             AND NOT EXISTS (SELECT 1 FROM open_decisions AS made WHERE made.run = runs.id AND made.key = effects.key)
         UNION ALL
         SELECT {columns}, {awaited}, iif(wrote, state, NULL), NULL, request, server, NULL, 0, NULL
         FROM runs LEFT JOIN batch_rows ON batch_rows.run = runs.id
             LEFT JOIN effects ON effects.run = runs.id AND key = {awaited}
         WHERE status = 'halted' AND {is_current} AND state IS NOT 'sent' AND (state IS NOT 'suspended' OR wrote)
             AND coalesce(runs.error ->> '$.stop', '') NOT IN ('planned', 'deferred', 'undecided', iif(row_key IS NULL, 'planned', 'drained'))
             AND NOT EXISTS (SELECT 1 FROM decisions WHERE decisions.run = runs.id AND run_attempt = runs.attempt AND place = 'page')
             AND NOT ({awaited} IS NOT NULL AND key IS NULL AND runs.error -> '$.request' IS NULL AND EXISTS
                 (SELECT 1 FROM effects AS call WHERE call.run = runs.id AND call.state = 'suspended' AND NOT call.wrote
                     AND call.seen = runs.attempt))"
    )
}

impl Store {
    /// Runs `work` with the jobs that have a write in flight.
    async fn with_held<T: Send + 'static>(
        &self,
        among: Among,
        work: impl FnOnce(&Connection, &[JobId]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = self.folder.clone();
        self.with(move |connection| {
            let mut select = connection.prepare(&format!(
                "SELECT DISTINCT job FROM effects INDEXED BY effects_waiting CROSS JOIN runs ON runs.id = run
                 WHERE state IN ('planned', 'suspended', 'sent') AND status = 'running' AND {}",
                among.condition()
            ))?;
            let jobs = select.query_map([], |row| row.get(0))?;
            let mut held: Vec<JobId> = jobs.collect::<Result<_, _>>()?;
            held.retain(|job| folder.as_ref().is_some_and(|it| lock::is_held(it, *job)));
            work(connection, &held)
        })
        .await
    }

    /// The latest job's first, and a batch's in the order of its rows. `text` is in lower case.
    pub async fn waiting(
        &self,
        among: Among,
        text: Option<String>,
        range: std::ops::Range<usize>,
    ) -> Result<Vec<Waiting>> {
        self.with_held(among, move |connection, held| {
            let sql = select(among, held) + " ORDER BY 2 DESC, 3, 1, 13";
            let mut select = connection.prepare(&sql)?;
            let mut rows = select.query([])?;
            let (mut found, mut to_skip) = (Vec::new(), range.start);
            while found.len() < range.len()
                && let Some(row) = rows.next()?
            {
                if let Some(text) = &text
                    && !read(connection, row)?.has(text)
                {
                    continue;
                }
                match to_skip {
                    0 => found.push(read(connection, row)?),
                    _ => to_skip -= 1,
                }
            }
            Ok(found)
        })
        .await
    }

    /// The latest job first.
    pub async fn count_waiting(&self, among: Among) -> Result<Vec<WaitingCount>> {
        self.with_held(among, move |connection, held| {
            let waiting = select(among, held);
            let mut select = connection.prepare(&format!(
                "SELECT job, max(run), count(*) FROM ({waiting}) GROUP BY job ORDER BY job DESC"
            ))?;
            let counts = select.query_map([], |row| {
                let (job, run, count) = row.try_into()?;
                Ok(WaitingCount { job, run, count })
            })?;
            Ok(counts.collect::<Result<_, _>>()?)
        })
        .await
    }

    pub async fn planned_writes(&self, job: JobId) -> Result<PlannedWrites> {
        self.with(move |connection| {
            let sql = "SELECT id, file FROM plans WHERE job = ? AND NOT applied AND NOT EXISTS
                           (SELECT 1 FROM plans AS later WHERE later.made > plans.made AND (later.job = plans.job OR later.file = plans.file))";
            let latest = connection.query_row(sql, [job], |row| <(i64, String)>::try_from(row));
            let (plan, file) = latest.optional()?.unzip();
            let sql = format!(
                "SELECT count(*), count(*) FILTER (WHERE EXISTS (SELECT 1 FROM plan_lines INDEXED BY plan_lines_by_run WHERE plan = ?1
                         AND plan_lines.run = waiting.run AND plan_lines.key = waiting.key AND plan_lines.content = waiting.content)),
                     (SELECT count(*) FROM plans WHERE job = ?2)
                 FROM ({}) AS waiting WHERE state = 'planned' AND record_attempt IS NOT NULL",
                select(Among::Job(job), &[])
            );
            let (count, listed, plans_made): (i64, i64, i64) =
                connection.query_row(&sql, (plan, job), |row| row.try_into())?;
            Ok(PlannedWrites {
                count,
                file: file.filter(|_| listed == count),
                plans_made,
            })
        })
        .await
    }
}

/// What `id` names, if it still waits as it was shown. No process may be running its run.
pub(super) fn find(connection: &Connection, id: WaitingId) -> Result<Option<Waiting>> {
    let waiting = select(Among::Run(id.run), &[]);
    let mut select = connection.prepare(&format!("SELECT * FROM ({waiting}) WHERE key = ?"))?;
    let found = select
        .query_and_then([id.key], |row| read(connection, row))?
        .next();
    Ok(found.transpose()?.filter(|found| found.id == id))
}

fn read(connection: &Connection, row: &Row) -> Result<Waiting> {
    let (run, run_attempt): (RunId, u32) = (row.get(0)?, row.get(3)?);
    let (key, state): (Option<Digest>, Option<State>) = (row.get(6)?, row.get(7)?);
    let record_attempt: Option<u32> = row.get(8)?;
    let error: Option<String> = row.get(4)?;
    let mut halt: Option<Error> = error.and_then(|error| serde_json::from_str(&error).ok());
    if let Some(packed) = row.get::<_, Option<String>>(13)? {
        let recorded = read_recorded::<Error>(unpack(connection, &packed)?).ok();
        halt = (recorded.into_iter().chain(halt)).find(|halt| halt.awaited() == key);
    }
    let request = match row.get::<_, Option<String>>(9)? {
        Some(packed) => unpack(connection, &packed)?,
        None => (halt.as_mut().and_then(|halt| halt.request.take())).unwrap_or_default(),
    };
    let need = match (state, record_attempt.is_some()) {
        _ if key.is_none() => Need::Command,
        (Some(State::Planned), true) => Need::Planned,
        (Some(State::Suspended), true) if halt.is_some() => Need::Changed,
        (Some(State::Suspended), true) => Need::Confirmation,
        (Some(State::Sent | State::Suspended | State::Planned), _) => Need::Doubt,
        _ => match request["effect"].as_str() {
            Some("confirm") => Need::YesOrNo,
            Some("ask") => Need::Answer,
            Some(_) => Need::Changed,
            // An earlier format stored it. A write that cannot be shown whole is not offered.
            None if halt.as_ref().is_some_and(|it| it.listed_writes.is_empty()) => Need::Answer,
            None => Need::Command,
        },
    };
    let name = row.get::<_, Option<String>>(10)?;
    let name = name.as_deref().or(request["server"].as_str());
    let server = destinations(connection, run)?
        .into_iter()
        .find(|it| Some(it.server.as_str()) == name);
    // A write may fall into doubt twice, and a decision about the first time says nothing of the second.
    let occasion =
        matches!(need, Need::Doubt | Need::Changed).then(|| record_attempt.unwrap_or(run_attempt));
    let id = WaitingId {
        run,
        key: key.unwrap_or_default(),
        seal: Digest::of_content(&json!([need, request, server, occasion])),
    };
    Ok(Waiting {
        id,
        need,
        job: row.get(1)?,
        row: row.get(2)?,
        input: match row.get::<_, Option<Digest>>(5)? {
            Some(REDUCE_KEY) => Value::Null,
            _ => cells_of(connection, run)?,
        },
        subject: match &halt {
            Some(halt) if request.is_null() => halt.message.clone(),
            _ => describe(&request),
        },
        request,
        server,
        halt,
        run_attempt,
        record_attempt,
    })
}

fn destinations(connection: &Connection, run: RunId) -> Result<Vec<Destination>> {
    let sql = "SELECT coalesce(runs.destinations, jobs.destinations, '[]')
               FROM runs JOIN jobs ON jobs.id = job WHERE runs.id = ?";
    let packed: String = (connection.prepare_cached(sql)?).query_row([run], |row| row.get(0))?;
    read_recorded(unpack(connection, &packed)?)
}

impl Waiting {
    fn has(&self, text: &str) -> bool {
        let message = json_of(&self.halt.as_ref().map(|halt| &halt.message));
        [&self.input, &self.request, &message]
            .into_iter()
            .any(|value| holds_text(value, text))
    }
}

impl WaitingId {
    /// Reads its three fields, joined by full stops.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        Some(Self {
            run: parts.next()?.parse().ok()?,
            key: Digest::parse(parts.next()?)?,
            seal: Digest::parse(parts.next()?)?,
        })
    }
}
