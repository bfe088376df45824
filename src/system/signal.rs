//! Ctrl-C, SIGTERM and SIGHUP. Each ends the command, unless a mode has claimed them in order to
//! stop in its own way. They differ only in the exit code, and in that a chat outlives Ctrl-C.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, PartialEq)]
struct Signal {
    name: &'static str,
    exit_code: u8,
}

const CTRL_C: Signal = Signal {
    name: "Ctrl-C",
    exit_code: 130,
};

/// The first termination, or else Ctrl-C.
static RECEIVED: Mutex<Option<Signal>> = Mutex::new(None);
static TERMINATED: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static CLAIMS: AtomicUsize = AtomicUsize::new(0);
static CLAIMED: Notify = Notify::const_new();
static UNCLAIMED: Notify = Notify::const_new();

/// While one exists, a signal goes to [`CtrlC::pressed`] and does not end the command.
pub struct CtrlC(());

impl CtrlC {
    pub fn claim() -> Self {
        CLAIMS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    /// Waits for the next Ctrl-C, SIGTERM or SIGHUP.
    pub async fn pressed(&self) {
        CLAIMED.notified().await;
    }
}

impl Drop for CtrlC {
    fn drop(&mut self) {
        CLAIMS.fetch_sub(1, Ordering::Relaxed);
        // A termination that the mode did not get to see must not be lost.
        if TERMINATED.is_cancelled() && CLAIMED.notified().now_or_never().is_some() {
            UNCLAIMED.notify_one();
        }
    }
}

fn receive(signal: Signal) {
    if !TERMINATED.is_cancelled() {
        *RECEIVED.lock() = Some(signal);
    }
    if signal != CTRL_C {
        TERMINATED.cancel();
    }
    match CLAIMS.load(Ordering::Relaxed) {
        0 => UNCLAIMED.notify_one(),
        _ => CLAIMED.notify_one(),
    }
}

/// Acts as if Ctrl-C had been pressed.
pub fn press_ctrl_c() {
    receive(CTRL_C);
}

/// For a chat, which goes on after Ctrl-C.
pub fn forget_ctrl_c() {
    RECEIVED.lock().take_if(|signal| *signal == CTRL_C);
}

/// The exit code for the signal that is stopping the command, if one is.
pub fn exit_code() -> Option<u8> {
    RECEIVED.lock().map(|signal| signal.exit_code)
}

/// That signal's name, for a message.
pub fn name() -> &'static str {
    RECEIVED.lock().unwrap_or(CTRL_C).name
}

/// Waits for a signal that no mode has claimed.
pub async fn unclaimed() {
    UNCLAIMED.notified().await;
}

/// Waits until SIGTERM or SIGHUP has come, claimed or not.
pub async fn terminated() {
    TERMINATED.cancelled().await;
}

#[cfg(unix)]
pub use unix::{is_under_nohup, listen};

#[cfg(unix)]
mod unix {
    use std::io::{IsTerminal, stderr, stdin, stdout};
    use std::time::{Duration, Instant};

    use nix::libc::{self, SIGHUP, SIGINT, SIGTERM, c_int};
    use parking_lot::Mutex;
    use tokio::signal::unix::signal;

    use super::{CTRL_C, Signal, receive};

    /// `timeout`, systemd and a closing terminal each send two signals for one request to stop.
    const ONE_REQUEST: Duration = Duration::from_secs(1);

    /// Handles the signals from now on, except those that we were started to ignore. Without a
    /// handler, our children inherit the ignoring too.
    pub fn listen() {
        let termination = |name, exit_code| Signal { name, exit_code };
        let signals = [
            (SIGINT, CTRL_C),
            (SIGTERM, termination("SIGTERM", 143)),
            (SIGHUP, termination("SIGHUP", 129)),
        ];
        for (number, meaning) in signals.into_iter().filter(|(n, _)| !is_ignored(*n)) {
            // If this fails, the signal ends the process at once, which the journal survives.
            let Ok(mut stream) = signal(number.into()) else {
                continue;
            };
            tokio::spawn(async move {
                while stream.recv().await.is_some() {
                    if meaning == CTRL_C || is_new_request() {
                        receive(meaning);
                    }
                }
            });
        }
    }

    fn is_new_request() -> bool {
        static LAST: Mutex<Option<Instant>> = Mutex::new(None);
        let last = LAST.lock().replace(Instant::now());
        last.is_none_or(|last| last.elapsed() >= ONE_REQUEST)
    }

    fn is_ignored(number: c_int) -> bool {
        // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(number, std::ptr::null(), &raw mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    }

    /// `nohup` ignores SIGHUP, and takes the standard streams off the terminal.
    pub fn is_under_nohup() -> bool {
        let on_terminal = stdin().is_terminal() || stdout().is_terminal() || stderr().is_terminal();
        is_ignored(SIGHUP) && !on_terminal
    }
}

#[cfg(not(unix))]
pub fn listen() {
    tokio::spawn(async {
        while tokio::signal::ctrl_c().await.is_ok() {
            receive(CTRL_C);
        }
    });
}
