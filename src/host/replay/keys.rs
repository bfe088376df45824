//! The names of branches and effects.
//!
//! An effect has two. Its *identity* is what was asked, and no configuration changes it. Its *key*
//! names its row in the journal. A key is made with placeholders for configured values, so it also
//! finds a call that carries a rotated secret, and the records of stores that have no identities.

use std::collections::HashMap;

use crate::data::digest::Digest;
use crate::data::effect::{Hashes, Identity};
use crate::data::tool::Class;

/// Names one branch's effects and sub-branches, whatever order other branches run in.
#[derive(Default)]
pub struct Keys {
    /// The branch's name in the journal. Empty for the script's body.
    pub branch: String,
    /// Its name in keys and recordings.
    pub masked_branch: String,
    counts: HashMap<Digest, u32>,
    /// Sums of writes' keys. A sum does not depend on the order in which branches end.
    inherited_writes: u128,
    own_writes: u128,
}

/// An effect that is being asked for.
pub struct Request {
    pub branch: String,
    /// `None` for what no write can make stale: a model, a person, the clock.
    pub class: Option<Class>,
    pub identity: Identity,
    pub key: Digest,
    /// Its key if a read were a write, or a write a read, as before a hint was corrected.
    pub key_in_other_class: Option<Digest>,
    /// The sum of the writes before it.
    pub writes: Digest,
}

impl Keys {
    pub fn request(
        &mut self,
        hashes: Hashes,
        class: Option<Class>,
        server: Option<&str>,
    ) -> Request {
        let writes = Digest(self.writes().to_be_bytes());
        let plain = self.next_key(hashes.masked);
        let as_read = class.map(|_| self.next_key(hashes.masked.and(&writes.0)));
        let is_read = class == Some(Class::Read);
        let (key, key_in_other_class) = match as_read {
            Some(as_read) if is_read => (as_read, Some(plain)),
            _ => (plain, as_read),
        };
        let identity = Identity {
            content: hashes.content,
            occurrence: self.count(hashes.content.and(b"content")),
            server: server.map(str::to_owned),
            after_writes: is_read.then_some(writes),
            repeatable: class == Some(Class::RepeatableWrite),
            servers_down: Vec::new(),
        };
        Request {
            branch: self.branch.clone(),
            class,
            identity,
            key,
            key_in_other_class,
            writes,
        }
    }

    /// Makes the reads that follow differ from those without this write.
    pub fn note_write(&mut self, key: Digest) {
        self.own_writes = self.own_writes.wrapping_add(u128::from_be_bytes(key.0));
    }

    /// Undoes `note_write`, for a write that did not reach its server.
    pub fn forget_write(&mut self, key: Digest) {
        self.own_writes = self.own_writes.wrapping_sub(u128::from_be_bytes(key.0));
    }

    /// The keys of the sub-branch for one item of `parallel`.
    pub fn fork(&mut self, item: Hashes) -> Self {
        let part = |item: Digest, duplicate| format!("/{:.16}.{duplicate}", item.to_string());
        let plain = part(item.content, self.count(item.content.and(b"item")));
        let masked = part(item.masked, self.count(item.masked.and(b"branch")));
        Self {
            branch: format!("{}{plain}", self.branch),
            masked_branch: format!("{}{masked}", self.masked_branch),
            inherited_writes: self.writes(),
            ..Self::default()
        }
    }

    /// The keys of the sub-branch for what a server asks during a call.
    pub fn during(&self, call: Digest) -> Self {
        Self {
            branch: format!("{}/{call}", self.branch),
            masked_branch: format!("{}/{call}", self.masked_branch),
            ..Self::default()
        }
    }

    pub fn join(&mut self, child: &Self) {
        self.own_writes = self.own_writes.wrapping_add(child.own_writes);
    }

    fn writes(&self) -> u128 {
        self.inherited_writes.wrapping_add(self.own_writes)
    }

    fn next_key(&mut self, request: Digest) -> Digest {
        let occurrence = self.count(request).to_be_bytes();
        request.and(&[&occurrence, self.masked_branch.as_bytes()].concat())
    }

    fn count(&mut self, what: Digest) -> u32 {
        let count = self.counts.entry(what).or_default();
        *count += 1;
        *count
    }
}

/// The first branch on the way to `other` that is not on the way to `own`, unless one of the two
/// contains the other.
pub fn fork_towards<'a>(own: &str, other: &'a str) -> Option<&'a str> {
    let mut length = 0;
    for (ours, theirs) in own.split('/').zip(other.split('/')).skip(1) {
        length += 1 + theirs.len();
        if ours != theirs {
            return Some(&other[..length]);
        }
    }
    None
}
