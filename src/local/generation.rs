//! One reply, from the reading of its prompt to its last token.

use super::network::{BATCH, Outputs, Part, Sequence};
use super::reply::Reply;
use super::sample::{Sampler, guess};
use super::vocabulary::Token;
use crate::data::error::{Error, Kind, Result};

pub struct Generation<'a> {
    reply: Reply<'a>,
    /// The prompt, and the reply so far.
    tokens: Vec<Token>,
    /// Those of them that the network has read.
    sequence: Sequence,
    sampler: Sampler,
    limit: usize,
    prompt_tokens: usize,
    cached_tokens: usize,
    /// While outputs are awaited: the guesses that were read after `tokens`.
    guesses: Option<Vec<Token>>,
    error: Option<Error>,
}

impl<'a> Generation<'a> {
    pub fn new(
        reply: Reply<'a>,
        prompt: Vec<Token>,
        sequence: Sequence,
        sampler: Sampler,
        limit: usize,
    ) -> Self {
        Self {
            reply,
            prompt_tokens: prompt.len(),
            cached_tokens: sequence.len(),
            tokens: prompt,
            sequence,
            sampler,
            limit,
            guesses: None,
            error: None,
        }
    }

    pub fn sequence(&self) -> &Sequence {
        &self.sequence
    }

    pub fn is_reading(&self) -> bool {
        self.sequence.len() + 1 < self.prompt_tokens
    }

    pub fn is_over(&self) -> bool {
        let reply = &self.reply;
        self.error.is_some()
            || reply.is_finished()
            || reply.is_unwanted()
            || reply.tokens >= self.limit
    }

    /// What the network must read next, unless the reply ends without it.
    pub fn next_part(&mut self, may_guess: bool) -> Option<Part<'_>> {
        self.error = self.push_forced().err();
        if self.is_over() {
            return None;
        }
        let unread = &self.tokens[self.sequence.len()..];
        let (tokens, wanted) = if unread.len() > BATCH {
            (unread[..BATCH].to_vec(), 0)
        } else {
            let guesses = if may_guess { guess(&self.tokens) } else { &[] };
            self.guesses = Some(guesses.to_vec());
            ([unread, guesses].concat(), 1 + guesses.len())
        };
        Some(Part {
            sequence: &mut self.sequence,
            tokens,
            wanted,
        })
    }

    /// Goes on from its outputs, which start at `first`, and gives how many it had.
    pub fn take_outputs(&mut self, outputs: &mut Outputs, first: usize) -> usize {
        let Some(guesses) = self.guesses.take() else {
            return 0;
        };
        for position in 0..=guesses.len() {
            self.error = self.push_sampled(outputs, first + position).err();
            if self.is_over() || guesses.get(position) != self.tokens.last() {
                break;
            }
        }
        self.sequence.truncate(self.tokens.len() - 1);
        1 + guesses.len()
    }

    /// Ends the reply, and gives what has been read.
    pub fn finish(self) -> Sequence {
        match self.error {
            Some(error) => self.reply.fail(error),
            None => self.reply.finish(self.prompt_tokens, self.cached_tokens),
        }
        self.sequence
    }

    fn push_forced(&mut self) -> Result<()> {
        while !self.is_over() {
            let forced = self.reply.forced();
            if forced.is_empty() {
                break;
            }
            for token in forced.into_iter().take(self.limit - self.reply.tokens) {
                self.push(token)?;
            }
        }
        Ok(())
    }

    fn push_sampled(&mut self, outputs: &mut Outputs, position: usize) -> Result<()> {
        let allowed = self.reply.allowed()?.to_list();
        let token = self
            .sampler
            .choose(&allowed, &outputs.scores(position, &allowed));
        self.push(token.ok_or_else(|| Error::new(Kind::Model, "no answer can fit this schema"))?)
    }

    fn push(&mut self, token: Token) -> Result<()> {
        self.tokens.push(token);
        self.reply.push(token)
    }
}
