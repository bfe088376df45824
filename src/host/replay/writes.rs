//! The writes that need a person's word, and those that stand in a new write's way.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use crate::data::digest::Digest;
use crate::data::effect::{Record, State};

#[derive(Default)]
pub struct Writes {
    /// Earlier attempts' writes that this one has not asked for.
    unasked: BTreeMap<Digest, Earlier>,
    unsettled: BTreeMap<Digest, Unsettled>,
    /// New writes that `--repeat-writes` covers, until one of them is asked for.
    confirmed_new: BTreeSet<Digest>,
}

struct Earlier {
    branch: String,
    request: Value,
    confirmed: bool,
}

/// A write that a halt can name, so that `--repeat-writes` covers it.
#[derive(Clone)]
pub struct Unsettled {
    pub request: Value,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    InDoubt,
    /// It was answered with an error, which the script has not handled.
    Failed,
    /// It was never sent, and may be an earlier write in other words.
    New,
    /// It was sent, and a new write may be this one in other words.
    PassedOver,
}

/// Whether an earlier write stands in the way of a new one.
#[derive(Clone, Debug, PartialEq)]
pub enum Guard {
    Clear,
    /// Another branch may yet clear this write out of the way.
    Pending(Value),
    PassedOver(Value),
}

impl Writes {
    pub(super) fn new(records: &HashMap<Digest, Record>) -> Self {
        let mut writes = Self::default();
        for (&key, record) in records {
            let Some(request) = &record.write else {
                writes.confirmed_new.extend(record.named.then_some(key));
                continue;
            };
            if record
                .file_write()
                .is_some_and(|(tool, _)| tool == "fs_write")
            {
                continue;
            }
            let earlier = Earlier {
                branch: record.branch.clone(),
                request: request.clone(),
                confirmed: record.named,
            };
            writes.unasked.insert(key, earlier);
            if !record.identity.as_ref().is_some_and(|it| it.repeatable) {
                writes.note(key, record.state, || request.clone());
            }
        }
        writes
    }

    pub(super) fn note_asked(&mut self, key: Digest) {
        self.unasked.remove(&key);
        // The halt that named this write also named those that it and its like may replace.
        if self.confirmed_new.contains(&key) {
            self.confirmed_new.clear();
            self.unasked.retain(|_, earlier| !earlier.confirmed);
        }
    }

    /// Takes in the state of a write that must not be sent twice, and may have reached its server.
    pub fn note(&mut self, key: Digest, state: State, request: impl FnOnce() -> Value) {
        match state {
            State::Sent | State::Suspended | State::Planned => {
                self.hold(key, Standing::InDoubt, request())
            }
            State::Failed => self.hold(key, Standing::Failed, request()),
            State::Done | State::Handled | State::Refused | State::Deferred => self.settle(key),
        }
    }

    pub fn hold(&mut self, key: Digest, standing: Standing, request: Value) {
        self.unsettled.insert(key, Unsettled { request, standing });
    }

    pub fn settle(&mut self, key: Digest) {
        self.unsettled.remove(&key);
    }

    /// All that a halt about a write must name.
    pub fn to_confirm(&self) -> BTreeMap<Digest, Unsettled> {
        let mut named = self.unsettled.clone();
        if named.values().any(|write| write.standing == Standing::New) {
            for (key, earlier) in &self.unasked {
                named.entry(*key).or_insert_with(|| Unsettled {
                    request: earlier.request.clone(),
                    standing: Standing::PassedOver,
                });
            }
        }
        named
    }

    pub(super) fn guard(&self, may_come: impl Fn(&str) -> bool) -> Guard {
        let may_clear = |earlier: &&Earlier| {
            may_come(&earlier.branch) || earlier.confirmed && !self.confirmed_new.is_empty()
        };
        let mut unasked = self.unasked.values();
        match unasked.clone().find(|earlier| !may_clear(earlier)) {
            Some(earlier) => Guard::PassedOver(earlier.request.clone()),
            None => unasked.next().map_or(Guard::Clear, |earlier| {
                Guard::Pending(earlier.request.clone())
            }),
        }
    }
}
