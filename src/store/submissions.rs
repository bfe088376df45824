//! A batch's submissions to Batch APIs, and the calls that each has. Every change outlasts a power
//! cut: the next step pays for something, or deletes the provider's copy.

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use super::writer::Durability::{PowerLoss, Process};
use super::{JobId, RunId, Store, pack, unpack};
use crate::data::digest::Digest;
use crate::data::error::Result;
use crate::data::message::Usage;

pub type SubmissionId = i64;

pub struct Answered {
    pub run: RunId,
    pub key: Digest,
    pub answer: Value,
    pub usage: Usage,
}

impl Store {
    /// Each with its state, as JSON, and whether any call still waits for it.
    pub async fn submissions(&self, job: JobId) -> Result<Vec<(SubmissionId, String, bool)>> {
        self.with(move |connection| {
            let sql =
                "SELECT id, state, EXISTS (SELECT 1 FROM effects WHERE submission = submissions.id)
                       FROM submissions WHERE job = ? ORDER BY id";
            let mut select = connection.prepare_cached(sql)?;
            Ok(select
                .query_map([job], |row| row.try_into())?
                .collect::<Result<_, _>>()?)
        })
        .await
    }

    pub async fn add_submission(
        &self,
        job: JobId,
        state: String,
        calls: Vec<(RunId, Digest)>,
    ) -> Result<SubmissionId> {
        let add = move |connection: &Connection| {
            let id = connection
                .prepare("INSERT INTO submissions (job, state) VALUES (?, ?)")?
                .insert((job, state))?;
            let mut update = connection
                .prepare("UPDATE effects SET submission = ? WHERE run = ? AND key = ?")?;
            for (run, key) in calls {
                update.execute((id, run, key))?;
            }
            Ok(id)
        };
        self.writer.submit(PowerLoss, add).await
    }

    pub async fn save_submission(&self, id: SubmissionId, state: String) -> Result<()> {
        let sql = "UPDATE submissions SET state = ? WHERE id = ?";
        self.writer
            .submit(PowerLoss, move |connection| {
                Ok(connection.execute(sql, (state, id)).map(drop)?)
            })
            .await
    }

    /// An answer that no call waits for is passed over.
    pub async fn save_answers(
        &self,
        job: JobId,
        id: SubmissionId,
        answers: Vec<Answered>,
    ) -> Result<()> {
        let save = move |connection: &Connection| {
            answers
                .into_iter()
                .try_for_each(|it| save_answer(connection, job, id, it))
        };
        self.writer.submit(Process, save).await
    }

    /// Gives `answer` to the calls that still wait for it. With none, they are as if never sent.
    pub async fn release_calls(
        &self,
        job: JobId,
        id: SubmissionId,
        answer: Option<Value>,
    ) -> Result<()> {
        let release = move |connection: &Connection| {
            let Some(answer) = answer else {
                let sql = "UPDATE effects SET submission = NULL WHERE submission = ?";
                return Ok(connection.execute(sql, [id]).map(drop)?);
            };
            let mut next =
                connection.prepare("SELECT run, key FROM effects WHERE submission = ? LIMIT 1")?;
            while let Some((run, key)) = next.query_row([id], |row| row.try_into()).optional()? {
                let (answer, usage) = (answer.clone(), Usage::default());
                save_answer(
                    connection,
                    job,
                    id,
                    Answered {
                        run,
                        key,
                        answer,
                        usage,
                    },
                )?;
            }
            Ok(())
        };
        self.writer.submit(PowerLoss, release).await
    }

    pub async fn delete_submission(&self, id: SubmissionId) -> Result<()> {
        let sql = "DELETE FROM submissions WHERE id = ?";
        self.with(move |connection| Ok(connection.execute(sql, [id]).map(drop)?))
            .await
    }
}

fn save_answer(connection: &Connection, job: JobId, id: SubmissionId, it: Answered) -> Result<()> {
    let sql = "SELECT id, result FROM effects WHERE run = ? AND key = ? AND submission = ?";
    let found = connection
        .prepare_cached(sql)?
        .query_row((it.run, it.key, id), |row| row.try_into());
    let Some((effect, result)): Option<(i64, String)> = found.optional()? else {
        return Ok(());
    };
    let mut result = unpack(connection, &result)?;
    result["answer"] = it.answer;
    let tokens = u32::try_from(it.usage.total_tokens()).unwrap_or(u32::MAX);
    let sql = "UPDATE effects SET submission = NULL, at_batch_price = 1, result = ?, tokens = ?, cost = ? WHERE id = ?";
    connection.prepare_cached(sql)?.execute(params![
        pack(connection, job, &result)?,
        tokens,
        it.usage.cost,
        effect
    ])?;
    Ok(())
}
