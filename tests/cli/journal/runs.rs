//! `mcp-run runs`

use serde_json::{Value, json};

use super::{parrot, project};
use crate::support::Project;

#[test]
fn a_timeline_shows_each_effect_and_whether_it_was_replayed() {
    let model = parrot();
    let script = r#"llm.chat(input); mcp.call("read", #{ id: user.ask("Which?") }).data"#;
    let project = project(script, &model);
    project.run(&["runs"]).prints("There are no runs yet.\n");
    project.run(&["main.rhai", "hello\u{1b}[2J"]).exits(3);
    let listed = project
        .run(&["runs"])
        .stdout_has("halted")
        .stdout_has("main.rhai")
        .stdout_has("hello");
    assert!(!listed.stdout.contains('\u{1b}'));
    project.run(&["runs", "1"]).stdout_has("resume 1 --answer");
    project.run(&["resume", "--answer", "7"]).exits(0);

    let shown = project.run(&["runs", "1"]).stdout_has("done, attempt 2");
    let effects: Vec<_> = shown
        .stdout
        .lines()
        .filter_map(|line| line.split_once(" ms "))
        .collect();
    let words = |index: usize| Vec::from_iter(effects[index].1.split_whitespace()).join(" ");
    assert!(
        words(0).starts_with("15 replayed llm.chat mock → re hello"),
        "{shown}"
    );
    assert_eq!(words(1), r#"- live ask "Which?" → 7"#);
    assert_eq!(words(2), r#"- live ledger.read {"id":"7"} → {"id":"7"}"#);

    let run = project.run(&["runs", "1", "--json"]).json();
    let replayed: Value = run["effects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|e| e["replayed"].clone())
        .collect();
    assert_eq!(
        (&run["value"], &run["tokens"], replayed),
        (
            &json!({ "id": "7" }),
            &json!(15),
            json!([true, false, false])
        )
    );
    project
        .run(&["runs", "2"])
        .exits(2)
        .stderr_has("there is no run 2");
}

#[test]
fn pruning_keeps_what_is_unfinished_named_or_remembered() {
    let long = "shared text ".repeat(50);
    let project = Project::script("state.said = input;")
        .file("ask.rhai", r#"memory.save("a note"); user.ask("?"); input"#)
        .file("show.rhai", r#"[state.said, memory.search("note")]"#);
    project.run(&["main.rhai", &long]).exits(0);
    project
        .run(&["main.rhai", &long, "--session", "s"])
        .exits(0);
    project.run(&["ask.rhai", &long]).exits(3);
    assert_eq!(
        project.run(&["runs", "--json", "--prune"]).json(),
        json!({ "pruned": 0 })
    );
    assert_eq!(
        project.run(&["runs", "--json", "--prune", "0"]).json(),
        json!({ "pruned": 1 })
    );
    assert_eq!(
        project.run(&["show.rhai", "--session", "s"]).json(),
        json!([long, ["a note"]])
    );
    project
        .run(&["resume", "--answer", "x"])
        .prints(&format!("{long}\n"));
}

#[test]
fn finished_runs_go_by_themselves_after_thirty_days() {
    let project = Project::script("input");
    for input in ["older", "newer"] {
        project.run(&["main.rhai", input]).exits(0);
    }
    let store = rusqlite::Connection::open(project.path("home/store.sqlite")).unwrap();
    let age = "UPDATE jobs SET touched = touched - iif(id = 1, 32, 29) * 86400000";
    store.execute(age, []).unwrap();
    project.run(&["main.rhai", "today"]).exits(0);
    let runs = project.run(&["runs", "--json"]).json();
    let inputs: Vec<_> = runs
        .as_array()
        .unwrap()
        .iter()
        .map(|run| &run["input"])
        .collect();
    assert_eq!(inputs, ["today", "newer"]);
}

#[test]
fn runs_reads_while_another_process_holds_the_write_lock() {
    let project = Project::script("input").file("rows.txt", "a\n");
    project.run(&["batch", "main.rhai", "rows.txt"]).exits(0);
    let store = rusqlite::Connection::open(project.path("home/store.sqlite")).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    for args in [&["runs"][..], &["runs", "1"], &["runs", "batch-1"]] {
        project.run(args).exits(0).stdout_has("done");
    }
}
