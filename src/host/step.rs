//! One effect of one attempt, and its entry in the journal.

use serde_json::Value;

use super::branch::Branch;
use super::operation::Operation;
use super::replay::Asked;
use super::transcript::Recorded;
use crate::data::digest::Digest;
use crate::data::effect::{Json, State, describe, timestamp};
use crate::data::error::{Error, Result};
use crate::data::message::Usage;
use crate::data::record::{Choice, FileMark, Record};
use crate::data::secret;
use crate::data::tool::Class;
use crate::store::Entry;
use crate::system::runtime::LARGE_JSON;

const LARGE_RESULT: usize = 64 << 10;

pub(super) struct Step<'a> {
    pub branch: &'a Branch,
    pub operation: &'a Operation<'a>,
    pub key: Digest,
    pub asked: Asked,
    pub request: Json,
    /// What an earlier attempt recorded, or this one's record of a write that is now in doubt.
    pub record: Option<Box<Record>>,
    /// What the recording has for it, under `test --update`.
    pub recorded_outcome: Option<Recorded>,
    /// A person has seen this very write, and said that it may go.
    pub has_consent: bool,
    pub files: Vec<FileMark>,
    /// When its first try began.
    pub started: i64,
    pub tries: u32,
    /// What its tries have cost.
    pub usage: Usage,
    position: u32,
}

impl<'a> Step<'a> {
    /// Finds the effect's key and record.
    pub async fn begin(branch: &'a Branch, operation: &'a Operation<'a>) -> Result<Self> {
        branch.mark_failures_handled();
        let (attempt, state) = (&branch.attempt, &branch.state);
        let recorded_outcome = state.recorded_outcome.lock().take();
        let (request, hashes) = operation.effect.request();
        let asked = (state.trail.lock()).ask(hashes, operation.traits(), operation.server());
        let (key, mut record) = loop {
            let claimed = (attempt.progress.lock().history).claim(&asked, !branch.is_within_call);
            match claimed {
                Some(claimed) => break claimed,
                None => attempt.may_start()?,
            }
            branch.step_aside().await;
        };
        // The script may have read a variable since the record was loaded.
        if let Some(record) = (record.as_mut()).filter(|it| secret::missing(&it.result).is_some()) {
            secret::rewrite(&mut record.result, secret::fill_in);
        }
        let (position, is_listed, is_clicked) = {
            let mut progress = attempt.progress.lock();
            progress.position += 1;
            let is_clicked = progress.history.has_decision(key, Choice::Send);
            (
                progress.position,
                progress.history.has_consent(key),
                is_clicked,
            )
        };
        if let (Some(journal), Some(_)) = (&attempt.journal, &record) {
            journal.mark_seen(key, position);
        }
        Ok(Self {
            branch,
            operation,
            key,
            asked,
            request,
            record,
            recorded_outcome,
            has_consent: is_listed || is_clicked,
            tries: 0,
            files: Vec::new(),
            started: timestamp(),
            usage: Usage::default(),
            position,
        })
    }

    pub fn describe(&self) -> String {
        describe(&self.request.value())
    }

    pub fn note_decision(&self, choice: Choice, text: &str) {
        (self.branch.attempt).note_decision((self.key, self.describe()), choice, text);
    }

    /// Notes a write that was sent at that time, since what follows in the branch may depend on it.
    pub fn note_sent(&self, started: i64) {
        let mut trail = self.branch.state.trail.lock();
        trail.note_write(self.key);
        // With the time, since making the same change again undoes what a program did in between.
        if self.asked.traits.is_program || self.operation.files.iter().any(|it| it.0.changes()) {
            trail.note_file_change(self.key.and(&started.to_be_bytes()));
        }
    }

    /// Counts the effect and ends its span.
    pub fn report(&self, result: impl FnOnce() -> Value, error: Option<&Error>, replayed: bool) {
        let attempt = &self.branch.attempt;
        if self.operation.service.is_some() {
            let tally = &mut attempt.progress.lock().tally;
            tally.replayed += usize::from(replayed);
            tally.live += usize::from(!replayed);
        }
        if let Some(trace) = &attempt.trace {
            let request = self.request.value();
            trace.effect_ended(self.key, &request, &result(), error, self.started, replayed);
        }
    }

    pub fn entry(&self, state: State, wrote: bool, result: Json) -> Entry {
        Entry {
            key: self.key,
            branch: self.asked.branch.clone(),
            label: self.branch.label(),
            identity: Some(self.asked.identity.clone()),
            state,
            wrote,
            usage: self.usage,
            at_batch_price: false,
            request: self.request.clone(),
            result,
            files: self.files.clone(),
            tries: self.tries,
            position: self.position,
            started: self.started,
            elapsed: timestamp() - self.started,
        }
    }

    pub async fn save(&self, entry: Entry) -> Result<()> {
        let attempt = &self.branch.attempt;
        let Some(journal) = &attempt.journal else {
            let writes = &mut attempt.progress.lock().tally.unjournaled_writes;
            writes.remove(&entry.key);
            writes.extend(entry.wrote.then_some((entry.key, entry)));
            return Ok(());
        };
        if entry.result.text().len() >= LARGE_JSON {
            return journal.record_large(entry).await;
        }
        // A read may be sent again, and is committed no later than what follows it. Waiting for a
        // large one keeps the queue small.
        let is_read = self.operation.class == Some(Class::Read);
        let may_lag = is_read && entry.result.text().len() < LARGE_RESULT;
        let committed = journal.record(entry);
        match may_lag {
            true => Ok(()),
            false => committed.await,
        }
    }
}
