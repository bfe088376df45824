//! Requests on a connection: their time-outs, the questions that come meanwhile, and cancellation.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CancelledNotification, CancelledNotificationParam, ClientRequest, CustomRequest, ErrorCode,
    ErrorData, GetExtensions, GetMeta, NumberOrString, RequestId,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::inbox::{Inbox, Question, Signal};
use crate::config::Server;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::Event;
use crate::mcp::link::{Link, may_have_run, not_sent};
use crate::mcp::transport::decode::{self, PAST_LIMIT, UNREADABLE};
use crate::mcp::transport::ticket::{Delivery, Ticket};
use crate::mcp::{Caller, questions};
use crate::system::awake;

/// However much progress it reports, a call may take this many times the server's `timeout`.
pub const TOTAL_TIME_FACTOR: u32 = 10;
/// A `timeout` that suits a server's calls may be too short for its start.
pub const MIN_START_TIME: Duration = Duration::from_secs(10);
/// Keeps the sums of durations from overflowing.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
const URL_ELICITATION_REQUIRED: ErrorCode = ErrorCode(-32_042);
/// Scripts see these as the kind `server`, and any other answer to a call as `tool`. None is proof
/// that the tool did not run: SDKs send them for a malformed result, and from inside a tool.
const PROTOCOL_ERRORS: [ErrorCode; 8] = [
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

fn custom(method: &str, params: Value) -> ClientRequest {
    ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)))
}

pub async fn cancel(peer: Peer<RoleClient>, id: RequestId) {
    let reason = "the client stopped waiting".to_owned();
    let cancelled = CancelledNotificationParam::new(Some(id), Some(reason));
    let cancelled = CancelledNotification::new(cancelled);
    let _ = peer.send_notification(cancelled.into()).await;
}

fn progress_token(handle: &RequestHandle<RoleClient>) -> i64 {
    let NumberOrString::Number(token) = handle.progress_token.0 else {
        unreachable!("rmcp counts its progress tokens");
    };
    token
}

pub struct Rpc {
    pub link: Arc<Link>,
    pub peer: Peer<RoleClient>,
    pub inbox: Arc<Inbox>,
    /// Whether it speaks 2026-07-28 or later, where there is no session and the server never asks.
    pub is_modern: bool,
    /// Messages that nobody waits for, such as cancellations. Closing lets them be sent first.
    pub background: TaskTracker,
}

/// A request that has no answer yet. Dropping it tells the server to stop.
struct Pending<'a> {
    rpc: &'a Rpc,
    ticket: Ticket,
    token: i64,
    handle: RequestHandle<RoleClient>,
    signals: mpsc::Receiver<Signal>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.ticket.withdraw();
        if let Some(id) = self.rpc.inbox.leave(self.token) {
            let peer = self.rpc.peer.clone();
            self.rpc.in_background(cancel(peer, id));
        }
    }
}

impl Rpc {
    pub fn server(&self) -> &Server {
        &self.inbox.server
    }

    /// Sends a request whose answer does not matter, even if the connection is about to close.
    pub fn tell(&self, method: &str, params: Value) {
        let (peer, request) = (self.peer.clone(), custom(method, params));
        let send = async move { drop(peer.send_request(request).await) };
        self.in_background(send);
    }

    fn in_background(&self, send: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let limited = tokio::time::timeout(self.server().timeout, send);
            self.background.spawn_on(limited, &runtime);
        }
    }

    /// Sends the request once. The error is `unanswered` if the server may have acted on it and has
    /// not said how that went, and `may_have_run` if the server answered with it.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        caller: Option<&dyn Caller>,
    ) -> Result<Value> {
        // rmcp's request takes kilobytes, which a call that waits has no more use for.
        let mut pending = Box::pin(self.send(method, params, caller)).await?;
        let error = match pending.wait(method, caller).await {
            Ok(answer) => {
                self.inbox.note_answer(pending.token);
                match answer {
                    Ok(result) => return Ok(result),
                    Err(ServiceError::McpError(error)) => {
                        return Err(self.answered_with(method, error));
                    }
                    Err(_) => self.link.cause(),
                }
            }
            Err(gave_up) => gave_up,
        };
        Err(match pending.ticket.withdraw() {
            Delivery::Failed(cause) if !error.stops_run() => cause,
            Delivery::Unsent => not_sent(error),
            _ => error.mark_unanswered(),
        })
    }

    async fn send(
        &self,
        method: &str,
        params: Value,
        caller: Option<&dyn Caller>,
    ) -> Result<Pending<'_>> {
        let mut request = custom(method, params);
        let ticket = Ticket::default();
        request.extensions_mut().insert(ticket.clone());
        if let Some(traceparent) = caller.and_then(Caller::traceparent) {
            request.get_meta_mut().set_traceparent(traceparent);
        }
        let ui = &self.inbox.shared.ui;
        if ui.verbose() {
            ui.show(Event::Detail(&format!("{}: {method}", self.link.server)));
            if self.is_modern {
                let level = "io.modelcontextprotocol/logLevel".to_owned();
                request.get_meta_mut().insert(level, "debug".into());
            }
        }
        let options = PeerRequestOptions::no_options();
        // The connection may be on another thread, where a question could come before `enter`.
        let _held = ticket.hold().await;
        let sent = self.peer.send_request_with_option(request, options).await;
        let handle = sent.map_err(|_| not_sent(self.link.cause()))?;
        let token = progress_token(&handle);
        Ok(Pending {
            rpc: self,
            ticket: ticket.clone(),
            token,
            signals: self.inbox.enter(token, handle.id.clone(), caller.is_some()),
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

    /// Our error for a JSON-RPC error in answer to `method`.
    pub fn answered_with(&self, method: &str, error: ErrorData) -> Error {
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
        let kind = if method == "tools/call" && !PROTOCOL_ERRORS.contains(&error.code) {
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
        if error.code == ErrorCode::INVALID_REQUEST && self.is_modern && method == "tools/call" {
            refusal = refusal.with_hint(crate::mcp::OLDER_REVISION);
        }
        refusal.data = serde_json::to_value(error).ok();
        may_have_run(refusal)
    }
}

impl Pending<'_> {
    /// The outer error is our reason to stop waiting.
    async fn wait(
        &mut self,
        method: &str,
        caller: Option<&dyn Caller>,
    ) -> Result<Result<Value, ServiceError>> {
        let rpc = self.rpc;
        let mut timeout = rpc.server().timeout.min(LONGEST_TIMEOUT);
        if method.ends_with("/list") {
            timeout = timeout.max(MIN_START_TIME);
        }
        let limit = timeout * TOTAL_TIME_FACTOR;
        let (mut silent, mut total) = (Duration::ZERO, Duration::ZERO);
        while silent < timeout && total < limit {
            let began = Instant::now();
            let left = timeout
                .saturating_sub(silent)
                .min(limit.saturating_sub(total));
            tokio::select! {
                biased;
                answer = &mut self.handle.rx => {
                    let answer = answer.unwrap_or(Err(ServiceError::TransportClosed));
                    return Ok(answer.map(decode::result));
                }
                passed = awake::step(left) => {
                    if let Some(moved_up) = rpc.inbox.take_moved_up(self.token) {
                        silent = moved_up.elapsed().min(passed);
                        total = silent;
                    } else if rpc.inbox.last_kept_waiting() > began {
                        silent = Duration::ZERO;
                    } else {
                        (silent, total) = (silent + passed, total + passed);
                    }
                }
                Some(signal) = self.signals.recv() => {
                    (silent, total) = (Duration::ZERO, total + began.elapsed().min(awake::STEP));
                    match (signal, caller) {
                        (Signal::Progress(report), Some(caller)) => caller.progress(
                            report["progress"].as_f64().unwrap_or_default(),
                            report["total"].as_f64(),
                            report["message"].as_str(),
                        ),
                        (Signal::Question(question), Some(caller)) => {
                            ask(*question, rpc.server(), caller).await?;
                        }
                        (Signal::Failed(error), _) => return self.failed_with(method, *error),
                        (_, None) => {}
                    }
                }
            }
        }
        Err(self.timed_out(method, timeout, silent < timeout))
    }

    /// The specification has an error with no id only for a request that could not be read. Any
    /// other may be about something else, while the request runs on.
    fn failed_with(&self, method: &str, error: ErrorData) -> Result<Result<Value, ServiceError>> {
        match [ErrorCode::PARSE_ERROR, ErrorCode::INVALID_REQUEST].contains(&error.code) {
            true => Ok(Err(ServiceError::McpError(error))),
            false => Err(self.rpc.answered_with(method, error)),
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
        let what = match self.rpc.inbox.last_stray() {
            Some(said) => format!("{what}, and had sent an error for no request: {said}"),
            None => what,
        };
        let error = self.rpc.link.error(Kind::Timeout, what);
        error.with_hint("if it needs longer, raise `timeout` in its entry")
    }
}

async fn ask(question: Question, server: &Server, caller: &dyn Caller) -> Result<()> {
    let answering = questions::answer(&question.request, server, Some(caller));
    if let Some(reply) = question.withdrawn.run_until_cancelled(answering).await {
        let _ = question.reply.send(reply?);
    }
    Ok(())
}
