//! Serving one client on stdin and stdout.

use std::io;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio_util::io::StreamReader;

use super::handler::{Handler, UNREADABLE};
use super::service::{MAX_MESSAGE, Service};
use crate::data::error::{Context, Kind, Result};

/// Serves until stdin closes. Calls that are running then get a few seconds to answer.
pub async fn serve_stdio(service: Service) -> Result<()> {
    // The library would wait out those seconds for a subscription too, so it is told of the end.
    let closing = service.closing.clone();
    let end = futures::stream::once(Box::pin(async move {
        closing.cancel();
        io::Result::Ok(Bytes::new())
    }));
    let input = StreamReader::new(Box::pin(lines()).chain(end));
    let transport = AsyncRwTransport::new_server(input, stdout()).with_max_line_length(MAX_MESSAGE);
    let failed = || "cannot serve on stdio".to_owned();
    match rmcp::serve_server(Handler::new(service), transport).await {
        Ok(running) => running
            .waiting()
            .await
            .map(drop)
            .context(Kind::Server, failed),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error).context(Kind::Server, failed),
    }
}

/// The lines of stdin. One that is too long comes in parts, and the library refuses it.
fn lines() -> impl Stream<Item = io::Result<Bytes>> {
    futures::stream::try_unfold(BufReader::new(stdin()), |mut stdin| async move {
        let mut line = Vec::new();
        let mut limited = (&mut stdin).take(MAX_MESSAGE as u64);
        let read = limited.read_until(b'\n', &mut line).await?;
        Ok((read > 0).then(|| (stand_in(&line).unwrap_or(line).into(), stdin)))
    })
}

/// The library ignores a request that it cannot parse, as when it is nested too deep, and its client
/// would wait for ever.
fn stand_in(line: &[u8]) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    struct Request {
        id: Value,
        #[serde(rename = "method")]
        _method: String,
        params: Params,
    }
    #[derive(Deserialize)]
    struct Params {
        #[serde(rename = "_meta", default)]
        meta: serde_json::Map<String, Value>,
    }
    let cause = serde_json::from_slice::<Value>(line).err()?.to_string();
    let Request { id, params, .. } = serde_json::from_slice(line).ok()?;
    let params = json!({ "_meta": params.meta, "cause": cause });
    let request = json!({ "jsonrpc": "2.0", "id": id, "method": UNREADABLE, "params": params });
    Some(format!("{request}\n").into_bytes())
}

// Tokio's own stdin and stdout hand each read and write to another thread. A pipe needs none.

fn stdin() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(unix)]
    if let Ok(pipe) = duplicate(io::stdin()).and_then(pipe::Receiver::from_owned_fd) {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdin())
}

fn stdout() -> Box<dyn AsyncWrite + Send + Unpin> {
    #[cfg(unix)]
    if let Ok(pipe) = duplicate(io::stdout()).and_then(pipe::Sender::from_owned_fd) {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdout())
}

#[cfg(unix)]
use tokio::net::unix::pipe;

#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<std::os::fd::OwnedFd> {
    stream.as_fd().try_clone_to_owned()
}
