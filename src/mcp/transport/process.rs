//! A server's process: collects its stderr, and stops it and its children when we exit.

use std::collections::VecDeque;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::data::ui::Event;
use crate::mcp::shared::Shared;
use crate::system::group::{self, Group};

/// How long a server has to exit once its stdin is closed.
const GRACE_AFTER_EOF: Duration = Duration::from_millis(250);
/// How long to wait for the exit status and stderr of a server whose stdout has closed.
const EXIT_STATUS_WAIT: Duration = Duration::from_millis(500);
const TAIL_LINES: usize = 12;
const MAX_STDERR_LINE_BYTES: u64 = 16 << 10;
const SHOWN_LINE_CHARS: usize = 400;

#[derive(Clone, Default)]
pub struct Stderr(Arc<Mutex<VecDeque<String>>>);

impl Stderr {
    /// The last lines, as a paragraph to put after a message; empty if there were none.
    pub fn tail(&self) -> String {
        let lines = self.0.lock();
        let mut text = String::new();
        for line in lines.iter() {
            // Redacted first, since a secret that is cut in two would not be found.
            let line = crate::data::secret::redact(line);
            text += &format!("\n  {line:.SHOWN_LINE_CHARS$}");
        }
        match text.is_empty() {
            true => text,
            false => format!("; its stderr ends:{text}"),
        }
    }

    async fn collect(self, pipe: ChildStderr, server: String, shared: Arc<Shared>) {
        let mut pipe = BufReader::new(pipe);
        let mut bytes = Vec::new();
        loop {
            bytes.clear();
            let mut limited = (&mut pipe).take(MAX_STDERR_LINE_BYTES);
            let Ok(1..) = limited.read_until(b'\n', &mut bytes).await else {
                return;
            };
            let line = String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned();
            if line.is_empty() {
                continue;
            }
            if shared.ui.verbose() {
                shared.ui.show(Event::Detail(&format!("{server}: {line}")));
            }
            let mut lines = self.0.lock();
            if lines.len() == TAIL_LINES {
                lines.pop_front();
            }
            lines.push_back(line);
        }
    }
}

/// Dropping it stops the process and all that it started.
pub struct Process {
    pub stderr: Stderr,
    status: watch::Receiver<Option<ExitStatus>>,
    stderr_closed: CancellationToken,
    _stop: DropGuard,
}

impl Process {
    pub fn start(
        mut command: Command,
        server: &str,
        shared: &Arc<Shared>,
    ) -> std::io::Result<(Self, ChildStdin, ChildStdout)> {
        let (mut child, group) = group::spawn(&mut command)?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(pipe)) = pipes else {
            unreachable!("all three were piped");
        };

        let (stderr, stderr_closed) = (Stderr::default(), CancellationToken::new());
        let collecting = (stderr.clone()).collect(pipe, server.to_owned(), shared.clone());
        let closed = stderr_closed.clone().drop_guard();
        tokio::spawn(async move {
            collecting.await;
            drop(closed);
        });

        let stop = CancellationToken::new();
        let (report, status) = watch::channel(None);
        (shared.tasks).spawn(supervise(child, group, stop.clone(), report));
        let process = Self {
            stderr,
            status,
            stderr_closed,
            _stop: stop.drop_guard(),
        };
        Ok((process, stdin, stdout))
    }

    /// How it ended, to follow the server's name. For when its stdout has closed.
    pub async fn describe_exit(&mut self) -> String {
        let _ = timeout(EXIT_STATUS_WAIT, async {
            let _ = self.status.changed().await;
            self.stderr_closed.cancelled().await;
        })
        .await;
        let tail = self.stderr.tail();
        match *self.status.borrow() {
            Some(status) => format!("exited ({status}){tail}"),
            None => format!("closed its output{tail}"),
        }
    }
}

async fn supervise(
    mut child: Child,
    group: Group,
    stop: CancellationToken,
    report: watch::Sender<Option<ExitStatus>>,
) {
    let grace = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE_AFTER_EOF).await;
    };
    tokio::select! {
        status = child.wait() => drop(report.send(status.ok())),
        () = grace => {}
    }
    drop(report);
    group.stop(child).await;
}
