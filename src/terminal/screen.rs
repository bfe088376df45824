//! stdout and stderr, shared between lines of text, bars, and a person who is typing.

use std::io::{self, IsTerminal};
use std::sync::{LazyLock, OnceLock};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};
use parking_lot::Mutex;

use crate::data::error::Result;
use crate::system::output::{self, Stream};

/// How wide a line in a log may be.
const LOG_COLUMNS: usize = 200;

static BARS: OnceLock<MultiProgress> = OnceLock::new();
/// `Some` while a person is typing: what waits to be shown.
static HELD: Mutex<Option<Vec<(Stream, String)>>> = Mutex::new(None);

fn write_to_terminal(stream: Stream, text: &str) -> io::Result<()> {
    let mut held = HELD.lock();
    match (&mut *held, BARS.get()) {
        (Some(waiting), _) => {
            waiting.push((stream, text.to_owned()));
            Ok(())
        }
        (None, Some(bars)) => bars.suspend(|| stream.write_blocking(text.as_bytes())),
        (None, None) => stream.write_blocking(text.as_bytes()),
    }
}

pub fn stdout_is_terminal() -> bool {
    static IS: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
    *IS
}

fn stderr_is_terminal() -> bool {
    static IS: LazyLock<bool> = LazyLock::new(|| io::stderr().is_terminal());
    *IS
}

/// Whether stderr is a terminal that can redraw a line.
pub fn is_live() -> bool {
    static IS: LazyLock<bool> = LazyLock::new(|| stderr_is_terminal() && !console::is_dumb());
    *IS
}

pub fn columns() -> usize {
    if stderr_is_terminal() {
        console::Term::stderr().size().1.into()
    } else {
        LOG_COLUMNS
    }
}

pub fn rows() -> usize {
    console::Term::stderr().size().0.into()
}

/// Writes to stdout as it is. A closed pipe is `Kind::Interrupted`.
pub fn write_stdout(text: &str) -> Result<()> {
    let written = if stdout_is_terminal() {
        write_to_terminal(Stream::Out, text)
    } else {
        Stream::Out.write(text.as_bytes())
    };
    output::checked(written)
}

/// Writes text that is already safe to stderr. A failure there has nowhere to be reported.
pub fn write_line(line: &str) {
    let line = format!("{line}\n");
    let _ = if stderr_is_terminal() {
        write_to_terminal(Stream::Err, &line)
    } else {
        Stream::Err.write(line.as_bytes())
    };
}

pub fn add_bar(bar: ProgressBar) -> ProgressBar {
    let held = HELD.lock();
    let bars = BARS.get_or_init(|| match *held {
        Some(_) => MultiProgress::with_draw_target(ProgressDrawTarget::hidden()),
        None => MultiProgress::new(),
    });
    bars.add(bar)
}

pub fn remove_bar(bar: &ProgressBar) {
    bar.finish_and_clear();
    if let Some(bars) = BARS.get() {
        bars.remove(bar);
    }
}

/// While one exists, nothing else reaches the terminal, so nothing can pass for part of a prompt.
pub struct PromptLock {
    _turn: tokio::sync::MutexGuard<'static, ()>,
}

impl PromptLock {
    pub async fn take() -> Self {
        static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _turn = TURN.lock().await;
        let mut held = HELD.lock();
        *held = Some(Vec::new());
        if let Some(bars) = BARS.get() {
            let _ = bars.clear();
            bars.set_draw_target(ProgressDrawTarget::hidden());
        }
        Self { _turn }
    }
}

impl Drop for PromptLock {
    fn drop(&mut self) {
        let mut held = HELD.lock();
        for (stream, text) in held.take().unwrap_or_default() {
            let _ = stream.write_blocking(text.as_bytes());
        }
        if let Some(bars) = BARS.get() {
            bars.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}
