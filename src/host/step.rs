//! One effect of one attempt, and its entry in the journal.

use serde_json::Value;

use super::branch::Branch;
use super::operation::Operation;
use crate::data::digest::Digest;
use crate::data::effect::{Json, Record, State, describe, timestamp};
use crate::data::error::{Error, Result};
use crate::data::message::Usage;
use crate::data::tool::Class;
use crate::store::Entry;

const LARGE_RESULT: usize = 64 << 10;

pub(super) struct Step<'a> {
    pub branch: &'a Branch,
    pub operation: &'a Operation<'a>,
    pub key: Digest,
    pub request: Json,
    /// What an earlier attempt recorded, or this one's record of a write that is now in doubt.
    pub record: Option<Record>,
    /// `--repeat-writes` sends a call again once, not for as long as it keeps timing out.
    pub repeated: bool,
    pub started: i64,
    /// What its tries have cost.
    pub usage: Usage,
    position: u32,
}

impl<'a> Step<'a> {
    /// Gives the effect its key, and finds its record.
    pub fn new(branch: &'a Branch, operation: &'a Operation<'a>) -> Self {
        branch.mark_failures_handled();
        let (request, digest) = operation.effect.request();
        let state = &branch.state;
        let key = state.keys.lock().key(&state.name, digest, operation.class);
        let mut progress = branch.attempt.progress.lock();
        progress.position += 1;
        let record = progress.history.take(key);
        if let (Some(journal), Some(_)) = (&branch.attempt.journal, &record) {
            journal.mark_seen(key, progress.position);
        }
        Self {
            branch,
            operation,
            key,
            request,
            record,
            repeated: false,
            started: timestamp(),
            usage: Usage::default(),
            position: progress.position,
        }
    }

    pub fn describe(&self) -> String {
        describe(&self.request.value())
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
            trace.effect(&request, &result(), error, self.started, replayed);
        }
    }

    pub fn entry(&self, state: State, wrote: bool, result: Json) -> Entry {
        Entry {
            key: self.key,
            branch: self.branch.state.name.clone(),
            state,
            wrote,
            usage: self.usage,
            request: self.request.clone(),
            result,
            position: self.position,
            started: self.started,
            elapsed: timestamp() - self.started,
        }
    }

    pub async fn save(&self, entry: Entry) -> Result<()> {
        let Some(journal) = &self.branch.attempt.journal else {
            return Ok(());
        };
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
