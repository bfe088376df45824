//! An answer's schema, in the subset that Anthropic can hold a model to. The answer is still checked
//! against the whole schema.

use serde_json::Value;

use crate::data::message::JsonMap;

#[rustfmt::skip]
const FORMATS: [&str; 10] = [
    "date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid",
];

pub fn schema(given: &Value) -> Value {
    let Some(fields) = given.as_object() else {
        return given.clone();
    };
    let (mut kept, mut told) = (JsonMap::new(), JsonMap::new());
    for (key, value) in fields {
        let (key, value) = match (key.as_str(), value) {
            ("$schema" | "$id", _) => continue,
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                let named = named
                    .iter()
                    .map(|(name, inner)| (name.clone(), schema(inner)));
                (&**key, Value::Object(named.collect()))
            }
            ("anyOf" | "oneOf", Value::Array(all)) => ("anyOf", all.iter().map(schema).collect()),
            ("allOf", Value::Array(all)) => ("allOf", all.iter().map(schema).collect()),
            ("items", _) => ("items", schema(value)),
            ("format", Value::String(name)) if FORMATS.contains(&&**name) => {
                ("format", value.clone())
            }
            ("minItems", _) if *value == 0 || *value == 1 => ("minItems", value.clone()),
            (
                "type"
                | "enum"
                | "const"
                | "required"
                | "$ref"
                | "title"
                | "description"
                | "additionalProperties",
                _,
            ) => (&**key, value.clone()),
            _ => {
                told.insert(key.clone(), value.clone());
                continue;
            }
        };
        kept.insert(key.to_owned(), value);
    }
    // An object that takes any key is left as it is. It is refused, and then goes in the prompt.
    if kept.contains_key("properties") {
        kept.entry("additionalProperties").or_insert(false.into());
    }
    if !told.is_empty() {
        let description = given["description"].as_str().unwrap_or_default();
        let description = format!("{description} Also: {}", Value::from(told));
        kept.insert("description".into(), description.trim_start().into());
    }
    kept.into()
}
