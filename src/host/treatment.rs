//! What is done with an effect that the journal cannot answer. A plain run sends it. A plan, a deferred
//! batch, an estimate, an eval and `test --update` differ from that here, and nowhere else.

use super::operation::Deferrable;
use super::shared::Planning;
use super::step::Step;
use super::transcript::Recorded;
use crate::data::effect::{Effect, Json, State};
use crate::data::error::{Error, Kind, Stop};
use crate::data::record::Record;
use crate::store::SharedCall;

pub const HOW_TO_APPLY: &str = "`mcp-run apply FILE` sends the writes of a plan, and `mcp-run resume --plan FILE` makes a new one of those that wait";

pub(super) enum Treatment<'a> {
    Send,
    /// The write waits for `apply`.
    Plan,
    /// The model call goes through a Batch API.
    Defer(Deferrable<'a>),
    /// Another variant of the eval, or the old recording, has its outcome.
    Borrow(Recorded),
    /// Another variant of the eval has paid for this model call.
    Share(SharedCall),
    /// An estimate, or a row of an eval, goes no further.
    Stop(Error),
}

impl<'a> Treatment<'a> {
    pub fn of(step: &mut Step<'a>) -> Self {
        let (attempt, operation) = (&*step.branch.attempt, step.operation);
        if let Some(outcome) = step.recorded_outcome.take() {
            // The server has not seen a borrowed write, so the reads after one are borrowed too.
            let has_borrowed = &mut attempt.progress.lock().has_borrowed_write;
            *has_borrowed |= operation.changes_the_world();
            if operation.changes_the_world() || *has_borrowed && operation.class.is_some() {
                return Self::Borrow(outcome);
            }
        }
        let trial = attempt.trial.as_ref();
        if let Some(refusal) = trial.and_then(|trial| trial.refusal(step)) {
            return Self::Stop(refusal);
        }
        // An estimate sends a chat to a stand-in for the model.
        if let Some(forecast) = &attempt.forecast
            && !matches!(operation.effect, Effect::Chat { .. })
        {
            return Self::Stop(forecast.lock().stop(false));
        }
        if let Some(result) = trial.and_then(|trial| trial.shared_result(step)) {
            return Self::Borrow(Recorded::Result(result));
        }
        if let Some(call) = trial.and_then(|trial| trial.shared_call(step)) {
            return Self::Share(call);
        }
        if waits_for_plan(step) {
            return Self::Plan;
        }
        let was_deferred = (step.record.as_deref()).is_some_and(|it| it.state == State::Deferred);
        let chat = (operation.deferrable).filter(|_| was_deferred || attempt.outbox.is_some());
        chat.map_or(Self::Send, Self::Defer)
    }
}

pub(super) fn waits_for_plan(step: &Step) -> bool {
    let record = step.record.as_deref();
    step.operation.changes_the_world()
        && match step.branch.attempt.planning {
            Planning::All => true,
            _ if step.has_consent || record.is_some_and(|record| record.is_approved) => false,
            Planning::Unapproved => true,
            Planning::Off | Planning::AndLater => {
                record.is_some_and(|it| it.state == State::Planned)
            }
        }
}

/// Records the write as waiting, and gives the halt.
pub(super) async fn hold_for_plan(step: &Step<'_>) -> Error {
    let was_sent = step.record.as_deref().is_some_and(Record::was_sent);
    let entry = step.entry(State::Planned, was_sent, Json::of(&()));
    step.save(entry).await.err().unwrap_or_else(|| {
        let message = format!("{} waits for its plan to be applied", step.describe());
        let halt = Error::new(Kind::Halted, message);
        halt.with_stop(Stop::Planned).with_hint(HOW_TO_APPLY)
    })
}
