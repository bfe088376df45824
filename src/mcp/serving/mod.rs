//! Offering tools over MCP. The protocol's handlers must be `Send` and runs are not, so each request
//! crosses a channel to whoever holds the [`Requests`].

mod call;
mod handler;
mod http;
mod questions;
mod results;
mod stdio;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

pub use http::{HttpOptions, Listener};
pub use stdio::serve_stdio;

use crate::data::error::Result;
use crate::data::message::JsonMap;

/// The largest message that a client may send.
const MAX_MESSAGE: usize = 16 << 20;

/// A tool, as a client sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    pub output_schema: Option<Value>,
    pub annotations: Option<Value>,
}

pub enum Request {
    List(oneshot::Sender<Vec<Offer>>),
    Call(Call),
}

pub struct Call {
    pub name: String,
    pub arguments: JsonMap,
    /// Cancelled when the client no longer waits.
    pub cancel: CancellationToken,
    /// `None` if the client asked for neither progress nor logs.
    pub updates: Option<mpsc::Sender<Update>>,
    /// `None` if the client cannot put a question to its person.
    pub questions: Option<mpsc::UnboundedSender<Asked>>,
    pub answer: oneshot::Sender<Answer>,
}

/// A question of a running call. It is dropped if it gets no answer.
pub struct Asked {
    pub text: String,
    pub is_yes_or_no: bool,
    pub answer: oneshot::Sender<String>,
}

/// What a running call has to say.
pub enum Update {
    Step(String),
    Printed(String),
}

pub enum Answer {
    Ran(Result<Value>),
    /// With the message for the client.
    NoSuchTool(String),
}

/// The protocol's end of the channel.
#[derive(Clone)]
pub struct Service {
    requests: mpsc::UnboundedSender<Request>,
    /// `None` if the list can never change.
    changes: Option<watch::Receiver<()>>,
    /// Cancelled when no more requests can come.
    closing: CancellationToken,
    waiting: questions::Waiting,
}

/// The tools' end of the channel.
pub struct Requests {
    requests: mpsc::UnboundedReceiver<Request>,
    changes: watch::Sender<()>,
}

pub fn channel(list_may_change: bool) -> (Service, Requests) {
    let (sender, requests) = mpsc::unbounded_channel();
    let (changes, changed) = watch::channel(());
    let service = Service {
        requests: sender,
        changes: list_may_change.then_some(changed),
        closing: CancellationToken::new(),
        waiting: questions::Waiting::default(),
    };
    (service, Requests { requests, changes })
}

impl Requests {
    /// `None` once the service is gone.
    pub async fn next(&mut self) -> Option<Request> {
        self.requests.recv().await
    }

    /// Tells every client that listens to list the tools again.
    pub fn announce_change(&self) {
        self.changes.send_replace(());
    }
}
