use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use nix::sys::termios::{FlushArg, LocalFlags, SetArg, Termios, tcflush, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};
use parking_lot::Mutex;

const PATH: &str = "/dev/tty";
/// macOS cannot wait on `/dev/tty` with kqueue, and a blocked thread could not be called back.
const POLL: Duration = Duration::from_millis(15);
const BRACKETED_PASTE_OFF: &str = "\x1b[?2004l";

/// The mode to go back to, and what to write then.
static SAVED: Mutex<Option<(File, Termios, &str)>> = Mutex::new(None);

/// Gives the terminal's mode, to change.
fn save(on_restore: &'static str) -> Option<(File, Termios)> {
    restore();
    let tty = File::options().read(true).write(true).open(PATH).ok()?;
    let mode = tcgetattr(&tty).ok()?;
    *SAVED.lock() = Some((tty.try_clone().ok()?, mode.clone(), on_restore));
    Some((tty, mode))
}

/// The line editor undoes its own changes, but not if the process ends while it reads.
pub fn save_for_editor() {
    save(if console::is_dumb() {
        ""
    } else {
        BRACKETED_PASTE_OFF
    });
}

/// Turns echo off.
pub fn mute() {
    if let Some((tty, mut mode)) = save("") {
        mode.local_flags.remove(LocalFlags::ECHO);
        let _ = tcsetattr(tty, SetArg::TCSANOW, &mode);
    }
}

pub fn restore() {
    if let Some((mut tty, mode, on_restore)) = SAVED.lock().take() {
        let _ = tcsetattr(&tty, SetArg::TCSANOW, &mode);
        let _ = tty.write_all(on_restore.as_bytes());
    }
}

/// The terminal, for one question. Dropping it leaves nothing reading.
pub struct Tty {
    input: File,
    output: File,
    before: Termios,
    echo: bool,
    /// A prompt is waiting for its line.
    prompting: bool,
}

impl Tty {
    /// `None` if nobody is there: with no terminal, in the background, or under `nohup`.
    pub fn open(echo: bool) -> Option<Self> {
        let mut options = File::options();
        let input = options.read(true).custom_flags(nix::libc::O_NONBLOCK);
        let input = input.open(PATH).ok()?;
        let is_in_background = tcgetpgrp(&input).is_ok_and(|group| group != getpgrp());
        if is_in_background || crate::system::signal::is_under_nohup() {
            return None;
        }
        let output = File::options().write(true).open(PATH).ok()?;
        let before = tcgetattr(&input).ok()?;
        let mut mode = before.clone();
        mode.local_flags.set(LocalFlags::ECHO, echo);
        tcsetattr(&input, SetArg::TCSANOW, &mode).ok()?;
        Some(Self {
            input,
            output,
            before,
            echo,
            prompting: false,
        })
    }

    pub fn discard_typed(&self) {
        let _ = tcflush(&self.input, FlushArg::TCIFLUSH);
    }

    /// `None` at the end of input.
    pub async fn prompt(&mut self, prompt: &str) -> Option<String> {
        self.output.write_all(prompt.as_bytes()).ok()?;
        self.prompting = true;
        let mut line = Vec::new();
        loop {
            // A byte at a time, since what follows this line is not ours.
            let mut byte = [0];
            match self.input.read_exact(&mut byte) {
                Ok(()) if matches!(&byte, b"\n" | b"\r") => break,
                Ok(()) => line.extend(byte),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    tokio::time::sleep(POLL).await;
                }
                Err(_) => return None,
            }
        }
        self.prompting = false;
        Some(String::from_utf8_lossy(&line).into_owned())
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        if self.prompting {
            // Half an answer must not become the start of the next line.
            self.discard_typed();
        }
        if self.prompting || !self.echo {
            let _ = self.output.write_all(b"\n");
        }
        let _ = tcsetattr(&self.input, SetArg::TCSANOW, &self.before);
    }
}
