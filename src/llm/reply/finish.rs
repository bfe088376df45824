//! Turns what has arrived into a reply, or says why it is not one.

use super::{Assembly, MAX_CALLS, thinking, too_many};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Message, READ_RESOURCE_CALL, Reply, Role, ToolCall, is_natural_end};
use crate::data::ui::Event;
use crate::llm::dialect::Reading;
use crate::llm::echo::Origin;
use crate::llm::{arguments, json, names};

/// How providers say that a filter ended the reply.
#[rustfmt::skip]
const FILTERED: [&str; 9] = [
    "content_filter", "safety", "recitation", "prohibited", "blocklist", "spii", "sensitive",
    "guardrail", "moderation",
];
const CONTEXT_IS_FULL: &str = "model_context_window_exceeded";
const TOOLS_NAMED: usize = 20;

impl Assembly<'_> {
    /// The reply, without its usage. Made-up call ids come from `key`.
    pub fn finish(mut self, origin: Origin, key: Digest) -> Result<Reply> {
        let mut finish_reason = self.checked_finish_reason()?;

        let holds_call = |text: &str| self.syntax.read(text, &self.offer) != Reading::Plain;
        let mut answer = None;
        // A provider that takes the reasoning out itself may leave a tag at the start, but no more.
        if (self.reasoning.is_empty() || self.text.trim_start().starts_with('<'))
            && let Some((thought, rest)) = thinking::split(&self.text, holds_call)
        {
            self.reasoning += &thought;
            answer = Some(rest);
        }

        let mut drafts = std::mem::take(&mut self.calls.0);
        drafts.retain(|draft| !draft.is_blank());
        let mut calls: Vec<_> = (drafts.iter())
            .map(|draft| {
                let given = arguments::from_text(&draft.arguments);
                ToolCall {
                    id: draft.id.trim().to_owned(),
                    ..arguments::call(&draft.name, given, self.offer.tools)
                }
            })
            .collect();
        if calls.is_empty() {
            let text = answer.as_deref().unwrap_or(&self.text);
            match self.syntax.read(text, &self.offer) {
                Reading::Plain => {}
                Reading::Stray => self.warn(
                    "the model wrote a tool call as text, and not for a tool that it was offered; \
                     if the endpoint has no tool calling, try `--dialect xml` or `--dialect json`",
                ),
                Reading::Marked(rest, found) => (answer, calls) = (Some(rest), found),
            }
        }
        if calls.len() > MAX_CALLS {
            return Err(too_many());
        }
        give_ids(&mut calls, key);
        for (call, draft) in calls.iter().zip(&drafts) {
            if let Some(Ok(extra)) = draft.extra.as_deref().map(json::parse) {
                self.echo.calls.insert(call.id.clone(), extra);
            }
        }

        let shown = answer.as_deref().unwrap_or(&self.text);
        self.live.finish(&self.text, shown, self.ui);
        let is_cut = drafts.last().is_some_and(|draft| draft.is_cut);
        match (finish_reason.as_str(), calls.last_mut()) {
            ("length", None)
                if shown.trim().is_empty() && self.finish_reason == CONTEXT_IS_FULL =>
            {
                let message = "the model's context was full before it had answered";
                return Err(Error::new(Kind::ContextLength, message));
            }
            ("length", Some(last))
                if is_cut || last.error.is_some() || last.arguments.is_empty() =>
            {
                last.error = Some("the call was cut short by the limit on output tokens".into());
            }
            ("stop", Some(_)) => finish_reason = "tool_calls".into(),
            ("stop" | "length" | "pause_turn", _) => {}
            (reason, _) => {
                let why = format!("the provider stopped the reply that held this call ({reason})");
                calls
                    .iter_mut()
                    .for_each(|call| call.error = Some(why.clone()));
            }
        }
        for call in calls.iter_mut().filter(|call| call.error.is_none()) {
            call.error = self.not_offered(&call.name);
        }
        Ok(Reply {
            message: Message {
                tool_calls: calls,
                reasoning: Some(self.reasoning).filter(|text| !text.is_empty()),
                echo: self.echo.into_value(origin),
                ..Message::new(Role::Assistant, answer.unwrap_or(self.text))
            },
            finish_reason,
            ..Reply::default()
        })
    }

    /// The reason in the words of chat completions, unless it says that the reply is no answer.
    fn checked_finish_reason(&self) -> Result<String> {
        let is_filtered = |reason: &str| FILTERED.iter().any(|word| reason.contains(word));
        let reason = match self.finish_reason.as_str() {
            "" if !self.ended || self.is_empty() && self.refusal.is_empty() => {
                let message = "the model's reply ended before it was finished";
                return Err(Error::new(Kind::Connection, message).mark_transient());
            }
            reason if reason == "refusal" || !self.refusal.trim().is_empty() => {
                return Err(refused(&self.refusal));
            }
            reason if is_filtered(reason) && !reason.starts_with("content_filter") => {
                return Ok(format!("content_filter: {reason}"));
            }
            reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                return Err(gave_up(reason));
            }
            reason if reason.contains("malformed_function_call") => return Err(gave_up(reason)),
            // Anthropic says to discard such a reply, and to run none of its calls.
            reason @ "schema_enforcement_failed" => return Err(gave_up(reason)),
            reason if is_natural_end(reason) => "stop",
            "max_tokens" | "max_output_tokens" | "model_length" | CONTEXT_IS_FULL => "length",
            reason => reason,
        };
        Ok(reason.to_owned())
    }

    /// What to tell a model that calls `name`, if it may not.
    fn not_offered(&self, name: &str) -> Option<String> {
        let offer = &self.offer;
        let may_read =
            !offer.resources.is_empty() || offer.tools.iter().any(|t| !t.server.is_empty());
        let is_read = name == READ_RESOURCE_CALL && may_read && self.syntax.prompted().is_some();
        if is_read || offer.is_open || offer.tools.iter().any(|tool| tool.name == name) {
            return None;
        }
        let offered = offer.tools.iter().map(|tool| names::on_wire(&tool.name));
        let offered: Vec<_> = offered.collect();
        let near = crate::data::error::nearest(name, offered.iter().map(|name| &**name));
        let advice = match (offered.len(), near) {
            (0, _) => "no tools are offered".to_owned(),
            (..=TOOLS_NAMED, _) => format!("the tools are {}", offered.join(", ")),
            (_, Some(near)) => format!("did you mean `{near}`?"),
            _ => "call only the tools that are offered".to_owned(),
        };
        Some(format!(
            "there is no tool `{}` ({advice})",
            json::excerpt(name, 200)
        ))
    }

    fn warn(&self, warning: &str) {
        self.ui.show(Event::Warning(warning));
    }
}

pub fn refused(why: &str) -> Error {
    let why = json::excerpt(why, 1000);
    let why = if why.is_empty() {
        "it gave no reason"
    } else {
        &why
    };
    let mut error = Error::new(Kind::Model, format!("the model refused: {why}"));
    error.data = Some(serde_json::json!({ "code": "refusal" }));
    error
}

fn gave_up(reason: &str) -> Error {
    let message = format!("the provider gave up on the reply (finish_reason: {reason})");
    Error::new(Kind::Model, message).mark_transient()
}

fn give_ids(calls: &mut [ToolCall], key: Digest) {
    for index in 0..calls.len() {
        let (earlier, rest) = calls.split_at_mut(index);
        let id = &mut rest[0].id;
        if id.is_empty() || earlier.iter().any(|call| call.id == *id) {
            *id = names::short_id(key.and(&(index as u64).to_le_bytes()));
        }
    }
}
