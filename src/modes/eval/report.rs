//! What an eval has found. It is stored as the eval's state, so it only gains fields.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::grid::Point;
use super::scoring::Scorer;
use super::statistics::{self, Comparison, mean};
use crate::data::error::Result;
use crate::data::message::JsonMap;
use crate::modes::batch::{Collected, rows};
use crate::store::{JobId, Stopped, Store};
use crate::terminal::{describe_cost, describe_time, table};

#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub report: Report,
    pub expect: Option<String>,
    /// The rows' numbers, and for each variant their scores.
    pub rows: Vec<u64>,
    pub scores: Vec<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub id: String,
    pub rows: u64,
    pub repeat: u32,
    pub variants: Vec<VariantReport>,
}

#[derive(Serialize, Deserialize)]
pub struct VariantReport {
    pub name: String,
    pub vary: JsonMap,
    pub score: f64,
    pub interval: Option<[f64; 2]>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
    /// These four are sums over its repeats.
    pub failures: u64,
    pub tokens: u64,
    pub cost: Option<f64>,
    pub seconds: f64,
    /// One for each repeat.
    pub batches: Vec<String>,
    pub against_first: Option<Comparison>,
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
            tokens: details().map(|it| it.tokens).sum(),
            cost: details().filter_map(|it| it.cost).reduce(|a, b| a + b),
            seconds: details().map(|it| it.milliseconds).sum::<i64>() as f64 / 1000.0,
            batches: repeats
                .iter()
                .map(|repeat| Stopped::Batch(repeat.batch).to_string())
                .collect(),
            against_first: None,
        };
        Ok((report, scores))
    }

    pub fn verdict(&self) -> Option<String> {
        let Comparison {
            won,
            lost,
            difference,
            p_value,
            significant,
        } = self.against_first.as_ref()?;
        let verdict = match (significant, *difference > 0.0) {
            _ if won + lost == 0 => return Some("no row changed".to_owned()),
            (true, true) => "better",
            (true, false) => "worse",
            (false, _) => "may be noise",
        };
        let p = if *p_value < 0.001 {
            "p < 0.001".to_owned()
        } else {
            format!("p = {p_value:.3}")
        };
        Some(format!("won {won}, lost {lost}: {verdict} ({p})"))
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
