//! What MCP servers offer, and what their tools give back.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::data::digest::Digest;
use crate::data::message::{Attachment, JsonMap};

/// Stands as the server of the tools for files, HTTP and programs.
pub const BUILT_IN: &str = "built-in";

/// A listing. It stays the same `Arc` until a server's list changes, so users can cache by it.
pub type Tools = Arc<[Arc<Tool>]>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
pub struct Tool {
    /// What scripts and models call it: its own name, or a stable alias.
    pub name: String,
    /// Empty for a tool that a script defines.
    pub server: String,
    /// What its server calls it.
    pub own_name: String,
    pub description: String,
    /// In the server's key order.
    pub input_schema: Value,
    /// The server's hints, with the configuration's overrides applied.
    pub annotations: JsonMap,
    #[serde(skip)]
    pub derived: Derived,
}

/// Each row of a batch journals the same list of tools, so a tool's JSON is written once.
impl Serialize for Tool {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a>(#[serde(with = "Tool")] &'a Tool);
        let write = || to_raw_value(&Fields(self)).expect("a tool has only string keys");
        self.derived.json.get_or_init(write).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Tool {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::deserialize(from)
    }
}

/// Forms of a tool that are worked out once. A tool must not change after one is read.
#[derive(Debug, Default)]
pub struct Derived {
    label: OnceLock<String>,
    json: OnceLock<Box<RawValue>>,
    /// A hash of what a model is told of it, which no configuration changes.
    pub content: OnceLock<Digest>,
    /// Its schema as models are told of it.
    pub parameters: OnceLock<Box<RawValue>>,
}

impl Clone for Derived {
    /// Empty, since a tool is cloned in order to be changed.
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// What may be done about a call that was sent and has no recorded result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Read,
    RepeatableWrite,
    Write,
}

impl Tool {
    pub fn class(&self) -> Class {
        let hinted = |hint| self.annotations.get(hint) == Some(&Value::Bool(true));
        if hinted("readOnlyHint") {
            Class::Read
        } else if hinted("idempotentHint") {
            Class::RepeatableWrite
        } else {
            Class::Write
        }
    }

    /// The name, and a hash of all that a model is told about the tool.
    pub fn label(&self) -> &str {
        self.derived.label.get_or_init(|| {
            let told = json!([self.server, self.description, self.input_schema]);
            format!("{}#{:.16}", self.name, Digest::of_json(&told).to_string())
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolResult {
    /// MCP content blocks, as the server sent them.
    pub content: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// What the script's `if_in_doubt` gave in place of a result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled: Option<Value>,
}

impl ToolResult {
    pub fn from_text(text: &str) -> Self {
        Self {
            content: vec![json!({ "type": "text", "text": text })],
            ..Self::default()
        }
    }

    pub fn from_data(data: Value) -> Self {
        Self {
            structured: Some(data),
            ..Self::default()
        }
    }

    /// Its text blocks and embedded text resources, a line apart.
    pub fn text(&self) -> String {
        let texts: Vec<_> = self.content.iter().filter_map(block_text).collect();
        texts.join("\n")
    }

    /// The structured content, else the text parsed as JSON.
    pub fn data(&self) -> Option<Value> {
        self.structured
            .clone()
            .or_else(|| serde_json::from_str(&self.text()).ok())
    }
}

/// The text of an MCP content block, if it is text or embeds a text resource.
pub fn block_text(block: &Value) -> Option<&str> {
    block.get("resource").unwrap_or(block)["text"].as_str()
}

/// Whether an MCP content block is an image or embeds one.
pub fn is_image(block: &Value) -> bool {
    image_parts(block).is_some()
}

pub fn block_image(block: &Value) -> Option<Attachment> {
    let (name, mime_type, data) = image_parts(block)?;
    Some(Attachment::Image {
        name: name.to_owned(),
        mime_type: mime_type.to_owned(),
        data: data.to_owned(),
    })
}

fn image_parts(block: &Value) -> Option<(&str, &str, &str)> {
    let block = block.get("resource").unwrap_or(block);
    let mime_type = block["mimeType"]
        .as_str()
        .filter(|kind| kind.starts_with("image/"))?;
    let data = block["data"].as_str().or(block["blob"].as_str())?;
    Some((block["uri"].as_str().unwrap_or_default(), mime_type, data))
}

/// A resource, or a template for the URIs of many.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub server: String,
    pub name: String,
    /// For a template, its URI template.
    pub uri: String,
    pub template: bool,
    pub description: String,
    pub mime_type: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompt {
    pub server: String,
    pub name: String,
    pub description: String,
    /// `{ name, description, required }` each.
    pub arguments: Vec<Value>,
}
