//! `mcp-run up`, and `resume` for its triggers.

use std::path::PathBuf;
use std::time::Duration;

use super::{Command, Flags};
use crate::data::effect::json_of;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::modes::up::{self, Decision, Options, Scope, Setup};
use crate::store::{JobId, RunId, Status, Store};

/// How often `resume` looks whether a running `up` has finished what it was given.
const POLL: Duration = Duration::from_millis(50);

pub async fn run(options: Options, command: &Command) -> Result<u8> {
    let flags = &command.flags;
    let refuse = |message: &str, hint: &str| Err(Error::new(Kind::Usage, message).with_hint(hint));
    if flags.no_journal {
        return refuse(
            "up keeps its events in the journal",
            "leave out --no-journal",
        );
    } else if flags.fresh || flags.repeat_writes || flags.refresh {
        let hint = "give it to `mcp-run resume`, for the runs that need it";
        return refuse(
            "--fresh, --refresh and --repeat-writes would hold at every restart of up",
            hint,
        );
    } else if flags.max_time.is_some() && !options.once {
        return refuse(
            "--max-time would end up for good",
            "add --once, or leave it out",
        );
    }
    crate::system::output::treat_stderr_as_log();
    let scope = if options.once {
        Scope::Once
    } else {
        Scope::Always
    };
    start(options, scope, command).await
}

async fn start(options: Options, scope: Scope, command: &Command) -> Result<u8> {
    let setup = Setup {
        has_daily_budget: command.flags.has_daily_budget()?,
        host: command.host()?,
        terminal: command.terminal.clone(),
        engine: command.engine().clone(),
    };
    up::run(options, scope, setup).await
}

/// What `resume` asks of a trigger.
pub struct Resume {
    job: JobId,
    name: String,
    events: Vec<(RunId, Decision)>,
    /// The events were named, and no others run.
    only_these: bool,
}

impl Resume {
    /// With no `named` events, it is for all that have stopped.
    pub async fn new(
        job: JobId,
        named: Vec<(RunId, Decision)>,
        store: &Store,
        command: &Command,
    ) -> Result<Self> {
        let flags = &command.flags;
        if flags.plan.is_some() || flags.estimate {
            return Err(Error::new(Kind::Usage, "--plan and --estimate are not for a trigger")
                .with_hint("`mcp-run up --review` holds its writes, and `mcp-run view --approve` shows them"));
        }
        let only_these = !named.is_empty();
        let (open, mut events) = (store.open_runs(job).await?, Vec::new());
        for (run, decision) in named {
            let status = store.run(run).await?.map(|run| run.summary.status);
            let is_asked_for = decision.fresh || decision.repeat_writes || decision.refresh;
            if open.contains_key(&run) || is_asked_for && status != Some(Status::Missed) {
                events.push((run, decision));
            } else {
                command.terminal.show(Event::Notice(&format!(
                    "Run {run} is over, and does not run again."
                )));
            }
        }
        if !only_these {
            let stopped = open.into_iter().filter(|(_, has_stopped)| *has_stopped);
            events.extend(stopped.map(|(run, _)| (run, decision(flags))));
        }
        let name = store
            .batch(job)
            .await?
            .and_then(|it| it.name)
            .unwrap_or_default();
        Ok(Self {
            job,
            name,
            events,
            only_these,
        })
    }

    fn runs(&self) -> Vec<RunId> {
        Vec::from_iter(self.events.iter().map(|(run, _)| *run))
    }

    async fn save(&self, command: &Command) -> Result<()> {
        let events = self.events.iter().map(|(run, it)| (*run, json_of(it)));
        command
            .store()?
            .resume_events(self.job, events.collect())
            .await
    }

    /// Runs the events in this process. `command` is the one that last started the trigger.
    pub async fn run_here(
        self,
        options: Options,
        script: PathBuf,
        command: &Command,
    ) -> Result<u8> {
        self.save(command).await?;
        let scope = Scope::Resume(self.only_these.then(|| self.runs()));
        start(
            Options {
                scripts: vec![script],
                ..options
            },
            scope,
            command,
        )
        .await
    }

    /// Has the `up` that holds the trigger run the events, and waits for that.
    pub async fn hand_over(self, store: &Store, command: &Command) -> Result<u8> {
        let (flags, name) = (&command.flags, shell_words::quote(&self.name));
        let changes_limits = flags.limits_spending() || flags.max_time.is_some();
        if flags.changes_setup()
            || changes_limits
            || flags.yes
            || flags.same_servers
            || !flags.allow.is_empty()
        {
            let message = format!(
                "`up` is running {name}, with the grants, model and budget that it was started with"
            );
            return Err(Error::new(Kind::Usage, message).with_hint(format!(
                "start `up` again with these flags, and then `mcp-run resume {name}` goes on"
            )));
        }
        self.save(command).await?;
        let runs = self.runs();
        let open = loop {
            tokio::time::sleep(POLL).await;
            let open = store.open_events(self.job, Some(&runs)).await?;
            if open.busy == 0 || open.pause.is_some() || !store.is_held(self.job) {
                break open;
            }
        };
        for run in runs.iter().filter(|_| open.count() > 0) {
            let error = store.run(*run).await?.and_then(|run| run.error);
            if let Some(mut error) = error.filter(|error| !error.is_refusal() && !error.is_asleep())
            {
                error.message = format!("run {run}: {}", error.message);
                command.terminal.error(&error);
            }
        }
        let finished = runs.len() - open.count() as usize;
        command.terminal.show(Event::Notice(&format!(
            "The running `up` has finished {finished} of {} events.",
            runs.len()
        )));
        Ok(up::what_is_left(&self.name, &open, &command.terminal))
    }
}

pub fn decision(flags: &Flags) -> Decision {
    Decision {
        answer: None,
        repeat_writes: flags.repeat_writes,
        refresh: flags.refresh,
        fresh: flags.fresh,
    }
}
