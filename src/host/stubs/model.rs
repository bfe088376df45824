//! The stubs `model` and `embed`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Stubs;
use crate::builtin;
use crate::data::decision::{Chosen, Menu};
use crate::data::effect::{json_of, plain};
use crate::data::error::{Kind, Result};
use crate::data::message::{Message, Reply, Role, ToolCall, Usage};
use crate::data::request::ChatRequest;
use crate::llm::fill_data;

/// A reply that says more than its text.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FullReply {
    content: Value,
    tool_calls: Vec<Value>,
    reasoning: Option<String>,
    usage: Usage,
    finish_reason: Option<String>,
}

const REPLY: &str = "text, data for a schema, or #{ content, tool_calls, usage, finish_reason }";
const TOOL_CALL: &str = "each of its `tool_calls` as #{ name, arguments }";

impl Stubs {
    /// The stub gives the model's last word, so an answer that misfits the schema is not asked for again.
    pub(super) async fn chat(&self, request: &ChatRequest) -> Result<Value> {
        let stub = self.require(self.model.as_ref(), "llm.chat", r#"model: |request| "…""#)?;
        let mut asked = json_of(request);
        let tools = request.tools.iter().map(|tool| {
            json!({ "name": tool.name, "description": tool.description, "input_schema": tool.input_schema })
        });
        asked["tools"] = tools.collect();
        let asked = self.note("llm.chat", asked);
        let number = self.calls.lock().len();
        let given = stub.respond(asked, Kind::Model).await?;

        let has = |field| given.get(field).is_some();
        let is_full =
            has("tool_calls") || has("finish_reason") || request.schema.is_none() && has("content");
        let full = match &given {
            Value::Null => return Err(stub.misfit(REPLY, &given)),
            _ if is_full => {
                FullReply::deserialize(&given).map_err(|_| stub.misfit(REPLY, &given))?
            }
            content => FullReply {
                content: content.clone(),
                ..FullReply::default()
            },
        };
        let mut message = match &full.content {
            Value::Null => Message::new(Role::Assistant, ""),
            content => Message::new(Role::Assistant, plain(content)),
        };
        message.reasoning = full.reasoning;
        for (index, written) in full.tool_calls.iter().enumerate() {
            let is_plain = has_only(written, &["id", "name", "arguments", "error"]);
            let call = ToolCall::deserialize(written).ok();
            let call = call.filter(|call| is_plain && !call.name.is_empty());
            let mut call = call.ok_or_else(|| stub.misfit(TOOL_CALL, written))?;
            if call.id.is_empty() {
                call.id = format!("call_{number}_{index}");
            }
            call.error = call.error.or(self.not_offered(request, &call.name));
            message.tool_calls.push(call);
        }
        let natural_end = match message.tool_calls.is_empty() {
            true => "stop",
            false => "tool_calls",
        };
        let mut reply = Reply {
            message,
            data: None,
            probabilities: None,
            usage: Usage {
                cached_tokens: full.usage.cached_tokens.or(Some(0)),
                reasoning_tokens: full.usage.reasoning_tokens.or(Some(0)),
                ..full.usage
            },
            finish_reason: full.finish_reason.unwrap_or_else(|| natural_end.into()),
        };
        fill_data(request, &mut reply)?;
        Ok(json_of(&reply))
    }

    /// Why the model may not call that tool. A tool with no stub gets no such error, since the script
    /// might have offered it: running that call fails the test.
    fn not_offered(&self, request: &ChatRequest, name: &str) -> Option<String> {
        let is_built_in = builtin::offered("").iter().any(|tool| tool.name == name);
        let exists = is_built_in || self.tool(None, name).is_ok();
        let is_offered = request.tools.iter().any(|tool| tool.name == name);
        (exists && !is_offered).then(|| format!("there is no tool `{name}`"))
    }

    pub(super) async fn decide(
        &self,
        text: &str,
        menu: &Menu,
        model: Option<&str>,
    ) -> Result<Value> {
        let example = r#"model: |request| "CHOICE""#;
        let stub = self.require(self.model.as_ref(), "llm.decide", example)?;
        let choices = Value::from_iter(menu.names());
        let wanted = format!("one of {choices}, or #{{ choice, probability }}");
        let asked =
            json!({ "text": text, "question": menu.question, "choices": choices, "model": model });
        let given = stub
            .respond(self.note("llm.decide", asked), Kind::Model)
            .await?;
        let decision = match given.is_object() {
            true => given.clone(),
            false => json!({ "choice": given }),
        };
        let is_plain = has_only(&decision, &["choice", "probability", "probabilities"]);
        match Chosen::deserialize(&decision) {
            Ok(chosen) if is_plain && menu.place_of(&chosen.choice).is_some() => Ok(decision),
            _ => Err(stub.misfit(&wanted, &given)),
        }
    }

    pub(super) async fn embeddings(&self, texts: &[String], model: Option<&str>) -> Result<Value> {
        let stub = self.require(self.embed.as_ref(), "llm.embed", "embed: |text| [0.6, 0.8]")?;
        self.note("llm.embed", json!({ "texts": texts, "model": model }));
        let mut vectors = Vec::new();
        for text in texts {
            let given = stub.respond(text.as_str().into(), Kind::Model).await?;
            let vector = Vec::<f64>::deserialize(&given);
            vectors.push(vector.map_err(|_| stub.misfit("an array of numbers", &given))?);
        }
        Ok(json_of(&vectors))
    }
}

/// A misspelt field would otherwise be passed over.
fn has_only(map: &Value, fields: &[&str]) -> bool {
    let mut given = map.as_object().into_iter().flatten();
    given.all(|(name, _)| fields.contains(&name.as_str()))
}
