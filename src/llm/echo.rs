//! What a model needs to see again in the history. It is kept in `Message::echo`, and goes back to
//! that model alone, since another refuses its signatures.

use serde_json::Value;

use crate::data::digest::Digest;
use crate::data::message::{JsonMap, Message, ToolCall};

/// In a part of a layout, the bytes of the message's text that it holds.
const LENGTH: &str = "text_bytes";

#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub endpoint: &'a str,
    pub model: &'a str,
}

#[derive(Default)]
pub struct Echo {
    /// The field that the reasoning came in. Its text is not kept twice.
    pub reasoning_field: Option<&'static str>,
    /// OpenRouter's signed reasoning.
    details: Vec<JsonMap>,
    /// Mistral's thinking, with its signatures.
    pub thinking: Vec<Value>,
    /// Gemini's signatures: the message's, and each call's by id.
    pub extra_content: Option<Value>,
    pub calls: JsonMap,
    /// A reply's blocks or items in order, under the name of their wire. Text and calls are in the
    /// message itself, and have only their places here.
    pub layout: Option<(&'static str, Vec<Value>)>,
    /// Of all that the model was sent, where its reasoning is signed over that.
    pub prefix: Option<Digest>,
}

/// A part of an earlier reply, with what the layout says of it.
pub enum Part<'a> {
    Text(&'a str, &'a Value),
    Call(usize, &'a ToolCall, &'a Value),
    /// Reasoning, or the work of the provider's own tools. It goes back as it came.
    Opaque(&'a Value),
}

impl Echo {
    /// Joins a streamed piece of `reasoning_details` to the block that it continues.
    pub fn add_detail(&mut self, piece: JsonMap) {
        let continues = |last: &&mut JsonMap| {
            let same = |key| last.get(key) == piece.get(key);
            same("type") && same("index") && !piece.contains_key("data")
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(piece);
        };
        for (key, value) in piece {
            let is_text = key == "text" || key == "summary";
            match (last.entry(key).or_insert(Value::Null), value) {
                (Value::String(text), Value::String(more)) if is_text => text.push_str(&more),
                (_, Value::Null) => {}
                (_, Value::String(empty)) if empty.is_empty() && !is_text => {}
                (known, value) => *known = value,
            }
        }
    }

    pub fn into_value(self, origin: Origin) -> Option<Value> {
        let mut kept = JsonMap::new();
        // The details hold the same text, with its signatures.
        let is_needed = |field: &&str| *field != "reasoning" || self.details.is_empty();
        if let Some(field) = self.reasoning_field.filter(is_needed) {
            kept.insert(field.into(), true.into());
        }
        if !self.details.is_empty() {
            kept.insert("reasoning_details".into(), self.details.into());
        }
        if !self.thinking.is_empty() {
            kept.insert("thinking".into(), self.thinking.into());
        }
        if let Some(extra) = self.extra_content {
            kept.insert("extra_content".into(), extra);
        }
        if !self.calls.is_empty() {
            kept.insert("calls".into(), self.calls.into());
        }
        if let Some((wire, layout)) = self.layout {
            kept.insert(wire.into(), layout.into());
            kept.extend(
                self.prefix
                    .map(|digest| ("prefix".into(), digest.to_string().into())),
            );
        }
        (!kept.is_empty()).then(|| {
            kept.insert("from".into(), origin.endpoint.into());
            kept.insert("model".into(), origin.model.into());
            kept.into()
        })
    }
}

/// A message's echo, if it came from `origin`; else null. One that names no model goes to any
/// model of its endpoint.
pub fn of<'a>(message: &'a Message, origin: Origin) -> &'a Value {
    let is_ours = |echo: &&Value| {
        echo["from"] == origin.endpoint && echo.get("model").is_none_or(|name| name == origin.model)
    };
    message
        .echo
        .as_ref()
        .filter(is_ours)
        .unwrap_or(&Value::Null)
}

/// The place in a layout of `bytes` of text.
pub fn text_place(bytes: usize) -> Value {
    serde_json::json!({ LENGTH: bytes })
}

/// The place in a layout of the next call.
pub fn call_place() -> Value {
    serde_json::json!({ "call": true })
}

/// The parts of an assistant's message, in the order of `layout`. If there is none, or a script
/// has changed the message so that it no longer fits, they are its text and then its calls.
pub fn parts<'a>(text: &'a str, calls: &'a [ToolCall], layout: &'a Value) -> Vec<Part<'a>> {
    let laid_out = || {
        let (mut rest, mut calls) = (text, calls.iter().enumerate());
        let mut parts = Vec::new();
        for place in layout.as_array()? {
            parts.push(if let Some(bytes) = place[LENGTH].as_u64() {
                let text;
                (text, rest) = rest.split_at_checked(bytes.try_into().ok()?)?;
                Part::Text(text, place)
            } else if place["call"] == true {
                let (index, call) = calls.next()?;
                Part::Call(index, call, place)
            } else {
                Part::Opaque(place)
            });
        }
        (rest.is_empty() && calls.next().is_none()).then_some(parts)
    };
    laid_out().unwrap_or_else(|| {
        let text = (!text.is_empty()).then_some(Part::Text(text, &Value::Null));
        let calls = calls.iter().enumerate();
        let calls = calls.map(|(index, call)| Part::Call(index, call, &Value::Null));
        text.into_iter().chain(calls).collect()
    })
}
