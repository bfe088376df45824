//! Acts on the replay rule's verdict, and asks the user when a write needs confirming.

use std::pin::pin;
use std::time::Duration;

use serde_json::Value;

use super::attempt::{Waiting, awaited};
use super::replay::{Guard, Situation, Verdict, decide};
use super::step::Step;
use crate::data::effect::{Record, State, describe, json_of, read_recorded};
use crate::data::error::{Error, Result};
use crate::data::tool::ToolResult;
use crate::data::ui::{Question, yes_or_no};

const LOOK_AGAIN: Duration = Duration::from_millis(2);
/// After this many looks with no branch moving, they are all waiting for each other.
const LOOKS_AT_A_STANDSTILL: u32 = 200;

pub(super) enum Course {
    Replay(Record),
    Live,
    /// A person gave the call's result.
    Supplied(Value),
}

pub(super) async fn course(step: &mut Step<'_>) -> Result<Course> {
    let consent =
        step.branch.attempt.repeat_writes && !step.repeated || answers_what_suspended(step);
    let mut standstill = (0, 0);
    loop {
        let passed_over = match verdict(step, consent) {
            Verdict::Replay => {
                return Ok(step.record.take().map_or(Course::Live, Course::Replay));
            }
            Verdict::Live => {
                step.repeated |= step
                    .record
                    .as_ref()
                    .is_some_and(|sent| sent.write.is_some());
                return Ok(Course::Live);
            }
            Verdict::StartOver => return Err(stateful_halt(step)),
            Verdict::InDoubt => None,
            Verdict::Changed(earlier) => Some(earlier),
            Verdict::Wait(earlier) if stands_still(step, &mut standstill) => Some(earlier),
            Verdict::Wait(_) => {
                step.branch.attempt.may_start()?;
                step.branch
                    .attempt
                    .wait(Waiting::Idle, pin!(tokio::time::sleep(LOOK_AGAIN)))
                    .await?;
                continue;
            }
        };
        return Box::pin(ask_to_send(step, passed_over)).await;
    }
}

fn verdict(step: &Step, consent: bool) -> Verdict {
    let progress = step.branch.attempt.progress.lock();
    let connection_is_behind = step.operation.server().is_some_and(|server| {
        progress.replayed_servers.contains(server)
            && step
                .branch
                .attempt
                .host
                .pool
                .server(server)
                .is_ok_and(|server| server.stateful)
    });
    decide(Situation {
        class: step.operation.class,
        record: step.record.as_ref(),
        guard: match step.operation.is_write()
            && step.record.as_ref().is_none_or(|r| r.write.is_none())
        {
            true => progress.history.guard(&step.branch.state.name),
            false => Guard::Clear,
        },
        connection_is_behind,
        consent,
    })
}

fn stands_still(step: &Step, (position, looks): &mut (u32, u32)) -> bool {
    let progress = step.branch.attempt.progress.lock();
    let moving = progress.in_flight > 0 || progress.position != *position;
    (*position, *looks) = (progress.position, if moving { 0 } else { *looks + 1 });
    *looks > LOOKS_AT_A_STANDSTILL
}

/// To answer a server's question is to ask for the call that put it.
fn answers_what_suspended(step: &Step) -> bool {
    let suspended = step
        .record
        .as_ref()
        .filter(|record| record.state == State::Suspended);
    suspended.is_some_and(|record| {
        let progress = step.branch.attempt.progress.lock();
        let answered = progress.answer.as_ref().map(|answer| answer.to);
        answered.is_some() && answered == awaited(&record.result["data"])
    })
}

async fn ask_to_send(step: &Step<'_>, passed_over: Option<Value>) -> Result<Course> {
    if let Some(text) = step.branch.attempt.take_answer(step.key) {
        return Ok(Course::Supplied(json_of(&ToolResult::from_text(&text))));
    }
    step.branch.attempt.may_start()?;
    let call = step.describe();
    let failure = step
        .record
        .as_ref()
        .and_then(|record| read_recorded::<Error>(record.result.clone()).ok());
    let doubt = match (&passed_over, &failure) {
        (Some(earlier), _) => format!(
            "the write {call} is new, and an earlier attempt sent {}, which this one has passed over",
            describe(earlier)
        ),
        (None, Some(cause)) => format!("the write {call} is in doubt: {}", cause.message),
        (None, None) => {
            format!("the write {call} is in doubt: it was sent, and no result came back")
        }
    };
    let again = if passed_over.is_some() { "" } else { " again" };
    let question = format!("{doubt}. Send it{again}?");
    let answer = step
        .branch
        .attempt
        .wait(
            Waiting::Idle,
            step.branch.attempt.ui.ask(Question::Confirm(&question)),
        )
        .await?;
    if answer.as_deref().and_then(yes_or_no) == Some(true) {
        return Ok(Course::Live);
    }
    let question_of_server =
        failure.filter(|cause| cause.data.as_ref().and_then(awaited).is_some());
    Err(question_of_server.unwrap_or_else(|| {
        step.branch.attempt.halt(doubt, Some(step.key), |resume| {
            format!(
                "`{resume} --repeat-writes` sends it{again}; \
                 `{resume} --answer TEXT` goes on with TEXT as its result"
            )
        })
    }))
}

fn stateful_halt(step: &Step) -> Error {
    let message = format!(
        "{} cannot run: its server keeps state, and this connection has not seen the calls that \
         were replayed",
        step.describe()
    );
    step.branch.attempt.halt(message, None, |resume| {
        format!("`{resume} --fresh` starts over, and makes every call again")
    })
}
