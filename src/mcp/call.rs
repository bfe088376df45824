//! A call from first request to result, through any rounds of `input_required`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::connection::Connection;
use super::link::may_have_run;
use super::slot::{OwnConnections, Slot};
use super::{Caller, questions, tasks};
use crate::data::error::{Kind, Result};
use crate::data::message::JsonMap;
use crate::data::tool::ToolResult;

const MAX_ROUNDS: u32 = 20;
/// Grows with each round in which a server asks for nothing but another try.
const PAUSE: Duration = Duration::from_millis(50);

pub async fn tool(
    slot: &Slot,
    name: &str,
    arguments: &JsonMap,
    as_task: bool,
    caller: &dyn Caller,
    own: &OwnConnections,
) -> Result<ToolResult> {
    let params = || {
        let mut params = JsonMap::with_capacity(2);
        params.insert("name".to_owned(), name.into());
        params.insert("arguments".to_owned(), arguments.clone().into());
        if as_task {
            params.insert("task".to_owned(), json!({}));
        }
        params
    };
    let result = request(slot, "tools/call", params, Some(caller), Some(own)).await?;
    Ok(tool_result(result))
}

/// Gives the final result of a method that may ask for input first.
pub async fn request(
    slot: &Slot,
    method: &str,
    params: impl Fn() -> JsonMap + Sync,
    caller: Option<&dyn Caller>,
    own: Option<&OwnConnections>,
) -> Result<Value> {
    let mut carried = JsonMap::new();
    let mut round = 0;
    loop {
        let send = |connection: Arc<Connection>| {
            let mut params = params();
            params.extend(carried.clone());
            async move {
                let result = connection
                    .rpc
                    .request(method, params.into(), caller)
                    .await?;
                Ok((result, connection))
            }
        };
        let sent = slot.with_connection(own, send).await;
        // Whatever became of this round, the tool has run up to its last question.
        let (result, connection) = if round > 0 {
            sent.map_err(may_have_run)?
        } else {
            sent?
        };
        let rpc = &connection.rpc;
        if let Some(task) = tasks::started_by(&result) {
            let outcome = Box::pin(tasks::finish(rpc, task, caller)).await;
            return outcome.map_err(may_have_run);
        }
        match result["resultType"].as_str() {
            None | Some("complete") if result.is_object() => return Ok(result),
            Some("input_required") => {}
            _ => {
                let what = format!("answered {method} with a result of an unknown kind");
                return Err(rpc.link.error(Kind::Server, what).mark_unanswered());
            }
        }
        round += 1;
        if round > MAX_ROUNDS {
            let what = format!("asked for more input {MAX_ROUNDS} times in one call");
            return Err(may_have_run(rpc.link.error(Kind::Limit, what)));
        }
        carried.clear();
        match result["inputRequests"]
            .as_object()
            .filter(|r| !r.is_empty())
        {
            Some(requests) => {
                let answers = questions::answer_all(requests, rpc.server(), &rpc.link, caller);
                let answers = Box::pin(answers).await.map_err(may_have_run)?;
                carried.insert("inputResponses".to_owned(), answers.into());
            }
            None => tokio::time::sleep(PAUSE * round).await,
        }
        if let Some(state) = result.get("requestState").filter(|s| !s.is_null()) {
            carried.insert("requestState".to_owned(), state.clone());
        }
    }
}

fn tool_result(mut result: Value) -> ToolResult {
    let mut take = |key| result.get_mut(key).map(Value::take).unwrap_or_default();
    let content = match take("content") {
        Value::Array(blocks) => blocks,
        Value::Null => Vec::new(),
        Value::String(text) => ToolResult::from_text(&text).content,
        block => vec![block],
    };
    // `toolResult` is from the drafts before 2024-11-05.
    let structured = [take("structuredContent"), take("toolResult")];
    ToolResult {
        content,
        structured: structured.into_iter().find(|value| !value.is_null()),
        is_error: take("isError") == true,
        ..ToolResult::default()
    }
}
