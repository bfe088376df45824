//! Acts on the replay rule's verdict, and turns to a person where it takes their word.

use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};

use super::Branch;
use super::attempt::Patience;
use super::perform::{Step, read};
use super::replay::{Guard, Situation, Verdict, decide};
use crate::data::digest::Digest;
use crate::data::effect::{Record, State, describe, json_of};
use crate::data::error::{Error, Kind, Result};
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

impl Branch {
    pub(super) async fn course(&self, step: &mut Step<'_>) -> Result<Course> {
        let consent =
            self.attempt.repeat_writes && !step.repeated || self.answers_what_suspended(step);
        let mut standstill = (0, 0);
        loop {
            let passed_over = match self.verdict(step, consent) {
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
                Verdict::StartOver => return Err(self.stateful_halt(step)),
                Verdict::InDoubt => None,
                Verdict::Changed(earlier) => Some(earlier),
                Verdict::Wait(earlier) if self.stands_still(&mut standstill) => Some(earlier),
                Verdict::Wait(_) => {
                    self.may_start()?;
                    self.wait(Patience::Idle, pin!(tokio::time::sleep(LOOK_AGAIN)))
                        .await?;
                    continue;
                }
            };
            return Box::pin(self.ask_to_send(step, passed_over)).await;
        }
    }

    fn verdict(&self, step: &Step, consent: bool) -> Verdict {
        let progress = self.attempt.progress.lock();
        let connection_is_behind = step.call.is_some_and(|(tool, _)| {
            progress.replayed_servers.contains(&tool.server)
                && self
                    .attempt
                    .host
                    .pool
                    .server(&tool.server)
                    .is_ok_and(|server| server.stateful)
        });
        decide(Situation {
            class: step.class,
            record: step.record.as_ref(),
            guard: match step.is_write() && step.record.as_ref().is_none_or(|r| r.write.is_none()) {
                true => progress.history.guard(&self.line.name),
                false => Guard::Clear,
            },
            connection_is_behind,
            consent,
        })
    }

    fn stands_still(&self, (position, looks): &mut (u32, u32)) -> bool {
        let progress = self.attempt.progress.lock();
        let moving = progress.in_flight > 0 || progress.position != *position;
        (*position, *looks) = (progress.position, if moving { 0 } else { *looks + 1 });
        *looks > LOOKS_AT_A_STANDSTILL
    }

    /// To answer a server's question is to ask for the call that put it.
    fn answers_what_suspended(&self, step: &Step) -> bool {
        let suspended = step
            .record
            .as_ref()
            .filter(|record| record.state == State::Suspended);
        suspended.is_some_and(|record| {
            let progress = self.attempt.progress.lock();
            let answered = progress.answer.as_ref().map(|answer| answer.to);
            answered.is_some() && answered == awaited(&record.result["data"])
        })
    }

    async fn ask_to_send(&self, step: &Step<'_>, passed_over: Option<Value>) -> Result<Course> {
        if let Some(text) = self.take_answer(step.key) {
            return Ok(Course::Supplied(json_of(&ToolResult::from_text(&text))));
        }
        self.may_start()?;
        let call = describe(&step.request.value());
        let failure = step
            .record
            .as_ref()
            .and_then(|record| read::<Error>(record.result.clone()).ok());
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
        let answer = self
            .wait(
                Patience::Idle,
                self.attempt.ui.ask(Question::Confirm(&question)),
            )
            .await?;
        if answer.as_deref().and_then(yes_or_no) == Some(true) {
            return Ok(Course::Live);
        }
        let question_of_server =
            failure.filter(|cause| cause.data.as_ref().and_then(awaited).is_some());
        Err(question_of_server.unwrap_or_else(|| {
            self.halt(doubt, Some(step.key), |resume| {
                format!(
                    "`{resume} --repeat-writes` sends it{again}; \
                     `{resume} --answer TEXT` goes on with TEXT as its result"
                )
            })
        }))
    }

    fn stateful_halt(&self, step: &Step) -> Error {
        let message = format!(
            "{} cannot run: its server keeps state, and this connection has not seen the calls that \
             were replayed",
            describe(&step.request.value())
        );
        self.halt(message, None, |resume| {
            format!("`{resume} --fresh` starts over, and makes every call again")
        })
    }

    /// Puts a question to whoever can answer it: `resume --answer`, or a person who is there.
    pub(super) async fn put(&self, key: Digest, question: Question<'_>) -> Result<Option<String>> {
        match self.take_answer(key) {
            Some(answer) => Ok(Some(answer)),
            None => {
                self.wait(Patience::Idle, self.attempt.ui.ask(question))
                    .await
            }
        }
    }

    fn take_answer(&self, key: Digest) -> Option<String> {
        let answer = self
            .attempt
            .progress
            .lock()
            .answer
            .take_if(|answer| answer.to == key);
        answer.map(|answer| answer.text)
    }

    /// A halt that `--answer` can lift if it `awaits` something. `hint` gets the resume command.
    pub(super) fn halt(
        &self,
        message: String,
        awaits: Option<Digest>,
        hint: impl FnOnce(&str) -> String,
    ) -> Error {
        let mut halt = Error::new(Kind::Halted, message);
        halt.data = awaits.map(|key| json!({ "awaits": key.to_string() }));
        halt.hint = self
            .run_id()
            .map(|run| hint(&format!("mcp-run resume {run}")));
        halt
    }
}

/// What a halt with this `data` waits for an answer to.
pub fn awaited(data: &Value) -> Option<Digest> {
    Digest::parse(data["awaits"].as_str()?)
}
