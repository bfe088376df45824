//! What a script asks of a model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::decision::Deciding;
use crate::data::digest::Digest;
use crate::data::message::{JsonMap, Message, Reply};
use crate::data::tool::{Resource, Tool};

/// How hard a model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reasoning {
    None,
    Low,
    Medium,
    High,
}

impl Reasoning {
    pub const NAMES: [&str; 4] = ["none", "low", "medium", "high"];
}

/// How a model is told of tools, and how it calls them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    Native,
    Xml,
    Json,
}

impl Dialect {
    pub const NAMES: [&str; 3] = ["native", "xml", "json"];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolChoice {
    Auto,
    None,
    Required,
    Named(String),
}

/// One `llm.chat`. Options that are `None` fall back to the model's configuration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChatRequest {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Dialect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// Set in the call that `llm.decide` makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Deciding>,
    pub messages: Vec<Message>,
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "by_label",
        skip_deserializing
    )]
    pub tools: Vec<Arc<Tool>>,
    /// Filled in by the host, for a dialect that tells the model of resources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Resource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "JsonMap::is_empty")]
    pub extra: JsonMap,
    /// A reply that is cut short, filtered or empty is returned, and is not the call's failure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// Filled in from the model's block: a hash of its headers that may change the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<Digest>,
}

impl ChatRequest {
    /// Fails if `reply` is less than this request asks for.
    pub fn accepts(&self, reply: &Reply) -> crate::data::error::Result<()> {
        match self.partial {
            true => Ok(()),
            false => reply.check_whole(),
        }
    }
}

/// Keys and recordings name each tool by its label, so no schema is hashed again on each step.
fn by_label<S: serde::Serializer>(tools: &[Arc<Tool>], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(tools.iter().map(|tool| tool.label()))
}
