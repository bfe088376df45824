//! SIGTERM and SIGHUP stop as one Ctrl-C does, and a signal that was ignored stays ignored.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::batch::{batch, numbered_lines, shout};
use crate::support::Project;
use crate::support::model::{Gate, MockModel};
use crate::support::pty::Pty;
use crate::support::servers::{ledger, logged};

/// Eight rows that each ask a model, which answers once the gate is open, and then write.
fn held_batch() -> (Project, MockModel, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let model = MockModel::with(move |request| shout(request).hold_after(0, &held));
    let script = r#"mcp.list_tools(); mcp.call("send", #{ said: llm.chat(input).content }).text"#;
    let project = Project::script(script)
        .model(&model)
        .file("rows.txt", numbered_lines(8))
        .config(json!({ "mcpServers": { "ledger": ledger("log") } }));
    (project, model, gate)
}

#[test]
fn a_batch_lets_its_calls_finish_even_if_told_twice_at_once() {
    for (signal, code) in [(Signal::SIGTERM, 143), (Signal::SIGHUP, 129)] {
        let (project, model, gate) = held_batch();
        let args = batch("rows.txt", &["-j", "4", "-o", "out.jsonl"]);
        let mut running = project.spawn(&args);
        model.wait_for_requests(4);
        running.signal(signal);
        running.signal(signal);
        running.wait_for("letting the calls in flight finish");
        gate.open();
        running.wait().exits(code);
        assert_eq!(project.read("out.jsonl").lines().count(), 8);
        project.run(&args).exits(0);
        assert_eq!(
            (model.requests().len(), logged(project.path("log")).len()),
            (8, 8)
        );
    }
}

#[test]
fn a_run_says_how_to_go_on() {
    let project = Project::script("print(`begun`); sleep(3600)");
    for flags in [&[][..], &["--watch"]] {
        let mut running = project.spawn(&[&["main.rhai"], flags].concat());
        running.wait_for("begun");
        running.signal(Signal::SIGTERM);
        running.wait().exits(143).stderr_has("mcp-run resume");
    }
}

#[test]
fn an_ignored_signal_stays_ignored_for_us_and_our_servers() {
    let starts = [
        ("exec nohup", Signal::SIGHUP),
        ("trap '' INT; exec", Signal::SIGINT),
    ];
    for (start, signal) in starts {
        let (project, model, gate) = held_batch();
        // This server gets the signal too, and would not start if that ended it.
        let mut args = vec![
            json!("-c"),
            json!(format!(r#"kill -{} $$; exec python3 "$@""#, signal as i32)),
            json!("sh"),
        ];
        args.extend_from_slice(ledger("log")["args"].as_array().unwrap());
        let project = project
            .config(json!({ "mcpServers": { "ledger": { "command": "sh", "args": args } } }));
        let mut running = project.spawn_shell(&format!("{start} mcp-run batch main.rhai rows.txt"));
        model.wait_for_requests(1);
        running.signal(signal);
        gate.open();
        running.wait().exits(0);
        assert_eq!(logged(project.path("log")).len(), 8);
    }
}

#[test]
fn nobody_is_asked_in_the_background_or_under_nohup() {
    let project = Project::script(r#"user.ask("Who?")"#);
    for command in [
        "nohup mcp-run main.rhai",
        "set -m; mcp-run main.rhai & wait $!",
    ] {
        let mut shell = project.program("sh");
        shell.args(["-c", command]);
        assert_eq!(Pty::start(shell).wait(), Some(3), "{command}");
    }
}
