//! A run's effects as its script asked for them: what `--record` saves and `test` plays back. It sits
//! above the journal, and knows nothing of servers or models, so that playing back needs neither.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::effect::{Effect, describe, excerpt, json_of, read_recorded};
use crate::data::error::{Error, Kind, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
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

pub struct Transcript {
    playing: bool,
    /// By branch, in the order of asking.
    exchanges: Mutex<BTreeMap<String, Vec<Exchange>>>,
}

impl Transcript {
    pub fn empty() -> Self {
        Self {
            playing: false,
            exchanges: Mutex::default(),
        }
    }

    pub fn playing(exchanges: Vec<Exchange>) -> Self {
        let mut by_branch = BTreeMap::<_, Vec<_>>::new();
        for exchange in exchanges {
            by_branch
                .entry(exchange.branch.clone())
                .or_default()
                .push(exchange);
        }
        Self {
            playing: true,
            exchanges: Mutex::new(by_branch),
        }
    }

    /// What was recorded, or what was not played.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.exchanges.lock().values().flatten().cloned().collect()
    }

    /// The result that was recorded for `effect`, or else `live`'s, which is recorded.
    pub(super) async fn exchange<T: Serialize + DeserializeOwned>(
        &self,
        branch: &str,
        effect: Effect<'_>,
        live: impl Future<Output = Result<T>> + Unpin,
    ) -> Result<T> {
        let request = json_of(&effect);
        if self.playing {
            return read_recorded(self.play(branch, &request)?);
        }
        let index = {
            let mut all = self.exchanges.lock();
            let exchanges = all.entry(branch.to_owned()).or_default();
            exchanges.push(Exchange {
                branch: branch.to_owned(),
                request,
                outcome: Outcome::Error(Error::interrupted()),
            });
            exchanges.len() - 1
        };
        let result = live.await;
        if let Some(exchanges) = self.exchanges.lock().get_mut(branch) {
            exchanges[index].outcome = match &result {
                Ok(result) => Outcome::Result(json_of(result)),
                Err(error) => Outcome::Error(error.clone()),
            };
        }
        result
    }

    fn play(&self, branch: &str, request: &Value) -> Result<Value> {
        let mut all = self.exchanges.lock();
        let exchanges = all.entry(branch.to_owned()).or_default();
        if let Some(index) = exchanges
            .iter()
            .position(|exchange| exchange.request == *request)
        {
            return match exchanges.remove(index).outcome {
                Outcome::Result(result) => Ok(result),
                Outcome::Error(error) => Err(error),
            };
        }
        // A changed item of `parallel` renames its branch, so the nearest exchange may be in another.
        let candidates = || all[branch].iter().chain(all.values().flatten());
        let nearest = candidates().find(|exchange| exchange.request["effect"] == request["effect"]);
        let why = match nearest.or(all[branch].first()) {
            Some(exchange) => difference("request", &exchange.request, request)
                .unwrap_or_else(|| "it was recorded for another item of `parallel`".into()),
            None => "the recording has no more effects".into(),
        };
        // A halt, so that the script cannot catch it.
        let message = format!("{} is not in the recording: {why}", describe(request));
        Err(Error::new(Kind::Halted, message))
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
