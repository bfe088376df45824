//! Values between JSON and Rhai, without loss.

mod as_json;
pub mod date;
pub mod messages;
pub mod nesting;
pub mod parse;

use rhai::{Array, Dynamic, ImmutableString, Map};
use serde_json::Value;

pub use as_json::{to_fields, to_json, to_json_text};

use super::fiber;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;

pub fn from_json(value: &Value) -> Dynamic {
    match value {
        Value::Null => Dynamic::UNIT,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(integer), _) => integer.into(),
            (None, Some(large)) => Dynamic::from(large),
            (None, None) => number.as_f64().map_or(Dynamic::UNIT, Dynamic::from_float),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => array(items, from_json),
        Value::Object(fields) => from_fields(fields),
    }
}

pub fn from_fields(fields: &JsonMap) -> Dynamic {
    map(fields.iter().map(|(k, v)| (k.as_str(), from_json(v))))
}

pub fn from_plain(value: &impl serde::Serialize) -> Dynamic {
    from_json(&serde_json::to_value(value).unwrap_or_default())
}

pub fn array<T>(items: impl IntoIterator<Item = T>, convert: impl FnMut(T) -> Dynamic) -> Dynamic {
    Dynamic::from_array(items.into_iter().map(convert).collect())
}

pub fn map<'a>(fields: impl IntoIterator<Item = (&'a str, Dynamic)>) -> Dynamic {
    let mut map = Map::new();
    for (key, value) in fields {
        map.insert(key.into(), value);
    }
    Dynamic::from_map(map)
}

/// Rhai shares one string among many places, so copies of it can be far larger than the value.
pub fn copy_text(text: &str) -> Result<String> {
    fiber::reserve(text.len())?;
    Ok(text.to_owned())
}

/// A string as it is, no value as nothing, and anything else as JSON.
pub fn to_text(value: &Dynamic) -> Result<String> {
    Ok(match to_json(value)? {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    })
}

/// Compares without converting.
pub fn equals_json(value: &Dynamic, json: &Value) -> bool {
    match json {
        Value::String(text) => (value.read_lock::<ImmutableString>()).is_some_and(|s| *s == *text),
        Value::Object(fields) => equals_fields(value, fields),
        Value::Array(theirs) => value.read_lock::<Array>().is_some_and(|ours| {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| equals_json(a, b))
        }),
        scalar => as_json::scalar(value).is_ok_and(|value| value == *scalar),
    }
}

pub fn equals_fields(value: &Dynamic, fields: &JsonMap) -> bool {
    value.read_lock::<Map>().is_some_and(|ours| {
        let has = |(key, json): (&String, _)| {
            let found = ours.get(key.as_str());
            found.is_some_and(|value| equals_json(value, json))
        };
        ours.len() == fields.len() && fields.iter().all(has)
    })
}

/// Such as "an array".
pub fn describe(value: &Dynamic) -> String {
    match value.type_name() {
        "()" => "()".to_owned(),
        "i64" | "u64" => "an integer".to_owned(),
        "f64" => "a float".to_owned(),
        "array" => "an array".to_owned(),
        "Fn" => "a function".to_owned(),
        path if path.contains("Range") => "a range".to_owned(),
        path => format!(
            "a {}",
            path.rsplit("::").next().unwrap_or(path).to_lowercase()
        ),
    }
}

pub fn mismatch(what: &str, wanted: &str, value: &Dynamic) -> Error {
    let message = format!("{what} must be {wanted}, not {}", describe(value));
    Error::new(Kind::Script, message)
}

pub fn as_map<'a>(value: &'a Dynamic, what: &str) -> Result<rhai::DynamicReadLock<'a, Map>> {
    let fields = value.read_lock();
    fields.ok_or_else(|| mismatch(what, "a map", value))
}

pub fn as_array<'a>(value: &'a Dynamic, what: &str) -> Result<rhai::DynamicReadLock<'a, Array>> {
    let items = value.read_lock();
    items.ok_or_else(|| mismatch(what, "an array", value))
}

pub fn as_string(value: &Dynamic, what: &str) -> Result<String> {
    match value.read_lock::<ImmutableString>() {
        Some(text) => copy_text(&text),
        None => Err(mismatch(what, "a string", value)),
    }
}

/// Digits in a string count too, since that is how `--set` and CSV cells give numbers.
pub fn as_count(value: &Dynamic, what: &str) -> Result<usize> {
    let count = value.to_string().parse().ok().filter(|count| *count > 0);
    let message = || format!("{what} must be a whole number above 0, not {value:?}");
    count.ok_or_else(|| Error::new(Kind::Script, message()))
}

/// A field that is there and has a value.
pub fn field<'a>(map: &'a Map, key: &str) -> Option<&'a Dynamic> {
    map.get(key).filter(|value| !value.is_unit())
}

pub fn string_field(map: &Map, key: &str) -> Result<Option<String>> {
    let text = |value: &Dynamic| match value.read_lock::<ImmutableString>() {
        Some(text) => copy_text(&text),
        None => Err(mismatch(&format!("`{key}`"), "a string", value)),
    };
    field(map, key).map(text).transpose()
}
