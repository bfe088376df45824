//! A server's process: collects its stderr, and stops it and its children when we exit.

use std::collections::VecDeque;
use std::process::{ExitStatus, Stdio};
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

/// How long a server has to exit once its stdin is closed, and then once it is sent SIGTERM.
const GRACE_AFTER_EOF: Duration = Duration::from_millis(250);
const GRACE_AFTER_SIGTERM: Duration = Duration::from_secs(1);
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
        // A group of its own keeps the terminal's Ctrl-C from it, and lets us stop its children.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(cfg!(not(unix)))
            .spawn()?;
        let group = Group::led_by(&child);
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

#[cfg(unix)]
struct Group {
    id: Option<nix::unistd::Pid>,
    /// A shell in the group that stops it when we are gone, even by `kill -9`, since that closes
    /// the pipe that it reads.
    watchdog: Option<Child>,
}

#[cfg(unix)]
impl Group {
    fn led_by(child: &Child) -> Self {
        const WATCH: &str = "trap '' TERM HUP; read _; kill -TERM 0; sleep 1; kill -KILL 0";
        let id = child.id().and_then(|id| i32::try_from(id).ok());
        let watchdog = id.and_then(|id| {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", WATCH]).process_group(id);
            shell.env_clear().env("PATH", "/bin:/usr/bin");
            shell.stdout(Stdio::null()).stderr(Stdio::null());
            shell.stdin(Stdio::piped()).spawn().ok()
        });
        let id = id.map(nix::unistd::Pid::from_raw);
        Self { id, watchdog }
    }

    async fn stop(self, mut leader: Child) {
        use nix::sys::signal::{Signal, killpg};
        let Some(id) = self.id else { return };
        if let Some(mut watchdog) = self.watchdog {
            let _ = watchdog.kill().await;
        }
        if killpg(id, Signal::SIGTERM).is_err() {
            return;
        }
        let emptied = async {
            let _ = leader.wait().await;
            // Nothing tells us when a grandchild exits.
            while killpg(id, None).is_ok() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        if timeout(GRACE_AFTER_SIGTERM, emptied).await.is_err() {
            let _ = killpg(id, Signal::SIGKILL);
            let _ = leader.wait().await;
        }
    }
}

#[cfg(not(unix))]
struct Group;

#[cfg(not(unix))]
impl Group {
    fn led_by(_: &Child) -> Self {
        Self
    }

    async fn stop(self, mut leader: Child) {
        if let Some(id) = leader.id() {
            let mut kill_tree = Command::new("taskkill");
            kill_tree.args(["/T", "/F", "/PID", &id.to_string()]);
            let _ = timeout(GRACE_AFTER_SIGTERM, kill_tree.output()).await;
        }
        let _ = leader.kill().await;
    }
}
