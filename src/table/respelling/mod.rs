//! Whether a cell is still the value that was written, after a spreadsheet has opened and saved it.

mod dates;
mod numbers;

use serde_json::Value;

use super::cells::text;

/// A spreadsheet cuts a cell a little after this many UTF-16 units.
const LONGEST_CELL: usize = 32_700;
const TRUE: [&str; 7] = [
    "true",
    "wahr",
    "vrai",
    "verdadero",
    "vero",
    "verdadeiro",
    "waar",
];
const FALSE: [&str; 5] = ["false", "falsch", "faux", "falso", "onwaar"];

#[derive(Clone, Copy)]
pub struct Locale {
    /// `1.200` may be twelve hundred.
    pub points_may_group: bool,
}

pub fn is_same(written: &Value, cell: &Value, locale: Locale) -> bool {
    if written == cell {
        return true;
    }
    let plain = |value: &Value| {
        text(value.clone())
            .replace("\r\n", "\n")
            .replace('\r', "\n")
    };
    let (written, cell) = (plain(written), plain(cell));
    // The mark that keeps a formula as text may have been added, kept or dropped.
    let is_mark_or_space = |c: char| c == '\'' || c.is_whitespace();
    let [written, cell] =
        [&written, &cell].map(|it| it.trim_start_matches(is_mark_or_space).trim_end());
    let start = cell.strip_suffix(" [cut]").unwrap_or(cell);
    let both_among = |words: &[&str]| {
        [written, cell]
            .iter()
            .all(|it| words.contains(&&*it.to_lowercase()))
    };
    written == cell
        || start.encode_utf16().count() > LONGEST_CELL && written.starts_with(start)
        || both_among(&TRUE)
        || both_among(&FALSE)
        || numbers::is_same(written, cell, locale)
        || dates::is_same(written, cell)
}
