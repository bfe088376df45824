use std::cell::RefCell;
use std::collections::HashMap;

use regex::{Captures, Regex};
use rhai::{Dynamic, ImmutableString};

use super::guards::pieces;
use super::{Call, Outcome, Topic};
use crate::data::error::{Context, Kind};
use crate::script::values;

const KEPT: usize = 64;

#[derive(Clone)]
pub struct Pattern(std::sync::Arc<Regex>);

pub const TOPIC: Topic = Topic {
    name: "Regular expressions",
    global: None,
    functions: functions! {
        /// A pattern, in [this syntax](https://docs.rs/regex/latest/regex/#syntax). It has no look-around,
        /// and so no text makes it slow. Between backticks, a backslash needs no second one.
        ///
        /// ```rhai
        /// regex(`^\d{5}$`).is_match("01234")
        /// ```
        "regex(pattern: string) -> any" => compile,
        /// Whether it matches anywhere in the text.
        "regex.is_match(text: string) -> bool" => |call| Ok(pattern(call).is_match(&call.text(1)).into()),
        /// The first match, or `()`.
        "regex.find(text: string) -> any" => find,
        /// Every match.
        ///
        /// ```rhai
        /// regex(`#\d+`).find_all("Fixes #12 and #40")
        /// ```
        "regex.find_all(text: string) -> [string]" => find_all,
        /// The first match's groups, or `()`. They are an array, with the whole match first. If the
        /// pattern names a group they are a map, by name and by number.
        ///
        /// ```rhai
        /// regex(`(\d+) (\w+)`).captures("12 chairs")[1] == regex(`(?<count>\d+)`).captures("12 chairs").count
        /// ```
        "regex.captures(text: string) -> any" => captures,
        /// The text with every match replaced. `$1` and `$name` stand for groups, and `$$` for a dollar.
        ///
        /// ```rhai
        /// regex(`(\w+)@(\w+)`).replace("ada@example", "$2: $1")
        /// ```
        "regex.replace(text: string, replacement: string) -> string" => replace,
        /// The pieces between the matches.
        "regex.split(text: string) -> [string]" => |call| pieces(call.task, pattern(call).split(&call.text(1))),
    },
};

thread_local! {
    /// Each row of a batch asks for the same ones.
    static COMPILED: RefCell<HashMap<ImmutableString, Pattern>> = RefCell::default();
}

fn compile(call: &mut Call) -> Outcome {
    let text = call.text(0);
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(known) = compiled.get(&text) {
            return Ok(Dynamic::from(known.clone()));
        }
        let regex = Regex::new(&text).context(Kind::Script, || "cannot read the pattern".into())?;
        if compiled.len() == KEPT {
            compiled.clear();
        }
        Ok(Dynamic::from(
            compiled
                .entry(text)
                .or_insert(Pattern(regex.into()))
                .clone(),
        ))
    })
}

fn pattern(call: &Call) -> std::sync::Arc<Regex> {
    call.arguments[0].clone_cast::<Pattern>().0
}

fn text_of(found: Option<regex::Match>) -> Dynamic {
    found.map(|found| found.as_str().into()).unwrap_or_default()
}

fn find(call: &mut Call) -> Outcome {
    Ok(text_of(pattern(call).find(&call.text(1))))
}

fn find_all(call: &mut Call) -> Outcome {
    pieces(
        call.task,
        pattern(call)
            .find_iter(&call.text(1))
            .map(|found| found.as_str()),
    )
}

fn captures(call: &mut Call) -> Outcome {
    let (regex, text) = (pattern(call), call.text(1));
    let Some(groups) = regex.captures(&text) else {
        return Ok(Dynamic::UNIT);
    };
    if regex.capture_names().flatten().next().is_none() {
        return Ok(values::array(groups.iter(), text_of));
    }
    let mut map = rhai::Map::new();
    for (number, (name, group)) in regex.capture_names().zip(groups.iter()).enumerate() {
        map.insert(number.to_string().into(), text_of(group));
        map.extend(name.map(|name| (name.into(), text_of(group))));
    }
    Ok(map.into())
}

fn replace(call: &mut Call) -> Outcome {
    let (text, replacement) = (call.text(1), call.text(2));
    let mut room = Ok(());
    let expand = |groups: &Captures| {
        let mut new = String::new();
        let longest = replacement.len() + replacement.matches('$').count() * groups[0].len();
        room = room.clone().and_then(|()| call.task.reserve(longest));
        if room.is_ok() {
            groups.expand(&replacement, &mut new);
        }
        new
    };
    let replaced = pattern(call).replace_all(&text, expand).into_owned();
    Ok(room.map(|()| replaced.into())?)
}
