//! The protocol's places, which are URIs and UTF-16 columns counted from 0, to and from ours.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use url::Url;

use crate::data::error::Location;

/// A text that has no file yet, such as `untitled:1`, goes by its URI.
pub fn path(uri: &str) -> PathBuf {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    url.and_then(|url| url.to_file_path().ok())
        .unwrap_or_else(|| uri.into())
}

pub fn uri(path: &Path) -> String {
    Url::from_file_path(path).map_or_else(|()| path.display().to_string(), String::from)
}

/// The byte at a position. One past the end of its line is at that end.
pub fn offset(text: &str, position: &Value) -> Option<usize> {
    let (line, column) = (position["line"].as_u64()?, position["character"].as_u64()?);
    let before = text.split_inclusive('\n').take(line.try_into().ok()?);
    let start: usize = before.map(str::len).sum();
    let mut units = 0;
    let within = text[start..].chars().take_while(|c| {
        units += c.len_utf16() as u64;
        *c != '\n' && units <= column
    });
    Some(start + within.map(char::len_utf8).sum::<usize>())
}

pub fn position(text: &str, offset: usize) -> Value {
    let line = text[..offset].rsplit('\n').next().unwrap_or_default();
    json!({ "line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count() })
}

/// The range of the word at a location, or of the one character there.
pub fn word(at: &Location) -> Value {
    let mut characters = at.source.chars();
    let start: usize = characters
        .by_ref()
        .take(at.column.saturating_sub(1))
        .map(char::len_utf16)
        .sum();
    let first = characters.next().map_or(0, char::len_utf16);
    let rest = characters.take_while(|c| c.is_alphanumeric() || *c == '_');
    let end = start + first + rest.map(char::len_utf16).sum::<usize>();
    let place = |character| json!({ "line": at.line.saturating_sub(1), "character": character });
    json!({ "start": place(start), "end": place(end) })
}
