//! The ways in which a model is told of tools, calls them and gets their results.

mod json;
mod native;
mod xml;

use std::sync::Arc;

use crate::data::message::ToolCall;
use crate::data::request::{ChatRequest, Dialect, ToolChoice};
use crate::data::tool::{Resource, Tool};

/// Marks the place for the tools in a user's own system prompt.
pub const PLACEHOLDER: &str = "<$MCP_INFO$>";

pub fn syntax(dialect: Dialect) -> &'static dyn Syntax {
    match dialect {
        Dialect::Native => &native::Native,
        Dialect::Xml => &xml::Xml,
        Dialect::Json => &json::Json,
    }
}

pub trait Syntax: Sync {
    /// Whether `rest` starts with markup, or may do once more of it has arrived.
    fn may_open(&self, rest: &str, offer: &Offer) -> bool;

    /// The calls in a whole answer, whose reasoning has been taken out.
    fn read(&self, text: &str, offer: &Offer) -> Reading;

    /// `None` if tools and results have fields of their own on the wire.
    fn prompted(&self) -> Option<&dyn Prompted>;
}

/// A dialect in which everything is text.
pub trait Prompted {
    fn instructions(&self, offer: &Offer) -> String;
    fn call(&self, call: &ToolCall, tools: &[Arc<Tool>]) -> String;
    fn result(&self, tool: &str, is_error: bool, text: &str) -> String;
}

/// What the model may call in this reply.
#[derive(Clone, Copy, Default)]
pub struct Offer<'a> {
    pub tools: &'a [Arc<Tool>],
    pub resources: &'a [Resource],
    pub must_call: bool,
    /// The script lists tools in `extra`, where their names are not read.
    pub is_open: bool,
}

impl<'a> Offer<'a> {
    pub fn of(request: &'a ChatRequest) -> Self {
        let all = Self {
            tools: &request.tools,
            resources: &request.resources,
            must_call: false,
            is_open: ["tools", "functions"]
                .iter()
                .any(|key| request.extra.contains_key(*key)),
        };
        match &request.tool_choice {
            None | Some(ToolChoice::Auto) => all,
            Some(ToolChoice::None) => Self::default(),
            Some(ToolChoice::Required) => Self {
                must_call: true,
                ..all
            },
            // Offering it alone holds even an endpoint that ignores the name to this tool.
            Some(ToolChoice::Named(name)) => {
                let is_named = |tool: &&Arc<Tool>| tool.name == *name;
                let tool = request.tools.iter().find(is_named);
                Self {
                    tools: tool.map(std::slice::from_ref).unwrap_or_default(),
                    resources: &[],
                    must_call: true,
                    ..all
                }
            }
        }
    }

    fn closing_advice(&self) -> &'static str {
        match self.must_call {
            true => "You must call a tool in this reply.",
            false => "Call a tool only when it helps.",
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Reading {
    /// The text is the answer.
    Plain,
    /// The text holds a call that cannot be run.
    Stray,
    /// What is left of the text, and the calls that were taken out of it.
    Marked(String, Vec<ToolCall>),
}

/// Whether `rest` starts with one of `markers`, or is the start of one.
pub fn may_start(rest: &str, markers: &[&str]) -> bool {
    let overlaps = |marker: &&str| rest.starts_with(marker) || marker.starts_with(rest);
    markers.iter().any(overlaps)
}

/// The first of `markers` from byte `from` on that is not quoted as `code`, and where it is.
fn find_marker(text: &str, from: usize, markers: &[&'static str]) -> Option<(usize, &'static str)> {
    text[from..].match_indices(['<', '[']).find_map(|(at, _)| {
        let (before, rest) = text.split_at(from + at);
        let marker = markers.iter().find(|marker| rest.starts_with(**marker))?;
        let quoted = before.ends_with('`') && !before.ends_with("``");
        (!quoted).then_some((from + at, *marker))
    })
}

/// What the model said before its first call, without the fence or list that it opened for it.
fn preamble(text: &str) -> String {
    let text = text.trim_end().trim_end_matches('[').trim_end();
    let text = match text.rsplit_once("```") {
        Some((before, language))
            if language
                .chars()
                .all(|c| c.is_ascii_alphabetic() || c == '_')
                && before.matches("```").count() % 2 == 0 =>
        {
            before
        }
        _ => text,
    };
    text.trim().to_owned()
}

/// Whether the text between two calls only leads from one to the next. Anything more may be a result
/// that the model made up, and a call that rests on one must not run.
fn only_joins(gap: &str) -> bool {
    let gap = gap.to_lowercase();
    let gap = ["```json", "```xml", "```", "<tool_call>", "</tool_call>"]
        .iter()
        .fold(gap, |gap, markup| gap.replace(markup, ""));
    let gap = gap.trim_matches(|c: char| c.is_whitespace() || ",.:;[]：。".contains(c));
    let reports = ["result", "output", "observ", "respon", "return", "结果"];
    gap.len() <= 60
        && !gap.contains(|c: char| c.is_ascii_digit() || "{<[.!:=\n。".contains(c))
        && !reports.iter().any(|word| gap.contains(word))
}
