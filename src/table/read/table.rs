//! Names each row's cells by the table's header.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use super::doubts::{self, Choice, Doubt, Sorter};
use super::{Layout, RawRow, Source, Take, header, malformed};
use crate::data::error::{Error, Kind, Result};

/// The header is looked for in this many lines.
pub const SAMPLE: usize = 30;
/// As many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;

/// A row of cells, before it is known whether it is a title, the header or data.
#[derive(Default)]
pub struct Record {
    pub line: u64,
    pub last_line: u64,
    pub bytes: usize,
    /// An empty cell is an empty string.
    pub cells: Vec<Value>,
    pub fault: Option<Error>,
    /// Its first line as it was written, in a file of text.
    pub text: Vec<u8>,
    /// Columns that a sheet shows as one cell. Until it is known to be data, only the first is filled.
    pub merged: Vec<Range<usize>>,
    pub is_hidden: bool,
}

impl Record {
    pub fn filled(&self) -> usize {
        self.filled_cells().count()
    }

    /// The number of cells up to the last that is not empty.
    pub fn extent(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| cell != "")
            .map_or(0, |last| last + 1)
    }

    pub fn is_blank(&self) -> bool {
        self.fault.is_none() && self.extent() == 0
    }

    /// The cell in that column, unless it is empty.
    pub fn cell(&self, column: usize) -> Option<&Value> {
        self.cells.get(column).filter(|cell| *cell != "")
    }

    pub fn filled_cells(&self) -> impl Iterator<Item = (usize, &Value)> {
        let cells = self.cells.iter().enumerate();
        cells.filter(|(_, cell)| *cell != "")
    }

    pub fn is_merged_at(&self, column: usize) -> bool {
        self.merged.iter().any(|span| span.contains(&column))
    }
}

pub fn too_wide() -> Error {
    Error::new(
        Kind::Limit,
        format!("the row has more than the limit of {MAX_COLUMNS} cells"),
    )
}

pub fn read(
    source: &Source,
    mut layout: Layout,
    records: impl Iterator<Item = Result<Record>>,
    wanted: &[&str],
    take: Take<'_>,
) -> Result<()> {
    let first_line = source.options.header_line.unwrap_or(0);
    let mut records = records.filter(|record| {
        !record
            .as_ref()
            .is_ok_and(|record| record.is_blank() || record.line < first_line)
    });
    let (mut sample, mut bytes) = (Vec::new(), 0);
    while sample.len() < SAMPLE && bytes < 1 << 20 {
        let Some(record) = records.next().transpose()? else {
            break;
        };
        bytes += record.bytes;
        sample.push(record);
    }
    if sample.is_empty() {
        return take(layout, &mut std::iter::empty());
    }
    let mut names = Vec::new();
    if source.options.header_line != Some(0) {
        let index = header::find(&sample, source, wanted)?;
        let header = sample
            .drain(..=index)
            .next_back()
            .expect("the header is in the sample");
        if let Some(mut fault) = header.fault {
            fault.kind = Kind::Usage;
            fault.message = format!("{}, line {}: {}", source.name(), header.line, fault.message);
            return Err(fault);
        }
        if index > 0 {
            let mut warning = format!(
                "taking line {} of {} as the header and skipping what is above it",
                header.line,
                source.name()
            );
            warning.extend(
                source
                    .has_flags
                    .then_some("; --header-line chooses another"),
            );
            layout.warnings.push(warning);
        }
        names = header.cells;
    }
    let from_text = layout.separator.is_some();
    let widest = sample.iter().map(Record::extent).max().unwrap_or(0);
    let named = names
        .iter()
        .rposition(|name| name != "")
        .map_or(0, |last| last + 1);
    // In a file of text, only the header's own separators make a column.
    let width = match from_text && !names.is_empty() {
        true => named.max(widest.min(names.len())),
        false => named.max(widest),
    };
    let is_margin = |&column: &usize| {
        let is_empty = |cells: &[Value]| cells.get(column).is_none_or(|cell| cell == "");
        !names.is_empty() && is_empty(&names) && sample.iter().all(|row| is_empty(&row.cells))
    };
    let table = Table {
        margin: (0..width).take_while(is_margin).count(),
        whole_lines: from_text && names.len() == 1,
        least_cells: if from_text { named } else { 0 },
        columns: column_names(&names, width),
    };
    layout.columns = table.columns[table.margin..].to_vec();
    let has_units = !names.is_empty() && width > 1 && doubts::starts_with_units(&sample);
    let units = has_units.then(|| Ok((sample.remove(0), Some(Doubt::Notes))));
    let sorted = Sorter::new(sample.into_iter().map(Ok).chain(records), width);
    let mut rows = units.into_iter().chain(sorted).filter_map(|sorted| {
        let row = sorted.map(|(record, doubt)| table.row_as_chosen(record, doubt, source));
        row.transpose()
    });
    take(layout, &mut rows)
}

fn column_names(header: &[Value], width: usize) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |index: usize| {
        let given = match header.get(index) {
            Some(Value::String(text)) if !text.trim().is_empty() => text.trim().to_owned(),
            Some(Value::String(_)) | None => format!("column_{}", index + 1),
            Some(other) => other.to_string(),
        };
        let (mut name, mut count) = (given.clone(), 1);
        while !taken.insert(name.clone()) {
            count += 1;
            name = format!("{given}_{count}");
        }
        name
    };
    (0..width).map(name).collect()
}

struct Table {
    columns: Vec<String>,
    /// Unnamed columns to the left of the table. Only a cell that holds something is kept.
    margin: usize,
    least_cells: usize,
    /// The header has no separator, so a row's commas are part of its text.
    whole_lines: bool,
}

impl Table {
    /// `None` if the user has chosen to skip such rows.
    fn row_as_chosen(
        &self,
        record: Record,
        doubt: Option<Doubt>,
        source: &Source,
    ) -> Option<RawRow> {
        let doubts = [record.is_hidden.then_some(Doubt::Hidden), doubt];
        let chosen_as = |choice| {
            let mut doubts = doubts.into_iter().flatten();
            doubts.find(|doubt| doubt.choice(&source.options) == choice)
        };
        if chosen_as(Some(Choice::Skip)).is_some() {
            return None;
        }
        let mut row = self.row(record);
        row.doubt = chosen_as(None);
        row.fault = row.doubt.map(Doubt::fault).or(row.fault);
        Some(row)
    }

    fn row(&self, mut record: Record) -> RawRow {
        for span in &record.merged {
            let end = span.end.min(self.columns.len());
            if let Some(value) = record
                .cell(span.start)
                .filter(|_| span.start < end)
                .cloned()
            {
                record.cells.resize(record.cells.len().max(end), "".into());
                record.cells[span.start..end].fill(value);
            }
        }
        if self.whole_lines && record.extent() > 1 && record.line == record.last_line {
            record.cells = vec![String::from_utf8_lossy(record.text.trim_ascii()).into()];
        }
        let (count, width) = (record.cells.len(), self.columns.len());
        if record.extent() > width || count < self.least_cells {
            let ending = if count == 1 { "" } else { "s" };
            let message = format!("the row has {count} cell{ending}, and the header has {width}");
            record.fault.get_or_insert(malformed(message));
        }
        let cells = record
            .cells
            .into_iter()
            .chain(std::iter::repeat(Value::from("")));
        let named = self.columns.iter().cloned().zip(cells).enumerate();
        let kept = named.filter(|(column, (_, cell))| *column >= self.margin || cell != "");
        let content = Value::Object(kept.map(|(_, cell)| cell).collect());
        RawRow {
            fault: record.fault,
            ..RawRow::new(record.line, record.bytes, content)
        }
    }
}
