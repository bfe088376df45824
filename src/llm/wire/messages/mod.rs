//! Anthropic's Messages.

mod conversation;
mod events;
mod strict;

use serde_json::{Value, json};

use super::{Protocol, are_chat_tools, fill, pass};
use crate::data::digest::Digest;
use crate::data::message::{JsonMap, Role};
use crate::data::request::Reasoning;
use crate::llm::names;
use crate::llm::reply::Reader;
use crate::llm::request::{Choice, Object, Plan, Quirk, Turn, describe_tool};
use conversation::Prefix;

/// The request must state a limit, and thinking counts against it. These are for a script that
/// states none: every Claude takes the first, and other makers' models the second.
const CLAUDE_LIMIT: u64 = 32_000;
const OTHER_LIMIT: u64 = 8192;
const LEAST_BUDGET: u64 = 1024;

#[rustfmt::skip]
const FIELDS: [&str; 16] = [
    "model", "stream", "temperature", "top_p", "top_k", "max_tokens", "stop_sequences", "system",
    "thinking", "output_config", "cache_control", "container", "inference_geo", "speed",
    "context_management", "mcp_servers",
];

pub struct Messages;

impl Protocol for Messages {
    fn write(&self, plan: &Plan, turns: &[Turn], out: &mut Vec<u8>) -> Option<Digest> {
        let (extra, mark) = (settings(plan), plan.cache_mark());
        let is_system = |turn: &&Turn| turn.role == Role::System && !turn.text.trim().is_empty();
        let system: Vec<&str> = turns
            .iter()
            .filter(is_system)
            .map(|turn| &*turn.text)
            .collect();
        let mut prefix = Prefix::of(&system, plan);
        Object::with_extra(out, Some(&extra), |body| {
            body.optional("model", plan.model);
            body.field("max_tokens", max_tokens(plan));
            // The tools come before the system prompt in the cache, so one mark holds both.
            if !plan.listed_tools().is_empty() {
                body.list("tools", |list| {
                    for tool in plan.listed_tools() {
                        list.object(|out| describe_tool(out, tool, "input_schema"));
                    }
                    if let Some(mark) = mark.as_ref().filter(|_| system.is_empty()) {
                        list.amend_last("cache_control", mark);
                    }
                });
            }
            if !system.is_empty() {
                body.list("system", |blocks| {
                    for text in &system {
                        blocks.typed("text", |block| block.field("text", text));
                    }
                    if let Some(mark) = &mark {
                        blocks.amend_last("cache_control", mark);
                    }
                });
            }
            body.list("messages", |list| {
                conversation::write(plan, turns, mark.as_ref(), &mut prefix, list);
            });
            // Anthropic's range ends at 1, and its chat completions take more as 1 too.
            body.optional(
                "temperature",
                plan.temperature().map(|degree| degree.min(1.0)),
            );
            let marks_request = plan.may_go_on && !plan.has(Quirk::NoRequestCacheMark);
            body.optional("cache_control", mark.as_ref().filter(|_| marks_request));
            body.optional("stream", plan.streams().then_some(true));
        });
        Some(prefix.digest())
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(events::Events::default())
    }

    fn translate(&self, key: &str, value: &Value, own: &mut JsonMap) -> bool {
        let only_has = |key| {
            value
                .as_object()
                .is_some_and(|all| all.keys().all(|it| it == key))
        };
        match key {
            "max_completion_tokens" => pass(own, "max_tokens", value),
            "stop" if value.is_string() => pass(own, "stop_sequences", &json!([value])),
            "stop" => pass(own, "stop_sequences", value),
            "user" => fill(own, "metadata", "user_id", value.clone()),
            // These two are worded in `settings`, where the rest of the request is known.
            "reasoning_effort" | "parallel_tool_calls" => pass(own, key, value),
            "metadata" if only_has("user_id") => pass(own, key, value),
            "service_tier" if *value == "auto" || *value == "standard_only" => {
                pass(own, key, value)
            }
            "tool_choice" if value.is_object() && value.get("function").is_none() => {
                pass(own, key, value);
            }
            "tools" if !are_chat_tools(value) => pass(own, key, value),
            _ if FIELDS.contains(&key) => pass(own, key, value),
            _ => return false,
        }
        true
    }
}

fn max_tokens(plan: &Plan) -> u64 {
    let by_name = if plan.origin.model.contains("claude") {
        CLAUDE_LIMIT
    } else {
        OTHER_LIMIT
    };
    let usual = plan
        .longest_reply
        .map_or(by_name, |longest| longest.min(2 * CLAUDE_LIMIT));
    let given = plan.extra.get("max_tokens").and_then(Value::as_u64);
    given.or(plan.request.max_tokens).unwrap_or(usual)
}

/// `extra`, with our own settings filled into the objects that it may share with them.
fn settings(plan: &Plan) -> JsonMap {
    let mut settings = plan.extra.clone();
    // The mark is written where it belongs, and the limit cannot be left out.
    settings.shift_remove("cache_control");
    settings.shift_remove("max_tokens");
    let effort = settings.shift_remove("reasoning_effort");
    let is_serial = settings.shift_remove("parallel_tool_calls") == Some(false.into());

    let effort = effort.as_ref().and_then(Value::as_str);
    if let Some(effort) = effort.or(plan.reasoning().map(|it| Reasoning::NAMES[it as usize]))
        && !settings.contains_key("thinking")
    {
        think(plan, effort, &mut settings);
    }
    if let Some(schema) = plan.answer_schema() {
        let format = json!({ "type": "json_schema", "schema": strict::schema(schema) });
        fill(&mut settings, "output_config", "format", format);
    }
    let serial_choice = (is_serial && !plan.listed_tools().is_empty()).then_some(Choice::Auto);
    if let Some(choice) = plan.choice().or(serial_choice) {
        settings
            .entry("tool_choice")
            .or_insert_with(|| match choice {
                Choice::Auto => json!({ "type": "auto" }),
                Choice::None => json!({ "type": "none" }),
                Choice::Any => json!({ "type": "any" }),
                Choice::Named(name) => json!({ "type": "tool", "name": names::on_wire(name) }),
            });
        if is_serial && choice != Choice::None {
            fill(
                &mut settings,
                "tool_choice",
                "disable_parallel_tool_use",
                true.into(),
            );
        }
    }
    settings
}

fn think(plan: &Plan, effort: &str, settings: &mut JsonMap) {
    let effort = if effort == "minimal" { "low" } else { effort };
    let thinking = match effort {
        "none" => json!({ "type": "disabled" }),
        _ if plan.has(Quirk::ThinkingBudget) && !plan.has(Quirk::AlwaysThinks) => {
            let budget = match effort {
                "low" => 2048,
                "medium" => 8192,
                _ => 24_576,
            };
            let budget = budget.min(max_tokens(plan) * 3 / 4).max(LEAST_BUDGET);
            json!({ "type": "enabled", "budget_tokens": budget })
        }
        _ => {
            fill(settings, "output_config", "effort", effort.into());
            json!({ "type": "adaptive" })
        }
    };
    settings.insert("thinking".into(), thinking);
}
