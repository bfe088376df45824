//! Every example in the tutorial, the chat's page and the page of examples.

use serde_json::{Value, json};

use super::{offered, said, script_names};
use crate::support::docs::blocks;
use crate::support::model::{Answer, MockModel, call, text};
use crate::support::pty::Pty;
use crate::support::servers::{ledger, logged};
use crate::support::{Project, repository};

/// Multiplies when it can, and then repeats the result.
fn calculator(request: &Value) -> Answer {
    let schema = request["response_format"].to_string();
    if schema.contains("unit_price") {
        text(r#"{"items": [{"name": "chair", "quantity": 12, "unit_price": 34}]}"#)
    } else if let Some(result) = said(request, "tool").last() {
        text(&format!("It is {result}."))
    } else if offered(request).contains(&"multiply") {
        call("multiply", json!({ "a": 12, "b": 34 }))
    } else {
        text("Hello.")
    }
}

#[test]
fn the_tutorial_builds_an_agent_step_by_step() {
    let model = MockModel::with(calculator);
    let project = Project::new().model(&model);
    let scripts = blocks("docs/tutorial.md", "rhai");
    let commands = blocks("docs/tutorial.md", "sh");
    let outputs = blocks("docs/tutorial.md", "text");
    assert_eq!((scripts.len(), commands.len(), outputs.len()), (5, 5, 5));
    project.write("system.md", &blocks("docs/tutorial.md", "jinja")[0]);
    for ((script, commands), output) in scripts.iter().zip(commands).zip(outputs) {
        match script.starts_with("fn test_") {
            true => project.write("first_test.rhai", script),
            false => project.write("first.rhai", script),
        }
        project.shell(&commands).prints(&output);
    }
    let last = model.requests().pop().unwrap();
    assert!(said(&last, "system")[0].contains("Answer in English"));
    assert_eq!(said(&last, "user").len(), 2);
}

#[test]
fn the_page_of_examples_runs() {
    let model = MockModel::with(calculator);
    let commands = &blocks("docs/examples.md", "sh")[0];
    let ran = Project::new().model(&model).shell(commands);
    ran.exits(0).stdout_has("It is 408.").stdout_has("chair");
}

#[test]
fn the_page_of_examples_names_every_bundled_script() {
    let page = std::fs::read_to_string(repository("docs/examples.md")).unwrap();
    for name in script_names() {
        assert!(page.contains(&name), "{name} is missing");
    }
}

#[test]
fn the_chats_page_runs() {
    let model = MockModel::with(|_| text("Hello."));
    let project = Project::new().with_bundled_scripts().model(&model);
    let project = project
        .file("notes.txt", "Buy milk")
        .file("photo.png", crate::terminal::PNG);
    let commands = blocks("docs/chat.md", "sh");
    let mut shell = project.program("sh");
    shell.args(["-c", &commands[0]]);
    assert_eq!(
        Pty::start(shell)
            .say("hi")
            .expect("Hello.")
            .say("quit")
            .wait(),
        Some(0)
    );
    for commands in &commands[1..] {
        project.shell(commands).exits(0).stdout_has("Hello.");
    }
}

#[test]
fn the_chats_page_guards_a_tool() {
    let mut config: Value = serde_json::from_str(&blocks("docs/chat.md", "json")[0]).unwrap();
    let entry = config["mcpServers"]["mail"].as_object_mut().unwrap();
    entry.extend(ledger("log").as_object().unwrap().clone());
    let project = Project::script(&blocks("docs/chat.md", "rhai")[0]).config(config);
    let mut pty = Pty::start(project.command(&["main.rhai"]));
    pty.expect("Who is it for?").send("team@example.com\r");
    pty.expect("[y]es")
        .send("y\r")
        .expect("[a]lways")
        .send("y\r");
    assert_eq!(pty.wait(), Some(0));
    assert!(
        pty.screen()
            .contains(blocks("docs/chat.md", "text")[0].trim_end()),
        "{}",
        pty.screen()
    );
    assert_eq!(logged(project.path("log")).len(), 1);
}
