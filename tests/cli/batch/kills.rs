//! The journal's promise, under `kill -9`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{batch, numbered_lines, records, with_ledger};
use crate::support::servers::logged;
use crate::support::{Project, wait_for_minutes, wait_until};

const ROWS: usize = 1000;
const KILLS: usize = 20;

/// How often the ledger has received each row's write.
fn writes(project: &Project) -> Vec<usize> {
    let mut writes = vec![0; ROWS];
    for call in logged(project.path("ledger.log")) {
        if call["tool"] == "send" {
            writes[call["arguments"]["row"].as_u64().unwrap() as usize - 1] += 1;
        }
    }
    writes
}

#[test]
fn a_thousand_rows_killed_twenty_times_send_no_write_twice() {
    wait_for_minutes();
    let script = r#"
        let row = parse_int(input);
        mcp.call("read", #{ row: row });
        let sent = mcp.call("send", #{ row: row, sleep_ms: row % 7 }).data.row;
        mcp.call("read", #{ after: row });
        sent"#;
    let project = with_ledger(Project::script(script)).file("rows.txt", numbered_lines(ROWS));
    let command = batch("-", &["-o", "out.jsonl"]);
    let sent = || {
        let log = std::fs::read_to_string(project.path("ledger.log")).unwrap_or_default();
        log.matches("\"send\"").count()
    };

    let mut random = fastrand::Rng::with_seed(20);
    for kill in 1..=KILLS {
        // Rows come from a pipe that stays open, so no attempt can finish before its kill.
        let mut running = project.spawn(&command);
        running.send(numbered_lines(kill * ROWS / KILLS));
        let enough = sent() + random.usize(1..25);
        wait_until("more writes arrive", || {
            assert!(!running.has_exited(), "{}", running.stderr());
            sent() >= enough
        });
        running.signal(Signal::SIGKILL);
        assert_eq!(running.wait().code, None);
    }

    let ran = project.pipe(numbered_lines(ROWS), &command);
    let (output, received) = (records(&project.read("out.jsonl")), writes(&project));
    assert_eq!(output.len(), ROWS);
    let mut in_doubt = 0;
    for (index, (record, received)) in output.iter().zip(&received).enumerate() {
        if record["error"] == Value::Null {
            assert_eq!((&record["value"], *received), (&json!(index + 1), 1));
        } else {
            assert_eq!(record["error"]["kind"], "halted", "{record}");
            assert!(
                record["error"]["message"]
                    .as_str()
                    .unwrap()
                    .contains("send"),
                "{record}"
            );
            assert!(
                record["error"]["run"].is_i64() && *received <= 1,
                "{record}"
            );
            in_doubt += 1;
        }
    }
    // Each kill catches at most the 8 rows that are running.
    assert!(
        (1..=KILLS * 8).contains(&in_doubt),
        "{in_doubt} rows are in doubt"
    );
    ran.exits(3).stderr_has(&format!("{in_doubt} halted"));

    project
        .pipe(numbered_lines(ROWS), &[&command[..], &["--yes"]].concat())
        .exits(3);
    assert_eq!(writes(&project), received);
    project
        .pipe(
            numbered_lines(ROWS),
            &[&command[..], &["--repeat-writes"]].concat(),
        )
        .exits(0);
    let total = |writes: &[usize]| writes.iter().sum::<usize>();
    assert_eq!(total(&writes(&project)), total(&received) + in_doubt);
}
