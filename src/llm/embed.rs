//! Vectors for texts, from `/embeddings`, which all who serve them have.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;

use super::endpoint::Endpoint;
use super::limits::Observer;
use super::model::Model;
use super::reply::{Counts, Raw};
use super::{checks, failure, response};
use crate::data::digest::Digest;
use crate::data::effect::excerpt;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Embeddings, Usage};
use crate::data::ui::Ui;

/// In one request: Gemini takes 100 texts, and OpenAI 300,000 tokens.
const MAX_TEXTS: usize = 100;
const MAX_TEXT_BYTES: usize = 250_000;
const MAX_ANSWER_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
struct Answer<'a> {
    data: Vec<Item>,
    #[serde(default, borrow)]
    usage: Raw<'a>,
}

#[derive(Deserialize)]
struct Item {
    /// Gemini leaves out an index of 0.
    index: Option<usize>,
    embedding: Vec<f64>,
}

/// `texts` in runs that each fit one request.
pub fn in_requests(mut texts: &[String]) -> impl Iterator<Item = &[String]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = texts.iter().take(MAX_TEXTS).take_while(|text| {
            bytes += text.len();
            bytes <= MAX_TEXT_BYTES
        });
        let request;
        (request, texts) = texts.split_at_checked(fitting.count().max(1))?;
        Some(request)
    })
}

/// For an endpoint that takes fewer texts at a time than it is given.
#[derive(Default)]
pub struct Parts {
    /// As many as it has taken, after refusing more.
    most_texts: Option<usize>,
    /// The first vectors of lists that will be tried again, so that they are paid for once.
    begun: HashMap<Digest, Vec<Vec<f64>>>,
}

impl Model {
    /// A request that is refused is halved, until it is taken or has one text.
    pub async fn embed(
        &self,
        texts: &[String],
        ui: &dyn Ui,
        observer: &dyn Observer,
    ) -> Result<Embeddings> {
        #[cfg(feature = "local")]
        if self.remote.is_none() {
            let mut answer = crate::local::embed(&self.name, texts, ui).await?;
            answer.usage = self.priced(answer.usage, Default::default());
            return Ok(answer);
        }
        let remote = self
            .remote
            .as_ref()
            .filter(|_| self.provider != "anthropic");
        let remote = remote.ok_or_else(|| {
            Error::new(
                Kind::Config,
                format!("the provider {} has no embeddings", self.provider),
            )
            .with_hint("name another's model in `embedding_model`, or in the option `model`")
        })?;
        let key = texts
            .iter()
            .fold(Digest::default(), |all, it| all.and(it.as_bytes()));
        let (mut vectors, mut size) = {
            let mut parts = self.embedding_parts.lock();
            (
                parts.begun.remove(&key).unwrap_or_default(),
                parts.most_texts.unwrap_or(MAX_TEXTS),
            )
        };
        let mut usage = Usage::default();
        while let Some(part) = texts[vectors.len()..].chunks(size).next() {
            let mut error = match self.embed_at_once(remote, part, ui, observer).await {
                Ok(answer) => {
                    usage += answer.usage;
                    vectors.extend(answer.vectors);
                    continue;
                }
                Err(error) => error,
            };
            usage += error.usage;
            // llama.cpp refuses with a 500.
            let is_refused = matches!(error.kind, Kind::Model | Kind::ContextLength)
                && matches!(error.status, Some(400 | 413 | 422 | 429 | 500))
                && (!error.transient || error.message.contains("too large"));
            match part {
                [text] if is_refused => {
                    let (start, size) = (excerpt(text, 60), text.chars().count());
                    error.message +=
                        &format!(" (for the text of {size} characters that starts `{start}`)");
                    error.hint = (error.kind == Kind::ContextLength)
                        .then(|| "split that text into shorter ones".into());
                }
                _ if is_refused => {
                    size = part.len().div_ceil(2);
                    continue;
                }
                _ if error.transient && !vectors.is_empty() => {
                    let mut parts = self.embedding_parts.lock();
                    parts.begun.insert(key, vectors);
                    parts.most_texts = Some(size);
                }
                _ => {}
            }
            error.usage = usage;
            return Err(self.explain(error));
        }
        self.embedding_parts.lock().most_texts = Some(size);
        Ok(Embeddings { vectors, usage })
    }

    async fn embed_at_once(
        &self,
        remote: &Endpoint,
        texts: &[String],
        ui: &dyn Ui,
        observer: &dyn Observer,
    ) -> Result<Embeddings> {
        let body = self.body_with(json!({ "input": texts }), ui);
        let answer = remote.send("/embeddings", body, observer).await?;
        let answer = response::document(answer, remote.timeout, MAX_ANSWER_BYTES).await?;
        self.read(&answer, texts)
    }

    fn read(&self, body: &[u8], texts: &[String]) -> Result<Embeddings> {
        let answer: Answer = serde_json::from_slice(body)
            .map_err(|_| failure::in_reply(&String::from_utf8_lossy(body)))?;
        let mut counts = Counts::default();
        counts.add(answer.usage);
        let bytes = texts.iter().map(String::len).sum();
        let usage = self.priced(counts.usage(bytes, 0, true), counts.billing);
        self.observe(bytes, usage);
        let vectors = in_order(answer.data, texts.len()).and_then(|vectors| {
            if self.served_by == Some("ollama") {
                checks::all_was_read(texts.iter().map(String::as_str), usage.prompt_tokens)?;
            }
            Ok(Embeddings { vectors, usage })
        });
        vectors.map_err(|mut error| {
            error.usage = usage;
            error
        })
    }
}

fn in_order(mut items: Vec<Item>, wanted: usize) -> Result<Vec<Vec<f64>>> {
    let is_indexed = items
        .iter()
        .any(|item| item.index.is_some_and(|index| index > 0));
    items.sort_by_key(|item| item.index.unwrap_or(0));
    let size = items.first().map_or(0, |item| item.embedding.len());
    let fits = |(place, item): (usize, &Item)| {
        item.embedding.len() == size && (!is_indexed || item.index.unwrap_or(0) == place)
    };
    if items.len() != wanted || size == 0 || !items.iter().enumerate().all(fits) {
        let message = format!("the answer does not have one vector for each of the {wanted} texts");
        return Err(Error::new(Kind::Model, message));
    }
    Ok(items.into_iter().map(|item| item.embedding).collect())
}
