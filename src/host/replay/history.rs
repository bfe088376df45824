//! What earlier attempts recorded, and which record belongs to which effect.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::trail::{Asked, fork_towards};
use super::writes::{Guard, Standing, Unsettled, Writes};
use crate::data::digest::Digest;
use crate::data::effect::{State, describe};
use crate::data::error::Stop;
use crate::data::record::{Choice, FileUse, Record, Records};
use crate::data::tool::Class;

/// A record's content, branch, occurrence and key.
type IndexEntry = (Digest, String, u32, Digest);

/// What the command wants of this attempt.
#[derive(Clone, Copy, Default)]
pub struct Intent {
    pub repeats_writes: bool,
    /// `--repeat-writes` was given for this run alone, and not for its whole batch.
    pub may_overrule_refusal: bool,
    pub has_answer: bool,
    pub is_row: bool,
}

#[derive(Default)]
pub struct History {
    /// By key. A record that has been claimed leaves `None`, so that its key is not given out again.
    records: HashMap<Digest, Option<Box<Record>>>,
    /// The unclaimed records.
    index: BTreeSet<IndexEntry>,
    /// By path, the keys of the recorded changes to each file.
    file_changes: HashMap<String, Vec<Digest>>,
    /// Branches that have been named and have not ended.
    open: HashSet<String>,
    /// Counts the events that can end a branch's wait for others.
    moves: u64,
    /// Set once waiting for another branch to claim its own reply has come to nothing.
    takes_any_reply: bool,
    /// The value of `moves` when every branch waited for another, and none for a reply.
    stuck_at: Option<u64>,
    /// The writes that `--repeat-writes` covers.
    consented: HashSet<Digest>,
    /// What has been said in the inbox, by the effect's key.
    decisions: HashMap<Digest, (Choice, String)>,
    pub writes: Writes,
    /// The run must take the path that it took before, since an answer waits at its end.
    pub keeps_its_path: bool,
    /// The last attempt only paused for a Batch API.
    pub was_paused: bool,
    /// A read of a file that has changed is made again.
    pub rereads_files: bool,
    /// The user takes back the refusal that the last attempt ended on.
    pub overrules_refusal: bool,
}

fn index_entries(key: Digest, record: &Record) -> impl Iterator<Item = IndexEntry> {
    record.identity.iter().flat_map(move |identity| {
        let hashes = std::iter::once(identity.content).chain(identity.redacted);
        hashes.map(move |hash| (hash, record.branch.clone(), identity.occurrence, key))
    })
}

impl History {
    pub fn new(records: Records, intent: Intent) -> Self {
        let was_refused = records.stop == Some(Stop::Refusal);
        let consents = intent.repeats_writes && (intent.may_overrule_refusal || !was_refused);
        let consented = HashSet::from_iter(records.listed_writes.into_iter().filter(|_| consents));
        let answers_a_halt =
            intent.has_answer || !consented.is_empty() || !records.decisions.is_empty();
        let decisions = records.decisions.into_iter();
        let was_paused = records.stop == Some(Stop::Deferred);
        let has_slept = records.stop == Some(Stop::Asleep);
        let mut history = Self {
            writes: Writes::new(&records.by_key, &consented),
            consented,
            decisions: decisions.map(|it| (it.key, (it.choice, it.text))).collect(),
            keeps_its_path: answers_a_halt || was_paused || has_slept,
            was_paused,
            // A single run that was stopped midway goes on with the text that it read.
            rereads_files: !answers_a_halt && !has_slept && (intent.is_row || records.has_ended),
            overrules_refusal: was_refused,
            ..Self::default()
        };
        for (key, mut record) in records.by_key {
            record.is_approved |= history.has_decision(key, Choice::Approve);
            history.index.extend(index_entries(key, &record));
            for file in &record.files {
                if file.kind.changes() && file.kind != FileUse::Indirect {
                    let changes = history.file_changes.entry(file.path.clone());
                    changes.or_default().push(key);
                }
            }
            history.records.insert(key, Some(record.into()));
        }
        history
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn has_consent(&self, key: Digest) -> bool {
        self.consented.contains(&key)
    }

    /// Whether the user has said that an earlier write to this file may be made again.
    pub fn may_overwrite(&self, path: &str) -> bool {
        let mut keys = self.file_changes.get(path).into_iter().flatten();
        !self.consented.is_empty() && keys.any(|key| self.has_consent(*key))
    }

    /// All that a halt about a write must list. One about a file lists the run's other files that
    /// have changed too, so that one answer settles them.
    pub fn writes_to_list(&self) -> BTreeMap<Digest, Unsettled> {
        let mut listed = self.writes.to_list();
        let standing = Standing::Outdated;
        if listed.values().any(|write| write.standing == standing) {
            listed.extend(self.records.iter().filter_map(|(key, record)| {
                let record = record
                    .as_ref()
                    .filter(|it| it.has_changed_file && it.replaces_file())?;
                let call = describe(record.write.as_ref()?);
                Some((*key, Unsettled { call, standing }))
            }));
        }
        listed
    }

    pub fn has_decision(&self, key: Digest, choice: Choice) -> bool {
        self.decisions
            .get(&key)
            .is_some_and(|made| made.0 == choice)
    }

    /// The text that was given with that choice, if it was made.
    pub fn take_decision(&mut self, key: Digest, choice: Choice) -> Option<String> {
        let made = self
            .has_decision(key, choice)
            .then(|| self.decisions.remove(&key));
        made.flatten().map(|(_, text)| text)
    }

    pub fn open(&mut self, branch: &str) {
        if !self.is_empty() {
            self.open.insert(branch.to_owned());
        }
    }

    pub fn close(&mut self, branch: &str) {
        self.moves += u64::from(self.open.remove(branch));
    }

    pub fn moves(&self) -> u64 {
        self.moves
    }

    /// Call when every branch waits for another. Model calls give up waiting first, and then writes.
    pub fn break_standstill(&mut self) {
        self.moves += 1;
        if std::mem::replace(&mut self.takes_any_reply, true) {
            self.stuck_at = Some(self.moves);
        }
    }

    /// Whether an earlier write stands in the way of a new one in `branch`.
    pub fn guard(&self, branch: &str, replaces_file: bool) -> Guard {
        match (self.writes).guard(replaces_file, |other| self.may_come(branch, other)) {
            Guard::Pending(doubt) if self.stuck_at == Some(self.moves) => Guard::Blocked(doubt),
            guard => guard,
        }
    }

    /// Forgets the unclaimed changes to a file that has been replaced, and gives their keys. Replaying
    /// one of them would leave the file without what it wrote.
    pub fn forget_changes_to(&mut self, path: &str) -> Vec<Digest> {
        let mut keys = self.file_changes.remove(path).unwrap_or_default();
        keys.retain(|key| self.take(*key).is_some());
        keys.iter().for_each(|key| self.writes.settle(*key));
        keys
    }

    /// Gives the effect its key and its record. `None` means ask again later: another branch has a
    /// reply that fits, and may want it itself. An effect that cannot wait leaves that reply alone.
    pub fn claim(
        &mut self,
        asked: &Asked,
        can_wait: bool,
    ) -> Option<(Digest, Option<Box<Record>>)> {
        let identity = &asked.identity;
        let in_branch = |hash: Digest| {
            let mut alike = self.in_branch(hash, &asked.branch);
            alike.find_map(|(key, record)| {
                (record.identity.as_ref()?.server == identity.server).then_some(key)
            })
        };
        let mut found = in_branch(identity.content).or_else(|| in_branch(identity.redacted?));
        if found.is_none() && asked.traits.is_paid {
            found = self
                .reply_in_any_branch(asked)
                .or((!can_wait).then_some(None))?;
        }
        let key = found.unwrap_or_else(|| self.key_for(asked));
        let record = self.take(key);
        if asked.traits.class != Some(Class::Write) {
            self.writes.settle(key);
        }
        Some((key, record))
    }

    /// The unclaimed records of that content in a branch, in the order in which they were asked for.
    pub fn in_branch<'a>(
        &'a self,
        content: Digest,
        branch: &'a str,
    ) -> impl Iterator<Item = (Digest, &'a Record)> {
        let entries = self.with_content(content, branch);
        entries.take_while(move |(_, record)| record.branch == branch)
    }

    pub fn unclaimed(&self, key: Digest) -> Option<&Record> {
        self.records.get(&key)?.as_deref()
    }

    /// The repeatable writes to servers that the script no longer makes. Another may have taken the
    /// place of one, so it must be sent again if the script comes back to it.
    pub fn abandoned_writes(&self) -> impl Iterator<Item = Digest> {
        self.records.iter().filter_map(|(key, record)| {
            let record = record
                .as_ref()
                .filter(|it| it.was_sent() && !it.replaces_file())?;
            record.identity.as_ref()?.repeatable.then_some(*key)
        })
    }

    /// How many deferred calls from `since` on have an answer that this attempt has not come to.
    pub fn unread_answers(&self, since: i64) -> usize {
        let unclaimed = self.records.values().flatten();
        let answered = unclaimed.filter(|it| it.state == State::Deferred && !it.is_submitted);
        answered.filter(|record| record.started >= since).count()
    }

    fn take(&mut self, key: Digest) -> Option<Box<Record>> {
        let record = self.records.get_mut(&key).and_then(Option::take);
        for entry in record.iter().flat_map(|record| index_entries(key, record)) {
            self.index.remove(&entry);
        }
        let is_cleared = self.writes.note_asked(key);
        self.moves += u64::from(is_cleared || record.is_some());
        record
    }

    /// The effect's own key, unless that belongs to a record which has since moved to another effect.
    fn key_for(&self, asked: &Asked) -> Digest {
        let is_taken =
            |slot: &Option<Box<Record>>| slot.as_ref().is_none_or(|it| it.identity.is_some());
        let mut key = asked.key;
        while self.records.get(&key).is_some_and(is_taken) {
            key = key.and(b"taken");
        }
        key
    }

    /// The outer `None` means wait.
    fn reply_in_any_branch(&self, asked: &Asked) -> Option<Option<Digest>> {
        let mut replies = self
            .with_content(asked.identity.content, "")
            .filter(|(_, record)| matches!(record.state, State::Done | State::Deferred))
            .peekable();
        if replies.peek().is_none() {
            return Some(None);
        }
        let free = replies
            .find(|(_, it)| self.takes_any_reply || !self.may_come(&asked.branch, &it.branch));
        free.map(|(key, _)| Some(key))
    }

    fn with_content<'a>(
        &'a self,
        content: Digest,
        from_branch: &str,
    ) -> impl Iterator<Item = (Digest, &'a Record)> + use<'a> {
        let start = (content, from_branch.to_owned(), 0, Digest::default());
        let entries = self.index.range(start..);
        let alike = entries.take_while(move |(other, ..)| *other == content);
        alike.filter_map(|(.., key)| Some((*key, self.unclaimed(*key)?)))
    }

    /// Whether `other` is, or is within, a branch that is running beside `own`.
    fn may_come(&self, own: &str, other: &str) -> bool {
        fork_towards(own, other).is_some_and(|branch| self.open.contains(branch))
    }
}
