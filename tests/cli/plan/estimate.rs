//! `--estimate`

use serde_json::{Value, json};

use super::{edit, over_rows, start};
use crate::batch::{question, sent};
use crate::support::Project;
use crate::support::model::{MockModel, text};

const CHAIN: &str = r#"
    let first = llm.chat(`One ${input.id}`).content;
    let other = llm.chat(`Aside ${input.id}`).content;
    llm.chat(`Two ${first}`).content"#;

/// Each call is 1,000 tokens and costs a cent.
fn model() -> MockModel {
    MockModel::with(|request| {
        text(&format!("<{}>", question(request)))
            .usage(0, 1000)
            .cost(0.01)
    })
}

fn estimate(project: &Project) -> Value {
    let report = start(project, &["--estimate", "--json"]).json();
    let cents = report["cost"]
        .as_f64()
        .map(|dollars| (dollars * 100.0).round() as u64);
    json!([
        report["rows"],
        report["rows_with_new_calls"],
        report["writes_to_confirm"],
        cents
    ])
}

#[test]
fn an_edit_costs_its_own_call_and_those_that_quote_the_reply() {
    let model = model();
    let project = over_rows(CHAIN).model(&model);
    start(&project, &[]).exits(0);
    assert_eq!(estimate(&project), json!([3, 0, 0, 0]));
    edit(&project, "main.rhai", "Two", "2nd");
    assert_eq!(estimate(&project), json!([3, 3, 0, 3]));
    edit(&project, "main.rhai", "One", "1st");
    assert_eq!(estimate(&project), json!([3, 3, 0, 6]));
    assert_eq!(model.requests().len(), 9);
    start(&project, &[]).exits(0);
    assert_eq!(model.requests().len(), 9 + 6);
}

#[test]
fn rows_that_have_not_run_cost_what_the_others_did() {
    let model = model();
    let project = over_rows(CHAIN).model(&model);
    assert_eq!(estimate(&project), json!([3, 3, 0, null]));
    start(&project, &["--estimate"])
        .exits(0)
        .stdout_has("Likely cost: unknown")
        .stdout_has("--limit");
    assert!(model.requests().is_empty() && !project.path("out.jsonl").exists());
    start(&project, &["--limit", "1"]).exits(0);
    assert_eq!(estimate(&project), json!([3, 2, 0, 6]));
    start(&project, &["--estimate"])
        .stdout_has("$0.06")
        .stdout_has("cannot know");
}

#[test]
fn it_counts_the_writes_that_would_be_asked_about_and_changes_nothing() {
    let model = model();
    let project = over_rows(r#"mcp.call("send", #{ id: llm.chat(`Say ${input.id}`).content }); 1"#)
        .model(&model);
    start(&project, &[]).exits(0);
    edit(&project, "main.rhai", "Say", "Shout");
    let files = || {
        project
            .shell("cat out.jsonl ledger.log; mcp-run runs --json")
            .exits(0)
            .stdout
    };
    let before = files();
    assert_eq!(estimate(&project), json!([3, 3, 3, 3]));
    start(&project, &["--estimate", "--fresh"]).exits(0);
    assert_eq!((files(), model.requests().len()), (before, 3));
    // Having been counted is not having been named.
    start(&project, &["--repeat-writes"]).exits(3);
    assert_eq!(sent(&project), "<Say a><Say b><Say c>");
}

#[test]
fn a_run_that_stopped_is_estimated_through_resume() {
    let model = model();
    let project = Project::script(r#"llm.chat("One"); user.ask("Go on?")"#).model(&model);
    project.run(&["main.rhai"]).exits(3);
    edit(&project, "main.rhai", "One", "1st");
    let report = project.run(&["resume", "--estimate", "--json"]).json();
    assert_eq!((&report["rows"], model.requests().len()), (&json!(1), 1));
}
