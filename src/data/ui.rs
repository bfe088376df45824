//! What the host tells a person, and what it asks them.

use std::time::Duration;

use futures::future::BoxFuture;

use crate::data::error::Error;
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
    /// Answered with `yes`, `no` or `always`.
    Approve {
        tool: &'a Tool,
        arguments: &'a JsonMap,
    },
}

pub trait Ui: Send + Sync {
    fn show(&self, event: Event<'_>);

    /// The person's answer, or `None` if nobody is there. Questions are put one at a time.
    fn ask<'a>(&'a self, _question: Question<'a>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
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
