//! A Hugging Face hub on loopback that holds one model, and fails as it is told to.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures::StreamExt;
use serde_json::json;
use tokio::runtime::Runtime;
use tokio::sync::Notify;

use super::tiny::{Files, WEIGHTS};

pub const MODEL: &str = "test/tiny";
pub const COMMIT: &str = "c0ffee";
/// The hub answers this token with a 401.
pub const EXPIRED: &str = "hf_expired_token";

/// What happens to one request for the weights.
#[derive(Clone, Copy)]
pub enum Fault {
    Status(u16),
    /// Half of the bytes come, and then nothing until [`Hub::cut`].
    Stall,
    /// All of the file comes, whatever range was asked for.
    IgnoreRange,
    /// A 429 with this header.
    Limited(&'static str, &'static str),
    /// One bit is wrong.
    Corrupt,
}

#[derive(Default)]
struct Shared {
    files: Files,
    faults: Mutex<VecDeque<Fault>>,
    /// The name and the headers of each request for a file.
    asked: Mutex<Vec<(String, HeaderMap)>>,
    cut: Notify,
}

pub struct Hub {
    pub url: String,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

impl Hub {
    pub fn start(files: Files, faults: &[Fault]) -> Self {
        let shared = Arc::new(Shared {
            files,
            faults: Mutex::new(faults.iter().copied().collect()),
            ..Shared::default()
        });
        let routes = axum::Router::new()
            .route(&format!("/api/models/{MODEL}"), get(listing))
            .route(
                &format!("/{MODEL}/resolve/{COMMIT}/{{*name}}"),
                get(resolve),
            )
            .route("/files/{*name}", get(file))
            .with_state(shared.clone());
        let runtime = Runtime::new().unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0");
        let listener = runtime.block_on(listener).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self {
            url,
            shared,
            _runtime: runtime,
        }
    }

    /// Drops the connection of a stalled download.
    pub fn cut(&self) {
        self.shared.cut.notify_one();
    }

    /// The value of `header` in each request for the weights.
    pub fn asked_for_weights(&self, header: &str) -> Vec<Option<String>> {
        let asked = self.shared.asked.lock().unwrap();
        let weights = asked.iter().filter(|(name, _)| name == WEIGHTS);
        weights.map(|(_, headers)| text(headers, header)).collect()
    }
}

fn text(headers: &HeaderMap, name: &str) -> Option<String> {
    Some(headers.get(name)?.to_str().ok()?.to_owned())
}

async fn listing(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Response {
    if text(&headers, "authorization") == Some(format!("Bearer {EXPIRED}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let files = shared.files.keys().map(|name| json!({ "rfilename": name }));
    axum::Json(json!({ "sha": COMMIT, "siblings": Vec::from_iter(files) })).into_response()
}

/// Sends the client on to storage, with the file's checksum.
async fn resolve(State(shared): State<Arc<Shared>>, Path(name): Path<String>) -> Response {
    let bytes = &shared.files[name.as_str()];
    let hash = match name.as_str() {
        WEIGHTS => digest(&SHA256, bytes),
        _ => {
            let object = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
            digest(&SHA1_FOR_LEGACY_USE_ONLY, &object)
        }
    };
    let hash: String = hash.as_ref().iter().map(|b| format!("{b:02x}")).collect();
    let headers = [
        ("location", format!("/files/{name}")),
        ("x-linked-etag", format!("\"{hash}\"")),
    ];
    (StatusCode::FOUND, headers).into_response()
}

async fn file(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Response {
    let mut bytes = shared.files[name.as_str()].clone();
    let fault = (name == WEIGHTS).then(|| shared.faults.lock().unwrap().pop_front());
    let fault = fault.flatten();
    let range = text(&headers, "range").filter(|_| !matches!(fault, Some(Fault::IgnoreRange)));
    shared.asked.lock().unwrap().push((name, headers));

    let mut status = StatusCode::OK;
    if let Some(range) = range {
        let first = range.trim_start_matches("bytes=").trim_end_matches('-');
        let Some(rest) = bytes.get(first.parse::<usize>().unwrap()..) else {
            return StatusCode::RANGE_NOT_SATISFIABLE.into_response();
        };
        bytes = rest.to_vec();
        status = StatusCode::PARTIAL_CONTENT;
    }
    match fault {
        Some(Fault::Status(code)) => StatusCode::from_u16(code).unwrap().into_response(),
        Some(Fault::Stall) => {
            let length = [("content-length", bytes.len())];
            bytes.truncate(bytes.len() / 2);
            let end = futures::stream::once(async move {
                shared.cut.notified().await;
                Err(io::Error::other("cut"))
            });
            let body = Body::from_stream(futures::stream::iter([Ok(bytes)]).chain(end));
            (status, length, body).into_response()
        }
        Some(Fault::Limited(name, value)) => {
            (StatusCode::TOO_MANY_REQUESTS, [(name, value)]).into_response()
        }
        Some(Fault::Corrupt) => {
            *bytes.last_mut().unwrap() ^= 1;
            (status, bytes).into_response()
        }
        // Storage has an ETag that looks like a SHA-256, and is not one.
        Some(Fault::IgnoreRange) | None => {
            (status, [("etag", "ab".repeat(32))], bytes).into_response()
        }
    }
}
