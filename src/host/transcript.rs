//! A run's effects as its script asked for them: what `--record` saves and `test` plays back. It sits
//! above the journal, and knows nothing of servers or models, so that playing back needs neither. A
//! test's stubs answer in the same place.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::stubs::Stubs;
use crate::data::effect::{Effect, describe, excerpt, json_of, read_recorded};
use crate::data::error::{Error, Kind, Result};
use crate::data::secret;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub branch: String,
    pub request: Value,
    #[serde(flatten)]
    pub outcome: Recorded,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recorded {
    Result(Value),
    Error(Error),
}

/// By branch, in the order of asking.
type Exchanges = BTreeMap<String, Vec<Exchange>>;

#[derive(Default)]
pub struct Transcript {
    playing: bool,
    exchanges: Mutex<Exchanges>,
    /// Under `test --update`, what is left of the recording that this one replaces.
    earlier: Option<Mutex<Vec<Exchange>>>,
    stubs: Option<Arc<Stubs>>,
}

impl Transcript {
    pub(super) fn stubbed(stubs: Arc<Stubs>) -> Self {
        Self {
            stubs: Some(stubs),
            ..Self::default()
        }
    }

    pub fn updating(earlier: Vec<Exchange>) -> Self {
        Self {
            earlier: Some(Mutex::new(earlier)),
            ..Self::default()
        }
    }

    pub fn playing(exchanges: Vec<Exchange>) -> Self {
        let mut by_branch = Exchanges::new();
        for exchange in exchanges {
            let branch = by_branch.entry(exchange.branch.clone());
            branch.or_default().push(exchange);
        }
        Self {
            playing: true,
            exchanges: Mutex::new(by_branch),
            ..Self::default()
        }
    }

    pub(super) fn stubs(&self) -> Option<&Stubs> {
        self.stubs.as_deref()
    }

    pub(super) fn is_update(&self) -> bool {
        self.earlier.is_some()
    }

    /// What the recording that is being replaced has for `effect`, in that branch or else in any.
    pub(super) fn take_earlier(&self, branch: &str, effect: Effect) -> Option<Recorded> {
        let mut earlier = self.earlier.as_ref()?.lock();
        let mut request = json_of(&effect);
        secret::rewrite(&mut request, secret::for_recording);
        let alike = (0..earlier.len()).filter(|index| earlier[*index].request == request);
        let index = alike.min_by_key(|index| earlier[*index].branch != branch)?;
        Some(earlier.remove(index).outcome)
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
        if let Some(stubs) = &self.stubs {
            return match stubs.answer(effect).await {
                Some(result) => read_recorded(result?),
                None => live.await,
            };
        }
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
                outcome: Recorded::Error(Error::interrupted()),
            });
            exchanges.len() - 1
        };
        let result = live.await;
        if let Some(exchanges) = self.exchanges.lock().get_mut(branch) {
            exchanges[index].outcome = match &result {
                Ok(result) => Recorded::Result(json_of(result)),
                Err(error) => Recorded::Error(error.clone()),
            };
        }
        result
    }

    fn play(&self, branch: &str, request: &Value) -> Result<Value> {
        let mut all = self.exchanges.lock();
        let exchanges = all.entry(branch.to_owned()).or_default();
        if let Some(index) = exchanges
            .iter()
            .position(|exchange| secret::fits_recorded(&exchange.request, request))
        {
            return match exchanges.remove(index).outcome {
                Recorded::Result(result) => Ok(result),
                Recorded::Error(error) => Err(error),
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
        _ if secret::fits_recorded(recorded, now) => return None,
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
        let [recorded, now] = around_the_change(&recorded.to_string(), &now.to_string());
        Some(format!(
            "{path} differs\n  recorded: {recorded}\n  now:      {now}"
        ))
    })
}

/// A line of each text, from a little before the first character in which they differ.
pub fn around_the_change(a: &str, b: &str) -> [String; 2] {
    const BEFORE: usize = 60;
    const SHOWN: usize = 160;
    // Cutting first could leave half a secret.
    let texts = [a, b].map(secret::redact);
    let pairs = texts[0].chars().zip(texts[1].chars());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    let fits = texts.iter().all(|text| text.chars().count() <= SHOWN);
    let skipped = if fits {
        0
    } else {
        shared.saturating_sub(BEFORE)
    };
    texts.map(|text| {
        let rest = excerpt(&String::from_iter(text.chars().skip(skipped)), SHOWN);
        format!("{}{rest}", if skipped > 0 { "…" } else { "" })
    })
}
