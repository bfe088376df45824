//! Order, concurrency, and the ways in which a batch stops.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{ASKS_MODEL, batch, numbered_lines, question, questions, records, shout, values};
use crate::support::model::{Gate, MockModel, http_error};
use crate::support::pty::Pty;
use crate::support::{Project, wait_for_minutes};

/// A model that holds back its answers to the questions that `is_slow` picks.
fn slow_model(is_slow: fn(&str) -> bool) -> (MockModel, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let model = MockModel::with(move |request| match is_slow(question(request)) {
        true => shout(request).hold_after(0, &held),
        false => shout(request),
    });
    (model, gate)
}

#[test]
fn a_slow_row_and_a_failure_keep_their_places() {
    let (model, gate) = slow_model(|question| question == "a");
    let script = r#"let answer = llm.chat(input).content; print(`got ${answer}`); if input == "b" { throw "no b" } answer"#;
    let project = Project::script(script)
        .model(&model)
        .file("rows.txt", "a\nb\nc\n");
    let mut running = project.spawn(&batch("rows.txt", &["-j", "3"]));
    running.wait_for("got B");
    running.wait_for("got C");
    assert_eq!(running.stdout(), "");
    gate.open();
    let ran = running.wait().exits(1).stderr_has("row 2 failed: no b");
    assert_eq!(values(&ran.stdout), json!(["A", null, "C"]));
}

#[test]
fn each_thread_runs_the_script_as_it_was_loaded() {
    let script = r#"import "shop" as shop;
let sign = parse_int(input) % 2 * 2 - 1;
let prices = [3, 1, 2];
prices.sort(|price| price * sign);
if input == "8" { shop::close(); }
parallel(prices[0..2], |price| shop::label(price)).join(" ")"#;
    let module = "const UNIT = \"kr\";\nfn label(price) { `${price}${UNIT}` }\nfn close() { throw \"shut\"; }";
    let project = Project::script(script)
        .file("shop.rhai", module)
        .file("rows.txt", numbered_lines(8));
    let running = project.run(&batch("rows.txt", &[]));
    let ran = running.exits(1).stderr_has("shop.rhai:3");
    let (odd, even) = ("1kr 2kr", "3kr 2kr");
    let expected = json!([odd, even, odd, even, odd, even, odd, null]);
    assert_eq!(values(&ran.stdout), expected);
}

#[test]
fn rows_go_on_far_past_a_slow_one() {
    wait_for_minutes();
    let (model, gate) = slow_model(|_| true);
    let script = r#"let n = parse_int(input.split(" ")[0]); if n == 1 { llm.chat("a"); } if n == 3000 { print("at the end"); } n"#;
    // More than waits in memory.
    let rows: String = (1..=3000)
        .map(|n| format!("{n} {}\n", "x".repeat(1000)))
        .collect();
    let project = Project::script(script).model(&model).file("rows.txt", rows);
    let mut running = project.spawn(&batch("rows.txt", &["-j", "2"]));
    running.wait_for("at the end");
    gate.open();
    assert_eq!(
        values(&running.wait().exits(0).stdout),
        (1..=3000).collect::<Value>()
    );
}

#[test]
fn as_many_rows_run_at_once_as_asked_and_a_log_gets_progress_lines() {
    let (model, gate) = slow_model(|question| question != "1");
    let project = Project::script(ASKS_MODEL)
        .model(&model)
        .file("rows.txt", numbered_lines(30));
    let mut running = project.spawn(&batch("rows.txt", &["-j", "12"]));
    model.wait_for_requests(13);
    running.wait_for("1/30 rows");
    assert_eq!(model.requests().len(), 13);
    gate.open();
    running
        .wait()
        .exits(0)
        .stderr_has("ETA")
        .stderr_has("0 failed, 15 tokens")
        .stderr_has("30 rows done");
}

#[test]
fn the_summary_groups_failures_by_cause() {
    let script = "let n = parse_int(input);\nif n == 4 { throw \"unlucky\" }\nif n % 2 == 1 { throw `${n} is odd` }\nn";
    let project = Project::script(script).file("rows.txt", numbered_lines(6));
    project
        .run(&batch("rows.txt", &[]))
        .exits(1)
        .stderr_has("3 rows failed (1, 3, 5), the first with: 1 is odd")
        .stderr_has("row 4 failed: unlucky")
        .stderr_has("2 rows done, 4 failed");
}

#[test]
fn a_bad_key_or_a_spent_quota_stops_the_batch_and_it_resumes() {
    for (status, code) in [(401, "invalid_api_key"), (429, "insufficient_quota")] {
        let fixed = Arc::new(AtomicBool::new(false));
        let works = fixed.clone();
        let model = MockModel::with(move |request| {
            match works.load(Ordering::SeqCst) || question(request) == "a" {
                true => shout(request),
                false => http_error(
                    status,
                    json!({ "error": { "code": code, "message": "not for you" } }),
                ),
            }
        });
        let project = Project::script(ASKS_MODEL)
            .model(&model)
            .file("rows.txt", "a\nb\nc\nd\n");
        let command = batch("rows.txt", &["-j", "1", "-o", "out.jsonl"]);
        project
            .run(&command)
            .exits(1)
            .stderr_has("not for you")
            .stderr_has("1 failed, 2 not run");
        assert_eq!(
            values(&project.read("out.jsonl")),
            json!(["A", null, null, null])
        );
        fixed.store(true, Ordering::SeqCst);
        project.run(&command).exits(0);
        assert_eq!(
            values(&project.read("out.jsonl")),
            json!(["A", "B", "C", "D"])
        );
        assert_eq!(questions(&model), ["a", "b", "b", "c", "d"]);
    }
}

#[test]
fn max_errors_stops_the_batch() {
    let project = Project::script("throw \"no\"").file("rows.txt", numbered_lines(50));
    let ran = project.run(&batch("rows.txt", &["-j", "1", "--max-errors", "3"]));
    assert_eq!(
        records(&ran.exits(1).stderr_has("--max-errors 3").stdout).len(),
        3
    );
}

#[test]
fn a_budget_holds_across_rows() {
    let model = MockModel::with(shout);
    let project = Project::script(ASKS_MODEL)
        .model(&model)
        .file("rows.txt", numbered_lines(9));
    project
        .run(&batch("rows.txt", &["-j", "1", "--max-tokens", "30"]))
        .exits(3);
    assert_eq!(model.requests().len(), 2);
    project
        .run(&batch("rows.txt", &[]))
        .exits(0)
        .stderr_has("reused 2 rows");
    assert_eq!(model.requests().len(), 9);
}

#[test]
fn rows_ride_out_rate_limits() {
    let limited = std::sync::atomic::AtomicUsize::new(0);
    let model = MockModel::with(
        move |request| match limited.fetch_add(1, Ordering::SeqCst) {
            0..4 => http_error(429, json!({ "error": { "message": "slow down" } }))
                .header("retry-after", "1"),
            _ => shout(request),
        },
    );
    let project = Project::script(ASKS_MODEL)
        .model(&model)
        .file("rows.txt", numbered_lines(20));
    project
        .run(&batch("rows.txt", &[]))
        .exits(0)
        .stderr_has("20 rows done");
    assert_eq!(model.requests().len(), 24);
}

#[test]
fn a_rate_spaces_requests() {
    let model = MockModel::with(shout);
    let project = Project::script(ASKS_MODEL)
        .model(&model)
        .file("rows.txt", numbered_lines(6));
    let started = Instant::now();
    project
        .run(&batch("rows.txt", &["--rate", "300/min"]))
        .exits(0);
    // Only a lower bound, which load cannot break.
    assert!(started.elapsed() >= Duration::from_secs(1));
    for rate in ["60", "0/s", "1/day"] {
        project
            .run(&batch("rows.txt", &["--rate", rate]))
            .exits(2)
            .stderr_has("60/min");
    }
}

#[test]
fn the_first_ctrl_c_lets_calls_in_flight_finish() {
    let (model, gate) = slow_model(|_| true);
    let script = "llm.chat(input).content + llm.chat(input + 2).content";
    let project = Project::script(script)
        .model(&model)
        .file("rows.txt", "a\nb\nc\n");
    let command = batch("rows.txt", &["-j", "2", "-o", "out.jsonl"]);
    let mut running = project.spawn(&command);
    model.wait_for_requests(2);
    running.signal(Signal::SIGINT);
    running.wait_for("Ctrl-C again");
    gate.open();
    running.wait().exits(130).stderr_has("3 not run");
    assert_eq!(questions(&model), ["a", "b"]);
    project.run(&command).exits(0).stderr_has("reused 2 calls");
    assert_eq!(
        values(&project.read("out.jsonl")),
        json!(["AA2", "BB2", "CC2"])
    );
    assert_eq!(questions(&model), ["a", "a2", "b", "b2", "c", "c2"]);
}

#[test]
fn the_second_ctrl_c_stops_now() {
    let (model, _never_opened) = slow_model(|question| question == "b");
    let project = Project::script(ASKS_MODEL)
        .model(&model)
        .file("rows.txt", "a\nb\nc\n");
    let mut running = project.spawn(&batch("rows.txt", &["-j", "1", "-o", "out.jsonl"]));
    model.wait_for_requests(2);
    running.signal(Signal::SIGINT);
    running.wait_for("Ctrl-C again");
    running.signal(Signal::SIGINT);
    running.wait().exits(130);
    assert_eq!(values(&project.read("out.jsonl")), json!(["A", null, null]));
}

#[test]
fn ctrl_c_ends_a_wait_for_stdin() {
    let project = Project::script("input + \"!\"");
    let mut running = project.spawn(&batch("-", &[]));
    running.send("first\n");
    running.wait_for("first!");
    running.signal(Signal::SIGINT);
    crate::support::wait_until("it exits with stdin open", || running.has_exited());
    running.wait().exits(130);
}

#[test]
fn a_second_process_on_the_same_batch_is_refused() {
    let (model, gate) = slow_model(|_| true);
    let project = Project::script(ASKS_MODEL)
        .model(&model)
        .file("rows.txt", "a\n");
    let first = project.spawn(&batch("rows.txt", &["-o", "out.jsonl"]));
    model.wait_for_requests(1);
    project
        .run(&batch("./rows.txt", &["-o", "./out.jsonl"]))
        .exits(2);
    gate.open();
    first.wait().exits(0);
    assert_eq!(values(&project.read("out.jsonl")), json!(["A"]));
}

#[test]
fn records_on_a_terminal_take_turns_with_the_bar() {
    let (model, gate) = slow_model(|question| question == "b");
    let project = Project::script(ASKS_MODEL)
        .model(&model)
        .file("rows.txt", "a\nb\n");
    let mut terminal = Pty::start(project.command(&batch("rows.txt", &[])));
    terminal.expect("1/2 rows").expect("15 tokens");
    gate.open();
    assert_eq!(terminal.wait(), Some(0));
    let screen = terminal.screen();
    assert!(
        screen.contains("\n{\"row\":2,") && !screen.contains("1/2 rows"),
        "{screen}"
    );
}

#[test]
#[cfg(not(feature = "temporal"))]
fn a_build_without_temporal_says_how_to_get_it() {
    let project = Project::script("input").file("rows.txt", "a\n");
    for command in [&["worker"][..], &["batch", "main.rhai", "rows.txt"]] {
        let ran = project.run(&[command, &["--temporal", "127.0.0.1:1"]].concat());
        ran.exits(2).stderr_has("--features temporal");
    }
}
