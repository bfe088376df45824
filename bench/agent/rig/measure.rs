//! The cost of one process, without that of the server that it starts.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::libc;
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use serde_json::json;

/// The soft limit on open files that most systems start a shell with.
const STOCK_OPEN_FILES: libc::rlim_t = 1024;

#[derive(clap::Args)]
pub struct Options {
    report: PathBuf,
    #[arg(required = true, last = true)]
    command: Vec<String>,
}

pub fn run(Options { report, command }: &Options) -> Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, STOCK_OPEN_FILES.min(hard), hard)?;

    let started = Instant::now();
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut output = BufReader::new(child.stdout.take().context("no stdout")?);
    // Some clients print their tool calls first.
    let mut start = String::new();
    while output.read_line(&mut start)? > 0 && !start.contains("ends at") {}
    let first_answer_seconds = started.elapsed().as_secs_f64();
    std::io::stdout().write_all(start.as_bytes())?;
    std::io::copy(&mut output, &mut std::io::stdout())?;

    // Until it is reaped, its own clock can be read. Afterwards its children's time is mixed in.
    let pid = Pid::from_raw(child.id().try_into()?);
    waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
    let (seconds, cpu_seconds) = (started.elapsed().as_secs_f64(), cpu_seconds(pid)?);
    let status = child.wait()?;
    // The larger of its own peak and its server's, which is the smaller program.
    let kibibytes = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss();
    let cost = json!({
        "first_answer_seconds": first_answer_seconds,
        "succeeded": status.success(),
        "seconds": seconds,
        "cpu_seconds": cpu_seconds,
        "mebibytes": kibibytes as f64 / 1024.0,
    });
    Ok(std::fs::write(report, cost.to_string())?)
}

/// User and system time, of all of a process's threads.
fn cpu_seconds(pid: Pid) -> Result<f64> {
    let mut clock = 0;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: each call only writes to the local that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid.as_raw(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    ensure!(is_read, "cannot read the CPU clock of process {pid}");
    Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}
