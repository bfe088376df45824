//! What a run asks of the world.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::data::decision::Menu;
use crate::data::digest::{Digest, write_json};
use crate::data::error::{Context, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::request::ChatRequest;
use crate::data::secret;
use crate::data::tool::{BUILT_IN, Tool};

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
    /// Only in recordings. The journal has the model calls that it took.
    Decide {
        text: &'a str,
        #[serde(flatten)]
        menu: &'a Menu,
        model: Option<&'a str>,
    },
    /// Who makes a decision under `--cheap`.
    Route {
        cheap: &'a str,
        agree: f64,
        /// A hash of the text, the menu and both models.
        decision: Digest,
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
    /// Recorded only when it fails because a server is down.
    FindTool {
        server: Option<&'a str>,
        name: &'a str,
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
    Instructions,
    /// Only in recordings, since a variable is read anew on each attempt.
    Variable {
        name: &'a str,
    },
    /// Only in recordings. The journal has the embeddings that it paid for.
    Rank {
        query: &'a str,
        texts: Digest,
        count: usize,
        model: Option<&'a str>,
    },
    /// Embeds texts for the store's cache, so its result has no vectors.
    Index {
        endpoint: &'a str,
        model: &'a str,
        texts: &'a [String],
    },
    Uuid,
    Random,
    Now,
    Sleep {
        seconds: f64,
    },
    Function {
        name: &'a str,
        arguments: &'a [Value],
    },
}

/// What the journal knows a request by.
#[derive(Clone, Copy)]
pub struct Hashes {
    /// Of what was asked. A tool call's leaves out its server, which may be renamed.
    pub content: Digest,
    /// The same, with the server.
    pub whole: Digest,
    /// If the request holds a secret, of its text with the secret's name in that place.
    pub redacted: Option<Digest>,
}

impl Effect<'_> {
    pub fn request(&self) -> (Json, Hashes) {
        let json = Json::of(self);
        let (content, whole) = match self {
            // A conversation is long, and reaches the model in this very order.
            Self::Chat { request, .. } => {
                let content = chat_content(json.text(), &request.tools);
                (content, content)
            }
            _ => {
                let value = json_of(self);
                let whole = Digest::of_content(&value);
                (content_of(value), whole)
            }
        };
        let redacted = redacted_hash(&json);
        (
            json,
            Hashes {
                content,
                whole,
                redacted,
            },
        )
    }
}

/// [`Hashes::content`] of any request but a chat.
pub fn content_of(mut request: Value) -> Digest {
    if request["effect"] == "call_tool" {
        request["server"] = Value::Null;
    }
    Digest::of_content(&request)
}

pub fn redacted_hash(request: &Json) -> Option<Digest> {
    let text = request.text();
    secret::needs_hiding(text).then(|| Digest::of(secret::redact(text).as_bytes()))
}

/// The JSON names the tools by their labels, which depend on the configuration, so what the model is
/// told of each is hashed in their place.
pub fn chat_content(json: &str, tools: &[Arc<Tool>]) -> Digest {
    if tools.is_empty() {
        return Digest::of(json.as_bytes());
    }
    let labels = Json::of(&Vec::from_iter(tools.iter().map(|tool| tool.label())));
    let start = memchr::memrchr_iter(b'[', json.as_bytes())
        .find(|at| json[*at..].starts_with(labels.text()));
    let (before, after) = start.map_or((json, ""), |start| {
        (&json[..start], &json[start + labels.text().len()..])
    });
    let told = tools.iter().flat_map(|tool| {
        let told = || Digest::of_content(&json!([tool.name, tool.description, tool.input_schema]));
        tool.derived.content.get_or_init(told).0
    });
    let rest: Vec<u8> = told.chain(after.bytes()).collect();
    Digest::of(before.as_bytes()).and(&rest)
}

/// JSON on its way to the journal. It stays text, since a tree costs several times as much.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Json(Arc<String>);

impl Json {
    pub fn of(data: &impl Serialize) -> Self {
        let mut text = Vec::with_capacity(1024);
        write_json(data, &mut text);
        Self(Arc::new(String::from_utf8(text).expect("JSON is text")))
    }

    /// `None` if it would be longer than `limit`, which is soon known.
    pub fn of_at_most(data: &impl Serialize, limit: usize) -> Option<Self> {
        let mut text = bytes::BufMut::writer(bytes::BufMut::limit(Vec::with_capacity(1024), limit));
        serde_json::to_writer(&mut text, data).ok()?;
        let text = String::from_utf8(text.into_inner().into_inner());
        Some(Self(Arc::new(text.ok()?)))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The kind of the effect whose request this is, such as `call_tool`.
    pub fn kind(&self) -> &str {
        self.0.split('"').nth(3).unwrap_or_default()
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
        "chat" if request["decision"].is_object() => format!("llm.decide {}", text("model")),
        "decide" => format!("llm.decide {}", request["text"]),
        "route" => format!("--cheap {} --agree {}", text("cheap"), request["agree"]),
        "chat" => format!("llm.chat {}", text("model")),
        "embed" => format!("llm.embed {}", text("model")),
        "index" => format!("rank, embedding with {}", text("model")),
        "call_tool" if request["server"].is_null() || request["server"] == BUILT_IN => {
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

/// Text as it is, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// A write's intent, with no result.
    Sent,
    /// A call that waits for a person's word, or for the answer to a question from its server.
    Suspended,
    Done,
    /// It failed, and the script has not gone on from there.
    Failed,
    /// It failed, and the script went on.
    Handled,
    /// A write that has not been sent, since it waits for `apply`.
    Planned,
    /// A write that a person said no to, or deleted from a plan.
    Refused,
    /// A model call for a provider's Batch API. Its result says how far it has come.
    Deferred,
}

/// Why a run's value may be worth less than it seems.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caveats {
    /// Servers that were left out of a list, or could not be reached.
    pub servers_down: Vec<String>,
    /// What was wrong with the last reply that was cut short or empty.
    pub short_reply: Option<String>,
}

/// Milliseconds since the Unix epoch.
pub fn timestamp() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
