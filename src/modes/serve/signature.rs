//! A script as a tool: what it offers, and how a call's arguments become its `input`.

use std::path::Path;

use serde_json::{Value, json};

use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::mcp::serving::Offer;
use crate::script::Script;

/// The file's stem, in the characters that the protocol allows in a name.
pub fn tool_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_")
}

pub fn offer(name: &str, script: &Script) -> Offer {
    Offer {
        name: name.to_owned(),
        description: script.description().to_owned(),
        input_schema: input_schema(script),
        output_schema: output_schema(script).cloned(),
        annotations: script.annotations().cloned(),
    }
}

/// Structured content is an object in most revisions of the protocol.
pub fn output_schema(script: &Script) -> Option<&Value> {
    script.output_schema().filter(|s| s["type"] == "object")
}

/// A tool's arguments are always an object, so any other input travels in the field `input`.
fn is_wrapped(schema: &Value) -> bool {
    match schema.get("type") {
        Some(kind) => kind != "object",
        None => schema.get("enum").is_some(),
    }
}

fn input_schema(script: &Script) -> Value {
    let mut schema = match script.input_schema() {
        Some(schema) => schema.clone(),
        None if script.names_input() => json!({ "type": "string" }),
        None => json!({ "type": "object", "properties": {} }),
    };
    if !is_wrapped(&schema) {
        schema["type"] = "object".into();
        return schema;
    }
    let mut wrapper = json!({ "type": "object", "required": ["input"] });
    for at_root in ["$schema", "$defs", "definitions"] {
        if let Some(value) = schema.as_object_mut().and_then(|s| s.shift_remove(at_root)) {
            wrapper[at_root] = value;
        }
    }
    wrapper["properties"] = json!({ "input": schema });
    wrapper
}

pub fn input(script: &Script, arguments: JsonMap) -> Result<Value> {
    let input = match script.input_schema() {
        Some(schema) if is_wrapped(schema) => sole_argument(arguments)?,
        Some(_) => Value::Object(arguments),
        None if script.names_input() => match sole_argument(arguments)? {
            Value::String(text) => text.into(),
            _ => return Err(Error::new(Kind::Input, "`input` must be a string")),
        },
        None => "".into(),
    };
    script.validate(&input)?;
    Ok(input)
}

fn sole_argument(mut arguments: JsonMap) -> Result<Value> {
    let input = arguments.shift_remove("input");
    let fault = match (input, arguments.keys().next()) {
        (Some(input), None) => return Ok(input),
        (_, Some(other)) => format!("and was given `{other}`"),
        (None, None) => "which is missing".to_owned(),
    };
    let message = format!("this tool takes one argument, `input`, {fault}");
    Err(Error::new(Kind::Input, message))
}
