//! Calls as `{"tool": …, "arguments": …}`, bare or in a code fence.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Offer, Prompted, Reading, Syntax, may_start, only_joins, preamble};
use crate::data::message::{JsonMap, ToolCall};
use crate::data::tool::Tool;
use crate::llm::json::{Nesting, excerpt, extent, parse};
use crate::llm::{arguments, names, simplify};

const NAME_KEYS: [&str; 3] = ["tool", "tool_name", "name"];
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "args", "parameters", "input"];
/// A call opens with no more than this much fence and space.
const MAX_OPENING: usize = 64;

pub struct Json;

impl Syntax for Json {
    fn may_open(&self, rest: &str, offer: &Offer) -> bool {
        if offer.tools.is_empty() {
            return false;
        }
        let mut rest = &rest[..rest.floor_char_boundary(MAX_OPENING)];
        for optional in ["```", "json", "["] {
            if optional.starts_with(rest) {
                return true;
            }
            rest = rest.strip_prefix(optional).map_or(rest, str::trim_start);
        }
        match rest.strip_prefix('{') {
            Some(inside) => may_start(inside.trim_start(), &["\"", "'", "tool"]),
            None => rest.is_empty(),
        }
    }

    fn read(&self, text: &str, offer: &Offer) -> Reading {
        if offer.tools.is_empty() {
            return Reading::Plain;
        }
        let mut calls = Vec::new();
        let (mut first, mut at) = (0, 0);
        while let Some(gap) = text[at..].find('{') {
            let start = at + gap;
            if !calls.is_empty() && !only_joins(&text[at..start]) {
                break;
            }
            let (length, call) = object(&text[start..], offer);
            match call {
                Some(call) if calls.is_empty() => {
                    first = start;
                    calls.push(call);
                }
                Some(call) => calls.push(call),
                None if calls.is_empty() => {}
                None => break,
            }
            at = start + length;
        }
        match calls.is_empty() {
            true => Reading::Plain,
            false => Reading::Marked(preamble(&text[..first]), calls),
        }
    }

    fn prompted(&self) -> Option<&dyn Prompted> {
        Some(self)
    }
}

/// The length of the object that `text` starts with, and the call that it is, if any.
fn object(text: &str, offer: &Offer) -> (usize, Option<ToolCall>) {
    let read = extent(text);
    let (Ok(length) | Err(length)) = read;
    if read.is_ok()
        && let Ok(Value::Object(fields)) = parse(&text[..length])
    {
        return (length, call(fields, offer));
    }
    let is_quoting = |c: char| c.is_whitespace() || c == '"' || c == '\'';
    let inside = text[1..].trim_start_matches(is_quoting);
    let named = inside.strip_prefix("tool").or_else(|| {
        let (_, after) = text[..length].split_once("\"tool\"")?;
        Some(after)
    });
    let Some(name) = named.and_then(|rest| rest.trim_start_matches(is_quoting).strip_prefix(':'))
    else {
        return (length, None);
    };
    let name = name.trim_start_matches(is_quoting);
    let name = name.split(|c| is_quoting(c) || c == ',' || c == '}').next();
    let broken = &text[..Nesting::default().feed(text).unwrap_or(text.len())];
    let cause = parse(broken).err().unwrap_or_default();
    let error = format!(
        "the call is not valid JSON ({cause}): {}",
        excerpt(broken, 200)
    );
    let call = arguments::call(name.unwrap_or_default(), Err(error), offer.tools);
    (broken.len(), Some(call))
}

fn call(mut fields: JsonMap, offer: &Offer) -> Option<ToolCall> {
    let name_key = NAME_KEYS.iter().find(|key| fields.contains_key(**key));
    let name = name_key.and_then(|key| fields.shift_remove(*key));
    let name = name.as_ref().and_then(Value::as_str).unwrap_or_default();
    let arguments_key = ARGUMENT_KEYS.iter().find(|key| fields.contains_key(**key));
    let is_offered = names::meant(name, offer.tools).is_some();
    // An answer may be JSON too, even JSON about a tool.
    let is_call = match (name_key, arguments_key) {
        (None, key) => key == Some(&"arguments") && fields.len() == 1,
        (Some(&"name"), key) => is_offered && key.is_some(),
        (Some(_), key) => is_offered || (key.is_some() && !name.is_empty()),
    };
    let given = match arguments_key.and_then(|key| fields.shift_remove(*key)) {
        Some(given) => arguments::from_value(given),
        None if fields.is_empty() => Ok(fields),
        None => Err(r#"the arguments must be inside "arguments": {…}"#.into()),
    };
    is_call.then(|| arguments::call(name, given, offer.tools))
}

impl Prompted for Json {
    fn instructions(&self, offer: &Offer) -> String {
        let mut text = String::from("You can call these tools:\n");
        for tool in offer.tools {
            let (name, schema) = (&tool.name, simplify::parameters(tool));
            let _ = write!(
                text,
                "\n{name}: {}\nArguments: {schema}\n",
                tool.description
            );
        }
        text += "\nTo call a tool, reply with one JSON object in this form, and stop:\n\
            {\"tool\": \"TOOL NAME\", \"arguments\": {\"NAME\": VALUE}}\n\
            The result comes in the next message; never write it yourself. \
            When you have the answer, give it in plain text, with no such object. ";
        text + offer.closing_advice()
    }

    fn call(&self, call: &ToolCall, _: &[Arc<Tool>]) -> String {
        json!({ "tool": call.name, "arguments": call.arguments }).to_string()
    }

    fn result(&self, tool: &str, is_error: bool, text: &str) -> String {
        let outcome = if is_error { "Error from" } else { "Result of" };
        format!("{outcome} the tool {tool}:\n{text}")
    }
}
