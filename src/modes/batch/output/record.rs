//! What the output says of one row.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::error::{Error, Kind};
use crate::store::RunId;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub(super) row: u64,
    pub(super) input: Value,
    pub(super) value: Value,
    pub(super) error: Option<RowError>,
    /// Why the value may be wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) warning: Option<String>,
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
        Self {
            row,
            input,
            value,
            error,
            warning,
        }
    }
}

/// Why a row has no value.
#[derive(Serialize, Deserialize)]
pub struct RowError {
    kind: Kind,
    message: String,
    /// Where the row starts in the input.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    /// What `mcp-run resume` takes, for a halted row.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<RunId>,
}

impl RowError {
    pub fn new(error: &Error, line: u64, run: Option<RunId>) -> Self {
        Self {
            kind: error.kind,
            message: crate::data::secret::redact(&error.message).into_owned(),
            line: Some(line),
            run: run.filter(|_| error.kind == Kind::Halted && !error.is_planned_write()),
        }
    }

    pub fn not_run() -> Self {
        Self {
            kind: Kind::Interrupted,
            message: "not run: the batch stopped before this row was done".to_owned(),
            line: None,
            run: None,
        }
    }

    pub(super) fn describe(&self) -> String {
        match self.run {
            Some(run) => format!("halted (mcp-run resume {run}): {}", self.message),
            None => self.message.clone(),
        }
    }
}
