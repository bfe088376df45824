//! All that goes by the clock: ticks, long sleeps, and budgets by the day.

use serde_json::{Value, json};

use super::clock::Clock;
use super::{SENDS, Up, counts, hook, sent, values};
use crate::batch::with_ledger;
use crate::support::model::{MockModel, text};
use crate::support::servers::logged;
use crate::support::{Project, Ran, wait_until};

const DAILY: &str = r#"const TRIGGER = #{ schedule: "0 6 * * *", zone: "Europe/Oslo" };"#;

/// A daily script whose first start was at noon on the 1st of January.
fn daily(body: &str) -> (Project, Clock) {
    let project = with_ledger(Project::script(&format!("{DAILY} {body}")));
    let (project, clock) = Clock::install(project, "2030-01-01T12:00:00Z");
    once(&project)
        .prints("")
        .stderr_has("2030-01-02T06:00:00+01:00");
    (project, clock)
}

fn once(project: &Project) -> Ran {
    project.run(&["up", "main.rhai", "--once"])
}

fn noon(clock: &Clock, day: u32) {
    clock.set(&format!("2030-01-{day:02}T12:00:00Z"));
}

#[test]
fn after_downtime_the_latest_tick_runs_once_with_the_state_of_the_last() {
    let (project, clock) = daily("state.n = (state.n ?? 0) + 1; [state.n, input.time]");
    let on = |day| {
        noon(&clock, day);
        let record = serde_json::from_str::<Value>(&once(&project).exits(0).stdout);
        record.unwrap_or_default()["value"].take()
    };
    assert_eq!(on(2), json!([1, "2030-01-02T06:00:00+01:00"]));
    assert_eq!(on(2), json!(null));
    assert_eq!(on(6), json!([2, "2030-01-06T06:00:00+01:00"]));
    assert_eq!(counts(&project, "main"), json!({ "done": 2, "missed": 3 }));
    // A clock that is set back repeats no tick, and one that was far ahead stops none.
    assert_eq!([on(1), on(2)], [json!(null), json!(null)]);
    assert_eq!(on(3)[0], 3);
    // An edited schedule has missed nothing.
    project.write("main.rhai", project.read("main.rhai").replace("0 6", "0 9"));
    assert_eq!(on(3), json!(null));
}

#[test]
fn two_ticks_never_work_from_the_same_state() {
    let (project, clock) = daily(
        r#"if fs.exists("early") { throw "early" }
           state.n = (state.n ?? 0) + 1;
           mcp.call("send", #{ id: `${state.n}` });
           if fs.exists("late") { throw "late" }"#,
    );
    noon(&clock, 2);
    project.write("early", "");
    once(&project).exits(1);
    noon(&clock, 3);
    project.shell("mv early late").exits(0);
    once(&project).exits(1);
    noon(&clock, 4);
    once(&project).exits(1).stderr_has("its `state` is needed");
    project.shell("rm late; mcp-run resume main").exits(0);
    noon(&clock, 5);
    once(&project).exits(0);
    assert_eq!(sent(&project), ["1", "2"]);
    assert_eq!(counts(&project, "main"), json!({ "done": 2, "missed": 2 }));
}

#[test]
fn a_halt_holds_back_no_tick_of_a_script_without_state() {
    let (project, clock) = daily("user.confirm(input.time)");
    for day in [2, 3] {
        noon(&clock, day);
        once(&project).exits(3);
    }
    project
        .run(&["resume", "main", "--all", "--answer", "yes"])
        .exits(0);
    assert_eq!(counts(&project, "main"), json!({ "done": 2 }));
}

#[test]
fn a_tick_is_skipped_while_the_last_one_runs() {
    let script = r#"const TRIGGER = #{ every: "1 second" }; mcp.call("send", #{ id: input.time }); input.time"#;
    let project = with_ledger(Project::script(script)).file("ledger.log.fault", "hold 1");
    let mut up = project.spawn(&["up", "main.rhai"]);
    up.wait_for("is skipped, since run 1 had not ended");
    wait_until("the write is held", || {
        project.path("ledger.log.held").exists()
    });
    assert_eq!(sent(&project).len(), 1);
    project.shell("rm ledger.log.held").exits(0);
    let times = values(&mut up, 2);
    assert!(times[0].as_str() < times[1].as_str());
}

#[test]
fn a_long_sleep_lasts_through_a_restart() {
    let (project, clock) = daily(
        r#"mcp.call("send", #{ id: fs.read("note") });
           parallel([7200, 3600], |seconds| { sleep(seconds); mcp.call("send", #{ id: `${seconds}` }); });"#,
    );
    project.write("note", "first");
    noon(&clock, 2);
    once(&project)
        .exits(0)
        .stderr_has("sleeps until 2030-01-02 13:00");
    project.write("note", "changed");
    for (time, ids) in [("12:59", 1), ("13:01", 2), ("13:59", 2), ("14:01", 3)] {
        clock.set(&format!("2030-01-02T{time}:00Z"));
        once(&project).exits(0);
        assert_eq!(sent(&project).len(), ids, "at {time}");
    }
    assert_eq!(sent(&project), ["3600", "7200", "first"]);
}

#[test]
fn a_daily_budget_pauses_until_midnight_and_outlasts_a_restart() {
    let model = MockModel::with(|_| text("15 tokens"));
    let project = hook(&format!("llm.chat(input.text); {SENDS}")).model(&model);
    let project = project.file(
        "notify.rhai",
        r#"fs.append("notices", to_json(input) + "\n")"#,
    );
    let (project, clock) = Clock::install(project, "2030-01-01T12:00:00Z");
    let flags = [
        "hook.rhai",
        "-j",
        "1",
        "--max-tokens",
        "30/day",
        "--notify",
        "notify.rhai",
        "--allow",
        "write=notices",
    ];
    let mut up = Up::start(&project, &flags);
    assert_eq!(["a", "b", "c"].map(|id| up.deliver(id)), [200; 3]);
    wait_until("there is a notice", || {
        !logged(project.path("notices")).is_empty()
    });
    assert_eq!(logged(project.path("notices"))[0]["kind"], "paused");
    assert_eq!(up.values(2), ["a", "b"]);
    up.stop();

    let mut up = Up::start(&project, &flags);
    up.running
        .wait_for("today's budget of --max-tokens 30 is spent");
    assert_eq!((up.deliver("d"), model.requests().len()), (200, 2));
    noon(&clock, 2);
    // A save has it look at the clock at once.
    project.write("other.rhai", "");
    assert_eq!(up.values(2), ["c", "d"]);
}
