//! A script's values as JSON: a tree, or text with no tree in between.

use std::cell::Cell;

use rhai::{Array, Dynamic, ImmutableString, Map};
use serde::{Serialize, Serializer, ser};
use serde_json::{Number, Value};

use super::{date, describe, nesting};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::script::{fiber, limits};

pub fn to_json(value: &Dynamic) -> Result<Value> {
    write(value, limits::JSON_NESTING, |it| serde_json::to_value(it))
}

pub fn to_json_text(value: &Dynamic) -> Result<String> {
    write(value, limits::JSON_NESTING, |it| serde_json::to_string(it))
}

pub fn to_fields(fields: &Map) -> Result<JsonMap> {
    let mut converted = JsonMap::with_capacity(fields.len());
    for (key, value) in fields {
        let value = write(value, limits::JSON_NESTING - 1, |it| {
            serde_json::to_value(it)
        })?;
        converted.insert(key.to_string(), value);
    }
    Ok(converted)
}

fn write<T>(
    value: &Dynamic,
    levels_left: usize,
    serialise: impl FnOnce(&AsJson) -> serde_json::Result<T>,
) -> Result<T> {
    let stopped = &Cell::new(None);
    let written = serialise(&AsJson {
        value,
        levels_left,
        stopped,
    });
    stopped.take().map_or(Ok(()), Err)?;
    written.context(Kind::Script, || "cannot write JSON".into())
}

#[derive(Clone, Copy)]
struct AsJson<'a> {
    value: &'a Dynamic,
    levels_left: usize,
    /// Keeps our error, which a serialiser cannot carry.
    stopped: &'a Cell<Option<Error>>,
}

impl AsJson<'_> {
    fn check<T, E: ser::Error>(&self, outcome: Result<T>) -> Result<T, E> {
        outcome.map_err(|error| {
            self.stopped.set(Some(error));
            E::custom("stopped")
        })
    }

    /// The same for the inside of an array or a map of that many items.
    fn inside<E: ser::Error>(&self, items: usize) -> Result<Self, E> {
        let too_deep = || nesting::too_deep(limits::JSON_NESTING);
        let levels_left = self.check(self.levels_left.checked_sub(1).ok_or_else(too_deep))?;
        self.check(fiber::reserve(items * size_of::<Value>()))?;
        Ok(Self {
            levels_left,
            ..*self
        })
    }
}

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if let Some(text) = self.value.read_lock::<ImmutableString>() {
            // Rhai shares one string among many places, so the JSON can be far larger than the value.
            self.check(fiber::reserve(text.len()))?;
            out.serialize_str(&text)
        } else if let Some(fields) = self.value.read_lock::<Map>() {
            let inside = self.inside(fields.len())?;
            let fields = fields.iter();
            out.collect_map(fields.map(|(key, value)| (key.as_str(), AsJson { value, ..inside })))
        } else if let Some(items) = self.value.read_lock::<Array>() {
            let inside = self.inside(items.len())?;
            out.collect_seq(items.iter().map(|value| AsJson { value, ..inside }))
        } else {
            self.check(scalar(self.value))?.serialize(out)
        }
    }
}

pub(super) fn scalar(value: &Dynamic) -> Result<Value> {
    let impossible = |what: String| Error::new(Kind::Script, format!("JSON cannot hold {what}"));
    if value.is_unit() {
        Ok(Value::Null)
    } else if let Ok(integer) = value.as_int() {
        Ok(integer.into())
    } else if let Ok(truth) = value.as_bool() {
        Ok(truth.into())
    } else if let Ok(float) = value.as_float() {
        let number = Number::from_f64(float).map(Value::Number);
        number.ok_or_else(|| impossible(format!("the number {float}")))
    } else if let Ok(character) = value.as_char() {
        Ok(character.to_string().into())
    } else if let Some(large) = value.read_lock::<u64>() {
        Ok((*large).into())
    } else if let Some(date) = value.read_lock::<date::Date>() {
        Ok(date.to_string().into())
    } else if let Ok(bytes) = value.as_blob_ref() {
        fiber::reserve(bytes.len() * size_of::<Value>())?;
        Ok(bytes.as_slice().into())
    } else {
        Err(impossible(describe(value)))
    }
}
