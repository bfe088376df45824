//! What the benchmark of `mcp-run up` needs around it: a sender, mocks, and the least server that
//! acknowledges as safely.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use aws_lc_rs::hmac;
use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::Parser;
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The bytes behind the `SECRET` of run.py.
const KEY: &[u8] = b"the benchmark's key";
const CONNECTIONS: usize = 64;
const BODY_BYTES: usize = 1024;

#[derive(Parser)]
enum Part {
    /// Checks each delivery's signature, and answers once SQLite has it on disk. It prints its address
    Bare { database: PathBuf },
    /// Serves a model and a write that answer at once, and `/count`. It prints its address
    Mocks,
    /// Sends signed deliveries to /hooks/hook, and prints how many seconds that took
    Send {
        address: String,
        first: usize,
        count: usize,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Part::parse() {
        Part::Bare { database } => serve(bare(database)?).await,
        Part::Mocks => serve(mocks()).await,
        Part::Send {
            address,
            first,
            count,
        } => send(address, first, count).await,
    }
}

async fn serve(router: Router) -> Result<()> {
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", socket.local_addr()?);
    let socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(socket, router).await?)
}

/// As Standard Webhooks has it.
fn signature(key: &hmac::Key, id: &str, time: &str, body: &[u8]) -> String {
    let signed = [format!("{id}.{time}.").as_bytes(), body].concat();
    format!("v1,{}", STANDARD.encode(hmac::sign(key, &signed)))
}

/// All the deliveries that wait share one commit, and one fsync.
fn bare(database: PathBuf) -> Result<Router> {
    let mut connection = rusqlite::Connection::open(database)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         CREATE TABLE events (id TEXT NOT NULL UNIQUE, body BLOB NOT NULL)",
    )?;
    let (queue, queued) = mpsc::channel::<(String, Bytes, oneshot::Sender<()>)>();
    std::thread::spawn(move || -> Result<()> {
        while let Ok(first) = queued.recv() {
            let deliveries = Vec::from_iter([first].into_iter().chain(queued.try_iter()));
            let transaction = connection.transaction()?;
            for (id, body, _) in &deliveries {
                let mut insert =
                    transaction.prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?)")?;
                insert.execute((id, &body[..]))?;
            }
            transaction.commit()?;
            for (_, _, stored) in deliveries {
                let _ = stored.send(());
            }
        }
        Ok(())
    });
    let key = hmac::Key::new(hmac::HMAC_SHA256, KEY);
    let receive = move |headers: HeaderMap, body: Bytes| async move {
        let [id, time, offered] =
            ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| {
                headers
                    .get(name)
                    .and_then(|it| it.to_str().ok())
                    .unwrap_or_default()
            });
        if signature(&key, id, time, &body) != offered {
            return StatusCode::UNAUTHORIZED;
        }
        let (stored, is_stored) = oneshot::channel();
        let _ = queue.send((id.to_owned(), body, stored));
        is_stored
            .await
            .map_or(StatusCode::SERVICE_UNAVAILABLE, |()| StatusCode::OK)
    };
    Ok(Router::new().route("/hooks/hook", post(receive)))
}

fn mocks() -> Router {
    let model = async |request: String| {
        let (message, usage) = (
            json!({ "role": "assistant", "content": "bug" }),
            json!({ "prompt_tokens": 250, "completion_tokens": 1 }),
        );
        let reply = |field: &str| json!({ "choices": [{ "index": 0, field: message, "finish_reason": "stop" }], "usage": usage });
        match request.contains(r#""stream":true"#) {
            true => (
                [("content-type", "text/event-stream")],
                format!("data: {}\n\ndata: [DONE]\n\n", reply("delta")),
            ),
            false => (
                [("content-type", "application/json")],
                reply("message").to_string(),
            ),
        }
    };
    let writes = Arc::new(Mutex::new((0_usize, HashSet::new())));
    let counted = Arc::clone(&writes);
    let write = move |body: String| async move {
        let (count, different) = &mut *writes.lock();
        *count += 1;
        different.insert(body);
        "ok"
    };
    let count = move || async move {
        let (count, different) = std::mem::take(&mut *counted.lock());
        json!([count, different.len()]).to_string()
    };
    Router::new()
        .route("/v1/chat/completions", post(model))
        .route("/write", post(write))
        .route("/count", get(count))
}

/// Every request is made and signed before the clock starts.
async fn send(address: String, first: usize, count: usize) -> Result<()> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, KEY);
    let time = SystemTime::now()
        .duration_since(UNIX_EPOCH)?
        .as_secs()
        .to_string();
    let mut requests = Vec::new();
    for number in first..first + count {
        let text = String::from_iter(std::iter::repeat_with(fastrand::alphabetic).take(BODY_BYTES));
        let (id, body) = (
            format!("msg_{:032x}", fastrand::u128(..)),
            json!({ "n": number, "text": text }).to_string(),
        );
        let mut request = Vec::new();
        write!(
            request,
            "POST /hooks/hook HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\nwebhook-id: {id}\r\n\
             webhook-timestamp: {time}\r\nwebhook-signature: {}\r\ncontent-length: {}\r\n\r\n{body}",
            signature(&key, &id, &time, body.as_bytes()),
            body.len()
        )?;
        requests.push(request);
    }
    let (requests, began) = (Mutex::new(requests), Instant::now());
    let next = || requests.lock().pop();
    let connection = async |_| {
        let mut stream = BufReader::new(TcpStream::connect(&address).await?);
        while let Some(request) = next() {
            stream.write_all(&request).await?;
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                ensure!(stream.read_line(&mut head).await? > 0, "the server hung up");
            }
            ensure!(head.starts_with("HTTP/1.1 200"), "a delivery got {head}");
        }
        Ok(())
    };
    futures::future::try_join_all((0..CONNECTIONS).map(connection)).await?;
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}
