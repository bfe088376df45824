//! Writes rows, one at a time. Text stays text in a spreadsheet. Everything here blocks.

mod delimited;
mod json;
mod workbook;

use std::path::Path;

pub use delimited::write_csv;
pub use json::JsonWriter;
pub use workbook::write_xlsx;

use crate::data::error::{Error, Kind, Result};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Json,
    Csv,
    Tsv,
    Xlsx,
}

impl Format {
    pub fn is_table(self) -> bool {
        !matches!(self, Self::Json | Self::Jsonl)
    }

    /// The format that a file's extension asks for; JSON Lines if it names none.
    pub fn of_file(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        Ok(match extension.to_ascii_lowercase().as_str() {
            "csv" => Self::Csv,
            "tsv" => Self::Tsv,
            "xlsx" => Self::Xlsx,
            "json" => Self::Json,
            "xls" | "ods" | "parquet" | "gz" | "zip" => {
                return Err(
                    Error::new(Kind::Usage, format!("cannot write .{extension} files"))
                        .with_hint("use .jsonl, .json, .csv, .tsv or .xlsx"),
                );
            }
            _ => Self::Jsonl,
        })
    }
}
