use serde_json::Value;

use super::{Call, Outcome, Topic};
use crate::data::error::{Context, Error, Kind, Result};
use crate::documents::xml;
use crate::script::{fiber, long_work, values};
use crate::system::runtime::LARGE_JSON;
use crate::table::read::{Format, Source};
use crate::table::write::write_csv;

/// Parsed JSON takes about this many bytes for each value.
const BYTES_PER_VALUE: usize = 64;

pub const TOPIC: Topic = Topic {
    name: "JSON, YAML, XML and CSV",
    global: None,
    functions: functions! {
        /// Any value as JSON text. `()` is `null`, and a map's keys are sorted.
        "to_json(value: any) -> string" => to_json,
        /// The value in a JSON text. Floats and 64-bit integers come through exactly.
        "parse_json(text: string) -> any" => parse_json,
        /// The value in a YAML document. As in YAML 1.2, `no` and `on` are text.
        "parse_yaml(text: string) -> any" => parse_yaml,
        /// A map of text cells for each row of a table, which is read as [a batch's](tables.md) is.
        "parse_csv(text: string) -> [map]" => parse_csv,
        /// An array of maps, or of arrays, as CSV. A text that a spreadsheet would take for a formula gets a
        /// `'` before it. The columns of maps are sorted, unless `columns` names them.
        ///
        /// ```rhai
        /// to_csv([#{ id: 7, name: "Bond" }], ["name", "id"])
        /// ```
        "to_csv(rows: array, columns?: array) -> string" => to_csv,
        /// XML as nested maps. An element is its text, or a map of its `@attributes`, its children and its
        /// `#text`. Children of one name are an array if there are several, or if `arrays` has that name.
        ///
        /// ```rhai
        /// parse_xml(`<feed><item id="7">News</item></feed>`, ["item"]).feed.item[0]["@id"]
        /// ```
        "parse_xml(text: string, arrays?: array) -> map" => parse_xml,
    },
};

fn to_json(call: &mut Call) -> Outcome {
    let value = &*call.arguments[0];
    let write = || values::to_json_text(value);
    let text = match long_work::is_larger_than(LARGE_JSON, [value]) {
        true => call.task.apart(write),
        false => write(),
    };
    Ok(text?.into())
}

fn parse_json(call: &mut Call) -> Outcome {
    let text = call.text(0);
    let separators = memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count();
    call.task.reserve(separators * BYTES_PER_VALUE)?;
    let value = values::parse::text(call.task, text.trim_start_matches('\u{feff}'))?;
    Ok(value.context(Kind::Script, || "the text is not JSON".into())?)
}

fn parse_yaml(call: &mut Call) -> Outcome {
    let text = call.text(0);
    call.compute(|| {
        values::parse::yaml(&text)?.context(Kind::Script, || "the text is not YAML".into())
    })
}

fn parse_csv(call: &mut Call) -> Outcome {
    let text = call.text(0);
    let source = call.apart_if_large(|| Source::of_text(&text, Format::Csv))?;
    let table = read_csv(call, &source).map_err(|error| match error.stops_run() {
        true => error,
        // Its hints are about a batch's flags.
        false => Error::new(
            Kind::Script,
            format!("the text is not CSV: {}", error.message),
        ),
    });
    Ok(table?.into())
}

/// The rows are made on the run's own thread, since memory from another is slower to free.
fn read_csv(call: &Call, source: &Source) -> Result<rhai::Array> {
    let mut table = rhai::Array::new();
    call.apart_if_large(|| source.settle(&[]))?;
    source.read(&[], |layout, rows| {
        layout.warnings.iter().for_each(|it| call.warn(it));
        for row in rows {
            let row = row?;
            if let Some(fault) = row.fault {
                return Err(Error::new(
                    Kind::Script,
                    format!("line {}: {}", row.line, fault.message),
                ));
            }
            call.task.reserve(row.bytes)?;
            call.task.share_the_thread()?;
            table.push(values::from_json(&row.content));
        }
        Ok(())
    })?;
    Ok(table)
}

fn to_csv(call: &mut Call) -> Outcome {
    let (rows, columns) = (&*call.arguments[0], names(call, 1, "`columns`")?);
    call.compute(|| csv_text(&values::as_array(rows, "`rows`")?, columns))
}

fn csv_text(rows: &[rhai::Dynamic], mut columns: Vec<String>) -> Result<String> {
    let of_maps = rows.first().is_none_or(|row| row.is_map());
    if of_maps && columns.is_empty() {
        let mut all = std::collections::BTreeSet::new();
        for row in rows.iter() {
            all.extend(values::as_map(row, "each row")?.keys().cloned());
        }
        columns = all.into_iter().map(Into::into).collect();
    }
    let header = Vec::from_iter(columns.iter().map(|name| Value::from(&**name)));
    let mut table = Vec::from_iter(Some(header).filter(|header| !header.is_empty()));
    let mut unused = Vec::from_iter(columns.iter().filter(|_| of_maps && !rows.is_empty()));
    for row in rows.iter() {
        fiber::reserve(columns.len() * BYTES_PER_VALUE)?;
        table.push(match values::to_json(row)? {
            Value::Array(cells) if !of_maps => cells,
            Value::Object(fields) if of_maps => {
                unused.retain(|name| !fields.contains_key(*name));
                let cell = |name| fields.get(name).cloned().unwrap_or_default();
                columns.iter().map(cell).collect()
            }
            _ => {
                return Err(values::mismatch(
                    "each row",
                    "like the first, a map or an array",
                    row,
                ));
            }
        });
    }
    if let Some(name) = unused.first() {
        return Err(Error::new(
            Kind::Script,
            format!("no row has the column `{name}`"),
        ));
    }
    let (mut table, mut text) = (table.into_iter(), Vec::new());
    if let Some(first) = table.next() {
        let written = write_csv(first, table.map(Ok), b',', false, &mut text);
        written.map_err(|_| Error::new(Kind::Script, "the rows are of different lengths"))?;
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}

fn parse_xml(call: &mut Call) -> Outcome {
    let (text, arrays) = (call.text(0), names(call, 1, "`arrays`")?);
    let values = memchr::memchr2_iter(b'<', b'=', text.as_bytes()).count();
    call.task
        .reserve(text.len() + values * 4 * BYTES_PER_VALUE)?;
    call.compute(|| {
        let value = xml::parse(text.trim_start_matches('\u{feff}'), &arrays);
        let value = value.context(Kind::Script, || "cannot read the XML".into())?;
        Ok(values::from_json(&value))
    })
}

/// An array of texts, which is empty if it was left out.
fn names(call: &Call, index: usize, what: &str) -> Result<Vec<String>> {
    let Some(given) = call.value(index) else {
        return Ok(Vec::new());
    };
    let name = |name| values::as_string(name, &format!("each of {what}"));
    let given = values::as_array(given, what)?;
    given.iter().map(name).collect()
}
