//! The parts of a chat completions request that the local model obeys.

use serde::Deserialize;
use serde_json::{Value, json};

use super::bad_request;
use crate::data::error::{Kind, Result};

/// A small model can repeat itself until its context is full, which would take many minutes.
const DEFAULT_MAX_TOKENS: usize = 2048;

#[derive(Deserialize)]
pub struct Request {
    pub messages: Vec<Value>,
    #[serde(default)]
    pub tools: Vec<Value>,
    #[serde(default)]
    tool_choice: Value,
    parallel_tool_calls: Option<bool>,
    #[serde(default)]
    response_format: Value,
    #[serde(alias = "max_completion_tokens")]
    max_tokens: Option<usize>,
    pub temperature: Option<f32>,
    pub seed: Option<u64>,
}

impl Request {
    pub fn parse(body: Value) -> Result<Self> {
        let mut request: Self = serde_json::from_value(body)
            .map_err(|cause| refusal(format!("cannot read the request: {cause}")))?;
        if request.messages.is_empty() || !request.messages.iter().all(Value::is_object) {
            return Err(refusal("needs one or more messages"));
        }
        for message in &mut request.messages {
            message["content"] = text_of(message["content"].take())?.into();
            unquote_arguments(message);
        }
        if request.must_call() && request.callable().next().is_none() {
            return Err(refusal(
                "was not offered the tool that `tool_choice` asks for",
            ));
        }
        if let Some(schema) = request.schema() {
            request.show_schema(&schema);
        }
        Ok(request)
    }

    pub fn max_tokens(&self) -> usize {
        self.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS)
    }

    pub fn schema(&self) -> Option<Value> {
        match self.response_format["type"].as_str()? {
            "json_schema" => self.response_format["json_schema"].get("schema").cloned(),
            "json_object" => Some(json!({"type": "object"})),
            _ => None,
        }
    }

    /// The name and the parameters of each tool that `tool_choice` allows.
    pub fn callable(&self) -> impl Iterator<Item = (&str, &Value)> {
        let named = self.tool_choice["function"]["name"].as_str();
        self.tools
            .iter()
            .map(|tool| &tool["function"])
            .filter_map(|function| Some((function["name"].as_str()?, &function["parameters"])))
            .filter(move |(name, _)| self.tool_choice != "none" && named.is_none_or(|n| n == *name))
    }

    pub fn must_call(&self) -> bool {
        self.tool_choice == "required" || self.tool_choice.is_object()
    }

    pub fn one_call_at_most(&self) -> bool {
        self.parallel_tool_calls == Some(false) || self.tool_choice.is_object()
    }

    /// A grammar cannot tell the model what a field means, so the schema is put to it too, unless
    /// its last answer already is an example. It goes last, which leaves the cached prefix whole.
    fn show_schema(&mut self, schema: &Value) {
        let last_answer = self.messages.iter().rfind(|m| m["role"] == "assistant");
        let has_example = last_answer
            .and_then(|answer| answer["content"].as_str())
            .is_some_and(|text| matches!(serde_json::from_str(text), Ok(Value::Object(_))));
        let question = self.messages.iter_mut().rfind(|m| m["role"] == "user");
        if !has_example && let Some(Value::String(text)) = question.map(|m| &mut m["content"]) {
            text.push_str(&format!(
                "\n\nAnswer in JSON that fits this schema: {schema}"
            ));
        }
    }
}

fn refusal(why: impl std::fmt::Display) -> crate::data::error::Error {
    bad_request(Kind::Model, format!("the local model {why}"))
}

fn text_of(content: Value) -> Result<String> {
    match content {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text),
        Value::Array(parts) => {
            let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
            texts.map(|texts| texts.join("\n")).ok_or_else(|| {
                refusal("reads text only, and was sent an image or a file")
                    .with_hint("name a model that can see images with --model")
            })
        }
        other => Ok(other.to_string()),
    }
}

/// Chat templates take a call's arguments as an object, and then write them as the model did.
fn unquote_arguments(message: &mut Value) {
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
    for call in calls.into_iter().flatten() {
        if let Some(arguments) = call.pointer_mut("/function/arguments")
            && let Some(Ok(parsed)) = arguments.as_str().map(serde_json::from_str)
        {
            *arguments = parsed;
        }
    }
}
