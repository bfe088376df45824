//! Jobs, as `view` lists them.

use rusqlite::OptionalExtension;
use serde::Serialize;

use super::evals::EVAL_OF_BATCH;
use super::{JobId, JobKind, RunId, Store};
use crate::data::digest::Digest;
use crate::data::error::Result;

#[derive(Serialize)]
pub struct ListedJob {
    pub id: JobId,
    pub kind: JobKind,
    /// A chat's session.
    pub session: Option<String>,
    pub touched: i64,
    /// `None` for a batch or an eval.
    pub last_run: Option<RunId>,
}

const LAST_RUN: &str = "iif(kind = 'batch', NULL, (SELECT max(id) FROM runs WHERE job = jobs.id))";

impl Store {
    /// The latest jobs of those kinds, but for an eval's batches.
    pub async fn jobs(&self, kinds: &[JobKind], skip: u32, count: u32) -> Result<Vec<ListedJob>> {
        let kinds = crate::data::effect::json_of(&kinds);
        let filter = format!(
            "kind IN (SELECT value FROM json_each('{kinds}')) AND {EVAL_OF_BATCH} IS NULL
             AND (kind IN ('batch', 'eval') OR last_run IS NOT NULL)"
        );
        self.select_jobs(filter, skip, count).await
    }

    /// The unfinished batches, and the other jobs whose last run has halted.
    pub async fn jobs_that_may_wait(&self, count: u32) -> Result<Vec<ListedJob>> {
        let filter =
            "iif(kind = 'batch', keep, (SELECT status FROM runs WHERE id = last_run) IS 'halted')";
        self.select_jobs(filter.to_owned(), 0, count).await
    }

    pub async fn chat(&self, job: JobId) -> Result<Option<ListedJob>> {
        Ok(self
            .select_jobs(format!("id = {job} AND kind = 'chat'"), 0, 1)
            .await?
            .pop())
    }

    async fn select_jobs(&self, filter: String, skip: u32, count: u32) -> Result<Vec<ListedJob>> {
        self.with(move |connection| {
            let mut select = connection.prepare(&format!(
                "SELECT id, kind, iif(kind = 'chat', name, NULL), touched, {LAST_RUN} AS last_run FROM jobs
                 WHERE {filter} ORDER BY touched DESC, id DESC LIMIT ? OFFSET ?"
            ))?;
            let jobs = select.query_map([count, skip], |row| {
                let (id, kind, session, touched, last_run) = row.try_into()?;
                Ok(ListedJob { id, kind, session, touched, last_run })
            })?;
            Ok(jobs.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// The file of the job's latest plan, unless that has been applied.
    pub async fn waiting_plan(&self, job: JobId) -> Result<Option<String>> {
        let sql = "SELECT file FROM (SELECT file, applied FROM plans WHERE job = ? ORDER BY made DESC LIMIT 1) WHERE NOT applied";
        self.with(move |connection| {
            Ok(connection
                .query_row(sql, [job], |row| row.get(0))
                .optional()?)
        })
        .await
    }

    pub async fn view_secret(&self) -> Result<Digest> {
        self.with(|connection| {
            Ok(connection.query_row("SELECT secret FROM view_secret", [], |row| row.get(0))?)
        })
        .await
    }
}
