//! Which servers a job's records came from.

use serde::{Deserialize, Serialize};

use super::{JobId, RunId, Store, pack, unpack};
use crate::data::digest::Digest;
use crate::data::effect::read_recorded;
use crate::data::error::Result;

/// A server, as it was configured.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub server: String,
    /// `None` if only its name is known.
    pub fingerprint: Option<Digest>,
    pub description: String,
}

/// A batch's rows share their destinations. Any other run has its own.
#[derive(Clone, Copy)]
pub enum Owner {
    Job(JobId),
    /// Its finished events never run again, so only the others count.
    Trigger(JobId),
    Run(RunId),
}

impl Owner {
    /// Its table, the condition for its effects, and its id, which is that condition's `?1`.
    pub(super) fn parts(self) -> (&'static str, &'static str, i64) {
        match self {
            Self::Job(job) => ("jobs", "run IN (SELECT id FROM runs WHERE job = ?1)", job),
            Self::Trigger(job) => (
                "jobs",
                "run IN (SELECT run FROM open_events WHERE job = ?1 AND decision ->> 'fresh' IS NOT 1)",
                job,
            ),
            Self::Run(run) => ("runs", "run = ?1", run),
        }
    }
}

impl Store {
    /// The servers that were configured when it last ran.
    pub async fn destinations(&self, owner: Owner) -> Result<Vec<Destination>> {
        let (table, _, id) = owner.parts();
        self.with(move |connection| {
            let sql = format!("SELECT coalesce(destinations, '[]') FROM {table} WHERE id = ?");
            let packed: String = connection.query_row(&sql, [id], |row| row.get(0))?;
            read_recorded(unpack(connection, &packed)?)
        })
        .await
    }

    pub async fn save_destinations(
        &self,
        job: JobId,
        destinations: Vec<Destination>,
    ) -> Result<()> {
        self.with(move |connection| {
            let values = (pack(connection, job, &destinations)?, job);
            Ok(connection
                .execute("UPDATE jobs SET destinations = ? WHERE id = ?", values)
                .map(drop)?)
        })
        .await
    }

    /// Whether it has a call to that server which counts, or a list or a resource that may be from there.
    pub async fn has_records_from(&self, owner: Owner, server: &str) -> Result<bool> {
        let ((_, effects, id), server) = (owner.parts(), server.to_owned());
        let sql = format!(
            "SELECT 1 FROM effects WHERE {effects} AND (server = ?2 OR kind IN
                 ('list_tools', 'list_resources', 'list_prompts', 'read_resource', 'get_prompt', 'instructions'))
             AND (wrote OR state <> 'failed' AND ?2 NOT IN (SELECT value FROM json_each(servers_down)))"
        );
        self.with(move |connection| Ok(connection.prepare(&sql)?.exists((id, server))?))
            .await
    }

    pub async fn rename_server(&self, owner: Owner, old: &str, new: &str) -> Result<()> {
        let (_, effects, id) = owner.parts();
        let sql = format!("UPDATE effects SET server = ?3 WHERE {effects} AND server = ?2");
        let values = (id, old.to_owned(), new.to_owned());
        self.with(move |connection| Ok(connection.execute(&sql, values).map(drop)?))
            .await
    }
}
