//! What the output says of one row.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::error::{Error, Kind};
use crate::store::RunId;
use crate::store::batches::Details;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub row: u64,
    pub input: Value,
    pub value: Value,
    pub error: Option<RowError>,
    /// Says that a server was down while it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(flatten)]
    pub details: Option<Details>,
    /// Its place in an output that has several records for a row, counted from 1.
    #[serde(skip)]
    pub place: Option<u64>,
    /// It only tells the output not to wait for this row.
    #[serde(skip)]
    pub is_left_out: bool,
}

impl Record {
    /// `servers_down` is `Some` if any was; a stored row no longer knows which.
    pub fn new(
        row: u64,
        input: Value,
        result: Result<Value, RowError>,
        servers_down: Option<&[String]>,
    ) -> Self {
        let (value, error) = match result {
            Ok(value) => (value, None),
            Err(error) => (Value::Null, Some(error)),
        };
        let warning = servers_down.map(|servers| {
            let colon = if servers.is_empty() { "" } else { ": " };
            format!("ran while a server was down{colon}{}", servers.join(", "))
        });
        Self {
            row,
            input,
            value,
            error,
            warning,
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
    #[serde(skip)]
    pub is_transient: bool,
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
            is_transient: error.transient
                || matches!(error.kind, Kind::Connection | Kind::RateLimit),
            run: run.filter(|_| error.kind == Kind::Halted && !error.lets_others_go_on()),
        }
    }

    fn not_run() -> Self {
        Self {
            kind: Kind::Interrupted,
            message: "not run: the batch stopped before this row was done".to_owned(),
            line: None,
            run: None,
            is_transient: false,
        }
    }

    pub(super) fn describe(&self) -> String {
        match self.run {
            Some(run) => format!("halted (mcp-run resume {run}): {}", self.message),
            None => self.message.clone(),
        }
    }
}
