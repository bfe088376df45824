//! A row's way to a worker and back. The journal stays here: the row takes its records along, and
//! what it adds to them is stored when it returns.

use std::collections::HashMap;

use serde_json::Value;

use super::Remote;
use crate::data::digest::Digest;
use crate::data::effect::{Json, Record, timestamp};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Usage;
use crate::modes::batch::attempt::lost_track;
use crate::run::{Outcome, Start};
use crate::store::{Handover, Journal, NewRun, Recorder, RunId, RunInputs};
use crate::temporal::{Change, Ending, Order, Parcel};

impl Remote {
    pub async fn run(&self, mut start: Start) -> Outcome {
        let cancel = start.steering.cancel.clone();
        let ended = tokio::select! {
            ended = self.see_through(&mut start) => ended,
            () = cancel.cancelled() => Err(Error::interrupted()),
            () = self.deserted.cancelled() => {
                Err(self.host.drained().unwrap_or_else(Error::interrupted))
            }
        };
        let (value, replayed) = match ended {
            Ok(ending) => (self.value_of(ending.value, ending.stopped), ending.replayed),
            Err(error) => (Err(error), 0),
        };
        Outcome {
            replayed,
            ..Outcome::without_calls(start.again, value)
        }
    }

    /// What has stopped a worker stops the batch.
    fn value_of(&self, value: Result<Value>, stopped: bool) -> Result<Value> {
        match value {
            Err(reason) if stopped => {
                self.host.drain(reason.clone());
                Err(self.host.drained().unwrap_or(reason))
            }
            value => value,
        }
    }

    async fn see_through(&self, start: &mut Start) -> Result<Ending> {
        let store = &self.host.store;
        if let Some(run) = start.again
            && let Some(place) = store.away(run).await?
            && let Some(ending) = self.attach(run, &place, start).await?
        {
            return Ok(ending);
        }
        let turn = self.starts.acquire().await;
        self.host.drained().map_or(Ok(()), Err)?;
        let inputs = RunInputs {
            input: start.input.clone(),
            ..RunInputs::default()
        };
        let new = NewRun {
            job: self.job,
            again: start.again,
            row: start.row,
            inputs: Json::of(&inputs),
        };
        let (journal, history) = store.begin(new).await?;
        start.again = Some(journal.run());
        let parcel = match self.parcel(&journal, history, self.version, start) {
            Ok(parcel) => parcel,
            Err(error) => {
                journal.finish(&Err(error.clone()), None).await?;
                return Err(error);
            }
        };
        journal.send_away(self.temporal.place.clone()).await?;
        self.temporal.start_row(&self.id(&journal), parcel).await?;
        drop(turn);
        let ending = self.collect(&journal).await?;
        ending.ok_or_else(|| self.vanished(&journal))
    }

    /// Sees through an attempt that an earlier start submitted. `None` if the row must run again.
    async fn attach(&self, run: RunId, place: &str, start: &Start) -> Result<Option<Ending>> {
        let has_word = self.host.may_repeat_writes(&start.steering);
        let lose = |error| if has_word { Ok(None) } else { Err(error) };
        if place != self.temporal.place {
            return lose(lost_track(run, place));
        }
        let turn = self.starts.acquire().await;
        let Handover {
            journal,
            history,
            version,
            since,
        } = self.host.store.take_up(run).await?;
        let journal = &journal;
        // That start may have been killed before the row had left. But past the retention, a row
        // that Temporal does not know may as well have run.
        if u128::from(timestamp().abs_diff(since)) < self.temporal.retention.as_millis() {
            let parcel = self.parcel(journal, history, version, start)?;
            self.temporal.start_row(&self.id(journal), parcel).await?;
        }
        drop(turn);
        let Some(ending) = self.collect(journal).await? else {
            return lose(self.vanished(journal));
        };
        let is_last_word =
            ending.submission == self.submission && start.steering.answer.is_none() && !has_word;
        let stands = version == self.version && (ending.value.is_ok() || is_last_word);
        Ok(stands.then_some(ending))
    }

    fn parcel(
        &self,
        journal: &Journal,
        history: HashMap<Digest, Record>,
        version: Digest,
        start: &Start,
    ) -> Result<Parcel> {
        Parcel::new(&Order {
            batch: self.batch.clone(),
            submission: self.submission,
            version,
            run: journal.run(),
            input: start.input.clone(),
            history,
            answer: start.steering.answer.clone(),
            repeat_writes: self.host.may_repeat_writes(&start.steering),
        })
    }

    /// Waits for the attempt and stores what it did. `None` if Temporal cannot say what that was.
    async fn collect(&self, journal: &Journal) -> Result<Option<Ending>> {
        let turn = self.watches.acquire().await;
        let Some(delivery) = self.temporal.delivery(&self.id(journal)).await? else {
            return Ok(None);
        };
        drop(turn);
        let (mut spent, mut stored) = (Usage::default(), Vec::new());
        for change in delivery.changes {
            match change {
                Change::Record(entry) => {
                    spent += entry.usage;
                    stored.push(journal.record(*entry));
                }
                Change::Seen(key, position) => journal.mark_seen(key, position),
                Change::Handled(key) => journal.mark_handled(key),
            }
        }
        futures::future::try_join_all(stored).await?;
        journal.finish(&delivery.ending.value, None).await?;
        if delivery.ending.submission == self.submission {
            self.host.update_spent_elsewhere(|total| *total += spent);
        }
        Ok(Some(delivery.ending))
    }

    fn id(&self, journal: &Journal) -> String {
        format!("{}-run-{}-{}", self.batch, journal.run(), journal.attempt)
    }

    fn vanished(&self, journal: &Journal) -> Error {
        let (id, run) = (self.id(journal), journal.run());
        let message = format!(
            "what the row has written is in doubt: its workflow {id} was terminated, or is past \
             the namespace's retention"
        );
        Error::new(Kind::Halted, message).with_hint(format!(
            "`mcp-run resume {run} --repeat-writes` runs it again"
        ))
    }
}
