//! What the command line says about a batch.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::value_parser;
use serde::{Deserialize, Serialize};

use crate::store::Stopped;
use crate::table::{read, write};

/// What a batch and an eval have in common.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
#[group(id = "row_options")]
pub struct Common {
    /// The rows: CSV, TSV, JSON Lines, a JSON array, xlsx or plain text; - is stdin. A folder, or a glob in quotes, gives a row for each file
    pub file: PathBuf,
    /// Know it by this name, whatever its paths; `runs`, `resume` and `view` take it too
    #[arg(long, value_name = "NAME", value_parser = batch_name, conflicts_with = "no_journal")]
    pub name: Option<String>,
    /// How many rows run at once [default: 8, or 1000 with --temporal]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub jobs: Option<u32>,
    /// Turn each row into text, such as '{{question}}'
    #[arg(long, value_name = "TEMPLATE")]
    pub input: Option<String>,
    /// Take only the first N rows
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub limit: Option<u64>,
    /// Run only these rows, such as 17,200-210; the others keep their results
    #[arg(long, value_name = "N,M-N", value_delimiter = ',', value_parser = row_range, conflicts_with = "limit")]
    pub rows: Vec<RangeInclusive<u64>>,
    /// At most this many model requests, and as many tool calls: N/s, N/min or N/h
    #[arg(long, value_name = "N/min", value_parser = interval)]
    pub rate: Option<Duration>,
    /// Stop once N rows have failed or halted
    #[arg(long, value_name = "N")]
    pub max_errors: Option<u64>,
    #[command(flatten)]
    #[serde(flatten)]
    pub reading: read::Options,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
#[group(id = "batch_options")]
pub struct Options {
    /// Write to this .jsonl, .json, .csv, .tsv or .xlsx file, in place of stdout
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Know each row by its cell in this column, so that its other cells can be corrected. '*' is all of its cells; a file has `path` and `sha256`
    #[arg(long, value_name = "COLUMN")]
    pub key: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub common: Common,
    /// Once every row is done, run this script on the array of their records, and print its value
    #[arg(long, value_name = "SCRIPT", requires = "output")]
    pub reduce: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    pub writing: Writing,
    /// Send the model calls through the provider's Batch API: half the price, and up to a day for each round
    #[arg(long, conflicts_with_all = ["temporal", "no_journal"])]
    pub deferred: bool,
    /// Put each llm.decide to this model first, and to the script's own only where it is unsure. `learned` fits a classifier instead
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["deferred", "temporal", "no_journal"])]
    pub cheap: Option<String>,
    /// With --cheap, the share of the decisions that must be those of the script's model [default: 0.95]
    #[arg(long, value_name = "SHARE", requires = "cheap", value_parser = share)]
    pub agree: Option<f64>,
}

/// How the output is laid out.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
#[group(id = "writing_options")]
pub struct Writing {
    /// Add each row's run, tokens and cost to the output
    #[arg(long)]
    pub details: bool,
    /// Put these columns of a table first, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// Write a record for each item of this array in the script's value
    #[arg(long, value_name = "FIELD")]
    pub explode: Option<String>,
    /// The output's format, when its name does not tell
    #[arg(long, value_name = "FORMAT")]
    pub output_format: Option<write::Format>,
}

impl Common {
    /// Whether `--limit` and `--rows` leave the row with this number in.
    pub fn takes(&self, row: u64) -> bool {
        let is_listed = self.rows.is_empty() || self.rows.iter().any(|range| range.contains(&row));
        is_listed && self.limit.is_none_or(|limit| row <= limit)
    }

    /// Whether the rows come from stdin or a pipe, which cannot be read again.
    pub fn is_piped(&self) -> bool {
        let is_no_file = || {
            self.file
                .metadata()
                .is_ok_and(|about| !about.is_file() && !about.is_dir())
        };
        self.file == Path::new("-") || self.file.starts_with("/dev/fd") || is_no_file()
    }
}

fn batch_name(name: &str) -> Result<String, &'static str> {
    if let Some(Stopped::Run(_)) = Stopped::parse(name) {
        return Err("that looks like the id of a run; put a word in it");
    }
    if name.trim().is_empty() || name.starts_with('-') || name.contains(char::is_control) {
        return Err("write a name on one line, such as tickets-june");
    }
    Ok(name.to_owned())
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percent) => format!("{percent}e-2").parse(),
        None => text.parse(),
    };
    let share = share.ok().filter(|share| (0.5..1.0).contains(share));
    share.ok_or("write a share from 0.5 to below 1, such as 0.95; for all, leave out --cheap")
}

fn row_range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = match last.trim() {
        "" => Some(u64::MAX),
        last => last.parse().ok(),
    };
    match (first.trim().parse(), last) {
        (Ok(first @ 1..), Some(last)) if first <= last => Ok(first..=last),
        _ => Err("rows count from 1; write 17, 200-210, or 200- for all from there"),
    }
}

/// The time between two requests at a rate such as `60/min`.
fn interval(rate: &str) -> Result<Duration, String> {
    let parse = || {
        let (count, unit) = rate.split_once('/')?;
        let seconds = match unit.trim() {
            "s" | "sec" | "second" => 1.0,
            "m" | "min" | "minute" => 60.0,
            "h" | "hr" | "hour" => 3600.0,
            _ => return None,
        };
        let count: f64 = count.trim().parse().ok()?;
        let usable = count.is_finite() && count >= 0.001;
        usable.then(|| Duration::from_secs_f64(seconds / count))
    };
    parse().ok_or_else(|| "write a positive number and a unit: 5/s, 60/min or 1000/h".to_owned())
}
