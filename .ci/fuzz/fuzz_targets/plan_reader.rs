//! Any bytes as a plan's file, and any text as an argument in a plan.

#![no_main]

use std::io::Write;

use mcp_run_fuzz::plan_line::{Line, read_id};
use mcp_run_fuzz::table::read::{Options, RawRow, Source};
use mcp_run_fuzz::table::respelling::{Locale, spelt_out};
use mcp_run_fuzz::table::write::write_csv;
use serde_json::{Value, json};

fn line(text: &str) -> Line {
    let arguments = json!({ "title": text, "count": 1200, "day": "2026-03-04" });
    let line =
        json!({ "id": "w1-1-0", "row": 1, "server": "s", "tool": "t", "arguments": arguments });
    serde_json::from_value(line).unwrap()
}

fn rows(bytes: &[u8], suffix: &str) -> Vec<RawRow> {
    let mut file = tempfile::NamedTempFile::with_suffix(suffix).unwrap();
    file.write_all(bytes).unwrap();
    let source = Source::new(file.path(), Options::default()).unwrap();
    let mut read = Vec::new();
    // Refusing a file is a right answer.
    drop(source.read(&["id", "tool"], |_, rows| {
        read.extend(rows.map_while(Result::ok));
        Ok(())
    }));
    read
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (choice, bytes) = input;
    let locale = Locale {
        has_decimal_points: choice & 4 > 0,
    };
    let text = String::from_utf8_lossy(bytes);
    let planned = line(&text);

    let (suffix, start) = [
        (".csv", ""),
        (".csv", "id,row,server,tool,title,count,day\n"),
        (".jsonl", ""),
        (".xlsx", ""),
    ][usize::from(choice & 3)];
    for row in rows(&[start.as_bytes(), bytes].concat(), suffix) {
        row.content["id"].as_str().and_then(read_id);
        planned.edited_cell(&row.content, locale);
        planned.edited_field(&row.content);
    }

    let (header, cells): (Vec<_>, Vec<_>) = (planned.cells(|_| true).into_iter())
        .map(|(name, cell)| (Value::from(name), spelt_out(cell)))
        .unzip();
    let mut csv = Vec::new();
    write_csv(header, [Ok(cells)].into_iter(), b',', true, &mut csv).unwrap();
    let [row] = &rows(&csv, ".csv")[..] else {
        panic!("one write was not read as one row");
    };
    assert!(row.fault.is_none());
    assert_eq!(planned.edited_cell(&row.content, locale), None);
    let another = line(&format!("{text}?"));
    assert_eq!(
        another.edited_cell(&row.content, locale).as_deref(),
        Some("title")
    );
});
