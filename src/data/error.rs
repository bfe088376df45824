//! The one error type: it owns the exit code, the position and the suggestion.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::digest::Digest;
use crate::data::message::Usage;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Scripts read it, in snake case, as `error.kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// The command line is wrong.
    Usage,
    /// The configuration is wrong.
    Config,
    /// A script or module does not parse.
    Syntax,
    /// A script failed or threw.
    Script,
    /// A template is missing or does not render.
    Template,
    /// The input does not fit `INPUT_SCHEMA`, or a row is malformed.
    Input,
    /// Something is past a stated limit of size, depth or time.
    Limit,
    /// The journal or an output cannot be read or written.
    Store,
    /// The provider failed in a way that has no kind of its own.
    Model,
    /// A key or token is missing or was refused.
    Auth,
    /// The account's quota is spent.
    Quota,
    /// The provider asks for fewer requests.
    RateLimit,
    /// The conversation does not fit the model's context.
    ContextLength,
    /// The model's answer does not fit the `schema`.
    Schema,
    /// No answer came in time.
    Timeout,
    /// A connection could not be made, or was lost.
    Connection,
    /// An MCP server failed to start or answered with a protocol error.
    Server,
    /// A tool ran and reported an error.
    Tool,
    /// No server offers that tool, prompt or resource, or several do.
    UnknownTool,
    /// A call's arguments do not fit the tool.
    Arguments,
    /// A file cannot be read or written.
    File,
    /// An HTTP request was answered with an error.
    Http,
    /// A program cannot be started.
    Program,
    /// A person said no.
    Refused,
    /// The run stopped and `resume` can go on. Scripts cannot catch it.
    Halted,
    /// Ctrl-C or a cancellation. Scripts cannot catch it.
    Interrupted,
}

/// Why a run stopped, where that decides what happens next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The question or write with this key waits for `--answer`.
    Awaits(Digest),
    /// A write waits in a plan.
    Planned,
    /// A model call waits for a Batch API.
    Deferred,
    /// A long `sleep` of an event waits in the journal.
    Asleep,
    /// A decision waits for `--cheap` to choose who makes it.
    Undecided,
    /// The whole command is stopping, as when its budget is spent. The run is not at fault.
    Drained,
    /// A person refused a write, and the script did not catch that.
    Refusal,
    /// A row of an eval came to a write.
    WriteInEval,
}

/// A place in a script, module or template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The path, as the user would type it.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// The text of that line.
    pub source: String,
}

/// The fields of an [`Error`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Details {
    /// What went wrong.
    pub kind: Kind,
    /// The cause.
    pub message: String,
    /// What to do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The HTTP status, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// What a tool sent with its error, or what a script threw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// Where in the script it happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// The calls that led there, innermost first, as a line each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stop: Option<Stop>,
    /// The request of the question that the run has halted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<Value>,
    /// The keys of the writes that the message lists, which `--repeat-writes` then covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) listed_writes: Vec<Digest>,
    /// The other mistakes in a script that does not parse.
    #[serde(skip)]
    pub(crate) further: Vec<Error>,
    /// The same request may work if it is sent again.
    #[serde(skip)]
    pub(crate) transient: bool,
    /// How long the other side asked us to wait.
    #[serde(skip)]
    pub(crate) retry_after: Option<Duration>,
    /// The request may have reached the server, and no answer came.
    #[serde(skip)]
    pub(crate) unanswered: bool,
    /// The request was answered with this error, which is no proof that it did not run.
    #[serde(skip)]
    pub(crate) may_have_run: bool,
    /// What the failed request was charged.
    #[serde(skip)]
    pub(crate) usage: Usage,
}

/// Any failure, with its cause and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Error(Box<Details>);

impl Error {
    /// An error of that kind, with `message` as its cause.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            hint: None,
            status: None,
            data: None,
            location: None,
            calls: Vec::new(),
            stop: None,
            request: None,
            listed_writes: Vec::new(),
            further: Vec::new(),
            transient: false,
            retry_after: None,
            unanswered: false,
            may_have_run: false,
            usage: Usage::default(),
        }))
    }

    /// Adds what to do next.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub(crate) fn with_stop(mut self, stop: Stop) -> Self {
        self.stop = Some(stop);
        self
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted")
    }

    pub(crate) fn mark_transient(mut self) -> Self {
        self.transient = true;
        self
    }

    pub(crate) fn mark_unanswered(mut self) -> Self {
        self.unanswered = true;
        self
    }

    /// Whether the call that failed with this may still have done its work, or part of it.
    pub(crate) fn may_have_had_effect(&self) -> bool {
        self.unanswered || self.may_have_run || self.kind == Kind::Tool
    }

    /// Halts if a stored value held a secret that is no longer configured.
    pub(crate) fn if_secret_is_gone(stored: &Value) -> Result<()> {
        let missing = crate::data::secret::missing(stored);
        missing.map_or(Ok(()), |name| {
            Err(Self::secret_is_gone(name, "a stored text"))
        })
    }

    pub(crate) fn secret_is_gone(name: &str, holder: &str) -> Self {
        let message = format!(
            "{holder} held the secret {name}, which the journal does not keep, and that value is no \
             longer configured"
        );
        Self::new(Kind::Halted, message).with_hint(
            "configure the earlier value beside the new one, such as OLD_SECRET in a server's \
             `env`, and go on; --fresh starts over instead, and sends every write again",
        )
    }

    /// Whether this ends the run whatever the script does: `catch` and `mcp.dispatch` never see it.
    pub(crate) fn stops_run(&self) -> bool {
        matches!(self.kind, Kind::Halted | Kind::Interrupted | Kind::Store)
    }

    /// Whether it is the halt at a write that waits in a plan.
    pub(crate) fn is_planned_write(&self) -> bool {
        self.stop == Some(Stop::Planned)
    }

    /// Whether it is the halt at a model call that waits for the batch's next round.
    pub(crate) fn is_deferred_call(&self) -> bool {
        matches!(self.stop, Some(Stop::Deferred | Stop::Undecided))
    }

    pub(crate) fn is_asleep(&self) -> bool {
        self.stop == Some(Stop::Asleep)
    }

    /// Whether it halts only its own branch, so that all that can wait together does.
    pub(crate) fn lets_others_go_on(&self) -> bool {
        self.is_planned_write() || self.is_deferred_call() || self.is_asleep()
    }

    /// Whether the run ended only because its command is stopping.
    pub(crate) fn is_drain(&self) -> bool {
        self.kind == Kind::Interrupted || self.stop == Some(Stop::Drained)
    }

    /// Whether it is a person's refusal of a write.
    pub(crate) fn is_refusal(&self) -> bool {
        self.stop == Some(Stop::Refusal)
    }

    /// The key of the question or write that `--answer` would go to.
    pub(crate) fn awaited(&self) -> Option<Digest> {
        match self.stop? {
            Stop::Awaits(key) => Some(key),
            _ => None,
        }
    }

    /// The code that the `mcp-run` command exits with.
    pub fn exit_code(&self) -> u8 {
        match self.kind {
            Kind::Usage | Kind::Config | Kind::Syntax => 2,
            Kind::Halted => 3,
            Kind::Interrupted => 130,
            _ => 1,
        }
    }
}

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Location { file, line, .. }) = &self.location {
            write!(f, "{file}:{line}: ")?;
        }
        f.write_str(&crate::data::secret::redact(&self.message))
    }
}

impl std::error::Error for Error {}

/// Turns a library's error into ours, keeping its chain of causes.
pub(crate) trait Context<T> {
    fn context(self, kind: Kind, what: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<anyhow::Error>> Context<T> for Result<T, E> {
    fn context(self, kind: Kind, what: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| Error::new(kind, format!("{:#}", cause.into().context(what()))))
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    candidates
        .into_iter()
        // Any longer word is like a name of two letters that it holds.
        .filter(|candidate| candidate.len() > 2 || word.len() < 5)
        .map(|candidate| (strsim::jaro_winkler(word, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
