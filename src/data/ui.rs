//! What the host tells a person, and what it asks them.

use std::path::Path;
use std::time::Duration;

use futures::future::BoxFuture;

use crate::data::error::Error;
use crate::data::grant::Grant;
use crate::data::message::{JsonMap, Reply};
use crate::data::tool::{Tool, ToolResult};

/// Text in an event may come from a model or a server, and may hold secrets or control sequences.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The script's `print`.
    Print(&'a str),
    /// Hidden by `--quiet`.
    Notice(&'a str),
    /// Always shown.
    Warning(&'a str),
    /// Servers' logs and wire detail, shown under `--verbose`.
    Detail(&'a str),
    #[cfg_attr(not(feature = "local"), allow(dead_code))]
    Download {
        name: &'a str,
        done: u64,
        total: u64,
    },
    ModelStarted {
        model: &'a str,
    },
    /// A piece of the answer. Branches of `parallel` do not stream.
    Text(&'a str),
    /// The model has reasoned some more.
    Reasoning,
    /// Anything streamed since `ModelStarted` is void.
    Retrying {
        error: &'a Error,
        wait: Duration,
    },
    /// A replayed call has this event alone.
    ModelFinished {
        result: Result<&'a Reply, &'a Error>,
        replayed: bool,
    },
    ToolStarted {
        tool: &'a Tool,
    },
    ToolProgress {
        tool: &'a Tool,
        done: f64,
        total: Option<f64>,
        message: Option<&'a str>,
    },
    /// A replayed call has this event alone.
    ToolFinished {
        tool: &'a Tool,
        arguments: &'a JsonMap,
        result: Result<&'a ToolResult, &'a Error>,
        elapsed: Duration,
        replayed: bool,
        /// The name that the script gave to this part of its work.
        label: Option<&'a str>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// Answered with any text.
    Text(&'a str),
    /// Answered with any text, which is not echoed.
    Secret(&'a str),
    /// Answered with `yes` or `no`.
    Confirm(&'a str),
    /// Answered with `yes`, `always`, or `no` and any reason.
    Approve(Proposal<'a>),
}

/// What a person is asked to approve.
#[derive(Clone, Copy, Debug)]
pub struct Proposal<'a> {
    pub name: &'a str,
    /// Empty for what is built in.
    pub server: &'a str,
    pub arguments: &'a JsonMap,
    /// The file that the argument `text` would replace.
    pub replaces: Option<&'a Path>,
    /// What it needs, and has not been granted.
    pub lacks: &'a [Grant],
}

pub trait Ui: Send + Sync {
    fn show(&self, event: Event<'_>);

    /// The person's answer, or `None` if nobody is there. Questions are put one at a time.
    fn ask<'a>(&'a self, _question: Question<'a>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    /// Whether `Event::Text` is shown as it comes, and so worth reading token by token.
    fn streams(&self) -> bool {
        false
    }

    /// Whether `Event::Detail` is shown, and so worth formatting.
    fn verbose(&self) -> bool {
        false
    }
}

/// Reads a yes or a no as people type it.
pub fn yes_or_no(answer: &str) -> Option<bool> {
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" | "true" | "是" => Some(true),
        "n" | "no" | "false" | "否" => Some(false),
        _ => None,
    }
}

/// The reason in an answer such as "no, use the test account", which is empty after a bare no.
pub fn refusal(answer: &str) -> Option<&str> {
    let is_gap = |c: char| c.is_whitespace() || ",:;.，".contains(c);
    let (word, reason) = answer.trim().split_once(is_gap).unwrap_or((answer, ""));
    (yes_or_no(word) == Some(false)).then(|| reason.trim_start_matches(is_gap))
}
