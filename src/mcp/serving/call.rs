//! A tool call that is under way: its updates, its questions and its answer, as its client gets them.

// Logging is deprecated from 2026-07-28, and is still what most clients speak.
#![allow(deprecated)]

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, LoggingLevel, LoggingMessageNotificationParam,
    ProgressNotificationParam,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::questions::{self, Waiting};
use super::request::{Answer, Asked, Call, Update};
use super::results::{self, Outcome, stopping};
use crate::data::error::Error;
use crate::data::secret::redact;

/// Updates beyond this many, which a slow client has not taken, are dropped.
const WAITING_UPDATES: usize = 256;

/// The protocol's end of a [`Call`].
pub struct Running {
    tool: String,
    cancel: CancellationToken,
    updates: mpsc::Receiver<Update>,
    questions: mpsc::UnboundedReceiver<Asked>,
    answer: oneshot::Receiver<Answer>,
}

/// The request that a call answers to.
pub struct Caller {
    pub context: RequestContext<RoleServer>,
    pub wants_logs: bool,
}

impl Running {
    pub fn new(request: CallToolRequestParams, caller: &Caller) -> (Self, Call) {
        let wants_updates = caller.wants_logs || caller.context.meta.get_progress_token().is_some();
        let (update_sender, updates) = mpsc::channel(WAITING_UPDATES);
        let (question_sender, questions) = mpsc::unbounded_channel();
        let (answer_sender, answer) = oneshot::channel();
        let running = Self {
            tool: request.name.to_string(),
            cancel: CancellationToken::new(),
            updates,
            questions,
            answer,
        };
        let call = Call {
            name: request.name.into_owned(),
            arguments: request.arguments.unwrap_or_default(),
            cancel: running.cancel.clone(),
            updates: wants_updates.then_some(update_sender),
            questions: questions::can_answer(&caller.context).then_some(question_sender),
            answer: answer_sender,
        };
        (running, call)
    }

    pub fn is_call_of(&self, tool: &str) -> bool {
        self.tool == tool
    }

    /// Follows the call to its answer, or to a question that its client takes away and comes back
    /// with. The call is cancelled with its request.
    pub async fn follow(
        mut self,
        caller: &Caller,
        waiting: &Waiting<Self>,
    ) -> Outcome<CallToolResponse> {
        let cancel_if_dropped = self.cancel.clone().drop_guard();
        let mut steps = 0;
        let answer = loop {
            // Updates first, since none may follow the result.
            tokio::select! {
                biased;
                () = caller.context.ct.cancelled() => break Answer::Ran(Err(Error::interrupted())),
                Some(update) = self.updates.recv() => caller.report(update, &mut steps).await,
                Some(asked) = self.questions.recv() => {
                    if questions::takes_requests(&caller.context) {
                        let asking = questions::ask(asked, &caller.context);
                        caller.context.ct.run_until_cancelled(asking).await;
                    } else {
                        cancel_if_dropped.disarm();
                        return Ok(waiting.keep(self, asked).into());
                    }
                }
                answer = &mut self.answer => break answer.map_err(stopping)?,
            }
        };
        match answer {
            Answer::Ran(Ok(value)) => Ok(results::success(value).into()),
            Answer::Structured(value) => Ok(results::structured(value).into()),
            Answer::Ran(Err(error)) => Ok(results::failure(&error).into()),
            Answer::NoSuchTool(message) => Err(ErrorData::invalid_params(message, None)),
        }
    }
}

impl Caller {
    /// A client that has gone is noticed by the call's cancellation, so a failed send is ignored.
    async fn report(&self, update: Update, steps: &mut u32) {
        let (Update::Step(text) | Update::Printed(text)) = &update;
        let (text, peer) = (redact(text).into_owned(), &self.context.peer);
        if self.wants_logs && matches!(update, Update::Printed(_)) {
            let log = LoggingMessageNotificationParam::new(LoggingLevel::Info, text.clone().into());
            drop(peer.notify_logging_message(log).await);
        }
        if let Some(token) = self.context.meta.get_progress_token() {
            *steps += 1;
            let progress = ProgressNotificationParam::new(token, (*steps).into());
            drop(peer.notify_progress(progress.with_message(text)).await);
        }
    }
}
