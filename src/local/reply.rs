//! A reply as it is written: which tokens may come next, and the chunks that they make.

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenizerEnv};
use serde_json::{Value, json};

use super::Chunks;
use super::grammar::{AFTER_ARGUMENTS, AFTER_NAME, BEFORE_NAME, Grammars};
use super::request::Request;
use super::vocabulary::{Token, Vocabulary};
use crate::data::error::{Context, Error, Kind, Result};

enum Part {
    Text,
    Structured(Matcher),
    /// Only `<tool_call>` may come.
    CallStart,
    CallHead(Matcher),
    CallArguments(Matcher, String),
    /// Only `</tool_call>` may come.
    CallEnd,
    /// Another call may come, or the end.
    AfterCall,
    Finished,
}

pub struct Reply<'a> {
    request: Request,
    vocabulary: &'a Vocabulary,
    grammars: &'a Grammars,
    chunks: Chunks,
    part: Part,
    /// What has been written of this part and not yet sent.
    unsent: Vec<u8>,
    calls: usize,
    pub tokens: usize,
}

impl<'a> Reply<'a> {
    pub fn new(
        request: Request,
        vocabulary: &'a Vocabulary,
        grammars: &'a Grammars,
        chunks: Chunks,
    ) -> Result<Self> {
        let part = match request.schema() {
            _ if request.must_call() => Part::CallStart,
            Some(schema) => Part::Structured(grammars.answer(&schema)?),
            None => Part::Text,
        };
        Ok(Self {
            request,
            vocabulary,
            grammars,
            chunks,
            part,
            unsent: Vec::new(),
            calls: 0,
            tokens: 0,
        })
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.part, Part::Finished)
    }

    pub fn is_unwanted(&self) -> bool {
        self.chunks.is_closed()
    }

    /// `<tool_call>` and `</tool_call>`, if a tool may be called.
    fn call_markers(&self) -> Option<(Token, Token)> {
        self.request
            .callable()
            .next()
            .and(self.vocabulary.call_markers)
    }

    /// The tokens that must come next, so that the network need not be asked.
    pub fn forced(&mut self) -> Vec<Token> {
        let markers = self.call_markers();
        match &mut self.part {
            Part::Structured(_) if self.tokens == 0 && markers.is_some() => Vec::new(),
            Part::Structured(matcher)
            | Part::CallHead(matcher)
            | Part::CallArguments(matcher, _) => matcher.compute_ff_tokens(),
            Part::CallStart => markers.iter().map(|(start, _)| *start).collect(),
            Part::CallEnd => markers.iter().map(|(_, end)| *end).collect(),
            Part::Text | Part::AfterCall | Part::Finished => Vec::new(),
        }
    }

    pub fn allowed(&mut self) -> Result<SimpleVob> {
        let mut allowed = self.vocabulary.tok_trie().alloc_token_set();
        let mut allow = |tokens: &[Token]| tokens.iter().for_each(|&it| allowed.allow_token(it));
        let may_start_call = match &mut self.part {
            Part::Text => {
                allowed.set_all(true);
                if let Some((start, end)) = self.vocabulary.call_markers {
                    allowed.set(start as usize, self.request.tools.is_empty());
                    allowed.set(end as usize, self.request.tools.is_empty());
                }
                true
            }
            Part::Structured(matcher)
            | Part::CallHead(matcher)
            | Part::CallArguments(matcher, _) => {
                allowed = matcher.compute_mask().context(Kind::Model, too_intricate)?;
                self.tokens == 0
            }
            Part::AfterCall | Part::Finished => {
                allow(&self.vocabulary.ends);
                allow(&self.vocabulary.encode("\n"));
                true
            }
            Part::CallStart | Part::CallEnd => {
                allow(&self.forced());
                false
            }
        };
        if may_start_call && let Some((start, _)) = self.call_markers() {
            allowed.allow_token(start);
        }
        Ok(allowed)
    }

    pub fn push(&mut self, token: Token) -> Result<()> {
        let in_json = self.tokens > 0 && matches!(self.part, Part::Structured(_))
            || matches!(self.part, Part::CallHead(_) | Part::CallArguments(..));
        self.tokens += 1;
        if self.vocabulary.ends.contains(&token) {
            self.part = Part::Finished;
            return Ok(());
        }
        if !in_json && self.call_markers().is_some_and(|(start, _)| start == token) {
            let names = self.request.callable().map(|(name, _)| name);
            self.part = Part::CallHead(self.grammars.call_head(names)?);
            self.unsent.clear();
            return Ok(());
        }
        self.unsent.extend(self.vocabulary.bytes(token));
        match &mut self.part {
            Part::Text => self.send_text(),
            Part::Structured(matcher) => {
                if advance(matcher, token)? {
                    self.part = Part::Finished;
                }
                self.send_text();
            }
            Part::CallHead(matcher) => {
                if advance(matcher, token)? {
                    self.start_arguments()?;
                }
            }
            Part::CallArguments(matcher, name) => {
                if advance(matcher, token)? {
                    let name = std::mem::take(name);
                    self.send_call(&name);
                    self.part = Part::CallEnd;
                }
            }
            Part::CallEnd if self.request.one_call_at_most() => self.part = Part::Finished,
            Part::CallEnd => self.part = Part::AfterCall,
            // The line break between two calls.
            Part::AfterCall => self.part = Part::CallStart,
            Part::CallStart | Part::Finished => {}
        }
        Ok(())
    }

    fn take_unsent(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.unsent)).into_owned()
    }

    fn start_arguments(&mut self) -> Result<()> {
        let head = self.take_unsent();
        let name = head
            .trim_start_matches(BEFORE_NAME)
            .trim_end_matches(AFTER_NAME);
        let tool = self.request.callable().find(|(known, _)| *known == name);
        let parameters = tool.map_or(&Value::Null, |(_, parameters)| parameters);
        self.part = Part::CallArguments(self.grammars.call_arguments(parameters)?, name.to_owned());
        Ok(())
    }

    /// Holds back a character whose last bytes are still to come.
    fn send_text(&mut self) {
        let is_cut = |tail: &[u8]| str::from_utf8(tail).is_err_and(|it| it.error_len().is_none());
        let tail = self.unsent.utf8_chunks().last().map(|it| it.invalid());
        let held = tail.filter(|tail| is_cut(tail)).map_or(0, <[u8]>::len);
        let held = self.unsent.split_off(self.unsent.len() - held);
        let text = self.take_unsent();
        self.unsent = held;
        if !text.is_empty() {
            self.send(json!({"choices": [{"index": 0, "delta": {"content": text}}]}));
        }
    }

    /// A call is sent whole or not at all, so `max_tokens` never leaves half of one.
    fn send_call(&mut self, name: &str) {
        let written = self.take_unsent();
        let arguments = written.strip_suffix(AFTER_ARGUMENTS).unwrap_or(&written);
        let function = json!({"name": name, "arguments": arguments.trim()});
        let call = json!({"index": self.calls, "type": "function", "function": function});
        self.send(json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}));
        self.calls += 1;
    }

    pub fn finish(self, prompt_tokens: usize, cached_tokens: usize) {
        let reason = match self.part {
            Part::Finished if self.calls > 0 => "tool_calls",
            Part::Finished => "stop",
            _ => "length",
        };
        self.send(json!({
            "choices": [{"index": 0, "delta": {}, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": prompt_tokens,
                "completion_tokens": self.tokens,
                "total_tokens": prompt_tokens + self.tokens,
                "prompt_tokens_details": {"cached_tokens": cached_tokens},
            },
        }));
    }

    pub fn fail(self, error: Error) {
        // Nobody may be listening.
        let _ = self.chunks.send(Err(error));
    }

    fn send(&self, chunk: Value) {
        // If nobody listens, `is_unwanted` ends the reply.
        let _ = self.chunks.send(Ok(chunk));
    }
}

/// Whether `token` completes the grammar.
fn advance(matcher: &mut Matcher, token: Token) -> Result<bool> {
    matcher
        .consume_token(token)
        .context(Kind::Model, too_intricate)?;
    Ok(matcher.is_stopped())
}

fn too_intricate() -> String {
    "the local model cannot follow this schema".into()
}
