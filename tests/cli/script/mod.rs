//! The language, its files and its limits, and `mcp-run check`.

mod check;
mod code_mode;
mod editors;
mod files;
mod habits;
mod joins;
mod language;
mod library;
mod limits;
mod manual;
mod messages;
mod numbers;
mod parallel;
mod reload;
mod replies;
mod sandbox;
mod skills;
mod values;

use serde_json::{Value, json};

use crate::support::servers::ledger;
use crate::support::{Project, Ran};

/// The value of a script that must draw no warning.
#[track_caller]
fn value_in(project: &Project) -> Value {
    let ran = project.run(&["main.rhai", "--json", "--quiet"]);
    assert_eq!(ran.stderr, "");
    ran.json()
}

#[track_caller]
fn value_of(source: &str) -> Value {
    value_in(&Project::script(source))
}

#[track_caller]
fn failure_of(source: &str) -> Ran {
    Project::script(source).run(&["main.rhai"]).exits(1)
}

/// A project whose server writes each call to the file `log`.
fn with_ledger(source: &str) -> Project {
    Project::script(source).config(json!({ "mcpServers": { "ledger": ledger("log") } }))
}
