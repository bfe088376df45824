//! The deltas that a wire reads from its events, put together as one reply.

mod calls;
mod counts;
mod decode;
mod finish;
mod live;
mod raw;
mod thinking;

use calls::Calls;
pub use calls::Fragment;
pub use counts::Counts;
pub use decode::Decoder;
pub use finish::refused;
use live::Live;
pub(super) use raw::fields;
pub use raw::{Few, Raw};
use serde_json::Value;

use super::dialect::{Offer, Syntax};
use super::echo::Echo;
use super::logprobs::Token;
use super::{failure, json};
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};

const MAX_BYTES: usize = 16 << 20;
const MAX_CALLS: usize = 1024;
/// More than the longest name of a choice takes.
const MAX_TOKENS: usize = 1024;

/// A wire's side of one reply: it turns events into calls of an `Assembly`.
pub trait Reader: Send {
    /// Takes the data of one event, which is a JSON object.
    fn event(&mut self, data: &str, into: &mut Assembly) -> Result<()>;

    /// Takes an answer that was not streamed.
    fn document(&mut self, body: &str, into: &mut Assembly) -> Result<()>;

    /// Whether `[DONE]` shows that the reply is whole.
    fn ends_with_done(&self) -> bool {
        false
    }
}

fn too_large() -> Error {
    let message = format!("the model's reply is larger than {} MiB", MAX_BYTES >> 20);
    Error::new(Kind::Limit, message).with_hint("set `max_tokens` in `llm.chat`")
}

fn too_many() -> Error {
    let message = format!("the model's reply has more than {MAX_CALLS} calls or parts");
    Error::new(Kind::Limit, message)
}

/// Turns a parser's complaint about `data` into an error.
pub fn unreadable(data: &str) -> impl Fn(serde_json::Error) -> Error + Copy {
    move |cause| {
        if cause.to_string().starts_with(raw::TOO_LONG) {
            return too_many();
        }
        let shown = json::excerpt(data, 200);
        let message = format!("the model's reply cannot be read ({cause}): {shown}");
        Error::new(Kind::Model, message).mark_transient()
    }
}

pub struct Assembly<'a> {
    syntax: &'a dyn Syntax,
    offer: Offer<'a>,
    ui: &'a dyn Ui,
    live: Live,
    text: String,
    reasoning: String,
    refusal: String,
    calls: Calls,
    pub echo: Echo,
    pub counts: Counts,
    /// The last of the reply's tokens, if they came with their log-probabilities.
    pub tokens: Vec<Token>,
    /// The endpoint said that it is Ollama.
    pub is_ollama: bool,
    finish_reason: String,
    /// Bytes kept, besides `text` and `reasoning`.
    other_bytes: usize,
    /// Blocks or items kept, besides `calls`.
    other_parts: usize,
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
            refusal: String::new(),
            calls: Calls::default(),
            echo: Echo::default(),
            counts: Counts::default(),
            tokens: Vec::new(),
            is_ollama: false,
            finish_reason: String::new(),
            other_bytes: 0,
            other_parts: 0,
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

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.calls.0.is_empty()
    }

    /// The size of all that the model has written.
    pub fn bytes(&self) -> usize {
        self.text.len() + self.reasoning.len() + self.other_bytes
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn has_reasoning(&self) -> bool {
        !self.reasoning.is_empty()
    }

    /// Has `reader` read the data of one event.
    pub fn take(&mut self, reader: &mut dyn Reader, data: &str) -> Result<()> {
        let data = data.trim();
        self.ended |= data == "[DONE]" && reader.ends_with_done();
        if data.starts_with('[') && data.contains("\"error\"") {
            return Err(failure::in_reply(data));
        }
        if data.starts_with('{') {
            reader.event(data, self)?;
        }
        self.advance()
    }

    /// Checks the limits, and shows what has arrived.
    fn advance(&mut self) -> Result<()> {
        if self.bytes() > MAX_BYTES {
            return Err(too_large());
        }
        if self.calls.0.len().max(self.other_parts) > MAX_CALLS {
            return Err(too_many());
        }
        self.live
            .advance(&self.text, self.syntax, &self.offer, self.ui);
        Ok(())
    }

    pub fn add_text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Takes back text that has turned out to be no part of the answer.
    pub fn clear_text(&mut self) {
        if !std::mem::take(&mut self.text).is_empty() {
            self.live = Live::default();
            self.ui.show(Event::Text("\n\n"));
        }
    }

    pub fn add_reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            self.ui.show(Event::Reasoning);
            self.reasoning.push_str(text);
        }
    }

    /// Tokens that cannot be read leave a decision with no probabilities, and are no other loss.
    pub fn add_tokens(&mut self, tokens: serde_json::Result<Vec<Token>>) {
        self.tokens.extend(tokens.unwrap_or_default());
        let excess = self.tokens.len().saturating_sub(MAX_TOKENS);
        self.tokens.drain(..excess);
    }

    pub fn add_refusal(&mut self, text: &str) {
        self.other_bytes += text.len();
        self.refusal.push_str(text);
    }

    /// Adds a piece of a streamed call, however loosely it is framed.
    pub fn add_fragment(&mut self, fragment: &Fragment) {
        self.hold(fragment.bytes());
        self.calls.add(fragment, self.offer.tools);
    }

    pub fn add_call(&mut self, call: &Fragment) {
        self.hold(call.bytes());
        self.calls.add_whole(call);
    }

    /// Says that the token limit ended the last call.
    pub fn cut_last_call(&mut self) {
        if let Some(last) = self.calls.0.last_mut() {
            last.is_cut = true;
        }
    }

    /// Counts bytes that a reader keeps against the limit on a reply.
    pub fn hold(&mut self, bytes: usize) {
        self.other_bytes += bytes;
    }

    /// Parses a field that a reader keeps, and counts it against the limit on a reply's size.
    pub fn keep(&mut self, field: Raw) -> serde_json::Result<Value> {
        let text = field.json().unwrap_or("null");
        self.hold(text.len());
        json::parse(text).map_err(serde::de::Error::custom)
    }

    /// Counts a block or an item against the limit on a reply's parts.
    pub fn count_part(&mut self) {
        self.other_parts += 1;
    }

    /// Says why the model stopped, in any provider's words.
    pub fn stop(&mut self, reason: &str) {
        if !matches!(reason, "" | "null") {
            self.finish_reason = json::excerpt(reason, 64).to_lowercase();
        }
    }

    /// Says that no more is coming.
    pub fn end(&mut self) {
        self.ended = true;
    }
}
