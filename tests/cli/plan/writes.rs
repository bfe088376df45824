//! Which calls of a run wait in a plan.

use serde_json::{Value, json};

use super::{delete_lines, edit, lines};
use crate::batch::{sent, with_ledger};
use crate::examples::said;
use crate::support::Project;
use crate::support::model::{MockModel, calls, text};
use crate::support::servers::logged;

const PLAN: [&str; 3] = ["main.rhai", "--plan", "plan.jsonl"];
const APPLY: [&str; 2] = ["apply", "plan.jsonl"];

fn tools(project: &Project) -> Vec<Value> {
    let mut tools = Vec::from_iter(
        lines(project, "plan.jsonl")
            .iter()
            .map(|line| line["tool"].clone()),
    );
    tools.sort_by_key(Value::to_string);
    tools
}

#[test]
fn every_built_in_write_waits() {
    let site = MockModel::site(|_| crate::support::model::body(200, "text/plain", "ok"));
    let script = format!(
        r#"http.get("{url}"); process.run(["touch", "read"], #{{ read_only: true }});
        let writes = [
            || fs.write("out/a", "A"), || fs.append("out/b", "B"), || http.post("{url}", "C"),
            || process.run(["touch", "ran"]), || memory.save("a note"), || mcp.call("put", #{{}}),
        ];
        parallel(writes, |write| {{ write.call(); 1 }}, #{{ limit: 2 }}).len()"#,
        url = site.url()
    );
    let project =
        with_ledger(Project::script(&script)).file("recall.rhai", r#"memory.search("note").len()"#);
    let net = format!("net={}", site.address());
    let grants = [
        "--allow",
        "write=out",
        "--allow",
        "run=touch",
        "--allow",
        &net,
    ];
    project.run(&[&PLAN[..], &grants].concat()).exits(3);
    let effects = || {
        let files = ["read", "out/a", "out/b", "ran"].map(|name| project.path(name).exists());
        let notes = project.run(&["recall.rhai", "--json"]).json();
        json!([
            files,
            site.requests().len(),
            notes,
            logged(project.path("ledger.log")).len()
        ])
    };
    assert_eq!(
        tools(&project),
        [
            "fs_append",
            "fs_write",
            "http_request",
            "memory_save",
            "process_run",
            "put"
        ]
    );
    assert_eq!(effects(), json!([[true, false, false, false], 1, 0, 0]));
    project.run(&APPLY).prints("6\n");
    assert_eq!(effects(), json!([[true, true, true, true], 2, 1, 1]));
}

#[test]
fn a_models_writes_are_in_one_plan_and_it_is_told_of_a_refusal() {
    let asked = [("read", "r"), ("send", "a"), ("read", "s"), ("send", "b")];
    let model = MockModel::replies([
        calls(asked.map(|(tool, id)| (tool, json!({ "id": id })))),
        text("Done."),
    ]);
    let project = with_ledger(Project::new().with_bundled_scripts().model(&model));
    project
        .run(&["scripts/agent.rhai", "Go", "--plan", "plan.jsonl"])
        .exits(3);
    // The second read may depend on the write before it.
    assert_eq!(
        (
            tools(&project).len(),
            logged(project.path("ledger.log")).len()
        ),
        (2, 1)
    );
    delete_lines(&project, "plan.jsonl", r#""id":"a""#);
    project.run(&APPLY).prints("Done.\n");
    assert_eq!(sent(&project), "b");
    assert!(said(&model.requests()[1], "tool")[1].contains("deleted this write from the plan"));
}

#[test]
fn a_script_cannot_catch_the_wait_and_can_catch_the_refusal() {
    let script = r#"let kind = "sent"; try { mcp.call("send", #{ id: "a" }); } catch (error) { kind = error.kind; } kind"#;
    let project = with_ledger(Project::script(script));
    assert_eq!(project.run(&PLAN).exits(3).stdout, "");
    project
        .run(&["resume"])
        .exits(3)
        .stderr_has("mcp-run apply");
    project.write("plan.jsonl", "");
    project.run(&APPLY).prints("refused\n");
    assert_eq!(sent(&project), "");
}

#[test]
fn the_same_write_twice_is_two_lines() {
    let project = with_ledger(Project::script(
        r#"parallel([1, 2], |n| try_send()); fn try_send() { try { mcp.call("send", #{ id: "a" }); } catch {} }"#,
    ));
    project.run(&PLAN).exits(3);
    let first = lines(&project, "plan.jsonl")[0]["id"].to_string();
    delete_lines(&project, "plan.jsonl", &first);
    project.run(&APPLY).exits(0);
    assert_eq!(sent(&project), "a");
}

#[test]
fn a_line_in_a_plan_is_the_confirmation() {
    let project = with_ledger(Project::script(r#"mcp.call("send", #{ id: "a" }).data.id"#));
    edit(
        &project,
        "mcp.json",
        r#""command""#,
        r#""requires_confirmation":["send"],"command""#,
    );
    project
        .run(&["main.rhai"])
        .exits(3)
        .stderr_has("requires confirmation");
    project.run(&["resume", "--plan", "plan.jsonl"]).exits(3);
    project.run(&APPLY).prints("a\n");
}

#[test]
fn a_secret_is_sent_and_is_not_in_the_plan() {
    const SECRET: &str = "t0ken-of-the-hook";
    let project = with_ledger(Project::script(
        r#"mcp.call("send", #{ id: `key ${env("HOOK_TOKEN")}` }); 1"#,
    ))
    .env("HOOK_TOKEN", SECRET);
    for file in ["plan.csv", "plan.jsonl"] {
        let ran = project
            .run(&["main.rhai", "--allow", "env=HOOK_TOKEN", "--plan", file])
            .exits(3);
        assert!(!ran.stderr.contains(SECRET) && !project.read(file).contains(SECRET));
        project.run(&["apply", file]).prints("1\n");
    }
    assert_eq!(sent(&project), format!("key {SECRET}").repeat(2));
}

#[test]
fn a_run_with_no_write_is_simply_done() {
    let project = Project::script("42");
    project
        .run(&PLAN)
        .prints("42\n")
        .stderr_has("No write is waiting");
    project.run(&APPLY).prints("");
}
