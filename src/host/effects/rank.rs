//! `rank`. Vectors go into the store's cache and not into the journal, so all runs share them.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;

use serde_json::json;

use super::embed::embedding_model;
use crate::data::digest::Digest;
use crate::data::effect::Effect;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Embeddings, Usage};
use crate::host::attempt::Waiting;
use crate::host::branch::Branch;
use crate::host::corpus::{Index, Scorer};
use crate::host::operation::Operation;
use crate::host::perform::perform_call;
use crate::host::send::Try;
use crate::llm::{self, Model};
use crate::search::{Hit, Matrix, Passages, WordIndex};
use crate::system::runtime::apart;

/// The best texts, first to last.
pub async fn rank(
    branch: &Branch,
    query: &str,
    texts: &[&str],
    count: usize,
    model: Option<&str>,
) -> Result<Vec<Hit>> {
    let is_recorded = branch.attempt.transcript.is_some();
    let digest = is_recorded.then(|| Digest::of_json(&json!(texts)));
    let effect = Effect::Rank {
        query,
        texts: digest.unwrap_or_default(),
        count,
        model,
    };
    let unrecorded = branch.unrecorded();
    branch
        .recorded(
            effect,
            Box::pin(best(&unrecorded, query, texts, count, model)),
        )
        .await
}

async fn best(
    branch: &Branch,
    query: &str,
    texts: &[&str],
    count: usize,
    name: Option<&str>,
) -> Result<Vec<Hit>> {
    let host = branch.host();
    let by_meaning = name.is_some() || host.models.has_embedding_model();
    // A test has no model, so it ranks by words.
    let model = (by_meaning && branch.stubs().is_none())
        .then(|| embedding_model(host, name))
        .transpose()?;
    if query.trim().is_empty() || texts.iter().all(|text| text.trim().is_empty()) {
        return Ok(Vec::new());
    }
    let index = index(branch, model.as_deref(), texts).await?;
    Ok(match &index.scorer {
        Scorer::Words(words) => {
            let scores = words.scores(query).into_iter().enumerate();
            (index.passages).best(scores.filter(|(_, score)| *score > 0.0), count)
        }
        Scorer::Vectors(matrix) => {
            let model = model.expect("an index has vectors only for a model");
            // An endpoint's limit is not known, so it gets the query as it is, and may refuse it.
            let query = match model.is_remote() {
                true => vectors(branch, &model, &[query]).await?.remove(0),
                false => whole_vectors(branch, &model, &[query]).await?.remove(0),
            };
            let scores = matrix
                .similarities(&query)
                .ok_or_else(|| sizes_differ(&model))?;
            index.passages.best(scores.enumerate(), count)
        }
    })
}

async fn index(branch: &Branch, model: Option<&Model>, texts: &[&str]) -> Result<Arc<Index>> {
    let corpora = &branch.host().corpora;
    let identity = match model {
        Some(model) => Some(identity(branch, model).await?),
        None => None,
    };
    if let Some(index) = corpora.get(identity, texts) {
        return Ok(index);
    }
    let _turn = branch
        .attempt
        .wait(Waiting::Idle, pin!(corpora.building.lock()))
        .await?;
    if let Some(index) = corpora.get(identity, texts) {
        return Ok(index);
    }
    let texts = Vec::from_iter(texts.iter().map(|text| (*text).to_owned()));
    let (texts, passages) = passages(branch, model, texts).await?;
    let (texts, passages, scorer) = match model {
        None => {
            apart(move || {
                let weighted = passages.texts(&texts).map(|text| vec![(text, 1.0)]);
                let words = WordIndex::new(weighted);
                (texts, passages, Scorer::Words(words))
            })
            .await
        }
        Some(model) => {
            let parts = Vec::from_iter(passages.texts(&texts));
            let (vectors, mut matrix) = (vectors(branch, model, &parts).await?, Matrix::default());
            if !vectors.iter().all(|vector| matrix.push(vector)) {
                return Err(sizes_differ(model));
            }
            (texts, passages, Scorer::Vectors(matrix))
        }
    };
    Ok(corpora.add(identity, texts, Index { passages, scorer }))
}

/// Gives the texts back, with passages of them that the model can read whole.
#[cfg_attr(not(feature = "local"), expect(unused_variables))]
async fn passages(
    branch: &Branch,
    model: Option<&Model>,
    texts: Vec<String>,
) -> Result<(Vec<String>, Passages)> {
    type Split = dyn FnOnce(&[String]) -> Passages + Send;
    let split: Box<Split> = match model {
        #[cfg(feature = "local")]
        Some(model) if !model.is_remote() => {
            /// Somewhat fewer than English has, so that most passages fit at the first cut.
            const BYTES_A_TOKEN: usize = 4;
            let embedder = embedder(branch, model).await?;
            let size = embedder.longest_text() * BYTES_A_TOKEN;
            Box::new(move |texts| Passages::fitting(texts, size, &|text| embedder.takes(text)))
        }
        _ => Box::new(Passages::of),
    };
    Ok(apart(move || {
        let passages = split(&texts);
        (texts, passages)
    })
    .await)
}

/// A vector for each text, however long: the mean of its passages', weighted by their lengths.
pub async fn whole_vectors(
    branch: &Branch,
    model: &Model,
    texts: &[&str],
) -> Result<Vec<Vec<f32>>> {
    // Endpoints refuse a blank text, so a full stop stands in for one.
    let filled = texts
        .iter()
        .map(|text| if text.trim().is_empty() { "." } else { text });
    let (texts, passages) =
        passages(branch, Some(model), filled.map(str::to_owned).collect()).await?;
    let parts = Vec::from_iter(passages.texts(&texts));
    let vectors = vectors(branch, model, &parts).await?;
    let width = vectors.first().map_or(0, Vec::len);
    let (mut means, mut bytes) = (vec![vec![0.0; width]; texts.len()], vec![0; texts.len()]);
    for ((place, part), vector) in passages.places().zip(parts).zip(vectors) {
        if vector.len() != width {
            return Err(sizes_differ(model));
        }
        bytes[place] += part.len();
        let share = part.len() as f32 / bytes[place] as f32;
        for (mean, number) in means[place].iter_mut().zip(vector) {
            *mean += share * (number - *mean);
        }
    }
    Ok(means)
}

#[cfg(feature = "local")]
async fn embedder(branch: &Branch, model: &Model) -> Result<Arc<crate::local::Embedder>> {
    let loaded = Box::pin(crate::local::Embedder::get(
        &model.name,
        &*branch.attempt.ui,
    ));
    branch.attempt.wait(Waiting::Idle, loaded).await?
}

/// What a vector depends on, beside its text.
#[cfg_attr(not(feature = "local"), expect(unused_variables))]
async fn identity(branch: &Branch, model: &Model) -> Result<Digest> {
    #[cfg(feature = "local")]
    if !model.is_remote() {
        return Ok(embedder(branch, model).await?.fingerprint);
    }
    let parts = json!([model.endpoint, model.name, model.own_extra()]);
    Ok(Digest::of_content(&parts))
}

async fn vectors(branch: &Branch, model: &Model, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
    let (store, identity) = (&branch.host().store, identity(branch, model).await?);
    let hashes =
        |texts: &[&str]| Vec::from_iter(texts.iter().map(|text| identity.and(text.as_bytes())));
    // A request that is replayed brings no vectors. If they have been pruned, the next round asks anew.
    loop {
        let cached = store.embeddings(hashes(texts)).await?;
        let mut seen = HashSet::new();
        let missing = texts
            .iter()
            .zip(&cached)
            .filter(|(text, vector)| vector.is_none() && seen.insert(**text));
        let missing = Vec::from_iter(missing.map(|(text, _)| (*text).to_owned()));
        if missing.is_empty() {
            return Ok(cached.into_iter().flatten().collect());
        }
        for texts in llm::in_requests(&missing) {
            let effect = Effect::Index {
                endpoint: &model.endpoint,
                model: &model.name,
                texts,
            };
            let send = |sending: Try| async move {
                let Embeddings { vectors, usage } =
                    model.embed(texts, &*branch.attempt.ui, &sending).await?;
                let hashes = hashes(&Vec::from_iter(texts.iter().map(String::as_str)));
                store.save_embeddings(hashes, vectors).await.map(|()| usage)
            };
            let operation = Operation::paid(effect, model);
            perform_call(branch, &operation, send, |usage: &Usage| *usage)
                .await
                .result?;
        }
    }
}

fn sizes_differ(model: &Model) -> Error {
    let message = format!(
        "{} has given vectors of different sizes, so it is no longer the model that it was",
        model.name
    );
    Error::new(Kind::Model, message).with_hint("give the new model a name of its own")
}
