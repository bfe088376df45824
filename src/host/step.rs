//! One effect of one attempt, and its entry in the journal.

use serde_json::Value;

use super::branch::Branch;
use super::operation::Operation;
use super::replay::{Claim, Request};
use super::standstill::Standstill;
use crate::data::digest::Digest;
use crate::data::effect::{Json, Record, State, describe, timestamp};
use crate::data::error::{Error, Result};
use crate::data::message::Usage;
use crate::data::secret;
use crate::data::tool::Class;
use crate::store::Entry;
use crate::system::runtime::LARGE_JSON;

const LARGE_RESULT: usize = 64 << 10;

pub(super) struct Step<'a> {
    pub branch: &'a Branch,
    pub operation: &'a Operation<'a>,
    pub key: Digest,
    pub name: Request,
    pub request: Json,
    /// What an earlier attempt recorded, or this one's record of a write that is now in doubt.
    pub record: Option<Record>,
    pub started: i64,
    /// What its tries have cost.
    pub usage: Usage,
    position: u32,
}

impl<'a> Step<'a> {
    /// Finds the effect's key and record.
    pub async fn begin(branch: &'a Branch, operation: &'a Operation<'a>) -> Result<Self> {
        branch.mark_failures_handled();
        let (attempt, keys) = (&branch.attempt, &branch.state.keys);
        let (request, hashes) = operation.effect.request();
        let name = keys
            .lock()
            .request(hashes, operation.class, operation.server());
        let mut standstill = Standstill::default();
        let mut claimed = loop {
            let claimed = attempt.progress.lock().history.claim(
                &Claim {
                    request: &name,
                    is_to_model: operation.is_to_model(),
                    holds_secret: &|| secret::needs_hiding(request.text()),
                    is_configured: &|server| attempt.host.pool.names().contains(&server),
                },
                &mut keys.lock(),
            );
            if let Some(claimed) = claimed {
                break claimed;
            }
            if Box::pin(standstill.is_reached(attempt)).await? {
                attempt.progress.lock().history.take_any_reply();
            }
        };
        // The script may have read a variable since the record was loaded.
        if let Some(record) = claimed
            .record
            .as_mut()
            .filter(|it| secret::missing(&it.result).is_some())
        {
            secret::rewrite(&mut record.result, secret::restore);
        }
        let position = {
            let mut progress = attempt.progress.lock();
            progress.position += 1;
            progress.position
        };
        if let (Some(journal), Some(record)) = (&attempt.journal, &claimed.record) {
            journal.mark_seen(claimed.key, position);
            if let Some(identity) = claimed.moved {
                journal.mark_moved(claimed.key, name.branch.clone(), identity);
            }
            let earlier = record.found_by().and_then(|it| it.server.clone());
            if let (Some(earlier), Some(now)) = (earlier, operation.server())
                && earlier != now
            {
                attempt.host.warn_once(format!(
                    "the server `{earlier}` is no longer configured, so its recorded calls count as \
                     calls to `{now}`, and are not sent again"
                ));
            }
        }
        Ok(Self {
            branch,
            operation,
            key: claimed.key,
            name,
            request,
            record: claimed.record,
            started: timestamp(),
            usage: Usage::default(),
            position,
        })
    }

    pub fn describe(&self) -> String {
        describe(&self.request.value())
    }

    /// Notes that the result is owed to these servers' being down. A write then never reached its
    /// server, so the reads after it are stale once it does.
    pub fn note_outage(&self, servers: &[String], wrote: bool) {
        self.branch.attempt.note_servers_down(servers);
        if !servers.is_empty() && self.operation.is_write() && !wrote {
            self.branch.state.keys.lock().forget_write(self.key);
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
            branch: self.name.branch.clone(),
            label: self.branch.label(),
            identity: Some(self.name.identity.clone()),
            state,
            wrote,
            usage: self.usage,
            at_batch_price: false,
            request: self.request.clone(),
            result,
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
