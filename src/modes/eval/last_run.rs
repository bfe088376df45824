//! Compares an eval with its last finished run, on the variants and rows that both have.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::report::Findings;
use super::statistics::{self, Comparison, mean};
use crate::data::digest::Digest;
use crate::data::error::Result;
use crate::modes::batch::Record;
use crate::run::Job;
use crate::store::{JobId, Store};

/// Where an unfinished eval's state has the findings of the run before.
const SET_ASIDE: &str = "last_run";

#[derive(Serialize, Deserialize)]
pub struct Change {
    /// How many rows both runs have. The scores are of these alone.
    pub rows: u64,
    pub score_then: f64,
    pub score_now: f64,
    #[serde(flatten)]
    pub comparison: Comparison,
}

pub async fn stored(eval: JobId, store: &Store) -> Result<Option<Findings>> {
    let state = store.state(eval).await?;
    Ok(Findings::deserialize(state.get(SET_ASIDE).unwrap_or(&state)).ok())
}

/// Makes the eval unfinished, and keeps `last` through any stop.
pub async fn set_aside(eval: &Job, last: Option<&Findings>) -> Result<()> {
    eval.save_state(&json!({ SET_ASIDE: last })).await
}

/// Rows that are alike are told apart by their order.
pub fn row_hashes(records: &[Record]) -> Vec<Digest> {
    let mut counts = HashMap::<Digest, u64>::new();
    let hash = |record: &Record| {
        let cells = Digest::of_content(&record.input);
        let count = counts.entry(cells).or_default();
        *count += 1;
        cells.and(&count.to_be_bytes())
    };
    records.iter().map(hash).collect()
}

pub fn compare(last: &Findings, findings: &mut Findings) {
    let places: HashMap<_, usize> = last.row_hashes.iter().zip(0..).collect();
    let rows = findings.row_hashes.iter().enumerate();
    let common = Vec::from_iter(rows.filter_map(|(now, hash)| Some((*places.get(hash)?, now))));
    if common.is_empty() || last.expect != findings.expect {
        return;
    }
    for (variant, scores) in findings.report.variants.iter_mut().zip(&findings.scores) {
        let mut earlier = last.report.variants.iter().zip(&last.scores);
        let Some((_, earlier)) = earlier.find(|(it, _)| it.vary == variant.vary) else {
            continue;
        };
        let pairs = common
            .iter()
            .map(|(then, now)| (earlier[*then], scores[*now]));
        let (then, now): (Vec<f64>, Vec<f64>) = pairs.unzip();
        variant.against_last_run = Some(Change {
            rows: common.len() as u64,
            score_then: mean(&then),
            score_now: mean(&now),
            comparison: statistics::compare(&then, &now),
        });
    }
}
