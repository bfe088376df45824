//! What crosses between the protocol and the runs.

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::data::error::Result;
use crate::data::message::JsonMap;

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
    /// A value that fits the tool's output schema, which a client insists on getting whole.
    Structured(Value),
    /// With the message for the client.
    NoSuchTool(String),
}
