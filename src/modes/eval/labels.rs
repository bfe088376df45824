//! The score for each value that `--expect`'s column has, and what was given in its place.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::scoring::{Scorer, compared};
use crate::data::effect::excerpt;
use crate::data::error::Result;
use crate::modes::batch::Collected;
use crate::table::cells;
use crate::terminal::table;

const CONFUSIONS_KEPT: usize = 3;
const LABELS_SHOWN: usize = 15;
/// In characters. A longer text is no label, and is shortened.
const LONGEST_KEPT: usize = 200;
const LONGEST_SHOWN: usize = 50;

#[derive(Default, Serialize, Deserialize)]
pub struct Label {
    label: String,
    rows: u64,
    score: f64,
    /// The most common first.
    confusions: Vec<Confusion>,
}

#[derive(Serialize, Deserialize)]
struct Confusion {
    /// `None` for runs that failed.
    value: Option<String>,
    /// Over all repeats.
    count: u64,
}

fn text(value: &Value) -> String {
    cells::text(value.clone()).trim().to_owned()
}

/// The weakest first. There are none if the column has mostly answers that no other row has.
pub fn of(repeats: &[Collected], scorer: &Scorer) -> Result<Vec<Label>> {
    let Scorer::Expect(column, _) = scorer else {
        return Ok(Vec::new());
    };
    // As in scoring, case makes no difference. The first spelling stands for the others.
    let mut labels = BTreeMap::<String, (Label, BTreeMap<Option<String>, Confusion>)>::new();
    for record in repeats.iter().flat_map(|repeat| &repeat.records) {
        let (value, expected) = compared(record, column);
        let (expected, score) = (text(expected), scorer.score(record)?.overall);
        let (label, confusions) = labels.entry(expected.to_lowercase()).or_default();
        if label.rows == 0 {
            label.label = excerpt(&expected, LONGEST_KEPT);
        }
        label.rows += 1;
        label.score += score;
        if score == 0.0 {
            let value = record
                .error
                .is_none()
                .then(|| excerpt(&text(value), LONGEST_KEPT));
            let confusion = confusions.entry(value.as_deref().map(str::to_lowercase));
            confusion.or_insert(Confusion { value, count: 0 }).count += 1;
        }
    }
    let mut labels = Vec::from_iter(labels.into_values().map(|(label, confusions)| {
        let mut confusions = Vec::from_iter(confusions.into_values());
        confusions.sort_by_key(|it| std::cmp::Reverse(it.count));
        confusions.truncate(CONFUSIONS_KEPT);
        Label {
            score: label.score / label.rows as f64,
            rows: label.rows / repeats.len() as u64,
            confusions,
            ..label
        }
    }));
    if 2 * labels.iter().filter(|it| it.rows == 1).count() > repeats[0].records.len() {
        labels.clear();
    }
    labels.sort_by(|a, b| a.score.total_cmp(&b.score).then(b.rows.cmp(&a.rows)));
    Ok(labels)
}

pub fn describe(labels: &[Label]) -> String {
    let shown = |text: &str| match text {
        "" => "(empty)".to_owned(),
        text => excerpt(text, LONGEST_SHOWN),
    };
    let lines = labels.iter().take(LABELS_SHOWN).map(|label| {
        let confusions = label.confusions.iter().map(|it| {
            let value = it.value.as_deref().map_or("(failed)".to_owned(), shown);
            format!("{value} ×{}", it.count)
        });
        [
            shown(&label.label),
            label.rows.to_string(),
            format!("{:.3}", label.score),
            Vec::from_iter(confusions).join(", "),
        ]
    });
    let table = table(["LABEL", "ROWS", "SCORE", "TAKEN FOR"], lines);
    match labels.len() {
        ..=LABELS_SHOWN => table,
        all => format!("{table}These are the weakest of {all} labels. --json has them all.\n"),
    }
}
