//! A stored secret comes back, and text that only looks like its placeholder stays text.

use serde_json::json;

use super::{project, received};
use crate::batch::{batch, values};
use crate::support::Project;
use crate::support::model::{MockModel, text};

const KEY: &str = "sk-0123456789";
const LOOKALIKES: [&str; 4] = [
    "[secret:LLM_API_KEY]",
    "[secret:LLM_API_KEY#]",
    "[secret:LLM_API_KEY#0123abcd]",
    "[secret:]LLM_API_KEY] [secret:OTHER#]",
];

#[test]
fn a_secret_is_replayed_but_not_stored_and_cannot_be_asked_for_by_name() {
    let script =
        r#"let reply = llm.chat("hi").content; user.ask("?"); mcp.call("send", #{ id: reply });"#;
    for lookalike in LOOKALIKES {
        let said = format!("{KEY} {lookalike}");
        let model = MockModel::replies([text(&said)]);
        let project = project(script, &model).env("LLM_API_KEY", KEY);
        project.run(&["main.rhai"]).exits(3);
        project.shell(&format!("! grep -rq {KEY} home")).exits(0);
        project.run(&["resume", "--answer", "x"]).exits(0);
        assert_eq!(received(&project), [format!("send {said:?}")]);
    }
}

#[test]
fn a_secret_that_the_script_reads_later_is_put_back_alone() {
    let script = r#"let seen = fs.read("log.txt"); let token = env("MY_TOKEN"); let reply = llm.chat("hi").content;
        user.ask("?"); mcp.call("send", #{ id: seen }); mcp.call("send", #{ id: reply });"#;
    let named = "[secret:MY_TOKEN] [secret:MY_TOKEN#] [secret:LLM_API_KEY]";
    let said = format!("token-4711abc {named}");
    let model = MockModel::replies([text(&said)]);
    let project = project(script, &model)
        .file("log.txt", named)
        .env("LLM_API_KEY", KEY)
        .env("MY_TOKEN", "token-4711abc");
    project
        .run(&["main.rhai", "--allow", "env=MY_TOKEN"])
        .exits(3);
    project.shell("! grep -rq token-4711abc home").exits(0);
    project.run(&["resume", "--answer", "x"]).exits(0);
    assert_eq!(
        received(&project),
        [format!("send {named:?}"), format!("send {said:?}")]
    );
}

#[test]
fn an_input_and_a_setting_are_resumed_as_they_were_given() {
    for lookalike in LOOKALIKES {
        let project =
            Project::script(r#"user.ask("?"); [input, vars.note]"#).env("LLM_API_KEY", KEY);
        let note = format!("note=see {lookalike}");
        project
            .run(&["main.rhai", lookalike, "--set", &note])
            .exits(3);
        assert_eq!(
            project.run(&["resume", "--answer", "x"]).json(),
            json!([lookalike, format!("see {lookalike}")])
        );
    }
}

#[test]
fn rows_are_exported_as_they_were_given() {
    let project = Project::script("input")
        .file("rows.txt", LOOKALIKES.join("\n"))
        .env("LLM_API_KEY", KEY);
    project
        .run(&batch("rows.txt", &["--name", "logs"]))
        .exits(0);
    let exported = project.run(&["runs", "logs", "-o", "-"]).exits(0);
    assert_eq!(values(&exported.stdout), json!(LOOKALIKES));
}

#[test]
fn a_session_keeps_what_was_said() {
    let script = r#"state.said = (state.said ?? []) + [input]; state.said"#;
    let project = Project::script(script).env("LLM_API_KEY", KEY);
    for (turn, lookalike) in LOOKALIKES.into_iter().enumerate() {
        let ran = project.run(&["main.rhai", lookalike, "--session", "s"]);
        assert_eq!(ran.json(), json!(LOOKALIKES[..=turn]));
    }
}
