//! Finds a table's header, and names each row's cells by it.

use std::collections::HashSet;

use serde_json::Value;

use super::{Layout, RawRow, Rows, Source, malformed};
use crate::data::error::{Error, Kind, Result};

/// The header is looked for in this many lines.
pub const SAMPLE: usize = 30;
/// As many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;

/// A row of cells, before it is known whether it is a title, the header or data.
pub struct Record {
    pub line: u64,
    pub last_line: u64,
    pub bytes: usize,
    /// An empty cell is an empty string.
    pub cells: Vec<Value>,
    pub fault: Option<Error>,
    /// Its first line as it was written, in a file of text.
    pub text: Vec<u8>,
}

impl Record {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| *cell != "").count()
    }

    /// The number of cells up to the last that is not empty.
    fn extent(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| cell != "")
            .map_or(0, |last| last + 1)
    }

    pub fn is_blank(&self) -> bool {
        self.fault.is_none() && self.extent() == 0
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells
            .iter()
            .filter_map(Value::as_str)
            .filter(|text| !text.is_empty())
    }

    pub fn has_all(&self, wanted: &[&str]) -> bool {
        wanted
            .iter()
            .all(|name| self.texts().any(|text| same_name(text, name)))
    }

    fn could_be_names(&self) -> bool {
        let is_name = |text: &&str| text.len() <= 200 && text.parse::<f64>().is_err();
        self.fault.is_none() && self.texts().filter(is_name).count() == self.filled()
    }

    /// Whether this could be a title, a note or a row of group names above `header`.
    fn could_be_above(&self, header: &Record, gap: bool) -> bool {
        let first = self.texts().next().unwrap_or_default();
        let (filled, width) = (self.filled(), header.filled());
        if self.cells.len() == 1 && !first.contains([' ', ':', '#']) {
            // One word is more likely the name of a single column, whose cells hold commas.
            return gap && width > 1;
        }
        if self.extent() == header.extent() && width > 1 && !gap {
            // A title ends before the table does. This is a header with unnamed columns.
            return false;
        }
        filled * 2 <= width
            || (filled < width && (gap || first.ends_with(':')))
            || (gap && first.ends_with(':'))
            || (gap && width == 1 && header.texts().all(|name| !name.contains(' ')))
    }
}

/// Whether two names differ only in letter case, spaces and punctuation.
pub fn same_name(a: &str, b: &str) -> bool {
    let letters = |name| {
        str::chars(name)
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
    };
    a == b || (letters(a).next().is_some() && letters(a).eq(letters(b)))
}

fn first_line_cells(head: &[u8]) -> Vec<String> {
    let head = String::from_utf8_lossy(head.trim_ascii_start());
    let line = head.split(['\r', '\n']).next().unwrap_or_default();
    line.split([',', ';', '\t', '|'])
        .map(str::to_owned)
        .collect()
}

/// Whether a text's first line names all the `wanted` columns.
pub fn names_all(head: &[u8], wanted: &[&str]) -> bool {
    let cells = first_line_cells(head);
    wanted
        .iter()
        .all(|name| cells.iter().any(|cell| same_name(cell, name)))
}

/// Whether a text's first line is several single words with separators between them.
pub fn may_be_header(head: &[u8]) -> bool {
    let cells = first_line_cells(head);
    cells.len() > 1
        && cells
            .iter()
            .all(|cell| !cell.is_empty() && !cell.contains(' '))
}

/// Whether a table's row starts as a line of totals does.
pub fn is_totals(row: &Value) -> bool {
    const LABELS: [&str; 9] = [
        "total",
        "totals",
        "grand total",
        "subtotal",
        "sum",
        "summe",
        "gesamt",
        "合计",
        "总计",
    ];
    let mut cells = row.as_object().into_iter().flat_map(|cells| cells.values());
    let first = cells.find(|cell| *cell != "").and_then(Value::as_str);
    first.is_some_and(|text| text.len() < 16 && LABELS.iter().any(|label| same_name(text, label)))
}

pub fn too_wide() -> Error {
    Error::new(
        Kind::Limit,
        format!("the row has more than the limit of {MAX_COLUMNS} cells"),
    )
}

/// The index of the header in `records`, none of which is blank.
fn find_header(records: &[&Record], source: &Source, wanted: &[&str]) -> usize {
    if let Some(line) = source.options.header_line {
        return records
            .iter()
            .position(|record| record.line >= line)
            .unwrap_or(0);
    }
    if !wanted.is_empty()
        && let Some(named) = records.iter().position(|record| record.has_all(wanted))
    {
        return named;
    }
    let is_header = |&index: &usize| {
        let (above, header, below) = (&records[..index], records[index], &records[index + 1..]);
        let width = header.extent();
        let fits = |row: &&&Record| {
            row.extent() <= width && (row.text.is_empty() || row.cells.len() >= width)
        };
        let gap_after = |at: usize| {
            records[at..=index]
                .windows(2)
                .any(|pair| pair[1].line > pair[0].last_line + 1)
        };
        header.could_be_names()
            && !below.is_empty()
            && below.iter().filter(fits).count() * 3 >= below.len() * 2
            && above
                .iter()
                .enumerate()
                .all(|(at, row)| row.could_be_above(header, gap_after(at)))
    };
    (1..records.len().min(SAMPLE / 2))
        .find(is_header)
        .unwrap_or(0)
}

/// How much `records` look like a table. More is better.
pub fn fit(records: &[Record], source: &Source, wanted: &[&str]) -> impl Ord + use<> {
    let records: Vec<_> = records.iter().filter(|record| !record.is_blank()).collect();
    let index = find_header(&records, source, wanted);
    let header = records.get(index).filter(|header| header.cells.len() > 1)?;
    let width = header.cells.len();
    let alike = records[index..]
        .iter()
        .filter(|row| row.cells.len() == width);
    // By lines, since the wrong separator makes a row of each line of a quoted cell.
    let lines: u64 = alike.map(|row| row.last_line - row.line + 1).sum();
    Some((
        header.has_all(wanted),
        lines,
        std::cmp::Reverse(index),
        width,
    ))
}

pub fn read(
    source: &Source,
    mut layout: Layout,
    records: impl Iterator<Item = Result<Record>>,
    wanted: &[&str],
    take: impl FnOnce(Layout, Rows<'_>) -> Result<()>,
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
        let index = find_header(&sample.iter().collect::<Vec<_>>(), source, wanted);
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
            layout.warnings.push(format!(
                "taking line {} of {} as the header and skipping what is above it; --header-line chooses another",
                header.line,
                source.name()
            ));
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
    let rows = sample.into_iter().map(Ok).chain(records);
    take(layout, &mut rows.map(|record| Ok(table.row(record?))))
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
    fn row(&self, mut record: Record) -> RawRow {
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
        RawRow {
            file: None,
            line: record.line,
            bytes: record.bytes,
            content: Value::Object(kept.map(|(_, cell)| cell).collect()),
            fault: record.fault,
        }
    }
}
