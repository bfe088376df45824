//! Stores an event, unless it is a repeat.

use rusqlite::Connection;

use crate::data::digest::Digest;
use crate::data::effect::{Json, json_of, timestamp};
use crate::data::error::Result;
use crate::data::secret;
use crate::store::writer::Durability;
use crate::store::{JobId, RunId, RunInputs, Status, Store};

pub struct NewEvent {
    /// It is a repeat if an earlier event had any of these.
    keys: Vec<Digest>,
    /// Packed, with no pieces. Cutting it up is left to its run, so that its sender waits less.
    inputs: Json,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intake {
    Stored,
    Repeat,
    /// Too many events are not finished.
    Full,
}

impl NewEvent {
    pub fn new(keys: Vec<Digest>, inputs: &RunInputs) -> Self {
        let mut json = Json::of(inputs);
        if secret::needs_hiding(json.text()) {
            let mut value = json_of(inputs);
            secret::rewrite(&mut value, secret::hide);
            json = Json::of(&value);
        }
        Self { keys, inputs: json }
    }

    pub(super) fn is_repeat(&self, connection: &Connection, job: JobId) -> Result<bool> {
        for key in &self.keys {
            if is_known(connection, job, *key)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes it the trigger's row with that number.
    pub(super) fn list(
        &self,
        connection: &Connection,
        job: JobId,
        number: i64,
        status: Status,
    ) -> Result<RunId> {
        // Keys in order keep the index of runs cheap to add to. Repeats are found by `event_keys`.
        let row_key = Digest(i128::from(number).to_be_bytes());
        let sql = "INSERT INTO runs (job, row_key, inputs, status, attempt, started) VALUES (?, ?, ?, ?, 0, ?)";
        let values = (job, row_key, self.inputs.text(), status, timestamp());
        let run = connection.prepare_cached(sql)?.insert(values)?;
        let sql = "INSERT INTO batch_rows (job, number, run) VALUES (?, ?, ?)";
        (connection.prepare_cached(sql)?).execute([job, number, run])?;
        Ok(run)
    }

    pub(super) fn enqueue(&self, connection: &Connection, job: JobId, number: i64) -> Result<()> {
        let run = self.list(connection, job, number, Status::Waiting)?;
        let sql = "INSERT INTO open_events (run, job, due) VALUES (?, ?, 0)";
        connection.prepare_cached(sql)?.execute([run, job])?;
        let mut remember =
            connection.prepare_cached("INSERT OR IGNORE INTO event_keys VALUES (?, ?)")?;
        for key in &self.keys {
            remember.execute((job, key))?;
        }
        Ok(())
    }
}

fn is_known(connection: &Connection, job: JobId, key: Digest) -> Result<bool> {
    let sql = "SELECT 1 FROM event_keys WHERE job = ? AND key = ?";
    Ok(connection.prepare_cached(sql)?.exists((job, key))?)
}

/// Sets aside the numbers of that many new rows, and gives the first.
pub(super) fn take_numbers(connection: &Connection, job: JobId, count: i64) -> Result<i64> {
    let sql = "UPDATE triggers SET last_number = last_number + ?2 WHERE job = ?1 RETURNING last_number - ?2 + 1";
    Ok((connection.prepare_cached(sql)?).query_row([job, count], |row| row.get(0))?)
}

impl Store {
    /// Gives what came of each event. Once this is ready, they are safe from any crash.
    pub async fn add_events(
        &self,
        job: JobId,
        events: Vec<NewEvent>,
        max_waiting: u32,
    ) -> Result<Vec<Intake>> {
        let add = move |connection: &Connection| {
            let sql = "SELECT last_number + 1, ? - open_count FROM triggers WHERE job = ?";
            let (first, room): (i64, i64) = (connection.prepare_cached(sql)?)
                .query_row((max_waiting, job), |row| row.try_into())?;
            let mut stored = 0;
            let take = |event: &NewEvent| {
                if event.is_repeat(connection, job)? {
                    return Ok(Intake::Repeat);
                } else if stored >= room {
                    return Ok(Intake::Full);
                }
                event.enqueue(connection, job, first + stored)?;
                stored += 1;
                Ok(Intake::Stored)
            };
            let intakes = events.iter().map(take).collect::<Result<Vec<_>>>()?;
            if stored > 0 {
                take_numbers(connection, job, stored)?;
            }
            Ok(intakes)
        };
        self.writer.submit_urgent(Durability::PowerLoss, add).await
    }

    pub async fn has_event(&self, job: JobId, key: Digest) -> Result<bool> {
        self.with(move |connection| is_known(connection, job, key))
            .await
    }
}
