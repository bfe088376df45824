//! Whether a request was sent, which decides whether it may be sent again.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions};

use crate::data::error::Error;

/// Travels with a request, so that its sender learns whether the server may have acted on it.
#[derive(Clone, Default)]
pub struct Ticket(Arc<Shared>);

#[derive(Default)]
struct Shared {
    delivery: Mutex<Delivery>,
    held: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub enum Delivery {
    /// Not sent, or only a part of it.
    #[default]
    Unsent,
    /// Its sender gave up, so it must not be sent any more.
    Withdrawn,
    Sent,
    /// The error says whether the server may have acted on it.
    Failed(Error),
}

impl Ticket {
    pub(super) fn of(message: &ClientJsonRpcMessage) -> Option<Self> {
        match message {
            ClientJsonRpcMessage::Request(sent) => sent.request.extensions().get().cloned(),
            _ => None,
        }
    }

    /// The request does not leave until this is dropped, so that its sender can get ready for answers.
    pub async fn hold(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.0.held.lock().await
    }

    /// Says what became of the request, and keeps it from being sent later.
    pub fn withdraw(&self) -> Delivery {
        std::mem::replace(&mut self.0.delivery.lock(), Delivery::Withdrawn)
    }
}

/// Runs `send` unless the message was withdrawn, and notes the outcome on its ticket.
pub(super) async fn deliver<T>(
    ticket: Option<Ticket>,
    send: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let Some(ticket) = ticket else {
        return send.await;
    };
    drop(ticket.hold().await);
    let delivery = &ticket.0.delivery;
    match &mut *delivery.lock() {
        Delivery::Withdrawn => return Err(Error::interrupted()),
        delivery => *delivery = Delivery::Sent,
    }
    send.await
        .inspect_err(|error| *delivery.lock() = Delivery::Failed(error.clone()))
}
