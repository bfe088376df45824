//! Anthropic's Message Batches.

use std::fs::File;

use reqwest::Method;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde_json::Value;

use super::{BatchApi, Status, body_of, id};
use crate::data::error::Result;
use crate::llm::deferred::Answer;
use crate::llm::reply::fields;
use crate::llm::response;

fields!(Line<'a> { custom_id, result });
fields!(Outcome<'a> { r#type, message, error });

impl BatchApi {
    pub(super) async fn create_from_requests(&self, requests: &File) -> Result<response::Answer> {
        let (body, length) = body_of(requests)?;
        self.send(Method::POST, self.batches(), |request| {
            request
                .header(CONTENT_TYPE, "application/json")
                .header(CONTENT_LENGTH, length)
                .body(body)
        })
        .await
    }
}

pub fn status(batch: &Value) -> Result<Status> {
    let (id, state) = (
        id(&batch["id"])?,
        batch["processing_status"].as_str().unwrap_or_default(),
    );
    let count = |name: &str| batch["request_counts"][name].as_u64().unwrap_or(0);
    let failed = count("errored") + count("canceled") + count("expired");
    let created = batch["created_at"]
        .as_str()
        .and_then(|time| time.parse().ok());
    Ok(Status {
        state: state.replace('_', " "),
        has_ended: state == "ended",
        was_cancelled: state == "ended" && count("canceled") > 0,
        total: count("processing") + count("succeeded") + failed,
        succeeded: count("succeeded"),
        failed,
        // Not its `results_url`, which behind a gateway would take our key to another host.
        results: vec![format!("/messages/batches/{id}/results")],
        leftovers: vec![format!("/messages/batches/{id}")],
        created: created.map_or(i64::MAX, jiff::Timestamp::as_millisecond),
        id,
        ..Status::default()
    })
}

pub fn result(line: &str) -> serde_json::Result<(String, Answer)> {
    let line: Line = serde_json::from_str(line)?;
    let outcome: Outcome = line.result.fields();
    let answer = match (outcome.message.json(), outcome.error.json()) {
        (Some(message), _) => Answer {
            status: Some(200),
            body: message.to_owned(),
        },
        (_, Some(error)) => {
            let cause = outcome
                .error
                .fields::<Outcome>()
                .error
                .fields::<Outcome>()
                .r#type
                .text()?;
            Answer {
                status: (cause == "invalid_request_error").then_some(400),
                body: error.to_owned(),
            }
        }
        _ => Answer::not_run(&format!(
            "the provider did not run the request ({})",
            outcome.r#type.text()?
        )),
    };
    Ok((line.custom_id.text()?.into_owned(), answer))
}
