//! A conversation, in the one shape that scripts, dialects and the journal share.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::data::error::{Error, Kind, Result};

pub type JsonMap = serde_json::Map<String, Value>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub role: Role,
    pub content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// In a tool message, the tool's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// In a tool message, that the call failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// What the provider or dialect needs to see again. Only `llm` looks inside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub echo: Option<Value>,
}

impl Message {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self {
            role,
            content: content.into(),
            ..Self::default()
        }
    }

    pub fn is_blank(&self) -> bool {
        self.content.trim().is_empty() && self.tool_calls.is_empty() && self.attachments.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Attachment {
    Text {
        #[serde(default)]
        name: String,
        text: String,
    },
    Image {
        #[serde(default)]
        name: String,
        mime_type: String,
        /// Base64.
        data: String,
    },
    Pdf {
        #[serde(default)]
        name: String,
        /// Base64.
        data: String,
    },
}

impl Attachment {
    pub fn name(&self) -> &str {
        let (Self::Text { name, .. } | Self::Image { name, .. } | Self::Pdf { name, .. }) = self;
        name
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: JsonMap,
    /// Why the call is unreadable, or is not for an offered tool. Such a call never runs; the model is told this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The name under which the XML dialect's resource reads travel as tool calls, with the
/// arguments `server_name` and `uri`.
pub const READ_RESOURCE_CALL: &str = "access_mcp_resource";

/// What a Batch API charges, as a share of the ordinary price.
pub const BATCH_PRICE: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input, cached or not.
    pub prompt_tokens: u64,
    /// All output, reasoning too.
    pub completion_tokens: u64,
    /// These two are `None` in a reply that was stored without them, so that it replays as it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// In a sum, that `cost` leaves out calls which have no price.
    #[serde(skip)]
    pub is_partial: bool,
}

impl Usage {
    pub fn total_tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        let is_unpriced = |usage: Self| usage.cost.is_none() && usage.total_tokens() > 0;
        self.is_partial |= more.is_partial || is_unpriced(*self) || is_unpriced(more);
        self.prompt_tokens = self.prompt_tokens.saturating_add(more.prompt_tokens);
        self.completion_tokens = self
            .completion_tokens
            .saturating_add(more.completion_tokens);
        let sum = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        self.cached_tokens = sum(self.cached_tokens, more.cached_tokens);
        self.reasoning_tokens = sum(self.reasoning_tokens, more.reasoning_tokens);
        if let Some(cost) = more.cost {
            *self.cost.get_or_insert(0.0) += cost;
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub message: Message,
    /// The answer, validated against the request's `schema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// A decision's, in the order of its choices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<Vec<f64>>,
    pub usage: Usage,
    pub finish_reason: String,
}

/// How providers say that the model itself ended its reply. Any other reason means that it was stopped.
#[rustfmt::skip]
const NATURAL_ENDS: [&str; 16] = [
    "", "stop", "tool_calls", "tool_call", "function_call", "tool_use", "end_turn", "stop_sequence",
    "eos", "eos_token", "end", "done", "complete", "completed", "finished", "normal",
];

pub fn is_natural_end(finish_reason: &str) -> bool {
    NATURAL_ENDS.contains(&finish_reason)
}

impl Reply {
    /// Fails if it is cut short, filtered or empty. The error holds the reply and what it cost.
    pub fn check_whole(&self) -> Result<()> {
        let reason = self.finish_reason.as_str();
        let (code, message) = match reason {
            "length" if self.message.is_blank() => (
                reason,
                "the model's reply was cut short by its token limit, before any text or call"
                    .into(),
            ),
            "length" => (
                reason,
                "the model's reply was cut short by its token limit".into(),
            ),
            _ if reason.starts_with("content_filter") => (
                "content_filter",
                format!("the provider's content filter ended the reply ({reason})"),
            ),
            _ if !is_natural_end(reason) => (
                reason,
                format!("the provider stopped the model's reply before its end ({reason})"),
            ),
            _ if self.message.is_blank() => ("empty", "the model's reply was empty".into()),
            _ => return Ok(()),
        };
        let mut reply = json!(self.message);
        reply["tool_calls"] = json!(self.message.tool_calls);
        reply["usage"] = json!(self.usage);
        reply["finish_reason"] = reason.into();
        let mut error = Error::new(Kind::Model, message).with_hint(match code {
            "length" => "raise `max_tokens`, which reasoning counts against too, or ask for less",
            _ => "if the script can use such a reply, give `llm.chat` the option `partial: true`",
        });
        error.data = Some(json!({ "code": code, "reply": reply }));
        error.usage = self.usage;
        Err(error)
    }
}

/// One vector for each text of an `llm.embed`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Embeddings {
    pub vectors: Vec<Vec<f64>>,
    pub usage: Usage,
}

/// The variant that a user means by `name`, in any case.
pub fn variant<T: serde::de::DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.to_lowercase().into()).ok()
}
