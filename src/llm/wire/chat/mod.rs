//! OpenAI's chat completions, which nearly every endpoint has.

mod events;

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{Protocol, fill, last_system};
use crate::data::digest::Digest;
use crate::data::message::{JsonMap, Message, Role};
use crate::llm::names;
use crate::llm::reply::Reader;
use crate::llm::request::{Choice, List, Object, Plan, Quirk, Turn, describe_tool};

/// What Gemini takes in place of the signature that another model's call cannot have.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub struct Chat;

impl Protocol for Chat {
    fn write(&self, plan: &Plan, turns: &[Turn], out: &mut Vec<u8>) -> Option<Digest> {
        // OpenRouter names Claude so, and caches it only where it is told to.
        let is_claude = plan
            .origin
            .model
            .trim_start_matches('~')
            .starts_with("anthropic/");
        let mark = is_claude.then(|| plan.cache_mark()).flatten();
        let system_mark = (mark.clone().map(|mark| ("cache_control", mark)))
            .or_else(|| Some(("prompt_cache_breakpoint", plan.breakpoint()?)));
        let (last_system, mut extra) = (last_system(turns), Cow::Borrowed(plan.extra));
        if plan.caches_only_system() {
            fill(
                extra.to_mut(),
                "prompt_cache_options",
                "mode",
                "explicit".into(),
            );
        }
        Object::with_extra(out, Some(&extra), |body| {
            body.optional("model", plan.model);
            body.list("messages", |list| {
                for (index, turn) in turns.iter().enumerate() {
                    let mark = system_mark.as_ref().filter(|_| Some(index) == last_system);
                    list.object(|out| message(plan, turn, mark, out));
                }
            });
            if !plan.listed_tools().is_empty() {
                body.list("tools", |list| {
                    for tool in plan.listed_tools() {
                        list.typed("function", |entry| {
                            entry.object("function", |out| describe_tool(out, tool, "parameters"));
                        });
                    }
                });
            }
            body.optional("tool_choice", plan.choice().map(tool_choice));
            body.optional("temperature", plan.temperature());
            match plan.has(Quirk::MaxCompletionTokens) {
                true => body.optional("max_completion_tokens", plan.request.max_tokens),
                false => body.optional("max_tokens", plan.request.max_tokens),
            }
            body.optional("reasoning_effort", plan.reasoning());
            if let Some(schema) = plan.answer_schema() {
                let mut named = json!({ "name": "answer", "schema": schema });
                if plan.request.decision.is_some() {
                    named["strict"] = true.into();
                }
                body.field(
                    "response_format",
                    json!({ "type": "json_schema", "json_schema": named }),
                );
            }
            if let Some(count) = plan.top_logprobs() {
                body.field("logprobs", true);
                body.field("top_logprobs", count);
            }
            let marks_request = plan.may_go_on && !plan.has(Quirk::NoRequestCacheMark);
            body.optional("cache_control", mark.as_ref().filter(|_| marks_request));
            if plan.streams() {
                body.field("stream", true);
                if !plan.has(Quirk::NoStreamOptions) {
                    body.object("stream_options", |options| {
                        options.field("include_usage", true)
                    });
                }
            }
        });
        None
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(events::Events::default())
    }

    fn translate(&self, _: &str, _: &Value, _: &mut JsonMap) -> bool {
        false
    }
}

fn tool_choice(choice: Choice) -> Value {
    match choice {
        Choice::Auto => "auto".into(),
        Choice::None => "none".into(),
        Choice::Any => "required".into(),
        Choice::Named(name) => {
            json!({ "type": "function", "function": { "name": names::on_wire(name) } })
        }
    }
}

fn message(plan: &Plan, turn: &Turn, cache_mark: Option<&(&str, Value)>, out: &mut Object) {
    out.field("role", turn.role);
    let said = turn.source.filter(|_| turn.role == Role::Assistant);
    let echo = said.map_or(&Value::Null, |said| plan.echo(said));
    let thinking = echo["thinking"]
        .as_array()
        .filter(|_| !plan.has(Quirk::NoReasoning));
    if turn.media.is_empty() && thinking.is_none() && cache_mark.is_none() {
        let is_null = turn.text.is_empty() && !turn.calls().is_empty();
        out.field("content", (!is_null).then_some(&turn.text));
    } else {
        out.list("content", |parts| {
            thinking
                .into_iter()
                .flatten()
                .for_each(|thought| parts.value(thought));
            content(turn, parts);
            if let Some((key, mark)) = cache_mark {
                parts.amend_last(key, mark);
            }
        });
    }
    if turn.role == Role::Tool {
        out.optional("tool_call_id", turn.ids.first());
    }
    if let Some(said) = said {
        reasoning(plan, said, echo, out);
    }
    if !turn.calls().is_empty() {
        out.list("tool_calls", |list| calls(plan, turn, echo, list));
    }
}

fn content(turn: &Turn, parts: &mut List) {
    if !turn.text.is_empty() {
        parts.typed("text", |part| part.field("text", &turn.text));
    }
    for media in &turn.media {
        match media.is_pdf() {
            true => parts.typed("file", |part| {
                part.object("file", |file| {
                    file.field("filename", media.file_name());
                    file.field("file_data", media.data_url());
                });
            }),
            false => parts.typed("image_url", |part| {
                part.object("image_url", |image| image.field("url", media.data_url()));
            }),
        }
    }
}

fn reasoning(plan: &Plan, said: &Message, echo: &Value, out: &mut Object) {
    let came_in = |field: &str| said.reasoning.as_deref().filter(|_| echo[field] == true);
    // With tools, DeepSeek wants the reasoning of earlier answers too.
    let is_wanted = !said.tool_calls.is_empty() || !plan.listed_tools().is_empty();
    if plan.has(Quirk::AlwaysReasoning) {
        out.field(
            "reasoning_content",
            came_in("reasoning_content").unwrap_or_default(),
        );
    } else if is_wanted && !plan.has(Quirk::NoReasoning) {
        out.optional("reasoning_content", came_in("reasoning_content"));
        out.optional("reasoning", came_in("reasoning"));
    }
    out.optional("reasoning_details", echo.get("reasoning_details"));
    out.optional("extra_content", echo.get("extra_content"));
}

fn calls(plan: &Plan, turn: &Turn, echo: &Value, list: &mut List) {
    for (index, (call, id)) in turn.calls().iter().zip(&turn.ids).enumerate() {
        list.object(|out| {
            out.field("id", id);
            out.field("type", "function");
            out.object("function", |function| {
                function.field("name", names::on_wire(&call.name));
                function.field("arguments", super::arguments_text(call));
            });
            match echo["calls"].get(&call.id) {
                None if index == 0 && plan.has(Quirk::SignedCalls) => {
                    out.field(
                        "extra_content",
                        json!({ "google": { "thought_signature": NO_SIGNATURE } }),
                    );
                }
                signature => out.optional("extra_content", signature),
            }
        });
    }
}
