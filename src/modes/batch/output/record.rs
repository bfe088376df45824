//! What the output says of one row.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::error::{Error, Kind};
use crate::store::RunId;
use crate::store::batches::Details;

const OUTAGE: &str = "ran while a server was down";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub row: u64,
    pub input: Value,
    pub value: Value,
    pub error: Option<RowError>,
    /// Why the value may be wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(flatten)]
    pub details: Option<Details>,
    /// A server was down while it ran.
    #[serde(skip)]
    pub met_outage: bool,
    /// It only tells the output not to wait for this row.
    #[serde(skip)]
    pub is_left_out: bool,
}

impl Record {
    pub fn new(
        row: u64,
        input: Value,
        result: Result<Value, RowError>,
        warning: Option<String>,
    ) -> Self {
        let (value, error) = match result {
            Ok(value) => (value, None),
            Err(error) => (Value::Null, Some(error)),
        };
        let met_outage = warning
            .as_ref()
            .is_some_and(|warning| warning.starts_with(OUTAGE));
        Self {
            row,
            input,
            value,
            error,
            warning,
            met_outage,
            ..Self::default()
        }
    }

    pub fn left_out(row: u64) -> Self {
        Self {
            row,
            is_left_out: true,
            ..Self::default()
        }
    }
}

/// A record's `warning`. `servers_down` is `Some` if any was; a stored row no longer knows which.
pub fn warning(servers_down: Option<&[String]>, short_reply: Option<String>) -> Option<String> {
    let outage = servers_down.map(|servers| {
        let colon = if servers.is_empty() { "" } else { ": " };
        format!("{OUTAGE}{colon}{}", servers.join(", "))
    });
    outage
        .into_iter()
        .chain(short_reply)
        .reduce(|a, b| format!("{a}; {b}"))
}

/// Why a row has no value.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowError {
    pub kind: Kind,
    message: String,
    /// Where the row starts in the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    /// What `mcp-run resume` takes, for a halted row.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<RunId>,
    /// It may well work the next time.
    #[serde(skip)]
    pub is_passing: bool,
}

impl RowError {
    pub fn new(error: &Error, line: Option<u64>, run: Option<RunId>) -> Self {
        if error.kind == Kind::Interrupted {
            return Self::not_run();
        }
        Self {
            kind: error.kind,
            message: crate::data::secret::redact(&error.message).into_owned(),
            line,
            is_passing: error.transient || matches!(error.kind, Kind::Connection | Kind::RateLimit),
            run: run.filter(|_| error.kind == Kind::Halted && !error.lets_others_go_on()),
        }
    }

    fn not_run() -> Self {
        Self {
            kind: Kind::Interrupted,
            message: "not run: the batch stopped before this row was done".to_owned(),
            line: None,
            run: None,
            is_passing: false,
        }
    }

    pub(super) fn describe(&self) -> String {
        match self.run {
            Some(run) => format!("halted (mcp-run resume {run}): {}", self.message),
            None => self.message.clone(),
        }
    }
}
