//! The replay rule: what an effect's key is, and whether it is replayed, sent or asked about.
//! Nothing here touches the world, so tests can drive it through any history.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::data::digest::Digest;
use crate::data::effect::{Record, State};
use crate::data::tool::Class;

/// Names one branch's effects and sub-branches, whatever order other branches run in.
#[derive(Default)]
pub struct Keys {
    asked: HashMap<Digest, u32>,
    /// Sums of writes' keys. A sum does not depend on the order in which branches end.
    inherited_writes: u128,
    own_writes: u128,
}

impl Keys {
    /// `class` is `None` for what no write can make stale: a model, a person, the clock.
    pub fn key(&mut self, branch: &str, request: Digest, class: Option<Class>) -> Digest {
        let request = match class {
            Some(Class::Read) => request.and(&self.writes().to_be_bytes()),
            _ => request,
        };
        let occurrence = self.count(request).to_be_bytes();
        let key = request.and(&[&occurrence, branch.as_bytes()].concat());
        if matches!(class, Some(Class::Write | Class::RepeatableWrite)) {
            self.note_write(key);
        }
        key
    }

    pub fn note_write(&mut self, key: Digest) {
        self.own_writes = self.own_writes.wrapping_add(u128::from_be_bytes(key.0));
    }

    /// The name and the keys of the sub-branch for `item`.
    pub fn fork(&mut self, branch: &str, item: Digest) -> (String, Self) {
        let duplicate = self.count(item.and(b"branch"));
        let keys = Self {
            inherited_writes: self.writes(),
            ..Self::default()
        };
        (
            format!("{branch}/{:.16}.{duplicate}", item.to_string()),
            keys,
        )
    }

    pub fn join(&mut self, child: &Self) {
        self.own_writes = self.own_writes.wrapping_add(child.own_writes);
    }

    fn writes(&self) -> u128 {
        self.inherited_writes.wrapping_add(self.own_writes)
    }

    fn count(&mut self, what: Digest) -> u32 {
        let count = self.asked.entry(what).or_default();
        *count += 1;
        *count
    }
}

/// What earlier attempts recorded, and how far this one has come through it.
#[derive(Default)]
pub struct History {
    records: HashMap<Digest, Record>,
    /// Earlier writes that this attempt has not asked for: their branch and request.
    unasked_writes: BTreeMap<Digest, (String, Value)>,
    /// Branches that have been named and have not ended.
    open: HashSet<String>,
}

/// Whether an earlier write stands in the way of a new one.
#[derive(Clone, Debug, PartialEq)]
pub enum Guard {
    Clear,
    /// A branch beside this one may still ask for this write.
    Pending(Value),
    PassedOver(Value),
}

impl History {
    pub fn new(records: HashMap<Digest, Record>) -> Self {
        let unasked_writes = records
            .iter()
            .filter_map(|(key, record)| {
                Some((*key, (record.branch.clone(), record.write.clone()?)))
            })
            .collect();
        Self {
            records,
            unasked_writes,
            open: HashSet::new(),
        }
    }

    pub fn take(&mut self, key: Digest) -> Option<Record> {
        self.unasked_writes.remove(&key);
        self.records.remove(&key)
    }

    pub fn open(&mut self, branch: &str) {
        if !self.unasked_writes.is_empty() {
            self.open.insert(branch.to_owned());
        }
    }

    pub fn close(&mut self, branch: &str) {
        self.open.remove(branch);
    }

    pub fn guard(&self, branch: &str) -> Guard {
        let may_come =
            |other: &str| fork_towards(branch, other).is_some_and(|b| self.open.contains(b));
        let mut writes = self.unasked_writes.values();
        match writes.clone().find(|(other, _)| !may_come(other)) {
            Some((_, request)) => Guard::PassedOver(request.clone()),
            None => writes
                .next()
                .map_or(Guard::Clear, |(_, request)| Guard::Pending(request.clone())),
        }
    }
}

/// The first branch on the way to `other` that is not on the way to `own`, unless one of the two
/// contains the other.
fn fork_towards<'a>(own: &str, other: &'a str) -> Option<&'a str> {
    let mut length = 0;
    for (ours, theirs) in own.split('/').zip(other.split('/')).skip(1) {
        length += 1 + theirs.len();
        if ours != theirs {
            return Some(&other[..length]);
        }
    }
    None
}

pub struct Situation<'a> {
    pub class: Option<Class>,
    pub record: Option<&'a Record>,
    pub guard: Guard,
    /// The server keeps state, and this attempt has replayed calls that its connection never saw.
    pub connection_is_behind: bool,
    /// A person has said that this call may be sent.
    pub consent: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Replay,
    Live,
    /// Decide again when other branches have moved on. If none can, this write was passed over.
    Wait(Value),
    InDoubt,
    /// It is new, and this earlier write was passed over.
    Changed(Value),
    StartOver,
}

pub fn decide(situation: Situation) -> Verdict {
    let state = situation.record.map(|record| record.state);
    let was_sent = situation
        .record
        .is_some_and(|record| record.write.is_some());
    let once_only = was_sent && situation.class == Some(Class::Write) && !situation.consent;
    let is_write = matches!(situation.class, Some(Class::Write | Class::RepeatableWrite));
    match state {
        Some(State::Done | State::Handled) => Verdict::Replay,
        // A write that the tool itself turned down may still have done part of its work.
        Some(State::Failed) if once_only => Verdict::Replay,
        _ if situation.connection_is_behind => Verdict::StartOver,
        _ if once_only => Verdict::InDoubt,
        _ if !is_write || was_sent || situation.consent => Verdict::Live,
        _ => match situation.guard {
            Guard::Clear => Verdict::Live,
            Guard::Pending(write) => Verdict::Wait(write),
            Guard::PassedOver(write) => Verdict::Changed(write),
        },
    }
}

#[cfg(test)]
#[path = "replay_properties.rs"]
mod properties;
