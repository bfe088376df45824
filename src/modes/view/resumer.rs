//! Has runs go on after a click, each job by `mcp-run resume` in a process of its own.
//!
//! What is due is read from the journal, so a click that a kill has cut off is taken up at the next start.

use std::collections::BTreeMap;
use std::io::{self, Seek};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::store::{DueRun, JobId, Stopped, Store};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Their numbers must fit a command line.
const MOST_RUNS_A_COMMAND: usize = 2000;

pub struct Resumer {
    store: Store,
    /// The jobs that are being resumed, each with what its last command said if no run went on.
    jobs: Mutex<BTreeMap<JobId, Option<String>>>,
    wake: Notify,
}

impl Resumer {
    /// It does nothing until it is first woken.
    pub fn start(store: Store) -> Arc<Self> {
        let resumer = Arc::new(Self {
            store,
            jobs: Mutex::default(),
            wake: Notify::new(),
        });
        tokio::spawn(Arc::clone(&resumer).follow());
        resumer
    }

    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Why runs that have been decided on do not go on.
    pub fn failures(&self) -> Vec<String> {
        self.jobs.lock().values().flatten().cloned().collect()
    }

    async fn follow(self: Arc<Self>) {
        loop {
            self.wake.notified().await;
            for DueRun { job, .. } in self.store.due_runs().await.unwrap_or_default() {
                let mut jobs = self.jobs.lock();
                jobs.entry(job).or_insert_with(|| {
                    tokio::spawn(Arc::clone(&self).follow_job(job));
                    None
                });
            }
        }
    }

    async fn follow_job(self: Arc<Self>, job: JobId) {
        let mut pause = SHORTEST_PAUSE;
        while let due @ [_, ..] = &self.due(job).await[..] {
            if !self.store.is_held(job) {
                let said = resume(due).await;
                let said = said.unwrap_or_else(|cause| format!("cannot start mcp-run: {cause}"));
                let is_stuck = self.due(job).await == due && !self.store.is_held(job);
                self.jobs.lock().insert(job, is_stuck.then_some(said));
                if !is_stuck {
                    pause = SHORTEST_PAUSE;
                    continue;
                }
                pause = LONGEST_PAUSE.min(pause * 2);
            }
            tokio::time::sleep(pause).await;
        }
        self.jobs.lock().remove(&job);
        self.wake();
    }

    async fn due(&self, job: JobId) -> Vec<DueRun> {
        let all = self.store.due_runs().await.unwrap_or_default();
        let own = all.into_iter().filter(|due| due.job == job);
        own.take(MOST_RUNS_A_COMMAND).collect()
    }
}

/// Gives the end of what the command printed on stderr. It outlives this process, so that stopping
/// the viewer leaves no write in doubt.
async fn resume(due: &[DueRun]) -> io::Result<String> {
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.args(["resume", "--quiet"]);
    let runs = Vec::from_iter(due.iter().map(|due| due.run.to_string()));
    match due[0].is_row {
        true => command
            .arg(Stopped::Batch(due[0].job).to_string())
            .args(["--only-runs", &runs.join(",")]),
        false => command.arg(&runs[0]),
    };
    let mut log = tempfile::tempfile()?;
    command
        .env(
            "MCP_RUN_HOME",
            crate::system::home::path().map_err(io::Error::other)?,
        )
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log.try_clone()?);
    // With no terminal, it halts at a question and does not ask whoever started the viewer.
    // SAFETY: `setsid` is async-signal-safe.
    #[cfg(unix)]
    unsafe {
        command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?));
    }
    command.status().await?;
    log.rewind()?;
    let said = io::read_to_string(log)?;
    let lines = Vec::from_iter(said.lines());
    Ok(lines[lines.len().saturating_sub(8)..].join("\n"))
}
