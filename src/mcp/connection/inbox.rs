//! What a server sends unasked, and which waiting request it belongs to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ClientJsonRpcMessage, ClientResult, CustomResult, ErrorData, RequestId,
    ServerJsonRpcMessage, ServerNotification, ServerRequest,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext};
use rmcp::transport::Transport;
use rmcp::{RoleClient, Service};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::config::Server;
use crate::data::ui::Event;
use crate::mcp::questions;
use crate::mcp::shared::Shared;

/// Progress past this is dropped while its request is busy with a question.
const QUEUED_SIGNALS: usize = 16;

/// In boxes, since the channel of each request has room for 32 from the start.
pub enum Signal {
    Progress(Box<Value>),
    Question(Box<Question>),
    /// An error that came with no id, and that can be for no other request.
    Failed(Box<ErrorData>),
}

/// A request from the server that needs the person or the model.
pub struct Question {
    pub request: Value,
    pub reply: oneshot::Sender<questions::Reply>,
    pub withdrawn: CancellationToken,
}

struct Waiter {
    id: RequestId,
    /// `None` for a request that has nobody behind it to ask.
    questions_asked: Option<usize>,
    signals: mpsc::Sender<Signal>,
    /// Until then it may have been in the server's queue.
    moved_up: Instant,
    /// It was waiting when an error came with no id.
    may_have_failed: bool,
}

/// Errors with `"id": null`, which a server sends when it could not read a message.
#[derive(Default)]
struct Strays {
    errors: Vec<ErrorData>,
    /// Messages that need no answer, sent since the last answer. Some servers refuse those so too.
    notifications: usize,
    last_message: Option<String>,
}

pub struct Inbox {
    pub server: Arc<Server>,
    pub shared: Arc<Shared>,
    pub tool_changes: Arc<AtomicU64>,
    client: ClientConfig,
    /// By progress token, so the oldest is first.
    waiters: Mutex<BTreeMap<i64, Waiter>>,
    /// When requests were answered, by token. Each time is later than those before it.
    answers: Mutex<Vec<(i64, Instant)>>,
    /// How many questions are open, and when the last one was answered.
    questions: Mutex<(usize, Instant)>,
    strays: Mutex<Strays>,
}

impl Inbox {
    pub fn new(
        server: Arc<Server>,
        shared: Arc<Shared>,
        tool_changes: Arc<AtomicU64>,
        client: ClientConfig,
    ) -> Arc<Self> {
        Arc::new(Self {
            server,
            shared,
            tool_changes,
            client,
            waiters: Mutex::default(),
            answers: Mutex::default(),
            questions: Mutex::new((0, Instant::now())),
            // The handshake ends with a notification.
            strays: Mutex::new(Strays {
                notifications: 1,
                ..Strays::default()
            }),
        })
    }

    pub fn enter(&self, token: i64, id: RequestId, can_ask: bool) -> mpsc::Receiver<Signal> {
        let (signals, receiver) = mpsc::channel(QUEUED_SIGNALS);
        let waiter = Waiter {
            id,
            questions_asked: can_ask.then_some(0),
            signals,
            moved_up: Instant::now(),
            may_have_failed: false,
        };
        self.waiters.lock().insert(token, waiter);
        receiver
    }

    pub fn leave(&self, token: i64) -> Option<RequestId> {
        let waiter = self.waiters.lock().remove(&token)?;
        if waiter.may_have_failed {
            self.strays.lock().errors.pop();
        }
        Some(waiter.id)
    }

    /// Like `leave`, for a request that the server has answered.
    pub fn note_answer(&self, token: i64) {
        let (mut waiters, mut answers) = (self.waiters.lock(), self.answers.lock());
        waiters.remove(&token);
        // An older answer matters only to the requests between its own and this one.
        let is_moot = |(older, _): &mut (i64, _)| {
            *older > token || waiters.range(*older..token).next().is_none()
        };
        while answers.pop_if(is_moot).is_some() {}
        answers.push((token, Instant::now()));
        self.assign_strays(&mut waiters);
    }

    fn note_stray(&self, error: ErrorData) {
        let mut waiters = self.waiters.lock();
        let mut strays = self.strays.lock();
        strays.last_message = Some(error.message.to_string());
        if strays.notifications > 0 {
            strays.notifications -= 1;
            return;
        }
        strays.errors.push(error);
        drop(strays);
        for waiter in waiters.values_mut() {
            waiter.may_have_failed = !waiter.signals.is_closed();
        }
        self.assign_strays(&mut waiters);
    }

    /// Once all the other requests are answered, the errors with no id are for those that are left.
    fn assign_strays(&self, waiters: &mut BTreeMap<i64, Waiter>) {
        let errors = &mut self.strays.lock().errors;
        if errors.is_empty() {
            return;
        }
        let left = Vec::from_iter(waiters.values_mut().filter(|it| it.may_have_failed));
        if left.len() <= errors.len() {
            for (waiter, error) in left.into_iter().zip(errors.drain(..)) {
                waiter.may_have_failed = false;
                let _ = waiter.signals.try_send(Signal::Failed(error.into()));
            }
        }
    }

    /// What the last error with no id said, which may explain a time-out.
    pub fn last_stray(&self) -> Option<String> {
        self.strays.lock().last_message.clone()
    }

    /// When an earlier request was last answered, if one was since this was last asked.
    pub fn take_moved_up(&self, token: i64) -> Option<Instant> {
        let (mut waiters, answers) = (self.waiters.lock(), self.answers.lock());
        let earlier = answers.partition_point(|(answered, _)| *answered < token);
        let (last, waiter) = (answers[..earlier].last()?.1, waiters.get_mut(&token)?);
        (last > std::mem::replace(&mut waiter.moved_up, last)).then_some(last)
    }

    pub fn leave_all(&self) -> impl Iterator<Item = RequestId> {
        let waiters = std::mem::take(&mut *self.waiters.lock());
        waiters.into_values().map(|waiter| waiter.id)
    }

    /// When the server last waited for our answer to a question. That time counts for no time-out.
    pub fn last_kept_waiting(&self) -> Instant {
        match *self.questions.lock() {
            (0, answered) => answered,
            _ => Instant::now(),
        }
    }

    pub fn note_tool_change(&self) {
        self.tool_changes.fetch_add(1, Ordering::Relaxed);
    }

    fn notified(&self, notification: &ServerNotification) {
        let params = || serde_json::to_value(notification).unwrap_or_default()["params"].take();
        match notification.method() {
            "notifications/tools/list_changed" => self.note_tool_change(),
            "notifications/progress" => {
                let params = params();
                let token = &params["progressToken"];
                let token = token.as_i64().or_else(|| token.as_str()?.parse().ok());
                let waiters = self.waiters.lock();
                if let Some(waiter) = token.and_then(|token| waiters.get(&token)) {
                    let _ = waiter.signals.try_send(Signal::Progress(params.into()));
                }
            }
            "notifications/message" if self.shared.ui.verbose() => {
                let params = params();
                let level = params["level"].as_str().unwrap_or("log");
                let data = &params["data"];
                let text = data.as_str().map_or_else(|| data.to_string(), Into::into);
                let line = format!("{}: {level}: {text}", self.server.name);
                self.shared.ui.show(Event::Detail(&line));
            }
            _ => {}
        }
    }

    /// Only HTTP says which call a question belongs to. Elsewhere the best guess is the oldest of
    /// those that have been asked least.
    fn whom_to_ask(&self, origin: Option<&InboundStreamOrigin>) -> Option<mpsc::Sender<Signal>> {
        let mut waiters = self.waiters.lock();
        let candidates = waiters.values_mut().filter(|waiter| match origin {
            Some(InboundStreamOrigin::OutboundRequest(id)) => waiter.id == *id,
            _ => waiter.questions_asked.is_some(),
        });
        let waiter = candidates.min_by_key(|waiter| waiter.questions_asked)?;
        *waiter.questions_asked.as_mut()? += 1;
        Some(waiter.signals.clone())
    }

    async fn ask(
        &self,
        request: Value,
        context: RequestContext<RoleClient>,
    ) -> Option<questions::Reply> {
        let waiter = self.whom_to_ask(context.extensions.get())?;
        let (reply, replied) = oneshot::channel();
        let question = Question {
            request,
            reply,
            withdrawn: context.ct,
        };
        self.questions.lock().0 += 1;
        let _ = waiter.send(Signal::Question(Box::new(question))).await;
        // Not a form's `cancel`: a tool may go on after that, and the call may be sent again.
        let cut_short = |_| Err(ErrorData::internal_error("the call was stopped", None));
        let reply = replied.await.unwrap_or_else(cut_short);
        let mut questions = self.questions.lock();
        *questions = (questions.0 - 1, Instant::now());
        Some(reply)
    }
}

pub struct Handler(pub Arc<Inbox>);

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let request = serde_json::to_value(request).unwrap_or_default();
        let reply = match questions::automatic(&request, &self.0.server) {
            Some(reply) => reply,
            None => (self.0.ask(request.clone(), context).await)
                .unwrap_or_else(|| questions::outside_a_call(&request)),
        };
        reply.map(|result| ClientResult::CustomResult(CustomResult(result)))
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        self.0.client.clone()
    }
}

/// Takes notifications off a transport as they arrive. rmcp would give each to a task of its own,
/// and a list's change could then be seen after the answer that followed it.
pub struct NotificationFilter<T>(pub T, pub Arc<Inbox>);

impl<T: Transport<RoleClient>> Transport<RoleClient> for NotificationFilter<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + 'static {
        if !matches!(message, ClientJsonRpcMessage::Request(_)) {
            self.1.strays.lock().notifications += 1;
        }
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            match self.0.receive().await? {
                ServerJsonRpcMessage::Notification(sent)
                    if sent.notification.method() != "notifications/cancelled" =>
                {
                    self.1.notified(&sent.notification);
                }
                ServerJsonRpcMessage::Error(stray) if stray.id.is_none() => {
                    self.1.note_stray(stray.error);
                }
                answer @ ServerJsonRpcMessage::Response(_) => {
                    self.1.strays.lock().notifications = 0;
                    return Some(answer);
                }
                message => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.0.close().await
    }
}
