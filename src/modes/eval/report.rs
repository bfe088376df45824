//! What an eval has found. It is stored as the eval's state, so it only gains fields.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::grid::Point;
use super::labels::{self, Label};
use super::last_run::Change;
use super::scoring::Scorer;
use super::statistics::{self, Comparison, mean};
use crate::data::digest::Digest;
use crate::data::error::Result;
use crate::data::message::{JsonMap, Usage};
use crate::modes::batch::{Collected, rows};
use crate::store::{JobId, Saving, Stopped, Store};
use crate::terminal::{describe_cost, describe_time, describe_usage, table};

#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub report: Report,
    pub expect: Option<String>,
    /// The rows' numbers, and for each variant their scores.
    pub rows: Vec<u64>,
    pub scores: Vec<Vec<f64>>,
    /// A hash of each row's cells, by which the next run finds it.
    #[serde(default)]
    pub row_hashes: Vec<Digest>,
    /// The hashes of the last files that `-o` has written, which it may replace.
    #[serde(default)]
    pub outputs: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub id: String,
    pub rows: u64,
    pub repeat: u32,
    pub variants: Vec<VariantReport>,
    #[serde(default)]
    pub paid: Paid,
}

/// What the variants' calls have cost together, with each call that they share counted once.
#[derive(Default, Serialize, Deserialize)]
pub struct Paid {
    pub tokens: u64,
    pub cost: Option<f64>,
    pub shared_calls: u64,
}

impl Paid {
    pub fn new(results: &[Collected], savings: &[Saving]) -> Self {
        let details = || {
            results
                .iter()
                .flat_map(|it| &it.records)
                .filter_map(|it| it.details)
        };
        Self {
            tokens: details().map(|it| it.tokens).sum(),
            cost: details().filter_map(|it| it.cost).reduce(|a, b| a + b),
            shared_calls: savings.iter().map(|it| it.calls).sum(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct VariantReport {
    pub name: String,
    pub vary: JsonMap,
    pub score: f64,
    pub interval: Option<[f64; 2]>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
    /// These four are sums over its repeats, as they would be had it run alone.
    pub failures: u64,
    pub tokens: u64,
    pub cost: Option<f64>,
    pub seconds: f64,
    /// One for each repeat.
    pub batches: Vec<String>,
    pub against_first: Option<Comparison>,
    pub against_last_run: Option<Change>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
}

impl Findings {
    /// `None` until the eval is done.
    pub async fn stored(eval: JobId, store: &Store) -> Result<Option<Self>> {
        Ok(serde_json::from_value(store.state(eval).await?).ok())
    }
}

impl VariantReport {
    /// Also gives each row's score, as the mean of its repeats.
    pub fn new(
        name: String,
        point: &Point,
        repeats: &[Collected],
        saving: Saving,
        scorer: &Scorer,
    ) -> Result<(Self, Vec<f64>)> {
        let mut scores = vec![0.0; repeats[0].records.len()];
        let mut metrics = BTreeMap::<String, f64>::new();
        let records = || {
            repeats
                .iter()
                .flat_map(|repeat| repeat.records.iter().enumerate())
        };
        for (row, record) in records() {
            let score = scorer.score(record)?;
            scores[row] += score.overall;
            for (name, value) in score.metrics {
                *metrics.entry(name).or_default() += value;
            }
        }
        metrics
            .values_mut()
            .for_each(|sum| *sum /= (scores.len() * repeats.len()) as f64);
        scores
            .iter_mut()
            .for_each(|sum| *sum /= repeats.len() as f64);
        let details = || records().filter_map(|(_, record)| record.details);
        let report = Self {
            name,
            vary: point.0.clone(),
            score: mean(&scores),
            interval: statistics::interval(&scores),
            metrics,
            failures: records()
                .filter(|(_, record)| record.error.is_some())
                .count() as u64,
            tokens: saving.tokens + details().map(|it| it.tokens).sum::<u64>(),
            cost: details()
                .filter_map(|it| it.cost)
                .chain(saving.cost)
                .reduce(|a, b| a + b),
            seconds: (saving.milliseconds + details().map(|it| it.milliseconds).sum::<i64>())
                as f64
                / 1000.0,
            batches: repeats
                .iter()
                .map(|repeat| Stopped::Batch(repeat.batch).to_string())
                .collect(),
            against_first: None,
            against_last_run: None,
            labels: labels::of(repeats, scorer)?,
        };
        Ok((report, scores))
    }

    pub fn verdict(&self) -> Option<String> {
        self.against_first.as_ref().map(Comparison::to_string)
    }
}

impl Report {
    fn write_last_run(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let compared = Vec::from_iter(
            (self.variants.iter()).filter_map(|it| Some((&it.name, it.against_last_run.as_ref()?))),
        );
        if compared.is_empty() {
            return Ok(());
        } else if compared
            .iter()
            .all(|(_, it)| it.comparison.won + it.comparison.lost == 0)
        {
            return writeln!(f, "\nNo row has changed its score since the last run.");
        }
        let lines = compared.into_iter().map(|(name, change)| {
            [
                name.clone(),
                change.rows.to_string(),
                format!("{:.3}", change.score_then),
                format!("{:.3}", change.score_now),
                change.comparison.to_string(),
            ]
        });
        write!(
            f,
            "\n{}",
            table(
                ["VARIANT", "ROWS", "THEN", "NOW", "AGAINST THE LAST RUN"],
                lines
            )
        )
    }

    /// Those of the best variant, or of the first among equals.
    fn write_labels(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let best = self
            .variants
            .iter()
            .min_by(|a, b| b.score.total_cmp(&a.score));
        let Some(best) = best.filter(|best| !best.labels.is_empty()) else {
            return Ok(());
        };
        writeln!(f, "\nBy label, for {}:", best.name)?;
        f.write_str(&labels::describe(&best.labels))
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lines = self.variants.iter().map(|variant| {
            [
                variant.name.clone(),
                format!("{:.3}", variant.score),
                variant
                    .interval
                    .map_or("-".into(), |[low, high]| format!("{low:.3} to {high:.3}")),
                variant.failures.to_string(),
                HumanCount(variant.tokens).to_string(),
                variant.cost.map_or("-".into(), describe_cost),
                describe_time(Duration::from_secs_f64(variant.seconds.max(0.0))),
                variant.verdict().unwrap_or_default(),
            ]
        });
        let last = if self.variants.len() > 1 {
            "AGAINST THE FIRST"
        } else {
            ""
        };
        f.write_str(&table(
            [
                "VARIANT",
                "SCORE",
                "95% INTERVAL",
                "FAILURES",
                "TOKENS",
                "COST",
                "TIME",
                last,
            ],
            lines,
        ))?;
        for variant in self
            .variants
            .iter()
            .filter(|variant| !variant.metrics.is_empty())
        {
            let metrics = variant
                .metrics
                .iter()
                .map(|(name, mean)| format!("{name} {mean:.3}"));
            writeln!(
                f,
                "{}: {}",
                variant.name,
                Vec::from_iter(metrics).join(", ")
            )?;
        }
        if self.paid.shared_calls > 0 {
            let Paid {
                tokens,
                cost,
                shared_calls,
            } = self.paid;
            let paid = describe_usage(Usage {
                prompt_tokens: tokens,
                cost,
                ..Usage::default()
            });
            let calls = HumanCount(shared_calls);
            writeln!(
                f,
                "Each line is as if it had run alone. With shared model calls ({calls}), all of them took {paid}."
            )?;
        }
        self.write_last_run(f)?;
        self.write_labels(f)?;
        let times = if self.repeat > 1 {
            format!(", {} times each", self.repeat)
        } else {
            String::new()
        };
        writeln!(
            f,
            "\n{}{times}. `mcp-run view {}` shows them.",
            rows(self.rows),
            self.id
        )
    }
}
