//! A child process with all that it starts. Dropping the group stops them.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::time::timeout;

const GRACE_AFTER_SIGTERM: Duration = Duration::from_secs(1);

/// Starts `command` with its three streams piped.
pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Group)> {
    // A group of its own keeps the terminal's Ctrl-C from it, and lets us stop its children.
    #[cfg(unix)]
    command.process_group(0);
    command.stdin(Stdio::piped());
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let group = Group::led_by(&child);
    Ok((child, group))
}

#[cfg(unix)]
pub struct Group {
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

    pub async fn stop(self, mut leader: Child) {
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
pub struct Group(Option<u32>);

#[cfg(not(unix))]
impl Group {
    fn led_by(child: &Child) -> Self {
        Self(child.id())
    }

    pub async fn stop(mut self, mut leader: Child) {
        // The id of a process that has been waited for may be another's by now.
        self.0 = leader.id();
        drop(self);
        let _ = timeout(GRACE_AFTER_SIGTERM, leader.wait()).await;
        let _ = leader.kill().await;
    }
}

#[cfg(not(unix))]
impl Drop for Group {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            let mut kill_tree = std::process::Command::new("taskkill");
            let _ = kill_tree
                .args(["/T", "/F", "/PID", &id.to_string()])
                .output();
        }
    }
}
