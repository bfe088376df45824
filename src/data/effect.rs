//! What a run asks of the world, and what the journal keeps of it.

use std::borrow::Cow;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::data::digest::{Digest, write_json};
use crate::data::error::{Context, Kind, Result};
use crate::data::message::{JsonMap, Reply};
use crate::data::request::ChatRequest;
use crate::data::secret;
use crate::data::tool::{BUILT_IN, Tool, ToolResult};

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

/// The two hashes of a request, or of an item of `parallel`.
#[derive(Clone, Copy)]
pub struct Hashes {
    /// Of what was asked, whatever the configuration.
    pub content: Digest,
    /// With placeholders for configured values.
    pub masked: Digest,
}

impl Hashes {
    pub fn of(value: &Value) -> Self {
        Self {
            content: Digest::of_content(value),
            masked: Digest::of_json(value),
        }
    }
}

impl Effect<'_> {
    pub fn request(&self) -> (Json, Hashes) {
        let json = Json::of(self);
        let hashes = match self {
            // A conversation is long, and reaches the model in this very order.
            Self::Chat { request, .. } => Hashes {
                content: chat_content(json.text(), &request.tools),
                masked: Digest::of(secret::mask(json.text()).as_bytes()),
            },
            _ => {
                let value = json_of(self);
                Hashes {
                    masked: Digest::of_json(&value),
                    content: content(value),
                }
            }
        };
        (json, hashes)
    }
}

/// A tool call's is without its server, which may be renamed.
fn content(mut request: Value) -> Digest {
    if request["effect"] == "call_tool" {
        request["server"] = Value::Null;
    }
    Digest::of_content(&request)
}

/// The JSON names the tools by their labels, which depend on the configuration, so what the model is
/// told of each is hashed in their place.
fn chat_content(json: &str, tools: &[Arc<Tool>]) -> Digest {
    if tools.is_empty() {
        return Digest::of(json.as_bytes());
    }
    let labels = Json::of(&Vec::from_iter(tools.iter().map(|tool| tool.label())));
    let start = memchr::memmem::rfind(json.as_bytes(), labels.text().as_bytes());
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
    /// A call that was given up because its server asked for something that the run halted on.
    Suspended,
    Done,
    /// It failed, and the script has not gone on from there.
    Failed,
    /// It failed, and the script went on.
    Handled,
    /// A write that has not been sent, since it waits for `apply`.
    Planned,
    /// A write whose line was deleted from a plan.
    Refused,
    /// A model call for a provider's Batch API. Its result says how far it has come.
    Deferred,
}

/// What an earlier attempt recorded of one effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub branch: String,
    pub state: State,
    /// The request, if it is a write that may have reached its server.
    pub write: Option<Value>,
    /// The result if it is `Done`, null if it is `Sent`, and otherwise the error.
    pub result: Value,
    /// `None` in stores of formats 1 and 2.
    #[serde(default)]
    pub identity: Option<Identity>,
    /// The error that ended the last attempt listed it as a write that `--repeat-writes` would send.
    #[serde(default)]
    pub named: bool,
    /// It is in a plan that has been applied.
    #[serde(skip)]
    pub approved: bool,
}

/// What finds a record whatever the configuration, and the conditions that it was made under.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub content: Digest,
    /// Counted from 1, among its branch's effects of that content.
    pub occurrence: u32,
    /// A tool call's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// For a read, the sum of the writes before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_writes: Option<Digest>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repeatable: bool,
    /// The result is owed to these servers' being down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub servers_down: Vec<String>,
}

impl Record {
    /// Stands for a write that a halt named before it was ever sent.
    pub fn unsent() -> Self {
        Self {
            branch: String::new(),
            state: State::Suspended,
            write: None,
            result: Value::Null,
            identity: None,
            named: false,
            approved: false,
        }
    }

    pub fn met_outage(&self) -> bool {
        (self.identity.as_ref()).is_some_and(|identity| !identity.servers_down.is_empty())
    }

    pub fn is_short_reply(&self) -> bool {
        let is_reply =
            self.result.get("finish_reason").is_some() && self.result.get("usage").is_some();
        let reply = is_reply.then(|| Reply::deserialize(&self.result).ok());
        reply
            .flatten()
            .is_some_and(|reply| reply.shortfall().is_some())
    }

    /// The built-in tool and the path, if it wrote to a file.
    pub fn file_write(&self) -> Option<(&str, &str)> {
        let request = self.write.as_ref().filter(|it| it["server"] == BUILT_IN)?;
        request["tool"]
            .as_str()
            .zip(request["arguments"]["path"].as_str())
    }

    /// The files that its result or its error rests on, with their digests.
    pub fn files(&self) -> impl Iterator<Item = (&String, &Value)> {
        let holder = match self.state {
            State::Done => &self.result,
            _ if self.result["kind"] == "file" => &self.result["data"],
            _ => &Value::Null,
        };
        holder["files"].as_object().into_iter().flatten()
    }

    /// Its identity, or for a write that has none, as much of one as its request tells.
    pub fn found_by(&self) -> Option<Cow<'_, Identity>> {
        let of_request = |request: &Value| Identity {
            content: content(request.clone()),
            // Of several alike, only the last can lack a result.
            occurrence: u32::from(self.state != State::Done),
            server: request["server"].as_str().map(str::to_owned),
            ..Identity::default()
        };
        let derived = || self.write.as_ref().map(of_request).map(Cow::Owned);
        self.identity.as_ref().map(Cow::Borrowed).or_else(derived)
    }

    /// A write, as `mcp.failed_turn_writes()` gives it.
    pub fn as_write(&self) -> Option<Value> {
        let request = self.write.as_ref()?;
        let error = || {
            self.result["message"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let (outcome, text) = match self.state {
            State::Done => (
                "done",
                read_recorded::<ToolResult>(self.result.clone())
                    .unwrap_or_default()
                    .text(),
            ),
            State::Failed | State::Handled | State::Refused => ("failed", error()),
            State::Sent | State::Suspended | State::Planned | State::Deferred => {
                ("in_doubt", error())
            }
        };
        Some(json!({
            "server": request["server"],
            "tool": request["tool"],
            "arguments": request["arguments"],
            "outcome": outcome,
            "text": text,
        }))
    }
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
