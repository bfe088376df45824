//! Stores what a person decides in the inbox. The run's next attempt acts on it.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::batches::triggers;
use super::inbox::{self, Need, Waiting, WaitingId};
use super::writer::Durability;
use super::{JobId, RunId, Status, Store, lock};
use crate::data::effect::{Json, timestamp};
use crate::data::error::{Error, Kind, Result};
use crate::data::record::Choice;
use crate::data::secret;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Button {
    Approve,
    Refuse,
    Answer,
    Resend,
}

#[derive(Clone)]
pub struct Click {
    pub who: String,
    pub button: Button,
    /// The answer, or the reason for a refusal.
    pub text: String,
    pub items: Vec<WaitingId>,
}

/// What came of a click's items.
#[derive(Default)]
pub struct Receipt {
    pub taken: u32,
    /// The decisions that others had made before it.
    pub earlier: Vec<i64>,
    /// How many are no longer as they were shown.
    pub changed: u32,
    /// Those whose runs are running, and would not see a decision.
    pub busy: Vec<WaitingId>,
}

/// A decision, as a person looks back at it.
#[derive(Serialize)]
pub struct Decided {
    run: RunId,
    row: Option<i64>,
    /// Its run's, or `None` until that has gone on.
    status: Option<Status>,
    choice: Choice,
    text: String,
    subject: String,
    who: String,
    place: String,
    time: i64,
}

#[derive(Clone, Copy)]
pub enum WhichDecisions {
    Latest(u32),
    OfRun(RunId),
    One(i64),
}

/// A run that has yet to act on a click.
#[derive(PartialEq)]
pub struct DueRun {
    pub job: JobId,
    pub run: RunId,
    pub is_row: bool,
    attempt: u32,
}

impl Store {
    /// Once this is ready, the decisions are safe from any crash.
    pub async fn save_click(&self, click: Click) -> Result<Receipt> {
        let folder = self.folder.clone();
        let save = move |connection: &Connection| {
            let (mut receipt, mut decided) = (Receipt::default(), Vec::new());
            for &id in &click.items {
                let sql = "SELECT job FROM runs WHERE id = ? AND status = 'running'";
                let running = connection.query_row(sql, [id.run], |row| row.get(0));
                let running = running.optional()?.zip(folder.as_ref());
                if running.is_some_and(|(job, folder)| lock::is_held(folder, job)) {
                    receipt.busy.push(id);
                } else if let Some(item) = inbox::find(connection, id)? {
                    decided.extend(decide(connection, &item, &click)?.then_some(id.run));
                } else {
                    let sql = "SELECT max(id) FROM decisions WHERE run = ? AND key = ?";
                    match connection.query_row(sql, (id.run, id.key), |row| row.get(0))? {
                        Some(decision) => receipt.earlier.push(decision),
                        None => receipt.changed += 1,
                    }
                }
            }
            receipt.taken = decided.len() as u32;
            let mut has_events = false;
            for run in decided {
                has_events |= triggers::make_due(connection, run)?;
            }
            Ok((receipt, has_events))
        };
        let (receipt, has_events) = self.writer.submit(Durability::PowerLoss, save).await?;
        if has_events {
            self.wake_triggers();
        }
        Ok(receipt)
    }

    /// The newest first.
    pub async fn decisions(&self, which: WhichDecisions) -> Result<Vec<Decided>> {
        let filter = match which {
            WhichDecisions::Latest(count) => format!("ORDER BY decisions.id DESC LIMIT {count}"),
            WhichDecisions::OfRun(run) => {
                format!("WHERE runs.id = {run} ORDER BY decisions.id DESC")
            }
            WhichDecisions::One(id) => format!("WHERE decisions.id = {id}"),
        };
        let store = self.clone();
        self.with(move |connection| {
            let mut select = connection.prepare(&format!(
                "SELECT runs.id, number, iif(place = 'page' AND run_attempt = attempt, NULL, status),
                     choice, text, subject, who, place, time, runs.job
                 FROM decisions CROSS JOIN runs ON runs.id = decisions.run
                     LEFT JOIN batch_rows ON batch_rows.run = runs.id {filter}"
            ))?;
            let decisions = select.query_map([], |row| {
                let (run, row, status, choice, text, subject, who, place, time, job) = row.try_into()?;
                let status = match status {
                    Some(Status::Running) if !store.is_held(job) => Some(Status::Crashed),
                    status => status,
                };
                Ok(Decided { run, row, status, choice, text, subject, who, place, time })
            })?;
            Ok(decisions.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// The runs that have had no attempt since a click, or only one that has not ended. A
    /// trigger that is running sees to its own.
    pub async fn due_runs(&self) -> Result<Vec<DueRun>> {
        let store = self.clone();
        self.with(move |connection| {
            let mut select = connection.prepare_cached(
                "SELECT DISTINCT job, run, row_key IS NOT NULL, attempt, job IN (SELECT job FROM triggers)
                 FROM decisions CROSS JOIN runs ON runs.id = run
                 WHERE place = 'page' AND run_attempt >= attempt - (status = 'running') ORDER BY job, run",
            )?;
            let runs = select.query_map([], |row| {
                let (job, run, is_row, attempt, is_event): (_, _, _, _, bool) = row.try_into()?;
                Ok((!is_event || !store.is_held(job)).then_some(DueRun { job, run, is_row, attempt }))
            })?;
            Ok(runs.filter_map(Result::transpose).collect::<Result<_, _>>()?)
        })
        .await
    }
}

/// Gives whether that button is one of the item's.
fn decide(connection: &Connection, item: &Waiting, click: &Click) -> Result<bool> {
    let (who, said) = (secret::redact(&click.who), secret::redact(&click.text));
    let mut subject = item.subject.clone();
    let (choice, text) = match (item.need, click.button) {
        (Need::Planned | Need::Confirmation, Button::Approve) => (Choice::Approve, ""),
        (Need::Planned | Need::Confirmation | Need::Changed, Button::Refuse) => {
            (Choice::Refuse, &*said)
        }
        (Need::Changed, Button::Approve) | (Need::Doubt, Button::Resend) => (Choice::Send, ""),
        (Need::Answer | Need::Doubt, Button::Answer) => (Choice::Answer, &*said),
        (Need::YesOrNo, Button::Approve) => (Choice::Answer, "yes"),
        (Need::YesOrNo, Button::Refuse) => {
            subject.extend((!said.is_empty()).then(|| format!(" ({said})")));
            (Choice::Answer, "no")
        }
        _ => return Ok(false),
    };
    let WaitingId { run, key, .. } = item.id;
    connection
        .prepare_cached(
            "INSERT INTO decisions (run, key, choice, text, subject, run_attempt, record_attempt, who, place, time)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'page', ?)",
        )?
        .execute(params![run, key, choice, text, subject, item.run_attempt, item.record_attempt, &*who, timestamp()])?;
    if choice == Choice::Refuse {
        let mut message = format!("{who} refused this call");
        message.extend((!text.is_empty()).then(|| format!(", and said: {text}")));
        // Only a read has `after_writes`. Its refusal stands in the way of no write.
        let sql =
            "UPDATE effects SET state = iif(after_writes IS NULL, 'refused', 'handled'), result = ?
                   WHERE run = ? AND key = ? AND (NOT wrote OR state = 'planned')";
        let refusal = Json::of(&Error::new(Kind::Refused, message));
        connection.execute(sql, (refusal.text(), run, key))?;
    }
    Ok(true)
}
