//! One request: its clock, the questions that come while it waits, and its cancellation.

use std::time::Duration;

use rmcp::model::{ErrorCode, ErrorData, GetExtensions, GetMeta, NumberOrString};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::inbox::{Question, Signal};
use super::open::MIN_START_TIME;
use super::{Connection, cancel, custom};
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::Event;
use crate::mcp::transport::decode::{self, PAST_LIMIT, UNREADABLE};
use crate::mcp::transport::{Fate, Ticket};
use crate::mcp::{Caller, questions};

/// However much progress it reports, a call may take this many times the server's `timeout`.
pub const TOTAL_TIME_FACTOR: u32 = 10;
/// Keeps the sums of instants from overflowing.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
const URL_ELICITATION_REQUIRED: ErrorCode = ErrorCode(-32_042);
/// The errors that a server gives before it runs a tool.
const NOT_RUN: [ErrorCode; 8] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_PARAMS,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
];

/// The JSON-RPC code, if the server answered with this error.
pub fn error_code(error: &Error) -> Option<ErrorCode> {
    let code = error.data.as_ref()?["code"].as_i64()?;
    i32::try_from(code).ok().map(ErrorCode)
}

fn progress_token(handle: &RequestHandle<RoleClient>) -> i64 {
    let NumberOrString::Number(token) = handle.progress_token.0 else {
        unreachable!("rmcp counts its progress tokens");
    };
    token
}

/// A request that has no answer yet. Dropping it tells the server to stop.
struct Pending<'a> {
    connection: &'a Connection,
    ticket: Ticket,
    token: i64,
    handle: RequestHandle<RoleClient>,
    signals: mpsc::Receiver<Signal>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.ticket.withdraw();
        if let Some(id) = self.connection.inbox.leave(self.token) {
            let peer = self.connection.peer.clone();
            self.connection.in_background(cancel(peer, id));
        }
    }
}

impl Connection {
    /// Sends the request once. The error is `unanswered` if the server may have acted on it and has
    /// not said how that went.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        caller: Option<&dyn Caller>,
    ) -> Result<Value> {
        let mut pending = self.send(method, params, caller.is_some()).await?;
        let error = match pending.wait(method, caller).await {
            Ok(answer) => {
                self.inbox.leave(pending.token);
                match answer {
                    Ok(result) => return Ok(result),
                    Err(ServiceError::McpError(error)) => return Err(self.refusal(method, error)),
                    Err(_) => self.link.cause(),
                }
            }
            Err(gave_up) => gave_up,
        };
        Err(match pending.ticket.withdraw() {
            Fate::Failed(cause) if !error.stops_run() => cause,
            Fate::Unsent => {
                let mut error = error;
                error.unanswered = false;
                error
            }
            _ => error.mark_unanswered(),
        })
    }

    async fn send(&self, method: &str, params: Value, can_ask: bool) -> Result<Pending<'_>> {
        let mut request = custom(method, params);
        let ticket = Ticket::default();
        request.extensions_mut().insert(ticket.clone());
        let ui = &self.inbox.shared.ui;
        if ui.verbose() {
            ui.show(Event::Detail(&format!("{}: {method}", self.link.server)));
            if self.is_modern() {
                let level = "io.modelcontextprotocol/logLevel".to_owned();
                request.get_meta_mut().insert(level, "debug".into());
            }
        }
        let options = PeerRequestOptions::no_options();
        let sent = self.peer.send_request_with_option(request, options).await;
        let handle = sent.map_err(|_| {
            let mut unsent = self.link.cause();
            unsent.unanswered = false;
            unsent
        })?;
        let token = progress_token(&handle);
        Ok(Pending {
            connection: self,
            ticket,
            token,
            signals: self.inbox.enter(token, handle.id.clone(), can_ask),
            handle,
        })
    }

    /// Sends a request that stays open. What it gives waits for the end, and fails if the server
    /// refused.
    pub(super) async fn send_and_hold(
        &self,
        method: &str,
        params: Value,
    ) -> Option<impl Future<Output = Result<(), ErrorData>> + use<>> {
        let (request, options) = (custom(method, params), PeerRequestOptions::no_options());
        let sent = self.peer.send_request_with_option(request, options).await;
        let (handle, inbox) = (sent.ok()?, self.inbox.clone());
        let token = progress_token(&handle);
        inbox.enter(token, handle.id.clone(), false);
        Some(async move {
            let answer = handle.await_response().await;
            inbox.leave(token);
            match answer {
                Err(ServiceError::McpError(refusal)) => Err(refusal),
                _ => Ok(()),
            }
        })
    }

    pub fn refusal(&self, method: &str, error: ErrorData) -> Error {
        let said = &error.message;
        if error.code == UNREADABLE || error.code == PAST_LIMIT {
            let what = format!("sent an answer to {method} that cannot be read: {said}");
            let kind = match error.code {
                PAST_LIMIT => Kind::Limit,
                _ => Kind::Server,
            };
            // The tool has run, and how that went is not known.
            return self.link.error(kind, what).mark_unanswered();
        }
        if error.code == ErrorCode::HEADER_MISMATCH {
            self.inbox.note_tool_change();
        }
        let what = format!("answered {method} with error {}: {said}", error.code.0);
        let may_have_run = method == "tools/call" && !NOT_RUN.contains(&error.code);
        let kind = if may_have_run {
            Kind::Tool
        } else {
            Kind::Server
        };
        let mut refusal = self.link.error(kind, what);
        if error.code == URL_ELICITATION_REQUIRED
            && let Some(data) = &error.data
            && let Some(url) = data["elicitations"][0]["url"].as_str()
        {
            refusal = refusal.with_hint(format!("it asks you to visit {url} first"));
        }
        refusal.data = serde_json::to_value(error).ok();
        refusal
    }
}

impl Pending<'_> {
    /// The outer error is our reason to stop waiting.
    async fn wait(
        &mut self,
        method: &str,
        caller: Option<&dyn Caller>,
    ) -> Result<Result<Value, ServiceError>> {
        let connection = self.connection;
        let mut timeout = connection.server().timeout.min(LONGEST_TIMEOUT);
        if method.ends_with("/list") {
            timeout = timeout.max(MIN_START_TIME);
        }
        let mut heard = Instant::now();
        let mut cap = heard + timeout * TOTAL_TIME_FACTOR;
        loop {
            tokio::select! {
                biased;
                answer = &mut self.handle.rx => {
                    let answer = answer.unwrap_or(Err(ServiceError::TransportClosed));
                    return Ok(answer.map(decode::result));
                }
                () = tokio::time::sleep_until(cap.min(heard + timeout)) => {
                    let kept_waiting = connection.inbox.last_kept_waiting();
                    if kept_waiting <= heard {
                        return Err(self.timed_out(method, timeout, cap < heard + timeout));
                    }
                    cap += kept_waiting - heard;
                    heard = kept_waiting;
                }
                Some(signal) = self.signals.recv() => {
                    let received = Instant::now();
                    match (signal, caller) {
                        (Signal::Progress(report), Some(caller)) => caller.progress(
                            report["progress"].as_f64().unwrap_or_default(),
                            report["total"].as_f64(),
                            report["message"].as_str(),
                        ),
                        (Signal::Question(question), Some(caller)) => {
                            put(*question, connection, caller).await?;
                        }
                        (_, None) => {}
                    }
                    heard = Instant::now();
                    cap += heard - received;
                }
            }
        }
    }

    fn timed_out(&self, method: &str, timeout: Duration, at_cap: bool) -> Error {
        let what = match at_cap {
            true => format!(
                "was still at work on {method} after {:?}",
                timeout * TOTAL_TIME_FACTOR
            ),
            false => format!("did not answer {method} in {timeout:?}"),
        };
        let error = self.connection.link.error(Kind::Timeout, what);
        error.with_hint("if it needs longer, raise `timeout` in its entry")
    }
}

async fn put(question: Question, connection: &Connection, caller: &dyn Caller) -> Result<()> {
    let answering = questions::answer(&question.request, connection.server(), Some(caller));
    if let Some(reply) = question.withdrawn.run_until_cancelled(answering).await {
        let _ = question.reply.send(reply?);
    }
    Ok(())
}
