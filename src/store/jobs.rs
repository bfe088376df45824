//! Jobs, and the state that chats keep in them.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pieces::pack_with_paths;
use super::{JobId, Lock, Store, pack, prune, unpack};
use crate::data::effect::{Json, timestamp};
use crate::data::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobKind {
    Once,
    Chat,
    Serve,
    Batch,
    Eval,
}

/// How a run was started, so that `resume` can start it again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "super::upgrade::commands::StoredOrigin")]
pub struct Origin {
    pub script: String,
    pub vars: Value,
    pub folder: String,
    /// All else that `resume` needs of the command. Only `cli` looks inside.
    pub description: Value,
    /// What `/model` had chosen in a chat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen_model: Option<String>,
}

impl Origin {
    pub fn script_path(&self) -> PathBuf {
        let path = Path::new(&self.folder).join(&self.script);
        path.canonicalize().unwrap_or(path)
    }
}

#[derive(Clone)]
pub enum WhichJob {
    New(JobKind),
    /// It is made if there is none, and is kept from pruning.
    Named(JobKind, String),
    Known(JobId),
}

impl Store {
    /// The job and its lock, or `None` if another process holds it or the store is in memory.
    pub async fn hold_job(
        &self,
        which: WhichJob,
        origin: Option<Value>,
    ) -> Result<Option<(JobId, Lock)>> {
        let Some(folder) = self.folder.clone() else {
            return Ok(None);
        };
        self.with(move |connection| {
            let id = find_or_add(connection, &which)?;
            let Some(lock) = Lock::on_job(&folder, id)? else {
                return Ok(None);
            };
            super::upgrade::convert_job(connection, id)?;
            let origin = origin
                .map(|origin| pack_with_paths(connection, id, &Json::of(&origin), ""))
                .transpose()?;
            let sql = "UPDATE jobs SET origin = coalesce(?, origin), touched = ?, totals = NULL WHERE id = ?";
            connection
                .prepare_cached(sql)?
                .execute(params![origin, timestamp(), id])?;
            Ok(Some((id, lock)))
        })
        .await
    }

    pub async fn clear_job(&self, id: JobId) -> Result<()> {
        self.with(move |connection| {
            prune::delete_runs(connection, id)?;
            connection.execute("UPDATE jobs SET state = NULL WHERE id = ?", [id])?;
            Ok(())
        })
        .await
    }

    pub async fn set_keep(&self, id: JobId, keep: bool) -> Result<()> {
        let sql = "UPDATE jobs SET keep = ?, touched = ? WHERE id = ?";
        self.with(move |connection| Ok(connection.execute(sql, params![keep, timestamp(), id])?))
            .await
            .map(drop)
    }

    pub async fn state(&self, id: JobId) -> Result<Value> {
        self.with(move |connection| {
            let sql = "SELECT coalesce(state, 'null') FROM jobs WHERE id = ?";
            let packed: String = connection.query_row(sql, [id], |row| row.get(0))?;
            unpack(connection, &packed)
        })
        .await
    }

    pub async fn save_state(&self, id: JobId, state: Value) -> Result<()> {
        self.with(move |connection| save_state(connection, id, &state))
            .await
    }

    /// The chat that `--continue` takes up: the last that saved a state, or whose first turn wrote
    /// and failed. One of the latter, or a named one, counts only if it is of `origin`'s script.
    pub async fn last_chat(&self, origin: Origin) -> Result<Option<JobId>> {
        self.with(move |connection| {
            let sql = "SELECT id, name IS NULL AND state IS NOT NULL FROM jobs
                       WHERE kind = 'chat' AND state IS NOT NULL
                          OR kind = 'once' AND state <> '{}'
                          OR kind IN ('chat', 'once') AND state IS NULL AND EXISTS
                             (SELECT 1 FROM runs JOIN effects ON run = runs.id
                              WHERE job = jobs.id AND wrote)
                       ORDER BY touched DESC, id DESC";
            let mut select = connection.prepare(sql)?;
            let script = origin.script_path();
            for chat in select.query_map([], |row| row.try_into())? {
                let (job, suits_any_script): (JobId, bool) = chat?;
                if suits_any_script || last_script(connection, job)?.as_ref() == Some(&script) {
                    return Ok(Some(job));
                }
            }
            Ok(None)
        })
        .await
    }
}

fn last_script(connection: &Connection, job: JobId) -> Result<Option<PathBuf>> {
    let sql = "SELECT inputs FROM runs WHERE job = ? ORDER BY id DESC LIMIT 1";
    let inputs: Option<String> = connection
        .query_row(sql, [job], |row| row.get(0))
        .optional()?;
    let inputs = inputs
        .map(|packed| unpack(connection, &packed))
        .transpose()?;
    let origin = inputs.and_then(|inputs| Origin::deserialize(&inputs["origin"]).ok());
    Ok(origin.map(|origin| origin.script_path()))
}

fn find_or_add(connection: &Connection, which: &WhichJob) -> Result<JobId> {
    let (kind, name) = match which {
        WhichJob::Known(id) => return Ok(*id),
        WhichJob::New(kind) => (kind, None),
        WhichJob::Named(kind, name) => {
            let sql = "SELECT id FROM jobs WHERE kind = ? AND name = ?";
            let found = connection.query_row(sql, params![kind, name], |row| row.get(0));
            if let Some(id) = found.optional()? {
                return Ok(id);
            }
            (kind, Some(name))
        }
    };
    let sql = "INSERT INTO jobs (kind, name, keep, touched) VALUES (?, ?, ?, ?)";
    let values = params![kind, name, name.is_some(), timestamp()];
    Ok(connection.prepare_cached(sql)?.insert(values)?)
}

pub(super) fn save_state(connection: &Connection, id: JobId, state: &Value) -> Result<()> {
    if super::batches::triggers::save_state(connection, id, state)? {
        return Ok(());
    }
    connection
        .prepare_cached("UPDATE jobs SET state = ?, touched = ? WHERE id = ?")?
        .execute(params![pack(connection, id, state)?, timestamp(), id])?;
    Ok(())
}
