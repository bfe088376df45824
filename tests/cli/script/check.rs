//! `mcp-run check`. Its messages are in the folder `findings`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::with_ledger;
use crate::support::docs::blocks;
use crate::support::model::MockModel;
use crate::support::servers::{everything, logged};
use crate::support::{Project, repository};

pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path());
    let within = |path: PathBuf| match path.is_dir() {
        true => files_in(&path, extension),
        false => Vec::from_iter(
            path.extension()
                .is_some_and(|e| e == extension)
                .then_some(path),
        ),
    };
    paths.flat_map(within).collect()
}

#[test]
fn no_bundled_script_draws_a_false_alarm() {
    let project = Project::new();
    let scripts = files_in(&repository("scripts"), "rhai");
    assert!(scripts.len() > 10);
    for script in scripts {
        let path = script.to_str().unwrap();
        // The others need only the bundled math server.
        let tickets = format!("mcp-run serve {}", repository("scripts/tickets").display());
        let mut arguments = vec!["check", "--json", path];
        if path.ends_with("tickets.rhai") {
            arguments.extend(["--server", &tickets]);
        }
        project.run(&arguments).prints("[]\n");
    }
}

#[test]
fn no_example_in_the_manual_draws_a_false_alarm() {
    let project = Project::new();
    let mut pages = files_in(&repository("docs"), "md");
    pages.push(repository("README.md"));
    pages.retain(|page| !page.ends_with("check.md"));
    pages.retain(|page| fs::read_to_string(page).unwrap().contains("```rhai"));
    for page in &pages {
        for example in blocks(page.to_str().unwrap(), "rhai") {
            project.write("main.rhai", &example);
            let ran = project.run(&["check", "--offline", "--json", "main.rhai"]);
            let findings: Vec<serde_json::Value> = serde_json::from_str(&ran.stdout).unwrap();
            // The page's own test supplies the files that an example names.
            let mut messages = findings.iter().map(|f| f["message"].as_str().unwrap());
            let names_a_file = |message: &str| {
                message.starts_with("there is no module")
                    || message.starts_with("there is no template")
            };
            assert!(messages.all(names_a_file), "{page:?}\n{example}\n{ran}");
        }
    }
}

#[test]
fn unusual_code_that_works_draws_no_false_alarm() {
    let script = fs::read_to_string(repository("tests/cli/script/sound.rhai")).unwrap();
    let project = with_ledger(&script);
    project
        .run(&["check", "--json", "main.rhai"])
        .prints("[]\n");
    project.run(&["main.rhai", "text"]).prints("sound\n");
}

#[test]
fn it_calls_no_model_and_no_tool() {
    let model = MockModel::replies([]);
    let project = with_ledger(r#"mcp.call("send", #{ text: llm.chat("hi").content })"#);
    let project = project.model(&model);
    project.run(&["check", "main.rhai"]).prints("");
    assert!(model.requests().is_empty() && logged(project.path("log")).is_empty());
}

#[test]
fn arguments_are_checked_against_a_real_servers_schema() {
    let script = r#"
        mcp.call("get-sum", #{ a: input, b: 2 });
        mcp.call("get-structured-content", #{ location: "Paris" });
        mcp.call("echo", #{ mesage: "hi" });"#;
    let project = Project::script(script).config(json!({ "mcpServers": { "all": everything() } }));
    let ran = project.run(&["check", "main.rhai"]).exits(1);
    ran.stderr_has("\"Paris\" is not one of")
        .stderr_has("did you mean `message`?")
        .stderr_has("Found 2 mistakes");
}

#[test]
fn a_server_that_does_not_start_is_not_a_pass() {
    let config = json!({ "mcpServers": { "gone": { "command": "false" } } });
    let project = Project::script(r#"mcp.call("add")"#).config(config);
    project.run(&["check", "main.rhai"]).exits(1);
    project.run(&["check", "--offline", "main.rhai"]).exits(0);
}

#[test]
fn several_scripts_are_checked_and_a_shared_module_once() {
    let project = Project::script(r#"import "lib" as lib;"#)
        .file("other.rhai", r#"import "lib" as lib;"#)
        .file("lib.rhai", "fn f() { nothing }");
    let ran = project.run(&["check", "main.rhai", "absent.rhai", "other.rhai"]);
    ran.exits(2)
        .stderr_has("lib.rhai:1:10")
        .stderr_has("there is no script absent.rhai")
        .stderr_has("Found 2 mistakes");
}

#[test]
fn loading_warns_before_the_script_runs() {
    let project = Project::script(r#"if input == "rare" { prnt(1) } "ran""#);
    let ran = project.run(&["main.rhai", "usual"]).prints("ran\n");
    ran.stderr_has("warning: there is no function `prnt`");
}

#[test]
fn a_mistake_that_would_give_a_wrong_value_in_silence_stops_the_script_from_starting() {
    for (mistake, meant) in [
        (
            r#"let name = 1; "Dear ${name}""#,
            r#"let name = 1; "Dear $" + "{name}""#,
        ),
        (r"`a\nb${1}`", r#"`a${"\\"}nb${1}`"#),
        (
            "let a = [#{}]; for item in a { item.n = 1; } a",
            r#"[" a"].map(|s| { s.trim(); })"#,
        ),
        (
            "let n = 0; parallel([1], |x| { n += x; }); n",
            "parallel([1], |x| x).sum()",
        ),
        (
            r#"let s = " a"; s.trim().replace("a", "b"); s"#,
            r#"let s = " a"; s.trim(); s.replace("a", "b"); s"#,
        ),
        ("let a = [2, 1]; [a.sort()]", "let a = [2, 1]; a.sort(); a"),
        (
            "let m = #{ item: 1 }; [m.items]",
            r#"let m = #{ item: 1 }; [m.get("items")]"#,
        ),
        (r#"[mcp.call("read").txet]"#, r#"[mcp.call("read").text]"#),
    ] {
        let project = with_ledger(&format!("mcp.call(\"send\"); {mistake}"));
        project.run(&["main.rhai"]).exits(2);
        assert!(logged(project.path("log")).is_empty(), "{mistake}");
        project.write("main.rhai", meant);
        project.run(&["main.rhai"]).exits(0);
    }
}

#[test]
fn a_folder_is_searched_and_a_module_is_checked_through_its_importer() {
    let project = Project::new()
        .file(
            "jobs/a.rhai",
            r#"import "lib/m" as m; fn rate() { 2 } m::f()"#,
        )
        .file("jobs/lib/m.rhai", "fn f() { rate() }")
        .file("jobs/more/b.rhai", "nothing")
        .file(
            "jobs/b_test.rhai",
            r#"fn test_b() { test::run("more/b.rhai"); test::ran("b"); }"#,
        )
        .file("jobs/.old/c.rhai", "let = 1")
        .file("jobs/mcp-run.d.rhai", "module static;")
        .file("notes/a.md", "");
    for arguments in [&["check", "jobs"][..], &["check"]] {
        let ran = project.run(arguments).exits(1);
        ran.stderr_has("--> jobs/more/b.rhai:1:1")
            .stderr_has("`test::ran`")
            .stderr_has("Found 2 mistakes");
    }
    project
        .run(&["check", "notes"])
        .exits(2)
        .stderr_has("no .rhai file in notes");
}

#[test]
fn it_asks_only_for_the_grants_that_are_not_given() {
    let script = r#"fs.write(`out/${input}`, ""); fs.write("outside.md", ""); env("KEY"); env("OTHER");
        http.get("https://a.example/x"); http.get(input); process.run(["sort"]);"#;
    let allow = json!({ "write": "out", "net": "a.example:443", "env": "KEY" });
    let project = Project::script(script).config(json!({ "allow": allow }));
    let ran = project
        .run(&["check", "main.rhai", "--allow", "run=sort"])
        .exits(0);
    ran.stderr_has("main.rhai needs --allow write=outside.md --allow env=OTHER\n");
}
