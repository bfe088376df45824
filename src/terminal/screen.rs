//! stdout and stderr, shared between lines of text, bars, and a person who is typing.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::{LazyLock, OnceLock};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};
use parking_lot::Mutex;

use crate::data::error::{Context, Error, Kind, Result};

/// How wide a line in a log may be.
const LOG_COLUMNS: usize = 200;

static BARS: OnceLock<MultiProgress> = OnceLock::new();
/// `Some` while a person is typing: what waits to be shown.
static HELD: Mutex<Option<Vec<(Stream, String)>>> = Mutex::new(None);

#[derive(Clone, Copy)]
enum Stream {
    Out,
    Err,
}

impl Stream {
    fn write(self, text: &str) -> io::Result<()> {
        match self {
            Self::Err => io::stderr().write_all(text.as_bytes()),
            Self::Out => {
                let mut stdout = io::stdout().lock();
                stdout.write_all(text.as_bytes())?;
                stdout.flush()
            }
        }
    }

    fn write_to_terminal(self, text: &str) -> io::Result<()> {
        let mut held = HELD.lock();
        match (&mut *held, BARS.get()) {
            (Some(waiting), _) => {
                waiting.push((self, text.to_owned()));
                Ok(())
            }
            (None, Some(bars)) => bars.suspend(|| self.write(text)),
            (None, None) => self.write(text),
        }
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
        Stream::Out.write_to_terminal(text)
    } else {
        Stream::Out.write(text)
    };
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Error::interrupted()),
        written => written.context(Kind::Store, || "cannot write to stdout".into()),
    }
}

/// Writes text that is already safe to stderr. A failure there has nowhere to be reported.
pub fn write_line(line: &str) {
    let line = format!("{line}\n");
    let _ = if stderr_is_terminal() {
        Stream::Err.write_to_terminal(&line)
    } else {
        Stream::Err.write(&line)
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
pub struct Floor {
    _turn: tokio::sync::MutexGuard<'static, ()>,
}

impl Floor {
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

impl Drop for Floor {
    fn drop(&mut self) {
        let mut held = HELD.lock();
        for (stream, text) in held.take().unwrap_or_default() {
            let _ = stream.write(&text);
        }
        if let Some(bars) = BARS.get() {
            bars.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}
