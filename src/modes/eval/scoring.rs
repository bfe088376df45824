//! Gives each of a variant's records a score, by `--expect` or `--score`.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::expect::{self, field};
use crate::data::effect::excerpt;
use crate::data::error::{Error, Kind, Result};
use crate::modes::batch::{Invocation, Record, rows};
use crate::table::cells::Numbers;

#[derive(Clone, Default)]
pub struct Score {
    pub overall: f64,
    /// The fields, if a `--score` script gave a map.
    pub metrics: BTreeMap<String, f64>,
}

pub enum Scorer {
    Expect(String, Numbers),
    /// The `--score` script's record for each of [`question`]'s texts.
    Script(HashMap<String, Record>),
}

/// The `--score` script's input, as a line of JSON. A row that failed is not scored.
pub fn question(record: &Record) -> Option<String> {
    record
        .error
        .is_none()
        .then(|| json!({ "input": record.input, "value": record.value }).to_string())
}

/// What `--expect` compares: the value, or its field of the column's name, and the row's cell.
pub fn compared<'a>(record: &'a Record, column: &str) -> (&'a Value, &'a Value) {
    let value = field(&record.value, column).unwrap_or(&record.value);
    (value, field(&record.input, column).unwrap_or(&Value::Null))
}

impl Scorer {
    pub fn score(&self, record: &Record) -> Result<Score> {
        let scored = match self {
            _ if record.error.is_some() => Ok(Score::default()),
            Self::Expect(column, numbers) => {
                let (value, expected) = compared(record, column);
                expect::matches(value, expected, *numbers)
                    .and_then(|is_right| read(&is_right.into()))
            }
            Self::Script(answers) => {
                match question(record).and_then(|question| answers.get(&question)) {
                    Some(Record {
                        error: None, value, ..
                    }) => read(value),
                    _ => Err(Error::new(Kind::Script, "the --score script has failed")),
                }
            }
        };
        scored.map_err(|mut error| {
            error.message = format!("row {} cannot be scored: {}", record.row, error.message);
            error
        })
    }

    /// Names the rows that could hardly have been right.
    pub fn warn_of_misfits(&self, records: &[&Record], invocation: &Invocation) {
        let Self::Expect(column, _) = self else {
            return;
        };
        let warn = |what: String, holds: &dyn Fn(&Record, &Value) -> bool| {
            let cell = |record: &Record| field(&record.input, column).cloned().unwrap_or_default();
            let found = records
                .iter()
                .filter(|record| record.error.is_none() && holds(record, &cell(record)));
            let found = std::collections::BTreeSet::from_iter(found.map(|record| record.row));
            if let Some(first) = found.first() {
                invocation.warn(&format!(
                    "in {}, row {first} first, {what}",
                    rows(found.len() as u64)
                ));
            }
        };
        warn(
            format!("`{column}` is empty, so only an empty value is right"),
            &|_, cell| cell.is_null() || cell == "",
        );
        warn(
            format!("the value is a map with no field `{column}`"),
            &|record, cell| {
                let is_map =
                    cell.is_object() || cell.as_str().is_some_and(|text| text.starts_with('{'));
                record.value.is_object() && field(&record.value, column).is_none() && !is_map
            },
        );
    }
}

/// A map's overall score is its field `score`, or else the mean of its fields.
fn read(given: &Value) -> Result<Score> {
    let number = |value: &Value| value.as_bool().map(f64::from).or(value.as_f64());
    let of_map = || {
        let fields = given.as_object().filter(|fields| !fields.is_empty())?;
        let fields = fields
            .iter()
            .map(|(name, field)| Some((name.clone(), number(field)?)));
        let mut metrics = fields.collect::<Option<BTreeMap<_, _>>>()?;
        let mean = metrics.values().sum::<f64>() / metrics.len() as f64;
        Some(Score {
            overall: metrics.remove("score").unwrap_or(mean),
            metrics,
        })
    };
    let plain = number(given).map(|overall| Score {
        overall,
        ..Score::default()
    });
    plain.or_else(of_map).ok_or_else(|| {
        let message = format!(
            "the --score script gave {}",
            excerpt(&given.to_string(), 80)
        );
        Error::new(Kind::Script, message).with_hint("give a boolean, a number, or a map of them")
    })
}
