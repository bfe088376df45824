//! A model that behaves as a hosted one does: it takes its time, streams a token at a time, and has limits.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::AsyncReadExt;

use crate::limits::{self, Limits};
use crate::{tls, walk};

/// Not the 4 that clients guess with.
const BYTES_A_TOKEN: f64 = 3.0;

#[derive(clap::Args)]
pub struct Options {
    /// The time until an answer's headers
    #[arg(long, default_value_t = 0)]
    delay_ms: u64,
    /// The mean time between two events
    #[arg(long, default_value_t = 0)]
    gap_ms: u64,
    /// How many streams a connection may have
    #[arg(long, default_value_t = 100)]
    streams: u32,
    /// The walk from this number is always refused with a 429
    #[arg(long)]
    refused_start: Option<u64>,
    /// The walk from this number waits ten seconds for its headers
    #[arg(long)]
    slow_start: Option<u64>,
    /// Refuse all requests for this many seconds, from two seconds after the first
    #[arg(long, default_value_t = 0.0)]
    storm_seconds: f64,
    #[command(flatten)]
    limits: limits::Options,
}

#[derive(Default, Serialize)]
struct Counts {
    requests: u64,
    refused: u64,
    request_bytes: usize,
    #[serde(skip)]
    open: u64,
    most_at_once: u64,
    /// From the first request to the last one that was accepted.
    busy_seconds: f64,
    share_used: f64,
    model_cpu_seconds: f64,
}

struct Model {
    options: Options,
    limits: Mutex<Limits>,
    counts: Mutex<Counts>,
    first_request: std::sync::OnceLock<Instant>,
}

/// A reply that is under way.
struct Open(Arc<Model>, f64);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.counts.lock().open -= 1;
        self.0.limits.lock().reply_ended(self.1);
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn serve(options: Options) -> anyhow::Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let (listener, acceptor, streams) = (socket.listen(65_535)?, tls::acceptor()?, options.streams);
    let model = Arc::new(Model {
        limits: Mutex::new(Limits::new(&options.limits)),
        options,
        counts: Mutex::default(),
        first_request: Default::default(),
    });
    let routes = Router::new()
        .route("/v1/chat/completions", post(answer))
        .route("/v1/responses", post(answer))
        .layer(DefaultBodyLimit::disable())
        .with_state(Arc::clone(&model));
    println!("https://{}/v1", listener.local_addr()?);
    let mut stdin = tokio::io::stdin();
    tokio::select! {
        served = tls::serve(listener, acceptor, routes, streams) => served?,
        _ = stdin.read_u8() => {}
    }
    let (mut counts, used) = (model.counts.lock(), getrusage(UsageWho::RUSAGE_SELF)?);
    counts.model_cpu_seconds =
        (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6;
    counts.share_used = model.limits.lock().share_used;
    println!("{}", serde_json::to_string(&*counts)?);
    Ok(())
}

async fn answer(State(model): State<Arc<Model>>, uri: Uri, body: Bytes) -> Response {
    let Some(step) = walk::Step::read(&body) else {
        return (StatusCode::BAD_REQUEST, "not a streamed step of a walk").into_response();
    };
    // The limits count a reply as longer than the walk's are, and no two alike.
    let (input, output) = (
        body.len() as f64 / BYTES_A_TOKEN,
        (50 + step.start * 7919 % 400) as f64,
    );
    let (admitted, headers) = model.admit(step.start, input, output);
    if let Err(wait) = admitted {
        model.counts.lock().refused += 1;
        let refusal = r#"{"error":{"message":"Rate limit reached.","type":"requests","code":"rate_limit_exceeded"}}"#;
        let more = [
            (RETRY_AFTER, wait.ceil().to_string()),
            (CONTENT_TYPE, "application/json".into()),
        ];
        return (StatusCode::TOO_MANY_REQUESTS, headers, more, refusal).into_response();
    }
    let serial = model.count(body.len());
    let events = match uri.path().ends_with("responses") {
        true => step.as_response(serial, input as u64),
        false => step.as_chunks(serial, input as u64),
    };
    drop(body);
    let Options {
        delay_ms,
        gap_ms,
        slow_start,
        ..
    } = model.options;
    let open = Open(model, output);
    pause(if slow_start == Some(step.start) {
        10_000
    } else {
        delay_ms
    })
    .await;
    let events = futures::stream::unfold(
        (events.into_iter().enumerate(), open),
        move |(mut events, open)| async move {
            let (index, event) = events.next()?;
            // Uneven, or streams that began together would share their packets.
            pause(if index == 0 {
                0
            } else {
                fastrand::u64(gap_ms / 2..=gap_ms * 3 / 2)
            })
            .await;
            Some((Ok::<_, Infallible>(event), (events, open)))
        },
    );
    (
        headers,
        [(CONTENT_TYPE, "text/event-stream")],
        Body::from_stream(events),
    )
        .into_response()
}

async fn pause(milliseconds: u64) {
    if milliseconds > 0 {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
    }
}

impl Model {
    fn seconds(&self) -> f64 {
        self.first_request
            .get_or_init(Instant::now)
            .elapsed()
            .as_secs_f64()
    }

    fn admit(
        &self,
        start: u64,
        input: f64,
        output: f64,
    ) -> (Result<(), f64>, axum::http::HeaderMap) {
        let is_stormy = (2.0..2.0 + self.options.storm_seconds).contains(&self.seconds());
        let mut limits = self.limits.lock();
        let admitted = match is_stormy || self.options.refused_start == Some(start) {
            true => Err(1.0),
            false => limits.admit(input, output),
        };
        (admitted, limits.headers())
    }

    /// Gives the request's number.
    fn count(&self, bytes: usize) -> u64 {
        let mut counts = self.counts.lock();
        (counts.requests, counts.open) = (counts.requests + 1, counts.open + 1);
        counts.request_bytes += bytes;
        counts.most_at_once = counts.most_at_once.max(counts.open);
        counts.busy_seconds = self.seconds();
        counts.requests
    }
}
