//! What a batch asks of the journal, and its scratch tables.

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use super::{JobId, RunId, Store, unpack};
use crate::data::digest::Digest;
use crate::data::error::Result;

/// What earlier attempts made of a row.
pub enum Earlier {
    Never,
    /// It has a journal, but no value that this version may use.
    Tried(RunId),
    Done(Value),
}

impl Store {
    /// One answer for each of `keys`, in their order.
    pub async fn earlier_rows(
        &self,
        job: JobId,
        version: Digest,
        keys: Vec<Digest>,
    ) -> Result<Vec<Earlier>> {
        self.with(move |connection| {
            let mut find = connection.prepare_cached(
                "SELECT id, CASE WHEN status = 'done' AND version = ?3
                            THEN coalesce(value, 'null') END
                 FROM runs WHERE job = ?1 AND row_key = ?2",
            )?;
            let mut look_up = |key: &Digest| {
                let found: Option<(RunId, Option<String>)> = find
                    .query_row(params![job, key.0, version.0], |row| {
                        Ok((row.get(0)?, row.get(1)?))
                    })
                    .optional()?;
                Ok(match found {
                    None => Earlier::Never,
                    Some((run, None)) => Earlier::Tried(run),
                    Some((_, Some(packed))) => Earlier::Done(unpack(connection, &packed)?),
                })
            };
            keys.iter().map(&mut look_up).collect()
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

/// A private database that overflows a small cache into a temporary file, and goes with us.
fn scratch(table: &str) -> Result<Connection> {
    let connection = Connection::open("")?;
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA cache_size = -4096; CREATE TABLE {table}; BEGIN"
    ))?;
    Ok(connection)
}

/// Counts identical rows, in flat memory.
pub struct Duplicates(Connection);

impl Duplicates {
    pub fn new() -> Result<Self> {
        scratch("seen (hash BLOB PRIMARY KEY, times INTEGER NOT NULL) WITHOUT ROWID").map(Self)
    }

    /// How many times `hash` has been counted before.
    pub fn count(&self, hash: Digest) -> Result<i64> {
        let mut first = self
            .0
            .prepare_cached("INSERT OR IGNORE INTO seen VALUES (?1, 0)")?;
        if first.execute([hash.0])? == 1 {
            return Ok(0);
        }
        let mut again = self
            .0
            .prepare_cached("UPDATE seen SET times = times + 1 WHERE hash = ?1 RETURNING times")?;
        Ok(again.query_row([hash.0], |row| row.get(0))?)
    }
}

/// Finished rows that wait behind a slow one, in flat memory.
pub struct Overflow(Connection);

impl Overflow {
    pub fn new() -> Result<Self> {
        scratch("waiting (number INTEGER PRIMARY KEY, record BLOB NOT NULL)").map(Self)
    }

    pub fn put(&self, number: u64, record: &[u8]) -> Result<()> {
        let mut put = self
            .0
            .prepare_cached("INSERT INTO waiting VALUES (?1, ?2)")?;
        put.execute(params![number.cast_signed(), record])?;
        Ok(())
    }

    pub fn take(&self, number: u64) -> Result<Option<Vec<u8>>> {
        let mut take = self
            .0
            .prepare_cached("DELETE FROM waiting WHERE number = ?1 RETURNING record")?;
        Ok(take
            .query_row([number.cast_signed()], |row| row.get(0))
            .optional()?)
    }
}
