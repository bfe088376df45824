//! A call's arguments against the tool's schema: coerced where the schema leaves no doubt, then
//! checked.

use jsonschema::Validator;
use serde_json::Value;

use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::tool::Tool;

const SHOWN_FAULTS: usize = 5;
const SHOWN_FAULT_CHARS: usize = 300;
const SHOWN_SCHEMA_CHARS: usize = 1500;
/// Ends a cycle of `$ref`s, and a schema that branches without end.
const MAX_ALTERNATIVES: usize = 64;

/// `None` if the schema does not compile, which leaves the checking to the server.
pub fn compile(schema: &Value, check_formats: bool) -> Option<Validator> {
    let options = jsonschema::options().should_validate_formats(check_formats);
    options.build(schema).ok()
}

/// The arguments as the tool wants them, or `Kind::Arguments` with what a model needs to do better.
/// Arguments that fit already are never changed.
pub fn prepare_arguments(tool: &Tool, arguments: JsonMap) -> Result<JsonMap> {
    let schema = &tool.input_schema;
    if plainly_fits(&arguments, schema) {
        return Ok(arguments);
    }
    let Some(validator) = (tool.derived.validator).get_or_init(|| compile(schema, false)) else {
        return Ok(arguments);
    };
    let mut arguments = Value::Object(arguments);
    if !validator.is_valid(&arguments) {
        coerce(&mut arguments, schema, schema);
        let faults = validator.iter_errors(&arguments).take(SHOWN_FAULTS);
        let faults: Vec<_> = faults.map(|fault| describe(&fault)).collect();
        if !faults.is_empty() {
            return Err(misfit(tool, &faults));
        }
    }
    match arguments {
        Value::Object(arguments) => Ok(arguments),
        _ => unreachable!("only text and scalars are replaced"),
    }
}

/// Most tools take a few scalars with nothing but a type each. Setting up the first validator of a
/// process takes milliseconds, which such a call need not wait for.
fn plainly_fits(arguments: &JsonMap, schema: &Value) -> bool {
    let is_note = |key: &str| matches!(key, "description" | "title" | "default" | "$schema");
    let fits = |value: &Value, property: &Value| {
        let Some(keywords) = property.as_object() else {
            return false;
        };
        keywords.iter().all(|(key, wanted)| match key.as_str() {
            "type" => wanted.as_str().is_some_and(|kind| is_of_type(value, kind)),
            key => is_note(key),
        })
    };
    let is_given = |name: &Value| name.as_str().is_some_and(|n| arguments.contains_key(n));
    let mut keywords = schema.as_object().into_iter().flatten();
    keywords.all(|(key, value)| match key.as_str() {
        "type" => value == "object",
        "required" => value.as_array().is_some_and(|n| n.iter().all(is_given)),
        "properties" => (arguments.iter())
            .all(|(name, given)| value.get(name).is_none_or(|property| fits(given, property))),
        "additionalProperties" => (arguments.keys()).all(|n| schema["properties"].get(n).is_some()),
        key => is_note(key),
    })
}

fn is_of_type(value: &Value, kind: &str) -> bool {
    match kind {
        "string" => value.is_string(),
        "number" => value.is_number(),
        "integer" => value.is_i64() || value.is_u64(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        "null" => value.is_null(),
        _ => false,
    }
}

/// The schema, and those that it refers to or is a choice of.
fn alternatives<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let mut found = vec![schema];
    let mut next = 0;
    while next < found.len().min(MAX_ALTERNATIVES) {
        let schema = found[next];
        let pointer = schema["$ref"].as_str().and_then(|r| r.strip_prefix('#'));
        found.extend(pointer.and_then(|pointer| root.pointer(pointer)));
        let branches = ["anyOf", "oneOf", "allOf"].map(|key| schema[key].as_array());
        found.extend(branches.into_iter().flatten().flatten());
        next += 1;
    }
    found
}

fn types<'a>(schemas: &[&'a Value]) -> Vec<&'a str> {
    let named = schemas.iter().flat_map(|schema| match &schema["type"] {
        Value::Array(several) => several,
        one => std::slice::from_ref(one),
    });
    named.filter_map(Value::as_str).collect()
}

fn coerce(value: &mut Value, schema: &Value, root: &Value) {
    let schemas = alternatives(schema, root);
    let types = types(&schemas);
    let fits = |value: &Value| types.iter().any(|kind| is_of_type(value, kind));
    if !fits(value) {
        let meant = match &*value {
            Value::String(text) => parse_exactly(text),
            Value::Number(number) if !types.contains(&"integer") => Some(number.to_string().into()),
            _ => None,
        };
        if let Some(meant) = meant.filter(fits) {
            *value = meant;
        }
    }
    // Where several branches describe one part, there is no telling which was meant.
    let only = |part: &dyn Fn(&Value) -> Option<&Value>| {
        let mut parts = schemas.iter().filter_map(|schema| part(schema));
        parts.next().filter(|_| parts.next().is_none())
    };
    match value {
        Value::Array(items) => {
            if let Some(schema) = only(&|schema| schema.get("items")) {
                items.iter_mut().for_each(|item| coerce(item, schema, root));
            }
        }
        Value::Object(fields) => fields.retain(|name, field| {
            let Some(schema) = only(&|schema| schema["properties"].get(name)) else {
                return true;
            };
            coerce(field, schema, root);
            !(field.is_null() && stands_for_nothing(name, schema, &schemas, root))
        }),
        _ => {}
    }
}

/// JSON in text, unless it is a whole number too long to keep all its digits.
fn parse_exactly(text: &str) -> Option<Value> {
    let value: Value = serde_json::from_str(text).ok()?;
    (!value.is_f64() || text.contains(['.', 'e', 'E'])).then_some(value)
}

/// Whether a null is a model's way to leave out an optional field that cannot be null.
fn stands_for_nothing(name: &str, schema: &Value, parents: &[&Value], root: &Value) -> bool {
    let required = parents.iter().filter_map(|p| p["required"].as_array());
    let types = types(&alternatives(schema, root));
    !types.is_empty() && !types.contains(&"null") && !required.flatten().any(|r| r == name)
}

fn describe(fault: &jsonschema::ValidationError<'_>) -> String {
    let place = fault.instance_path().to_string().replace('/', ".");
    let text = match place.strip_prefix('.') {
        Some(place) => format!("`{place}`: {fault}"),
        None => fault.to_string(),
    };
    match text.chars().count() > SHOWN_FAULT_CHARS {
        true => format!("`{}`: {}", place.trim_start_matches('.'), fault.masked()),
        false => text,
    }
}

fn misfit(tool: &Tool, faults: &[String]) -> Error {
    let message = format!(
        "the arguments do not fit `{}`: {}",
        tool.name,
        faults.join("; ")
    );
    let hint = format!("it takes {:.SHOWN_SCHEMA_CHARS$}", signature(tool));
    Error::new(Kind::Arguments, message).with_hint(hint)
}

/// The parameters in short, as in `(path: string, depth?: integer)`.
pub fn signature(tool: &Tool) -> String {
    let root = &tool.input_schema;
    let properties = root["properties"].as_object().into_iter().flatten();
    let parameters = properties.map(|(name, schema)| {
        let mut required = root["required"].as_array().into_iter().flatten();
        let mark = if required.any(|r| r == name) { "" } else { "?" };
        let mut types = types(&alternatives(schema, root));
        types.dedup();
        match types.is_empty() {
            true => format!("{name}{mark}"),
            false => format!("{name}{mark}: {}", types.join(" | ")),
        }
    });
    format!("({})", parameters.collect::<Vec<_>>().join(", "))
}
