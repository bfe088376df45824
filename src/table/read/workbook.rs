//! A sheet of an xlsx file, read a cell at a time.

use std::io::{BufReader, Read};

use calamine::{Cell, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use serde_json::Value;

use super::snapshot::Snapshot;
use super::table::{self, Record};
use super::{Layout, MAX_ROW_BYTES, Rows, Source, too_large, unreadable};
use crate::data::error::{Context, Error, Kind, Result};
use crate::table::cells::whole;

type Workbook = Xlsx<BufReader<Snapshot>>;

pub fn read(
    source: &Source,
    bytes: impl Read,
    wanted: &[&str],
    take: impl FnOnce(Layout, Rows<'_>) -> Result<()>,
) -> Result<()> {
    let cannot = || format!("cannot read {} as an xlsx workbook", source.name());
    // A zip file is read from its end, so a pipe is saved first.
    let file = source
        .snapshot
        .clone()
        .map_or_else(|| Snapshot::of_stream(bytes), Ok);
    let file = file.context(Kind::Usage, cannot)?;
    let mut workbook = Xlsx::new(BufReader::new(file)).context(Kind::Usage, cannot)?;
    let mut layout = Layout {
        wants_bom: true,
        ..Layout::default()
    };
    let sheet = match &source.options.sheet {
        Some(name) => named_sheet(&workbook, name, source)?,
        None => {
            let sheets = sheets_with_cells(&mut workbook, wanted).context(Kind::Usage, cannot)?;
            let Some((first, others)) = sheets.split_first() else {
                return take(layout, &mut std::iter::empty());
            };
            if !others.is_empty() {
                let (file, others) = (source.name(), others.join(", "));
                layout.warnings.push(format!(
                    "reading the sheet {first} of {file}; --sheet chooses another ({others})"
                ));
            }
            first.clone()
        }
    };
    layout.sheet = Some(sheet.clone());
    let mut reader = workbook
        .worksheet_cells_reader(&sheet)
        .context(Kind::Usage, cannot)?;
    let cells = std::iter::from_fn(|| reader.next_cell().transpose());
    table::read(source, layout, records(cells.fuse()), wanted, take)
}

fn named_sheet(workbook: &Workbook, name: &str, source: &Source) -> Result<String> {
    let names = workbook.sheet_names();
    let found = names
        .iter()
        .find(|sheet| sheet.to_lowercase() == name.to_lowercase());
    found.cloned().ok_or_else(|| {
        Error::new(
            Kind::Usage,
            format!("{} has no sheet {name}", source.name()),
        )
        .with_hint(format!("its sheets are: {}", names.join(", ")))
    })
}

/// Those that name all the `wanted` columns come first.
fn sheets_with_cells(workbook: &mut Workbook, wanted: &[&str]) -> Result<Vec<String>, XlsxError> {
    let mut names = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let mut reader = workbook.worksheet_cells_reader(&sheet.name)?;
        let cells = std::iter::from_fn(|| reader.next_cell().transpose());
        // A sheet that cannot be read counts, so that reading it gives the error.
        let filled = records(cells.fuse()).filter(|row| !row.as_ref().is_ok_and(Record::is_blank));
        let mut sample = filled.take(table::SAMPLE).peekable();
        if sample.peek().is_some() {
            let fits = sample.any(|row| row.map_or(true, |row| row.has_all(wanted)));
            names.push((!fits, sheet.name));
        }
    }
    names.sort_by_key(|(lacks_columns, _)| *lacks_columns);
    Ok(names.into_iter().map(|(_, name)| name).collect())
}

fn records<'a>(
    cells: impl Iterator<Item = Result<Cell<DataRef<'a>>, XlsxError>>,
) -> impl Iterator<Item = Result<Record>> {
    let mut cells = cells.peekable();
    std::iter::from_fn(move || {
        let mut next = match cells.next()? {
            Ok(cell) => Some(cell),
            Err(error) => return Some(Err(unreadable(error))),
        };
        let row = next.as_ref()?.get_position().0;
        let line = u64::from(row) + 1;
        let mut record = Record {
            line,
            last_line: line,
            bytes: 0,
            cells: Vec::new(),
            fault: None,
            text: Vec::new(),
        };
        while let Some(cell) = next {
            add(&mut record, &cell);
            let same_row =
                cells.next_if(|cell| cell.as_ref().is_ok_and(|c| c.get_position().0 == row));
            next = same_row.and_then(Result::ok);
        }
        Some(Ok(record))
    })
}

fn add(record: &mut Record, cell: &Cell<DataRef<'_>>) {
    let column = cell.get_position().1 as usize;
    let value = value(cell.get_value());
    record.bytes += value.as_str().map_or(8, str::len);
    if record.bytes > MAX_ROW_BYTES {
        record.fault.get_or_insert_with(too_large);
    } else if column >= table::MAX_COLUMNS {
        record.fault.get_or_insert_with(table::too_wide);
    } else if value != "" {
        let width = record.cells.len().max(column + 1);
        record.cells.resize(width, "".into());
        record.cells[column] = value;
    }
}

fn value(cell: &DataRef<'_>) -> Value {
    match cell {
        DataRef::Empty => "".into(),
        DataRef::Bool(truth) => (*truth).into(),
        DataRef::Int(number) => (*number).into(),
        DataRef::Float(number) => whole(*number).unwrap_or((*number).into()),
        DataRef::SharedString(text) => text.trim().into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.trim().into()
        }
        DataRef::DateTime(moment) => date_or_time(moment).into(),
        DataRef::Error(error) => error.to_string().into(),
    }
}

fn date_or_time(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        let sign = if days < 0.0 { "-" } else { "" };
        let seconds = (days.abs() * 86_400.0).round() as u64;
        return format!(
            "{sign}{:02}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        );
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second) {
        (0, 0, 0) => date,
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
    }
}
