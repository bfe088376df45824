//! All that providers send, put together as one reply.

mod calls;
mod chunk;
mod decode;
mod finish;
mod live;
mod thinking;

use calls::{Calls, Fragment};
use chunk::{CallDelta, Chunk, Counts, Delta, Few, Part, Raw};
pub use decode::Decoder;
use live::Live;

use super::dialect::{Offer, Syntax};
use super::echo::Echo;
use super::{failure, json};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Usage;
use crate::data::ui::{Event, Ui};

const MAX_BYTES: usize = 16 << 20;
const MAX_CALLS: usize = 1024;

fn too_large() -> Error {
    let message = format!("the model's reply is larger than {} MiB", MAX_BYTES >> 20);
    Error::new(Kind::Limit, message).with_hint("set `max_tokens` in `llm.chat`")
}

fn too_many() -> Error {
    let message = format!("the model's reply has more than {MAX_CALLS} calls or parts");
    Error::new(Kind::Limit, message)
}

impl From<Unreadable<'_>> for Error {
    fn from(Unreadable(cause, data): Unreadable) -> Self {
        if cause.to_string().starts_with(chunk::TOO_LONG) {
            return too_many();
        }
        let shown = json::excerpt(data, 200);
        let message = format!("the model's reply cannot be read ({cause}): {shown}");
        Error::new(Kind::Model, message).mark_transient()
    }
}

/// A parser's complaint, and the text that it is about.
struct Unreadable<'a>(serde_json::Error, &'a str);

pub struct Assembly<'a> {
    syntax: &'a dyn Syntax,
    offer: Offer<'a>,
    ui: &'a dyn Ui,
    live: Live,
    text: String,
    reasoning: String,
    calls: Calls,
    echo: Echo,
    usage: Usage,
    finish_reason: String,
    /// Bytes kept, besides `text` and `reasoning`.
    other_bytes: usize,
    /// The sender said that no more is coming.
    ended: bool,
}

impl<'a> Assembly<'a> {
    pub fn new(syntax: &'a dyn Syntax, offer: Offer<'a>, ui: &'a dyn Ui) -> Self {
        Self {
            syntax,
            offer,
            ui,
            live: Live::default(),
            text: String::new(),
            reasoning: String::new(),
            calls: Calls::default(),
            echo: Echo::default(),
            usage: Usage::default(),
            finish_reason: String::new(),
            other_bytes: 0,
            ended: false,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Whether the answer is all there, though its usage may not be.
    pub fn is_whole(&self) -> bool {
        !self.finish_reason.is_empty()
    }

    /// Takes an answer that was not streamed.
    fn whole(&mut self, body: &str) -> Result<()> {
        let chunk = serde_json::from_str::<Chunk>(body).ok();
        if chunk.is_none_or(|chunk| chunk.choices.is_none_or(|choices| choices.0.is_empty())) {
            return Err(failure::in_reply(body));
        }
        self.ended = true;
        self.event(body)
    }

    /// Takes the data of one event.
    pub fn event(&mut self, data: &str) -> Result<()> {
        let data = data.trim();
        self.ended |= data == "[DONE]";
        if data.starts_with('[') && data.contains("\"error\"") {
            return Err(failure::in_reply(data));
        }
        if !data.starts_with('{') {
            return Ok(());
        }
        let chunk = serde_json::from_str(data).map_err(|cause| Unreadable(cause, data))?;
        self.chunk(&chunk, data)?;
        if self.text.len() + self.reasoning.len() + self.other_bytes > MAX_BYTES {
            return Err(too_large());
        }
        if self.calls.0.len() > MAX_CALLS {
            return Err(too_many());
        }
        self.live
            .advance(&self.text, self.syntax, &self.offer, self.ui);
        Ok(())
    }

    /// `data` is the text that `chunk` was read from.
    fn chunk(&mut self, chunk: &Chunk, data: &str) -> Result<()> {
        let unreadable = |cause| Unreadable(cause, data);
        let mut choices = chunk.choices.iter().flat_map(|choices| &choices.0);
        if chunk.error.says_something() || chunk.object.json() == Some("\"error\"") {
            return Err(failure::in_reply(data));
        }
        if let Some(choice) = choices.find(|c| c.index.number().unwrap_or(0.0) == 0.0) {
            if choice.error.says_something() {
                return Err(failure::in_reply(choice.error.json().unwrap_or(data)));
            }
            match (&choice.delta, &choice.message) {
                (Some(delta), _) if !self.ended || choice.message.is_none() => {
                    self.delta(delta, false)
                }
                (_, Some(message)) if self.is_empty() => self.delta(message, true),
                _ => Ok(()),
            }
            .map_err(unreadable)?;
            let reason = choice.finish_reason.text().map_err(unreadable)?;
            if !matches!(&*reason, "" | "null") {
                self.finish_reason = json::excerpt(&reason, 64).to_lowercase();
            }
            self.count(choice.usage);
        }
        self.count(chunk.usage);
        self.count(chunk.x_groq);
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.text.is_empty() && self.calls.0.is_empty()
    }

    fn delta(&mut self, delta: &Delta, is_whole: bool) -> serde_json::Result<()> {
        // Some send the same text under both names.
        if delta.reasoning_content.says_something() {
            self.echo.reasoning_content = true;
            self.add_text(delta.reasoning_content, true)?;
        } else {
            self.add_text(delta.reasoning, true)?;
        }
        self.add_text(delta.content, false)?;
        self.add_text(delta.refusal, false)?;
        if delta.reasoning_details.starts_with('[') {
            for piece in delta.reasoning_details.parse::<Few<Raw>>()?.0 {
                if let serde_json::Value::Object(piece) = self.keep(piece)? {
                    self.echo.add_detail(piece);
                }
            }
        }
        if delta.extra_content.says_something() {
            self.echo.extra_content = Some(self.keep(delta.extra_content)?);
        }
        let legacy = delta.function_call.map(|function| CallDelta {
            function: Some(function),
            ..CallDelta::default()
        });
        let calls = delta.tool_calls.iter().flat_map(|calls| &calls.0);
        for call in calls.chain(legacy.iter().filter(|_| delta.tool_calls.is_none())) {
            let function = call.function.unwrap_or_default();
            let fragment = Fragment {
                index: call.index.number().map(|index| index as u64),
                id: &call.id.text()?,
                name: &function.name.text()?,
                arguments: &function.arguments.text()?,
                extra: call.extra_content.json(),
            };
            self.other_bytes += fragment.id.len() + fragment.name.len() + fragment.arguments.len();
            self.other_bytes += fragment.extra.map_or(0, str::len);
            match is_whole {
                true => self.calls.add_whole(&fragment),
                false => self.calls.add(&fragment, self.offer.tools),
            }
        }
        Ok(())
    }

    fn keep(&mut self, field: Raw) -> serde_json::Result<serde_json::Value> {
        let text = field.json().unwrap_or("null");
        self.other_bytes += text.len();
        json::parse(text).map_err(serde::de::Error::custom)
    }

    /// `field` is text, or a list of parts as Mistral sends.
    fn add_text(&mut self, field: Raw, is_reasoning: bool) -> serde_json::Result<()> {
        if !field.starts_with('[') {
            return self.add_string(field, is_reasoning);
        }
        for part in field.parse::<Few<Part>>()?.0 {
            self.add_string(part.text, is_reasoning)?;
            self.add_string(part.thinking, true)?;
            if part.thinking.starts_with('[') {
                for thought in part.thinking.parse::<Few<Part>>()?.0 {
                    self.add_string(thought.text, true)?;
                }
            }
        }
        Ok(())
    }

    fn add_string(&mut self, field: Raw, is_reasoning: bool) -> serde_json::Result<()> {
        if field.says_something() && !field.starts_with('[') && !field.starts_with('{') {
            let text = field.text()?;
            if is_reasoning {
                self.ui.show(Event::Reasoning);
                self.reasoning.push_str(&text);
            } else {
                self.text.push_str(&text);
            }
        }
        Ok(())
    }

    /// Counts that come more than once are running totals.
    fn count(&mut self, field: Raw) {
        let read = |field: Raw<'_>| field.starts_with('{');
        let Some(Ok(mut counts)) = read(field).then(|| field.parse::<Counts>()) else {
            return;
        };
        if read(counts.usage) {
            counts = counts.usage.parse().unwrap_or_default();
        }
        let tokens = |one: Raw, other: Raw| one.number().or(other.number()).unwrap_or(0.0) as u64;
        let usage = &mut self.usage;
        let prompt = tokens(counts.prompt_tokens, counts.input_tokens);
        usage.prompt_tokens = usage.prompt_tokens.max(prompt);
        // Gemini bills its reasoning, but counts it only in the total.
        let total = tokens(counts.total_tokens, Raw::default());
        usage.completion_tokens = (usage.completion_tokens)
            .max(tokens(counts.completion_tokens, counts.output_tokens))
            .max(total.saturating_sub(usage.prompt_tokens));
        usage.cost = counts.cost.number().or(usage.cost);
    }
}
