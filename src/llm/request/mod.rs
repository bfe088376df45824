//! What is to be sent for one request, before a wire gives it a shape.

mod object;
mod quirks;
mod remedies;
mod turns;

use std::sync::Arc;

use serde_json::Value;

pub use object::{List, Object};
pub use quirks::{Quirk, Quirks};
pub use remedies::{Learnt, Remedy, remedies};
pub use turns::{Turn, turns, worded};

use super::dialect::{Offer, Syntax};
use super::echo::{self, Origin};
use super::{names, simplify};
use crate::config::models::Wire;
use crate::data::digest::Digest;
use crate::data::message::{JsonMap, Message};
use crate::data::request::{ChatRequest, Reasoning, ToolChoice};
use crate::data::tool::Tool;

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub request: &'a ChatRequest,
    pub offer: Offer<'a>,
    pub syntax: &'a dyn Syntax,
    pub wire: Wire,
    pub origin: Origin<'a>,
    /// `None` leaves the choice to the endpoint.
    pub model: Option<&'a str>,
    pub longest_reply: Option<u64>,
    /// In the wire's own words.
    pub extra: &'a JsonMap,
    pub quirks: Quirks,
    /// The schemas and the tools' images that the endpoint has refused.
    pub refused: &'a [Digest],
    /// Whether a later request is likely to start with all of this one.
    pub may_go_on: bool,
}

/// Which tools the model must call, as far as the endpoint can be told.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice<'a> {
    Auto,
    None,
    Any,
    Named(&'a str),
}

impl<'a> Plan<'a> {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.has(quirk)
    }

    /// The tools in the request's own field.
    pub fn listed_tools(&self) -> &'a [Arc<Tool>] {
        match self.request.tool_choice {
            _ if self.syntax.prompted().is_some() => &[],
            // Some endpoints refuse a history with calls unless the tools come too.
            Some(ToolChoice::None) => &self.request.tools,
            _ => self.offer.tools,
        }
    }

    /// The schema, if it goes in a field. Holding the answer to one would leave a model no way to
    /// call a tool.
    pub fn answer_schema(&self) -> Option<&'a Value> {
        let is_refused =
            |schema| !self.refused.is_empty() && self.refused.contains(&Digest::of_json(schema));
        let is_usable = self.offer.tools.is_empty() && !self.has(Quirk::NoSchemaField);
        let schema = self.request.schema.as_ref();
        schema.filter(|schema| is_usable && !is_refused(schema))
    }

    pub fn choice(&self) -> Option<Choice<'a>> {
        let choice = self.request.tool_choice.as_ref();
        Some(match choice.filter(|_| !self.listed_tools().is_empty())? {
            ToolChoice::None => Choice::None,
            ToolChoice::Auto => Choice::Auto,
            _ if self.has(Quirk::NoForcedChoice) => Choice::Auto,
            ToolChoice::Named(name) if !self.has(Quirk::NoNamedChoice) => Choice::Named(name),
            ToolChoice::Named(_) | ToolChoice::Required => Choice::Any,
        })
    }

    pub fn names_its_choice(&self) -> bool {
        matches!(self.choice(), Some(Choice::Named(_)))
    }

    /// Whether a call is needed, and only an instruction can ask for it.
    pub fn asks_for_a_call(&self) -> bool {
        self.offer.must_call && self.choice() == Some(Choice::Auto)
    }

    pub fn temperature(&self) -> Option<f64> {
        (self.request.temperature).filter(|_| !self.has(Quirk::NoTemperature))
    }

    pub fn reasoning(&self) -> Option<Reasoning> {
        match self.request.reasoning? {
            _ if self.has(Quirk::NoEffort) => None,
            Reasoning::None if self.has(Quirk::AlwaysThinks) => Some(Reasoning::Low),
            effort => Some(effort),
        }
    }

    /// How many of the likeliest tokens to ask for at each place of a decision's reply.
    pub fn top_logprobs(&self) -> Option<u8> {
        let is_asked = self.request.decision.is_some() && !self.has(Quirk::NoLogprobs);
        is_asked.then(|| if self.has(Quirk::FewLogprobs) { 5 } else { 20 })
    }

    /// A decision is a few tokens, which nobody reads as they come.
    pub fn streams(&self) -> bool {
        let by_default = self.request.decision.is_none();
        let is_wanted = self
            .extra
            .get("stream")
            .map_or(by_default, |on| *on == true);
        is_wanted && !self.has(Quirk::NoStream)
    }

    pub fn echo(&self, message: &'a Message) -> &'a Value {
        match self.has(Quirk::StaleSignatures) {
            true => &Value::Null,
            false => echo::of(message, self.origin),
        }
    }

    /// What marks the end of a prefix for Claude to cache, unless caching is off.
    pub fn cache_mark(&self) -> Option<Value> {
        let given = self.extra.get("cache_control").cloned();
        let mark = given.unwrap_or_else(|| serde_json::json!({ "type": "ephemeral" }));
        Some(mark).filter(|mark| !mark.is_null() && !self.has(Quirk::NoCacheMarks))
    }

    /// Whether the model is one of OpenAI's that caches only up to a breakpoint, as those from GPT-5.6 on do.
    fn takes_breakpoints(&self) -> bool {
        let name = self.origin.model.rsplit('/').next().unwrap_or_default();
        let version = name
            .strip_prefix("gpt-")
            .and_then(|rest| rest.split('-').next());
        let mut numbers = version.unwrap_or_default().split('.').map(str::parse::<u8>);
        let mut number = || numbers.next().and_then(Result::ok).unwrap_or(0);
        // Azure spells 3.5 as 35.
        ((5, 6)..(35, 0)).contains(&(number(), number())) && self.cache_mark().is_some()
    }

    /// What marks the end of the system prompt for OpenAI to cache.
    pub fn breakpoint(&self) -> Option<Value> {
        (self.takes_breakpoints()).then(|| serde_json::json!({ "mode": "explicit" }))
    }

    /// Whether to turn off OpenAI's own breakpoint, which pays to cache a question that never comes again.
    pub fn caches_only_system(&self) -> bool {
        !self.may_go_on && self.takes_breakpoints()
    }
}

/// Writes a tool's name and description, and its schema under `schema_key`.
pub fn describe_tool(out: &mut Object, tool: &Tool, schema_key: &str) {
    out.field("name", names::on_wire(&tool.name));
    out.optional(
        "description",
        Some(&tool.description).filter(|text| !text.is_empty()),
    );
    out.field(schema_key, simplify::parameters(tool));
}
