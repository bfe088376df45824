//! `resume`, after each way that a run can stop.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{asked, last_said, parrot, project, received};
use crate::support::Project;
use crate::support::model::{MockModel, http_error, text};

#[test]
fn a_fixed_script_pays_only_for_the_rest() {
    let start = r#"let a = llm.chat("one").content; mcp.call("send", #{ id: 1 });"#;
    let model = parrot();
    let project = project(&format!("{start} throw \"oops\";"), &model);
    project
        .run(&["main.rhai"])
        .exits(1)
        .stderr_has("`mcp-run resume 1`");
    project.write(
        "main.rhai",
        format!("{start} a + llm.chat(\"two\").content"),
    );
    project
        .run(&["resume"])
        .prints("re onere two\n")
        .stderr_has("2 replayed, 1 live");
    assert_eq!(asked(&model), ["one", "two"]);
    assert_eq!(received(&project), ["send 1"]);
    project
        .run(&["resume"])
        .exits(2)
        .stderr_has("no run has stopped");
}

#[test]
fn a_new_run_replays_nothing() {
    let model = parrot();
    let project = project(r#"llm.chat("one"); throw "oops";"#, &model);
    project.run(&["main.rhai"]).exits(1);
    project.run(&["main.rhai"]).exits(1);
    project.run(&["resume", "--fresh"]).exits(1);
    assert_eq!(asked(&model).len(), 3);
}

#[test]
fn a_signal_loses_only_the_call_in_flight() {
    for (signal, code) in [
        (Signal::SIGINT, Some(130)),
        (Signal::SIGTERM, Some(143)),
        (Signal::SIGKILL, None),
    ] {
        let model = MockModel::replies([text("a"), text("b c").hang_after(1), text("d")]);
        let project = project(
            r#"llm.chat("one").content + llm.chat("two").content"#,
            &model,
        );
        let mut running = project.spawn(&["main.rhai"]);
        running.close_stdin();
        model.wait_for_requests(2);
        project
            .run(&["resume"])
            .exits(2)
            .stderr_has("another mcp-run process");
        running.signal(signal);
        assert_eq!(running.wait().code, code);
        project.run(&["resume"]).prints("ad\n");
        assert_eq!(asked(&model), ["one", "two", "two"]);
    }
}

#[test]
fn questions_wait_for_their_answers_in_turn() {
    let script = r#"
        let draft = llm.chat("draft").content;
        let name = user.ask("Whom to?");
        if user.confirm("Send it?") { `${draft} to ${name}` }"#;
    let model = parrot();
    let project = project(script, &model);
    project
        .run(&["main.rhai"])
        .exits(3)
        .stderr_has("Whom to?")
        .stderr_has("resume 1 --answer");
    project.run(&["resume"]).exits(3).stderr_has("Whom to?");
    project
        .run(&["resume", "--answer", "-sales"])
        .exits(3)
        .stderr_has("Send it?");
    project
        .run(&["resume", "--answer", "perhaps"])
        .exits(3)
        .stderr_has("Send it?");
    project
        .run(&["resume", "1", "--answer", "yes"])
        .prints("re draft to -sales\n");
    assert_eq!(asked(&model), ["draft"]);
}

#[test]
fn an_answer_goes_to_no_other_question() {
    let project = Project::script(r#"user.confirm("Keep it?")"#);
    project.run(&["main.rhai"]).exits(3);
    project.write("main.rhai", r#"user.confirm("Delete it?")"#);
    project
        .run(&["resume", "--answer", "yes"])
        .exits(3)
        .stderr_has("--answer was not used");
}

#[test]
fn a_halt_cannot_be_caught() {
    let project = Project::script(r#"try { user.ask("Who?") } catch { print("caught") }"#);
    assert_eq!(project.run(&["main.rhai"]).exits(3).stdout, "");
}

#[test]
fn a_handled_failure_is_replayed_and_a_fatal_one_is_tried_again() {
    let script = r#"
        let first = "";
        try { llm.chat("one") } catch (error) { first = error.kind }
        first + " " + llm.chat("two").content"#;
    let refusal = || http_error(400, json!({ "error": { "message": "no" } }));
    let model = MockModel::replies([refusal(), refusal(), text("fine")]);
    let project = project(script, &model);
    project.run(&["main.rhai"]).exits(1);
    project.run(&["resume"]).prints("model fine\n");
    assert_eq!(asked(&model), ["one", "two", "two"]);
}

#[test]
fn the_same_request_twice_has_two_replies() {
    let script =
        r#"let both = llm.chat("again").content + llm.chat("again").content; user.ask("?"); both"#;
    let model = MockModel::replies([text("a"), text("b")]);
    let project = project(script, &model);
    project.run(&["main.rhai"]).exits(3);
    project.run(&["resume", "--answer", "x"]).prints("ab\n");
}

#[test]
fn the_clock_is_replayed() {
    let project =
        Project::script(r#"print(now()); sleep(0.01); print(now()); let _answer = user.ask("?");"#);
    let first = project.run(&["main.rhai"]).exits(3).stdout;
    let times: Vec<f64> = first.lines().map(|line| line.parse().unwrap()).collect();
    assert!(times[0] > 1.7e9 && times[1] > times[0], "{first}");
    project.run(&["resume", "--answer", "x"]).prints(&first);
}

#[test]
fn branches_replay_whatever_their_order() {
    let script = |items: &str, end: &str| {
        format!(
            r#"let replies = parallel({items}, |item| {{
                mcp.call("send", #{{ id: item }});
                llm.chat(item).content
            }});
            {end}"#
        )
    };
    let model = parrot();
    let project = project(&script(r#"["a", "b", "a"]"#, "throw 1;"), &model);
    project.run(&["main.rhai"]).exits(1);
    project.write("main.rhai", script(r#"["c", "b", "a", "a"]"#, "replies"));
    assert_eq!(
        project.run(&["resume"]).json(),
        json!(["re c", "re b", "re a", "re a"])
    );
    assert_eq!(asked(&model)[3..], ["c"]);
    assert_eq!(received(&project)[3..], [r#"send "c""#]);
}

#[test]
fn resume_runs_as_the_command_did_from_any_folder() {
    let script =
        r#"user.ask("?"); [input, vars.tone, attachments[0].text, llm.chat("hi").content]"#;
    let model =
        MockModel::with(|request| text(&format!("{} {}", request["model"], last_said(request))));
    let project = Project::script(script)
        .file("note.txt", "noted")
        .file("elsewhere/empty", "");
    let url = model.url();
    let command = [
        "main.rhai",
        "a",
        "--set",
        "tone=dry",
        "--attach",
        "note.txt",
        "--model",
        "m1",
        "--base-url",
        &url,
    ];
    project.pipe("b", &command).exits(3);
    project.write("note.txt", "changed");
    let resumed = project.shell("cd elsewhere; MCP_RUN_HOME=../home mcp-run resume --answer x");
    assert_eq!(
        resumed.json(),
        json!(["a\n\nb", "dry", "noted", "\"m1\" hi"])
    );
    assert_eq!(
        project.run(&["resume", "1", "--model", "m2"]).json()[3],
        "\"m2\" hi"
    );
}

#[test]
fn a_turn_resumes_with_its_own_script_and_leaves_later_state_alone() {
    let project = Project::script(r#"state.name = user.ask("Who?"); state.name"#)
        .file("other.rhai", "state.count = (state.count ?? 0) + 1; state");
    let other = ["other.rhai", "--session", "s"];
    project.run(&["main.rhai", "--session", "s"]).exits(3);
    project.run(&other).exits(0);
    project.run(&["resume", "--answer", "me"]).prints("me\n");
    assert_eq!(project.run(&other).json(), json!({ "count": 2 }));
}

#[test]
fn no_journal_stores_nothing() {
    let project = Project::script(r#"user.ask("?")"#);
    let ran = project.run(&["main.rhai", "--no-journal"]).exits(3);
    assert!(!ran.stderr.contains("resume"), "{ran}");
    assert!(!project.path("home").exists());
}

#[test]
fn the_last_run_is_the_users_and_not_one_that_it_was_served() {
    let project = Project::script(r#"try { mcp.call("inner", #{}) } catch {} user.ask("Who?")"#)
        .file("inner.rhai", "throw 1;");
    project
        .run(&["main.rhai", "--server", "inner.rhai"])
        .exits(3);
    project.run(&["runs"]).stdout_has("inner.rhai");
    project.run(&["resume", "--answer", "me"]).prints("me\n");
}
