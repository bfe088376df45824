//! CSV and TSV.

use std::io::{self, Write};

use serde_json::Value;

use crate::table::cells::text;

pub fn write_csv(
    header: Vec<Value>,
    rows: impl Iterator<Item = io::Result<Vec<Value>>>,
    separator: u8,
    bom: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    if bom {
        out.write_all("\u{feff}".as_bytes())?;
    }
    let mut csv = csv::WriterBuilder::new()
        .delimiter(separator)
        .from_writer(out);
    for cells in std::iter::once(Ok(header)).chain(rows) {
        csv.write_record(cells?.into_iter().map(|cell| match cell {
            Value::String(text) if is_formula(&text) => format!("'{text}"),
            other => text(other),
        }))
        .map_err(keep_cause)?;
    }
    csv.flush()
}

/// The library's own conversion hides the kind of an I/O error.
fn keep_cause(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// Whether a spreadsheet would evaluate `text`. A signed number is harmless.
fn is_formula(text: &str) -> bool {
    let start = text.trim_start();
    let is_number = || {
        start[1..]
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
    };
    start.starts_with(['=', '@']) || (start.starts_with(['+', '-']) && !is_number())
}
