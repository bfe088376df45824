//! A row of an eval. It sends no write, has a `memory` of its own, and takes the results of reads and
//! model calls from the same row of the other variants.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde_json::Value;

use super::step::Step;
use crate::data::effect::Effect;
use crate::data::error::{Error, Kind, Stop};
use crate::data::tool::{BUILT_IN, Class};
use crate::store::{SharedCall, SharedCalls, SharedReads, Store};

pub struct Trial {
    reads: SharedReads,
    calls: Mutex<SharedCalls>,
    /// The server's state is then this row's own, and no longer what others have read.
    has_written: AtomicBool,
    memory: OnceLock<Store>,
}

impl Trial {
    pub fn new(reads: SharedReads, calls: SharedCalls) -> Self {
        Self {
            reads,
            calls: Mutex::new(calls),
            has_written: AtomicBool::new(false),
            memory: OnceLock::new(),
        }
    }

    pub(super) fn memory(&self) -> &Store {
        self.memory.get_or_init(|| Store::new(None))
    }

    /// A halt, so that the script cannot catch it and be scored as if it had written.
    pub(super) fn refusal(&self, step: &Step) -> Option<Error> {
        if !step.operation.is_write() {
            return None;
        }
        let server = step.operation.server();
        if server.is_some_and(|name| {
            step.branch
                .host()
                .pool
                .server(name)
                .is_ok_and(|it| it.eval_writes)
        }) {
            self.has_written.store(true, Ordering::Relaxed);
            return None;
        }
        let message = format!(
            "an eval sends no write, and this row came to {}",
            step.describe()
        );
        let mut halt = Error::new(Kind::Halted, message).with_hint(match server {
            Some(name) => format!(
                "if the tool only reads, say so in `hints`; if `{name}` is a test server, give its entry \"eval_writes\": true"
            ),
            None => "if the call only reads, give it the option `read_only: true`".to_owned(),
        });
        halt.stop = Some(Stop::WriteInEval);
        Some(halt)
    }

    /// Each sample is given once, so a script that asks three times gets three, as it would alone.
    pub(super) fn shared_call(&self, step: &Step) -> Option<SharedCall> {
        let mut calls = self.calls.lock();
        let samples = calls.get_mut(&step.asked.identity.content)?;
        let in_same_place = samples.iter().position(|it| it.key == step.asked.key);
        (!samples.is_empty()).then(|| samples.remove(in_same_place.unwrap_or(0)))
    }

    /// Files are left out, since they may have been edited, and so are servers that keep state.
    pub(super) fn shared_result(&self, step: &Step) -> Option<Value> {
        let is_stateful = |name| {
            step.branch
                .host()
                .pool
                .server(name)
                .is_ok_and(|it| it.stateful)
        };
        let can_share = match step.operation.effect {
            Effect::CallTool {
                server: Some(BUILT_IN),
                tool,
                ..
            } => !tool.starts_with("fs"),
            Effect::CallTool { server, .. } => !server.is_some_and(is_stateful),
            effect => matches!(
                effect,
                Effect::ReadResource { .. } | Effect::GetPrompt { .. }
            ),
        };
        let identity = &step.asked.identity;
        let is_clean_read =
            step.operation.class == Some(Class::Read) && !self.has_written.load(Ordering::Relaxed);
        let key = (can_share && is_clean_read).then(|| {
            (
                identity.content,
                identity.occurrence,
                identity.server.clone(),
            )
        });
        self.reads.get(&key?).cloned()
    }
}

/// Once the script has ended, a [`Trial::refusal`] is the row's failure, and waits for nobody.
pub(super) fn turn_into_failure(error: &mut Error) {
    if error.stop == Some(Stop::WriteInEval) {
        error.kind = Kind::Refused;
    }
}
