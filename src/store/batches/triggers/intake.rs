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

    /// Makes it the trigger's next row.
    pub(super) fn list(
        &self,
        connection: &Connection,
        job: JobId,
        status: Status,
    ) -> Result<RunId> {
        let sql = "UPDATE triggers SET last_number = last_number + 1 WHERE job = ?";
        connection.prepare_cached(sql)?.execute([job])?;
        let sql = "SELECT last_number FROM triggers WHERE job = ?";
        let number: i64 = (connection.prepare_cached(sql)?).query_row([job], |row| row.get(0))?;
        // Keys in order keep the index of runs cheap to add to. Repeats are found by `event_keys`.
        let row_key = Digest(i128::from(number).to_be_bytes());
        let sql = "INSERT INTO runs (job, row_key, inputs, status, attempt, started) VALUES (?, ?, ?, ?, 0, ?)";
        let values = (job, row_key, self.inputs.text(), status, timestamp());
        let run = connection.prepare_cached(sql)?.insert(values)?;
        let sql = "INSERT INTO batch_rows (job, number, run) VALUES (?, ?, ?)";
        (connection.prepare_cached(sql)?).execute([job, number, run])?;
        Ok(run)
    }

    pub(super) fn enqueue(&self, connection: &Connection, job: JobId) -> Result<()> {
        let run = self.list(connection, job, Status::Waiting)?;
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

impl Store {
    /// Once this is ready, the event is safe from any crash.
    pub async fn add_event(&self, job: JobId, event: NewEvent, max_waiting: u32) -> Result<Intake> {
        let add = move |connection: &Connection| {
            if event.is_repeat(connection, job)? {
                return Ok(Intake::Repeat);
            }
            let sql = "SELECT 1 FROM triggers WHERE job = ? AND open_count >= ?";
            if connection.prepare_cached(sql)?.exists((job, max_waiting))? {
                return Ok(Intake::Full);
            }
            event.enqueue(connection, job).map(|()| Intake::Stored)
        };
        self.writer.submit(Durability::PowerLoss, add).await
    }

    pub async fn has_event(&self, job: JobId, key: Digest) -> Result<bool> {
        self.with(move |connection| is_known(connection, job, key))
            .await
    }
}
