//! An xlsx workbook.

use std::io::{self, Seek, Write};

use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use serde_json::Value;

use crate::table::cells::text;

const ROWS_IN_A_SHEET: u32 = 1_048_576;
const UNITS_IN_A_CELL: usize = 32_767;
const CUT_MARK: &str = " [cut]";
/// A spreadsheet keeps 15 digits of a number.
const LEAST_INEXACT: f64 = 1e15;

/// Rows that one sheet cannot hold go on in the next. Gives a warning if cells were cut.
pub fn write_xlsx(
    header: Vec<Value>,
    rows: impl Iterator<Item = io::Result<Vec<Value>>>,
    out: &mut impl Write,
) -> anyhow::Result<Option<String>> {
    let mut workbook = Workbook::new();
    let bold = Format::new().set_bold();
    let (mut rows, mut cut) = (rows.peekable(), 0u64);
    loop {
        let sheet = workbook.add_worksheet_with_constant_memory()?;
        sheet.set_freeze_panes(1, 0)?.set_row_format(0, &bold)?;
        cut += write_row(sheet, 0, header.clone())?;
        for (row, cells) in (1..ROWS_IN_A_SHEET).zip(&mut rows) {
            cut += write_row(sheet, row, cells?)?;
        }
        if rows.peek().is_none() {
            break;
        }
    }
    // The zip writer seeks, which stdout cannot.
    let mut zipped = tempfile::tempfile()?;
    workbook.save_to_writer(&mut zipped)?;
    zipped.rewind()?;
    io::copy(&mut zipped, out)?;
    Ok((cut > 0).then(|| {
        format!(
            "xlsx holds 32,767 characters in a cell, so {cut} were cut; CSV and JSON Lines keep all"
        )
    }))
}

/// Gives the number of cells that were cut.
fn write_row(sheet: &mut Worksheet, row: u32, cells: Vec<Value>) -> Result<u64, XlsxError> {
    let mut cut = 0;
    for (column, cell) in (0..=u16::MAX).zip(cells) {
        let is_exact = |number: &f64| cell.is_f64() || number.abs() < LEAST_INEXACT;
        if let Some(number) = cell.as_f64().filter(is_exact) {
            sheet.write_number(row, column, number)?;
        } else if let Value::Bool(truth) = cell {
            sheet.write_boolean(row, column, truth)?;
        } else {
            let mut text = text(cell);
            cut += u64::from(shorten(&mut text));
            sheet.write_string(row, column, text)?;
        }
    }
    Ok(cut)
}

fn shorten(text: &mut String) -> bool {
    if text.len() <= UNITS_IN_A_CELL || text.encode_utf16().count() <= UNITS_IN_A_CELL {
        return false;
    }
    let mut units = CUT_MARK.len();
    let fits = |c: &char| {
        units += c.len_utf16();
        units <= UNITS_IN_A_CELL
    };
    *text = text
        .chars()
        .take_while(fits)
        .chain(CUT_MARK.chars())
        .collect();
    true
}
