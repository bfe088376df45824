//! JSON straight into Rhai's values, with no tree in between, and with turns for other runs.

use std::cell::Cell;
use std::fmt;

use rhai::{Array, Dynamic, Map};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::data::error::Result;
use crate::script::task::Task;

const VALUES_BETWEEN_CHECKS: u32 = 512;

/// The inner error says why `text` is not JSON, and the outer one why the task must stop.
pub fn text(task: &Task, text: &str) -> Result<serde_json::Result<Dynamic>> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let parsed = read(task, &mut parser)?;
    Ok(parsed.and_then(|value| parser.end().map(|()| value)))
}

/// As [`super::from_json`], for a value that may be large.
pub fn value(task: &Task, value: &Value) -> Result<Dynamic> {
    Ok(read(task, value)?.unwrap_or_default())
}

fn read<'de, D: Deserializer<'de>>(task: &Task, input: D) -> Result<Result<Dynamic, D::Error>> {
    let count = &Cell::new(0);
    let value = Builder { task, count }.deserialize(input);
    task.fatal().cloned().map_or(Ok(value), Err)
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    task: &'a Task,
    count: &'a Cell<u32>,
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Dynamic;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Dynamic, D::Error> {
        self.count.update(|count| count.wrapping_add(1));
        if self.count.get().is_multiple_of(VALUES_BETWEEN_CHECKS)
            && let Err(error) = self
                .task
                .reserve(0)
                .and_then(|()| self.task.share_the_thread())
        {
            self.task.abort(error);
            return Err(de::Error::custom("stopped"));
        }
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Dynamic;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Dynamic, E> {
        Ok(Dynamic::UNIT)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Dynamic, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Dynamic, E> {
        Ok(integer.into())
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Dynamic, E> {
        Ok(i64::try_from(integer).map_or_else(|_| Dynamic::from(integer), Dynamic::from_int))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Dynamic, E> {
        Ok(Dynamic::from_float(float))
    }

    fn visit_str<E>(self, text: &str) -> Result<Dynamic, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Dynamic, A::Error> {
        let mut items = Array::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Dynamic::from_array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Dynamic, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = object.next_key::<String>()? {
            fields.insert(key.into(), object.next_value_seed(self)?);
        }
        Ok(Dynamic::from_map(fields))
    }
}
