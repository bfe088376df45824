//! `mcp-run batch`

mod cheap;
mod deferred;
mod flow;
mod folders;
mod halts;
mod identity;
mod input;
mod kills;
mod manual;
mod output;
mod pacing;
mod pruning;
mod random_use;
mod reduce;
mod resume_command;
mod resuming;
mod rows;
mod sheets;
mod threads;
mod types;
mod unattended;

use serde_json::{Value, json};

use crate::support::model::{Answer, MockModel, text};
use crate::support::servers::{ledger, logged};
use crate::support::{Project, Ran};

pub const ASKS_MODEL: &str = "llm.chat(input).content";

pub fn records(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Each record's value, as one JSON array.
pub fn values(lines: &str) -> Value {
    records(lines)
        .iter()
        .map(|record| record["value"].clone())
        .collect()
}

/// The arguments that run `main.rhai` over `file`.
pub fn batch<'a>(file: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["batch", "main.rhai", file], flags].concat()
}

/// Runs a script that gives each row back.
fn echo(file: &str, contents: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    Project::script("input")
        .file(file, contents)
        .run(&batch(file, flags))
}

pub fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

pub fn question(request: &Value) -> &str {
    let messages = request["messages"].as_array().unwrap();
    messages.last().unwrap()["content"].as_str().unwrap()
}

pub fn shout(request: &Value) -> Answer {
    text(&question(request).to_uppercase())
}

/// What the model has been asked, sorted.
pub fn questions(model: &MockModel) -> Vec<String> {
    let requests = model.requests();
    let mut questions: Vec<_> = requests.iter().map(|r| question(r).to_owned()).collect();
    questions.sort();
    questions
}

/// Adds a ledger that logs to `ledger.log`.
pub fn with_ledger(project: Project) -> Project {
    let server = ledger(project.path("ledger.log"));
    project.config(json!({ "mcpServers": { "ledger": server } }))
}

/// Sends each row's `id`, and gives the server's receipt for it.
const SENDS: &str = r#"mcp.call("send", #{ id: input.id, receipt: true }).data.receipt"#;

/// A project that runs [`SENDS`] over three rows.
fn sender() -> Project {
    with_ledger(Project::script(SENDS)).file("rows.csv", "id,note\na,1\nb,2\nc,3\n")
}

/// The ids that the ledger has been sent, sorted and joined.
pub fn sent(project: &Project) -> String {
    let calls = logged(project.path("ledger.log"));
    let sends = calls.iter().filter(|call| call["tool"] == "send");
    let mut ids = Vec::from_iter(sends.map(|call| call["arguments"]["id"].as_str().unwrap()));
    ids.sort_unstable();
    ids.concat()
}

fn assert_no_warning(ran: Ran) {
    assert!(
        ran.code == Some(0) && !ran.stderr.contains("warning"),
        "{ran}"
    );
}
