//! What happens to an event once it is stored.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{SECRET, SENDS, TOKEN_HOOK, Up, counts, deliver, hook, sent};
use crate::support::model::{MockModel, text};
use crate::support::servers::{ledger, logged};
use crate::support::wait_until;

const NOTIFIES: &str = r#"fs.append("notices", to_json(input) + "\n")"#;

#[test]
fn an_edit_is_live_from_the_next_event_and_resume_repeats_no_write() {
    let project = hook(&format!(
        "{SENDS}; if input.data.id == \"b\" {{ throw \"a bug\" }} 1"
    ));
    let mut up = Up::start(&project, &["."]);
    up.deliver("a");
    up.values(1);
    up.deliver("b");
    up.running.wait_for("`mcp-run resume hook` finishes it");
    project
        .run(&["runs", "hook"])
        .stdout_has("1 done, 1 failed")
        .stdout_has("a bug");
    project
        .run(&["resume", "hook"])
        .exits(1)
        .stderr_has("a bug");

    project.write("hook.rhai", format!("{TOKEN_HOOK} {SENDS}; 2"));
    up.deliver("c");
    up.values(2);
    for (broken, id) in [
        (format!("{TOKEN_HOOK} let"), "d"),
        (format!("{SENDS}; 3"), "e"),
        (String::new(), "f"),
    ] {
        project.write("hook.rhai", broken);
        assert_eq!(up.deliver(id), 200);
        wait_until("it has run", || sent(&project).contains(&id.to_owned()));
    }
    project
        .run(&["resume", "hook", "--allow", "net=example.com"])
        .exits(2);
    project
        .run(&["resume", "hook"])
        .exits(0)
        .stderr_has("1 of 1");
    project
        .run(&["resume", "1"])
        .exits(0)
        .stderr_has("does not run again");
    assert_eq!(up.values(6), [1, 2, 2, 2, 2, 2]);
    up.stop().stderr_has("stays at its last good version");
    assert_eq!(sent(&project), ["a", "b", "c", "d", "e", "f"]);
    project
        .run(&["runs", "hook", "-o", "-"])
        .stdout_has(r#""row":6"#);
    project
        .run(&["resume"])
        .exits(2)
        .stderr_has("no run has stopped");
}

#[test]
fn a_script_that_comes_starts_and_one_that_goes_stops() {
    let project = hook(SENDS).file(
        "idle.rhai",
        r#"const TRIGGER = #{ schedule: "0 0 29 2 *" };"#,
    );
    let script = project.read("hook.rhai");
    let mut up = Up::start(&project, &["."]);
    fs::remove_file(project.path("hook.rhai")).unwrap();
    up.running.wait_for("its trigger has stopped");
    assert_eq!(up.deliver("a"), 404);
    project.write("hook.rhai", script);
    wait_until("it listens again", || up.deliver("a") == 200);
    assert_eq!(up.values(1), ["a"]);
}

#[test]
fn an_event_cannot_write_a_script_that_up_would_run() {
    for (folder, grant) in [
        ("triggers", "write=."),
        ("triggers", "write=triggers"),
        (".", "write=."),
    ] {
        let project = hook(r#"fs.write(input.data.id, "1")"#);
        project.write(&format!("{folder}/hook.rhai"), project.read("hook.rhai"));
        let mut up = Up::start(
            &project,
            &[folder, "--allow", grant, "--allow", "write=out"],
        );
        up.deliver(&format!("{folder}/new.rhai"));
        up.running.wait_for("needs --allow write=");
        up.deliver("out/elsewhere.rhai");
        up.values(1);
        assert!(!project.path(folder).join("new.rhai").exists());
    }
}

#[test]
fn review_holds_each_write_for_the_inbox_and_notifies() {
    let project = hook(SENDS).file("notify.rhai", NOTIFIES);
    let flags = [
        "hook.rhai",
        "--review",
        "--notify",
        "notify.rhai",
        "--allow",
        "write=notices",
    ];
    let mut up = Up::start(&project, &flags);
    up.deliver("a");
    wait_until("there is a notice", || {
        !logged(project.path("notices")).is_empty()
    });
    up.deliver("b");
    up.deliver("c");
    wait_until("all wait", || {
        counts(&project, "hook") == json!({ "planned": 3 })
    });
    assert!(sent(&project).is_empty());
    up.press("approve");
    assert_eq!(up.values(1), ["a"]);
    up.press("refuse");
    up.running.wait_for("Ann refused");

    let notices = logged(project.path("notices"));
    let url = format!("http://{}{}?job=1", up.address, up.inbox);
    assert_eq!(notices.len(), 1);
    assert_eq!(
        [&notices[0]["job"], &notices[0]["kind"], &notices[0]["url"]],
        ["hook", "halted", &url]
    );
    let token = up.inbox.split('/').nth(1).unwrap().to_owned();
    up.stop();
    project.shell(&format!("! grep -r {token} home")).exits(0);

    // With no `up` for it, another's inbox has the event go on.
    project.write("other.rhai", TOKEN_HOOK);
    let other = Up::start(&project, &["other.rhai"]);
    other.press("approve");
    wait_until("it has gone on", || {
        counts(&project, "hook") == json!({ "done": 2, "refused": 1 })
    });
    assert_eq!(sent(&project), ["a", "c"]);
}

#[test]
fn a_server_that_is_down_is_tried_again_from_the_journal() {
    let model = MockModel::with(|_| text("paid for"));
    let project = hook(&format!("llm.chat(input.text); {SENDS}"))
        .model(&model)
        .file("ledger.log.down", "");
    let mut up = Up::start(&project, &["hook.rhai"]);
    up.deliver("a");
    up.running.wait_for("is tried again in 2s");
    fs::remove_file(project.path("ledger.log.down")).unwrap();
    assert_eq!(up.values(1), ["a"]);

    // A write that the server's death has left in doubt is not.
    project.write("ledger.log.fault", "die 2");
    up.deliver("b");
    up.running.wait_for("is in doubt");
    up.deliver("c");
    up.values(2);
    project
        .run(&["resume", "hook", "--answer", r#"{"id":"b"}"#])
        .exits(0);
    assert_eq!(sent(&project), ["a", "b", "c"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_second_up_is_refused_and_sigterm_lets_a_write_finish() {
    let project = hook(&format!(r#"{SENDS}; mcp.call("send", #{{ id: "after" }})"#))
        .file("ledger.log.fault", "hold 1");
    let mut up = Up::start(&project, &["hook.rhai"]);
    project
        .run(&["up", "hook.rhai", "--once"])
        .exits(2)
        .stderr_has("another mcp-run process is running hook");
    up.deliver("a");
    wait_until("the write is held", || {
        project.path("ledger.log.held").exists()
    });
    up.running.signal(Signal::SIGTERM);
    up.running.wait_for("letting the calls in flight finish");
    assert_eq!(up.deliver("a"), 200);
    fs::remove_file(project.path("ledger.log.held")).unwrap();
    up.running.wait().exits(143);
    assert_eq!(counts(&project, "hook"), json!({ "waiting": 1 }));
    project.run(&["up", "hook.rhai", "--once"]).exits(0);
    assert_eq!(sent(&project), ["a", "after"]);
}

#[test]
fn errors_in_a_row_pause_a_trigger_until_resume() {
    let project = hook(&format!(
        "if !fs.exists(\"mended\") {{ throw \"no\" }} {SENDS}"
    ));
    let mut up = Up::start(&project, &["hook.rhai", "--max-errors", "2", "-j", "1"]);
    assert_eq!(["a", "b", "c"].map(|id| up.deliver(id)), [200; 3]);
    up.running.wait_for("hook is paused");
    project
        .run(&["runs", "hook"])
        .stdout_has("2 failed, 1 waiting; --max-errors 2");
    project.write("mended", "");
    project.run(&["resume", "hook"]).exits(0);
    assert_eq!(up.values(3), ["a", "b", "c"]);
}

#[test]
fn a_name_is_for_one_script_and_only_open_events_belong_to_their_server() {
    let project = hook(&format!(
        "{SENDS}; if input.data.id == \"b\" {{ throw \"no\" }}"
    ))
    .file("rows.txt", "a\n");
    let mut up = Up::start(&project, &["hook.rhai"]);
    up.deliver("a");
    up.values(1);
    up.stop();
    let move_server = |log: &str| {
        project.write(
            "mcp.json",
            json!({ "mcpServers": { "ledger": ledger(log) } }).to_string(),
        )
    };
    move_server("second.log");
    let mut up = Up::start(&project, &["hook.rhai"]);
    up.deliver("b");
    up.running.wait_for("finishes it");
    up.stop();
    move_server("third.log");
    project
        .shell("mcp-run up hook.rhai --once")
        .exits(3)
        .stderr_has("--same-servers");
    project
        .shell("mcp-run up hook.rhai --once --same-servers")
        .exits(1)
        .stderr_has("1 failed");

    project.write("copy/hook.rhai", TOKEN_HOOK);
    project.write("rows.rhai", TOKEN_HOOK);
    project
        .shell("mcp-run up copy --once")
        .exits(2)
        .stderr_has("another trigger named hook");
    project
        .shell("mcp-run batch rows.rhai rows.txt --name hook")
        .exits(2)
        .stderr_has("another --name");
    project
        .shell("mcp-run batch rows.rhai rows.txt --name rows; mcp-run up rows.rhai --once")
        .exits(2);
}

#[test]
fn pruning_forgets_finished_events_and_still_knows_their_repeats() {
    let project = hook(&format!(
        "mcp.list_tools(); {SENDS}; if input.data.id == \"open\" {{ user.confirm(\"?\"); }} input.data.text.len()"
    ));
    let event = |id: &str| json!({ "id": id, "text": format!("private-{id} ").repeat(500) });
    let mut up = Up::start(&project, &["hook.rhai"]);
    deliver(&up.address, &event("done"));
    up.values(1);
    deliver(&up.address, &event("open"));
    up.running.wait_for("--answer");
    up.stop();
    project
        .run(&["runs", "--prune", "0"])
        .prints("Finished runs forgotten: 1\n");
    project
        .shell(&format!("! grep -r -e private-done -e {SECRET} home"))
        .exits(0);

    let mut up = Up::start(&project, &["hook.rhai"]);
    assert_eq!(deliver(&up.address, &event("done")), 200);
    up.press("approve");
    assert_eq!(up.values(1), [6500]);
    up.stop();
    assert_eq!(
        (sent(&project), counts(&project, "hook")),
        (vec!["done".into(), "open".into()], json!({ "done": 1 }))
    );
}
