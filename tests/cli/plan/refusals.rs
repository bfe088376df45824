//! Plans and commands that are refused whole.

use super::{SENDS, delete_lines, edit, lines, over_rows, planned, start};
use crate::batch::sent;

#[test]
fn a_broken_plan_sends_and_refuses_nothing() {
    let project = planned("plan.jsonl");
    let whole = project.read("plan.jsonl");
    let id = |line: usize| {
        lines(&project, "plan.jsonl")[line]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let other = planned("plan.jsonl").read("plan.jsonl");
    for (text, cause) in [
        (whole[..whole.len() - 9].to_owned(), "is broken on line 3"),
        (whole.replace(&id(1), "yes"), "has no write's id on line 2"),
        (
            whole.replace(&id(1), &format!("{}0", id(1))),
            "has an id that it was not given, on line 2",
        ),
        (
            format!("{whole}{other}"),
            "has a write of another plan, on line 4",
        ),
        (other, "is from another journal"),
    ] {
        project.write("plan.jsonl", text);
        project
            .run(&["apply", "plan.jsonl"])
            .exits(2)
            .stderr_has(cause)
            .stderr_has("nothing was sent");
    }
    project
        .run(&["apply", "rows.csv"])
        .exits(2)
        .stderr_has("has no column `row`");
    project.write("empty.jsonl", "");
    project
        .run(&["apply", "empty.jsonl"])
        .exits(2)
        .stderr_has("lists no write");
    project.run(&["apply", "missing.csv"]).exits(2);
    assert_eq!(sent(&project), "");
    project.write("plan.jsonl", whole);
    project.run(&["apply", "plan.jsonl"]).exits(0);
    assert_eq!(sent(&project), "abc");
}

#[test]
fn an_id_does_not_approve_another_lines_write() {
    let project = planned("plan.jsonl");
    let ids = lines(&project, "plan.jsonl")
        .into_iter()
        .map(|line| line["id"].to_string());
    let ids = Vec::from_iter(ids);
    delete_lines(&project, "plan.jsonl", &ids[0]);
    edit(&project, "plan.jsonl", &ids[1], &ids[0]);
    project
        .run(&["apply", "plan.jsonl"])
        .stderr_has("has been edited");
    assert_eq!(sent(&project), "c");
}

#[test]
fn a_plan_from_before_a_fresh_start_is_stale() {
    let project = planned("plan.csv");
    start(&project, &["--fresh", "--plan", "new.csv"]).exits(3);
    project
        .run(&["apply", "plan.csv"])
        .exits(2)
        .stderr_has("afresh");
    assert_eq!(sent(&project), "");
}

#[test]
fn a_fresh_start_does_not_get_round_a_plan() {
    let project = planned("plan.csv");
    start(&project, &["--fresh"]).exits(3);
    assert_eq!(sent(&project), "");
}

#[test]
fn a_plan_replaces_nothing_that_the_user_has_worked_on() {
    let project = planned("plan.csv");
    start(&project, &["--plan", "plan.csv"]).exits(3);
    delete_lines(&project, "plan.csv", ",b,");
    for file in ["plan.csv", "rows.csv"] {
        let before = project.read(file);
        start(&project, &["--plan", file])
            .exits(2)
            .stderr_has("is not a plan as mcp-run wrote it");
        assert_eq!(project.read(file), before);
    }
}

#[test]
fn what_cannot_keep_to_a_plan_is_refused_before_it_runs() {
    let project = over_rows(SENDS);
    for flags in [&["--plan", "plan.csv"][..], &["--estimate"]] {
        for command in [
            &[
                "batch",
                "main.rhai",
                "rows.csv",
                "--temporal",
                "127.0.0.1:1",
            ][..],
            &["main.rhai", "--chat"],
            &["main.rhai", "--watch"],
            &["main.rhai", "--no-journal"],
            &["serve", "main.rhai"],
        ] {
            project
                .run(&[command, flags].concat())
                .exits(2)
                .stderr_has(flags[0]);
        }
    }
    start(&project, &["--plan", "out.jsonl"]).exits(2);
    start(&project, &["--plan", "nowhere/plan.csv"]).exits(2);
    assert!(!project.path("ledger.log").exists() && !project.path("plan.csv").exists());
}
