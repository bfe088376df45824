//! A script's questions, as forms for the person at the client.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
    InputRequiredResult, InputResponses,
};
use rmcp::service::RequestContext;
use rmcp::transport::common::server_side_http::session_id;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::Asked;
use super::results::Outcome;
use crate::data::secret::redact;

/// After this the question counts as unanswered, and its run halts.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3600);
const FIELD: &str = "answer";

pub fn can_answer(context: &RequestContext<RoleServer>) -> bool {
    let modes = context.client_capabilities().and_then(|c| c.elicitation);
    modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// From 2026-07-28 a server sends no requests. It answers with its question, and is called again.
pub fn takes_requests(context: &RequestContext<RoleServer>) -> bool {
    (context.protocol_version()).is_none_or(|version| version.has_initialize())
}

pub async fn ask(asked: Asked, context: &RequestContext<RoleServer>) {
    let peer = &context.peer;
    let result = peer.create_elicitation_with_timeout(form(&asked), Some(ANSWER_TIMEOUT));
    if let Ok(result) = result.await {
        pass_on(result, asked);
    }
}

fn form(asked: &Asked) -> ElicitRequestParams {
    // Never a form with no fields, which some clients accept without asking anyone.
    let kind = if asked.is_yes_or_no {
        "boolean"
    } else {
        "string"
    };
    let schema = json!({
        "type": "object",
        "properties": { FIELD: { "type": kind } },
        "required": [FIELD],
    });
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: redact(&asked.text).into_owned(),
        requested_schema: serde_json::from_value(schema).expect("both forms are valid"),
    }
}

/// `None` if the client came back without an answer, and should be asked again.
pub fn response(responses: Option<InputResponses>) -> Option<ElicitResult> {
    ElicitResult::deserialize(responses?.get(FIELD)?).ok()
}

pub fn pass_on(result: ElicitResult, asked: Asked) {
    let content = result.content.unwrap_or_default();
    let answer = match (result.action, asked.is_yes_or_no) {
        (ElicitationAction::Accept, true) => content[FIELD]
            .as_bool()
            .map(|yes| if yes { "yes" } else { "no" }),
        (ElicitationAction::Decline, true) => Some("no"),
        // The form has one field, so a lone text is its answer under any name.
        (ElicitationAction::Accept, false) => match content.as_object() {
            Some(fields) if fields.len() == 1 => fields.values().find_map(|it| it.as_str()),
            _ => content[FIELD].as_str(),
        },
        _ => None,
    };
    if let Some(answer) = answer {
        drop(asked.answer.send(answer.to_owned()));
    }
}

struct Kept<C> {
    running: C,
    asked: Asked,
    _expiry: AbortOnDropHandle<()>,
}

/// The calls that wait for their client to come back with an answer, by an unguessable name.
pub struct Waiting<C>(Arc<Mutex<HashMap<Arc<str>, Kept<C>>>>);

impl<C> Clone for Waiting<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<C: Send + 'static> Waiting<C> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn keep(&self, running: C, asked: Asked) -> InputRequiredResult {
        let name = session_id();
        let request = InputRequest::Elicitation(ElicitRequest::new(form(&asked)));
        let (waiting, expired) = (Arc::downgrade(&self.0), name.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(ANSWER_TIMEOUT).await;
            if let Some(waiting) = waiting.upgrade() {
                waiting.lock().remove(&expired);
            }
        });
        let kept = Kept {
            running,
            asked,
            _expiry: AbortOnDropHandle::new(expiry),
        };
        self.0.lock().insert(name.clone(), kept);
        let requests = [(FIELD.to_owned(), request)].into();
        InputRequiredResult::new(Some(requests), Some(name.to_string()))
    }

    pub fn take(&self, name: &str, is_same_call: impl Fn(&C) -> bool) -> Outcome<(C, Asked)> {
        let gone = || ErrorData::invalid_params("that question is no longer open", None);
        let mut waiting = self.0.lock();
        if waiting
            .get(name)
            .is_some_and(|kept| !is_same_call(&kept.running))
        {
            return Err(ErrorData::invalid_params(
                "that `requestState` is another tool's",
                None,
            ));
        }
        let kept = waiting.remove(name).ok_or_else(gone)?;
        Ok((kept.running, kept.asked))
    }
}
