//! A model call under `--deferred`. It goes into the outbox and halts its branch, and a later attempt
//! finds the provider's answer in its record.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::operation::Deferrable;
use super::outbox::{Outbox, Queued};
use super::step::Step;
use crate::data::effect::{Json, State, read_recorded};
use crate::data::error::{Error, Kind, Result, Stop};
use crate::data::message::Reply;
use crate::llm::{Answer, BatchApi, Deferred, fill_data};

/// A request is submitted at most this often, since each submission can take a day.
const TRIES: u32 = 3;

/// The result in a record that is `Deferred`. The store fills in the answer.
#[derive(Serialize, Deserialize)]
struct Waiting {
    sent: Deferred,
    tries: u32,
    #[serde(default, skip_serializing)]
    answer: Option<Answer>,
}

/// The reply, as JSON. `None` if the call must go live.
pub(super) async fn reply(step: &mut Step<'_>, chat: Deferrable<'_>) -> Result<Option<Value>> {
    let (branch, ui) = (step.branch, &*step.branch.attempt.ui);
    let mut tries = 0;
    if let Some(record) = step
        .record
        .take_if(|record| record.state == State::Deferred)
    {
        Error::if_secret_is_gone(&record.result)?;
        let waiting: Waiting = read_recorded(record.result)?;
        if record.is_submitted {
            return Err(halt(chat));
        }
        tries = waiting.tries;
        if let Some(answer) = &waiting.answer {
            tries += 1;
            match chat
                .model
                .read_deferred(chat.request, &waiting.sent, answer, step.key, ui)
            {
                Err(error)
                    if error.transient && (tries < TRIES || branch.attempt.outbox.is_none()) => {}
                result => return record_answer(step, chat, result).await.map(Some),
            }
        }
    }
    match &branch.attempt.outbox {
        Some(outbox) if !branch.is_within_call => Err(queue(step, chat, outbox, tries)
            .await
            .err()
            .unwrap_or_else(|| halt(chat))),
        Some(_) => {
            let warning = "a model call that is made during a tool call cannot wait, and goes live at the ordinary price";
            branch.warn_once(warning.into());
            Ok(None)
        }
        None => Ok(None),
    }
}

async fn queue(step: &Step<'_>, chat: Deferrable<'_>, outbox: &Outbox, tries: u32) -> Result<()> {
    let attempt = &step.branch.attempt;
    attempt.may_start()?;
    let rewritten = chat.model.without_pdfs(chat.request).await?;
    let request = rewritten.as_deref().unwrap_or(chat.request);
    let (body, sent) = chat.model.defer(request, &*attempt.ui)?;
    let api = BatchApi {
        model: chat.model.clone(),
        wire: sent.wire,
    };
    // A script must not catch this, and go on as if the model had failed.
    let usable = outbox.check(&api, &attempt.host).await;
    usable.inspect_err(|error| {
        attempt
            .host
            .drain(Error::new(Kind::Halted, error.message.clone()))
    })?;
    let queued = Queued {
        run: attempt.journal.as_ref().map_or(0, |journal| journal.run()),
        key: step.key,
        text_bytes: sent.text_bytes,
        max_tokens: chat.request.max_tokens,
    };
    let waiting = Waiting {
        sent,
        tries,
        answer: None,
    };
    step.save(step.entry(State::Deferred, false, Json::of(&waiting)))
        .await?;
    outbox.add(&api, &queued, &body)
}

async fn record_answer(
    step: &mut Step<'_>,
    chat: Deferrable<'_>,
    mut result: Result<Reply>,
) -> Result<Value> {
    step.usage = result
        .as_ref()
        .map_or_else(|error| error.usage, |reply| reply.usage);
    if chat.last_try {
        result = result.and_then(|mut reply| fill_data(chat.request, &mut reply).map(|()| reply));
    }
    let json = result.as_ref().map_or_else(Json::of, Json::of);
    step.report(|| json.value(), result.as_ref().err(), false);
    let state = if result.is_ok() {
        State::Done
    } else {
        State::Failed
    };
    let mut entry = step.entry(state, false, json.clone());
    entry.at_batch_price = true;
    step.save(entry).await?;
    if result.is_err() {
        step.branch.state.failures.lock().push(step.key);
    }
    result.map(|_| json.value())
}

/// The failure of a run that has passed over every answer which it was waiting for.
pub(super) fn never_ends() -> Error {
    let message =
        "the script asked the model something else when the answer came, so it would never end";
    Error::new(Kind::Script, message).with_hint(
        "keep what changes between attempts out of the prompt, or run it without --deferred",
    )
}

fn halt(chat: Deferrable) -> Error {
    let mut halt = Error::new(
        Kind::Halted,
        format!("it waits for the Batch API of {}", chat.model.name),
    );
    halt.stop = Some(Stop::Deferred);
    halt
}
