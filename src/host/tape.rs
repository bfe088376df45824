//! A run's effects as its script asked for them, being recorded or played back. It sits above the
//! journal, and knows nothing of servers or models, so that playing back needs neither.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Branch;
use super::perform::read;
use crate::data::effect::{Effect, describe, excerpt, json_of};
use crate::data::error::{Error, Kind, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Take {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub branch: String,
    pub request: Value,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Result(Value),
    Error(Error),
}

pub struct Tape {
    playing: bool,
    /// By branch, in the order of asking.
    takes: Mutex<BTreeMap<String, Vec<Take>>>,
}

/// What the tape has to say about one effect.
pub(super) enum Cue<'a> {
    Off,
    Recorded(Result<Value>),
    Recording {
        tape: &'a Tape,
        branch: &'a str,
        index: usize,
    },
}

impl Tape {
    pub fn blank() -> Self {
        Self {
            playing: false,
            takes: Mutex::default(),
        }
    }

    pub fn playing(takes: Vec<Take>) -> Self {
        let mut by_branch = BTreeMap::<_, Vec<_>>::new();
        for take in takes {
            by_branch.entry(take.branch.clone()).or_default().push(take);
        }
        Self {
            playing: true,
            takes: Mutex::new(by_branch),
        }
    }

    /// What was recorded, or what was not played.
    pub fn takes(&self) -> Vec<Take> {
        self.takes.lock().values().flatten().cloned().collect()
    }

    fn play(&self, branch: &str, request: &Value) -> Result<Value> {
        let mut all = self.takes.lock();
        let takes = all.entry(branch.to_owned()).or_default();
        if let Some(index) = takes.iter().position(|take| take.request == *request) {
            return match takes.remove(index).outcome {
                Outcome::Result(result) => Ok(result),
                Outcome::Error(error) => Err(error),
            };
        }
        // A changed item of `parallel` renames its branch, so the nearest take may be in another.
        let candidates = || all[branch].iter().chain(all.values().flatten());
        let nearest = candidates().find(|take| take.request["effect"] == request["effect"]);
        let why = match nearest.or(all[branch].first()) {
            Some(take) => difference("request", &take.request, request)
                .unwrap_or_else(|| "it was recorded for another item of `parallel`".into()),
            None => "the recording has no more effects".into(),
        };
        // A halt, so that the script cannot catch it.
        let message = format!("{} is not in the recording: {why}", describe(request));
        Err(Error::new(Kind::Halted, message))
    }
}

impl Branch {
    pub(super) fn cue(&self, effect: Effect) -> Cue<'_> {
        let Some(tape) = &self.attempt.tape else {
            return Cue::Off;
        };
        let (branch, request) = (&self.line.name, json_of(&effect));
        if tape.playing {
            return Cue::Recorded(tape.play(branch, &request));
        }
        let mut all = tape.takes.lock();
        let takes = all.entry(branch.clone()).or_default();
        let outcome = Outcome::Error(Error::interrupted());
        takes.push(Take {
            branch: branch.clone(),
            request,
            outcome,
        });
        Cue::Recording {
            tape,
            branch,
            index: takes.len() - 1,
        }
    }
}

impl Cue<'_> {
    /// The recorded result, or else `live`'s.
    pub async fn or<T: Serialize + DeserializeOwned>(
        self,
        live: impl Future<Output = Result<T>> + Unpin,
    ) -> Result<T> {
        if let Self::Recorded(recorded) = self {
            return read(recorded?);
        }
        let result = live.await;
        if let Self::Recording {
            tape,
            branch,
            index,
        } = self
            && let Some(takes) = tape.takes.lock().get_mut(branch)
        {
            takes[index].outcome = match &result {
                Ok(result) => Outcome::Result(json_of(result)),
                Err(error) => Outcome::Error(error.clone()),
            };
        }
        result
    }
}

/// The first field, under `path`, in which `now` is not as `recorded`.
pub fn difference(path: &str, recorded: &Value, now: &Value) -> Option<String> {
    let inner = match (recorded, now) {
        _ if recorded == now => return None,
        (Value::Object(a), Value::Object(b)) => a
            .keys()
            .chain(b.keys())
            .find_map(|key| difference(&format!("{path}.{key}"), &recorded[key], &now[key])),
        (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len())).find_map(|index| {
            difference(&format!("{path}[{index}]"), &recorded[index], &now[index])
        }),
        _ => None,
    };
    inner.or_else(|| {
        let (recorded, now) = (recorded.to_string(), now.to_string());
        let shared = recorded
            .chars()
            .zip(now.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let skipped = shared.saturating_sub(60);
        let near_the_change = |text: &str| {
            let rest: String = text.chars().skip(skipped).collect();
            format!(
                "{}{}",
                if skipped > 0 { "…" } else { "" },
                excerpt(&rest, 160)
            )
        };
        let (recorded, now) = (near_the_change(&recorded), near_the_change(&now));
        Some(format!(
            "{path} differs\n  recorded: {recorded}\n  now:      {now}"
        ))
    })
}
