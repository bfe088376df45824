//! Scripts that are saved, added and removed while they are served.

use serde_json::json;

use super::Client;
use super::client::text_of;
use crate::support::{Project, wait_until};

const CHANGED: &str = "notifications/tools/list_changed";

fn save_by_rename(project: &Project, name: &str, text: &str) {
    project.write("saving", text);
    std::fs::rename(project.path("saving"), project.path(name)).unwrap();
}

#[test]
fn a_save_counts_from_the_next_call() {
    let script = r#"import "_word" as w; w::word() + prompt.render("end.md", #{})"#;
    let project = Project::script(script)
        .file("_word.rhai", "fn word() { `one` }")
        .file("end.md", ".");
    let mut client = Client::start(&project, &["."]);
    assert_eq!(text_of(client.call("main", json!({}))), "one.");
    let saves = [
        ("_word.rhai", "fn word() { `two` }", "two."),
        ("end.md", "!", "two!"),
        ("main.rhai", "`three`", "three"),
    ];
    for (name, text, value) in saves {
        save_by_rename(&project, name, text);
        assert_eq!(text_of(client.call("main", json!({}))), value);
    }
    assert!(client.sent_by_server(CHANGED).is_empty());
}

#[test]
fn a_call_cannot_write_a_script_that_would_be_served() {
    let project = Project::script(r#"fs.write(input, "1"); "written""#);
    let mut client = Client::start(&project, &[".", "--allow", "write=."]);
    for (name, is_written) in [
        ("new.rhai", false),
        ("notes.txt", true),
        ("out/new.rhai", true),
    ] {
        client.call("main", json!({ "input": name }));
        assert_eq!(project.path(name).exists(), is_written, "{name}");
    }
}

#[test]
fn a_broken_save_is_shown_once_and_the_last_good_version_stays() {
    let project = Project::script("`good`");
    let mut client = Client::start(&project, &["main.rhai"]);
    save_by_rename(&project, "main.rhai", "let x = ;");
    for _ in 0..2 {
        assert_eq!(text_of(client.call("main", json!({}))), "good");
    }
    save_by_rename(&project, "main.rhai", "`fixed`");
    assert_eq!(text_of(client.call("main", json!({}))), "fixed");
    assert_eq!(client.finish().stderr.matches("main.rhai:1").count(), 1);
}

#[test]
fn a_changed_list_is_announced_unasked() {
    let project = Project::new().file("tools/a.rhai", "//! Old.\n1");
    let mut client = Client::start(&project, &["tools"]);
    assert_eq!(
        client.answer(1)["capabilities"]["tools"]["listChanged"],
        true
    );
    assert_eq!(client.names(), ["a"]);
    let announced = |client: &Client, count| {
        wait_until("it is announced", || {
            client.sent_by_server(CHANGED).len() == count
        });
    };

    save_by_rename(&project, "tools/a.rhai", "//! New.\n1");
    announced(&client, 1);
    assert_eq!(client.tools()[0]["description"], "New.");

    save_by_rename(&project, "tools/b.rhai", "2");
    announced(&client, 2);
    assert_eq!(text_of(client.call("b", json!({}))), "2");

    std::fs::remove_file(project.path("tools/a.rhai")).unwrap();
    announced(&client, 3);
    assert_eq!(client.names(), ["b"]);
}

#[test]
fn a_new_script_that_is_broken_joins_when_it_is_fixed() {
    let project = Project::new().file("tools/a.rhai", "1");
    let mut client = Client::start(&project, &["tools"]);
    save_by_rename(&project, "tools/b.rhai", "let x = ;");
    assert_eq!([client.names(), client.names()], [["a"], ["a"]]);
    save_by_rename(&project, "tools/b.rhai", "2");
    assert_eq!(client.names(), ["a", "b"]);
    assert_eq!(client.finish().stderr.matches("b.rhai:1").count(), 1);
}
