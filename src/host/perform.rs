//! The path of every effect: the transcript, then the journal, then a live call.

use std::pin::pin;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::branch::Branch;
use super::consent::{self, Course};
use super::operation::Operation;
use super::send::{Sender, Try};
use super::step::Step;
use super::transcript::Recorded;
use super::treatment::{self, Treatment};
use super::{deferral, files};
use crate::data::effect::{Json, State, read_recorded};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Usage;
use crate::data::record::{Identity, Record};
use crate::data::tool::Class;

pub(super) struct Performed<T> {
    pub result: Result<T>,
    /// It came from the journal.
    pub replayed: bool,
}

/// Performs an effect that costs nothing. `send` makes one try.
pub(super) async fn perform<T, F>(
    branch: &Branch,
    operation: Operation<'_>,
    send: impl Fn(Try) -> F,
) -> Result<T>
where
    T: Serialize + DeserializeOwned + Send + 'static,
    F: Future<Output = Result<T>>,
{
    perform_call(branch, &operation, send, free).await.result
}

pub(super) fn free<T>(_: &T) -> Usage {
    Usage::default()
}

/// [`perform`], for an effect whose result has a `usage`, or whose replay is shown.
pub(super) async fn perform_call<T, F>(
    branch: &Branch,
    operation: &Operation<'_>,
    send: impl Fn(Try) -> F,
    usage: fn(&T) -> Usage,
) -> Performed<T>
where
    T: Serialize + DeserializeOwned + Send + 'static,
    F: Future<Output = Result<T>>,
{
    let sender = Sender { send, usage };
    let mut replayed = false;
    let result = {
        let journaled = pin!(journaled(branch, operation, &sender, &mut replayed));
        branch.recorded(operation.effect, journaled).await
    };
    if let Err(halt) = &result
        && halt.kind == Kind::Halted
        && !halt.lets_others_go_on()
    {
        branch.attempt.halt.get_or_init(|| halt.clone());
    }
    Performed { result, replayed }
}

async fn journaled<T, F>(
    branch: &Branch,
    operation: &Operation<'_>,
    sender: &Sender<T, impl Fn(Try) -> F>,
    replayed: &mut bool,
) -> Result<T>
where
    T: Serialize + DeserializeOwned + Send + 'static,
    F: Future<Output = Result<T>>,
{
    if branch.only_reads && operation.changes_the_world() {
        return Err(Error::new(Kind::Script, "`if_in_doubt` may only read"));
    }
    let mut step = Step::begin(branch, operation).await?;
    let record = loop {
        match consent::course(&mut step).await? {
            Course::Replay(record) => break record,
            Course::Supplied(result) => {
                Box::pin(files::after_settling(&mut step)).await;
                step.note_sent(step.started);
                step.save(step.entry(State::Done, true, Json::of(&result)))
                    .await?;
                return read_recorded(result);
            }
            Course::Live => {}
        }
        match Treatment::of(&mut step) {
            Treatment::Send => {}
            Treatment::Stop(halt) => return Err(halt),
            Treatment::Plan => return Err(Box::pin(treatment::hold_for_plan(&step)).await),
            Treatment::Defer(chat) => {
                if let Some(reply) = Box::pin(deferral::reply(&mut step, chat)).await? {
                    return read_recorded(reply);
                }
            }
            Treatment::Share(call) => {
                let entry = step.entry(call.state, false, Json::of(&call.into_recorded()));
                let record = Box::new(entry.to_record());
                step.save(entry).await?;
                (branch.state.failures.lock())
                    .extend((record.state == State::Failed).then_some(step.key));
                break record;
            }
            Treatment::Borrow(outcome) => {
                let entry = match &outcome {
                    Recorded::Result(result) => step.entry(State::Done, false, Json::of(result)),
                    Recorded::Error(error) => step.entry(State::Handled, false, Json::of(error)),
                };
                let record = Box::new(entry.to_record());
                step.save(entry).await?;
                break record;
            }
        }
        match sender.go_live(&mut step).await {
            // It is in doubt now, which needs a new decision.
            Err(error) if step.record.is_some() && !error.stops_run() => {}
            result => return result,
        }
    };
    *replayed = true;
    replay(&step, *record)
}

fn replay<T: DeserializeOwned>(step: &Step, record: Record) -> Result<T> {
    let (attempt, state) = (&step.branch.attempt, &step.branch.state);
    if let Some(server) = step.operation.server() {
        (attempt.progress.lock().replayed_servers).insert(server.to_owned());
    }
    if let Some(forecast) = &attempt.forecast {
        forecast.lock().note_replay(step.key);
    }
    if let Some(recorded) = &record.identity {
        // A write that may have been sent is not sent again, so its server's return changes nothing.
        let may_have_been_sent = record.was_sent() || recorded.after_writes.is_some();
        if !may_have_been_sent || step.operation.class != Some(Class::Write) {
            attempt.note_servers_down(&recorded.servers_down);
        }
        note_move(step, &record.branch, recorded);
    }
    let was_sent = record.was_sent();
    if was_sent {
        step.note_sent(record.started);
    }
    files::note_replay(attempt, &record.files);
    let error = (record.state != State::Done).then(|| record.result.clone());
    let error: Option<Error> = error.map(read_recorded).transpose()?;
    step.report(|| record.result.clone(), error.as_ref(), true);
    let Some(error) = error else {
        return read_recorded(record.result);
    };
    match record.state {
        State::Refused => {
            (state.trail.lock()).note_refusal(step.operation.tool().unwrap_or_default());
            Err(consent::refusal(step, error))
        }
        State::Failed if step.operation.class == Some(Class::Write) || was_sent => {
            state.failures.lock().push(step.key);
            // It is held already, unless it was recorded as a read.
            let writes = &mut attempt.progress.lock().history.writes;
            writes.note(step.key, record.state, || step.describe());
            Err(error.with_hint(format!(
                "this is the earlier answer to {}, since a write is not sent twice; \
                 --repeat-writes sends it again",
                step.describe()
            )))
        }
        _ => Err(error),
    }
}

/// Stores where a record was found, so that the next attempt gives it to the same effect.
fn note_move(step: &Step, branch: &str, recorded: &Identity) {
    let asked = &step.asked;
    let identity = Identity {
        content: asked.identity.content,
        redacted: asked.identity.redacted,
        occurrence: asked.identity.occurrence,
        after_files: recorded.after_files.or(asked.identity.after_files),
        ..recorded.clone()
    };
    if let Some(journal) = &step.branch.attempt.journal
        && (identity != *recorded || asked.branch != branch)
    {
        journal.mark_moved(step.key, asked.branch.clone(), identity);
    }
}
