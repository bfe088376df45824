//! Stores a schedule's ticks, and decides which of them runs.

use rusqlite::Connection;

use super::NewEvent;
use super::intake::take_numbers;
use crate::data::effect::timestamp;
use crate::data::error::{Error, Kind, Result};
use crate::store::batches::WROTE;
use crate::store::journal::stored_error;
use crate::store::writer::Durability;
use crate::store::{JobId, RunId, Status, Store};

impl Store {
    /// The time up to which that schedule's ticks are accounted for. A new schedule starts `now`.
    pub async fn last_tick(&self, job: JobId, schedule: String, now: i64) -> Result<i64> {
        let sql =
            "UPDATE triggers SET ticked = iif(schedule IS ?2, min(ticked, ?3), ?3), schedule = ?2
                   WHERE job = ?1 RETURNING ticked";
        self.with(move |connection| {
            Ok(connection.query_row(sql, (job, schedule, now), |row| row.get(0))?)
        })
        .await
    }

    /// Stores the ticks up to `time`, which come oldest first. Only the last may run. If an earlier
    /// run keeps it from that, this gives the reason.
    pub async fn add_ticks(
        &self,
        job: JobId,
        mut ticks: Vec<NewEvent>,
        time: i64,
        uses_state: bool,
    ) -> Result<Option<String>> {
        let add = move |connection: &Connection| {
            connection.execute("UPDATE triggers SET ticked = ? WHERE job = ?", [time, job])?;
            let latest = ticks.pop();
            for tick in ticks {
                if !tick.is_repeat(connection, job)? {
                    let number = take_numbers(connection, job, 1)?;
                    let run = tick.list(connection, job, number, Status::Missed)?;
                    mark_missed(connection, run, "mcp-run was not running at that time")?;
                }
            }
            let Some(latest) = latest else {
                return Ok(None);
            };
            if latest.is_repeat(connection, job)? {
                return Ok(None);
            }
            let obstacle = make_way(connection, job, uses_state)?;
            let number = take_numbers(connection, job, 1)?;
            match &obstacle {
                Some(why) => mark_missed(
                    connection,
                    latest.list(connection, job, number, Status::Missed)?,
                    why,
                )?,
                None => latest.enqueue(connection, job, number)?,
            }
            Ok(obstacle)
        };
        self.writer.submit(Durability::PowerLoss, add).await
    }
}

/// Drops the open ticks that a new one replaces, or says why the new one cannot run.
///
/// Two ticks that start from the same `state` would do the same work. So a tick that has failed gives
/// way if it has written nothing, and any other that waits for a person holds the later ones back.
fn make_way(connection: &Connection, job: JobId, uses_state: bool) -> Result<Option<String>> {
    let mut select = connection.prepare_cached(&format!(
        "SELECT run, is_claimed OR due IS NOT NULL AND attempt > 0,
             attempt = 0 OR status = 'failed' AND NOT {WROTE}
         FROM open_events CROSS JOIN runs ON runs.id = run
         WHERE open_events.job = ? AND (? OR is_claimed OR due IS NOT NULL)"
    ))?;
    let mut replaced = Vec::new();
    for open in select.query_map((job, uses_state), |row| row.try_into())? {
        let open: (RunId, bool, bool) = open?;
        match open {
            (run, true, _) => return Ok(Some(format!("run {run} had not ended"))),
            (run, _, true) => replaced.push(run),
            (run, ..) => {
                return Ok(Some(format!(
                    "run {run} waited for a person, and its `state` is needed"
                )));
            }
        }
    }
    for run in replaced {
        connection.execute("DELETE FROM open_events WHERE run = ?", [run])?;
        mark_missed(connection, run, "a later tick took its place")?;
    }
    Ok(None)
}

/// A tick that has failed keeps its own error.
fn mark_missed(connection: &Connection, run: RunId, why: &str) -> Result<()> {
    let sql =
        "UPDATE runs SET status = 'missed', error = coalesce(error, ?), ended = ? WHERE id = ?";
    let error = stored_error(&Error::new(Kind::Interrupted, why));
    (connection.prepare_cached(sql)?).execute((error, timestamp(), run))?;
    Ok(())
}
