//! One input, run once, or again on each save.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::recording::{Beginning, RecordingDraft};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Attachment;
use crate::data::ui::{Event, Ui};
use crate::host::transcript::Transcript;
use crate::host::{Host, Steering};
use crate::run::{Job, JobKind, Outcome, Session, Start, origin};
use crate::script::{LiveScript, Script};
use crate::store::RunId;
use crate::system::signal::CtrlC;
use crate::terminal::Terminal;

pub struct Once {
    pub host: Arc<Host>,
    pub terminal: Arc<Terminal>,
    pub session: Session,
    pub input: Value,
    pub attachments: Vec<Attachment>,
    pub record: Option<PathBuf>,
    /// `--fresh`: nothing is replayed.
    pub fresh: bool,
}

/// A run whose value goes to the terminal.
pub struct Attended<'a> {
    pub job: &'a Job,
    pub terminal: &'a Terminal,
    pub record: Option<&'a PathBuf>,
}

impl Once {
    /// Gives the exit code.
    pub async fn run(self, script: &Script) -> Result<u8> {
        let uses_default = script.asks_a_model() && script.named_models().is_empty();
        if uses_default
            && !self.host.settings.estimates
            && let Ok(model) = self.host.models.get(None)
        {
            model.connect_early();
        }
        let (job, state) = self
            .session
            .open(&self.host, JobKind::Once, script.path())
            .await?;
        let attended = Attended {
            job: &job,
            terminal: &self.terminal,
            record: self.record.as_ref(),
        };
        let start = Start {
            again: self.unfinished_run(&job, script).await?,
            input: self.input,
            attachments: self.attachments,
            state: Some(state),
            steering: Steering {
                failed_turn_writes: match self.session {
                    Session::New => Vec::new(),
                    _ => job.failed_turn_writes().await?,
                },
                ..Steering::default()
            },
            ..Start::default()
        };
        attended.run(script, start).await.map(|(code, _)| code)
    }

    /// Ends only on Ctrl-C, a spent budget or a journal that cannot be written.
    pub async fn watch(self, mut live: LiveScript) -> Result<u8> {
        let (job, state) = self
            .session
            .open(&self.host, JobKind::Once, live.current().path())
            .await?;
        let attended = Attended {
            job: &job,
            terminal: &self.terminal,
            record: self.record.as_ref(),
        };
        let failed_turn_writes = job.failed_turn_writes().await?;
        let mut again = self.unfinished_run(&job, &live.current()).await?;
        loop {
            let script = live.current();
            let start = Start {
                input: self.input.clone(),
                attachments: self.attachments.clone(),
                state: Some(state.clone()),
                again: again.filter(|_| !self.fresh),
                steering: Steering {
                    failed_turn_writes: failed_turn_writes.clone(),
                    ..Steering::default()
                },
                ..Start::default()
            };
            let wind_down = start.steering.wind_down.clone();
            let mut run = std::pin::pin!(attended.run(&script, start));
            // A save lets the calls in flight finish, since they are paid for.
            let (code, run) = tokio::select! {
                ran = &mut run => ran?,
                () = self.good_save(&mut live) => {
                    wind_down.cancel();
                    run.await?
                }
            };
            if code == 130 || code == 3 && self.host.drained().is_some() {
                return Ok(code);
            }
            again = run.or(again);
            if !wind_down.is_cancelled() {
                self.terminal
                    .show(Event::Notice("Watching for a save. Ctrl-C leaves."));
                self.good_save(&mut live).await;
            }
            let script = live.current();
            self.terminal.show(Event::Notice(&format!(
                "Reloaded {}.",
                script.path().display()
            )));
            script
                .warnings()
                .iter()
                .for_each(|finding| self.terminal.finding(finding));
        }
    }

    /// The session's run of this script and input that did not finish. A new run would repeat its writes.
    async fn unfinished_run(&self, job: &Job, script: &Script) -> Result<Option<RunId>> {
        if self.fresh || matches!(self.session, Session::New) {
            return Ok(None);
        }
        let (store, origin) = (&self.host.store, origin(&self.host, script.path()));
        for id in store.unfinished_turns(job.id).await? {
            let is_the_same = store.run(id).await?.is_some_and(|run| {
                run.origin.script_path() == origin.script_path()
                    && run.inputs.input == self.input
                    && run.inputs.attachments == self.attachments
            });
            if is_the_same {
                let notice = format!("Going on with run {id}, which did not finish.");
                self.terminal.show(Event::Notice(&notice));
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    async fn good_save(&self, live: &mut LiveScript) {
        while let Err(error) = live.changed().await {
            self.terminal.error(&error);
        }
    }
}

impl Attended<'_> {
    /// Runs the script, shows how that went, and gives the exit code.
    pub async fn run(&self, script: &Script, mut start: Start) -> Result<(u8, Option<RunId>)> {
        let draft = self.record.map(|file| {
            let beginning = Beginning::of(&start, &self.job.vars);
            RecordingDraft::new(file, script.path(), beginning, Transcript::default())
        });
        let draft = draft.transpose()?;
        start.steering.transcript = draft.as_ref().map(RecordingDraft::transcript);
        let (cancel, wind_down) = (
            start.steering.cancel.clone(),
            start.steering.wind_down.clone(),
        );
        let (is_repeat, began) = (start.again.is_some(), Instant::now());

        let mut run = std::pin::pin!(self.job.run(script, start));
        let ctrl_c = CtrlC::claim();
        let mut outcome = tokio::select! {
            outcome = &mut run => outcome,
            () = ctrl_c.pressed() => {
                drop(ctrl_c);
                cancel.cancel();
                run.await
            }
        };
        let interrupted = outcome
            .value
            .as_ref()
            .is_err_and(|e| e.kind == Kind::Interrupted);
        if interrupted && wind_down.is_cancelled() && !cancel.is_cancelled() {
            self.terminal.settle();
            return Ok((0, outcome.run));
        }

        let settings = &self.job.host.settings;
        // The command goes on to say what it has found.
        if settings.estimates && !interrupted {
            return Ok((0, outcome.run));
        } else if settings.plan.is_some()
            && outcome.value.as_ref().is_err_and(Error::is_planned_write)
        {
            self.terminal.settle();
            return Ok((3, outcome.run));
        }
        offer_resume(&mut outcome);
        match &outcome.value {
            Ok(value) => self.terminal.value(value)?,
            Err(error) if error.kind == Kind::Store => return Err(error.clone()),
            Err(error) => self.terminal.error(error),
        }
        if let Some(draft) = draft {
            self.terminal
                .show(Event::Notice(&draft.save(&outcome.value)?));
        }
        let servers_down = &outcome.caveats.servers_down;
        let is_degraded = outcome.value.is_ok() && !servers_down.is_empty();
        if is_degraded {
            let mut halt = Error::new(
                Kind::Halted,
                format!("this ran without {}", servers_down.join(", ")),
            );
            halt.hint = (outcome.run).map(|run| {
                format!("once that is back, `mcp-run resume {run}` redoes what depended on it")
            });
            self.terminal.error(&halt);
        }
        if is_repeat {
            let Outcome { replayed, live, .. } = outcome;
            self.terminal.show(Event::Notice(&format!(
                "Calls: {replayed} replayed, {live} live."
            )));
        } else if let (Err(error), Some(run), 1..) = (&outcome.value, outcome.run, outcome.live)
            && !error.stops_run()
            && !error.is_refusal()
        {
            let notice = format!("Once that is fixed, `mcp-run resume {run}` goes on from here.");
            self.terminal.show(Event::Notice(&notice));
        }
        self.terminal.summary(outcome.usage, began.elapsed());
        let code = outcome.value.map_or_else(
            |error| error.exit_code(),
            |_| if is_degraded { 3 } else { 0 },
        );
        Ok((if cancel.is_cancelled() { 130 } else { code }, outcome.run))
    }
}

fn offer_resume(outcome: &mut Outcome) {
    if let (Err(error), Some(run)) = (&mut outcome.value, outcome.run)
        && error.kind == Kind::Interrupted
    {
        error.hint = Some(format!("`mcp-run resume {run}` goes on from here"));
    }
}
