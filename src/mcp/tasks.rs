//! Calls that a server turns into tasks, in the form of 2025-11-25 and in that of the extension
//! that replaced it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::connection::{Connection, TOTAL_TIME_FACTOR};
use super::{Caller, questions};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;

const DEFAULT_POLL_MS: u64 = 500;
const POLL_MS: std::ops::RangeInclusive<u64> = 10..=30_000;

/// The task that `result` stands for, if it is not the call's own result.
pub fn started_by(result: &Value) -> Option<&Value> {
    match result["resultType"] == "task" {
        true => Some(result),
        false => result.get("task").filter(|task| task["taskId"].is_string()),
    }
}

/// Cancels the task when it is dropped before the task has ended.
struct Running<'a> {
    connection: &'a Connection,
    id: Value,
    has_ended: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.connection.tell("tasks/cancel", self.id.take());
        }
    }
}

pub async fn finish(
    connection: &Connection,
    task: &Value,
    caller: Option<&dyn Caller>,
) -> Result<Value> {
    let mut running = Running {
        connection,
        id: json!({ "taskId": task["taskId"] }),
        has_ended: false,
    };
    // Until its outcome is known, the work may be done or half done.
    let outcome = running.poll(caller).await.map_err(Error::mark_unanswered)?;
    running.has_ended = true;
    outcome
}

impl Running<'_> {
    /// The inner result is the task's own.
    async fn poll(&self, caller: Option<&dyn Caller>) -> Result<Result<Value>> {
        let connection = self.connection;
        let ask = |method| connection.request(method, self.id.clone(), caller);
        let limit = connection
            .server()
            .timeout
            .saturating_mul(TOTAL_TIME_FACTOR);
        let (mut started, mut answered) = (Instant::now(), HashSet::new());
        while started.elapsed() < limit {
            let mut task = ask("tasks/get").await?;
            let said = task["statusMessage"].as_str();
            match task["status"].as_str().unwrap_or_default() {
                "cancelled" => {
                    let why = said.map(|said| format!(": {said}")).unwrap_or_default();
                    let what = format!("cancelled its task{why}");
                    return Err(connection.link.error(Kind::Server, what));
                }
                // This waits for the end, and any questions come meanwhile.
                "completed" | "failed" | "input_required" if !connection.is_modern() => {
                    return match ask("tasks/result").await {
                        Err(error) if task["status"] != "failed" => Err(error),
                        outcome => Ok(outcome),
                    };
                }
                "completed" => return Ok(Ok(task["result"].take())),
                "failed" => {
                    let fallback = said.unwrap_or("the task failed").to_owned();
                    let error = serde_json::from_value(task["error"].take())
                        .unwrap_or_else(|_| ErrorData::internal_error(fallback, None));
                    return Ok(Err(connection.refusal("tools/call", error)));
                }
                "input_required" => {
                    let asked = Instant::now();
                    self.give_input(&task, &mut answered, caller).await?;
                    started += asked.elapsed();
                }
                _ => caller.into_iter().for_each(|c| c.progress(0.0, None, said)),
            }
            let wait = task.get("pollIntervalMs").or(task.get("pollInterval"));
            let wait = wait.and_then(Value::as_u64).unwrap_or(DEFAULT_POLL_MS);
            let wait = wait.clamp(*POLL_MS.start(), *POLL_MS.end());
            tokio::time::sleep(Duration::from_millis(wait)).await;
        }
        let what = format!("was still at work on its task after {limit:?}");
        let error = connection.link.error(Kind::Timeout, what);
        Err(error.with_hint("if it needs longer, raise `timeout` in its entry"))
    }

    /// A server may go on listing a request for a while after it has been answered.
    async fn give_input(
        &self,
        task: &Value,
        answered: &mut HashSet<String>,
        caller: Option<&dyn Caller>,
    ) -> Result<()> {
        let mut requests: JsonMap =
            (task["inputRequests"].as_object().cloned()).unwrap_or_default();
        requests.retain(|key, _| answered.insert(key.clone()));
        if !requests.is_empty() {
            let answers = questions::answer_all(&requests, self.connection, caller).await?;
            let update = json!({ "taskId": self.id["taskId"], "inputResponses": answers });
            self.connection
                .request("tasks/update", update, None)
                .await?;
        }
        Ok(())
    }
}
