//! Changes the types of a model's arguments to those that a schema asks for.
//!
//! This happens twice: `unquote` as a reply is read, and `repair` before a call that would fail
//! validation. Both results go into journal keys, so neither may change for the same input.

use serde_json::{Map, Value};

/// Bounds the walk through a schema whose `$ref`s loop or fan out.
const MAX_ALTERNATIVES: usize = 64;
const MAX_UNQUOTE_DEPTH: usize = 32;

/// Reads JSON out of text, or refuses to.
type Parse = fn(&str) -> Option<Value>;

#[derive(Clone, Copy)]
enum Pass {
    Unquote(Parse),
    Repair,
}

/// Reads text as the JSON that it holds, wherever the schema allows that and does not allow text.
pub fn unquote(arguments: &mut Map<String, Value>, schema: &Value, parse: Parse) {
    let mut value = Value::Object(std::mem::take(arguments));
    Pass::Unquote(parse).fit(&mut value, vec![schema], schema, 0);
    if let Value::Object(fitted) = value {
        *arguments = fitted;
    }
}

/// Also writes a number as text, and drops a null that stands for a missing field. It leaves alone
/// a part that several branches of the schema describe.
pub fn repair(arguments: &mut Value, schema: &Value) {
    Pass::Repair.fit(arguments, vec![schema], schema, 0);
}

impl Pass {
    fn fit<'a>(self, value: &mut Value, declared: Vec<&'a Value>, root: &'a Value, depth: usize) {
        let Some(schemas) = self.schemas(declared, root, depth) else {
            return;
        };
        if let Some(converted) = self.convert(value, &schemas) {
            *value = converted;
        }
        match value {
            Value::Array(items) => {
                let declared: Vec<_> = schemas.iter().filter_map(|s| s.get("items")).collect();
                for item in items {
                    self.fit(item, declared.clone(), root, depth + 1);
                }
            }
            Value::Object(fields) => fields.retain(|name, field| {
                let declared = schemas.iter().filter_map(|s| self.property(s, name));
                let declared: Vec<_> = declared.collect();
                self.fit(field, declared.clone(), root, depth + 1);
                match (self, field, &declared[..]) {
                    (Self::Repair, Value::Null, [only]) => {
                        !null_means_absent(name, only, &schemas, root)
                    }
                    _ => true,
                }
            }),
            _ => {}
        }
    }

    /// What a value may follow. `None` if the value is to be left as it is.
    fn schemas<'a>(
        self,
        declared: Vec<&'a Value>,
        root: &'a Value,
        depth: usize,
    ) -> Option<Vec<&'a Value>> {
        if let Self::Repair = self {
            return (declared.len() == 1).then(|| alternatives(declared, root));
        }
        let mut schemas = alternatives(declared, root);
        // A bare union or reference says nothing itself, and must not count as allowing anything.
        schemas.retain(|schema| {
            let says_something = schema.get("type").or(schema.get("properties")).is_some();
            says_something || branches(schema, root).next().is_none()
        });
        (!schemas.is_empty() && depth <= MAX_UNQUOTE_DEPTH).then_some(schemas)
    }

    fn property<'a>(self, schema: &'a Value, name: &str) -> Option<&'a Value> {
        let other = schema.get("additionalProperties").filter(|s| s.is_object());
        let other = other.filter(|_| matches!(self, Self::Unquote(_)));
        schema["properties"].get(name).or(other)
    }

    fn convert(self, value: &Value, schemas: &[&Value]) -> Option<Value> {
        let types = types(schemas);
        let fits = |value: &Value| types.iter().any(|kind| is_of_type(value, kind));
        let has_type = |schema: &&Value| schema["type"].is_string() || schema["type"].is_array();
        let converted = match (self, value) {
            _ if fits(value) => None,
            (Self::Unquote(parse), Value::String(text)) if schemas.iter().all(has_type) => {
                parse(text)
            }
            (Self::Repair, Value::String(text)) => parse_exactly(text),
            (Self::Repair, Value::Number(number)) if !types.contains(&"integer") => {
                Some(number.to_string().into())
            }
            _ => None,
        };
        converted.filter(fits)
    }
}

/// JSON in text, unless it is a whole number too long to keep all its digits.
fn parse_exactly(text: &str) -> Option<Value> {
    let value: Value = serde_json::from_str(text).ok()?;
    (!value.is_f64() || text.contains(['.', 'e', 'E'])).then_some(value)
}

/// Whether a null is a model's way to leave out an optional field that cannot be null.
fn null_means_absent(name: &str, schema: &Value, parents: &[&Value], root: &Value) -> bool {
    let required = parents.iter().filter_map(|p| p["required"].as_array());
    let schemas = alternatives([schema], root);
    let types = types(&schemas);
    let takes_null = types.contains(&"null") || schemas.iter().any(|s| s["nullable"] == true);
    !types.is_empty() && !takes_null && !required.flatten().any(|r| r == name)
}

/// The schemas, and those that they refer to or are a union of.
pub fn alternatives<'a>(
    schemas: impl IntoIterator<Item = &'a Value>,
    root: &'a Value,
) -> Vec<&'a Value> {
    let mut found: Vec<_> = schemas.into_iter().collect();
    let mut next = 0;
    while next < found.len().min(MAX_ALTERNATIVES) {
        found.extend(branches(found[next], root));
        next += 1;
    }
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

/// Every type that the schemas name.
pub fn types<'a>(schemas: &[&'a Value]) -> Vec<&'a str> {
    let named = schemas.iter().flat_map(|schema| match &schema["type"] {
        Value::Array(several) => several,
        one => std::slice::from_ref(one),
    });
    named.filter_map(Value::as_str).collect()
}

pub fn is_of_type(value: &Value, kind: &str) -> bool {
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
