//! Our tools, values and errors in the protocol's forms.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde::Deserialize;
use serde_json::Value;

use super::Offer;
use crate::data::error::Error;
use crate::data::secret;

pub type Outcome<T> = Result<T, ErrorData>;

pub fn stopping<E>(_: E) -> ErrorData {
    ErrorData::internal_error("the server is stopping", None)
}

pub fn tool(offer: Offer) -> Tool {
    let input_schema = offer.input_schema.as_object().cloned().unwrap_or_default();
    let mut tool = Tool::new(offer.name, offer.description, input_schema);
    tool.output_schema = (offer.output_schema).and_then(|s| serde_json::from_value(s).ok());
    tool.annotations = (offer.annotations).and_then(|hints| serde_json::from_value(hints).ok());
    tool
}

pub fn success(mut value: Value) -> CallToolResult {
    secret::rewrite(&mut value, secret::redact);
    if let Some(blocks) = content_blocks(&value) {
        let mut result = CallToolResult::success(blocks);
        result.structured_content = value.get("data").filter(|data| data.is_object()).cloned();
        return result;
    }
    match value {
        Value::Null => CallToolResult::success(Vec::new()),
        Value::String(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
        Value::Object(_) => CallToolResult::structured(value),
        _ => CallToolResult::success(vec![ContentBlock::text(value.to_string())]),
    }
}

pub fn structured(mut value: Value) -> CallToolResult {
    let mut result = success(value.clone());
    secret::rewrite(&mut value, secret::redact);
    result.structured_content = Some(value);
    result
}

/// The blocks of a value that is shaped as the result of `mcp.call` is.
fn content_blocks(value: &Value) -> Option<Vec<ContentBlock>> {
    let mut keys = value.as_object()?.keys();
    if !keys.all(|key| matches!(key.as_str(), "content" | "text" | "data")) {
        return None;
    }
    let blocks = Vec::<ContentBlock>::deserialize(value.get("content")?).ok()?;
    (!blocks.is_empty()).then_some(blocks)
}

/// The cause and the hint. The script's place is of no use to a client, so it goes to stderr alone.
pub fn failure(error: &Error) -> CallToolResult {
    let text = match &error.hint {
        Some(hint) => format!("{}\n{hint}", error.message),
        None => error.message.clone(),
    };
    CallToolResult::error(vec![ContentBlock::text(secret::redact(&text))])
}
