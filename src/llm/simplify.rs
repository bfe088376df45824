//! A tool as models are told of it: its schema, in the subset that every provider accepts.

use std::sync::Arc;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::arguments::referent;
use crate::data::message::JsonMap;
use crate::data::tool::Tool;

/// Past either, a `$ref` is cut short like one that loops.
const MAX_NODES: usize = 2000;
const MAX_DEPTH: usize = 32;

const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

pub fn parameters(tool: &Tool) -> &RawValue {
    tool.derived.parameters.get_or_init(|| {
        let schema = simplify(&tool.input_schema);
        serde_json::value::to_raw_value(&schema).expect("JSON values serialise")
    })
}

pub fn tool_bytes(tools: &[Arc<Tool>]) -> usize {
    let bytes = |tool: &Arc<Tool>| tool.description.len() + parameters(tool).get().len();
    tools.iter().map(bytes).sum()
}

fn simplify(root: &Value) -> JsonMap {
    let mut simplifier = Simplifier {
        root,
        open: vec!["#"],
        nodes: 0,
    };
    let mut schema = simplifier.copy(root, 0);
    flatten(&mut schema);
    for refused_at_the_root in ["enum", "const", "not", "items"] {
        schema.shift_remove(refused_at_the_root);
    }
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert_with(|| json!({}));
    drop_undeclared_requirements(&mut schema);
    schema
}

struct Simplifier<'a> {
    root: &'a Value,
    /// The references being inlined.
    open: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Simplifier<'a> {
    fn copy(&mut self, schema: &'a Value, depth: usize) -> JsonMap {
        self.nodes += 1;
        let depth = depth + 1;
        let mut copy = JsonMap::new();
        for (key, value) in schema.as_object().into_iter().flatten() {
            let simplified = match (key.as_str(), value) {
                ("$ref", Value::String(reference)) => {
                    for (key, value) in self.inline(reference, depth) {
                        copy.entry(key).or_insert(value);
                    }
                    continue;
                }
                ("definitions", _) => continue,
                (key, _) if key.starts_with('$') => continue,
                ("properties" | "patternProperties", Value::Object(fields)) => fields
                    .iter()
                    .filter(|(_, field)| **field != Value::Bool(false))
                    .map(|(name, field)| (name.clone(), self.typed(field, depth)))
                    .collect(),
                ("items", Value::Array(tuple)) if tuple.is_empty() => continue,
                ("items", Value::Array(tuple)) => json!({ "anyOf": self.each(tuple, depth) }),
                ("items", _) => self.typed(value, depth),
                ("prefixItems", Value::Array(tuple)) => self.each(tuple, depth),
                ("anyOf" | "oneOf" | "allOf", Value::Array(members)) => members
                    .iter()
                    .map(|member| Value::from(completed(self.copy(member, depth))))
                    .collect(),
                (
                    "additionalProperties"
                    | "propertyNames"
                    | "contains"
                    | "not"
                    | "if"
                    | "then"
                    | "else",
                    Value::Object(_),
                ) => self.copy(value, depth).into(),
                ("required" | "enum", Value::Array(_)) => value.clone(),
                ("required" | "enum" | "properties", _) => continue,
                (key, Value::Null) if key != "default" && key != "const" => continue,
                _ => value.clone(),
            };
            copy.insert(key.clone(), simplified);
        }
        copy
    }

    fn inline(&mut self, reference: &'a str, depth: usize) -> JsonMap {
        let Some(target) = referent(reference, self.root) else {
            return JsonMap::new();
        };
        if self.open.contains(&reference) || self.nodes > MAX_NODES || depth > MAX_DEPTH {
            let kind = target.get("type").cloned().unwrap_or("object".into());
            return JsonMap::from_iter([("type".to_owned(), kind)]);
        }
        self.open.push(reference);
        let inlined = self.copy(target, depth);
        self.open.pop();
        inlined
    }

    fn each(&mut self, schemas: &'a [Value], depth: usize) -> Value {
        schemas.iter().map(|one| self.typed(one, depth)).collect()
    }

    /// A copy that says what type its values have.
    fn typed(&mut self, schema: &'a Value, depth: usize) -> Value {
        let mut schema = completed(self.copy(schema, depth));
        if !schema.contains_key("type") && !UNIONS.iter().any(|key| schema.contains_key(*key)) {
            let mut anything = anything_but_an_array();
            anything.push(json!({ "type": "array", "items": { "anyOf": anything } }));
            schema.insert("anyOf".into(), anything.into());
        }
        schema.into()
    }
}

fn anything_but_an_array() -> Vec<Value> {
    let types = ["string", "number", "boolean", "object"];
    types.map(|name| json!({ "type": name })).into()
}

/// Adds the `type` and `items` that the other keywords imply.
fn completed(mut schema: JsonMap) -> JsonMap {
    if !schema.contains_key("type")
        && let Some(name) = implied_type(&schema)
    {
        schema.insert("type".into(), name.into());
    }
    let is_array = match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|name| name == "array"),
        name => name.is_some_and(|name| name == "array"),
    };
    if is_array && !schema.contains_key("items") {
        schema.insert("items".into(), json!({ "anyOf": anything_but_an_array() }));
    }
    if schema.contains_key("properties") {
        drop_undeclared_requirements(&mut schema);
    }
    schema
}

fn implied_type(schema: &JsonMap) -> Option<&'static str> {
    let has = |keys: &[&str]| keys.iter().any(|key| schema.contains_key(*key));
    let values = match (schema.get("enum"), schema.get("const")) {
        (Some(Value::Array(values)), _) => values.as_slice(),
        (_, Some(value)) => std::slice::from_ref(value),
        _ => &[],
    };
    let all = |is: fn(&Value) -> bool| !values.is_empty() && values.iter().all(is);
    let clues = [
        (has(&["properties", "additionalProperties"]), "object"),
        (has(&["items", "prefixItems"]), "array"),
        (all(Value::is_string), "string"),
        (all(Value::is_number), "number"),
        (all(Value::is_boolean), "boolean"),
        (has(&["pattern", "minLength", "maxLength"]), "string"),
        (has(&["minimum", "maximum"]), "number"),
    ];
    clues.iter().find(|(found, _)| *found).map(|clue| clue.1)
}

fn drop_undeclared_requirements(schema: &mut JsonMap) {
    let declared = |name: &&Value| {
        let name = name.as_str().unwrap_or_default();
        schema["properties"].get(name).is_some()
    };
    if let Some(Value::Array(required)) = schema.get("required") {
        schema["required"] = required.iter().filter(declared).cloned().collect();
    }
}

/// Turns a union at the root into one object that has every member's properties.
fn flatten(schema: &mut JsonMap) {
    for union in UNIONS {
        let Some(Value::Array(members)) = schema.shift_remove(union) else {
            continue;
        };
        let mut required: Option<Vec<Value>> = None;
        for member in members {
            let Value::Object(mut member) = member else {
                continue;
            };
            flatten(&mut member);
            let names = member.get("required").and_then(Value::as_array);
            let names = names.cloned().unwrap_or_default();
            match &mut required {
                None => required = Some(names),
                Some(required) if union == "allOf" => required.extend(names),
                Some(required) => required.retain(|name| names.contains(name)),
            }
            if let Some(Value::Object(fields)) = member.shift_remove("properties")
                && let Value::Object(all) = schema.entry("properties").or_insert_with(|| json!({}))
            {
                fields
                    .into_iter()
                    .for_each(|(name, field)| add_alternative(all, name, field));
            }
        }
        for name in required.unwrap_or_default() {
            if let Value::Array(all) = schema.entry("required").or_insert_with(|| json!([]))
                && !all.contains(&name)
            {
                all.push(name);
            }
        }
    }
}

fn add_alternative(properties: &mut JsonMap, name: String, field: Value) {
    let Some(known) = properties.get_mut(&name) else {
        properties.insert(name, field);
        return;
    };
    if *known == field {
        return;
    }
    match known.get_mut("anyOf") {
        Some(Value::Array(others)) if others.contains(&field) => {}
        Some(Value::Array(others)) => others.push(field),
        _ => *known = json!({ "anyOf": [known.take(), field] }),
    }
}
