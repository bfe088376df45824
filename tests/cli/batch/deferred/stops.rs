//! Kills, Ctrl-C and lost answers: no request is billed twice, and no row is lost.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{AGENT, APIS, ASKS, Trial};
use crate::batch::{batch, sent, values};
use crate::support::Ran;

fn create(wire: &str) -> &'static str {
    if wire == "messages" {
        "POST /v1/messages/batches"
    } else {
        "POST /v1/batches"
    }
}

/// Stops with half of the rows answered at the provider.
fn interrupted(wire: &str) -> (Trial, Ran) {
    let trial = Trial::new(wire, ASKS, "a b c d");
    trial.plan(json!({ "working": true }));
    let mut running = trial.start(&["-j", "1", "--name", "night"]);
    running.wait_for(if wire == "messages" {
        "in progress, 0 of 4 answered"
    } else {
        "in progress, 2 of 4 answered"
    });
    running.signal(Signal::SIGINT);
    let ran = running.wait().exits(130);
    (trial, ran)
}

#[test]
fn a_kill_at_each_step_of_the_exchange() {
    let kill_at_each_step = |wire, when| {
        let whole = Trial::new(wire, AGENT, "a expire z");
        whole.run(&[]).exits(0);
        for (call, number) in whole.calls().iter().zip(1..) {
            let trial = Trial::new(wire, AGENT, "a expire z");
            trial.kill_at(&number.to_string(), when);
            let mut ran = trial.run(&[]);
            if call["call"] == create(wire) && when == "before" {
                ran.exits(3).stderr_has("is in doubt");
                ran = trial.run(&["--repeat-writes"]);
            }
            assert_eq!(
                values(&ran.exits(0).stdout),
                json!(["A", "EXPIRE", "Z"]),
                "{when} {call}"
            );
            assert_eq!(
                trial.billed("batch"),
                "a a expire expire z z",
                "{when} {call}"
            );
            assert_eq!(sent(&trial.project), "aexpirez");
            trial.assert_nothing_is_kept();
        }
    };
    std::thread::scope(|scope| {
        for (wire, when) in APIS
            .into_iter()
            .flat_map(|wire| [(wire, "before"), (wire, "after")])
        {
            scope.spawn(move || kill_at_each_step(wire, when));
        }
    });
}

#[test]
fn a_submission_that_is_not_found_is_sent_again_only_once_it_has_been_named() {
    for wire in APIS {
        let trial = Trial::new(wire, ASKS, "a b");
        trial.kill_at(create(wire), "after");
        trial.plan(json!({ "unlisted": true }));
        trial
            .run(&["--repeat-writes"])
            .exits(3)
            .stderr_has("a submission of 2 requests")
            .stderr_has("is in doubt");
        trial
            .project
            .run(&batch("rows.txt", &[]))
            .exits(3)
            .stderr_has("is in doubt");
        trial.plan(json!({}));
        trial
            .run(&["--repeat-writes"])
            .exits(0)
            .stderr_has("found the submission again");
        assert_eq!(
            (trial.billed("batch"), trial.billed("live")),
            ("a b".into(), String::new())
        );
    }
}

#[test]
fn another_batch_of_the_same_size_is_neither_taken_nor_deleted() {
    let trial = Trial::new("messages", ASKS, "a b");
    trial.kill_at(create("messages"), "before");
    trial.plan(json!({ "working": true }));
    trial.project.write("others.txt", "x\ny\n");
    let others = batch("others.txt", &["--deferred"]);
    trial.project.spawn(&others).wait_for("in progress");

    let mut running = trial.start(&[]);
    running.wait_for("in progress");
    trial.plan(json!({}));
    running.wait().exits(3).stderr_has("is in doubt");
    assert_eq!(
        values(&trial.project.run(&others).exits(0).stdout),
        json!(["X", "Y"])
    );
    assert_eq!(trial.billed("batch"), "x y");
}

#[test]
fn faults_of_the_exchange_are_ridden_out() {
    for (wire, call, fault) in [
        ("chat", "POST /v1/files", json!("lost")),
        ("chat", "POST /v1/batches", json!("lost")),
        ("chat", "POST /v1/batches", json!("cut")),
        ("chat", "POST /v1/batches", json!(429)),
        ("chat", "GET /v1/batches/", json!(503)),
        ("chat", "GET /v1/files/", json!("cut")),
        ("messages", "POST /v1/messages/batches", json!("lost")),
        (
            "messages",
            "GET /v1/messages/batches/batch_1/results",
            json!("cut"),
        ),
    ] {
        let trial = Trial::new(wire, ASKS, "a b c");
        trial.plan(json!({ "faults": { call: fault } }));
        assert_eq!(
            values(&trial.run(&[]).exits(0).stdout),
            json!(["A", "B", "C"])
        );
        assert_eq!(trial.billed("batch"), "a b c", "{call} {fault}");
        trial.assert_nothing_is_kept();
    }
}

#[test]
fn what_cannot_be_ridden_out_stops_the_batch_and_loses_nothing() {
    for (call, fault, code, said) in [
        ("POST /v1/batches", json!(400), 1, "Not now."),
        ("GET /v1/batches/", json!(401), 1, "Not now."),
        ("GET /v1/batches/", json!(404), 3, "is in doubt"),
        (
            "GET /v1/files/",
            json!("short"),
            3,
            "hold 2 of the 3 answers",
        ),
        ("DELETE", json!(400), 0, "files are still with the provider"),
    ] {
        let trial = Trial::new("chat", ASKS, "a b c");
        trial.plan(json!({ "faults": { call: fault } }));
        trial.run(&[]).exits(code).stderr_has(said);
        assert_eq!(
            values(&trial.run(&[]).exits(0).stdout),
            json!(["A", "B", "C"])
        );
        assert_eq!(trial.billed("batch"), "a b c", "{call} {fault}");
        trial.assert_nothing_is_kept();
    }
}

#[test]
fn ctrl_c_says_how_to_cancel_and_a_live_command_collects_first() {
    for wire in APIS {
        let (trial, ran) = interrupted(wire);
        ran.stderr_has("still working on 4 requests")
            .stderr_has("`mcp-run cancel night`")
            .stderr_has("4 waiting for the Batch API");
        trial
            .project
            .run(&["runs", "1"])
            .stdout_has("waits for the Batch API");

        // The calls are found by their content, wherever the script now makes them.
        trial.project.write(
            "main.rhai",
            "parallel([input], |text| llm.chat(text).content)[0]",
        );
        trial.project.write("rows.txt", "e\nd\nc\nb\na\n");
        let mut live = trial
            .project
            .spawn(&batch("rows.txt", &["--name", "night"]));
        live.wait_for("waiting first");
        trial.plan(json!({}));
        assert_eq!(
            values(&live.wait().exits(0).stdout),
            json!(["E", "D", "C", "B", "A"])
        );
        assert_eq!(
            (trial.billed("batch"), trial.billed("live")),
            ("a b c d".into(), "e".into())
        );
    }
}

#[test]
fn cancelling_keeps_what_was_done() {
    for wire in APIS {
        let (trial, _) = interrupted(wire);
        trial
            .project
            .run(&["cancel", "night"])
            .exits(0)
            .stderr_has("$0.02");
        trial.assert_nothing_is_kept();
        let live = trial
            .project
            .run(&batch("rows.txt", &["--name", "night"]))
            .exits(0);
        assert_eq!(values(&live.stdout), json!(["A", "B", "C", "D"]));
        assert_eq!(
            (trial.billed("batch"), trial.billed("live")),
            ("a b".into(), "c d".into())
        );
    }
}

#[test]
fn a_batch_that_is_cancelled_at_the_provider_is_not_submitted_again_unasked() {
    let (trial, _) = interrupted("chat");
    let mut running = trial.project.spawn(&["resume", "night"]);
    running.wait_for("in progress");
    let script = r#"http.post(input, #{}, #{ headers: #{ authorization: "test-key" } }).status"#;
    trial.project.write("cancel.rhai", script);
    let url = format!("{}/batches/batch_2/cancel", trial.url);
    trial
        .project
        .run(&["cancel.rhai", "--allow", "net=127.0.0.1", &url])
        .prints("200\n");
    running
        .wait()
        .exits(3)
        .stderr_has("cancelled at the provider");
    assert_eq!(trial.submissions(), 1);
}

#[test]
fn fresh_cancels_what_is_out() {
    let (trial, _) = interrupted("chat");
    let mut running = trial.start(&["--name", "night", "--fresh"]);
    running.wait_for("submitted 4 requests");
    trial.plan(json!({}));
    running.wait().exits(0);
    assert_eq!(trial.billed("batch"), "a a b b c d");
    trial.assert_nothing_is_kept();
}
