//! A request's body, written once and straight from the borrowed history.

mod quirks;
mod turns;

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use quirks::{Quirk, Quirks};
use turns::Turn;

use super::dialect::{Offer, Syntax};
use super::{echo, names, simplify};
use crate::data::digest::write_json;
use crate::data::message::{ChatRequest, JsonMap, Role, ToolCall, ToolChoice};
use crate::data::tool::Tool;

/// What an image counts as when tokens are estimated from bytes.
const IMAGE_AS_TEXT: usize = 4000;

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub request: &'a ChatRequest,
    pub offer: Offer<'a>,
    pub syntax: &'a dyn Syntax,
    pub model: Option<&'a str>,
    pub endpoint: &'a str,
    pub temperature: Option<f64>,
    pub quirks: Quirks,
}

pub struct Body {
    pub json: Vec<u8>,
    /// Its size, had each image been text of as many tokens.
    pub text_bytes: usize,
}

impl<'a> Plan<'a> {
    /// The tools in the request's own field.
    pub fn listed_tools(&self) -> &'a [Arc<Tool>] {
        match self.request.tool_choice {
            _ if self.syntax.prompted().is_some() => &[],
            // Some endpoints refuse a history with calls unless the tools come too.
            Some(ToolChoice::None) => &self.request.tools,
            _ => self.offer.tools,
        }
    }

    /// Holding the answer to a schema would leave a model no way to call a tool.
    pub fn response_format(&self) -> Option<&'a Value> {
        let usable = self.offer.tools.is_empty() && !self.quirks.has(Quirk::NoResponseFormat);
        self.request.schema.as_ref().filter(|_| usable)
    }

    pub fn names_its_choice(&self) -> bool {
        matches!(self.request.tool_choice, Some(ToolChoice::Named(_)))
            && !self.listed_tools().is_empty()
            && !self.quirks.has(Quirk::NoNamedChoice)
    }

    pub fn body(&self) -> Body {
        let turns = turns::turns(self);
        let tools: Vec<&RawValue> = self
            .listed_tools()
            .iter()
            .map(|t| simplify::entry(t))
            .collect();
        let images = || turns.iter().flat_map(|turn| &turn.images);
        let image_bytes: usize = images().map(|(_, data)| data.len()).sum();
        let text_bytes: usize = turns.iter().map(|turn| turn.text.len() + 256).sum();
        let tool_bytes: usize = tools.iter().map(|tool| tool.get().len() + 1).sum();
        let mut json = Vec::with_capacity(256 + text_bytes * 17 / 16 + image_bytes + tool_bytes);

        let (request, has) = (self.request, |quirk| self.quirks.has(quirk));
        let mut body = Object::open(&mut json, Some(&request.extra));
        body.optional("model", self.model);
        if let Some(out) = body.key("messages") {
            list(out, &turns, |out, turn| self.message(out, turn));
        }
        if !tools.is_empty() {
            body.field("tools", &tools);
            body.optional("tool_choice", self.tool_choice());
        }
        let temperature = self.temperature.filter(|_| !has(Quirk::NoTemperature));
        body.optional("temperature", temperature);
        match has(Quirk::MaxCompletionTokens) {
            true => body.optional("max_completion_tokens", request.max_tokens),
            false => body.optional("max_tokens", request.max_tokens),
        }
        if let Some(schema) = self.response_format() {
            let named = json!({ "name": "answer", "schema": schema });
            let format = json!({ "type": "json_schema", "json_schema": named });
            body.field("response_format", &format);
        }
        let streams = request.extra.get("stream").is_none_or(|on| *on == true);
        if streams && !has(Quirk::NoStream) {
            body.field("stream", &true);
            if !has(Quirk::NoStreamOptions) {
                body.raw("stream_options", r#"{"include_usage":true}"#);
            }
        }
        body.close();
        Body {
            text_bytes: json.len().saturating_sub(image_bytes) + images().count() * IMAGE_AS_TEXT,
            json,
        }
    }

    fn tool_choice(&self) -> Option<Value> {
        Some(match self.request.tool_choice.as_ref()? {
            ToolChoice::Named(name) if self.names_its_choice() => {
                json!({ "type": "function", "function": { "name": names::on_wire(name) } })
            }
            ToolChoice::Named(_) | ToolChoice::Required => "required".into(),
            ToolChoice::Auto => "auto".into(),
            ToolChoice::None => "none".into(),
        })
    }

    fn message(&self, out: &mut Vec<u8>, turn: &Turn) {
        let mut message = Object::open(out, None);
        message.field("role", &turn.role);
        let said = turn.source.filter(|_| turn.role == Role::Assistant);
        let calls = said.map_or(&[][..], |said| &said.tool_calls);
        if turn.images.is_empty() {
            let is_null = turn.text.is_empty() && !calls.is_empty();
            message.field("content", &(!is_null).then_some(&turn.text));
        } else if let Some(out) = message.key("content") {
            let text = (!turn.text.is_empty()).then_some(Part::Text { text: &turn.text });
            let images = turn.images.iter().map(|(mime_type, data)| Part::ImageUrl {
                image_url: DataUrl {
                    url: format!("data:{mime_type};base64,{data}"),
                },
            });
            list(out, text.into_iter().chain(images), |out, part| {
                write_json(&part, out)
            });
        }
        if let Some(result) = turn.source.filter(|_| turn.role == Role::Tool) {
            message.optional("tool_call_id", result.tool_call_id.as_ref());
        }
        if let Some(said) = said {
            let echo = echo::for_endpoint(said, self.endpoint);
            let is_ours = echo["reasoning_content"] == true;
            let reasoning = said.reasoning.as_deref().filter(|_| is_ours);
            // With tools, DeepSeek wants the reasoning of earlier answers too.
            let is_wanted = !calls.is_empty() || !self.listed_tools().is_empty();
            if self.quirks.has(Quirk::AlwaysReasoning) {
                message.field("reasoning_content", &reasoning.unwrap_or_default());
            } else if is_wanted && !self.quirks.has(Quirk::NoReasoning) {
                message.optional("reasoning_content", reasoning);
            }
            message.optional("reasoning_details", echo.get("reasoning_details"));
            message.optional("extra_content", echo.get("extra_content"));
            if !calls.is_empty()
                && let Some(out) = message.key("tool_calls")
            {
                list(out, calls, |out, call| write_call(out, call, echo));
            }
        }
        message.close();
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: DataUrl },
}

#[derive(Serialize)]
struct DataUrl {
    url: String,
}

fn write_call(out: &mut Vec<u8>, call: &ToolCall, echo: &Value) {
    #[derive(Serialize)]
    struct Function<'a> {
        name: &'a str,
        arguments: &'a str,
    }
    let function = Function {
        name: &names::on_wire(&call.name),
        arguments: &serde_json::to_string(&call.arguments).expect("JSON values serialise"),
    };
    let mut object = Object::open(out, None);
    object.field("id", &call.id);
    object.raw("type", r#""function""#);
    object.field("function", &function);
    object.optional("extra_content", echo["calls"].get(&call.id));
    object.close();
}

fn list<T>(out: &mut Vec<u8>, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Vec<u8>, T)) {
    out.push(b'[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(b']');
}

/// A JSON object being written. The script's `extra` fields replace ours, or remove them if null.
struct Object<'a> {
    out: &'a mut Vec<u8>,
    extra: Option<&'a JsonMap>,
    is_empty: bool,
}

impl<'a> Object<'a> {
    fn open(out: &'a mut Vec<u8>, extra: Option<&'a JsonMap>) -> Self {
        out.push(b'{');
        Self {
            out,
            extra,
            is_empty: true,
        }
    }

    /// Where to write the field's value, unless `extra` has that field.
    fn key(&mut self, key: &str) -> Option<&mut Vec<u8>> {
        if self.extra.is_some_and(|extra| extra.contains_key(key)) {
            return None;
        }
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        write_json(&key, self.out);
        self.out.push(b':');
        Some(self.out)
    }

    fn field(&mut self, key: &str, value: &impl Serialize) {
        if let Some(out) = self.key(key) {
            write_json(value, out);
        }
    }

    fn optional(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.field(key, &value);
        }
    }

    fn raw(&mut self, key: &str, json: &str) {
        if let Some(out) = self.key(key) {
            out.extend_from_slice(json.as_bytes());
        }
    }

    fn close(mut self) {
        for (key, value) in self.extra.take().into_iter().flatten() {
            self.optional(key, Some(value).filter(|value| !value.is_null()));
        }
        self.out.push(b'}');
    }
}
