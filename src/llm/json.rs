//! Finding JSON in a model's prose.

use serde::de::IgnoredAny;
use serde_json::Value;

/// Leaves room for the messages and records that such a value is stored inside.
pub const MAX_DEPTH: usize = 64;

/// The length of the JSON value that `text` starts with or, if it is broken, of the part that was
/// read. Going on from either keeps a scan linear.
pub fn extent(text: &str) -> Result<usize, usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Ok(values.byte_offset()),
        Some(Err(error)) if !error.is_eof() => {
            let lines = text.split_inclusive('\n');
            let before: usize = lines
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let fault = before + error.column().saturating_sub(1);
            Err(text.ceil_char_boundary(fault.max(1)))
        }
        _ => Err(text.len()),
    }
}

pub fn parse(text: &str) -> Result<Value, String> {
    let value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    match is_deeper(&value, MAX_DEPTH) {
        true => Err(format!("it is nested more than {MAX_DEPTH} levels deep")),
        false => Ok(value),
    }
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => true,
        Value::Array(items) => items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(fields) => fields.values().any(|field| is_deeper(field, levels - 1)),
        _ => false,
    }
}

/// `text` without the Markdown code fence around it, if it has one.
pub fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let Some(inside) = text.strip_prefix("```") else {
        return text;
    };
    let inside = inside.strip_prefix("json").unwrap_or(inside);
    inside.strip_suffix("```").unwrap_or(inside).trim()
}

/// The start of `text`, short enough for a message.
pub fn excerpt(text: &str, bytes: usize) -> String {
    // Redacted first, since half a secret would not be recognised later.
    let text = crate::data::secret::redact(text.trim());
    match text.len() > bytes {
        true => format!("{}…", &text[..text.floor_char_boundary(bytes)]),
        false => text.into_owned(),
    }
}

/// Follows brackets and strings through JSON that is unfinished, or may be broken.
#[derive(Default)]
pub struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
    closed: bool,
}

impl Nesting {
    /// Reads on until the outermost bracket closes, and gives the length of `text` up to there.
    pub fn feed(&mut self, text: &str) -> Option<usize> {
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth > 0 => {
                    self.depth -= 1;
                    if self.depth == 0 {
                        self.closed = true;
                        return Some(at + 1);
                    }
                }
                _ => {}
            }
        }
        None
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn is_open(&self) -> bool {
        self.depth > 0
    }
}
