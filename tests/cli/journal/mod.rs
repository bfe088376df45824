//! Replay, resume, budgets, recordings and the store.

mod budgets;
mod configuration;
mod consent;
mod crashes;
mod formats;
mod manual;
mod outages;
mod recordings;
mod replies;
mod resuming;
mod runs;
mod secrets;
mod spans;
mod storage;
mod turns;
mod watching;
mod writes;

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::model::{MockModel, text};
use crate::support::servers::{ledger, logged};

fn last_said(request: &Value) -> &str {
    let messages = request["messages"].as_array().unwrap();
    messages.last().unwrap()["content"].as_str().unwrap()
}

/// Answers `x` with `re x`.
fn parrot() -> MockModel {
    MockModel::with(|request| text(&format!("re {}", last_said(request))))
}

fn asked(model: &MockModel) -> Vec<String> {
    model
        .requests()
        .iter()
        .map(|request| last_said(request).to_owned())
        .collect()
}

/// A project with a ledger server that has these further settings.
pub fn with_ledger(script: &str, settings: Value) -> Project {
    let mut server = ledger("log");
    server
        .as_object_mut()
        .unwrap()
        .extend(settings.as_object().unwrap().clone());
    Project::script(script).config(json!({ "mcpServers": { "ledger": server } }))
}

fn project(script: &str, model: &MockModel) -> Project {
    with_ledger(script, json!({})).model(model)
}

/// What the ledger has received, as `tool id` each.
pub fn received(project: &Project) -> Vec<String> {
    let calls = logged(project.path("log"));
    let line = |call: &Value| {
        format!(
            "{} {}",
            call["tool"].as_str().unwrap(),
            call["arguments"]["id"]
        )
    };
    calls.iter().map(line).collect()
}
