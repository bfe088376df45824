//! Ctrl-C and termination. Either ends the command, unless a mode has claimed it for itself.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tokio::sync::Notify;

static CLAIMS: AtomicUsize = AtomicUsize::new(0);
static PRESSED: Notify = Notify::const_new();
static TERMINATION_IS_CLAIMED: AtomicBool = AtomicBool::new(false);
static TERMINATED: Notify = Notify::const_new();
const TERMINATED_CODE: u8 = 143;

/// While one exists, Ctrl-C goes to [`CtrlC::pressed`] and does not end the command.
pub struct CtrlC(());

impl CtrlC {
    pub fn claim() -> Self {
        CLAIMS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    /// Waits for the next press.
    pub async fn pressed(&self) {
        PRESSED.notified().await;
    }
}

impl Drop for CtrlC {
    fn drop(&mut self) {
        CLAIMS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Waits for a SIGTERM, which then does not end the command, and gives the exit code for it. A
/// second one does end it.
#[cfg(feature = "temporal")]
pub async fn first_termination() -> u8 {
    TERMINATION_IS_CLAIMED.store(true, Ordering::Relaxed);
    TERMINATED.notified().await;
    TERMINATED_CODE
}

/// Acts as Ctrl-C does, for a terminal in raw mode, which sends a key in place of the signal.
pub fn press_ctrl_c() {
    KEY.notify_one();
}

static KEY: Notify = Notify::const_new();

/// Waits for a signal that ends the command, and gives the exit code for it.
pub async fn ending() -> u8 {
    let unclaimed_ctrl_c = async {
        loop {
            tokio::select! {
                Ok(()) = tokio::signal::ctrl_c() => {}
                () = KEY.notified() => {}
            }
            if CLAIMS.load(Ordering::Relaxed) == 0 {
                return 130;
            }
            PRESSED.notify_one();
        }
    };
    tokio::select! {
        code = unclaimed_ctrl_c => code,
        code = termination() => code,
    }
}

#[cfg(unix)]
async fn termination() -> u8 {
    use tokio::signal::unix::{SignalKind, signal};
    let received = async |kind| signal(kind).ok()?.recv().await;
    let unclaimed_termination = async {
        let mut signals = signal(SignalKind::terminate()).ok()?;
        signals.recv().await?;
        if TERMINATION_IS_CLAIMED.load(Ordering::Relaxed) {
            TERMINATED.notify_one();
            signals.recv().await?;
        }
        Some(())
    };
    tokio::select! {
        Some(()) = unclaimed_termination => TERMINATED_CODE,
        Some(()) = received(SignalKind::hangup()) => 129,
        else => std::future::pending().await,
    }
}

#[cfg(not(unix))]
async fn termination() -> u8 {
    std::future::pending().await
}
