//! What earlier attempts recorded, and which record belongs to which request.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::keys::{Keys, Request, fork_towards};
use super::writes::{Guard, Writes};
use crate::data::digest::Digest;
use crate::data::effect::{Identity, Record, State};
use crate::data::tool::Class;

/// A record's content, branch, occurrence and key.
type IndexEntry = (Digest, String, u32, Digest);

#[derive(Default)]
pub struct History {
    /// By key. A record that has been claimed leaves `None`, so that its key is not given out again.
    records: HashMap<Digest, Option<Record>>,
    /// The unclaimed records whose content is known.
    index: BTreeSet<IndexEntry>,
    /// Branches that have been named and have not ended.
    open: HashSet<String>,
    /// Set once waiting for another branch to claim its own reply has come to nothing.
    takes_any_reply: bool,
    pub writes: Writes,
    /// Each path with a digest that an earlier attempt left it with.
    pub files_written: HashSet<(String, Digest)>,
}

/// What only the caller knows of a request. The functions are called only if need be.
pub struct Claim<'a> {
    pub request: &'a Request,
    pub is_to_model: bool,
    pub holds_secret: &'a dyn Fn() -> bool,
    pub is_configured: &'a dyn Fn(&str) -> bool,
}

pub struct Claimed {
    /// The record's, since an effect keeps the key that it was first given.
    pub key: Digest,
    pub record: Option<Record>,
    /// What the record's identity is from now on, if that or its branch has changed.
    pub moved: Option<Identity>,
}

fn index_entry(key: Digest, record: &Record) -> Option<IndexEntry> {
    let identity = record.found_by()?;
    let branch = record.branch.clone();
    Some((identity.content, branch, identity.occurrence, key))
}

/// Where a request's record goes if its key is taken by another's.
fn next_key(key: Digest) -> Digest {
    key.and(b"taken")
}

impl History {
    /// Without `repeat_writes`, it does not matter which writes the last halt named.
    pub fn new(mut records: HashMap<Digest, Record>, repeat_writes: bool) -> Self {
        for record in records.values_mut() {
            record.named &= repeat_writes;
        }
        let index = records.iter();
        let written = records
            .values()
            .filter(|it| it.write.is_some())
            .flat_map(Record::files);
        let written = written
            .filter_map(|(path, digest)| Some((path.clone(), Digest::parse(digest.as_str()?)?)));
        Self {
            files_written: written.collect(),
            index: index
                .filter_map(|(key, record)| index_entry(*key, record))
                .collect(),
            writes: Writes::new(&records),
            records: records
                .into_iter()
                .map(|(key, record)| (key, Some(record)))
                .collect(),
            ..Self::default()
        }
    }

    pub fn open(&mut self, keys: &Keys) {
        if !self.records.is_empty() {
            // A record with no identity has its branch's masked name.
            self.open
                .extend([keys.branch.clone(), keys.masked_branch.clone()]);
        }
    }

    pub fn close(&mut self, keys: &Keys) {
        self.open.remove(&keys.branch);
        self.open.remove(&keys.masked_branch);
    }

    pub fn guard(&self, branch: &str) -> Guard {
        self.writes.guard(|other| self.may_come(branch, other))
    }

    /// Forgets the unclaimed writes to a file that is being replaced, and gives their keys. Replaying
    /// one of them later would leave the file without what it wrote.
    pub fn forget_writes_to(&mut self, path: &str) -> Vec<Digest> {
        let mut keys = Vec::new();
        for (key, slot) in &mut self.records {
            let is_to_it =
                |record: &mut Record| record.file_write().is_some_and(|(_, to)| to == path);
            if let Some(record) = slot.take_if(is_to_it) {
                index_entry(*key, &record).map(|entry| self.index.remove(&entry));
                self.writes.note_asked(*key);
                self.writes.settle(*key);
                keys.push(*key);
            }
        }
        keys
    }

    /// Call when all branches are waiting for each other.
    pub fn take_any_reply(&mut self) {
        self.takes_any_reply = true;
    }

    /// Gives the request its key and its record, and notes it in `keys` if it is a write. `None`
    /// means ask again later: another branch has a reply that fits, and may want it itself.
    pub fn claim(&mut self, claim: &Claim, keys: &mut Keys) -> Option<Claimed> {
        let request = claim.request;
        let mut found = self.find_own(claim);
        let in_other_class = match found {
            None => self.find_in_other_class(request),
            Some(_) => None,
        };
        found = found.or(in_other_class);
        if found.is_none() && claim.is_to_model {
            found = self.find_reply(request)?;
        }
        let key =
            found.unwrap_or_else(|| self.chain(request.key).last().map_or(request.key, next_key));
        let record = self.records.get_mut(&key).and_then(Option::take);
        if let Some(entry) = record.as_ref().and_then(|record| index_entry(key, record)) {
            self.index.remove(&entry);
        }
        self.writes.note_asked(key);
        if request.class != Some(Class::Write) {
            self.writes.settle(key);
        }

        // A finished call stays the read or write that it was, or the reads after it would be new.
        let mut identity = request.identity.clone();
        let finished = record.as_ref().filter(|record| {
            matches!(record.state, State::Done | State::Handled) && !record.met_outage()
        });
        match finished.map(|record| &record.identity) {
            Some(Some(earlier)) => {
                identity.after_writes = earlier.after_writes.and(Some(request.writes));
            }
            Some(None) if key != request.key && finished.is_some_and(|r| r.write.is_some()) => {
                identity.after_writes = None;
            }
            Some(None) if in_other_class.is_some() => {
                identity.after_writes = identity.after_writes.xor(Some(request.writes));
            }
            _ => {}
        }
        if request.class.is_some() && identity.after_writes.is_none() {
            keys.note_write(key);
        }
        let has_moved = finished.is_some_and(|record| {
            record.branch != request.branch || record.identity.as_ref() != Some(&identity)
        });
        let moved = has_moved.then_some(identity);
        Some(Claimed { key, record, moved })
    }

    fn find_own(&self, claim: &Claim) -> Option<Digest> {
        let request = claim.request;
        let by_key = |fits: &dyn Fn(&Record) -> bool| {
            let mut chain = self.chain(request.key);
            chain.find(|key| self.unclaimed(*key).is_some_and(fits))
        };
        let by_identity = |server_fits: &dyn Fn(Option<&str>) -> bool| {
            let find = |may_be_stale: bool| {
                let entries = self.with_content(request.identity.content, &request.branch);
                let own = entries.take_while(|(_, branch, ..)| *branch == request.branch);
                own.map(|(.., key)| *key).find(|key| {
                    let earlier = self.unclaimed(*key).and_then(Record::found_by);
                    earlier.is_some_and(|earlier| {
                        let is_stale = earlier.after_writes.is_some_and(|it| it != request.writes);
                        (may_be_stale || !is_stale) && server_fits(earlier.server.as_deref())
                    })
                })
            };
            // What was sent as a read and is now known to be a write must not be sent again.
            let is_write = request.class.is_some_and(|class| class != Class::Read);
            find(false).or_else(|| is_write.then(|| find(true))?)
        };
        let carried_rotated_secret = |record: &Record| {
            !self.may_come(&request.branch, &record.branch) && (claim.holds_secret)()
        };
        by_key(&|record| record.identity.is_none())
            .or_else(|| by_identity(&|server| server == request.identity.server.as_deref()))
            .or_else(|| by_key(&carried_rotated_secret))
            .or_else(|| by_identity(&|server| server.is_some_and(|it| !(claim.is_configured)(it))))
    }

    fn find_in_other_class(&self, request: &Request) -> Option<Digest> {
        let has_no_identity =
            |key: &Digest| self.unclaimed(*key).is_some_and(|r| r.identity.is_none());
        request.key_in_other_class.filter(has_no_identity)
    }

    /// A reply to the same request in any branch. The outer `None` means wait.
    fn find_reply(&self, request: &Request) -> Option<Option<Digest>> {
        let mut replies = self
            .with_content(request.identity.content, "")
            .filter(|(.., key)| {
                self.unclaimed(*key)
                    .is_some_and(|r| matches!(r.state, State::Done | State::Deferred))
            })
            .peekable();
        if replies.peek().is_none() {
            return Some(None);
        }
        let free = replies.find(|(_, branch, ..)| {
            self.takes_any_reply || !self.may_come(&request.branch, branch)
        });
        free.map(|(.., key)| Some(*key))
    }

    fn with_content(
        &self,
        content: Digest,
        from_branch: &str,
    ) -> impl Iterator<Item = &IndexEntry> {
        let start = (content, from_branch.to_owned(), 0, Digest::default());
        let entries = self.index.range(start..);
        entries.take_while(move |(other, ..)| *other == content)
    }

    /// The recorded keys that start from `key`.
    fn chain(&self, key: Digest) -> impl Iterator<Item = Digest> {
        let recorded = |key: Digest| self.records.contains_key(&key).then_some(key);
        std::iter::successors(recorded(key), move |key| recorded(next_key(*key)))
    }

    fn unclaimed(&self, key: Digest) -> Option<&Record> {
        self.records.get(&key)?.as_ref()
    }

    /// Whether `other` is, or is within, a branch that is running beside `own`.
    fn may_come(&self, own: &str, other: &str) -> bool {
        fork_towards(own, other).is_some_and(|branch| self.open.contains(branch))
    }
}
