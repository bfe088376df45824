//! A call as the model wrote it, turned into the call that it meant.

use std::sync::Arc;

use serde_json::Value;

use super::{json, names};
use crate::data::message::{JsonMap, ToolCall};
use crate::data::tool::Tool;
use crate::schema::fit;
pub use crate::schema::fit::referent;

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
            if let Some(tool) = tool {
                fit::unquote(&mut arguments, &tool.input_schema, |text| {
                    json::parse(text).ok()
                });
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
