//! Reads an answer's body in bounded time, and says what cut it short.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;

use super::limits::Observer;
use super::reply::{Assembly, Decoder, Reader};
use crate::data::error::{Error, Kind, Result};
use crate::system::awake::{step, timeout};

/// Keep-alives alone hold a request open for this many time-outs.
const KEEP_ALIVE_TIMEOUTS: u32 = 10;
const TICKS_A_TIMEOUT: u32 = 4;
/// How long to wait for the usage that follows a whole answer.
const USAGE_WAIT: Duration = Duration::from_secs(10);
/// How long to wait for the end of the body, without which its connection cannot be used again.
const END_WAIT: Duration = Duration::from_millis(500);

pub type Answer = reqwest::Response;

pub fn cannot_connect(cause: impl Into<anyhow::Error>) -> Error {
    let cause = cause.into().root_cause().to_string();
    let mut error = Error::new(Kind::Connection, format!("cannot connect: {cause}"));
    let is_transient = !cause.contains("certificate");
    error.transient = is_transient;
    error.with_hint(match is_transient {
        true => "check the base URL, and that the model's server is running",
        false => "if its certificate is from a private CA, name that CA's file in SSL_CERT_FILE",
    })
}

pub fn connection_lost(cause: impl Into<anyhow::Error>) -> Error {
    let message = format!("the connection was lost: {}", cause.into().root_cause());
    Error::new(Kind::Connection, message).mark_transient()
}

pub fn silent(limit: Duration) -> Error {
    let message = format!("nothing came for {} s", limit.as_secs_f64());
    let error = Error::new(Kind::Timeout, message).mark_transient();
    error.with_hint("if the model is just slow, raise `timeout` in its block of mcp.json")
}

/// The next of the body's bytes, or `None` at its end.
pub async fn chunk(answer: &mut Answer) -> Result<Option<Bytes>> {
    answer.chunk().await.map_err(connection_lost)
}

pub async fn next(answer: &mut Answer, patience: Duration) -> Result<Option<Bytes>> {
    let bytes = timeout(patience, chunk(answer)).await;
    bytes.unwrap_or_else(|| Err(silent(patience)))
}

/// A body that is one document, of at most `limit` bytes.
pub async fn document(mut answer: Answer, patience: Duration, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(bytes) = next(&mut answer, patience).await? {
        body.extend_from_slice(&bytes);
        if body.len() > limit {
            let message = format!("the answer is larger than {} MiB", limit >> 20);
            return Err(Error::new(Kind::Limit, message));
        }
    }
    Ok(body)
}

pub async fn read(
    mut answer: Answer,
    patience: Duration,
    reader: Box<dyn Reader>,
    into: &mut Assembly<'_>,
    observer: &dyn Observer,
) -> Result<()> {
    let mut decoder = Decoder::new(reader);
    // One timer for the whole reply, since setting one for each token costs more than reading it.
    let mut tick = pin!(step(patience / TICKS_A_TIMEOUT));
    // How long ago the last bytes and the last event came. `None` means since the last tick.
    let (mut silent_for, mut idle_for) = (None, None);
    while !into.has_ended() {
        let bytes = tokio::select! {
            biased;
            bytes = chunk(&mut answer) => bytes,
            passed = &mut tick => {
                tick.set(step(patience / TICKS_A_TIMEOUT));
                let longest_idle = match into.is_whole() {
                    true => USAGE_WAIT,
                    false => patience * KEEP_ALIVE_TIMEOUTS,
                };
                let mut waits = [(&mut silent_for, patience), (&mut idle_for, longest_idle)].into_iter();
                let overdue = waits.find_map(|(wait, limit)| {
                    *wait = Some(wait.map_or(Duration::ZERO, |wait| wait + passed));
                    (*wait >= Some(limit)).then_some(limit)
                });
                let Some(limit) = overdue else { continue };
                Err(silent(limit))
            }
        };
        match bytes {
            Ok(Some(bytes)) => {
                let had_begun = into.bytes() > 0;
                silent_for = None;
                if decoder.feed(&bytes, into)? {
                    idle_for = None;
                }
                if !had_begun && into.bytes() > 0 {
                    observer.began();
                }
            }
            Ok(None) => return decoder.end(into),
            Err(_) if into.is_whole() => return Ok(()),
            Err(error) => return Err(error),
        }
    }
    let rest = async { while let Ok(Some(_)) = chunk(&mut answer).await {} };
    let _ = timeout(END_WAIT, rest).await;
    Ok(())
}
