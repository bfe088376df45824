//! Acts on the replay rule's verdict, and asks the user when a write needs confirming.

use serde_json::Value;

use super::attempt::Waiting;
use super::replay::{Doubt, Guard, Situation, Standing, Verdict, decide};
use super::step::Step;
use super::{files, treatment};
use crate::data::digest::Digest;
use crate::data::effect::{Json, State, json_of, read_recorded};
use crate::data::error::{Error, Kind, Result, Stop};
use crate::data::record::{Choice, Record};
use crate::data::secret;
use crate::data::tool::ToolResult;
use crate::data::ui::{Event, Question, yes_or_no};

pub(super) enum Course {
    Replay(Box<Record>),
    Live,
    /// A person, or the script's `if_in_doubt`, gave the call's result.
    Supplied(Value),
}

pub(super) async fn course(step: &mut Step<'_>) -> Result<Course> {
    let (standing, why) = loop {
        match verdict(step) {
            Verdict::Replay => {
                return Ok((step.record.take()).map_or(Course::Live, Course::Replay));
            }
            Verdict::StartOver => return Err(stateful_halt(step)),
            Verdict::SecretIsGone => return Err(secret_halt(step)),
            Verdict::Wait => {
                step.branch.attempt.may_start()?;
                step.branch.step_aside().await;
            }
            Verdict::Live if step.has_consent => {
                if step
                    .branch
                    .attempt
                    .progress
                    .lock()
                    .history
                    .has_consent(step.key)
                {
                    step.note_decision(Choice::Send, "");
                }
                return Ok(Course::Live);
            }
            Verdict::Live if !step.operation.changes_the_world() => return Ok(Course::Live),
            Verdict::Live => match Box::pin(files::conflict(step)).await? {
                Some(conflict) => break (Standing::Outdated, format!("was not made: {conflict}")),
                None if is_new_to_recording(step) => return Box::pin(ask_in_update(step)).await,
                None => return Ok(Course::Live),
            },
            Verdict::Ask(doubt) => {
                if doubt == Doubt::NoResult
                    && let Some(course) = Box::pin(settle(step)).await?
                {
                    return Ok(course);
                }
                break explain(step, doubt);
            }
        }
    };
    Box::pin(ask_to_send(step, standing, &why)).await
}

fn verdict(step: &Step) -> Verdict {
    let (attempt, record) = (&step.branch.attempt, step.record.as_deref());
    let recorded = record.and_then(|record| record.identity.as_ref());
    let record_fits = recorded.is_none_or(|identity| step.branch.state.trail.lock().fits(identity));
    let guard = guard(step);
    let is_answered = question_of(step).is_some_and(|question| attempt.has_answer(question));
    let progress = attempt.progress.lock();
    let is_stateful = |name| attempt.host.pool.server(name).is_ok_and(|it| it.stateful);
    decide(Situation {
        history: &progress.history,
        traits: step.asked.traits,
        record,
        record_fits,
        guard,
        has_consent: step.has_consent || is_answered,
        connection_is_behind: (step.operation.server())
            .is_some_and(|name| progress.replayed_servers.contains(name) && is_stateful(name)),
        secret_is_gone: record.is_some_and(|record| secret::missing(&record.result).is_some()),
    })
}

fn guard(step: &Step) -> Guard {
    let (attempt, operation) = (&step.branch.attempt, step.operation);
    if !operation.is_write() || step.record.as_deref().is_some_and(Record::was_sent) {
        return Guard::Clear;
    }
    let needs_approval = operation
        .approval
        .is_some_and(|it| it.requires_confirmation);
    let will_be_seen =
        treatment::waits_for_plan(step) || needs_approval && !attempt.host.settings.yes;
    let tool = operation.tool().unwrap_or_default();
    if !will_be_seen && step.branch.state.trail.lock().follows_refusal(tool) {
        return Guard::Blocked(Doubt::Refused(format!("a call to {tool}")));
    }
    let progress = attempt.progress.lock();
    (progress.history).guard(
        &step.asked.branch,
        progress.files.are_written_anew(operation),
    )
}

/// Makes `error` the refusal of this write, which `--repeat-writes` can take back.
pub(super) fn refusal(step: &Step, mut error: Error) -> Error {
    let writes = &mut step.branch.attempt.progress.lock().history.writes;
    writes.hold(step.key, Standing::Refused, step.describe());
    error.listed_writes = vec![step.key];
    error.with_stop(Stop::Refusal)
}

/// The key of the question that a suspended call waits on: its approval, or one from its server.
fn question_of(step: &Step) -> Option<Digest> {
    step.record
        .as_ref()
        .filter(|record| record.state == State::Suspended)?;
    recorded_error(step)?
        .awaited()
        .filter(|key| *key != step.key)
}

/// What the script's `if_in_doubt` makes of a write in doubt. `None` leaves it to a person.
async fn settle(step: &Step<'_>) -> Result<Option<Course>> {
    let attempt = &step.branch.attempt;
    let is_answered = attempt.has_answer(step.key);
    let Some(settler) = step.operation.settler.filter(|_| !is_answered) else {
        return Ok(None);
    };
    // A name of its own, since what was read about an earlier doubt says nothing of this one.
    let mut branch = step
        .branch
        .during(step.key.and(&fastrand::u64(..).to_le_bytes()));
    branch.only_reads = true;
    let (sender, found) = tokio::sync::oneshot::channel();
    settler
        .send((branch, sender))
        .map_err(|_| Error::interrupted())?;
    match found.await.map_err(|_| Error::interrupted())? {
        Ok(Value::Null) => Ok(Some(Course::Live)),
        Ok(value) => {
            attempt.progress.lock().history.writes.settle(step.key);
            let result = ToolResult {
                settled: Some(value),
                ..ToolResult::default()
            };
            Ok(Some(Course::Supplied(json_of(&result))))
        }
        Err(error) if error.stops_run() => Err(error),
        Err(error) => {
            attempt
                .ui
                .show(Event::Warning(&format!("`if_in_doubt` failed: {error}")));
            Ok(None)
        }
    }
}

/// How the write stands, and why, as the rest of a sentence about it.
fn explain(step: &Step, doubt: Doubt) -> (Standing, String) {
    match doubt {
        Doubt::NoResult => {
            let cause = recorded_error(step).map(|error| error.message.clone());
            let cause = cause.unwrap_or_else(|| "it was sent, and no result came back".into());
            (Standing::InDoubt, format!("is in doubt: {cause}"))
        }
        Doubt::FilesChanged => (
            Standing::Outdated,
            "ran before, and the files that it may have used have changed since".into(),
        ),
        Doubt::PassedOver(earlier) => (
            Standing::New,
            format!(
                "is new, and an earlier attempt sent {earlier}, which this one has passed over"
            ),
        ),
        Doubt::Refused(earlier) => (
            Standing::New,
            format!("is new, and may take the place of {earlier}, which was refused"),
        ),
    }
}

fn recorded_error(step: &Step) -> Option<Error> {
    read_recorded(step.record.as_deref()?.result.clone()).ok()
}

/// Whether a person at the terminal says yes, which is consent.
async fn is_confirmed(step: &mut Step<'_>, question: &str) -> Result<bool> {
    let attempt = &step.branch.attempt;
    attempt.may_start()?;
    let asking = attempt.ui.ask(Question::Confirm(question));
    let answer = attempt.wait(Waiting::Idle, asking).await?;
    step.has_consent = answer.as_deref().and_then(yes_or_no) == Some(true);
    if step.has_consent {
        step.note_decision(Choice::Send, "");
    }
    Ok(step.has_consent)
}

fn is_new_to_recording(step: &Step) -> bool {
    let transcript = step.branch.attempt.transcript.as_ref();
    transcript.is_some_and(|it| it.is_update()) && step.recorded_outcome.is_none()
}

async fn ask_in_update(step: &mut Step<'_>) -> Result<Course> {
    let why = format!("the write {} is not in the recording", step.describe());
    if step.branch.attempt.repeat_writes || is_confirmed(step, &format!("{why}. Send it?")).await? {
        return Ok(Course::Live);
    }
    let hint =
        "`mcp-run test --update --repeat-writes` really sends each write that is new or changed";
    Err(Error::new(Kind::Halted, why).with_hint(hint))
}

/// What a person has said the write's result is. A no to making it again leaves the one that it had.
fn supplied_result(step: &Step) -> Option<Value> {
    let attempt = &step.branch.attempt;
    let decided = |choice| {
        attempt
            .progress
            .lock()
            .history
            .take_decision(step.key, choice)
    };
    let done = step.record.as_deref().filter(|it| it.state == State::Done);
    if let Some(record) = done.filter(|_| decided(Choice::Refuse).is_some()) {
        return Some(record.result.clone());
    }
    let given =
        || (attempt.take_answer(step.key)).inspect(|it| step.note_decision(Choice::Answer, it));
    let text = decided(Choice::Answer).or_else(given)?;
    Some(json_of(&ToolResult::from_text(&text)))
}

async fn ask_to_send(step: &mut Step<'_>, standing: Standing, why: &str) -> Result<Course> {
    let attempt = &step.branch.attempt;
    if let Some(forecast) = &attempt.forecast {
        return Err(forecast.lock().stop(true));
    }
    if let Some(result) = supplied_result(step) {
        attempt.progress.lock().history.writes.settle(step.key);
        return Ok(Course::Supplied(result));
    }
    let call = step.describe();
    let doubt = format!("the write {call} {why}");
    let was_sent =
        standing == Standing::InDoubt || step.record.as_deref().is_some_and(Record::was_sent);
    let again = if was_sent { " again" } else { "" };
    let question = format!("{doubt}. Send it{again}?");
    let mut halt = attempt.halt(doubt, Some(step.key), |resume| {
        let why = match attempt.repeat_writes {
            true => "--repeat-writes covers only the writes that the last halt listed. Now ",
            false => "",
        };
        format!(
            "{why}`{resume} --repeat-writes` sends it{again}; \
             `{resume} --answer TEXT` goes on with TEXT as its result"
        )
    });
    // Before the question, so that another branch's halt lists this write too.
    (attempt.progress.lock().history.writes).hold(step.key, standing, call);
    if step.record.is_none() {
        // The record says all that a yes would send, and where.
        step.save(step.entry(State::Suspended, false, Json::of(&halt)))
            .await?;
    }
    if is_confirmed(step, &question).await? {
        attempt.progress.lock().history.writes.settle(step.key);
        return Ok(Course::Live);
    }
    let awaits_answer = question_of(step).is_some() && !attempt.repeat_writes;
    halt.listed_writes.push(step.key);
    Err(recorded_error(step)
        .filter(|_| awaits_answer)
        .unwrap_or(halt))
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

fn secret_halt(step: &Step) -> Error {
    let name = step
        .record
        .as_ref()
        .and_then(|record| secret::missing(&record.result));
    let what = format!("the result of {}", step.describe());
    Error::secret_is_gone(name.unwrap_or_default(), &what)
}
