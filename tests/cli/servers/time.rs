//! Time that does not count towards a server's `timeout`.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::Stage;
use crate::support::wait_until;

fn stage(timeout: u32, calls: Value, script: &str) -> Stage {
    let plan = json!({ "on": { "tools/call": calls } });
    let case = json!({ "plan": plan, "entry": { "timeout": timeout }, "script": script });
    Stage::new("stdio", &case)
}

#[test]
fn time_in_the_servers_queue() {
    let one_at_a_time = json!([[{ "block": 0.4 }, { "usual": true }]]);
    let script = r#"parallel([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], |n| attempt("send"))"#;
    let ran = stage(2, one_at_a_time, script).project.run(&["main.rhai"]);
    assert_eq!(ran.json(), json!(vec!["send ran"; 12]));
}

#[test]
fn answers_to_later_calls_do_not_keep_a_lost_one_waiting() {
    let first_is_lost = json!([[{ "hold": true }], [{ "usual": true }]]);
    let script = r#"parallel([0, 1], |n| if n == 0 { print(attempt("read").kind) } else {
        sleep(0.5);
        loop { attempt("read"); sleep(0.1) }
    })"#;
    let stage = stage(2, first_is_lost, script);
    stage.project.spawn(&["main.rhai"]).wait_for("timeout");
}

#[test]
fn time_spent_suspended() {
    let when_told = json!([[{ "until": "go" }, { "usual": true }]]);
    let stage = stage(4, when_told, r#"attempt("send")"#);
    let mut running = stage.project.spawn(&["main.rhai"]);
    wait_until("the call arrives", || {
        !stage.received("tools/call").is_empty()
    });
    running.signal(Signal::SIGSTOP);
    std::thread::sleep(Duration::from_secs(5));
    running.signal(Signal::SIGCONT);
    // The server was frozen with us, as in a container, and answers only now.
    std::thread::sleep(Duration::from_millis(200));
    stage.project.write("go", "");
    running.wait().prints("send ran\n");
}
