//! Which config file and servers a batch's rows ran with. They are no part of a row's identity, so
//! the user is told when results from others are reused.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::data::digest::Digest;
use crate::data::effect::timestamp;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Configuration {
    file: Option<String>,
    /// By name, a hash of each server's command, URL and `env`.
    servers: BTreeMap<String, Digest>,
}

impl Configuration {
    pub fn of(config: &Config) -> Self {
        let file = config
            .path
            .as_ref()
            .and_then(|path| path.canonicalize().ok());
        let servers = config.servers.iter();
        Self {
            file: file.map(|path| path.to_string_lossy().into_owned()),
            servers: servers
                .map(|server| (server.name.clone(), server.fingerprint()))
                .collect(),
        }
    }

    /// A file that has moved with its folder is the same one.
    fn has_file_of(&self, earlier: &Self) -> bool {
        let files = earlier.file.as_ref().zip(self.file.as_ref());
        let has_moved = files.is_some_and(|(old, new)| {
            let (old, new) = (Path::new(old), Path::new(new));
            old.file_name() == new.file_name() && old.canonicalize().ok().is_none_or(|to| to == new)
        });
        has_moved || self.file == earlier.file
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// Each with the time from which it was in use, the latest last.
    periods: Vec<(i64, Configuration)>,
}

#[derive(Default)]
pub struct Differences {
    /// When results came from elsewhere than they would now, and from which server if not from all.
    pub sources: Vec<(Range<i64>, Option<String>)>,
    pub descriptions: BTreeSet<String>,
}

impl History {
    pub fn differences(&self, now: &Configuration) -> Differences {
        let mut found = Differences::default();
        let ends = self.periods.iter().skip(1).map(|(since, _)| *since);
        for ((since, then), end) in self.periods.iter().zip(ends.chain([i64::MAX])) {
            if !now.has_file_of(then) {
                found.sources.push((*since..end, None));
                found.descriptions.insert(match &then.file {
                    Some(file) => format!("the config file {file}"),
                    None => "no config file".to_owned(),
                });
                continue;
            }
            for (name, hash) in &then.servers {
                // A server that has only been renamed is the same one.
                if !now.servers.values().any(|other| other == hash) {
                    found.sources.push((*since..end, Some(name.clone())));
                    let what = format!("another command, URL or env for the server {name}");
                    found.descriptions.insert(what);
                }
            }
        }
        found
    }

    /// Gives whether it differs from that of the attempt before.
    pub fn add(&mut self, now: &Configuration) -> bool {
        let is_change = self.periods.last().is_none_or(|(_, last)| last != now);
        if is_change {
            self.periods.push((timestamp(), now.clone()));
        }
        is_change
    }

    /// Counts all results so far as made with `now`.
    pub fn accept(&mut self, now: &Configuration) {
        self.periods = vec![(0, now.clone())];
    }
}
