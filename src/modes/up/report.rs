//! What the log says of events that are not finished.

use super::Up;
use crate::data::error::{Error, Kind};
use crate::store::RunId;
use crate::store::batches::triggers::{Next, OpenEvents};
use crate::terminal::{Terminal, local_time};

/// Logs an attempt that gave no value, and gives the same in a line.
pub fn attempt(name: &str, run: RunId, mut error: Error, next: Next, now: i64, up: &Up) -> String {
    if error.is_planned_write() {
        error.message = error.message.replace("its plan to be applied", "approval");
        error.hint = Some("`mcp-run view --approve` opens the inbox".to_owned());
    }
    let line = match next {
        Next::At { time, tries: 1.. } if !error.is_drain() => {
            let wait =
                humantime::format_duration(std::time::Duration::from_millis(time.abs_diff(now)));
            format!("run {run} is tried again in {wait}: {error}")
        }
        Next::At { time, .. } if error.is_asleep() => {
            format!(
                "run {run} sleeps until {}",
                local_time(time, "%Y-%m-%d %H:%M:%S")
            )
        }
        _ => format!("run {run}: {error}"),
    };
    match next {
        _ if error.is_drain() => {}
        Next::At { tries: 1.., .. } => up.warn(&format!("{name}: {line}")),
        Next::At { .. } | Next::Finished => up.notice(&format!("{name}: {line}")),
        Next::Person => {
            let resume = format!("mcp-run resume {}", shell_words::quote(name));
            error.message = format!("{name}: run {run}: {}", error.message);
            error.hint.get_or_insert(format!(
                "once that is mended, `{resume}` finishes it, and repeats no write"
            ));
            match error.kind == Kind::Halted && error.stop.is_some() {
                true => up.setup.terminal.finding(&error),
                false => up.setup.terminal.error(&error),
            }
        }
    }
    line
}

/// Says what is not finished, and gives the exit code that a batch would have.
pub fn what_is_left(name: &str, open: &OpenEvents, terminal: &Terminal) -> u8 {
    let counts = [
        (open.failed, "failed"),
        (open.halted, "halted"),
        (open.busy, "not run"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts = Vec::from_iter(counts.map(|(count, words)| format!("{count} {words}")));
    if counts.is_empty() {
        return 0;
    }
    let pause = open
        .pause
        .as_ref()
        .map(|why| format!(" It is paused: {why}."));
    terminal.tell(&format!(
        "{name}: {}.{} `mcp-run runs {}` lists them.",
        counts.join(", "),
        pause.unwrap_or_default(),
        shell_words::quote(name)
    ));
    if open.failed > 0 { 1 } else { 3 }
}
