//! The variants that `--vary` makes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;

const MOST_VARIANTS: usize = 100;

/// One `--vary`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Axis {
    pub name: String,
    values: Vec<String>,
}

impl std::str::FromStr for Axis {
    type Err = &'static str;

    /// The values are a line of CSV, so that one with a comma can be quoted.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let usage = "write it as NAME=A,B";
        let (name, line) = text
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or(usage)?;
        let mut reader = csv::ReaderBuilder::new();
        reader
            .has_headers(false)
            .terminator(csv::Terminator::Any(0))
            .trim(csv::Trim::All);
        let record = reader.from_reader(line.as_bytes()).into_records().next();
        let values = Vec::from_iter(
            record
                .and_then(Result::ok)
                .ok_or(usage)?
                .iter()
                .map(str::to_owned),
        );
        if (1..values.len()).any(|at| values[..at].contains(&values[at])) {
            return Err("a value is there twice; --repeat runs a variant several times");
        }
        Ok(Self {
            name: name.to_owned(),
            values,
        })
    }
}

/// One value of each axis.
#[derive(Clone, Default)]
pub struct Point(pub JsonMap);

/// Every combination, with the first axis changing most slowly.
pub fn points(axes: &[Axis]) -> Result<Vec<Point>> {
    let mut points = vec![Point::default()];
    for Axis { name, values } in axes {
        if points[0].0.contains_key(name) {
            return Err(Error::new(
                Kind::Usage,
                format!("--vary names `{name}` twice"),
            ));
        } else if points.len() * values.len() > MOST_VARIANTS {
            return Err(Error::new(
                Kind::Usage,
                format!("--vary makes more than the limit of {MOST_VARIANTS} variants"),
            ));
        }
        let with = |point: &Point, value: &String| {
            let mut point = point.clone();
            point.0.insert(name.clone(), value.as_str().into());
            point
        };
        points = points
            .iter()
            .flat_map(|point| values.iter().map(|value| with(point, value)))
            .collect();
    }
    Ok(points)
}

pub fn is_var(name: &str) -> bool {
    !["model", "script"].contains(&name)
}

impl Point {
    pub fn model(&self) -> Option<&str> {
        self.0.get("model")?.as_str()
    }

    pub fn script(&self, default: &Path) -> PathBuf {
        self.0
            .get("script")
            .and_then(Value::as_str)
            .map_or(default.to_owned(), PathBuf::from)
    }

    pub fn vars(&self, given: &Value) -> Arc<Value> {
        let mut vars = given.clone();
        for (name, value) in self.0.iter().filter(|(name, _)| is_var(name)) {
            vars[name] = value.clone();
        }
        Arc::new(vars)
    }

    /// Such as `model=small, tone=dry`. Empty if nothing is varied.
    pub fn name(&self) -> String {
        words(self.0.iter())
    }

    /// What its batch is known by, whatever the order of the flags.
    pub fn batch_name(&self, repeat: u32) -> String {
        let mut sorted = self.0.clone();
        sorted.sort_keys();
        sorted.extend((repeat > 1).then(|| ("--repeat".to_owned(), repeat.to_string().into())));
        crate::data::secret::redact(&words(sorted.iter())).into_owned()
    }
}

/// Which repeat a batch is, by its [`Point::batch_name`].
pub fn repeat_of(batch_name: &str) -> u32 {
    let number = batch_name
        .rsplit_once("--repeat=")
        .and_then(|(_, number)| number.parse().ok());
    number.unwrap_or(1)
}

fn words<'a>(settings: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    let words =
        settings.map(|(name, value)| format!("{name}={}", value.as_str().unwrap_or_default()));
    Vec::from_iter(words).join(", ")
}
