//! What a run asks of the world, and what the journal keeps of it.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::data::digest::{Digest, write_json};
use crate::data::error::{Context, Kind, Result};
use crate::data::message::{ChatRequest, JsonMap};
use crate::data::secret;

/// Its JSON is hashed into the journal's keys and written to recordings, so it is part of both
/// formats.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "effect", rename_all = "snake_case")]
pub enum Effect<'a> {
    Chat {
        /// Left out of recordings, which replay with no model configured.
        #[serde(skip_serializing_if = "Option::is_none")]
        endpoint: Option<&'a str>,
        #[serde(flatten)]
        request: &'a ChatRequest,
    },
    Embed {
        /// Left out of recordings, as a chat's is.
        #[serde(skip_serializing_if = "Option::is_none")]
        endpoint: Option<&'a str>,
        model: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        extra: Option<&'a JsonMap>,
        texts: &'a [String],
    },
    ListTools {
        server: Option<&'a str>,
    },
    CallTool {
        server: Option<&'a str>,
        tool: &'a str,
        arguments: &'a JsonMap,
    },
    ListResources {
        server: Option<&'a str>,
    },
    ReadResource {
        server: Option<&'a str>,
        uri: &'a str,
    },
    ListPrompts {
        server: Option<&'a str>,
    },
    GetPrompt {
        server: Option<&'a str>,
        name: &'a str,
        arguments: &'a JsonMap,
    },
    Ask {
        question: &'a str,
    },
    Confirm {
        question: &'a str,
    },
    SaveMemory {
        text: &'a str,
    },
    SearchMemory {
        query: &'a str,
        count: usize,
    },
    Now,
    Sleep {
        seconds: f64,
    },
    Function {
        name: &'a str,
        arguments: &'a [Value],
    },
}

impl Effect<'_> {
    /// Its JSON, and the hash that its key is made from.
    pub fn request(&self) -> (Json, Digest) {
        let json = Json::of(self);
        let digest = match self {
            // A conversation is long, and reaches the model in this very order.
            Self::Chat { .. } => Digest::of(secret::redact(json.text()).as_bytes()),
            _ => Digest::of_json(&json_of(self)),
        };
        (json, digest)
    }
}

/// JSON on its way to the journal. It stays text, since a tree costs several times as much.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Json(Arc<String>);

impl Json {
    pub fn of(data: &impl Serialize) -> Self {
        let mut text = Vec::with_capacity(1024);
        write_json(data, &mut text);
        Self(Arc::new(String::from_utf8(text).expect("JSON is text")))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

/// One of our own data types as JSON.
pub fn json_of(data: &impl Serialize) -> Value {
    serde_json::to_value(data).expect("our data types have only string keys")
}

/// A result from the journal or a recording, as the type that it had.
pub fn read_recorded<T: DeserializeOwned>(recorded: Value) -> Result<T> {
    serde_json::from_value(recorded).context(Kind::Store, || "cannot read a recorded result".into())
}

/// An effect's JSON as a short line, such as `mail.send {"to":"a@example.com"}`.
pub fn describe(request: &Value) -> String {
    let text = |field: &str| request[field].as_str().unwrap_or_default();
    let line = match text("effect") {
        "chat" => format!("llm.chat {}", text("model")),
        "embed" => format!("llm.embed {}", text("model")),
        "call_tool" if request["server"].is_null() => {
            format!("{} {}", text("tool"), request["arguments"])
        }
        "call_tool" => format!(
            "{}.{} {}",
            text("server"),
            text("tool"),
            request["arguments"]
        ),
        name => {
            let fields = request.as_object().into_iter().flatten().skip(1);
            fields
                .filter(|(_, field)| !field.is_null())
                .fold(name.to_owned(), |line, (_, field)| {
                    format!("{line} {field}")
                })
        }
    };
    excerpt(line.trim_end(), 300)
}

/// The start of `text`, on one line, with no secret in it.
pub fn excerpt(text: &str, characters: usize) -> String {
    // Cutting first could leave half a secret, which nothing would then recognise.
    let text = secret::redact(text);
    let mut rest = text
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c });
    let mut line: String = rest.by_ref().take(characters).collect();
    if rest.next().is_some() {
        line.push('…');
    }
    line
}

/// How far a recorded effect got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// A write's intent, with no result.
    Sent,
    /// A call that was given up because its server asked for something that the run halted on.
    Suspended,
    Done,
    /// It failed, and the script has not gone on from there.
    Failed,
    /// It failed, and the script went on.
    Handled,
}

/// What an earlier attempt recorded of one effect.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Record {
    pub branch: String,
    pub state: State,
    /// The request, if it is a write that may have reached its server.
    pub write: Option<Value>,
    /// The result if it is `Done`, null if it is `Sent`, and otherwise the error.
    pub result: Value,
}

/// Milliseconds since the Unix epoch.
pub fn timestamp() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
