//! Runs the real binary in a temporary folder, with a clean environment.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigHandler, Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

thread_local! {
    /// Only a hung test waits this long. One that needs over 10 s on busy cores calls [`wait_for_minutes`].
    static PATIENCE: Cell<Duration> = const { Cell::new(Duration::from_secs(30)) };
}

/// The path, with Python's own folder first: a version manager's stand-in takes ten times as long to start.
static PATH: LazyLock<String> = LazyLock::new(|| {
    let code = "import os, sys; print(os.path.dirname(sys.executable), end='')";
    let python = Command::new("python3").args(["-c", code]).output().unwrap();
    format!(
        "{}:{}",
        String::from_utf8(python.stdout).unwrap(),
        env!("PATH")
    )
});

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// For the rest of a test that is slow by nature.
pub fn wait_for_minutes() {
    PATIENCE.set(Duration::from_secs(300));
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE.get();
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

pub struct Project {
    folder: TempDir,
    /// Linked as `user`. A project that held the home folder could read no file unasked.
    _home: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        let (folder, home) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        std::os::unix::fs::symlink(&home, folder.path().join("user")).unwrap();
        Self {
            folder,
            _home: home,
            env: Vec::new(),
        }
    }

    /// A project whose `main.rhai` is `source`.
    pub fn script(source: &str) -> Self {
        Self::new().file("main.rhai", source)
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(name, contents);
        self
    }

    pub fn config(self, config: Value) -> Self {
        self.file("mcp.json", config.to_string())
    }

    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// Copies the repository's `scripts` folder in.
    pub fn with_bundled_scripts(self) -> Self {
        let mut copy = Command::new("cp");
        copy.arg("-R").arg(repository("scripts")).arg(self.path(""));
        assert!(copy.status().unwrap().success());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, in this project's folder and environment, with the binary on its path.
    pub fn program(&self, program: &str) -> Command {
        let binary = Path::new(env!("CARGO_BIN_EXE_mcp-run"));
        let folder = binary.parent().unwrap().display();
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", format!("{folder}:{}", *PATH))
            .env("HOME", self.path("user"))
            .env("MCP_RUN_HOME", self.path("home"))
            .envs(self.env.iter().cloned());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_mcp-run"));
        command.args(args);
        command
    }

    /// Starts the binary with an open stdin.
    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn pipe(&self, stdin: impl AsRef<[u8]>, args: &[&str]) -> Ran {
        let mut running = self.spawn(args);
        running.send(stdin);
        running.wait()
    }

    /// Runs commands as the manual shows them.
    #[track_caller]
    pub fn shell(&self, commands: &str) -> Ran {
        self.spawn_shell(commands).wait()
    }

    pub fn spawn_shell(&self, commands: &str) -> Running {
        let mut shell = self.program("sh");
        shell.args(["-ec", commands]);
        Running::start(shell)
    }
}

/// Keeps questions off the developer's terminal, and lets signals through even if the tests were
/// started to ignore them.
pub fn in_new_session(command: &mut Command) {
    // SAFETY: `setsid` and `signal` are async-signal-safe, and no handler is installed.
    unsafe {
        command.pre_exec(|| {
            for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
                nix::sys::signal::signal(signal, SigHandler::SigDfl)?;
            }
            Ok(nix::unistd::setsid().map(drop)?)
        });
    }
}

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::piped())
            .stdout(stdout.as_file().try_clone().unwrap())
            .stderr(stderr.as_file().try_clone().unwrap());
        in_new_session(&mut command);
        Self {
            child: command.spawn().unwrap(),
            stdout,
            stderr,
        }
    }

    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        // The binary may rightly have exited without reading.
        let _ = self.child.stdin.as_mut().unwrap().write_all(input.as_ref());
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin.take();
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Waits until stdout or stderr holds `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(&format!("the output holds {text:?}"), || {
            let exited = self.has_exited();
            let output = self.stdout() + &self.stderr();
            assert!(!exited || output.contains(text), "no {text:?} in: {output}");
            output.contains(text)
        });
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_exited() {
            kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        }
    }

    /// Closes stdin and waits for the exit.
    #[track_caller]
    pub fn wait(mut self) -> Ran {
        self.close_stdin();
        wait_until("the binary exits", || self.has_exited());
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        self.child.wait().unwrap();
    }
}

#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// It succeeded, and this is all of stdout.
    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert_eq!(self.stdout, stdout, "{self}");
        self.exits(0)
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr\n{self}");
        self
    }

    /// It succeeded, and stdout is one JSON value.
    #[track_caller]
    pub fn json(self) -> Value {
        let ran = self.exits(0);
        serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}\n{ran}"))
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            code,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "exit: {code:?}\n-- stdout\n{stdout}\n-- stderr\n{stderr}"
        )
    }
}
