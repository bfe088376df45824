//! Errors on their way into a script, as maps that `catch` reads, and out of it again.

mod advice;
pub mod chain;
pub mod missing;

use rhai::{Dynamic, EvalAltResult, Position};
use serde_json::Value;

pub use advice::{no_function, no_variable, text_beside_number};

use super::task::Task;
use super::{hints, limits, values};
use crate::data::error::{Error, Kind};

/// Why a function that a script called gave no value.
pub enum Failure {
    Ours(Error),
    /// Script code that the function ran failed.
    Rhai(Box<EvalAltResult>),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

impl From<Box<EvalAltResult>> for Failure {
    fn from(error: Box<EvalAltResult>) -> Self {
        Self::Rhai(error)
    }
}

pub fn throw(task: &Task, failure: Failure, at: Position) -> Box<EvalAltResult> {
    let error = match failure {
        Failure::Ours(error) => task.program.place(error, at),
        Failure::Rhai(error) => return error,
    };
    if error.stops_run() {
        task.abort(error);
        return EvalAltResult::ErrorTerminated(Dynamic::UNIT, at).into();
    }
    EvalAltResult::ErrorRuntime(task.thrown.remember(error), at).into()
}

/// Ends the task with `error`, whatever the script catches. Unlike a halt, it keeps its chain of calls.
pub fn abort(task: &Task, error: Error, at: Position) -> Box<EvalAltResult> {
    task.abort(task.program.place(error, at));
    EvalAltResult::ErrorRuntime(Dynamic::UNIT, at).into()
}

/// What a `throw` threw, unless it is an error of Rhai's or of a function of ours.
pub fn thrown_on_purpose(task: &Task, outermost: &EvalAltResult) -> Option<Error> {
    let (EvalAltResult::ErrorRuntime(thrown, _), _) = chain::cause(outermost) else {
        return None;
    };
    let is_on_purpose = task.fatal().is_none() && task.thrown.recall(thrown).is_none();
    is_on_purpose.then(|| from_thrown(thrown))
}

/// Gives one of Rhai's own errors, once it is caught, the shape that ours have.
pub fn standardise(task: &Task, caught: &mut Dynamic) {
    if caught.is_shared() {
        return;
    }
    let error = caught.as_map_ref().ok().and_then(|map| {
        let name = map.get("error")?.as_immutable_string_ref().ok()?;
        let message = map.get("message")?.as_immutable_string_ref().ok()?;
        let number = |key| u16::try_from(map.get(key)?.as_int().ok()?).ok();
        let at = Position::new(number("line").filter(|n| *n > 0)?, number("position")?);
        let cause = message.lines().next()?.split(" (line ").next()?;
        let error = Error::new(Kind::Script, hints::plain(cause));
        (name.starts_with("Error")).then(|| placed(task, error, &chain::from_message(&message, at)))
    });
    if let Some(error) = error {
        *caught = task.thrown.remember(error);
    }
}

/// The error that ended a task, at the innermost place that is known, with the calls that led there.
pub fn uncaught(task: &Task, outermost: &EvalAltResult) -> Error {
    let (cause, at) = chain::cause(outermost);
    let error = match (task.fatal(), cause) {
        (Some(fatal), _) => fatal.clone(),
        (_, EvalAltResult::ErrorRuntime(thrown, _)) => {
            let known = task.thrown.recall(thrown);
            known.unwrap_or_else(|| from_thrown(thrown))
        }
        (_, EvalAltResult::ErrorStackOverflow(_)) => limits::calls_too_deep(),
        (_, cause) => advice::explain(task, cause, at),
    };
    placed(task, error, outermost)
}

/// Gives `error` the place and the chain of calls that Rhai's error has.
fn placed(task: &Task, error: Error, outermost: &EvalAltResult) -> Error {
    let mut error = task.program.place(error, chain::cause(outermost).1);
    // An error of sandboxed code takes the place of the call of `sandbox`.
    if let Some(place) = error.location.as_ref().filter(|_| task.sandbox.is_none()) {
        let calls = chain::lines(&task.program, outermost, place);
        error.calls.extend(calls);
        error.calls.dedup();
    }
    error
}

fn from_thrown(thrown: &Dynamic) -> Error {
    let value = match values::to_json(thrown) {
        Ok(Value::String(message)) => return Error::new(Kind::Script, message),
        Ok(Value::Null) => return Error::new(Kind::Script, "the script threw, with no message"),
        Ok(value) => value,
        Err(error) => return error,
    };
    let kind = serde_json::from_value(value["kind"].clone()).ok();
    let message = value["message"].as_str().map(str::to_owned);
    let is_standard = kind.is_some() && message.is_some();
    let message = message.unwrap_or_else(|| value.to_string());
    let mut error = Error::new(kind.unwrap_or(Kind::Script), message);
    // A script cannot make its failure look like a halt or a fault of the command line.
    if error.stops_run() || error.exit_code() != 1 {
        error.kind = Kind::Script;
    }
    error.hint = value["hint"].as_str().map(str::to_owned);
    error.status = (value["status"].as_u64()).and_then(|code| code.try_into().ok());
    error.data = match value.get("data") {
        data if is_standard => data.cloned(),
        _ => Some(value),
    };
    error
}
