//! MCP's messages and content blocks, turned into ours.

use serde_json::Value;

use crate::data::message::{Message, Role};
use crate::data::tool::{block_image, block_text};

/// The messages of a prompt or of a sampling request.
pub fn messages(sent: &Value) -> Vec<Message> {
    sent.as_array().into_iter().flatten().map(message).collect()
}

fn message(sent: &Value) -> Message {
    let role = match sent["role"].as_str() {
        Some("assistant") => Role::Assistant,
        Some("system") => Role::System,
        _ => Role::User,
    };
    let blocks = match &sent["content"] {
        Value::Array(blocks) => blocks,
        block => std::slice::from_ref(block),
    };
    let (mut texts, mut attachments) = (Vec::new(), Vec::new());
    for block in blocks {
        match (block.as_str().or(block_text(block)), block_image(block)) {
            (Some(text), _) => texts.push(text.to_owned()),
            (None, Some(image)) => attachments.push(image),
            (None, None) => texts.extend(describe(block)),
        }
    }
    Message {
        attachments,
        ..Message::new(role, texts.join("\n"))
    }
}

/// A note in place of a block that is neither text nor an image.
pub fn describe(block: &Value) -> Option<String> {
    let inner = block.get("resource").unwrap_or(block);
    let kind = block["type"].as_str()?.replace('_', " ");
    let details = ["name", "uri", "mimeType", "description"].map(|key| inner[key].as_str());
    let details: Vec<_> = details.into_iter().flatten().collect();
    Some(format!("[{kind}: {}]", details.join(", ")))
}
