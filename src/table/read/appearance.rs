//! Where a sheet shows something else than its cells' values. calamine does not tell, so this reads
//! the workbook's XML once more.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Seek};

use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

const CELLS_NAMED: usize = 3;

/// In the order of their warnings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Merged,
    Uncalculated,
    Padded,
    Percent,
    Rounded,
    Hidden,
}

#[derive(Default)]
struct Findings(BTreeMap<Cause, (Vec<String>, u64)>);

impl Findings {
    fn add(&mut self, cause: Cause, place: impl FnOnce() -> String) {
        let (named, count) = self.0.entry(cause).or_default();
        named.extend((named.len() < CELLS_NAMED).then(place));
        *count += 1;
    }
}

/// One warning for each cause, with the first cells that it applies to.
pub fn warnings(file: impl Read + Seek, sheet: &str) -> anyhow::Result<Vec<String>> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let (formats, part) = (formats(&mut archive)?, part_of(&mut archive, sheet)?);
    let mut findings = Findings::default();
    let (mut cell, mut format, mut is_number) = (String::new(), None, false);
    let (mut row, mut awaits_value) = (0_u64, false);
    walk(&mut archive, &part, |node| match node {
        Node::Start("row", tag) => {
            row = attribute(tag, "r")
                .and_then(|number| number.parse().ok())
                .unwrap_or(row.saturating_add(1));
            if matches!(attribute(tag, "hidden").as_deref(), Some("1" | "true")) {
                findings.add(Cause::Hidden, || format!("row {row}"));
            }
        }
        Node::Start("c", tag) => {
            cell = attribute(tag, "r").unwrap_or_else(|| format!("a cell of row {row}"));
            format =
                attribute(tag, "s").and_then(|style| formats.get(style.parse::<usize>().ok()?));
            is_number = attribute(tag, "t").is_none_or(|kind| kind == "n");
        }
        Node::Start("f", _) => awaits_value = is_number,
        Node::Value(text) => {
            awaits_value = false;
            if let Some((format, number)) = format.filter(|_| is_number).zip(text.parse().ok())
                && let Some(cause) = difference(format, number)
            {
                findings.add(cause, || {
                    format!("{cell} is {number} under the format {format}")
                });
            }
        }
        Node::End("c") if std::mem::take(&mut awaits_value) => {
            findings.add(Cause::Uncalculated, || cell.clone())
        }
        Node::Start("mergeCell", tag) => {
            findings.add(Cause::Merged, || attribute(tag, "ref").unwrap_or_default())
        }
        _ => {}
    })?;
    let warning = |(cause, (named, count)): (Cause, (Vec<String>, u64))| {
        let (what, remedy) = match cause {
            Cause::Merged => (
                "only the first of merged cells has their value",
                "unmerge them, and fill in each",
            ),
            Cause::Uncalculated => (
                "a formula that was never calculated is read as empty",
                "open the file in a spreadsheet, and save it",
            ),
            Cause::Padded => (
                "a number is read without the zeros and signs that its format adds",
                "to keep them, save the sheet as CSV",
            ),
            Cause::Percent => (
                "a percentage is read as a fraction",
                "for the text that is shown, save the sheet as CSV",
            ),
            Cause::Rounded => (
                "a number is read with the digits that its format hides",
                "for the text that is shown, save the sheet as CSV",
            ),
            Cause::Hidden => (
                "hidden and filtered rows are read too",
                "delete them, or choose rows with --rows",
            ),
        };
        let more = match count - named.len() as u64 {
            0 => String::new(),
            more => format!(", and {more} more"),
        };
        format!(
            "in the sheet {sheet}, {what} ({}{more}); {remedy}",
            named.join(", ")
        )
    };
    Ok(findings.0.into_iter().map(warning).collect())
}

/// How `format` shows `number` as other digits than it has. Grouping, units and dates do not count.
fn difference(format: &str, number: f64) -> Option<Cause> {
    let mut code = String::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        match character {
            ';' => break,
            '"' | '[' => {
                characters.find(|end| *end == if character == '[' { ']' } else { '"' });
                code.push(' ');
            }
            '\\' | '_' | '*' => code.extend(characters.next().map(|_| ' ')),
            other => code.push(other.to_ascii_lowercase()),
        }
    }
    let is_digit = |c: char| "0#?".contains(c);
    if !code.contains(is_digit) || code.contains(['y', 'm', 'd', 'h', 's', 'e', '/']) {
        return None;
    }
    let digits = code.trim_matches(|c| !is_digit(c) && c != '.' && c != ',');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let scaled = number * 10_f64.powi(fraction.matches(is_digit).count().min(30) as i32);
    if code.contains('%') {
        Some(Cause::Percent)
    } else if whole.contains(|c| !is_digit(c) && c != ',')
        || whole.matches('0').count() > number.abs().trunc().to_string().len()
    {
        Some(Cause::Padded)
    } else {
        (digits.ends_with(',') || (scaled - scaled.round()).abs() > 1e-9 * scaled.abs())
            .then_some(Cause::Rounded)
    }
}

/// The number format of each cell style.
fn formats(archive: &mut ZipArchive<impl Read + Seek>) -> anyhow::Result<Vec<String>> {
    let built_in = [
        (1, "0"),
        (2, "0.00"),
        (3, "#,##0"),
        (4, "#,##0.00"),
        (9, "0%"),
        (10, "0.00%"),
        (37, "#,##0"),
        (38, "#,##0"),
        (39, "#,##0.00"),
        (40, "#,##0.00"),
    ];
    let mut codes =
        BTreeMap::from_iter(built_in.map(|(id, code)| (id.to_string(), code.to_owned())));
    let (mut formats, mut is_for_cells) = (Vec::new(), false);
    if archive.index_for_name("xl/styles.xml").is_some() {
        walk(archive, "xl/styles.xml", |node| match node {
            Node::Start("numFmt", tag) => {
                codes.extend(attribute(tag, "numFmtId").zip(attribute(tag, "formatCode")))
            }
            Node::Start("cellXfs", _) => is_for_cells = true,
            Node::End("cellXfs") => is_for_cells = false,
            Node::Start("xf", tag) if is_for_cells => {
                formats.push(
                    attribute(tag, "numFmtId")
                        .and_then(|id| codes.get(&id).cloned())
                        .unwrap_or_default(),
                );
            }
            _ => {}
        })?;
    }
    Ok(formats)
}

/// The name of a sheet's file in the archive.
fn part_of(archive: &mut ZipArchive<impl Read + Seek>, sheet: &str) -> anyhow::Result<String> {
    let mut find = |part, element: &str, (key, value): (&str, &str), wanted: &str| {
        let mut found = None;
        walk(archive, part, |node| match node {
            Node::Start(name, tag)
                if name == element && attribute(tag, key).as_deref() == Some(value) =>
            {
                found = attribute(tag, wanted)
            }
            _ => {}
        })?;
        found.ok_or_else(|| anyhow::anyhow!("{part} does not list it"))
    };
    let id = find("xl/workbook.xml", "sheet", ("name", sheet), "id")?;
    let target = find(
        "xl/_rels/workbook.xml.rels",
        "Relationship",
        ("Id", &id),
        "Target",
    )?;
    Ok(format!(
        "xl/{}",
        target.trim_start_matches('/').trim_start_matches("xl/")
    ))
}

enum Node<'a> {
    Start(&'a str, &'a BytesStart<'a>),
    /// The text of a `<v>`.
    Value(&'a str),
    End(&'a str),
}

fn walk(
    archive: &mut ZipArchive<impl Read + Seek>,
    part: &str,
    mut visit: impl FnMut(Node),
) -> anyhow::Result<()> {
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(archive.by_name(part)?));
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut is_in_value) = (Vec::new(), false);
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) => {
                is_in_value = tag.local_name().as_ref() == "v";
                visit(Node::Start(tag.local_name().as_ref(), &tag));
            }
            Event::Text(text) if is_in_value => visit(Node::Value(&text)),
            Event::End(tag) => {
                is_in_value = false;
                visit(Node::End(tag.local_name().as_ref()));
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let found = tag
        .attributes()
        .flatten()
        .find(|it| it.key.local_name().as_ref() == name)?;
    Some(quick_xml::escape::unescape(&found.value).ok()?.into_owned())
}
