//! The APIs that models are spoken to in. Each gives a request its shape, and reads its events as
//! deltas for the one assembly.

mod chat;
mod messages;
mod responses;

use std::borrow::Cow;

use serde_json::Value;

use super::reply::Reader;
use super::request::{Plan, Turn, turns};
use super::simplify::tool_bytes;
use crate::config::models::Wire;
use crate::data::digest::Digest;
use crate::data::message::{JsonMap, Role, ToolCall};
use crate::data::request::ChatRequest;

/// What an image or a PDF counts as when tokens are estimated from bytes.
pub const MEDIA_AS_TEXT: usize = 4000;
/// About how many bytes of JSON go around a turn or a tool.
const PART_FRAME: usize = 112;

trait Protocol: Sync {
    /// Writes the request. Gives a digest of its conversation, if reasoning is signed over that.
    fn write(&self, plan: &Plan, turns: &[Turn], out: &mut Vec<u8>) -> Option<Digest>;

    fn reader(&self) -> Box<dyn Reader>;

    /// Puts a field of `extra` into `own` in this wire's words. False if it has none for it.
    fn translate(&self, key: &str, value: &Value, own: &mut JsonMap) -> bool;
}

fn protocol(wire: Wire) -> &'static dyn Protocol {
    match wire {
        Wire::Chat => &chat::Chat,
        Wire::Responses => &responses::Responses,
        Wire::Messages => &messages::Messages,
    }
}

pub struct Body {
    pub json: Vec<u8>,
    /// Its size, had each image been text of as many tokens.
    pub text_bytes: usize,
    pub prefix: Option<Digest>,
}

pub fn body(plan: &Plan) -> Body {
    let turns = turns(plan);
    let media = || turns.iter().flat_map(|turn| &turn.media);
    let media_bytes: usize = media().map(|media| media.data.len()).sum();
    let text_bytes: usize = turns.iter().map(|turn| turn.text.len()).sum();
    let parts = 2 + turns.len() + plan.listed_tools().len();
    let other_bytes = media_bytes + tool_bytes(plan.listed_tools()) + parts * PART_FRAME;
    let mut json = Vec::with_capacity(text_bytes * 17 / 16 + other_bytes);
    let prefix = protocol(plan.wire).write(plan, &turns, &mut json);
    Body {
        text_bytes: json.len().saturating_sub(media_bytes) + media().count() * MEDIA_AS_TEXT,
        json,
        prefix,
    }
}

pub fn reader(wire: Wire) -> Box<dyn Reader> {
    protocol(wire).reader()
}

/// A request's `extra` in the words of `wire`, and the first thing in the request that the wire has
/// no word for. Such a field is passed on as it is.
pub fn translate(wire: Wire, request: &ChatRequest) -> (Cow<'_, JsonMap>, Option<String>) {
    if wire == Wire::Chat {
        return (Cow::Borrowed(&request.extra), None);
    }
    let (mut own, mut unknown) = (JsonMap::new(), None);
    for (key, value) in &request.extra {
        let changes_nothing = key == "stream_options" || key == "n" && *value == 1;
        if !changes_nothing && !protocol(wire).translate(key, value, &mut own) {
            own.insert(key.clone(), value.clone());
            unknown = unknown.or((!value.is_null()).then(|| format!("`{key}`")));
        }
    }
    let limit = request.max_tokens;
    if wire == Wire::Responses && limit.is_some_and(|limit| limit < responses::SHORTEST_LIMIT) {
        unknown = unknown.or(Some(format!(
            "`max_tokens` under {}",
            responses::SHORTEST_LIMIT
        )));
    }
    (Cow::Owned(own), unknown)
}

/// The place of the last of the system turns that start a conversation.
fn last_system(turns: &[Turn]) -> Option<usize> {
    let leading = turns.iter().take_while(|turn| turn.role == Role::System);
    leading.count().checked_sub(1)
}

/// Sets a field of the object `outer`, unless `fields` already says something of it.
fn fill(fields: &mut JsonMap, outer: &str, inner: &str, value: Value) {
    if let Value::Object(outer) = fields.entry(outer).or_insert(JsonMap::new().into()) {
        outer.entry(inner).or_insert(value);
    }
}

/// Sets `key`, and keeps what was filled into it earlier.
fn pass(own: &mut JsonMap, key: &str, value: &Value) {
    match (own.get_mut(key), value) {
        (Some(Value::Object(known)), Value::Object(more)) => known.extend(more.clone()),
        _ => drop(own.insert(key.to_owned(), value.clone())),
    }
}

/// Whether `tools` are in the shape of chat completions.
fn are_chat_tools(tools: &Value) -> bool {
    let mut tools = tools.as_array().into_iter().flatten();
    tools.any(|tool| tool.get("function").is_some())
}

fn arguments_text(call: &ToolCall) -> String {
    serde_json::to_string(&call.arguments).expect("JSON values serialise")
}
