//! Serving one client on stdin and stdout.

use std::io;

use bytes::Bytes;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_util::io::StreamReader;

use super::handler::Handler;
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
    let input = stdin().chain(StreamReader::new(end));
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
