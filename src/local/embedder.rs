//! A loaded embedding model. The texts of all its callers wait in one queue, from which each core
//! takes a few at a time, so many calls of one text cost little more than one call of many.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokenizers::Tokenizer;
use tokio::sync::oneshot;

use super::files::{self, Purpose};
use super::network::Encoder;
use super::vocabulary::{self, Token};
use super::{cores, crashed, hub};
use crate::data::digest::Digest;
use crate::data::effect::excerpt;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::{Embeddings, Usage};
use crate::data::ui::Ui;
use crate::system::runtime::apart;

/// A core reads about this many tokens at once: enough to pay for a pass over the weights, and few
/// enough to stay in its cache.
const TOKENS_AT_ONCE: usize = 192;
/// A text of more bytes than this for each token that the model takes is not worth counting.
const MOST_BYTES_A_TOKEN: usize = 256;

/// Held during a download, so that there is only one.
static LOADED: tokio::sync::Mutex<BTreeMap<String, Arc<Embedder>>> =
    tokio::sync::Mutex::const_new(BTreeMap::new());

/// Takes a text's vector, and the number of its tokens.
type Answer = oneshot::Sender<Result<(Vec<f32>, usize)>>;

pub struct Embedder {
    name: String,
    /// It changes when the model does, as when a folder's weights are trained further.
    pub fingerprint: Digest,
    encoder: Encoder,
    tokenizer: Tokenizer,
    cores: rayon::ThreadPool,
    waiting: Mutex<VecDeque<(String, Answer)>>,
}

/// A vector of length 1 for each text. `model` is a Hugging Face name or a folder.
pub async fn embed(model: &str, texts: &[String], ui: &dyn Ui) -> Result<Embeddings> {
    let embedder = Embedder::get(model, ui).await?;
    let mut answers = Vec::new();
    embedder.waiting.lock().extend(texts.iter().map(|text| {
        let (answer, answered) = oneshot::channel();
        answers.push(async { answered.await.map_err(|_| crashed())? });
        (text.clone(), answer)
    }));
    // There is a task for each text, and those that find the queue empty do nothing.
    for _ in texts {
        let own = Arc::clone(&embedder);
        embedder.cores.spawn(move || own.read_some());
    }
    let (mut vectors, mut usage) = (Vec::new(), Usage::default());
    for (vector, tokens) in try_join_all(answers).await? {
        // Further decimals are noise, and would double the size of the journal and the output.
        let rounded = vector.iter().map(|it| (f64::from(*it) * 1e7).round() / 1e7);
        vectors.push(rounded.collect());
        usage.prompt_tokens += tokens as u64;
    }
    Ok(Embeddings { vectors, usage })
}

impl Embedder {
    pub async fn get(model: &str, ui: &dyn Ui) -> Result<Arc<Self>> {
        let mut loaded = LOADED.lock().await;
        if !loaded.contains_key(model) {
            let (name, folder) = (
                model.to_owned(),
                hub::locate(model, Purpose::Embeddings, ui).await?,
            );
            let embedder = apart(move || Self::load(name, &folder)).await?;
            loaded.insert(model.to_owned(), Arc::new(embedder));
        }
        Ok(Arc::clone(&loaded[model]))
    }

    fn load(name: String, folder: &Path) -> Result<Self> {
        let cores = cores()?;
        let encoder = cores.install(|| Encoder::load(folder))?;
        let json = files::read_text(folder, files::TOKENIZER)?;
        let tokenizer = vocabulary::tokenizer(&json).and_then(|tokenizer| {
            let size = tokenizer.get_vocab_size(true);
            ensure!(
                size <= encoder.config.vocab_size,
                "it has more tokens than the model"
            );
            Ok(tokenizer)
        });
        let tokenizer = tokenizer.context(Kind::Config, || {
            format!("cannot use {}", folder.join(files::TOKENIZER).display())
        })?;
        Ok(Self {
            name,
            fingerprint: fingerprint(folder)?,
            encoder,
            tokenizer,
            cores,
            waiting: Mutex::default(),
        })
    }

    /// In tokens.
    pub fn longest_text(&self) -> usize {
        self.encoder.config.longest_text
    }

    /// Whether the model can read all of `text`.
    pub fn takes(&self, text: &str) -> bool {
        // No byte makes more than two tokens, and two more mark the ends.
        2 * text.len() + 2 <= self.longest_text() || self.tokens(text).is_ok()
    }

    fn tokens(&self, text: &str) -> Result<Vec<Token>> {
        let (name, longest) = (&self.name, self.longest_text());
        let refusal = |kind, why: &str| {
            let (size, start) = (text.chars().count(), excerpt(text, 60));
            Error::new(
                kind,
                format!("{name} {why} (for the text of {size} characters that starts `{start}`)"),
            )
        };
        if text.len() <= longest * MOST_BYTES_A_TOKEN {
            let encoding = match self.encoder.config.wants_lower_case {
                true => self.tokenizer.encode_fast(text.trim().to_lowercase(), true),
                false => self.tokenizer.encode_fast(text.trim(), true),
            };
            let encoding = encoding.ok().filter(|it| !it.is_empty());
            let encoding = encoding.ok_or_else(|| refusal(Kind::Model, "finds no tokens"))?;
            if encoding.len() <= longest {
                return Ok(encoding.get_ids().to_vec());
            }
        }
        Err(refusal(
            Kind::ContextLength,
            &format!("reads at most {longest} tokens"),
        )
        .with_hint("split that text with `chunks`, or use `rank`, which does so by itself"))
    }

    fn read_some(&self) {
        let (mut texts, mut answers, mut count) = (Vec::new(), Vec::new(), 0);
        while count < TOKENS_AT_ONCE {
            let Some((text, answer)) = self.waiting.lock().pop_front() else {
                break;
            };
            if answer.is_closed() {
                continue;
            }
            match self.tokens(&text) {
                Ok(tokens) => {
                    count += tokens.len();
                    texts.push(tokens);
                    answers.push(answer);
                }
                Err(error) => drop(answer.send(Err(error))),
            }
        }
        if texts.is_empty() {
            return;
        }
        for ((vector, text), answer) in self
            .encoder
            .read(&texts)
            .into_iter()
            .zip(&texts)
            .zip(answers)
        {
            drop(answer.send(Ok((vector, text.len()))));
        }
    }
}

/// A hash of where the model's files are, their sizes, and when they were written.
fn fingerprint(folder: &Path) -> Result<Digest> {
    let weights = files::weights(folder)?;
    let settings = [
        files::CONFIG,
        files::TOKENIZER,
        files::SENTENCE_CONFIG,
        files::POOLING,
    ];
    let mut digest = Digest::default();
    for name in weights.iter().map(String::as_str).chain(settings) {
        let path = folder.join(name);
        let stamp = path
            .metadata()
            .and_then(|it| Ok((path.canonicalize()?, it.len(), it.modified()?)));
        let stamp = stamp.context(Kind::Config, || format!("cannot read {}", path.display()))?;
        digest = digest.and(format!("{stamp:?}").as_bytes());
    }
    Ok(digest)
}
