//! The two ends of the channel between the protocol and the runs.

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::call::Running;
use super::questions::Waiting;
use super::request::Request;

/// The largest message that a client may send.
pub const MAX_MESSAGE: usize = 16 << 20;

/// The protocol's end of the channel.
#[derive(Clone)]
pub struct Service {
    pub(super) requests: mpsc::UnboundedSender<Request>,
    /// `None` if the list can never change.
    pub(super) changes: Option<watch::Receiver<()>>,
    /// Cancelled when no more requests can come.
    pub(super) closing: CancellationToken,
    pub(super) waiting: Waiting<Running>,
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
        waiting: Waiting::new(),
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
