//! Chats and notes that outlive the command.

use serde_json::json;

use super::{AGENT, agent};
use crate::examples::said;
use crate::support::Project;
use crate::support::model::{MockModel, call, http_error, text};
use crate::support::pty::Pty;

const JOINER: &str = r#"state.all = (state.all ?? "") + input; state.all"#;

#[test]
fn continue_takes_up_the_last_chat() {
    let model = MockModel::with(|_| text("ok"));
    let project = agent(&model);
    project.pipe("older\n", &[AGENT, "--chat"]).exits(0);
    project.pipe("a\nb\n", &[AGENT, "--chat"]).exits(0);
    project
        .pipe("c\n", &[AGENT, "--chat", "--continue"])
        .exits(0);
    project.run(&[AGENT, "--continue", "d"]).exits(0);
    assert_eq!(said(&model.requests()[4], "user"), ["a", "b", "c", "d"]);
}

#[test]
fn named_chats_are_kept_apart() {
    let project = Project::script(JOINER);
    project
        .run(&["main.rhai", "--session", "work", "a"])
        .prints("a\n");
    project
        .run(&["main.rhai", "--session", "家", "x"])
        .prints("x\n");
    project
        .pipe("b\n", &["main.rhai", "--chat", "--session", "work"])
        .prints("ab\n");
    project
        .run(&["main.rhai", "--session", "家", "y"])
        .prints("xy\n");
}

#[test]
fn new_leaves_a_named_chat_as_it_was() {
    let project = Project::script(JOINER);
    project
        .pipe(
            "a\n/new\nb\n",
            &["main.rhai", "--chat", "--session", "work"],
        )
        .prints("a\nb\n");
    project
        .run(&["main.rhai", "--continue", "c"])
        .prints("bc\n");
    project
        .run(&["main.rhai", "--session", "work", "d"])
        .prints("ad\n");
}

#[test]
fn state_is_saved_after_each_turn() {
    let project = Project::script(JOINER);
    let mut running = project.spawn(&["main.rhai", "--chat"]);
    running.send("kept\n");
    running.wait_for("kept");
    drop(running);
    project
        .run(&["main.rhai", "--continue", "!"])
        .prints("kept!\n");
}

#[test]
fn notes_are_found_in_chinese() {
    let project = Project::script(r#"memory.save("我住在北京"); memory.save("我喜欢喝绿茶");"#)
        .file("find.rhai", "memory.search(input)");
    project.run(&["main.rhai"]).exits(0);
    assert_eq!(
        project.run(&["find.rhai", "北京"]).json(),
        json!(["我住在北京"])
    );
    assert_eq!(
        project.run(&["find.rhai", "茶"]).json(),
        json!(["我喜欢喝绿茶"])
    );
    assert_eq!(project.run(&["find.rhai", "上海"]).json(), json!([]));
}

#[test]
fn retry_compact_and_sessions() {
    let model = MockModel::replies([
        call("read", json!({})),
        http_error(400, "{}"),
        text("Three."),
        text("Drei."),
        text("They added."),
        text("Yes."),
    ]);
    let project = agent(&model);
    let lines = "1 + 2?\n/retry\n/retry\n/compact\nSure?\n/sessions\n";
    let ran = project.pipe(lines, &[AGENT, "--chat", "--session", "sums"]);
    assert_eq!(
        ran.stdout, "Three.\nDrei.\nCompacted 2 messages into a summary.\nYes.\n",
        "{ran}"
    );
    ran.stderr_has("sums  ");
    let requests = model.requests();
    assert_eq!((&requests[2], &requests[3]), (&requests[1], &requests[0]));
    assert_eq!(
        said(&requests[5], "user"),
        ["Summary of the conversation so far:\nThey added.", "Sure?"]
    );
    assert_eq!(
        project.run(&["runs", "--sessions", "--json"]).json()[0]["turns"],
        4
    );

    let mut pty = Pty::start(project.command(&[AGENT, "--continue"]));
    assert_eq!(
        pty.expect("you: Sure?").expect("Yes.").say("quit").wait(),
        Some(0)
    );
}

#[test]
fn a_first_turn_that_is_resumed_leaves_its_state() {
    let project = Project::script(&format!(
        r#"if input == "a" {{ user.ask("Sure?"); }} {JOINER}"#
    ));
    project.run(&["main.rhai", "--session", "s", "a"]).exits(3);
    project.run(&["resume", "--answer", "yes"]).prints("a\n");
    project
        .run(&["main.rhai", "--session", "s", "b"])
        .prints("ab\n");
}
