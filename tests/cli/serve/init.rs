//! `mcp-run init`

use serde_json::{Value, json};

use super::multiplying_model;
use crate::support::Project;
use crate::support::pty::Pty;
use crate::support::servers::ledger;

const TOKEN: &str = "ghp_0123456789abcdef";

fn with_other_clients() -> Project {
    let mut notes = ledger("log");
    notes["env"] = json!({ "NOTES_TOKEN": TOKEN, "MODE": "fast" });
    let cursor =
        json!({ "mcpServers": { "notes": notes, "off": { "command": "x", "disabled": true } } });
    let tracker = json!({
        "serverUrl": format!("http://127.0.0.1/mcp?key=q{TOKEN}"),
        "headers": { "Authorization": format!("Bearer h{TOKEN}") },
    });
    let windsurf = json!({ "mcpServers": { "tracker": tracker } });
    Project::new()
        .file("user/.cursor/mcp.json", cursor.to_string())
        .file(
            "user/.codeium/windsurf/mcp_config.json",
            windsurf.to_string(),
        )
        .file("user/.gemini/settings.json", "not JSON")
}

fn written_servers(project: &Project) -> Value {
    serde_json::from_str::<Value>(&project.read("mcp.json")).unwrap()["mcpServers"].take()
}

fn names(servers: &Value) -> Vec<&String> {
    servers.as_object().unwrap().keys().collect()
}

#[test]
fn the_commands_that_it_suggests_answer_through_a_tool() {
    let model = multiplying_model();
    let project = Project::new().model(&model);
    let said = project.run(&["init", "my project"]).exits(0).stdout;
    let commands = said.split("Try it:\n").nth(1).unwrap();
    let commands = commands.split("\n\n").next().unwrap();
    let ran = project.shell(commands).exits(0);
    ran.stdout_has(" 0 failed\nIt is 243403383.74898.\n");
}

#[test]
fn it_writes_a_few_files_and_the_examples_only_if_asked() {
    let project = Project::new();
    let said = project.run(&["init"]).exits(0).stdout;
    assert_eq!(said.matches("wrote ").count(), 6, "{said}");
    assert_eq!(project.read(".gitignore"), ".env\n");
    project.shell("mcp-run check scripts/*.rhai").exits(0);

    project.run(&["init", "--examples"]).exits(0);
    project.run(&["check", "scripts"]).exits(0);
    let ran = project.run(&["test", "--only", "research"]);
    ran.exits(0).stdout_has("scripts/research_test.rhai::");
}

#[test]
fn the_guide_for_coding_agents_is_short_has_every_function_and_its_example_passes() {
    let project = Project::new();
    project.run(&["init"]).exits(0);
    let guide = project.read("AGENTS.md");
    assert!(guide.len() < 8000, "it has {} bytes", guide.len());
    for part in [
        "llm.chat(messages, #{system, tools,",
        "mcp.dispatch(tool_calls) -> [message]",
        "group_by(items, key)",
        "\nreply: role content tool_calls",
        "\nan array: len,",
    ] {
        assert!(guide.contains(part), "no {part} in:\n{guide}");
    }
    for block in guide.split("```rhai\n//! ").skip(1) {
        let (name, rest) = block.split_once('\n').unwrap();
        project.write(name, rest.split("\n```").next().unwrap());
    }
    let ran = project.run(&["test", "scripts/triage_test.rhai"]);
    ran.exits(0).stdout_has("1 passed");
}

#[test]
fn it_changes_no_file() {
    let project = with_other_clients()
        .file("mcp.json", "{}")
        .file(".gitignore", "target\n")
        .file("scripts/agent.rhai", "`mine`");
    let ran = project.run(&["init"]).exits(0);
    ran.stdout_has("kept  scripts/agent.rhai")
        .stdout_has("Add .env to .gitignore");
    let kept = ["mcp.json", ".gitignore", "scripts/agent.rhai"].map(|name| project.read(name));
    assert_eq!(kept, ["{}", "target\n", "`mine`"]);
    project
        .run(&["init", "--import", "all"])
        .exits(2)
        .stderr_has("mcp.json exists");
}

#[test]
fn it_does_not_hide_a_projects_own_file() {
    let project = Project::new().file(".mcp.json", "{}");
    project.run(&["init"]).exits(0);
    assert!(!project.path("mcp.json").exists());
}

#[test]
fn with_nobody_to_ask_other_clients_servers_are_only_listed() {
    let project = with_other_clients();
    let ran = project.run(&["init"]).exits(0);
    ran.stdout_has("notes from Cursor")
        .stdout_has("tracker from Windsurf");
    assert_eq!(names(&written_servers(&project)), ["math"]);
}

#[test]
fn on_a_terminal_each_is_offered() {
    let project = with_other_clients();
    let mut pty = Pty::start(project.command(&["init"]));
    pty.expect("Add notes from Cursor?")
        .expect("[n]o")
        .send("n\r");
    pty.expect("Add tracker from Windsurf?")
        .expect("[n]o")
        .send("y\r");
    assert_eq!(pty.wait(), Some(0));
    assert_eq!(names(&written_servers(&project)), ["math", "tracker"]);
}

#[test]
fn an_imported_server_leaves_its_secrets_behind() {
    let project = with_other_clients();
    let ran = project.run(&["init", "--import", "all"]).exits(0);
    assert!(!(project.read("mcp.json") + &ran.stdout).contains(TOKEN));
    ran.stdout_has("MCP_NOTES_NOTES_TOKEN");
    let servers = written_servers(&project);
    assert_eq!(names(&servers), ["math", "notes", "tracker"]);
    let env = json!({ "NOTES_TOKEN": "${MCP_NOTES_NOTES_TOKEN}", "MODE": "fast" });
    assert_eq!(servers["notes"]["env"], env);
    let header = servers["tracker"]["headers"]["Authorization"]
        .as_str()
        .unwrap();
    assert!(header.starts_with("Bearer ${"), "{header}");

    project.write(".env", format!("MCP_NOTES_NOTES_TOKEN={TOKEN}"));
    project.run(&["tools", "notes"]).exits(0).stdout_has("send");
}

#[test]
fn what_cannot_be_done_is_named() {
    let project = with_other_clients().file("taken", "");
    let ran = project.run(&["init", "--import", "note"]);
    ran.exits(2).stderr_has("they have: notes, tracker");
    assert!(!project.path("scripts").exists());
    project
        .run(&["init", "taken"])
        .exits(1)
        .stderr_has("cannot write taken");
}
