//! A pipe that nobody reads, or a store that another process has locked, freezes nothing.

use std::fs::File;
use std::io::Read;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use serde_json::json;

use crate::batch::{batch, numbered_lines, records};
use crate::support::{Project, Running};

const PRINTS_FOR_EVER: &str = r#"let line = ""; line.pad(9999, 'x'); loop { print(line) }"#;

/// Runs `mcp-run` with a stream going into `pipe`, and gives the end that is not being read.
fn into_a_pipe(project: &Project, arguments: &str) -> (Running, File) {
    nix::unistd::mkfifo(&project.path("pipe"), Mode::S_IRWXU).unwrap();
    let running = project.spawn_shell(&format!("exec mcp-run {arguments}"));
    (running, File::open(project.path("pipe")).unwrap())
}

#[test]
fn a_wait_for_stdout_is_announced_and_a_signal_ends_it() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let project = Project::script(PRINTS_FOR_EVER);
        let (mut running, _unread) = into_a_pipe(&project, "main.rhai > pipe");
        running.wait_for("waiting for the program that reads stdout");
        running.signal(signal);
        // The script was waiting, and had not run out of memory for what it printed.
        running.wait().exits(code).stderr_has("mcp-run resume");
    }
}

#[test]
fn max_time_ends_a_wait_for_either_stream() {
    let large = r#"let text = ""; text.pad(200000, 'x'); text"#;
    for (script, arguments) in [
        (PRINTS_FOR_EVER, "main.rhai > pipe"),
        (PRINTS_FOR_EVER, "main.rhai --json 2> pipe"),
        (large, "main.rhai > pipe"),
        (large, "batch main.rhai rows.txt > pipe"),
    ] {
        let project = Project::script(script).file("rows.txt", numbered_lines(5));
        let (running, _unread) = into_a_pipe(&project, &format!("{arguments} --max-time 2s"));
        running.wait().exits(3);
    }
}

#[test]
fn a_late_reader_gets_everything_in_order() {
    let script = r#"let line = ""; line.pad(9999, 'x'); for n in 0..300 { print(`${n}${line}`) } throw "last""#;
    let project = Project::script(script);
    let (running, mut pipe) = into_a_pipe(&project, "main.rhai > pipe 2>&1");
    std::thread::sleep(std::time::Duration::from_secs(1));
    let mut text = String::new();
    pipe.read_to_string(&mut text).unwrap();
    running.wait().exits(1);
    let (printed, error) = text.split_once("error").unwrap();
    let numbers = printed
        .lines()
        .filter_map(|line| line.trim_end_matches('x').parse::<u32>().ok());
    assert!(numbers.eq(0..300) && error.contains("last"));
}

#[test]
fn a_server_answers_though_its_stderr_is_not_read() {
    let script =
        r#"let line = ""; line.pad(9999, 'x'); for n in 0..300 { print(line) } "answered""#;
    let project = Project::script(script);
    let (mut running, _unread) = into_a_pipe(&project, "serve main.rhai 2> pipe");
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": "main", "_meta": meta });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    running.send(format!("{call}\n"));
    running.wait_for("answered");
    running.wait().exits(0);
}

/// Makes the project's store, and changes it as another process would.
fn store(project: &Project, sql: &str) -> rusqlite::Connection {
    project.write("first.rhai", "1");
    project.run(&["first.rhai"]).exits(0);
    let store = rusqlite::Connection::open(project.path("home/store.sqlite")).unwrap();
    store.execute_batch(sql).unwrap();
    store
}

#[test]
fn a_wait_for_the_store_is_announced_and_can_be_ended() {
    let project = Project::script("`ran`");
    let locked = store(&project, "BEGIN IMMEDIATE");
    let [mut patient, mut interrupted] = [(); 2].map(|()| project.spawn(&["main.rhai"]));
    let timed = project.run(&["main.rhai", "--max-time", "1s"]);
    timed.exits(3).stderr_has("another process has locked");
    interrupted.wait_for("waiting for the journal");
    interrupted.signal(Signal::SIGINT);
    interrupted.wait().exits(130);
    patient.wait_for("waiting for the journal");
    drop(locked);
    patient.wait().prints("ran\n");
}

#[test]
fn a_record_that_cannot_be_stored_fails_no_other_run() {
    let project = Project::script("input").file("rows.txt", "a\nb\nbad\nc\nd\n");
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON runs WHEN new.inputs LIKE '%\"bad\"%'
                  BEGIN SELECT RAISE(ABORT, 'refused'); END";
    store(&project, refuse);
    let rows = records(&project.run(&batch("rows.txt", &[])).stdout);
    let was_refused = |row: &serde_json::Value| row["error"].to_string().contains("refused");
    let refused: Vec<_> = rows.iter().map(was_refused).collect();
    assert_eq!(refused, [false, false, true, false, false]);
}
