//! A script's handle on the host.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::attempt::{Attempt, AttemptSetup, Tally, Waiting};
use super::replay::Trail;
use super::shared::Host;
use super::transcript::Recorded;
use crate::data::digest::Digest;
use crate::data::effect::Effect;
use crate::data::error::{Error, Result};
use crate::data::ui::Event;

/// A script's body, one item of a `parallel`, or what a server asks during one call.
#[derive(Clone)]
pub struct Branch {
    pub(super) attempt: Arc<Attempt>,
    pub(super) state: Arc<BranchState>,
    /// Whether its effects go into the run's transcript.
    is_recorded: bool,
    /// It is finding out whether a write happened.
    pub(super) only_reads: bool,
    /// A tool call is open while it runs, so it cannot be left for later.
    pub(super) is_within_call: bool,
}

#[derive(Default)]
pub(super) struct BranchState {
    parent: Option<Arc<BranchState>>,
    pub trail: Mutex<Trail>,
    /// Its name in a recording, where items have placeholders for configured values.
    recorded_name: String,
    /// Under `test --update`, what the old recording has for the effect that is being asked for.
    pub recorded_outcome: Mutex<Option<Recorded>>,
    /// It waits for other branches.
    pub is_aside: AtomicBool,
    /// Failures that count as handled if the branch goes on.
    pub failures: Mutex<Vec<Digest>>,
    label: Mutex<Option<Arc<str>>>,
}

impl Branch {
    /// The root branch of a new attempt.
    pub fn begin(host: &Arc<Host>, setup: AttemptSetup) -> Self {
        let state = BranchState::default();
        if let Some(file) = setup.row_file {
            state.trail.lock().note_file_change(file);
        }
        Self {
            attempt: Arc::new(Attempt::new(host, setup)),
            state: Arc::new(state),
            is_recorded: true,
            only_reads: false,
            is_within_call: false,
        }
    }

    /// One branch for each item of a `parallel`. Call `finish` on each as it ends.
    pub fn fork(&self, items: &[Value]) -> Vec<Self> {
        self.mark_failures_handled();
        let forks = items.iter().map(|item| {
            let mut trail = self.state.trail.lock();
            let recorded_name = match self.attempt.transcript {
                Some(_) => trail.item_name(Digest::of_json(item), "recording"),
                None => String::new(),
            };
            let trail = trail.fork(Digest::of_content(item));
            self.attempt.progress.lock().history.open(&trail.branch);
            self.child(trail, &recorded_name)
        });
        forks.collect()
    }

    /// The branch for what a server asks during the call with this key.
    pub(super) fn during(&self, key: Digest) -> Self {
        let trail = self.state.trail.lock().during(key);
        Self {
            is_within_call: true,
            ..self.child(trail, &format!("/{key}"))
        }
    }

    fn child(&self, trail: Trail, recorded_name: &str) -> Self {
        let state = BranchState {
            parent: Some(Arc::clone(&self.state)),
            trail: Mutex::new(trail),
            recorded_name: format!("{}{recorded_name}", self.state.recorded_name),
            label: Mutex::new(self.label()),
            ..BranchState::default()
        };
        Self {
            attempt: Arc::clone(&self.attempt),
            state: Arc::new(state),
            is_recorded: self.is_recorded,
            only_reads: self.only_reads,
            is_within_call: self.is_within_call,
        }
    }

    /// `went_on`: the branch gave a value, so it handled any failure that it met.
    pub fn finish(&self, went_on: bool) {
        if went_on {
            self.mark_failures_handled();
        }
        let state = &self.state;
        if let Some(parent) = &state.parent {
            let trail = state.trail.lock();
            self.attempt.progress.lock().history.close(&trail.branch);
            parent.trail.lock().join(&trail);
            parent.failures.lock().append(&mut state.failures.lock());
        }
    }

    /// Ends the attempt with what its script gave.
    pub fn end<T>(&self, script: &str, result: Result<T>) -> (Result<T>, Tally) {
        self.finish(result.is_ok());
        self.attempt
            .end(script, result, &self.state.failures.lock())
    }

    pub fn print(&self, text: &str) {
        if self.attempt.forecast.is_none() {
            self.attempt.ui.show(Event::Print(text));
        }
    }

    /// Shows a warning, unless some run of this command has.
    pub fn warn_once(&self, warning: String) {
        self.host().warn_once(warning);
    }

    /// Names its effects from now on, in progress and in the journal, and gives the name before.
    pub fn set_label(&self, label: Option<Arc<str>>) -> Option<Arc<str>> {
        std::mem::replace(&mut self.state.label.lock(), label)
    }

    pub(super) fn label(&self) -> Option<Arc<str>> {
        self.state.label.lock().clone()
    }

    /// Waits for something that is no effect, unless the run must stop first.
    pub async fn wait(&self, work: impl Future<Output = ()>) -> Result<()> {
        self.attempt.wait(Waiting::Idle, std::pin::pin!(work)).await
    }

    /// Why the script must stop now, if it must. Cheap, but not for every operation.
    pub fn stopped(&self) -> Option<Error> {
        self.attempt.stopped()
    }

    pub(super) fn is_root(&self) -> bool {
        self.state.parent.is_none()
    }

    pub(super) fn host(&self) -> &Host {
        &self.attempt.host
    }

    /// The script has gone on from this branch's failures, so they are replayed from now on.
    pub(super) fn mark_failures_handled(&self) {
        let failures = std::mem::take(&mut *self.state.failures.lock());
        for key in failures {
            self.attempt.progress.lock().history.writes.settle(key);
            if let Some(journal) = &self.attempt.journal {
                journal.mark_handled(key);
            }
        }
    }

    /// Puts `work`'s result into the run's transcript as that of `effect`, or takes it from there.
    /// `perform` does this for every effect. One that has several steps, or needs the configuration
    /// to work out its request, does it around all of that, on an [`Self::unrecorded`] branch.
    pub(super) async fn recorded<T: Serialize + DeserializeOwned>(
        &self,
        effect: Effect<'_>,
        work: impl Future<Output = Result<T>> + Unpin,
    ) -> Result<T> {
        match &self.attempt.transcript {
            // Stubs also answer the steps within an effect.
            Some(transcript) if self.is_recorded || transcript.stubs().is_some() => {
                let name = &self.state.recorded_name;
                *self.state.recorded_outcome.lock() = transcript.take_earlier(name, effect);
                Box::pin(transcript.exchange(name, effect, work)).await
            }
            _ => work.await,
        }
    }

    pub(super) fn unrecorded(&self) -> Self {
        Self {
            is_recorded: false,
            ..self.clone()
        }
    }
}
