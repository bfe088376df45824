//! One attempt at a run, and its branches.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Host;
use super::replay::{History, Keys};
use super::tape::Tape;
use super::trace::Trace;
use crate::data::digest::Digest;
use crate::data::effect::Record;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Usage;
use crate::data::tool::Tools;
use crate::data::ui::{Event, Ui};
use crate::mcp::OwnConnections;
use crate::store::Recorder;

/// What `resume --answer` says, and to which question or call.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Answer {
    pub to: Digest,
    pub text: String,
}

#[derive(Default)]
pub struct Setup {
    pub journal: Option<Arc<dyn Recorder>>,
    pub history: HashMap<Digest, Record>,
    pub steering: Steering,
}

/// What a mode says of one attempt.
#[derive(Default)]
pub struct Steering {
    pub answer: Option<Answer>,
    /// `--repeat-writes`, for this run alone.
    pub repeat_writes: bool,
    pub tape: Option<Arc<Tape>>,
    /// Stops the run at once.
    pub cancel: CancellationToken,
    /// Stops the run as soon as nothing is in flight.
    pub wind_down: CancellationToken,
    /// In place of the host's.
    pub ui: Option<Arc<dyn Ui>>,
}

/// What an attempt has done.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub usage: Usage,
    /// Model and tool calls only.
    pub replayed: usize,
    pub live: usize,
}

pub(super) struct Attempt {
    pub host: Arc<Host>,
    pub ui: Arc<dyn Ui>,
    pub journal: Option<Arc<dyn Recorder>>,
    pub tape: Option<Arc<Tape>>,
    pub trace: Option<Trace>,
    pub repeat_writes: bool,
    pub connections: OwnConnections,
    pub cancel: CancellationToken,
    pub wind_down: CancellationToken,
    /// The first halt, in any branch. Nothing goes live after it.
    pub halt: OnceLock<Error>,
    pub progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    pub history: History,
    pub answer: Option<Answer>,
    pub tally: Tally,
    /// How many effects have been asked for.
    pub position: u32,
    pub in_flight: usize,
    pub replayed_servers: HashSet<String>,
    /// Stands in for a server that is away, so that its recorded calls still replay.
    pub replayed_tools: Vec<Tools>,
}

/// A run's handle on the host, or that of one branch of `parallel`.
#[derive(Clone)]
pub struct Branch {
    pub(super) attempt: Arc<Attempt>,
    pub(super) line: Arc<Line>,
}

#[derive(Default)]
pub(super) struct Line {
    /// Empty for the script's body.
    pub name: String,
    parent: Option<Arc<Line>>,
    pub keys: Mutex<Keys>,
    /// Failures that count as handled if the branch goes on.
    pub failures: Mutex<Vec<Digest>>,
}

/// What ends a wait before its time, apart from a cancellation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    /// Nothing: a write in flight is let finish.
    Write,
    /// The end of `--max-time`.
    InFlight,
    /// That, or a wish to stop: nothing is lost by giving up.
    Idle,
}

impl Host {
    /// Whether a person has said so, of this run or of the whole command.
    pub fn may_repeat_writes(&self, steering: &Steering) -> bool {
        steering.repeat_writes || self.settings.repeat_writes
    }

    /// The root branch of a new attempt.
    pub fn begin(self: &Arc<Self>, setup: Setup) -> Branch {
        let steering = setup.steering;
        let attempt = Attempt {
            host: Arc::clone(self),
            repeat_writes: self.may_repeat_writes(&steering),
            ui: steering.ui.unwrap_or_else(|| Arc::clone(&self.ui)),
            journal: setup.journal,
            tape: steering.tape,
            trace: self.exporter.as_ref().map(|exporter| exporter.trace()),
            connections: OwnConnections::default(),
            cancel: steering.cancel,
            wind_down: steering.wind_down,
            halt: OnceLock::new(),
            progress: Mutex::new(Progress {
                history: History::new(setup.history),
                answer: steering.answer,
                ..Progress::default()
            }),
        };
        Branch {
            attempt: Arc::new(attempt),
            line: Arc::default(),
        }
    }
}

impl Branch {
    /// One branch for each item of a `parallel`. Call `finish` on each as it ends.
    pub fn fork(&self, items: &[Value]) -> Vec<Self> {
        self.go_on();
        let forks = items.iter().map(|item| {
            let (name, keys) = self
                .line
                .keys
                .lock()
                .fork(&self.line.name, Digest::of_json(item));
            self.attempt.progress.lock().history.open(&name);
            self.child(name, keys)
        });
        forks.collect()
    }

    pub(super) fn child(&self, name: String, keys: Keys) -> Self {
        let line = Line {
            name,
            parent: Some(Arc::clone(&self.line)),
            keys: Mutex::new(keys),
            failures: Mutex::default(),
        };
        Self {
            attempt: Arc::clone(&self.attempt),
            line: Arc::new(line),
        }
    }

    /// `went_on`: the branch gave a value, so it handled any failure that it met.
    pub fn finish(&self, went_on: bool) {
        if went_on {
            self.go_on();
        }
        if let Some(parent) = &self.line.parent {
            self.attempt.progress.lock().history.close(&self.line.name);
            parent.keys.lock().join(&self.line.keys.lock());
            parent
                .failures
                .lock()
                .append(&mut self.line.failures.lock());
        }
    }

    /// Ends the attempt with what its script gave.
    pub fn end<T>(&self, script: &str, result: Result<T>) -> (Result<T>, Tally) {
        let attempt = &self.attempt;
        let result = match (result, attempt.halt.get()) {
            // `--answer` goes to the first halt, so that is the one to name.
            (Err(error), Some(halt)) if error.kind == Kind::Halted && error.data != halt.data => {
                Err(halt.clone())
            }
            (result, _) => result,
        };
        self.finish(result.is_ok());
        let progress = attempt.progress.lock();
        if progress.answer.is_some() {
            let unused = "--answer was not used: the script no longer asks what it halted on";
            attempt.ui.show(Event::Warning(unused));
        }
        if let Some(trace) = &attempt.trace {
            trace.run_ended(script, self.run_id(), result.as_ref().err());
        }
        (result, progress.tally)
    }

    pub fn print(&self, text: &str) {
        self.attempt.ui.show(Event::Print(text));
    }

    /// Why the script must stop now, if it must. Cheap, but not for every operation.
    pub fn stopped(&self) -> Option<Error> {
        if self.attempt.cancel.is_cancelled() || self.attempt.wind_down.is_cancelled() {
            return Some(Error::interrupted());
        }
        self.attempt.host.out_of_time()
    }

    pub(super) fn run_id(&self) -> Option<crate::store::RunId> {
        self.attempt.journal.as_ref().map(|journal| journal.run())
    }

    /// The script has gone on from this branch's failures, so they are replayed from now on.
    pub(super) fn go_on(&self) {
        let failures = std::mem::take(&mut *self.line.failures.lock());
        if let Some(journal) = &self.attempt.journal {
            failures
                .into_iter()
                .for_each(|key| journal.mark_handled(key));
        }
    }

    /// Refuses, if nothing new may start.
    pub(super) fn may_start(&self) -> Result<()> {
        let refusal = self.stopped().or_else(|| self.attempt.halt.get().cloned());
        refusal
            .or_else(|| self.attempt.host.drain_reason.get().cloned())
            .map_or(Ok(()), Err)
    }

    /// Here and in the other wrappers `work` comes pinned: taken by value, it would be in the
    /// wrapper twice, and a few layers of that make futures too large to move cheaply.
    pub(super) async fn wait<T>(
        &self,
        patience: Patience,
        work: impl Future<Output = T> + Unpin,
    ) -> Result<T> {
        let Attempt {
            host,
            cancel,
            wind_down,
            ..
        } = &*self.attempt;
        let deadline = host.deadline.filter(|_| patience != Patience::Write);
        let time_up = futures::future::OptionFuture::from(deadline.map(tokio::time::sleep_until));
        let idle = patience == Patience::Idle;
        tokio::select! {
            biased;
            output = work => Ok(output),
            () = cancel.cancelled() => Err(Error::interrupted()),
            Some(()) = time_up => Err(host.settings.budget.time_is_up()),
            () = wind_down.cancelled(), if idle => Err(Error::interrupted()),
            () = host.draining.cancelled(), if idle => {
                Err(host.drained().unwrap_or_else(Error::interrupted))
            }
        }
    }
}
