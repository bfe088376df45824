//! Turns what has arrived into a reply, or says why it is not one.

use super::{Assembly, MAX_CALLS, thinking, too_many};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Message, Reply, Role, ToolCall};
use crate::data::ui::Event;
use crate::llm::dialect::Reading;
use crate::llm::{arguments, json};

/// For estimates, where the provider counts nothing.
const BYTES_A_TOKEN: usize = 4;

impl Assembly<'_> {
    /// `prompt_bytes` is the size of the request's text. Made-up call ids come from `key`.
    pub fn finish(mut self, endpoint: &str, prompt_bytes: usize, key: Digest) -> Result<Reply> {
        let mut finish_reason = self.checked_finish_reason()?;
        self.estimate_usage(prompt_bytes);

        let holds_call = |text: &str| self.syntax.read(text, &self.offer) != Reading::Plain;
        let mut answer = None;
        // A provider that takes the reasoning out itself may leave a tag at the start, but no more.
        if (self.reasoning.is_empty() || self.text.trim_start().starts_with('<'))
            && let Some((thought, rest)) = thinking::split(&self.text, holds_call)
        {
            self.reasoning += &thought;
            answer = Some(rest);
        }

        let drafts = std::mem::take(&mut self.calls.0);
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
        for (call, draft) in calls.iter().zip(drafts) {
            if let Some(Ok(extra)) = draft.extra.as_deref().map(json::parse) {
                self.echo.calls.insert(call.id.clone(), extra);
            }
        }

        let shown = answer.as_deref().unwrap_or(&self.text);
        self.live.finish(&self.text, shown, self.ui);
        match (finish_reason.as_str(), calls.last_mut()) {
            ("length", Some(last)) if last.error.is_some() || last.arguments.is_empty() => {
                last.error = Some("the call was cut short by the limit on output tokens".into());
            }
            ("length", _) => self.warn("the model's reply was cut short by its token limit"),
            ("content_filter", _) => self.warn("the provider's content filter ended the reply"),
            (_, Some(_)) => finish_reason = "tool_calls".into(),
            _ => {}
        }
        Ok(Reply {
            message: Message {
                tool_calls: calls,
                reasoning: Some(self.reasoning).filter(|text| !text.is_empty()),
                echo: self.echo.into_value(endpoint),
                ..Message::new(Role::Assistant, answer.unwrap_or(self.text))
            },
            data: None,
            usage: self.usage,
            finish_reason,
        })
    }

    /// The reason in OpenAI's words, unless it says that the reply is not whole.
    fn checked_finish_reason(&self) -> Result<String> {
        let reason = match self.finish_reason.as_str() {
            "" if !self.ended || self.is_empty() => {
                let message = "the model's reply ended before it was finished";
                return Err(Error::new(Kind::Connection, message).mark_transient());
            }
            reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                return Err(gave_up(reason));
            }
            reason if reason.contains("malformed_function_call") => return Err(gave_up(reason)),
            "" | "eos" | "eos_token" | "end_turn" | "stop_sequence" => "stop",
            "max_tokens" | "model_length" => "length",
            reason => reason,
        };
        Ok(reason.to_owned())
    }

    fn estimate_usage(&mut self, prompt_bytes: usize) {
        let reply_bytes = self.text.len() + self.reasoning.len() + self.other_bytes;
        if self.usage.total_tokens() == 0 {
            self.usage.prompt_tokens = prompt_bytes.div_ceil(BYTES_A_TOKEN) as u64;
            self.usage.completion_tokens = reply_bytes.div_ceil(BYTES_A_TOKEN) as u64;
        }
    }

    fn warn(&self, warning: &str) {
        self.ui.show(Event::Warning(warning));
    }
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
            // Mistral takes exactly nine letters and digits.
            let hash = key.and(&(index as u64).to_le_bytes()).to_string();
            *id = hash[..9].to_owned();
        }
    }
}
