//! Runs the exchanges in `data/`. Each case is one `llm.chat` against a mock:
//!
//! - `messages`, `options`: what the script asks. `tools` lists names from `data/tools.json`, or tools.
//! - `answers`: what the endpoint sends, in order. All must be asked for.
//! - `reply` or `error`, `requests` (bodies), `stderr`: what must come of it.
//!
//! `support::expected` says how expected values are matched.

use serde_json::{Value, json};

use crate::support::expected::fits;
use crate::support::model::{Answer, MockModel, body, deltas, event, sse, text};
use crate::support::{Project, repository};

const SCRIPT: &str = r#"
    let asked = parse_json(input);
    let outcome = #{};
    try {
        outcome.reply = llm.chat(asked.messages, asked.options);
    } catch (error) {
        outcome.error = error;
    }
    outcome
"#;

fn data(file: &str) -> Value {
    let path = repository(&format!("tests/cli/models/data/{file}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn text_or_json(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), str::to_owned)
}

fn answer(given: &Value) -> Answer {
    let list = |key: &str| given[key].as_array().cloned();
    let finish = given["finish"].as_str().unwrap_or("stop");
    let mut answer = if let Some(content) = given.as_str() {
        text(content)
    } else if let Some(pieces) = list("content") {
        deltas(pieces.iter().map(|text| json!({ "content": text })), finish)
    } else if let Some(calls) = list("calls") {
        deltas(
            calls.iter().map(|call| json!({ "tool_calls": [call] })),
            finish,
        )
    } else if let Some(list) = list("deltas") {
        deltas(list, finish)
    } else if let Some(events) = list("events") {
        sse(events.iter().map(|data| event(text_or_json(data))))
    } else if let Some(pieces) = list("bytes") {
        sse(pieces.iter().map(text_or_json))
    } else {
        let status = given["status"].as_u64().unwrap() as u16;
        body(status, "application/json", text_or_json(&given["body"]))
    };
    for (name, value) in given["headers"].as_object().into_iter().flatten() {
        answer = answer.header(name, value.as_str().unwrap());
    }
    if let Some(pieces) = given["cut_after"].as_u64() {
        answer = answer.cut_after(pieces as usize);
    }
    answer
}

fn fault(case: &Value, known_tools: &Value, wire: &str) -> Option<String> {
    let answers = case["answers"].as_array().unwrap();
    let model = MockModel::replies(answers.iter().map(answer));
    let mut options = case.get("options").cloned().unwrap_or(json!({}));
    if let Some(tools) = case["tools"].as_array() {
        let resolve = |tool: &Value| {
            tool.as_str()
                .map_or(tool, |name| &known_tools[name])
                .clone()
        };
        options["tools"] = tools.iter().map(resolve).collect();
    }
    let messages = case.get("messages").cloned().unwrap_or(json!("hi"));
    let asked = json!({ "messages": messages, "options": options }).to_string();
    let asked = asked.replace("THIS_ENDPOINT", &model.url());
    let project = Project::script(SCRIPT).config(json!({ "mcpServers": {} }));
    let ran = project
        .model(&model)
        .run(&["main.rhai", "--no-journal", "--wire", wire, &asked]);

    let mut outcome: Value = serde_json::from_str(&ran.stdout).unwrap_or(json!({}));
    outcome["requests"] = model.requests().into();
    outcome["stderr"] = ran.stderr.into();
    let calls = outcome["reply"]["tool_calls"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let ids: std::collections::HashSet<_> = (calls.iter())
        .filter_map(|call| call["id"].as_str().filter(|id| !id.is_empty()))
        .collect();
    let expectations = ["reply", "error", "requests", "stderr"].into_iter();
    let missed =
        expectations.filter(|key| case.get(key).is_some_and(|it| !fits(&outcome[key], it)));
    let mut missed: Vec<_> = missed.collect();
    if ids.len() != calls.len() {
        missed.push("unique ids");
    }
    if model.requests().len() != answers.len() {
        missed.push("the number of requests");
    }
    if outcome["reply"].is_null() != case.get("error").is_some() {
        missed.push("success");
    }
    (!missed.is_empty()).then(|| format!("missed {missed:?} in {outcome}"))
}

fn run(file: &str) {
    run_on("chat", file);
}

fn run_on(wire: &str, file: &str) {
    let (cases, tools) = (data(file), data("tools"));
    let faults: Vec<_> = (cases.as_object().unwrap().iter())
        .filter_map(|(name, case)| Some(format!("{name}: {}", fault(case, &tools, wire)?)))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn loosely_framed_calls() {
    run("calls");
}

#[test]
fn odd_streams_and_reasoning() {
    run("replies");
}

#[test]
fn failures() {
    run("failures");
}

#[test]
fn requests_and_refusals() {
    run("requests");
}

#[test]
fn tool_schemas() {
    run("schemas");
}

#[test]
fn prompt_dialects() {
    run("dialects");
}

#[test]
fn structured_answers() {
    run("structured");
}

#[test]
fn the_wire_responses() {
    run_on("responses", "responses");
}

#[test]
fn the_wire_messages() {
    run_on("messages", "messages");
}
