//! What each released format stored must open, whole. A fixture's files are never changed.

mod half_done;

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{received, with_ledger};
use crate::support::model::{MockModel, call, text};
use crate::support::servers::ledger;
use crate::support::{Project, repository};

const STORE: &str = "store.sqlite";
const RUN: &str = "mcp-run main.rhai hello --attach rows.csv --set tone=dry";
const BATCH: &str = "mcp-run batch row.rhai rows.csv";
const HALF_DONE: &str = "mcp-run batch row.rhai rows.csv -j 1 -o out.jsonl";
/// Stands in a fixture for the folder that it is used in.
const PROJECT: &str = "{project}";

/// The endpoint is part of a key, so it has a fixed name, and the mock stands in as its proxy.
fn project(fixture: &Path, model: &MockModel) -> Project {
    let project = with_ledger("", json!({}))
        .env("MODEL", "mock")
        .env("BASE_URL", "http://model.invalid/v1")
        .env("HTTP_PROXY", model.url().replace("/v1", ""));
    for file in fixture.read_dir().unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        let folder = if name == STORE { "home/" } else { "" };
        project.write(&format!("{folder}{name}"), fs::read(file.path()).unwrap());
    }
    project
}

fn folder(project: &Project) -> String {
    project
        .path("")
        .canonicalize()
        .unwrap()
        .display()
        .to_string()
}

fn move_store(project: &Project, from: &str, to: &str) {
    let store = rusqlite::Connection::open(project.path("home").join(STORE)).unwrap();
    for (table, column) in [
        ("jobs", "name"),
        ("jobs", "origin"),
        ("jobs", "state"),
        ("jobs", "script"),
        ("jobs", "input"),
        ("jobs", "destinations"),
        ("runs", "inputs"),
        ("runs", "destinations"),
        ("pieces", "body"),
    ] {
        if !store.column_exists(None, table, column).unwrap() {
            continue;
        }
        let sql = format!("UPDATE {table} SET {column} = replace({column}, ?, ?)");
        store.execute(&sql, [from, to]).unwrap();
    }
    // So that nothing is pruned, however old the fixture is.
    store
        .execute_batch("UPDATE jobs SET touched = unixepoch() * 1000; VACUUM")
        .unwrap();
}

#[test]
fn format_1_replays() {
    replays("tests/fixtures/format-1");
}

#[test]
fn format_2_replays() {
    replays("tests/fixtures/format-2");
}

#[test]
fn format_3_replays() {
    replays("tests/fixtures/format-3");
}

#[test]
fn format_4_replays() {
    replays("tests/fixtures/format-4");
}

#[test]
fn format_5_replays() {
    replays("tests/fixtures/format-5");
}

#[test]
fn format_6_replays() {
    let fixture = "tests/fixtures/format-6";
    replays(fixture);
    let project = project(&repository(fixture), &MockModel::replies([]));
    move_store(&project, PROJECT, &folder(&project));
    crate::up::stored::events_go_on(project);
}

/// The release made this store with the server's `env` below. It was killed at the second write of
/// `main.rhai`. Of the batch, `a` and `c` are done, `b` waits on a question between its writes, `d`
/// was killed at its first write, and `e` has not begun.
#[test]
fn half_done_work_of_formats_1_and_2_goes_on_and_repeats_nothing() {
    let as_format_1 = "ALTER TABLE runs DROP COLUMN away; PRAGMA user_version = 1";
    for change in ["", as_format_1] {
        let model = MockModel::replies([]);
        let project = project(&repository("tests/fixtures/format-2-half-done"), &model);
        move_store(&project, PROJECT, &folder(&project));
        let store = rusqlite::Connection::open(project.path("home").join(STORE)).unwrap();
        store.execute_batch(change).unwrap();
        drop(store);
        let mut server = ledger("log");
        server["env"] = json!({ "TZ": "America/New_York", "DB_PASSWORD": "first-s3cret" });
        let project = project.config(json!({ "mcpServers": { "ledger": server } }));

        project
            .run(&["resume", "1"])
            .exits(3)
            .stderr_has("in doubt");
        project
            .run(&["resume", "1", "--answer", "sent"])
            .prints("sent\n");
        let batch = project.shell(&format!("{HALF_DONE} --key id")).exits(3);
        batch.stderr_has("3 rows done, 2 halted");
        let answer = r#"{"place":"Oslo"}"#;
        project
            .run(&["resume", "batch-2", "--all", "--answer", answer])
            .exits(0);
        assert_eq!(
            crate::batch::values(&project.read("out.jsonl")),
            json!([
                "America/New_York",
                "America/New_York",
                "first-s3cret",
                "Oslo",
                "Rome"
            ])
        );
        assert_eq!(
            received(&project).concat(),
            r#"send "e"send "e2"send "b2"send "d2""#
        );

        // From now on its results no longer follow the configuration.
        let output = project.read("out.jsonl");
        project.write(
            "mcp.json",
            project
                .read("mcp.json")
                .replace("America/New_York", "Europe/Berlin"),
        );
        project
            .run(&["resume", "batch-2", "--same-servers"])
            .exits(0)
            .stderr_has("reused 5 rows");
        assert_eq!(project.read("out.jsonl"), output);
    }
}

fn replays(fixture: &str) {
    let model = MockModel::replies([]);
    let project = project(&repository(fixture), &model);
    move_store(&project, PROJECT, &folder(&project));

    // The server's path is that of another checkout.
    let resumed = project
        .run(&["resume", "1", "--answer", "yes", "--same-servers"])
        .json();
    assert_eq!(resumed, json!(["word ".repeat(100), [1, 1], 2.5, "dry"]));
    let chat = project
        .run(&["chat.rhai", "second", "--session", "kept"])
        .json();
    assert_eq!(
        chat,
        json!([["first", "second"], ["The shop opens at nine."]])
    );
    let stored = project.shell("mcp-run runs batch-3 -o -").exits(0);
    assert_eq!(stored.stdout.matches(r#""value":"007""#).count(), 2);
    let rows = project
        .shell(&format!("{BATCH} --same-servers"))
        .exits(0)
        .stdout;
    assert_eq!(rows.matches(r#""value":"007""#).count(), 2, "{rows}");
    project.run(&["test", "recording.json"]).exits(0);
    assert!(model.requests().is_empty() && received(&project).is_empty());
}

#[test]
#[ignore = "for a new format: fills the folder in NEW_FIXTURE, which holds copies of the scripts and rows"]
fn make_a_fixture() {
    let fixture = repository(&std::env::var("NEW_FIXTURE").unwrap());
    let model = MockModel::with(
        |request| match super::last_said(request).contains("hello") {
            true => call("put", json!({ "id": 0 })),
            false => text(&"word ".repeat(100)),
        },
    );
    let project = project(&fixture, &model);
    project.shell(RUN).exits(3);
    project
        .shell(&format!("mcp-run chat.rhai first --session kept; {BATCH}"))
        .exits(0);
    let recorded = format!(
        "export MCP_RUN_HOME=other; {RUN} --record recording.json || mcp-run resume --answer yes"
    );
    project.shell(&recorded).exits(0);
    let project = crate::up::stored::leave_events(project);
    move_store(&project, &folder(&project), PROJECT);
    move_store(&project, env!("CARGO_MANIFEST_DIR"), "{checkout}");
    fs::copy(project.path("home").join(STORE), fixture.join(STORE)).unwrap();
    fs::copy(
        project.path("recording.json"),
        fixture.join("recording.json"),
    )
    .unwrap();
}
