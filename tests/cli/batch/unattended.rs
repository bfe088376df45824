//! The examples in docs/unattended.md.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use super::with_ledger;
use crate::support::docs::blocks;
use crate::support::servers::logged;
use crate::support::{Project, Running, wait_until};

const PAGE: &str = "docs/unattended.md";
const NOTIFIED: &str = "id,subject,value,error\n1,Locked out,notified,\n2,Refund,notified,\n";

/// Its folder is also `~/tickets`.
fn tickets() -> Project {
    let project = with_ledger(Project::new())
        .file("notify.rhai", &blocks(PAGE, "rhai")[0])
        .file("tickets.csv", "id,subject\n1,Locked out\n2,Refund\n");
    project.shell("ln -s \"$PWD\" user/tickets").exits(0);
    project
}

fn notified(project: &Project) -> usize {
    logged(project.path("ledger.log")).len()
}

/// Signals `command` while the server holds its first write.
fn signal_at_a_write(project: &Project, command: &str, signal: Signal) -> Running {
    project.write("ledger.log.fault", "hold 1");
    let mut shell = project.program("sh");
    shell.args(["-c", &format!("exec {command}")]);
    let mut running = Running::start(shell);
    let held = project.path("ledger.log.held");
    wait_until("the server holds a write", || {
        held.exists() || running.has_exited()
    });
    running.signal(signal);
    fs::remove_file(held).unwrap();
    running
}

#[test]
fn the_cron_job_sends_each_ticket_once_and_in_silence() {
    let project = tickets().file("tickets.csv", "id,subject\n1,Lokced out\n");
    let crontab = &blocks(PAGE, "crontab")[0];
    let (_, job) = crontab.split_once("* * * ").unwrap();
    for _night in 0..3 {
        assert_eq!(project.shell(job).prints("").stderr, "");
        project.write("tickets.csv", "id,subject\n1,Locked out\n2,Refund\n");
    }
    assert_eq!(
        (notified(&project), project.read("notified.csv")),
        (2, NOTIFIED.into())
    );
    project.run(&["runs", "notify"]).stdout_has("2 done");
}

#[test]
fn nohup_runs_on_after_a_hangup() {
    let project = tickets();
    let command = &blocks(PAGE, "sh")[0];
    let in_foreground = command.trim().trim_end_matches('&');
    signal_at_a_write(&project, in_foreground, Signal::SIGHUP)
        .wait()
        .exits(0);
    assert_eq!(project.read("notified.csv"), NOTIFIED);
}

#[test]
fn a_session_keeps_state_between_runs() {
    let project = Project::new().file("count.rhai", &blocks(PAGE, "rhai")[1]);
    for count in 1..=2 {
        assert_eq!(project.shell(&blocks(PAGE, "sh")[1]).json(), json!(count));
    }
}
