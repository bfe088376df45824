use std::cell::RefCell;
use std::collections::HashMap;

use regex::{Captures, Regex};
use rhai::{Array, Dynamic, ImmutableString};

use super::{Call, Outcome, Topic};
use crate::data::error::{Context, Kind, Result};
use crate::script::{fiber, values};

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
        "regex.is_match(text: string) -> bool" => |call| search(call, |regex, text| Ok(regex.is_match(text))),
        /// The first match, or `()`.
        "regex.find(text: string) -> any" => |call| search(call, |regex, text| Ok(text_of(regex.find(text)))),
        /// Every match.
        ///
        /// ```rhai
        /// regex(`#\d+`).find_all("Fixes #12 and #40")
        /// ```
        "regex.find_all(text: string) -> [string]" => |call| search(call, find_all),
        /// The first match's groups, or `()`. They are an array, with the whole match first. If the
        /// pattern names a group they are a map, by name and by number.
        ///
        /// ```rhai
        /// regex(`(\d+) (\w+)`).captures("12 chairs")[1] == regex(`(?<count>\d+)`).captures("12 chairs").count
        /// ```
        "regex.captures(text: string) -> any" => |call| search(call, captures),
        /// The text with every match replaced. `$1` and `$name` stand for groups, and `$$` for a dollar.
        ///
        /// ```rhai
        /// regex(`(\w+)@(\w+)`).replace("ada@example", "$2: $1")
        /// ```
        "regex.replace(text: string, replacement: string) -> string" => replace,
        /// The pieces between the matches.
        "regex.split(text: string) -> [string]" => |call| search(call, |regex, text| pieces(regex.split(text))),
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

/// Gives `search` the pattern and the text.
fn search<T: Into<Dynamic> + Send>(
    call: &Call,
    search: impl FnOnce(&Regex, &str) -> Result<T> + Send,
) -> Outcome {
    let (Pattern(regex), text) = (call.arguments[0].clone_cast(), call.text(1));
    call.compute(|| search(&regex, &text))
}

fn text_of(found: Option<regex::Match>) -> Dynamic {
    found.map(|found| found.as_str().into()).unwrap_or_default()
}

/// An array of strings, which stops growing at the limit on memory.
fn pieces<'a>(pieces: impl Iterator<Item = &'a str>) -> Result<Array> {
    let mut array = Array::new();
    for piece in pieces {
        fiber::reserve(piece.len() + array.len() * size_of::<Dynamic>())?;
        array.push(piece.into());
    }
    Ok(array)
}

fn find_all(regex: &Regex, text: &str) -> Result<Array> {
    pieces(regex.find_iter(text).map(|found| found.as_str()))
}

fn captures(regex: &Regex, text: &str) -> Result<Dynamic> {
    let Some(groups) = regex.captures(text) else {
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
    let replacement = call.text(2);
    search(call, |regex, text| {
        let (mut room, references) = (Ok(()), replacement.matches('$').count());
        let expand = |groups: &Captures| {
            let mut new = String::new();
            let longest = replacement.len() + references * groups[0].len();
            room = room.clone().and_then(|()| fiber::reserve(longest));
            if room.is_ok() {
                groups.expand(&replacement, &mut new);
            }
            new
        };
        let replaced = regex.replace_all(text, expand).into_owned();
        room.map(|()| replaced)
    })
}
