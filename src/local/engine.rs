//! A loaded model, and the loop that writes its replies side by side. One token's time goes mostly
//! into fetching the weights, so several replies cost little more than one.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use llguidance::toktrie::TokenizerEnv;
use tokio::sync::oneshot;

use super::choices;
use super::generation::Generation;
use super::grammar::Grammars;
use super::network::{LONGEST_CONTEXT, Network, Recent};
use super::reply::Reply;
use super::request::Request;
use super::sample::Sampler;
use super::template::Template;
use super::vocabulary::{Token, Vocabulary};
use super::{Chunks, bad_request};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Usage;

const REPLIES_AT_ONCE: usize = 18;

pub enum Task {
    Reply(Request, Chunks),
    /// The answer has the probability of each of these choices.
    Choose(
        Request,
        Vec<String>,
        oneshot::Sender<Result<(Vec<f64>, Usage)>>,
    ),
}

impl Task {
    pub fn fail(self, error: Error) {
        match self {
            Self::Reply(_, chunks) => drop(chunks.send(Err(error))),
            Self::Choose(.., answer) => drop(answer.send(Err(error))),
        }
    }
}

pub struct Engine {
    network: Network,
    template: Template,
    vocabulary: Arc<Vocabulary>,
    grammars: Grammars,
}

impl Engine {
    pub fn load(folder: &Path) -> Result<Self> {
        let network = Network::load(folder)?;
        let template = Template::load(folder)?;
        let (size, eos_token) = (network.config.vocab_size, template.eos_token.as_deref());
        let vocabulary = Arc::new(Vocabulary::load(folder, size, eos_token)?);
        Ok(Self {
            grammars: Grammars::new(vocabulary.clone())?,
            network,
            template,
            vocabulary,
        })
    }

    /// Answers `first`, and then all that comes through `tasks`.
    pub fn serve(&self, first: Task, tasks: Receiver<Task>) {
        let (mut first, mut recent) = (Some(first), Recent::default());
        let mut active: Vec<Generation> = Vec::new();
        loop {
            while has_room(&active) {
                let next = first.take().or_else(|| match active.is_empty() {
                    true => tasks.recv().ok(),
                    false => tasks.try_recv().ok(),
                });
                match next {
                    Some(Task::Reply(request, chunks)) => {
                        match self.begin(request, chunks.clone(), &recent, &active) {
                            Ok(generation) => active.push(generation),
                            Err(error) => drop(chunks.send(Err(error))),
                        }
                    }
                    Some(Task::Choose(request, choices, answer)) => {
                        let chosen =
                            self.choose(&request, &choices, &mut recent, || answer.is_closed());
                        drop(answer.send(chosen));
                        // The replies that are being written get their turn.
                        break;
                    }
                    None if active.is_empty() => return,
                    None => break,
                }
            }
            self.step(&mut active);
            for over in active.extract_if(.., |generation| generation.is_over()) {
                recent.keep(over.finish());
            }
        }
    }

    fn begin<'a>(
        &'a self,
        request: Request,
        chunks: Chunks,
        recent: &Recent,
        active: &[Generation],
    ) -> Result<Generation<'a>> {
        let prompt = self.prompt(&request, 0)?;
        let limit = (request.max_tokens()).min(self.network.config.context() - prompt.len());
        // The last token is always read again: its output is not kept.
        let others = active.iter().map(Generation::sequence);
        let sequence = recent.longest_prefix(others, &prompt[..prompt.len() - 1]);
        let sampler = Sampler::new(request.temperature, request.seed);
        let reply = Reply::new(request, &self.vocabulary, &self.grammars, chunks)?;
        Ok(Generation::new(reply, prompt, sequence, sampler, limit))
    }

    fn choose(
        &self,
        request: &Request,
        choices: &[String],
        recent: &mut Recent,
        is_unwanted: impl Fn() -> bool,
    ) -> Result<(Vec<f64>, Usage)> {
        let spell = |choice: &String| self.vocabulary.tokenize_bytes(choice.as_bytes());
        let choices = Vec::from_iter(choices.iter().map(spell));
        let prompt = self.prompt(request, choices.iter().map(Vec::len).max().unwrap_or(0))?;
        let mut sequence = recent.longest_prefix([].iter(), &prompt[..prompt.len() - 1]);
        let cached = sequence.len();
        let question = choices::Question {
            network: &self.network,
            prompt: &prompt,
            choices: &choices,
            ends: &self.vocabulary.ends,
        };
        let probabilities = question.probabilities(&mut sequence, is_unwanted);
        recent.keep(sequence);
        let usage = Usage {
            prompt_tokens: prompt.len() as u64,
            cached_tokens: Some(cached as u64),
            ..Usage::default()
        };
        Ok((probabilities?, usage))
    }

    fn step(&self, active: &mut [Generation]) {
        // In company there is no spare time for guesses.
        let may_guess = active.len() == 1;
        let mut parts = Vec::from_iter(active.iter_mut().filter_map(|it| it.next_part(may_guess)));
        if parts.is_empty() {
            return;
        }
        let mut outputs = self.network.read(&mut parts);
        let mut first = 0;
        for generation in active {
            first += generation.take_outputs(&mut outputs, first);
        }
    }

    /// It leaves `room` for that many tokens after it.
    fn prompt(&self, request: &Request, room: usize) -> Result<Vec<Token>> {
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
            } else if tokens.len() + room < context {
                return Ok(tokens);
            }
        }
        let message =
            format!("the prompt is longer than the local model's context of {context} tokens");
        Err(bad_request(Kind::ContextLength, message)
            .with_hint("send less text or fewer tools, or name a larger model with --model"))
    }
}

/// Prompts are read one at a time, so that each can start from the one before.
fn has_room(active: &[Generation]) -> bool {
    let tokens: usize = active.iter().map(|it| it.sequence().len()).sum();
    active.len() < REPLIES_AT_ONCE
        && tokens < LONGEST_CONTEXT / 2
        && !active.iter().any(Generation::is_reading)
}
