//! A loaded model, and the loop that writes one reply.

use std::path::Path;
use std::sync::Arc;

use super::grammar::Grammars;
use super::network::{BATCH, Network, Recent, Sequence};
use super::reply::Reply;
use super::request::Request;
use super::sample::{Sampler, guess};
use super::template::Template;
use super::vocabulary::{Token, Vocabulary};
use super::{Chunks, bad_request};
use crate::data::error::{Error, Kind, Result};

pub struct Engine {
    network: Network,
    template: Template,
    vocabulary: Arc<Vocabulary>,
    grammars: Grammars,
    recent: Recent,
}

impl Engine {
    pub fn load(folder: &Path) -> Result<Self> {
        let network = Network::load(folder)?;
        let template = Template::load(folder)?;
        let (size, eos_token) = (network.config.vocab_size, template.eos_token.as_deref());
        let vocabulary = Arc::new(Vocabulary::load(folder, size, eos_token)?);
        Ok(Self {
            grammars: Grammars::new(vocabulary.clone())?,
            recent: Recent::default(),
            network,
            template,
            vocabulary,
        })
    }

    pub fn answer(&mut self, request: Request, chunks: &Chunks) -> Result<()> {
        let prompt = self.prompt(&request)?;
        let prompt_tokens = prompt.len();
        let limit = request
            .max_tokens()
            .min(self.network.config.context() - prompt_tokens);
        let mut reply = Reply::new(&request, &self.vocabulary, &self.grammars, chunks)?;
        // The last token is always read again: its output is not kept.
        let mut sequence = self.recent.longest_prefix(&prompt[..prompt_tokens - 1]);
        let cached_tokens = sequence.len();
        let sampler = Sampler::new(request.temperature, request.seed);
        let written = self.write(&mut reply, prompt, &mut sequence, sampler, limit);
        self.recent.keep(sequence);
        written.map(|()| reply.finish(prompt_tokens, cached_tokens))
    }

    fn prompt(&self, request: &Request) -> Result<Vec<Token>> {
        let can_call = self.template.teaches_calls && self.vocabulary.call_markers.is_some();
        if !request.tools.is_empty() && !can_call {
            let message = "this local model has no tool calls in a form that mcp-run decodes";
            return Err(bad_request(Kind::Model, message).with_hint("try --dialect json"));
        }
        let (mut messages, mut tools) = (request.messages.clone(), request.tools.clone());
        for value in messages.iter_mut().chain(&mut tools) {
            self.vocabulary.defuse(value);
        }
        let text = self.template.render(&messages, &tools)?;
        let context = self.network.config.context();
        // Text that cannot fit however it is split is not worth splitting.
        if text.len() < context * self.vocabulary.longest_token() {
            let tokens = self.vocabulary.encode(&text);
            if tokens.is_empty() {
                return Err(bad_request(
                    Kind::Model,
                    "the messages make an empty prompt",
                ));
            } else if tokens.len() < context {
                return Ok(tokens);
            }
        }
        let message =
            format!("the prompt is longer than the local model's context of {context} tokens");
        Err(bad_request(Kind::ContextLength, message)
            .with_hint("send less text or fewer tools, or name a larger model with --model"))
    }

    /// `sequence` holds a prefix of `tokens`: those that the network has read.
    fn write(
        &self,
        reply: &mut Reply,
        mut tokens: Vec<Token>,
        sequence: &mut Sequence,
        mut sampler: Sampler,
        limit: usize,
    ) -> Result<()> {
        let is_over =
            |reply: &Reply| reply.is_finished() || reply.is_unwanted() || reply.tokens >= limit;
        while !is_over(reply) {
            let forced = reply.forced();
            for &token in forced.iter().take(limit - reply.tokens) {
                reply.push(token)?;
                tokens.push(token);
            }
            if !forced.is_empty() {
                continue;
            }
            let unread = &tokens[sequence.len()..];
            if unread.len() > BATCH {
                self.network.read(sequence, &unread[..BATCH], 0);
                continue;
            }

            let guesses = guess(&tokens).to_vec();
            let mut outputs =
                self.network
                    .read(sequence, &[unread, &guesses].concat(), 1 + guesses.len());
            for position in 0..=guesses.len() {
                let allowed = reply.allowed()?.to_list();
                let scores = outputs.scores(position, &allowed);
                let token = sampler
                    .choose(allowed.into_iter().zip(scores))
                    .ok_or_else(|| Error::new(Kind::Model, "no answer can fit this schema"))?;
                reply.push(token)?;
                tokens.push(token);
                if is_over(reply) || guesses.get(position) != Some(&token) {
                    break;
                }
            }
            sequence.truncate(tokens.len() - 1);
        }
        Ok(())
    }
}
