//! Model calls: their defaults, and asking again for an answer that fits the schema.

use std::sync::Arc;

use super::resources;
use crate::data::effect::Effect;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Message, Reply, Role, Usage};
use crate::data::request::{ChatRequest, Dialect};
use crate::data::ui::{Event, Ui};
use crate::host::branch::Branch;
use crate::host::operation::{Deferrable, Operation};
use crate::host::perform::perform_call;
use crate::host::send::Try;
use crate::llm::{Model, fill_data};

const SCHEMA_TRIES: u32 = 3;

/// Keeps the text of branches that run side by side from being mixed on the screen.
struct NoStreaming<'a>(&'a dyn Ui);

impl Ui for NoStreaming<'_> {
    fn show(&self, event: Event<'_>) {
        if !matches!(event, Event::Text(_) | Event::Reasoning) {
            self.0.show(event);
        }
    }

    fn verbose(&self) -> bool {
        self.0.verbose()
    }
}

pub async fn chat(branch: &Branch, request: &mut ChatRequest) -> Result<Reply> {
    let unrecorded = branch.unrecorded();
    // A conversation is long, so it is copied only if a transcript needs it as it was asked.
    if branch.attempt.transcript.is_none() {
        return answer(&unrecorded, request).await;
    }
    let effect = Effect::Chat {
        endpoint: None,
        request,
    };
    let answer = Box::pin(async { answer(&unrecorded, &mut request.clone()).await });
    let reply = branch.recorded(effect, answer).await?;
    request.accepts(&reply)?;
    Ok(reply)
}

async fn answer(branch: &Branch, request: &mut ChatRequest) -> Result<Reply> {
    let model = model_named(branch, request.model.as_deref())?;
    model.complete(request);
    if request.dialect == Some(Dialect::Xml)
        && request.tools.iter().any(|tool| !tool.server.is_empty())
    {
        request.resources = match Box::pin(resources::list(branch, None)).await {
            Err(error) if error.stops_run() => return Err(error),
            listed => listed.unwrap_or_default(),
        };
    }
    fitting_reply(branch, &model, request).await
}

/// The model that a script names, or the default.
pub(super) fn model_named(branch: &Branch, name: Option<&str>) -> Result<Arc<Model>> {
    match name {
        Some(name) => branch.host().named_model(name),
        None => branch.host().default_model(),
    }
}

/// Asks again while the reply does not fit the request's schema.
pub(super) async fn fitting_reply(
    branch: &Branch,
    model: &Arc<Model>,
    request: &mut ChatRequest,
) -> Result<Reply> {
    let mut usage = Usage::default();
    for _ in 1..SCHEMA_TRIES {
        let mut reply = reply(branch, model, request, false).await?;
        usage += reply.usage;
        match fill_data(request, &mut reply) {
            Ok(()) => return Ok(Reply { usage, ..reply }),
            Err(misfit) if misfit.kind == Kind::Schema => {
                let correction = format!(
                    "{}\nAnswer again, with only JSON that fits the schema.",
                    misfit.message
                );
                request
                    .messages
                    .extend([reply.message, Message::new(Role::User, correction)]);
            }
            Err(error) => return Err(error),
        }
    }
    let reply = Box::pin(reply(branch, model, request, true)).await?;
    usage += reply.usage;
    Ok(Reply { usage, ..reply })
}

/// One paid reply. On the `last_try`, a misfit is recorded as the call's failure, so that a
/// resumed run asks again and does not replay its way to the same error.
async fn reply(
    branch: &Branch,
    model: &Arc<Model>,
    request: &ChatRequest,
    last_try: bool,
) -> Result<Reply> {
    let effect = Effect::Chat {
        endpoint: Some(&model.endpoint),
        request,
    };
    let label = branch.label();
    let shown = label
        .as_ref()
        .map(|label| format!("[{label}] {}", model.name));
    let shown = shown.as_ref().unwrap_or(&model.name);
    let silent = NoStreaming(&*branch.attempt.ui);
    let ui = match branch.is_root() && label.is_none() && request.decision.is_none() {
        true => silent.0,
        false => &silent,
    };
    let send = |sending: Try| async move {
        ui.show(Event::ModelStarted { model: shown });
        let mut reply = match &branch.attempt.forecast {
            Some(forecast) => forecast.lock().stand_in(model, request)?,
            None => model.chat(request, sending.key, ui, &sending).await?,
        };
        if last_try && let Err(mut misfit) = fill_data(request, &mut reply) {
            misfit.usage = reply.usage;
            return Err(misfit);
        }
        Ok(reply)
    };
    let has_batch_api = request.decision.as_ref().is_none_or(|it| it.api.is_none());
    if !has_batch_api && branch.attempt.outbox.is_some() {
        let message = format!(
            "--deferred cannot send the decisions of {}: their endpoint has no Batch API",
            model.name
        );
        let hint = "leave out --deferred, or take `decisions` out of the model's block";
        return Err(Error::new(Kind::Config, message).with_hint(hint));
    }
    let operation = Operation {
        deferrable: Some(Deferrable {
            model,
            request,
            last_try,
        }),
        ..Operation::paid(effect, model)
    };
    let performed = perform_call(branch, &operation, send, |reply: &Reply| reply.usage).await;
    ui.show(Event::ModelFinished {
        result: performed.result.as_ref(),
        replayed: performed.replayed,
    });
    let reply = performed.result?;
    // A live reply has been checked, but the journal may hold one that was not.
    request.accepts(&reply)?;
    Ok(reply)
}
