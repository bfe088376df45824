//! Takes one delivery: checks it, stores it, and only then answers 200.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::{StatusCode, header};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, mpsc, oneshot};

use super::sender::{self, Delivery, Verifier};
use super::trigger::Webhook;
use crate::data::effect::timestamp;
use crate::data::error::{Error, Kind, Result};
use crate::data::secret;
use crate::data::ui::Event;
use crate::host::Host;
use crate::store::batches::triggers::{Intake, NewEvent};
use crate::store::{JobId, RunInputs};

const MAX_BYTES: usize = 5 << 20;
const TIME_FOR_BODY: Duration = Duration::from_secs(10);
const MINUTE: Duration = Duration::from_secs(60);
/// A permit for each byte that has arrived and is not stored yet, of all deliveries together.
static MEMORY: Semaphore = Semaphore::const_new(64 << 20);

pub struct Hook {
    name: String,
    job: JobId,
    host: Arc<Host>,
    verifier: Verifier,
    max_waiting: u32,
    max_per_minute: u32,
    /// When the current minute began, and how many genuine deliveries it has had.
    minute: Mutex<(Instant, u32)>,
    /// Told of each event that is stored.
    arrivals: Arc<Notify>,
    /// It is made on the server's thread, by the first delivery.
    queue: OnceLock<mpsc::UnboundedSender<Queued>>,
}

/// An event, and where to say what came of it.
type Queued = (NewEvent, oneshot::Sender<Result<Intake>>);

/// The status, and the reason that the sender and the log get.
type Refusal = (StatusCode, String);

impl Hook {
    /// Fails if its secret is missing.
    pub fn new(
        name: &str,
        job: JobId,
        webhook: &Webhook,
        host: &Arc<Host>,
        arrivals: &Arc<Notify>,
    ) -> Result<Self> {
        let variable = &webhook.variable;
        let fault = |what: &str| {
            Error::new(Kind::Config, format!("{name} needs its webhook's secret, and {variable} {what}"))
                .with_hint("set it in the environment or in .env to the secret that the sender has, and start `up` again")
        };
        let value = host.grants.project.variable(variable).unwrap_or_default();
        let value = value.trim();
        if value.is_empty() {
            return Err(fault("is not set"));
        }
        secret::register(variable, value);
        Ok(Self {
            name: name.to_owned(),
            job,
            host: Arc::clone(host),
            verifier: Verifier::new(webhook.sender, value)
                .ok_or_else(|| fault("is not whsec_ and base64"))?,
            max_waiting: webhook.max_waiting,
            max_per_minute: webhook.max_per_minute,
            minute: Mutex::new((Instant::now(), 0)),
            arrivals: Arc::clone(arrivals),
            queue: OnceLock::new(),
        })
    }

    pub async fn receive(&self, request: Request) -> Response {
        let (status, why) = match self.take(request).await {
            Ok(response) => return response,
            Err(refusal) => refusal,
        };
        self.warn(&format!("refused a delivery, since {why}"));
        let is_for_now = matches!(status.as_u16(), 429 | 503);
        let retry = is_for_now.then_some([(header::RETRY_AFTER, "60")]);
        (status, retry, format!("Not stored, since {why}.\n")).into_response()
    }

    async fn take(&self, request: Request) -> Result<Response, Refusal> {
        let (request, body) = request.into_parts();
        let (headers, verifier) = (&request.headers, &self.verifier);
        if let Some(answer) = verifier.answer_challenge(headers) {
            return Ok([("webhook-challenge-response", answer)].into_response());
        }
        let claim = verifier.read_claim(headers, timestamp() / 1000);
        let claim = claim.map_err(|why| (StatusCode::UNAUTHORIZED, why))?;
        let body = tokio::time::timeout(TIME_FOR_BODY, read(body)).await;
        let (body, _memory) = body.map_err(|_| refusal(408, "its body took over 10 seconds"))??;
        if !verifier.is_genuine(&claim, &body) {
            return Err(refusal(401, "its signature does not fit the secret"));
        }
        let text = str::from_utf8(&body).map_err(|_| refusal(415, "its body is not UTF-8 text"))?;
        let keys = match verifier.identify(&claim, text) {
            Delivery::Event(keys) => keys,
            Delivery::Challenge(challenge) => return Ok(challenge.into_response()),
        };
        self.count_delivery()?;
        let input = sender::input(headers, text);
        let event = NewEvent::new(
            keys,
            &RunInputs {
                input,
                ..RunInputs::default()
            },
        );
        drop(body);
        let (reply, stored) = oneshot::channel();
        // If the queue is gone, so is `reply`.
        drop(
            self.queue
                .get_or_init(|| self.start_storing())
                .send((event, reply)),
        );
        let max_waiting = self.max_waiting;
        let outcome = match stored.await.unwrap_or_else(|_| Err(Error::interrupted())) {
            Ok(Intake::Stored) => "stored",
            Ok(Intake::Repeat) => "repeat",
            Ok(Intake::Full) => {
                return Err(refusal(
                    503,
                    &format!("{max_waiting} events are not finished, which is its `max_waiting`"),
                ));
            }
            Err(error) => {
                self.warn(&error.message);
                return Err(refusal(503, "the journal cannot be written"));
            }
        };
        // Slack would show a body to whoever typed a command.
        Ok([("mcp-run-event", outcome)].into_response())
    }

    /// The events that arrive during one commit share the next. It goes on if their senders hang up.
    fn start_storing(&self) -> mpsc::UnboundedSender<Queued> {
        let (queue, mut queued) = mpsc::unbounded_channel::<Queued>();
        let (store, arrivals) = (self.host.store.clone(), Arc::clone(&self.arrivals));
        let (job, max_waiting) = (self.job, self.max_waiting);
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            while queued.recv_many(&mut waiting, usize::MAX).await > 0 {
                let (events, replies): (_, Vec<_>) = waiting.drain(..).unzip();
                let intakes = store.add_events(job, events, max_waiting).await;
                arrivals.notify_one();
                for (index, reply) in replies.into_iter().enumerate() {
                    drop(reply.send(intakes.as_ref().map(|all| all[index]).map_err(Error::clone)));
                }
            }
        });
        queue
    }

    /// Only genuine deliveries count, so that a stranger cannot use the limit up.
    fn count_delivery(&self) -> Result<(), Refusal> {
        let (began, count) = &mut *self.minute.lock();
        if began.elapsed() >= MINUTE {
            (*began, *count) = (Instant::now(), 0);
        }
        if *count == self.max_per_minute {
            return Err(refusal(
                429,
                &format!("{count} came in a minute, which is its `max_per_minute`"),
            ));
        }
        *count += 1;
        Ok(())
    }

    fn warn(&self, warning: &str) {
        self.host
            .ui
            .show(Event::Warning(&format!("{}: {warning}", self.name)));
    }
}

fn refusal(status: u16, why: &str) -> Refusal {
    (
        StatusCode::from_u16(status).unwrap_or_default(),
        why.to_owned(),
    )
}

/// Memory is taken as bytes arrive, so a length that is only announced holds none.
async fn read(body: Body) -> Result<(Vec<u8>, Option<SemaphorePermit<'static>>), Refusal> {
    let too_large = || refusal(413, "its body is over the limit of 5 MiB");
    if body.size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes, mut memory) =
        (body.into_data_stream(), Vec::new(), None::<SemaphorePermit>);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| refusal(400, "its body was cut short"))?;
        if bytes.len() + chunk.len() > MAX_BYTES {
            return Err(too_large());
        }
        let more = MEMORY.try_acquire_many(chunk.len() as u32);
        let more = more.map_err(|_| refusal(503, "too many large bodies are arriving at once"))?;
        match &mut memory {
            Some(held) => held.merge(more),
            None => memory = Some(more),
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok((bytes, memory))
}
