//! The examples in docs/plan.md and the README.

use serde_json::{Value, json};

use crate::examples::said;
use crate::local::real;
use crate::support::docs::blocks;
use crate::support::model::{MockModel, text};
use crate::support::{Project, repository};

/// A model that gives the contacts which the README shows, and the spammer's.
fn extractor() -> MockModel {
    let contacts = blocks("README.md", "text").remove(0) + "RankBoost, 212-555-0199";
    MockModel::with(move |request| {
        let message = said(request, "user").remove(0);
        let mut contacts = contacts.lines().map(|it| Vec::from_iter(it.split(", ")));
        let found = contacts.find(|it| message.contains(it[0])).unwrap();
        text(&json!({ "company": found[0], "phone": found[1] }).to_string())
    })
}

#[test]
fn the_page_runs() {
    let model = extractor();
    let project = Project::new().with_bundled_scripts().model(&model);
    let commands = blocks("docs/plan.md", "sh");
    project.shell(&commands[0]).exits(0);
    let calls = project.read("calls.txt");
    assert_eq!(
        (calls.lines().count(), calls.contains("RankBoost")),
        (5, false)
    );
    project.shell(&commands[1]).exits(0);
    assert_eq!(project.read("calls.txt").lines().count(), 6);
    project
        .shell(&commands[2])
        .exits(0)
        .stdout_has("Rows with new calls: 6");
    assert_eq!(model.requests().len(), 6);
}

fn run_the_readmes_demo(project: &Project) {
    let commands = blocks("README.md", "sh")[1]
        .replace("cargo run --release --", "mcp-run")
        .replace("\\\n", "");
    let [plan, strike, apply, look] = Vec::from_iter(commands.lines())[..] else {
        panic!("{commands}");
    };
    let shown = &blocks("README.md", "text")[0];
    project.shell(plan).exits(3);
    assert!(!project.path("calls.txt").exists());
    project.shell(strike).exits(0);
    project.shell(apply).exits(0);
    project.shell(look).prints(shown);
    project.shell(plan).exits(0);
    project.shell(look).prints(shown);
}

#[test]
fn the_readmes_demo_runs() {
    let model = extractor();
    run_the_readmes_demo(&Project::new().with_bundled_scripts().model(&model));
    assert_eq!(model.requests().len(), 6);
}

#[test]
#[ignore = "needs `cargo build --release`"]
fn the_default_model_gets_the_readmes_demo_right() {
    let (project, _cores) = real::project();
    run_the_readmes_demo(&project);
}

/// The prompt was not tuned to these messages. A model wrote and labelled them.
#[test]
#[ignore = "needs `cargo build --release`"]
fn the_default_model_gets_other_messages_right() {
    let (project, _cores) = real::project();
    let messages = std::fs::read(repository("tests/cli/plan/messages.jsonl")).unwrap();
    project.write("messages.jsonl", messages);
    let batch = "mcp-run batch scripts/call_list.rhai messages.jsonl --allow write=calls.txt";
    // Some messages have no phone number, and their rows fail.
    let records = project.shell(batch).exits(1).stdout;
    let is_right = |line: &&str| {
        let record: Value = serde_json::from_str(line).unwrap();
        let found = match &record["value"] {
            Value::Null => Value::Null,
            contact => json!([contact["company"], contact["phone"]]),
        };
        found == record["input"]["expected"]
    };
    assert_eq!(records.lines().filter(is_right).count(), 16, "{records}");
}
