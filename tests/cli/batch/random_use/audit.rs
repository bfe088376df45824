//! What the server received, against what the user was told. It knows nothing of the store.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::plans::Plans;
use crate::support::Ran;

/// Each row sends this many writes, known as `ID.1`, `ID.2` and so on.
pub const WRITES: usize = 3;
/// What the user gives as the result of a write that did arrive.
pub const ANSWER: &str = r#"{"receipt":"checked by hand"}"#;

#[derive(Default)]
pub struct Audit {
    /// The log's lines so far.
    calls: usize,
    /// For each call, all the receipts that the server gave for it.
    receipts: HashMap<String, Vec<Value>>,
    /// Writes that a message has named since they last arrived.
    named: HashSet<String>,
    /// Writes of rows that a warning has said would go again.
    announced: HashSet<String>,
    /// By output and row, a finished value.
    finished: HashMap<(String, String), Value>,
    /// The user has given another output with no `--name`, so any row may be announced.
    pub has_changed_output: bool,
    /// Rows that were edited with no `--key`, and so may be announced.
    pub edited: HashSet<String>,
    /// Set if the user always plans.
    pub plans: Option<Plans>,
}

pub fn writes_of(id: &str) -> impl Iterator<Item = String> {
    (1..=WRITES).map(move |write| format!("{id}.{write}"))
}

pub fn writes_named_in(text: &str) -> impl Iterator<Item = &str> {
    let named = text.split(r#""what":""#).skip(1);
    named.filter_map(|rest| Some(rest.split_once('"')?.0))
}

/// The numbers in "the writes of rows 1-3, 7 will be sent again".
fn announced_rows(warning: &str) -> Vec<usize> {
    let list = warning
        .split_once("the writes of row")
        .filter(|_| warning.contains("be sent again"));
    let words = list.map_or("", |(_, list)| list).split([' ', ',']).skip(1);
    let ranges = words.filter(|word| !word.is_empty()).map_while(|word| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        Some(first.parse().ok()?..=last.parse().ok()?)
    });
    ranges.flatten().collect()
}

impl Audit {
    pub fn has_arrived(&self, write: &str) -> bool {
        self.receipts.contains_key(write)
    }

    pub fn was_deleted(&self, write: &str) -> bool {
        self.plans
            .as_ref()
            .is_some_and(|plans| plans.deleted.contains(write))
    }

    /// `ids` are the input's rows when the command began.
    pub fn check_command(&mut self, args: &[String], ran: &Ran, ids: &[String], log: &[Value]) {
        let has = |flag| args.iter().any(|arg| arg == flag);
        for number in ran.stderr.lines().flat_map(announced_rows) {
            let id = &ids[number - 1];
            if self.has_changed_output || self.edited.contains(id) {
                self.announced.extend(writes_of(id));
            }
        }
        if has("--fresh") {
            self.announced.extend(self.receipts.keys().cloned());
            self.forget_values(None);
        }
        for call in &log[self.calls..] {
            let what = call["arguments"]["what"].as_str().unwrap();
            if call["tool"] == "send" {
                let was_named = self.named.remove(what) && has("--repeat-writes");
                if let Some(plans) = self.plans.as_ref().filter(|_| !was_named) {
                    plans.check_arrival(&call["arguments"]);
                }
                let is_allowed =
                    was_named || self.announced.remove(what) || !self.has_arrived(what);
                assert!(
                    is_allowed,
                    "the write {what} arrived again, and nothing had said that it would"
                );
                self.forget_values(what.split('.').next());
            }
            let receipts = self.receipts.entry(what.to_owned()).or_default();
            receipts.push(call["arguments"]["receipt"].clone());
        }
        self.calls = log.len();
        let said = [&ran.stdout, &ran.stderr].map(|text| writes_named_in(text));
        self.named
            .extend(said.into_iter().flatten().map(str::to_owned));
    }

    /// Call when the user has asked for other values, of one row or of all.
    pub fn forget_values(&mut self, id: Option<&str>) {
        self.finished
            .retain(|(_, row), _| id.is_some_and(|id| id != row));
    }

    /// A value is the receipts of the row's read and its writes, as the server gave them.
    pub fn check_output(&mut self, output: &str, records: &[Value]) {
        for record in records.iter().filter(|record| record["error"].is_null()) {
            let (id, value) = (record["input"]["id"].as_str().unwrap(), &record["value"]);
            let calls = std::iter::once(id.to_owned()).chain(writes_of(id));
            for (index, call) in calls.enumerate() {
                if value[index] == "refused" && self.was_deleted(&call) {
                    continue;
                }
                let given = self.receipts.get(&call);
                let given =
                    given.unwrap_or_else(|| panic!("{record} is done, and {call} never arrived"));
                let is_answer = value[index] == "checked by hand";
                assert!(
                    is_answer || given.contains(&value[index]),
                    "the server never said {record}"
                );
            }
            let earlier = self
                .finished
                .insert((output.to_owned(), id.to_owned()), value.clone());
            assert!(
                earlier.as_ref().is_none_or(|earlier| earlier == value),
                "{earlier:?} became {record}"
            );
        }
    }
}
