//! A chat's failed turn does not forget its writes.

use serde_json::json;

use super::{last_said, received, with_ledger};
use crate::examples::AGENT;
use crate::support::Project;
use crate::support::model::{MockModel, call, http_error, text};

const SCRIPT: &str = r#"
    if input == "fail" { mcp.call("read", #{}); mcp.call("send", #{ id: 1 }); throw 1; }
    if input == "die" { mcp.call("send", #{ die: true }); }
    mcp.failed_turn_writes().map(|write| `${write.tool} ${write.outcome}`)"#;

fn agent(model: &MockModel) -> Project {
    with_ledger("", json!({}))
        .with_bundled_scripts()
        .model(model)
}

#[test]
fn the_next_good_turn_gets_the_writes_of_the_failed_ones() {
    for flag in ["--quiet", "--no-journal"] {
        let project = with_ledger(SCRIPT, json!({}));
        let ran = project.pipe("fail\ndie\nask\nask\n", &["main.rhai", "--chat", flag]);
        assert_eq!(ran.stdout, "[\"send done\",\"send in_doubt\"]\n[]\n");
    }
}

#[test]
fn they_reach_a_later_command_and_stay_the_same_when_its_run_is_resumed() {
    for chat in [&["--session", "s"][..], &["--continue"]] {
        let project = with_ledger(SCRIPT, json!({}));
        project
            .run(&[&["main.rhai", "fail"], chat].concat())
            .exits(1);
        let asked = project.run(&[&["main.rhai", "ask"], chat].concat());
        assert_eq!(asked.json(), json!(["send done"]));
        assert_eq!(project.run(&["resume", "2"]).json(), json!(["send done"]));
    }
}

#[test]
fn the_agent_tells_the_model() {
    let model = MockModel::replies([
        call("send", json!({ "id": 7 })),
        http_error(400, json!({ "error": { "message": "no" } })),
        text("It was sent."),
    ]);
    agent(&model)
        .pipe("send it\ntry again\n", &[AGENT, "--chat"])
        .exits(1);
    let requests = model.requests();
    assert_eq!(last_said(&requests[0]), "send it");
    let told = last_said(&requests[2]);
    assert!(
        told.contains(r#"- send {"id":7} (done)"#) && told.ends_with("try again"),
        "{told}"
    );
}

#[test]
fn the_agent_stops_a_loop_of_writes() {
    let model = MockModel::with(|_| call("send", json!({ "id": 1 })));
    let project = agent(&model);
    project
        .run(&[AGENT, "hi"])
        .exits(1)
        .stderr_has("keeps repeating");
    assert_eq!(received(&project).len(), 3);
}

#[test]
fn the_agent_may_repeat_a_write_after_each_new_call() {
    let round = |id| {
        [
            call("put", json!({ "id": id })),
            call("send", json!({ "id": 0 })),
        ]
    };
    let model = MockModel::replies((1..=5).flat_map(round).chain([text("done")]));
    agent(&model).run(&[AGENT, "hi"]).prints("done\n");
}

#[test]
fn continue_leaves_the_named_session_of_another_script_alone() {
    let joiner = r#"state.all = (state.all ?? "") + input; state.all"#;
    let project = Project::script(joiner).file("cron.rhai", joiner);
    let nightly = |input| project.run(&["cron.rhai", "--session", "nightly", input]);
    project.run(&["main.rhai", "a"]).prints("a\n");
    nightly("x").prints("x\n");
    project.run(&["main.rhai", "-c", "b"]).prints("ab\n");
    nightly("y").prints("xy\n");
    project.run(&["./cron.rhai", "-c", "z"]).prints("xyz\n");
}
