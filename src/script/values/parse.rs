//! JSON and YAML straight into Rhai's values, with no tree in between, and with turns for other runs.

use std::cell::Cell;
use std::fmt;

use rhai::{Array, Dynamic, Map};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::data::error::{Error, Result};
use crate::script::allowance::Allowance;
use crate::script::fiber;

const VALUES_BETWEEN_TURNS: u32 = 512;

/// The script that waits for a value to be built.
pub trait Pace {
    /// Lets other runs have their turn. Fails if the script must stop.
    fn pace(&self) -> Result<()>;
}

/// The inner error says why `text` is not JSON, and the outer one why the script must stop.
pub fn text(script: &dyn Pace, text: &str) -> Result<serde_json::Result<Dynamic>> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let parsed = build(script, |builder| builder.deserialize(&mut parser))?;
    Ok(parsed.and_then(|value| parser.end().map(|()| value)))
}

/// As [`text`], for YAML. Its parser keeps state in the thread, so it cannot pause.
pub fn yaml(text: &str) -> Result<Result<Dynamic, serde_saphyr::Error>> {
    struct Alone;
    impl Pace for Alone {
        fn pace(&self) -> Result<()> {
            Ok(())
        }
    }
    // The parser holds a scalar, and the copy of it for an anchor, before we see either.
    fiber::reserve(2 * text.len())?;
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    build(&Alone, |builder| {
        serde_saphyr::with_deserializer_from_str_with_options(text, options, |parser| {
            builder.deserialize(parser)
        })
    })
}

/// As [`super::from_json`], for a value that may be large.
pub fn value(script: &dyn Pace, value: &Value) -> Result<Dynamic> {
    Ok(build(script, |builder| builder.deserialize(value))?.unwrap_or_default())
}

fn build<T>(script: &dyn Pace, read: impl FnOnce(&Builder) -> T) -> Result<T> {
    let builder = Builder {
        script,
        count: Cell::new(0),
        stopped: Cell::new(None),
    };
    let value = read(&builder);
    builder.stopped.take().map_or(Ok(value), Err)
}

struct Builder<'a> {
    script: &'a dyn Pace,
    count: Cell<u32>,
    stopped: Cell<Option<Error>>,
}

impl Builder<'_> {
    /// Keeps our error, which the parser cannot carry.
    fn check<E: de::Error>(&self, outcome: Result<()>) -> Result<(), E> {
        outcome.map_err(|error| {
            self.stopped.set(Some(error));
            E::custom("stopped")
        })
    }
}

impl<'de> DeserializeSeed<'de> for &Builder<'_> {
    type Value = Dynamic;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Dynamic, D::Error> {
        self.count.update(|count| count.wrapping_add(1));
        if self.count.get().is_multiple_of(VALUES_BETWEEN_TURNS) {
            self.check(
                fiber::with_allowance(Allowance::check_step).and_then(|()| self.script.pace()),
            )?;
        }
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &Builder<'_> {
    type Value = Dynamic;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Dynamic, E> {
        Ok(Dynamic::UNIT)
    }

    fn visit_none<E>(self) -> Result<Dynamic, E> {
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

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Dynamic, E> {
        // An alias in YAML is a new copy of its text.
        self.check(fiber::reserve(text.len()))?;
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
            self.check(fiber::reserve(key.len()))?;
            fields.insert(key.into(), object.next_value_seed(self)?);
        }
        Ok(Dynamic::from_map(fields))
    }
}
