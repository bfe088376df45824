//! The bundled scripts and the manual's examples, on real servers. The scripts' own branches are tested
//! by the `_test.rhai` files beside them.

mod agent;
mod dialects;
mod history;
mod manual;
mod person;
mod structured;
mod testing;

use serde_json::{Value, json};

use crate::support::model::MockModel;
use crate::support::{Project, repository};

pub const AGENT: &str = "scripts/agent.rhai";

fn bundled(model: &MockModel, server: Value) -> Project {
    Project::new()
        .with_bundled_scripts()
        .model(model)
        .config(json!({ "mcpServers": { "main": server } }))
}

fn script_names() -> impl Iterator<Item = String> {
    let entries = std::fs::read_dir(repository("scripts")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".rhai") && !name.ends_with("_test.rhai"))
}

/// The text of each message of one role in a request.
pub fn said(request: &Value, role: &str) -> Vec<String> {
    let messages = request["messages"].as_array().unwrap().iter();
    let text = |content: &Value| content.as_str().map_or(content.to_string(), str::to_owned);
    messages
        .filter(|message| message["role"] == role)
        .map(|message| text(&message["content"]))
        .collect()
}

fn offered(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().into_iter().flatten();
    tools
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}
