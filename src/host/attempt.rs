//! One attempt at a run: what its branches share, and how it waits, asks and halts.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::cascade::Cascade;
use super::deferral;
use super::estimate::Forecast;
use super::files::KnownFiles;
use super::listing::list_writes;
use super::outbox::Outbox;
use super::replay::{History, Intent};
use super::shared::{Host, Planning};
use super::trace::Trace;
use super::transcript::Transcript;
use super::trial::{self, Trial};
use crate::builtin::Scope;
use crate::data::digest::Digest;
use crate::data::effect::Caveats;
use crate::data::error::{Error, Kind, Result, Stop};
use crate::data::grant::Grant;
use crate::data::message::Usage;
use crate::data::record::{Choice, Decision, Records};
use crate::data::tool::Tools;
use crate::data::ui::{Event, Question, Ui};
use crate::mcp::OwnConnections;
use crate::store::{Entry, Past, Recorder, RunId};

/// What `resume --answer` says, and to which question or call.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct GivenAnswer {
    pub to: Digest,
    pub text: String,
}

#[derive(Default)]
pub struct AttemptSetup {
    pub journal: Option<Arc<dyn Recorder>>,
    pub history: Records,
    /// A hash of the file that is this run's row, which its programs may read.
    pub row_file: Option<Digest>,
    pub steering: Steering,
    pub planning: Planning,
    /// For `--estimate`.
    pub past: Option<Past>,
    /// Gives the paths of the script, its modules and its templates.
    pub script_files: Option<ScriptFiles>,
}

pub type ScriptFiles = Box<dyn Fn() -> Vec<PathBuf> + Send + Sync>;

/// A mode's settings for one attempt.
#[derive(Default)]
pub struct Steering {
    pub answer: Option<GivenAnswer>,
    /// `--repeat-writes`, for this run alone.
    pub repeat_writes: bool,
    /// Makes its reads anew, as for a row that has been corrected.
    pub refresh: bool,
    pub transcript: Option<Arc<Transcript>>,
    /// What `mcp.failed_turn_writes()` gives.
    pub failed_turn_writes: Vec<Value>,
    /// Stops the run at once.
    pub cancel: CancellationToken,
    /// Stops the run as soon as nothing is in flight.
    pub wind_down: CancellationToken,
    /// It is a row of a batch.
    pub is_row: bool,
    pub trial: Option<Trial>,
    /// Takes its model calls, under `--deferred`.
    pub outbox: Option<Arc<Outbox>>,
    /// With one, a long `sleep` halts the run, and leaves here the earliest time to go on.
    pub alarm: Option<Arc<Mutex<Option<i64>>>>,
    /// Routes its decisions under `--cheap`, which knows its row by this key.
    pub cascade: Option<(Arc<Cascade>, Digest)>,
    /// In place of the host's.
    pub ui: Option<Arc<dyn Ui>>,
}

/// What an attempt has done.
#[derive(Default)]
pub struct Tally {
    pub usage: Usage,
    /// Model and tool calls only.
    pub replayed: usize,
    pub live: usize,
    pub caveats: Caveats,
    /// The last entry of each write, if there was no journal to take it.
    pub unjournaled_writes: HashMap<Digest, Entry>,
}

pub(super) struct Attempt {
    pub host: Arc<Host>,
    pub ui: Arc<dyn Ui>,
    pub journal: Option<Arc<dyn Recorder>>,
    pub transcript: Option<Arc<Transcript>>,
    pub trace: Option<Trace>,
    pub repeat_writes: bool,
    /// How many answers from a Batch API, to calls of this command, waited for it.
    answers_due: usize,
    pub failed_turn_writes: Vec<Value>,
    pub connections: OwnConnections,
    pub planning: Planning,
    pub forecast: Option<Box<Mutex<Forecast>>>,
    pub trial: Option<Box<Trial>>,
    pub outbox: Option<Arc<Outbox>>,
    pub alarm: Option<Arc<Mutex<Option<i64>>>>,
    pub cascade: Option<(Arc<Cascade>, Digest)>,
    script_files: ScriptFiles,
    cancel: CancellationToken,
    wind_down: CancellationToken,
    /// The first halt, in any branch. Nothing goes live after it.
    pub halt: OnceLock<Error>,
    pub progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    pub history: History,
    pub answer: Option<GivenAnswer>,
    pub tally: Tally,
    /// How many effects have been asked for.
    pub position: u32,
    pub replayed_servers: HashSet<String>,
    /// Stands in for a server that is unavailable, so that its recorded calls still replay.
    pub replayed_tools: Vec<Tools>,
    /// The built-in tools that the script has taken for a model, and whether their writes are confirmed.
    pub built_in_tools: HashMap<String, bool>,
    pub files: KnownFiles,
    /// It has taken a write's result from the recording that it updates.
    pub has_borrowed_write: bool,
}

/// What is waited for, which decides what may end the wait early. A cancellation always does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Waiting {
    /// A write in flight is let finish.
    ForWrite,
    /// Any other call in flight is dropped when `--max-time` is up.
    ForCall,
    /// Nothing is lost by giving up, so any request to stop ends it.
    Idle,
}

impl Host {
    /// Whether `--repeat-writes` was given, for this run or for the whole command.
    pub fn may_repeat_writes(&self, steering: &Steering) -> bool {
        steering.repeat_writes || self.settings.repeat_writes
    }
}

impl Attempt {
    pub fn new(host: &Arc<Host>, setup: AttemptSetup) -> Self {
        let steering = setup.steering;
        let repeat_writes = host.may_repeat_writes(&steering);
        let intent = Intent {
            repeats_writes: repeat_writes,
            may_overrule_refusal: steering.repeat_writes || !steering.is_row,
            has_answer: steering.answer.is_some(),
            is_row: steering.is_row,
        };
        let history = History::new(setup.history, intent);
        let is_test = (steering.transcript.as_ref()).is_some_and(|it| it.stubs().is_some());
        Self {
            host: Arc::clone(host),
            repeat_writes,
            answers_due: history.unread_answers(host.began),
            failed_turn_writes: steering.failed_turn_writes,
            ui: steering.ui.unwrap_or_else(|| Arc::clone(&host.ui)),
            journal: setup.journal,
            transcript: steering.transcript,
            trace: (host
                .exporter
                .as_ref()
                .filter(|_| !host.settings.estimates && !is_test))
            .map(|exporter| exporter.trace()),
            connections: OwnConnections::default(),
            script_files: setup.script_files.unwrap_or(Box::new(Vec::new)),
            planning: setup.planning,
            forecast: setup.past.map(Forecast::new).map(Box::new),
            trial: steering.trial.map(Box::new),
            outbox: steering.outbox,
            alarm: steering.alarm,
            cascade: steering.cascade,
            cancel: steering.cancel,
            wind_down: steering.wind_down,
            halt: OnceLock::new(),
            progress: Mutex::new(Progress {
                history,
                answer: steering.answer,
                ..Progress::default()
            }),
        }
    }

    /// The attempt's result, given its script's and the failures that the script did not handle.
    pub fn end<T>(
        &self,
        script: &str,
        result: Result<T>,
        failures: &[Digest],
    ) -> (Result<T>, Tally) {
        let mut result = match (result, self.halt.get()) {
            // `--answer` goes to the first halt, so that is the one to name.
            (Err(error), Some(halt)) if error.kind == Kind::Halted && error.stop != halt.stop => {
                Err(halt.clone())
            }
            (result, _) => result,
        };
        if let Err(error) = &mut result {
            trial::turn_into_failure(error);
        }
        if let Some((estimate, forecast)) = self.host.estimate.as_ref().zip(self.forecast.as_ref())
        {
            estimate.lock().add(&forecast.lock(), result.is_ok());
        }
        let mut progress = self.progress.lock();
        if result.as_ref().is_err_and(Error::is_deferred_call)
            && self.answers_due > 0
            && progress.history.unread_answers(self.host.began) == self.answers_due
        {
            result = Err(deferral::never_ends());
        }
        if let Some(journal) = &self.journal {
            progress.files.save_indirect_changes(&**journal);
            match &mut result {
                Ok(_) => (progress.history.abandoned_writes()).for_each(|key| journal.forget(key)),
                Err(error) => list_writes(error, progress.history.writes_to_list(), failures),
            }
        }
        if progress.answer.is_some() {
            let unused = "--answer was not used: the script no longer asks what it halted on";
            self.ui.show(Event::Warning(unused));
        }
        if let Some(trace) = &self.trace {
            trace.run_ended(script, self.run_id(), result.as_ref().err());
        }
        (result, std::mem::take(&mut progress.tally))
    }

    pub fn note_servers_down(&self, servers: &[String]) {
        for server in servers {
            let down = &mut self.progress.lock().tally.caveats.servers_down;
            if !down.contains(server) {
                down.push(server.clone());
            }
        }
    }

    pub fn scope<'a>(&'a self, approved: &'a [Grant]) -> Scope<'a> {
        Scope {
            grants: &self.host.grants,
            approved,
            script_files: &self.script_files,
        }
    }

    fn run_id(&self) -> Option<RunId> {
        self.journal.as_ref().map(|journal| journal.run())
    }

    pub fn stopped(&self) -> Option<Error> {
        if self.cancel.is_cancelled() || self.wind_down.is_cancelled() {
            return Some(Error::interrupted());
        }
        self.host.out_of_time()
    }

    /// Fails if nothing new may start.
    pub fn may_start(&self) -> Result<()> {
        let refusal = self.stopped().or_else(|| self.halt.get().cloned());
        refusal
            .or_else(|| self.host.drain_reason.get().cloned())
            .map_or(Ok(()), Err)
    }

    /// Here and in the other wrappers `work` comes pinned: taken by value, it would be in the
    /// wrapper twice, and a few layers of that make futures too large to move cheaply.
    pub async fn wait<T>(
        &self,
        waiting: Waiting,
        work: impl Future<Output = T> + Unpin,
    ) -> Result<T> {
        let host = &self.host;
        let deadline = host.deadline.filter(|_| waiting != Waiting::ForWrite);
        let time_up = futures::future::OptionFuture::from(deadline.map(tokio::time::sleep_until));
        let idle = waiting == Waiting::Idle;
        tokio::select! {
            biased;
            output = work => Ok(output),
            () = self.cancel.cancelled() => Err(Error::interrupted()),
            Some(()) = time_up => Err(host.time_is_up()),
            () = self.wind_down.cancelled(), if idle => Err(Error::interrupted()),
            () = host.draining.cancelled(), if idle => {
                Err(host.drained().unwrap_or_else(Error::interrupted))
            }
        }
    }

    /// The answer from the inbox or `resume --answer`, or else from a person who is there. `subject`
    /// is the key and a description of the effect that the question is about.
    pub async fn ask(
        &self,
        key: Digest,
        question: Question<'_>,
        subject: (Digest, String),
    ) -> Result<Option<String>> {
        if let Some(text) = self
            .progress
            .lock()
            .history
            .take_decision(key, Choice::Answer)
        {
            return Ok(Some(text));
        }
        let answer = match self.take_answer(key) {
            Some(answer) => Some(answer),
            None => self.wait(Waiting::Idle, self.ui.ask(question)).await?,
        };
        Ok(answer.inspect(|text| self.note_decision(subject, Choice::Answer, text)))
    }

    /// Keeps who has said what on a terminal. The inbox does so for what is said there.
    pub fn note_decision(&self, (key, subject): (Digest, String), choice: Choice, text: &str) {
        if let Some(journal) = &self.journal {
            let text = text.to_owned();
            journal.note_decision(Decision { key, choice, text }, subject);
        }
    }

    /// Whether an answer to the question with this key is at hand.
    pub fn has_answer(&self, key: Digest) -> bool {
        let progress = self.progress.lock();
        (progress.answer.as_ref()).is_some_and(|answer| answer.to == key)
            || progress.history.has_decision(key, Choice::Answer)
    }

    pub fn take_answer(&self, key: Digest) -> Option<String> {
        let mut progress = self.progress.lock();
        let answer = progress.answer.take_if(|answer| answer.to == key);
        answer.map(|answer| answer.text)
    }

    /// A halt that `--answer` can lift if it `awaits` something. `hint` gets the resume command.
    pub fn halt(
        &self,
        message: String,
        awaits: Option<Digest>,
        hint: impl FnOnce(&str) -> String,
    ) -> Error {
        let mut halt = Error::new(Kind::Halted, message);
        halt.stop = awaits.map(Stop::Awaits);
        halt.hint = self
            .run_id()
            .map(|run| hint(&format!("mcp-run resume {run}")));
        halt
    }
}
