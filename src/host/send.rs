//! An effect's live call: approval, pace, budget, intent, retries, and the record of its result.

use std::pin::pin;
use std::sync::Arc;

use serde::Serialize;

use super::attempt::Waiting;
use super::breaker::DOUBTS_IN_A_ROW;
use super::operation::Service;
use super::retry::Retries;
use super::step::Step;
use super::throttle::Pass;
use super::{approval, consent, files, outage};
use crate::data::digest::Digest;
use crate::data::effect::{Effect, Json, State, json_of, timestamp};
use crate::data::error::{Error, Result};
use crate::data::message::Usage;
use crate::data::record::Record;
use crate::data::tool::Class;
use crate::data::ui::Event;
use crate::llm::{ByLimit, Demand, Limit, Observer};
use crate::system::runtime::{LARGE_JSON, apart};

/// One try of an effect.
pub(super) struct Try {
    pub key: Digest,
    pass: Option<Arc<Pass>>,
}

impl Observer for Try {
    fn answered(&self, is_accepted: bool, limits: ByLimit<Option<Limit>>) {
        self.pass
            .iter()
            .for_each(|pass| pass.answered(is_accepted, limits));
    }

    fn began(&self) {
        self.pass.iter().for_each(|pass| pass.began());
    }
}

/// How an effect is sent.
pub(super) struct Sender<T, S> {
    pub send: S,
    /// What a result cost. A failure carries its own cost.
    pub usage: fn(&T) -> Usage,
}

impl<T, S, F> Sender<T, S>
where
    T: Serialize + Send + 'static,
    S: Fn(Try) -> F,
    F: Future<Output = Result<T>>,
{
    /// Leaves `step.record` set if the write is now in doubt.
    pub async fn go_live(&self, step: &mut Step<'_>) -> Result<T> {
        let (branch, operation) = (step.branch, step.operation);
        let earlier = step.record.take();
        let is_approved = earlier.as_ref().is_some_and(|record| record.is_approved);
        let sent_before = earlier.as_deref().is_some_and(Record::was_sent);
        // The user's word covers one sending.
        let has_consent = std::mem::take(&mut step.has_consent);
        branch.attempt.may_start()?;

        if let Some(mut approval) = operation.approval {
            approval.requires_confirmation &= !is_approved && !has_consent;
            if let Err(error) = Box::pin(approval::obtain(step, approval)).await {
                return Err(Box::pin(unapproved(step, earlier, error)).await?);
            }
        }
        // Held until the result is recorded, so the journal has the changes to a file in their order.
        let turn = match operation.files {
            [] => None,
            _ => Box::pin(files::before_call(step)).await,
        };
        let result = self.with_retries(step, sent_before).await?;
        let result = Self::record(step, result, sent_before, is_approved).await;
        drop(turn);
        result
    }

    async fn record(
        step: &mut Step<'_>,
        mut result: Result<T>,
        sent_before: bool,
        is_approved: bool,
    ) -> Result<T> {
        let (branch, operation) = (step.branch, step.operation);
        if operation.is_write()
            && let Err(error) = Box::pin(files::after_write(step, result.is_ok())).await
        {
            result = Err(error);
        }

        let (result, json) = with_json(result).await;
        let error = result.as_ref().err();
        let (state, may_have_run) = match error {
            None => (State::Done, true),
            Some(error) if error.stops_run() && !operation.is_write() => return result,
            Some(error) if error.stops_run() => (State::Suspended, true),
            Some(error) if error.unanswered && operation.class == Some(Class::Write) => {
                (State::Sent, true)
            }
            Some(error) => (State::Failed, error.may_have_had_effect()),
        };
        step.report(|| json.value(), error, false);
        let wrote = sent_before || operation.is_write() && may_have_run;
        let is_built_in = matches!(
            operation.service,
            Some(Service::Web(_) | Service::Files | Service::Program)
        );
        if state != State::Sent && !is_built_in {
            let down = outage::servers_down(&branch.host().pool, operation.effect, error);
            branch.attempt.note_servers_down(&down);
            step.asked.identity.servers_down = down;
        }
        if wrote && state != State::Sent {
            step.note_sent(step.started);
        }
        if operation.class == Some(Class::Write) {
            note_write(step, state, wrote, may_have_run);
        }
        let entry = step.entry(state, wrote, json);
        step.record = (state == State::Sent).then(|| {
            Box::new(Record {
                is_approved,
                ..entry.to_record()
            })
        });
        step.save(entry).await?;
        if state == State::Failed {
            branch.state.failures.lock().push(step.key);
        }
        result
    }

    /// The outer error stopped the run before there was a result to record.
    async fn with_retries(&self, step: &mut Step<'_>, sent_before: bool) -> Result<Result<T>> {
        let (attempt, host) = (&step.branch.attempt, step.branch.host());
        let Some(service) = step.operation.service else {
            return self.once(step, None).await;
        };
        let (throttle, name) = match service {
            Service::Model(model) => (&host.model_throttle, &*model.address),
            Service::Server(name) | Service::Web(name) => (&host.tool_throttle, name),
            Service::Files | Service::Program => return self.once(step, None).await,
        };
        if let Service::Model(model) = service
            && let Err(unpriced) = host.settings.budget.check_priced(model)
        {
            return Ok(Err(unpriced));
        }
        let gate = throttle.gate(name);
        let mut retries = Retries::new(service, step.operation.class != Some(Class::Write), &gate);
        let (demand, mut was_refused) = (demand(step), false);
        loop {
            let reserve = match service {
                Service::Model(model) => {
                    let room = pin!(host.reserve(model, step.operation.effect));
                    attempt.wait(Waiting::Idle, room).await?
                }
                _ => None,
            };
            let pass = attempt
                .wait(
                    Waiting::Idle,
                    pin!(gate.enter(&throttle.pace, demand.as_ref())),
                )
                .await?;
            attempt.may_start()?;
            if let Service::Model(_) = service {
                host.drained().map_or(Ok(()), Err)?;
            }
            if let Some(server) = step.operation.remote()
                && step.operation.class == Some(Class::Write)
                && !host.breaker.admits(server)
            {
                return Err(withheld(step, server));
            }
            let error = match self.once(step, Some(Arc::clone(&pass))).await? {
                Ok(value) => {
                    pass.succeeded();
                    return Ok(Ok(value));
                }
                Err(error) => error,
            };
            let Some(pause) = retries.after(&error) else {
                return Ok(Err(retries.give_up(error)));
            };
            attempt.ui.show(Event::Retrying {
                error: &error,
                wait: pause.duration,
            });
            if pause.is_busy {
                pass.was_refused(pause.duration, !std::mem::replace(&mut was_refused, true));
            }
            drop((pass, reserve));
            // It did not run, so a crash during the pause must not leave it in doubt.
            if step.operation.is_write() && !error.may_have_had_effect() {
                let entry = step.entry(State::Failed, sent_before, Json::of(&error));
                step.save(entry).await?;
            }
            let sleep = pin!(tokio::time::sleep(pause.duration));
            attempt.wait(Waiting::Idle, sleep).await?;
        }
    }

    async fn once(&self, step: &mut Step<'_>, pass: Option<Arc<Pass>>) -> Result<Result<T>> {
        let attempt = &step.branch.attempt;
        if step.tries == 0 {
            step.started = timestamp();
        }
        step.tries += 1;
        let mut waiting = Waiting::ForCall;
        if step.operation.is_write() {
            let intent = step.entry(State::Sent, true, Json::of(&()));
            step.save(intent).await?;
            waiting = Waiting::ForWrite;
        }
        let result = attempt
            .wait(
                waiting,
                pin!((self.send)(Try {
                    key: step.key,
                    pass
                })),
            )
            .await?;
        let usage = result.as_ref().map_or_else(|error| error.usage, self.usage);
        step.usage += usage;
        attempt.host.spend(usage);
        attempt.progress.lock().tally.usage += usage;
        Ok(result)
    }
}

/// Records a call that a person has refused, or has yet to approve, and gives its error.
async fn unapproved(step: &Step<'_>, earlier: Option<Box<Record>>, error: Error) -> Result<Error> {
    let was_sent = earlier.as_deref().is_some_and(Record::was_sent);
    let state = match error.stops_run() {
        // The record says where the call would go, so that a later yes is not taken for another server.
        true if earlier.is_none() && error.awaited().is_some() => State::Suspended,
        true => return Ok(error),
        false if step.operation.is_write() && !was_sent => State::Refused,
        false => State::Failed,
    };
    step.save(step.entry(state, was_sent, Json::of(&error)))
        .await?;
    if state != State::Suspended {
        step.report(|| json_of(&error), Some(&error), false);
    }
    (step.branch.state.failures.lock()).extend((state == State::Failed).then_some(step.key));
    Ok(match state {
        State::Refused => consent::refusal(step, error),
        _ => error,
    })
}

async fn with_json<T: Serialize + Send + 'static>(result: Result<T>) -> (Result<T>, Json) {
    let small = match &result {
        Ok(value) => Json::of_at_most(value, LARGE_JSON),
        Err(error) => Some(Json::of(error)),
    };
    if let Some(json) = small {
        return (result, json);
    }
    Box::pin(apart(|| {
        let json = result.as_ref().map_or_else(Json::of, Json::of);
        (result, json)
    }))
    .await
}

fn demand(step: &Step) -> Option<Demand> {
    let bytes = step.request.text().len();
    match (step.operation.service?, step.operation.effect) {
        (Service::Model(model), _) if !model.is_remote() => None,
        (Service::Model(_), Effect::Chat { request, .. }) => Some(Demand::of_chat(request)),
        (Service::Model(_), _) => Some(Demand::of_embedding(bytes)),
        _ => None,
    }
}

fn note_write(step: &Step, state: State, wrote: bool, may_have_run: bool) {
    let attempt = &step.branch.attempt;
    let writes = &mut attempt.progress.lock().history.writes;
    match wrote {
        true => writes.note(step.key, state, || step.describe()),
        false => writes.settle(step.key),
    }
    match (step.operation.remote(), state) {
        (Some(server), State::Sent) => attempt.host.breaker.note_doubt(server),
        (Some(server), _) if may_have_run => attempt.host.breaker.note_answer(server),
        _ => {}
    }
}

fn withheld(step: &Step, server: &str) -> Error {
    let message = format!(
        "the write {} was not sent: the last {DOUBTS_IN_A_ROW} writes to `{server}` fell into doubt",
        step.describe()
    );
    step.branch
        .attempt
        .halt(message, None, |resume| {
            format!("once the server answers again, `{resume}` goes on")
        })
        .mark_transient()
}
