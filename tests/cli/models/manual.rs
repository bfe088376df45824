//! The examples in docs/models.md, with a mock in place of each endpoint.

use serde_json::{Value, json};

use super::embed::vectors;
use crate::support::docs::blocks;
use crate::support::model::{MockModel, body, call, text};
use crate::support::{Project, repository};

const PAGE: &str = "docs/models.md";
const SERVER: &str = "http://localhost:8080/v1";

#[test]
fn the_commands_run() {
    let model = MockModel::with(|_| text("Hello."));
    let project = Project::new().with_bundled_scripts();
    let commands = blocks(PAGE, "sh").concat();
    for line in commands.lines().filter(|line| line.contains("agent.rhai")) {
        let line = match line.contains(SERVER) {
            true => line.replace(SERVER, &model.url()),
            false if line.contains("openai:") => format!("OPENAI_BASE_URL={} {line}", model.url()),
            false => format!("{line} --base-url {}", model.url()),
        };
        project.shell(&line).prints("Hello.\n");
    }
    let first = &model.received()[0];
    assert_eq!(first.body["model"], "gpt-6-luna");
    assert_eq!(first.headers["authorization"], "Bearer your-key");
    let last = model.requests().pop().unwrap();
    assert!(last["messages"][0].to_string().contains("<use_mcp_tool>"));
}

#[test]
fn the_trial_of_a_provider_says_what_did_not_work() {
    let uncached = json!({ "choices": [{ "message": { "content": "Bye" } }] });
    let model = MockModel::replies([
        call("temperature", json!({ "city": "Lyon" })),
        text("It is 17 degrees."),
        text(r#"{"nights": 3}"#),
        text("144"),
        text("Hello"),
        body(200, "application/json", uncached),
    ]);
    let script = std::fs::read(repository("tests/hosted.rhai")).unwrap();
    let project = Project::new().file("tests/hosted.rhai", script);
    let command = &blocks(PAGE, "sh")[1];
    let ran = project.shell(&format!("{} --base-url {}", command.trim(), model.url()));
    ran.exits(1)
        .stdout_has("FAILED  caching: no token of the second request")
        .stderr_has("1 of 4 trials failed");
}

#[test]
fn the_configuration_and_scripts_work_together() {
    let model = MockModel::with(|request| match request.get("response_format") {
        _ if request.get("input").is_some() => vectors(request),
        Some(_) => text(r#"{"city": "Lyon", "nights": 3}"#),
        None => text(request["model"].as_str().unwrap()),
    });
    let mut config: Value = serde_json::from_str(&blocks(PAGE, "json")[0]).unwrap();
    config["llm"]["base_url"] = model.url().into();
    config["models"]["judge"]["base_url"] = model.url().into();
    let project = Project::new().config(config).env("JUDGE_KEY", "judge-key");
    let values: Value = (blocks(PAGE, "rhai").iter())
        .map(|script| {
            project.write("main.rhai", script);
            project
                .run(&["main.rhai", "--json", "Three nights in Lyon"])
                .json()
        })
        .collect();
    let booking = json!({ "city": "Lyon", "nights": 3 });
    assert_eq!(values, json!(["gpt-6.2-sol", booking, "qwen3", [2, 2]]));
    let judged = &model.received()[1];
    assert_eq!(judged.headers["authorization"], "Bearer judge-key");
    assert_eq!(judged.headers["x-team"], "support");
    assert_eq!(judged.body["reasoning_effort"], "low");
}
