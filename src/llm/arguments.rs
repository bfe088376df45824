//! A call as the model wrote it, turned into the call that it meant.

use std::sync::Arc;

use serde_json::Value;

use super::{json, names};
use crate::data::message::{JsonMap, ToolCall};
use crate::data::tool::Tool;

/// Bounds the walk through a schema whose `$ref`s loop or fan out.
const MAX_ALTERNATIVES: usize = 64;

/// The call has no id yet.
pub fn call(name: &str, arguments: Result<JsonMap, String>, tools: &[Arc<Tool>]) -> ToolCall {
    let name = name.trim();
    let tool = names::meant(name, tools);
    let mut call = ToolCall {
        name: tool.map_or(name, |tool| &tool.name).to_owned(),
        ..ToolCall::default()
    };
    match arguments {
        Err(error) => call.error = Some(error),
        Ok(_) if name.is_empty() => call.error = Some("the call names no tool".into()),
        Ok(mut arguments) => {
            if let Some(root) = tool.map(|tool| &tool.input_schema) {
                fit_fields(&mut arguments, &alternatives([root], root), root, 0);
            }
            call.arguments = arguments;
        }
    }
    call
}

pub fn from_text(text: &str) -> Result<JsonMap, String> {
    from_value(parse(text)?)
}

pub fn from_value(value: Value) -> Result<JsonMap, String> {
    let value = match value {
        Value::String(encoded_twice) => parse(&encoded_twice)?,
        value => value,
    };
    match value {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(JsonMap::new()),
        Value::Array(items) if items.is_empty() => Ok(JsonMap::new()),
        other => Err(format!(
            "the arguments must be a JSON object, not {}",
            json::excerpt(&other.to_string(), 200)
        )),
    }
}

fn parse(text: &str) -> Result<Value, String> {
    match json::unfenced(text) {
        "" => Ok(Value::Null),
        text => json::parse(text).map_err(|cause| {
            let shown = json::excerpt(text, 200);
            format!("the arguments are not valid JSON ({cause}): {shown}")
        }),
    }
}

fn fit_fields(fields: &mut JsonMap, schemas: &[&Value], root: &Value, depth: usize) {
    for (name, field) in fields {
        let mut declared = schemas.iter().filter_map(|schema| {
            let other = schema.get("additionalProperties").filter(|s| s.is_object());
            schema["properties"].get(name).or(other)
        });
        fit(field, &mut declared, root, depth + 1);
    }
}

/// Reads text as the JSON that it holds, only where the schema allows that and does not allow text.
fn fit<'a>(
    value: &mut Value,
    declared: &mut dyn Iterator<Item = &'a Value>,
    root: &'a Value,
    depth: usize,
) {
    if depth > json::MAX_DEPTH / 2
        || matches!(value, Value::Null | Value::Bool(_) | Value::Number(_))
    {
        return;
    }
    let schemas = alternatives(declared, root);
    if let Value::String(text) = value
        && !schemas.is_empty()
        && !schemas.iter().any(|schema| allows(schema, "string"))
        && let Ok(parsed) = json::parse(text)
        && schemas.iter().any(|schema| allows_value(schema, &parsed))
    {
        *value = parsed;
    }
    match value {
        _ if schemas.is_empty() => {}
        Value::Object(fields) => fit_fields(fields, &schemas, root, depth),
        Value::Array(items) => {
            for item in items {
                let mut declared = schemas.iter().filter_map(|schema| schema.get("items"));
                fit(item, &mut declared, root, depth + 1);
            }
        }
        _ => {}
    }
}

/// The schemas that a value may follow, with `$ref`s and unions opened.
fn alternatives<'a>(
    schemas: impl IntoIterator<Item = &'a Value>,
    root: &'a Value,
) -> Vec<&'a Value> {
    let mut found: Vec<_> = schemas.into_iter().collect();
    let mut next = 0;
    while next < found.len() && found.len() < MAX_ALTERNATIVES {
        found.extend(branches(found[next], root));
        next += 1;
    }
    // A bare union or reference says nothing itself, and must not count as allowing anything.
    found.retain(|schema| {
        let says_something = schema.get("type").or(schema.get("properties")).is_some();
        says_something || branches(schema, root).next().is_none()
    });
    found
}

fn branches<'a>(schema: &'a Value, root: &'a Value) -> impl Iterator<Item = &'a Value> {
    let target = schema["$ref"].as_str().and_then(|to| referent(to, root));
    let unions = ["anyOf", "oneOf", "allOf"].into_iter();
    let members = unions.filter_map(|key| schema[key].as_array()).flatten();
    target.into_iter().chain(members)
}

/// What a local `$ref` points to.
pub fn referent<'a>(reference: &str, root: &'a Value) -> Option<&'a Value> {
    root.pointer(reference.strip_prefix('#')?)
}

fn allows(schema: &Value, type_name: &str) -> bool {
    match &schema["type"] {
        Value::String(name) => name == type_name,
        Value::Array(names) => names.iter().any(|name| name == type_name),
        _ => true,
    }
}

fn allows_value(schema: &Value, value: &Value) -> bool {
    match value {
        Value::Null => allows(schema, "null"),
        Value::Bool(_) => allows(schema, "boolean"),
        Value::Number(n) => allows(schema, "number") || (!n.is_f64() && allows(schema, "integer")),
        Value::String(_) => false,
        Value::Array(_) => allows(schema, "array"),
        Value::Object(_) => allows(schema, "object"),
    }
}
