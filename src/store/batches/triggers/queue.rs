//! Which of a trigger's events run next.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};
use serde_json::{Value, json};

use super::{Notice, notices};
use crate::data::effect::{read_recorded, timestamp};
use crate::data::error::{Error, Kind, Result};
use crate::data::secret;
use crate::store::journal::stored_error;
use crate::store::writer::Durability;
use crate::store::{JobId, RunId, RunInputs, Status, Store, unpack};

/// SQL for a row of `open_events` that is among the runs in `?2`, a JSON array or null for all.
const IS_CHOSEN: &str = "(?2 IS NULL OR run IN (SELECT value FROM json_each(?2)))";

/// What becomes of an event after an attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Finished,
    /// It waits for the inbox or for `resume`.
    Person,
    /// It runs again at that time. `tries` counts its attempts in a row that met a passing fault.
    At {
        time: i64,
        tries: u32,
    },
}

#[derive(Clone)]
pub struct Settlement {
    pub run: RunId,
    pub next: Next,
    /// It is stored if the attempt could not do so itself.
    pub error: Option<Error>,
}

/// One exchange with the queue, in one transaction.
#[derive(Clone, Default)]
pub struct Round {
    pub settlements: Vec<Settlement>,
    pub notice: Option<Notice>,
    /// How many events to claim.
    pub room: usize,
    /// No others are claimed.
    pub only: Option<Vec<RunId>>,
}

/// An event that its trigger must now run, and then settle.
pub struct Claimed {
    pub run: RunId,
    pub number: i64,
    pub tries: u32,
    pub is_first_attempt: bool,
    pub inputs: RunInputs,
    /// The name of a secret that its inputs held, and that is no longer configured.
    pub missing_secret: Option<String>,
    /// What `resume` has said, or null.
    pub decision: Value,
}

pub struct Claims {
    pub events: Vec<Claimed>,
    /// When the next of the others is due.
    pub next_due: Option<i64>,
    /// It goes up with each `resume`.
    pub resumes: i64,
}

/// How many events are not finished, by what keeps them.
#[derive(Default)]
pub struct OpenEvents {
    /// They are running or due.
    pub busy: u32,
    /// Those that will be tried again are among them.
    pub failed: u32,
    pub halted: u32,
    pub asleep: u32,
    /// Why the trigger runs none of them.
    pub pause: Option<String>,
}

impl OpenEvents {
    pub fn count(&self) -> u32 {
        self.busy + self.failed + self.halted + self.asleep
    }
}

impl Store {
    pub async fn play_round(&self, job: JobId, round: Round) -> Result<Claims> {
        self.with(move |connection| {
            for settlement in &round.settlements {
                settle(connection, settlement)?;
            }
            if let Some(notice) = &round.notice {
                notices::add(connection, job, notice)?;
            }
            let only = round.only.map(|runs| json!(runs).to_string());
            let mut select = connection.prepare_cached(&format!(
                "SELECT run, due FROM open_events WHERE job = ?1 AND due IS NOT NULL AND NOT is_claimed
                     AND {IS_CHOSEN} ORDER BY due, run"
            ))?;
            let first = select.query_map((job, only), |row| <(RunId, i64)>::try_from(row))?;
            let first: Vec<_> = first.take(round.room + 1).collect::<Result<_, _>>()?;
            let now = timestamp();
            let due = first.partition_point(|(_, due)| *due <= now).min(round.room);
            let events = first[..due].iter().map(|(run, _)| claim(connection, job, *run));
            let mut resumes = connection.prepare_cached("SELECT resumes FROM triggers WHERE job = ?")?;
            Ok(Claims {
                events: events.collect::<Result<_>>()?,
                next_due: first.get(due).map(|(_, due)| *due),
                resumes: resumes.query_row([job], |row| row.get(0))?,
            })
        })
        .await
    }

    /// Each open event's run, and whether it has stopped: it waits for a person, or to be tried again.
    pub async fn open_runs(&self, job: JobId) -> Result<BTreeMap<RunId, bool>> {
        let sql = "SELECT run, NOT is_claimed AND (due IS NULL OR tries > 0) FROM open_events WHERE job = ?";
        self.with(move |connection| {
            let mut select = connection.prepare(sql)?;
            let runs = select.query_map([job], |row| <(RunId, bool)>::try_from(row))?;
            Ok(runs.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Makes these events due, each with a decision, and lifts the trigger's pause. One that is
    /// running is left alone, since nobody has seen where it will stop.
    pub async fn resume_events(&self, job: JobId, events: Vec<(RunId, Value)>) -> Result<()> {
        let is_held = self.is_held(job);
        let resume = move |connection: &Connection| {
            let mut save = connection.prepare(
                "INSERT INTO open_events (run, job, decision) VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET decision = ?3, tries = 0 WHERE NOT (is_claimed AND ?4)",
            )?;
            for (run, decision) in events {
                if save.execute((run, job, decision.to_string(), is_held))? > 0 {
                    make_due(connection, run)?;
                }
            }
            connection.execute(
                "UPDATE triggers SET resumes = resumes + 1 WHERE job = ?",
                [job],
            )?;
            let sql = "UPDATE jobs SET state = json_remove(state, '$.stop_reason'), keep = 1, totals = NULL WHERE id = ?";
            Ok(connection.execute(sql, [job]).map(drop)?)
        };
        self.writer.submit(Durability::PowerLoss, resume).await?;
        self.wake_triggers();
        Ok(())
    }

    pub async fn open_events(&self, job: JobId, only: Option<&[RunId]>) -> Result<OpenEvents> {
        let only = only.map(|runs| json!(runs).to_string());
        self.with(move |connection| {
            let sql = format!(
                "SELECT count(*) FILTER (WHERE kind = 0), count(*) FILTER (WHERE kind = 1),
                     count(*) FILTER (WHERE kind = 2), count(*) FILTER (WHERE kind = 3),
                     (SELECT state ->> '$.stop_reason.message' FROM jobs WHERE id = ?1)
                 FROM (SELECT CASE WHEN is_claimed OR due <= ?3 THEN 0 WHEN status = 'failed' OR tries > 0 THEN 1
                           WHEN due IS NULL THEN 2 ELSE 3 END AS kind
                       FROM open_events CROSS JOIN runs ON runs.id = run WHERE open_events.job = ?1 AND {IS_CHOSEN})"
            );
            let (busy, failed, halted, asleep, pause) =
                connection.query_row(&sql, (job, only, timestamp()), |row| row.try_into())?;
            Ok(OpenEvents { busy, failed, halted, asleep, pause })
        })
        .await
    }
}

/// Has a run go on at once, if it is an open event. Gives whether it is.
pub(in crate::store) fn make_due(connection: &Connection, run: RunId) -> Result<bool> {
    let mut update = connection.prepare_cached("UPDATE open_events SET due = 0 WHERE run = ?")?;
    let is_event = update.execute([run])? > 0;
    if is_event {
        set_status(connection, run, Status::Waiting)?;
    }
    Ok(is_event)
}

fn set_status(connection: &Connection, run: RunId, status: Status) -> Result<()> {
    let mut update = connection.prepare_cached("UPDATE runs SET status = ? WHERE id = ?")?;
    Ok(update.execute((status, run)).map(drop)?)
}

pub(super) fn recover(connection: &Connection, job: JobId) -> Result<()> {
    let statements = [
        "DELETE FROM open_events WHERE job = ?1 AND is_claimed AND
             (SELECT status = 'refused' OR status = 'done' AND version IS NOT NULL FROM runs WHERE id = run)",
        "UPDATE runs SET status = 'waiting' WHERE id IN (SELECT run FROM open_events WHERE job = ?1 AND is_claimed)",
        "UPDATE open_events SET due = 0, is_claimed = 0 WHERE job = ?1 AND (is_claimed OR due IS NOT NULL AND tries > 0)",
    ];
    for sql in statements {
        connection.execute(sql, [job])?;
    }
    Ok(())
}

fn claim(connection: &Connection, job: JobId, run: RunId) -> Result<Claimed> {
    let sql = "SELECT number, tries, attempt = 0, inputs, coalesce(decision, 'null')
               FROM open_events JOIN batch_rows USING (run) JOIN runs ON runs.id = run WHERE run = ?";
    let (number, tries, is_first_attempt, inputs, decision): (_, _, bool, String, String) =
        (connection.prepare_cached(sql)?).query_row([run], |row| row.try_into())?;
    let mut missing_secret = None;
    let mut read = |packed: &str| -> Result<Value> {
        let value = unpack(connection, packed)?;
        if let Some(name) = secret::missing(&value) {
            missing_secret = Some(name.to_owned());
        }
        Ok(value)
    };
    let mut inputs: RunInputs = read_recorded(read(&inputs)?)?;
    if is_first_attempt && inputs.state.is_some() {
        let sql = "SELECT coalesce(state, 'null') FROM triggers WHERE job = ?";
        let state: String = connection.query_row(sql, [job], |row| row.get(0))?;
        inputs.state = Some(read(&state)?);
    }
    let sql = "UPDATE open_events SET due = NULL, is_claimed = 1, decision = NULL WHERE run = ?";
    connection.prepare_cached(sql)?.execute([run])?;
    set_status(connection, run, Status::Running)?;
    Ok(Claimed {
        run,
        number,
        tries,
        is_first_attempt,
        inputs,
        missing_secret,
        decision: serde_json::from_str(&decision).unwrap_or_default(),
    })
}

fn settle(connection: &Connection, settlement: &Settlement) -> Result<()> {
    let run = settlement.run;
    let (time, tries) = match settlement.next {
        Next::Finished => {
            let mut close = connection.prepare_cached("DELETE FROM open_events WHERE run = ?")?;
            return Ok(close.execute([run]).map(drop)?);
        }
        Next::Person => (None, 0),
        Next::At { time, tries } => (Some(time), tries),
    };
    if let Some(error) = &settlement.error {
        let status = match error.kind {
            Kind::Halted => Status::Halted,
            _ => Status::Failed,
        };
        let sql =
            "UPDATE runs SET status = ?, error = ?, ended = ? WHERE id = ? AND status = 'running'";
        (connection.prepare_cached(sql)?).execute((
            status,
            stored_error(error),
            timestamp(),
            run,
        ))?;
    }
    // A click may have made it due since its attempt ended.
    let sql = "UPDATE open_events SET is_claimed = 0, tries = ?, due = coalesce(due, ?) WHERE run = ? RETURNING due";
    let due = (connection.prepare_cached(sql)?).query_row((tries, time, run), |row| row.get(0));
    let due: Option<Option<i64>> = due.optional()?;
    match due.flatten() {
        Some(_) => set_status(connection, run, Status::Waiting),
        None => Ok(()),
    }
}
