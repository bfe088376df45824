//! Embeddings. Each request is an effect of its own, so a crash loses little of a long list.

use std::sync::Arc;

use crate::data::effect::Effect;
use crate::data::error::Result;
use crate::data::message::Embeddings;
use crate::data::ui::Event;
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform_call;
use crate::host::send::Try;
use crate::host::shared::Host;
use crate::llm::{self, Model};

/// The model of that name, or else the configuration's `embedding_model`.
pub fn embedding_model(host: &Host, name: Option<&str>) -> Result<Arc<Model>> {
    let (name, model) = match name {
        Some(name) => (name.to_owned(), host.named_model(name)?),
        None => {
            let name = host.models.embedding_model()?;
            let model = host.models.get(Some(&name))?;
            (name, model)
        }
    };
    match local_default(host, &name, &model) {
        Some(default) => host.models.get(Some(&default)),
        None => Ok(model),
    }
}

/// For embeddings, a plain `local` is not the local chat model, nor a model at `--base-url`.
#[cfg(feature = "local")]
fn local_default(host: &Host, name: &str, model: &Model) -> Option<String> {
    use crate::local::{DEFAULT_EMBEDDING_MODEL, DEFAULT_MODEL};

    let is_plain = match model.is_remote() {
        true => name == "local" && !host.models.names().iter().any(|known| known == name),
        false => model.name == DEFAULT_MODEL,
    };
    is_plain.then(|| format!("local:{DEFAULT_EMBEDDING_MODEL}"))
}

#[cfg(not(feature = "local"))]
fn local_default(_: &Host, _: &str, _: &Model) -> Option<String> {
    None
}

pub async fn embed(
    branch: &Branch,
    model: Option<&str>,
    texts: &[String],
) -> Result<Vec<Vec<f64>>> {
    let effect = Effect::Embed {
        endpoint: None,
        model,
        extra: None,
        texts,
    };
    let unrecorded = branch.unrecorded();
    let vectors = Box::pin(vectors(&unrecorded, model, texts));
    branch.recorded(effect, vectors).await
}

async fn vectors(branch: &Branch, name: Option<&str>, texts: &[String]) -> Result<Vec<Vec<f64>>> {
    let (host, ui) = (branch.host(), &*branch.attempt.ui);
    let model = embedding_model(host, name)?;
    let mut vectors = Vec::with_capacity(texts.len());
    for texts in llm::in_requests(texts) {
        let effect = Effect::Embed {
            endpoint: Some(&model.endpoint),
            model: Some(&model.name),
            extra: model.own_extra(),
            texts,
        };
        let operation = Operation::paid(effect, &model);
        let model = &*model;
        let send = |sending: Try| async move { model.embed(texts, ui, &sending).await };
        let performed = perform_call(branch, &operation, send, |it: &Embeddings| it.usage).await;
        vectors.extend(performed.result?.vectors);
        ui.show(Event::Detail(&format!(
            "{} embedded {} texts",
            model.name,
            texts.len()
        )));
    }
    Ok(vectors)
}
