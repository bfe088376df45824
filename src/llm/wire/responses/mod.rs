//! OpenAI's Responses. Nothing is stored at the provider, so each request has the whole history.

mod events;

use serde_json::{Value, json};

use super::{Protocol, are_chat_tools, arguments_text, fill, last_system, pass};
use crate::config::models::Wire;
use crate::data::digest::Digest;
use crate::data::message::{JsonMap, Role};
use crate::llm::echo::{self, Part};
use crate::llm::names;
use crate::llm::reply::Reader;
use crate::llm::request::{Choice, List, Object, Plan, Quirk, Turn, describe_tool};

/// The least `max_output_tokens` that OpenAI takes.
pub const SHORTEST_LIMIT: u64 = 16;
/// In a part of a layout, text that the model must see again and that is not in its answer.
const COMMENTARY: &str = "commentary";

#[rustfmt::skip]
const FIELDS: [&str; 26] = [
    "model", "stream", "temperature", "top_p", "service_tier", "metadata", "store", "user",
    "parallel_tool_calls", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention",
    "safety_identifier", "moderation", "background", "context_management", "conversation", "include",
    "input", "instructions", "max_output_tokens", "max_tool_calls", "previous_response_id",
    "reasoning", "text", "truncation",
];

pub struct Responses;

impl Protocol for Responses {
    fn write(&self, plan: &Plan, turns: &[Turn], out: &mut Vec<u8>) -> Option<Digest> {
        let mut extra = plan.extra.clone();
        if let Some(effort) = plan.reasoning() {
            fill(&mut extra, "reasoning", "effort", json!(effort));
        }
        if let Some(schema) = plan.answer_schema() {
            let strict = plan.request.decision.is_some();
            let format = json!({ "type": "json_schema", "name": "answer", "schema": schema, "strict": strict });
            fill(&mut extra, "text", "format", format);
        }
        if plan.caches_only_system() {
            fill(
                &mut extra,
                "prompt_cache_options",
                "mode",
                "explicit".into(),
            );
        }
        let breakpoint = last_system(turns).zip(plan.breakpoint());
        Object::with_extra(out, Some(&extra), |body| {
            body.optional("model", plan.model);
            body.list("input", |items| {
                for (index, turn) in turns.iter().enumerate() {
                    match &breakpoint {
                        Some((place, mark)) if *place == index => items.value(json!({
                            "role": turn.role,
                            "content": [{ "type": "input_text", "text": turn.text, "prompt_cache_breakpoint": mark }],
                        })),
                        _ => input(plan, turn, items),
                    }
                }
            });
            if !plan.listed_tools().is_empty() {
                body.list("tools", |list| {
                    for tool in plan.listed_tools() {
                        list.typed("function", |out| {
                            describe_tool(out, tool, "parameters");
                            // Otherwise the server makes optional arguments required.
                            out.field("strict", false);
                        });
                    }
                });
            }
            body.optional("tool_choice", plan.choice().map(tool_choice));
            body.optional("temperature", plan.temperature());
            let limit = plan.request.max_tokens;
            body.optional(
                "max_output_tokens",
                limit.map(|limit| limit.max(SHORTEST_LIMIT)),
            );
            body.field("store", false);
            let reasoning = !plan.has(Quirk::NoEncryptedReasoning);
            let included = [
                reasoning.then_some("reasoning.encrypted_content"),
                plan.top_logprobs().map(|_| "message.output_text.logprobs"),
            ];
            let included = Vec::from_iter(included.into_iter().flatten());
            body.optional("include", Some(included).filter(|all| !all.is_empty()));
            body.optional("top_logprobs", plan.top_logprobs());
            body.optional("stream", plan.streams().then_some(true));
        });
        None
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(events::Events::default())
    }

    fn translate(&self, key: &str, value: &Value, own: &mut JsonMap) -> bool {
        match key {
            "max_tokens" | "max_completion_tokens" => {
                if value.as_u64().is_some_and(|limit| limit < SHORTEST_LIMIT) {
                    return false;
                }
                pass(own, "max_output_tokens", value);
            }
            "reasoning_effort" => fill(own, "reasoning", "effort", value.clone()),
            "verbosity" => fill(own, "text", "verbosity", value.clone()),
            "response_format" => {
                let mut format = value["json_schema"]
                    .as_object()
                    .cloned()
                    .unwrap_or_default();
                if !format.is_empty() {
                    format.entry("strict").or_insert(false.into());
                }
                format.insert(
                    "type".into(),
                    value.get("type").cloned().unwrap_or("text".into()),
                );
                fill(own, "text", "format", format.into());
            }
            "tool_choice" if value.get("function").is_some() => {
                pass(
                    own,
                    key,
                    &json!({ "type": "function", "name": value["function"]["name"] }),
                );
            }
            "tools" if are_chat_tools(value) => return false,
            "tools" | "tool_choice" => pass(own, key, value),
            _ if FIELDS.contains(&key) => pass(own, key, value),
            _ => return false,
        }
        true
    }
}

fn tool_choice(choice: Choice) -> Value {
    match choice {
        Choice::Auto => "auto".into(),
        Choice::None => "none".into(),
        Choice::Any => "required".into(),
        Choice::Named(name) => json!({ "type": "function", "name": names::on_wire(name) }),
    }
}

fn input(plan: &Plan, turn: &Turn, items: &mut List) {
    match turn.role {
        Role::Assistant => output(plan, turn, items),
        Role::Tool => items.typed("function_call_output", |item| {
            item.optional("call_id", turn.ids.first());
            content("output", turn, item);
        }),
        Role::System | Role::User => items.object(|item| {
            item.field("role", turn.role);
            content("content", turn, item);
        }),
    }
}

fn content(key: &str, turn: &Turn, item: &mut Object) {
    if turn.media.is_empty() {
        return item.field(key, &turn.text);
    }
    item.list(key, |parts| {
        if !turn.text.is_empty() {
            parts.typed("input_text", |part| part.field("text", &turn.text));
        }
        for media in &turn.media {
            match media.is_pdf() {
                true => parts.typed("input_file", |part| {
                    part.field("filename", media.file_name());
                    part.field("file_data", media.data_url());
                }),
                false => parts.typed("input_image", |part| {
                    part.field("image_url", media.data_url());
                    part.field("detail", "auto");
                }),
            }
        }
    });
}

/// An earlier reply's items. Those that follow reasoning are known to the server by their ids.
fn output(plan: &Plan, turn: &Turn, items: &mut List) {
    let echo = turn.source.map_or(&Value::Null, |said| plan.echo(said));
    for part in echo::parts(&turn.text, turn.calls(), &echo[Wire::Responses.name()]) {
        let part = match part {
            Part::Opaque(place) if let Some(text) = place[COMMENTARY].as_str() => {
                Part::Text(text, place)
            }
            part => part,
        };
        match part {
            Part::Opaque(item) => items.value(item),
            Part::Text(text, place) => items.typed("message", |item| {
                item.field("role", "assistant");
                item.optional("phase", place.get("phase"));
                let Some(id) = place.get("id") else {
                    return item.field("content", text);
                };
                item.field("id", id);
                item.field("status", "completed");
                let part = json!({ "type": "output_text", "text": text, "annotations": [], "logprobs": [] });
                item.field("content", [part]);
            }),
            Part::Call(index, call, place) => items.typed("function_call", |item| {
                item.optional("id", place.get("id"));
                item.field("call_id", &turn.ids[index]);
                item.field("name", names::on_wire(&call.name));
                item.field("arguments", arguments_text(call));
            }),
        }
    }
}
