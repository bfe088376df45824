//! Calls that a server turns into tasks, in the form of 2025-11-25 and in that of the extension
//! that replaced it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::connection::{Rpc, TOTAL_TIME_FACTOR};
use super::{Caller, questions};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;

const DEFAULT_POLL_MS: u64 = 500;
const RETRY_PAUSE: Duration = Duration::from_millis(500);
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
    rpc: &'a Rpc,
    id: Value,
    has_ended: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.rpc.tell("tasks/cancel", self.id.take());
        }
    }
}

pub async fn finish(rpc: &Rpc, task: &Value, caller: Option<&dyn Caller>) -> Result<Value> {
    let mut running = Running {
        rpc,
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
        let rpc = self.rpc;
        let ask = |method| self.ask(method, caller);
        let limit = rpc.server().timeout.saturating_mul(TOTAL_TIME_FACTOR);
        // Added up piece by piece, so that a question or a suspension does not use up the limit.
        let (mut waited, mut answered) = (Duration::ZERO, HashSet::new());
        while waited < limit {
            let asked = Instant::now();
            let mut task = ask("tasks/get").await?;
            waited += asked.elapsed().min(rpc.server().timeout);
            let said = task["statusMessage"].as_str();
            match task["status"].as_str().unwrap_or_default() {
                "cancelled" => {
                    let why = said.map(|said| format!(": {said}")).unwrap_or_default();
                    let what = format!("cancelled its task{why}");
                    return Err(rpc.link.error(Kind::Server, what));
                }
                // This waits for the end, and any questions come meanwhile.
                "completed" | "failed" | "input_required" if !rpc.is_modern => {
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
                    return Ok(Err(rpc.answered_with("tools/call", error)));
                }
                "input_required" => self.give_input(&task, &mut answered, caller).await?,
                _ => caller.into_iter().for_each(|c| c.progress(0.0, None, said)),
            }
            let wait = task.get("pollIntervalMs").or(task.get("pollInterval"));
            let wait = wait.and_then(Value::as_u64).unwrap_or(DEFAULT_POLL_MS);
            let wait = Duration::from_millis(wait.clamp(*POLL_MS.start(), *POLL_MS.end()));
            tokio::time::sleep(wait).await;
            waited += wait;
        }
        let what = format!("was still at work on its task after {limit:?}");
        let error = rpc.link.error(Kind::Timeout, what);
        Err(error.with_hint("if it needs longer, raise `timeout` in its entry"))
    }

    /// The task runs on whatever becomes of this request, so a passing failure is waited out, for
    /// up to the server's `timeout`.
    async fn ask(&self, method: &str, caller: Option<&dyn Caller>) -> Result<Value> {
        let mut left = self.rpc.server().timeout;
        loop {
            let error = match self.rpc.request(method, self.id.clone(), caller).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let may_pass =
                error.transient || error.kind == Kind::Connection || error.status == Some(500);
            let pause = error.retry_after.unwrap_or_default().max(RETRY_PAUSE);
            if !may_pass || self.rpc.link.is_broken() || pause > left {
                return Err(error);
            }
            left -= pause;
            tokio::time::sleep(pause).await;
        }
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
            let answers =
                questions::answer_all(&requests, self.rpc.server(), &self.rpc.link, caller).await?;
            let update = json!({ "taskId": self.id["taskId"], "inputResponses": answers });
            self.rpc.request("tasks/update", update, None).await?;
        }
        Ok(())
    }
}
