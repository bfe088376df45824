//! Finds a row's run.

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use crate::data::digest::Digest;
use crate::data::error::{Error, Result};
use crate::store::files::Files;
use crate::store::{JobId, RunId, Status, Store, unpack};

/// SQL that holds for a row of `runs` that may have sent a write.
pub const WROTE: &str =
    "(away IS NOT NULL OR EXISTS (SELECT 1 FROM effects WHERE run = runs.id AND wrote))";

/// Stands as the row of the run that `--reduce` makes.
pub const REDUCE_KEY: Digest = Digest(*b"--reduce--reduce");

/// The hash of a row's content and duplicate number.
#[derive(Clone, Copy)]
pub struct RowKey {
    pub current: Digest,
    /// The key under formats 1 and 2, if it differs: they hashed secrets as placeholders.
    pub former: Option<Digest>,
}

/// What earlier attempts made of a row.
pub enum Earlier {
    Never,
    /// It has a journal, but no value that may be used.
    Tried {
        run: RunId,
        error: Option<Error>,
    },
    Done {
        run: RunId,
        value: Value,
        /// False if a server was down while it ran.
        is_final: bool,
        short_reply: Option<String>,
    },
    /// It is done, but its value held a secret that is no longer configured.
    SecretGone(RunId, Error),
    /// It has sent a write, and its journal has been pruned.
    Pruned,
}

impl Earlier {
    pub fn run(&self) -> Option<RunId> {
        match self {
            Self::Tried { run, .. } | Self::Done { run, .. } | Self::SecretGone(run, _) => {
                Some(*run)
            }
            Self::Never | Self::Pruned => None,
        }
    }
}

impl Store {
    /// One answer for each of `keys`, in their order. Where one has no version, any value may be used.
    pub async fn earlier_rows(
        &self,
        job: JobId,
        keys: Vec<(RowKey, Option<Digest>)>,
    ) -> Result<Vec<Earlier>> {
        self.with(move |connection| {
            let mut files = Files::default();
            let look_up = |(key, version): (RowKey, Option<Digest>)| {
                upgrade_key(connection, job, key)?;
                Ok(match earlier(connection, job, version, key.current)? {
                    Earlier::Done { run, .. }
                        if version.is_some()
                            && !files.changed_since(connection, run)?.is_empty() =>
                    {
                        Earlier::Tried { run, error: None }
                    }
                    earlier => earlier,
                })
            };
            keys.into_iter().map(look_up).collect()
        })
        .await
    }

    /// The key of the row that `run` is the run of.
    pub async fn row_key(&self, run: RunId) -> Result<Digest> {
        self.with(move |connection| {
            let sql = "SELECT row_key FROM runs WHERE id = ?";
            Ok(connection.query_row(sql, [run], |row| row.get(0))?)
        })
        .await
    }
}

fn earlier(
    connection: &Connection,
    job: JobId,
    wanted: Option<Digest>,
    key: Digest,
) -> Result<Earlier> {
    let sql = "SELECT id, error, warning, version IS NOT NULL,
                   iif(status = 'done' AND (?3 IS NULL OR version = ?3), coalesce(value, 'null'), NULL)
               FROM runs WHERE job = ?1 AND row_key = ?2";
    type Text = Option<String>;
    let found: Option<(RunId, Text, Text, bool, Text)> = connection
        .prepare_cached(sql)?
        .query_row(params![job, key, wanted], |row| row.try_into())
        .optional()?;
    Ok(match found {
        None if is_pruned(connection, job, key)? => Earlier::Pruned,
        None => Earlier::Never,
        Some((run, error, _, _, None)) => Earlier::Tried {
            run,
            error: error.and_then(|error| serde_json::from_str(&error).ok()),
        },
        Some((run, _, short_reply, is_final, Some(packed))) => {
            let value = unpack(connection, &packed)?;
            match Error::if_secret_is_gone(&value) {
                Ok(()) => Earlier::Done {
                    run,
                    value,
                    is_final,
                    short_reply,
                },
                Err(halt) => Earlier::SecretGone(run, halt),
            }
        }
    })
}

fn is_pruned(connection: &Connection, job: JobId, key: Digest) -> Result<bool> {
    let sql = "SELECT 1 FROM pruned_rows WHERE job = ? AND row_key = ?";
    Ok(connection.prepare_cached(sql)?.exists(params![job, key])?)
}

/// How far a batch has come with a row.
#[derive(Clone, Copy)]
pub(super) struct RowState {
    pub wrote: bool,
    pub is_done: bool,
    /// The version that last ran it.
    pub version: Option<Digest>,
}

pub(super) fn row_state(
    connection: &Connection,
    job: JobId,
    key: Digest,
) -> Result<Option<RowState>> {
    let sql = format!(
        "SELECT {WROTE}, status = ?3, version FROM runs WHERE job = ?1 AND row_key = ?2
         UNION ALL SELECT 1, 1, NULL FROM pruned_rows WHERE job = ?1 AND row_key = ?2"
    );
    let found = connection
        .prepare_cached(&sql)?
        .query_row(params![job, key, Status::Done], |row| row.try_into())
        .optional()?;
    Ok(found.map(|(wrote, is_done, version)| RowState {
        wrote,
        is_done,
        version,
    }))
}

pub(super) fn upgrade_key(connection: &Connection, job: JobId, key: RowKey) -> Result<()> {
    match key.former {
        Some(former) => change_key(connection, job, former, key.current),
        None => Ok(()),
    }
}

/// Does nothing if `new` is taken.
fn change_key(connection: &Connection, job: JobId, old: Digest, new: Digest) -> Result<()> {
    for table in ["runs", "pruned_rows"] {
        let sql = format!("UPDATE OR IGNORE {table} SET row_key = ? WHERE job = ? AND row_key = ?");
        connection
            .prepare_cached(&sql)?
            .execute(params![new, job, old])?;
    }
    Ok(())
}

/// Gives a corrected row the journal of the row that it was, in place of any that it has. It has to
/// run again.
pub(super) fn correct_row(
    connection: &Connection,
    job: JobId,
    old: Digest,
    new: Digest,
) -> Result<()> {
    for (sql, key) in [
        (
            "DELETE FROM effects WHERE run = (SELECT id FROM runs WHERE job = ? AND row_key = ?)",
            new,
        ),
        ("DELETE FROM runs WHERE job = ? AND row_key = ?", new),
        (
            "UPDATE runs SET status = 'interrupted', value = NULL
          WHERE job = ? AND row_key = ? AND status = 'done'",
            old,
        ),
    ] {
        connection.prepare_cached(sql)?.execute(params![job, key])?;
    }
    change_key(connection, job, old, new)
}

/// The hash of a row's cell in `column`, unless that is empty. The column "" is the whole row.
pub fn key_cell(row: &Value, column: &str) -> Option<Digest> {
    let in_any_case = || {
        let mut cells = row.as_object()?.iter();
        Some(cells.find(|(name, _)| name.eq_ignore_ascii_case(column))?.1)
    };
    let cell = match column {
        "" => row,
        _ => row.get(column).or_else(in_any_case)?,
    };
    // 7 in an xlsx file and "7" in a CSV file are the same key.
    let text = match cell {
        Value::Null => return None,
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    (!text.is_empty()).then(|| Digest::of(text.as_bytes()))
}

/// [`key_cell`], from a run's packed `inputs`.
pub fn stored_key_cell(
    connection: &Connection,
    inputs: &str,
    column: &str,
) -> Result<Option<Digest>> {
    let inputs = unpack(connection, inputs)?;
    let row = inputs.get("cells").unwrap_or(&inputs["input"]);
    Ok(key_cell(row, column))
}
