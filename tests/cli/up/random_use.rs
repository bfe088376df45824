//! Deliveries and ticks, amid kills, restarts, repeats, outages, edits and a clock that jumps.
//! `EVENTS=10000` makes it longer, and `SEED=2` another.

use std::collections::HashSet;
use std::fs::{self, File};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::clock::Clock;
use super::{TOKEN_HOOK, Up, counts, deliver, hook, sent};
use crate::support::model::{MockModel, http_error, text};
use crate::support::servers::free_port;
use crate::support::{Project, wait_for_minutes, wait_until};

const TICKS: &str =
    r#"const TRIGGER = #{ every: "1 second" }; mcp.call("send", #{ id: input.time });"#;
const SENDERS: usize = 4;
/// How many faults each round of the mix has.
const FAULTS: usize = 8;

fn script(version: usize) -> String {
    format!(
        r#"{TOKEN_HOOK} llm.chat("version {version}: " + input.text); mcp.call("send", input.data); {version}"#
    )
}

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn what_was_acknowledged_runs_and_nothing_is_written_twice() {
    wait_for_minutes();
    let (events, seed) = (number("EVENTS", 160), number("SEED", 1) as u64);
    let mut random = fastrand::Rng::with_seed(seed);
    let model_is_down = Arc::new(AtomicBool::new(false));
    let is_down = Arc::clone(&model_is_down);
    let model = MockModel::with(move |_| match is_down.load(SeqCst) {
        true => http_error(500, "down").header("retry-after-ms", "1"),
        false => text("ok"),
    });
    let project = hook("")
        .model(&model)
        .file("hook.rhai", script(0))
        .file("tick.rhai", TICKS)
        .file("ledger.log.lock", "");
    let (project, clock) = Clock::install(project, "2030-01-01T00:00:30Z");
    let address = format!("127.0.0.1:{}", free_port());
    let start = || Up::of(project.spawn(&["up", ".", "--http", &address]));

    // The senders stay a little ahead of the faults, so that each fault meets events in flight.
    let (next, allowed) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let send = |mut random: fastrand::Rng| {
        while let id = next.fetch_add(1, SeqCst)
            && id < events
        {
            wait_until("it is this event's turn", || id < allowed.load(SeqCst));
            let repeat = (random.u8(..5) == 0).then(|| random.usize(..=id));
            for id in [id].into_iter().chain(repeat) {
                let data = json!({ "id": format!("event {id}"), "die": id % 997 == 50 });
                wait_until("the event is acknowledged", || {
                    deliver(&address, &data) == 200
                });
            }
        }
    };
    let mut up = std::thread::scope(|threads| {
        let senders = Vec::from_iter(
            (0..SENDERS)
                .map(|_| random.fork())
                .map(|random| threads.spawn(|| send(random))),
        );
        let mut up = start();
        let stride = (events / (2 * FAULTS)).clamp(1, 50);
        let mut faults = Vec::new();
        for step in 0..events.div_ceil(stride) {
            allowed.store((step + 1) * stride, SeqCst);
            wait_until("the senders are midway", || {
                next.load(SeqCst) >= step * stride + stride / 2
            });
            std::thread::sleep(Duration::from_millis(random.u64(..150)));
            project.write("hook.rhai", script(step));
            model_is_down.store(false, SeqCst);
            let _ = fs::remove_file(project.path("ledger.log.down"));
            if faults.is_empty() {
                faults.extend(0..FAULTS);
                random.shuffle(&mut faults);
            }
            match faults.pop().unwrap() {
                fault @ 0..=2 => {
                    up.running
                        .signal([Signal::SIGKILL, Signal::SIGKILL, Signal::SIGTERM][fault]);
                    up.running.wait();
                    if fault == 0 {
                        project.write("ledger.log.down", "");
                    }
                    up = start();
                }
                3 | 4 => clock.set(&format!(
                    "2030-01-01T00:{:02}:{:02}Z",
                    random.u8(..3),
                    random.u8(..60)
                )),
                5 => model_is_down.store(true, SeqCst),
                6 => project.write("hook.rhai", format!("{TOKEN_HOOK} let")),
                _ => drop(project.run(&["resume", "tick"])),
            }
        }
        senders
            .into_iter()
            .for_each(|sender| sender.join().unwrap());
        up
    });
    project.write("hook.rhai", script(0));
    model_is_down.store(false, SeqCst);
    let _ = fs::remove_file(project.path("ledger.log.down"));
    up.running.signal(Signal::SIGKILL);
    up.running.wait();
    let doubts = finish(&project);

    let (of_events, ticks): (Vec<_>, Vec<_>) = sent(&project)
        .into_iter()
        .partition(|id| id.starts_with("event"));
    let mut each_once = Vec::from_iter((0..events).map(|id| format!("event {id}")));
    each_once.sort();
    assert_eq!(of_events, each_once, "seed {seed}");
    assert_eq!(counts(&project, "hook"), json!({ "done": events }));
    assert!(
        !ticks.is_empty() && ticks.is_sorted_by(|a, b| a < b),
        "seed {seed}: {ticks:?}"
    );
    println!(
        "{events} events, {doubts} writes in doubt, {} ticks",
        ticks.len()
    );
}

/// Runs what is left, and settles each write in doubt as a person would, by the server's own log.
/// Nothing else may need a person. Gives how many there were.
fn finish(project: &Project) -> usize {
    let mut doubts = 0;
    while project.run(&["up", "hook.rhai", "--once"]).code != Some(0) {
        File::open(project.path("ledger.log.lock"))
            .unwrap()
            .lock()
            .unwrap();
        let arrived = HashSet::<String>::from_iter(sent(project));
        let listed = project.run(&["runs", "hook", "--json"]).json();
        for run in listed["unfinished"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|run| run["status"] != "waiting")
        {
            assert!(
                run["error"]["message"]
                    .as_str()
                    .unwrap()
                    .contains("is in doubt"),
                "{run}"
            );
            let settle: &[&str] =
                match arrived.contains(run["input"]["data"]["id"].as_str().unwrap()) {
                    true => &["--answer", "sent"],
                    false => &["--repeat-writes"],
                };
            project.run(&[&["resume", Value::as_str(&run["id"]).unwrap()], settle].concat());
            doubts += 1;
        }
    }
    doubts
}
