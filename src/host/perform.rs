//! The way of every effect: key, replay, consent, approval, pace, intent, live call, record.

use std::pin::pin;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Branch;
use super::attempt::Patience;
use super::doubt::Course;
use crate::data::digest::Digest;
use crate::data::effect::{Effect, Json, Record, State, timestamp};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::{JsonMap, Usage};
use crate::data::tool::{Class, Tool};
use crate::store::Entry;

const LARGE_RESULT: usize = 64 << 10;

/// An effect that has been asked for, and so has its key.
pub(super) struct Step<'a> {
    pub key: Digest,
    pub request: Json,
    pub class: Option<Class>,
    pub call: Option<(&'a Tool, &'a JsonMap)>,
    pub record: Option<Record>,
    /// `--repeat-writes` sends a call again once, not for as long as it keeps timing out.
    pub repeated: bool,
    position: u32,
    started: i64,
    is_chat: bool,
}

pub(super) struct Performed<T> {
    pub result: Result<T>,
    pub replayed: bool,
}

impl Step<'_> {
    pub fn is_write(&self) -> bool {
        matches!(self.class, Some(Class::Write | Class::RepeatableWrite))
    }

    fn is_paid(&self) -> bool {
        self.is_chat || self.call.is_some()
    }
}

/// A result as the journal takes it.
pub(super) struct Kept {
    pub json: Json,
    pub usage: Usage,
}

impl Kept {
    /// For a result that cost nothing.
    pub fn of(result: &impl Serialize) -> Self {
        Json::of(result).into()
    }
}

impl From<Json> for Kept {
    fn from(json: Json) -> Self {
        let usage = Usage::default();
        Self { json, usage }
    }
}

/// Counts an effect as in flight until it is dropped.
struct InFlight<'a>(&'a Branch);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.attempt.progress.lock().in_flight -= 1;
    }
}

impl Branch {
    pub(super) fn step<'a>(&self, effect: Effect, class: Option<Class>) -> Step<'a> {
        self.go_on();
        let (request, digest) = effect.request();
        let key = self.line.keys.lock().key(&self.line.name, digest, class);
        let mut progress = self.attempt.progress.lock();
        progress.position += 1;
        Step {
            key,
            request,
            class,
            call: None,
            record: progress.history.take(key),
            repeated: false,
            position: progress.position,
            started: timestamp(),
            is_chat: matches!(effect, Effect::Chat { .. }),
        }
    }

    /// Answers `step` from the journal, or by `live`.
    pub(super) async fn perform<T, F>(
        &self,
        mut step: Step<'_>,
        live: impl Fn() -> F,
        keep: impl Fn(&T) -> Kept,
    ) -> Performed<T>
    where
        T: DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        if let (Some(journal), Some(_)) = (&self.attempt.journal, &step.record) {
            journal.mark_seen(step.key, step.position);
        }
        let mut replayed = false;
        let result = loop {
            match self.course(&mut step).await {
                Err(error) => break Err(error),
                Ok(Course::Replay(record)) => {
                    replayed = true;
                    break self.replay(&step, record);
                }
                Ok(Course::Supplied(result)) => break self.supply(&step, result).await,
                Ok(Course::Live) => match self.go_live(&mut step, pin!(live()), &keep).await {
                    Err(error) if step.record.is_some() && !error.stops_run() => {}
                    result => break result,
                },
            }
        };
        if let Some(halt) = result
            .as_ref()
            .err()
            .filter(|error| error.kind == Kind::Halted)
        {
            self.attempt.halt.get_or_init(|| halt.clone());
        }
        Performed { result, replayed }
    }

    fn replay<T: DeserializeOwned>(&self, step: &Step, record: Record) -> Result<T> {
        {
            let mut progress = self.attempt.progress.lock();
            progress.tally.replayed += usize::from(step.is_paid());
            if let Some((tool, _)) = step.call {
                progress.replayed_servers.insert(tool.server.clone());
            }
        }
        let error = (record.state != State::Done).then(|| read::<Error>(record.result.clone()));
        let error = error.transpose()?;
        if let Some(trace) = &self.attempt.trace {
            trace.effect(
                &step.request.value(),
                &record.result,
                error.as_ref(),
                step.started,
                true,
            );
        }
        match error {
            None => read(record.result),
            Some(error) if record.state == State::Handled => Err(error),
            Some(error) => {
                self.line.failures.lock().push(step.key);
                Err(error.with_hint(
                    "this is the tool's earlier answer, since a write is not sent twice; \
                     --repeat-writes sends it again",
                ))
            }
        }
    }

    /// Records a result that a person gave in place of the call's.
    async fn supply<T: DeserializeOwned>(&self, step: &Step<'_>, result: Value) -> Result<T> {
        self.record(step, State::Done, true, Kept::of(&result))
            .await?;
        read(result)
    }

    /// Leaves `step.record` set if the write is now in doubt.
    async fn go_live<T>(
        &self,
        step: &mut Step<'_>,
        live: impl Future<Output = Result<T>> + Unpin,
        keep: impl Fn(&T) -> Kept,
    ) -> Result<T> {
        let sent_before = step
            .record
            .take()
            .is_some_and(|record| record.write.is_some());
        self.may_start()?;
        self.attempt.progress.lock().in_flight += 1;
        let _in_flight = InFlight(self);
        let refusal = match self.admit(step).await {
            Err(error) if error.stops_run() => return Err(error),
            admitted => admitted.err(),
        };
        let sending = step.is_write() && refusal.is_none();
        step.started = timestamp();
        if sending {
            self.record(step, State::Sent, true, Kept::of(&())).await?;
        }
        let patience = if sending {
            Patience::Write
        } else {
            Patience::InFlight
        };
        let result = match refusal {
            Some(refusal) => Err(refusal),
            None => self.wait(patience, live).await?,
        };

        let error = result.as_ref().err();
        let (state, may_have_run) = match error {
            None => (State::Done, true),
            Some(error) if error.stops_run() && !sending => return result,
            Some(error) if error.stops_run() => (State::Suspended, true),
            Some(error) if error.unanswered && step.class == Some(Class::Write) => {
                (State::Sent, true)
            }
            Some(error) => (State::Failed, error.unanswered || error.kind == Kind::Tool),
        };
        let recorded = result.as_ref().map_or_else(Kept::of, keep);
        self.attempt.progress.lock().tally.live += usize::from(step.is_paid());
        if let Some(trace) = &self.attempt.trace {
            trace.effect(
                &step.request.value(),
                &recorded.json.value(),
                error,
                step.started,
                false,
            );
        }
        if state == State::Sent {
            step.record = Some(Record {
                branch: self.line.name.clone(),
                state,
                write: Some(step.request.value()),
                result: recorded.json.value(),
            });
        }
        let wrote = sent_before || sending && may_have_run;
        self.record(step, state, wrote, recorded).await?;
        if state == State::Failed {
            self.line.failures.lock().push(step.key);
        }
        result
    }

    /// A tool call's approval, and its turn under `--rate`.
    async fn admit(&self, step: &Step<'_>) -> Result<()> {
        let Some((tool, arguments)) = step.call else {
            return Ok(());
        };
        self.approve(step, tool, arguments).await?;
        self.wait(
            Patience::Idle,
            pin!(self.attempt.host.throttle.tool_pace.wait()),
        )
        .await?;
        self.may_start()
    }

    async fn record(&self, step: &Step<'_>, state: State, wrote: bool, result: Kept) -> Result<()> {
        let Some(journal) = &self.attempt.journal else {
            return Ok(());
        };
        // A read may be sent again, and is committed no later than what follows it. Waiting for a
        // large one keeps the queue small.
        let may_lag = step.class == Some(Class::Read) && result.json.text().len() < LARGE_RESULT;
        let committed = journal.record(Entry {
            key: step.key,
            branch: self.line.name.clone(),
            state,
            wrote,
            usage: result.usage,
            request: step.request.clone(),
            result: result.json,
            position: step.position,
            started: step.started,
            elapsed: timestamp() - step.started,
        });
        match may_lag {
            true => Ok(()),
            false => committed.await,
        }
    }
}

pub(super) fn read<T: DeserializeOwned>(recorded: Value) -> Result<T> {
    serde_json::from_value(recorded).context(Kind::Store, || "cannot read a recorded result".into())
}
