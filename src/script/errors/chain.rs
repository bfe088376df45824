//! The chain of calls that led to an error. Rhai wraps an error in each function that it leaves, so
//! the chain is read from the error alone, and a run that does not fail pays nothing for it.

use rhai::{Dynamic, EvalAltResult, Position};

use crate::data::effect::excerpt;
use crate::data::error::Location;
use crate::script::program::Program;

/// Of a longer chain, this many calls are shown from each end.
const SHOWN_AT_EACH_END: usize = 5;
const SHOWN_SOURCE_CHARS: usize = 80;
/// The function whose wrapper has a description of its item where Rhai has a source's name.
const PARALLEL: &str = "parallel";

struct Call<'a> {
    at: Position,
    function: &'a str,
    item: Option<&'a str>,
    /// More than 1 if a function calls itself there.
    times: usize,
}

/// Has the chain say which item of `parallel` it was that failed with `error`.
pub fn name_item(error: &mut EvalAltResult, item: String) {
    if let EvalAltResult::ErrorInFunctionCall(function, source, ..) = error
        && function == PARALLEL
    {
        *source = item;
    }
}

/// The error within all its wrappers, and the innermost position that is known.
pub fn cause(outermost: &EvalAltResult) -> (&EvalAltResult, Position) {
    let (mut cause, mut at) = (outermost, outermost.position());
    while let EvalAltResult::ErrorInFunctionCall(_, _, inner, _)
    | EvalAltResult::ErrorInModule(_, inner, _) = cause
    {
        cause = inner;
        at = cause.position().or_else(at);
    }
    (cause, at)
}

/// The wrappers of an error that Rhai has caught, of which it keeps only the text: a line for each,
/// innermost first, that ends with its position unless it is the `outermost`.
pub fn from_message(message: &str, outermost: Position) -> EvalAltResult {
    let position = |text: &str| {
        let (line, column) = text.strip_suffix(')')?.split_once(", position ")?;
        let line = line.parse().ok().filter(|line| *line > 0)?;
        Some(Position::new(line, column.parse().ok()?))
    };
    let mut layers = Vec::from_iter(message.lines().map(
        |line| match line.rsplit_once(" (line ") {
            Some((what, at)) => (what, position(at).unwrap_or(Position::NONE)),
            None => (line, Position::NONE),
        },
    ));
    if let Some((_, at)) = layers.last_mut() {
        *at = outermost;
    }
    let innermost = layers.first().map_or(outermost, |(_, at)| *at);
    let cause = EvalAltResult::ErrorRuntime(Dynamic::UNIT, innermost);
    layers.into_iter().skip(1).fold(cause, |inner, (what, at)| {
        let item = what.strip_prefix("in call to function 'parallel' (from '");
        let item = item.and_then(|item| item.strip_suffix("')"));
        let (function, source) = item.map_or((what, ""), |item| (PARALLEL, item));
        EvalAltResult::ErrorInFunctionCall(function.into(), source.into(), inner.into(), at)
    })
}

/// A line for each call, innermost first. `place` is where the error says that it happened.
pub fn lines(program: &Program, outermost: &EvalAltResult, place: &Location) -> Vec<String> {
    let locate = |at: Position| program.unit_at(at).locate(at);
    let (cause, at) = cause(outermost);
    let mut lines = Vec::new();
    // An error that is thrown again, or that comes from a template or a halt, has an earlier place.
    if let Some(later) = locate(at).filter(|later| later != place) {
        let code = String::from_iter(later.source.chars().skip(later.column.saturating_sub(1)));
        let relation = match cause {
            // Rhai wraps no such error, and keeps only its outermost call.
            EvalAltResult::ErrorTerminated(..) => "within",
            _ if code.starts_with("throw") => "thrown again at",
            _ => "called from",
        };
        lines.push(line(relation, &later));
    }
    let mut calls = calls(outermost);
    if calls
        .first()
        .is_some_and(|it| it.at == at && it.item.is_none() && it.times == 1)
    {
        calls.remove(0);
    }
    let describe = |call: &Call| {
        let relation = match (call.item, call.times) {
            (Some(item), _) => format!("for {item}, from"),
            _ if call.function.is_empty() => "imported at".to_owned(),
            (_, 1) => "called from".to_owned(),
            (_, times) => format!("called {times} times from"),
        };
        Some(line(&relation, &locate(call.at)?))
    };
    match calls.len().checked_sub(2 * SHOWN_AT_EACH_END) {
        Some(left_out @ 2..) => {
            let (inner, outer) = calls.split_at(SHOWN_AT_EACH_END);
            lines.extend(inner.iter().filter_map(describe));
            lines.push(format!("… and {left_out} more calls"));
            lines.extend(outer[left_out..].iter().filter_map(describe));
        }
        _ => lines.extend(calls.iter().filter_map(describe)),
    }
    lines
}

fn line(relation: &str, at: &Location) -> String {
    let source = excerpt(at.source.trim(), SHOWN_SOURCE_CHARS);
    format!("{relation} {}:{}: {source}", at.file, at.line)
}

/// Innermost first.
fn calls(mut error: &EvalAltResult) -> Vec<Call<'_>> {
    let mut calls: Vec<Call> = Vec::new();
    loop {
        let at = error.position();
        let (function, source, inner) = match error {
            EvalAltResult::ErrorInFunctionCall(function, source, inner, _) => {
                (function.as_str(), source.as_str(), inner)
            }
            EvalAltResult::ErrorInModule(_, inner, _) => ("", "", inner),
            _ => break,
        };
        error = inner;
        match calls.last_mut() {
            _ if at.is_none() => {}
            Some(outer) if outer.at == at && outer.function == function => outer.times += 1,
            // A function such as `map`, and the closure that it calls, are one call to a reader.
            Some(outer) if outer.at == at => {}
            _ => calls.push(Call {
                at,
                function,
                item: Some(source).filter(|item| function == PARALLEL && !item.is_empty()),
                times: 1,
            }),
        }
    }
    calls.reverse();
    calls
}
