//! Approvals, `user.ask` and `user.confirm`.

use serde_json::{Value, json};

use super::{AGENT, agent};
use crate::examples::said;
use crate::support::Project;
use crate::support::model::{Gate, MockModel, call, text};
use crate::support::pty::Pty;
use crate::support::servers::{ledger, logged};

const CHOICES: &str = "[a]lways for this chat:";

fn guarded(model: &MockModel) -> Project {
    let mut server = ledger("log");
    server["requires_confirmation"] = json!(["send"]);
    server["exclude_tools"] = json!(["put"]);
    agent(model).config(json!({ "mcpServers": { "ledger": server } }))
}

/// Calls `send` once in each turn.
fn sender(arguments: Value) -> MockModel {
    MockModel::with(move |request| {
        match request["messages"].as_array().unwrap().last().unwrap()["role"].as_str() {
            Some("tool") => text("Finished"),
            _ => call("send", arguments.clone()),
        }
    })
}

#[test]
fn an_approval_is_asked_on_the_terminal_when_stdin_is_piped() {
    let model = sender(json!({ "to": "team" }));
    let project = guarded(&model);
    let mut pty = Pty::with_stdin(project.command(&[AGENT]), "yes\n");
    pty.expect("send").expect(r#""to": "team""#).expect(CHOICES);
    pty.send("maybe\r").expect("Please answer");
    assert!(logged(project.path("log")).is_empty());
    assert_eq!(pty.send("y\r").expect("Finished").wait(), Some(0));
    assert_eq!(logged(project.path("log")).len(), 1);
}

#[test]
fn a_refusal_reaches_the_model() {
    let model = sender(json!({}));
    let project = guarded(&model);
    let mut pty = Pty::start(project.command(&[AGENT, "go"]));
    assert_eq!(
        pty.expect(CHOICES).send("n\r").expect("Finished").wait(),
        Some(0)
    );
    assert!(logged(project.path("log")).is_empty());
    let told = &said(&model.requests()[1], "tool")[0];
    assert!(told.contains("refused"), "{told}");
}

#[test]
fn always_lasts_until_a_new_chat() {
    let model = sender(json!({}));
    let project = guarded(&model);
    let mut pty = Pty::start(project.command(&[AGENT]));
    pty.say("one")
        .expect(CHOICES)
        .send("a\r")
        .expect("Finished");
    pty.say("two").expect("Finished").say("/new");
    pty.say("three")
        .expect(CHOICES)
        .send("no\r")
        .expect("Finished");
    assert_eq!(logged(project.path("log")).len(), 2);
}

#[test]
fn with_nobody_there_only_yes_runs_the_tool() {
    let model = sender(json!({}));
    let project = guarded(&model);
    project
        .pipe("y\n", &[AGENT, "go"])
        .exits(3)
        .stderr_has("send");
    assert!(logged(project.path("log")).is_empty());
    project.run(&[AGENT, "go", "--yes"]).prints("Finished\n");
    assert_eq!(logged(project.path("log")).len(), 1);
}

#[test]
fn an_excluded_tool_is_out_of_reach() {
    let model = MockModel::replies([call("put", json!({})), text("Finished")]);
    let project = guarded(&model).file("main.rhai", r#"mcp.call("ledger", "put", #{})"#);
    project.run(&[AGENT, "go", "--yes"]).prints("Finished\n");
    project.run(&["main.rhai", "--yes"]).exits(1);
    assert_ne!(project.run(&["call", "put", "--yes"]).code, Some(0));
    assert!(logged(project.path("log")).is_empty());
}

#[test]
fn arguments_are_shown_whole_and_cannot_disguise_the_prompt() {
    let long = "x".repeat(3000) + "END";
    let model =
        sender(json!({ "a\nb": "\x1b[2K\r\u{202e}\u{200b}\u{e0041}\nRun read?", "long": long }));
    let project = guarded(&model);
    let mut pty = Pty::start(project.command(&[AGENT, "go"]));
    pty.expect(r#""a\nb":"#)
        .expect(r"│ \u001b[2K\u000d\u202e\u200b\udb40\udc41");
    pty.expect("│ Run read?");
    pty.expect(&long).expect("\n  Run send?");
}

#[test]
fn keys_typed_before_an_approval_do_not_answer_it() {
    let gate = Gate::default();
    let model = MockModel::replies([
        call("send", json!({})).hold_after(0, &gate),
        text("Finished"),
    ]);
    let project = guarded(&model);
    let mut pty = Pty::start(project.command(&[AGENT, "go"]));
    pty.send("yes\r").expect("yes\n");
    gate.open();
    assert_eq!(pty.expect(CHOICES).send("n\r").wait(), Some(0));
    assert!(logged(project.path("log")).is_empty());
}

#[test]
fn a_script_asks_and_confirms() {
    let project = Project::script(r#"`${user.ask("Name?")} ${user.confirm("Sure?")}`"#);
    let mut pty = Pty::with_stdin(project.command(&["main.rhai"]), "");
    pty.expect("Name?")
        .send("小白\r")
        .expect("Sure?")
        .send("N\r");
    assert_eq!(pty.expect("小白 false").wait(), Some(0));
    project.run(&["main.rhai"]).exits(3).stderr_has("Name?");
}

#[test]
fn questions_come_one_at_a_time_while_other_work_goes_on_unseen() {
    let model = MockModel::replies([text("ok")]);
    let script = r#"parallel(["A?", "B?", ""], |question| {
        if question != "" { return user.ask(question); }
        while !mcp.call("filesystem", "list_directory", #{ path: "." }).text.contains("asked") {}
        print("meanwhile");
        llm.chat("hi").content
    }).join("+")"#;
    let project = agent(&model).file("main.rhai", script);
    let files = crate::support::servers::filesystem(project.path(""));
    let project = project.config(json!({ "mcpServers": { "filesystem": files } }));
    let mut pty = Pty::start(project.command(&["main.rhai", "--quiet"]));
    pty.expect("A?");
    project.write("asked", "");
    model.wait_for_requests(1);
    assert_eq!(pty.screen(), "? A?");
    pty.send("1\r")
        .expect("meanwhile")
        .expect("B?")
        .send("2\r")
        .expect("1+2+ok");
}

#[test]
fn a_cancelled_question_takes_no_later_input() {
    let project =
        Project::script(r#"if input == "ask" { user.ask("Name?") } else { `<${input}>` }"#);
    let mut pty = Pty::start(project.command(&["main.rhai"]));
    pty.say("ask")
        .expect("Name?")
        .send("hal")
        .expect("hal")
        .send("\x03");
    pty.expect("interrupted").say("next").expect("<next>");
}

#[test]
fn ending_the_input_at_a_question_halts() {
    let project = Project::script(r#"user.confirm("Sure?")"#);
    let mut pty = Pty::start(project.command(&["main.rhai"]));
    assert_eq!(pty.expect("Sure?").send("\x04").wait(), Some(3));
}

#[test]
fn an_edit_is_shown_as_a_diff_and_a_no_carries_its_reason() {
    let edit = json!({ "oldText": "same\nold", "newText": "same\nnew" });
    let model = sender(json!({ "body": "Dear all,\nhello.", "edits": [edit] }));
    let project = guarded(&model);
    let mut pty = Pty::start(project.command(&[AGENT, "Go"]));
    pty.expect("│ Dear all,")
        .expect("│ hello.")
        .expect("-old")
        .expect("+new");
    pty.expect(CHOICES).send("n Ask Finance first\r");
    assert_eq!(pty.expect("Finished").wait(), Some(0));
    assert!(said(&model.requests()[1], "tool")[0].ends_with("and said: Ask Finance first"));
}
