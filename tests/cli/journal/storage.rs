//! The store's file: its faults, its size, and sharing it.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::{Value, json};

use super::{project, received, with_ledger};
use crate::support::model::{MockModel, call, text};
use crate::support::{Project, wait_for_minutes};

#[test]
fn a_full_disk_stops_the_run_before_its_write() {
    let script = r#"
        mcp.call("send", #{ id: 1 });
        let letter = "";
        letter.pad(3000000, 'x');
        try { mcp.call("send", #{ id: 2, letter: letter }).data.id } catch { "caught" }"#;
    let project = with_ledger(script, json!({}));
    let ran = project.shell("trap '' XFSZ; ulimit -f 2000; mcp-run main.rhai");
    ran.exits(1)
        .stderr_has("cannot use the journal")
        .stderr_has("make room");
    assert_eq!(received(&project), ["send 1"]);
    project.run(&["resume"]).exits(0);
    assert_eq!(received(&project), ["send 1", "send 2"]);
}

#[test]
fn a_read_only_folder_stops_the_run_before_it_starts() {
    let project = with_ledger(r#"mcp.call("send", #{ id: 1 })"#, json!({}));
    let home = project.path("home");
    fs::create_dir(&home).unwrap();
    fs::set_permissions(&home, fs::Permissions::from_mode(0o500)).unwrap();
    let is_root = home.metadata().unwrap().uid() == 0;
    let as_anyone = if is_root {
        "setpriv --bounding-set=-dac_override"
    } else {
        ""
    };
    let ran = project.shell(&format!("{as_anyone} mcp-run main.rhai"));
    ran.exits(1)
        .stderr_has("Permission denied")
        .stderr_has("MCP_RUN_HOME");
    assert!(received(&project).is_empty());
}

#[test]
fn a_store_that_is_damaged_or_from_a_later_release_is_left_alone() {
    let garbage = "not a database ".repeat(100);
    let project = Project::script("1").file("home/store.sqlite", &garbage);
    project
        .run(&["main.rhai"])
        .exits(1)
        .stderr_has("not a database");
    assert_eq!(project.read("home/store.sqlite"), garbage);

    let project = Project::script("1");
    project.run(&["main.rhai"]).prints("1\n");
    let store = rusqlite::Connection::open(project.path("home/store.sqlite")).unwrap();
    store.pragma_update(None, "user_version", 99).unwrap();
    project
        .run(&["main.rhai"])
        .exits(1)
        .stderr_has("upgrade mcp-run");
}

#[test]
fn processes_share_a_new_store_which_is_private() {
    let project = Project::script("for n in 0..30 { now(); } memory.save(input); input");
    let inputs = Vec::from_iter((0..8).map(|n| n.to_string()));
    let mut all = Vec::from_iter(
        inputs
            .iter()
            .map(|input| project.spawn(&["main.rhai", input])),
    );
    all.iter_mut().for_each(|running| running.close_stdin());
    for (running, input) in all.into_iter().zip(&inputs) {
        running.wait().prints(&format!("{input}\n"));
    }
    for id in 1..=8 {
        let run = project.run(&["runs", &id.to_string(), "--json"]).json();
        assert_eq!(run["effects"].as_array().unwrap().len(), 31);
    }
    assert_eq!(
        project.path("home/store.sqlite").metadata().unwrap().mode() & 0o777,
        0o600
    );
}

#[test]
fn two_hundred_steps_take_about_three_times_what_was_said() {
    wait_for_minutes();
    let script = r#"
        let tools = mcp.list_tools();
        let messages = [#{ role: "user", content: "go" }];
        loop {
            let reply = llm.chat(messages, #{ tools: tools });
            messages.push(reply);
            if reply.tool_calls.is_empty() { break }
            messages += mcp.dispatch(reply.tool_calls);
        }
        state.messages = messages;"#;
    let mut random = fastrand::Rng::with_seed(3);
    let mut words = || String::from_iter((0..500).map(|_| random.alphanumeric()));
    let steps = Vec::from_iter((0..200).map(|_| call("read", json!({ "text": words() }))));
    let model = MockModel::replies(steps.into_iter().chain([text("done")]));
    let project = project(script, &model);
    let size = || -> u64 {
        let files = fs::read_dir(project.path("home")).unwrap();
        let files = files.map(|file| file.unwrap().metadata().unwrap());
        files
            .filter(|file| file.is_file())
            .map(|file| file.len())
            .sum()
    };
    project.write("nothing.rhai", "1");
    project.run(&["nothing.rhai"]).exits(0);
    let empty = size();
    project.run(&["main.rhai", "--quiet"]).exits(0);

    let said = model.requests()[200]["messages"].to_string().len() as u64;
    let stored = size() - empty;
    assert!(stored < said * 3, "{stored} bytes stored for {said} said");
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    let text = |random: &mut fastrand::Rng| {
        let parts = [
            "\"",
            "\\",
            "]",
            "},",
            "\u{1}",
            "[secret:",
            "天",
            "plain words",
        ];
        let length = [0, 3, 90, 300][random.usize(..4)];
        String::from_iter((0..length).map(|_| parts[random.usize(..parts.len())]))
    };
    match random.u8(..if depth == 0 { 2 } else { 5 }) {
        0 => json!([random.i64(..), random.f64(), null]),
        1 => text(random).into(),
        2 => (0..random.usize(..6))
            .map(|_| (text(random), random_value(random, depth - 1)))
            .collect(),
        _ => (0..random.usize(..9))
            .map(|_| random_value(random, depth - 1))
            .collect(),
    }
}

#[test]
fn any_value_comes_back_as_it_was_stored() {
    let mut random = fastrand::Rng::with_seed(4);
    let values = Value::from_iter((0..40).map(|_| random_value(&mut random, 3)));
    let (project, text) = (Project::script("parse_json(input)"), values.to_string());
    project.pipe(&text, &["main.rhai"]).exits(0);
    let run = project.run(&["runs", "1", "--json"]).json();
    assert!(run["value"] == values && run["input"] == text);
}

#[test]
fn a_result_of_megabytes_is_replayed_whole_and_its_secret_is_not_stored() {
    wait_for_minutes();
    let key = "sk-0123456789";
    let said = "天\"a\\".repeat(250_000) + key + &"😀".repeat(150_000);
    let model = MockModel::replies([text(&said)]);
    let script = r#"let reply = llm.chat("hi").content; mcp.call("send", #{ id: reply }).data.id + user.ask("?")"#;
    let project = project(script, &model).env("LLM_API_KEY", key);
    project.run(&["main.rhai"]).exits(3);
    project.shell(&format!("! grep -rq {key} home")).exits(0);
    let resumed = project.run(&["resume", "--answer", "!"]).exits(0).stdout;
    assert!(resumed.replace("[secret:LLM_API_KEY]", key) == said + "!\n");
    assert_eq!((model.requests().len(), received(&project).len()), (1, 1));
}

#[test]
fn megabytes_of_the_journal_can_change_at_once() {
    let cells = |row| json!({ "row": row, "texts": vec!["word ".repeat(40); 9] });
    let rows = String::from_iter((0..1000).map(|row| format!("{}\n", cells(row))));
    let project = Project::script("input").file("rows.jsonl", rows);
    for flags in [&[][..], &["--fresh"]] {
        let ran = project.run(&[&["batch", "main.rhai", "rows.jsonl"], flags].concat());
        assert_eq!(ran.exits(0).stdout.lines().count(), 1000);
    }
}
