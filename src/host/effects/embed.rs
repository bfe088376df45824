//! Embeddings. Each request is an effect of its own, so a crash loses little of a long list.

use crate::data::effect::Effect;
use crate::data::error::Result;
use crate::data::message::Embeddings;
use crate::data::ui::Event;
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform_call;
use crate::host::send::Try;
use crate::llm;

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
    let model = match name {
        Some(name) => host.named_model(name)?,
        None => host.models.get(Some(&host.models.embedding_model()?))?,
    };
    let mut vectors = Vec::with_capacity(texts.len());
    for texts in llm::in_requests(texts) {
        let effect = Effect::Embed {
            endpoint: Some(&model.endpoint),
            model: Some(&model.name),
            extra: model.embedding_extra(),
            texts,
        };
        let operation = Operation::paid(effect, &model);
        let model = &*model;
        let send = |sending: Try| async move { model.embed(texts, ui, &sending).await };
        let performed = perform_call(branch, operation, send, |it: &Embeddings| it.usage).await;
        vectors.extend(performed.result?.vectors);
        ui.show(Event::Detail(&format!(
            "{} embedded {} texts",
            model.name,
            texts.len()
        )));
    }
    Ok(vectors)
}
