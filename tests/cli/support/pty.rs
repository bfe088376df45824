//! Runs a command on a pseudo-terminal, as a person would.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;

use super::wait_until;

pub const COLUMNS: usize = 100;

pub struct Pty {
    child: Child,
    master: File,
    slave: OwnedFd,
    received: Vec<u8>,
    /// How much of `output` earlier calls of `expect` have used up.
    passed: usize,
}

impl Pty {
    /// The terminal is the command's stdin, stdout, stderr and controlling terminal.
    pub fn start(command: Command) -> Self {
        Self::spawn(command, None)
    }

    /// As `start`, but stdin holds `input` and is no terminal.
    pub fn with_stdin(command: Command, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Self::spawn(command, Some(file.into()))
    }

    fn spawn(mut command: Command, stdin: Option<Stdio>) -> Self {
        let size = Winsize {
            ws_row: 40,
            ws_col: COLUMNS as u16,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = openpty(&size, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let terminal = || Stdio::from(pty.slave.try_clone().unwrap());
        if command.get_envs().all(|(name, _)| name != "TERM") {
            command.env("TERM", "xterm-256color");
        }
        command
            .stdin(stdin.unwrap_or_else(terminal))
            .stdout(terminal())
            .stderr(terminal());
        super::project::in_new_session(&mut command);
        // SAFETY: `ioctl` is async-signal-safe, and stderr is the terminal by now.
        unsafe {
            command.pre_exec(|| {
                nix::errno::Errno::result(libc::ioctl(2, libc::TIOCSCTTY as _, 0))?;
                Ok(())
            });
        }
        Self {
            child: command.spawn().unwrap(),
            master: pty.master.into(),
            slave: pty.slave,
            received: Vec::new(),
            passed: 0,
        }
    }

    /// Types `keys`. Enter is `\r`, Ctrl-C is `\x03` and Ctrl-D is `\x04`.
    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text`, after whatever the last call found.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        wait_until(&format!("the terminal shows {text:?}"), || {
            let exited = self.has_exited();
            let output = self.output();
            let found = output.get(self.passed..).and_then(|rest| rest.find(text));
            assert!(found.is_some() || !exited, "no {text:?} in:\n{output}");
            self.passed += found.map_or(0, |start| start + text.len());
            found.is_some()
        });
        self
    }

    /// Waits for the chat's prompt, and enters `line`.
    #[track_caller]
    pub fn say(&mut self, line: &str) -> &mut Self {
        self.prompt().send(line).send("\r").expect("\n")
    }

    /// Waits until the chat's line editor is reading.
    #[track_caller]
    pub fn prompt(&mut self) -> &mut Self {
        wait_until("the chat prompts", || {
            assert!(!self.has_exited(), "it ended:\n{}", self.output());
            let output = self.output();
            let prompts = output.len() > self.passed && output.ends_with("\n> ");
            if prompts {
                self.passed = output.len();
            }
            prompts
        });
        self
    }

    /// Every byte written so far, control sequences too.
    pub fn raw(&mut self) -> String {
        // This ends in `WouldBlock`, with what was there appended.
        let _ = self.master.read_to_end(&mut self.received);
        String::from_utf8_lossy(&self.received).into_owned()
    }

    /// All text written so far, also what was erased later.
    pub fn output(&mut self) -> String {
        console::strip_ansi_codes(&self.raw()).replace('\r', "")
    }

    /// What a person sees now, scrollback included.
    pub fn screen(&mut self) -> String {
        let mut screen = Screen::default();
        for (piece, is_sequence) in console::AnsiCodeIterator::new(&self.raw()) {
            if is_sequence {
                screen.obey(piece);
            } else {
                piece.chars().for_each(|c| screen.put(c));
            }
        }
        let row = |row: &Vec<char>| String::from_iter(row).trim_end().to_owned();
        let rows: Vec<_> = screen.rows.iter().map(row).collect();
        rows.join("\n").trim_end().to_owned()
    }

    /// Whether the terminal echoes and reads whole lines, as a shell expects to find it.
    pub fn is_in_normal_mode(&self) -> bool {
        let normal = LocalFlags::ECHO | LocalFlags::ICANON | LocalFlags::ISIG;
        tcgetattr(&self.slave).unwrap().local_flags.contains(normal)
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_exited() {
            kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        }
    }

    /// Waits for the exit, and gives its code: `None` if a signal ended it.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        wait_until("the command exits", || {
            self.raw();
            self.has_exited()
        });
        self.child.wait().unwrap().code()
    }

    fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("-- the terminal\n{}", self.screen());
        }
        self.signal(Signal::SIGKILL);
        self.child.wait().unwrap();
    }
}

/// Enough of a terminal to follow a spinner and a line editor. Each character takes one column.
#[derive(Default)]
struct Screen {
    rows: Vec<Vec<char>>,
    row: usize,
    column: usize,
}

impl Screen {
    fn current(&mut self) -> &mut Vec<char> {
        let needed = self.rows.len().max(self.row + 1);
        self.rows.resize(needed, vec![' '; COLUMNS]);
        &mut self.rows[self.row]
    }

    fn put(&mut self, c: char) {
        match c {
            '\r' => self.column = 0,
            '\n' => self.row += 1,
            _ => {
                if self.column >= COLUMNS {
                    (self.row, self.column) = (self.row + 1, 0);
                }
                let column = self.column;
                self.current()[column] = c;
                self.column += 1;
            }
        }
    }

    fn obey(&mut self, sequence: &str) {
        let (parameter, action) = sequence[2..].split_at(sequence.len().saturating_sub(3));
        let count = parameter.parse().unwrap_or(1);
        let column = self.column.min(COLUMNS);
        match (action, parameter) {
            ("A", _) => self.row = self.row.saturating_sub(count),
            ("B", _) => self.row += count,
            ("C", _) => self.column += count,
            ("D", _) => self.column = column.saturating_sub(count),
            ("K", "2") => self.current().fill(' '),
            ("K", _) => self.current()[column..].fill(' '),
            _ => {}
        }
    }
}
