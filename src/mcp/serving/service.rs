//! The two ends of the channel between the protocol and the runs.

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::call::Running;
use super::questions::Waiting;
use super::request::{Offer, Request};

/// The largest message that a client may send.
pub const MAX_MESSAGE: usize = 16 << 20;

/// The protocol's end of the channel.
#[derive(Clone)]
pub struct Service {
    pub(super) requests: mpsc::UnboundedSender<Request>,
    /// As of the last change that was announced.
    pub(super) offers: watch::Receiver<Vec<Offer>>,
    pub(super) list_may_change: bool,
    /// Cancelled when no more requests can come.
    pub(super) closing: CancellationToken,
    pub(super) waiting: Waiting<Running>,
}

/// The tools' end of the channel.
pub struct Requests {
    requests: mpsc::UnboundedReceiver<Request>,
    offers: watch::Sender<Vec<Offer>>,
}

pub fn channel(offers: Vec<Offer>, list_may_change: bool) -> (Service, Requests) {
    let (sender, requests) = mpsc::unbounded_channel();
    let (offers, offered) = watch::channel(offers);
    let service = Service {
        requests: sender,
        offers: offered,
        list_may_change,
        closing: CancellationToken::new(),
        waiting: Waiting::new(),
    };
    (service, Requests { requests, offers })
}

impl Requests {
    /// `None` once the service is gone.
    pub async fn next(&mut self) -> Option<Request> {
        self.requests.recv().await
    }

    /// Tells every client that listens to list the tools again.
    pub fn announce_change(&self, offers: Vec<Offer>) {
        self.offers.send_replace(offers);
    }
}
