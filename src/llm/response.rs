//! Reads an answer's body in bounded time, and says what cut it short.

use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::time::{Sleep, sleep, timeout};

use super::reply::{Assembly, Decoder};
use crate::data::error::{Error, Kind, Result};

/// Keep-alives alone hold a request open for this many time-outs.
const KEEP_ALIVE_TIMEOUTS: u32 = 10;
/// How long to wait for the usage that follows a whole answer.
const USAGE_WAIT: Duration = Duration::from_secs(10);
/// How long to wait for the end of the body, without which its connection cannot be used again.
const END_WAIT: Duration = Duration::from_millis(500);

pub type Answer = reqwest::Response;

pub fn cannot_connect(cause: impl Into<anyhow::Error>) -> Error {
    let cause = cause.into().root_cause().to_string();
    let mut error = Error::new(Kind::Connection, format!("cannot connect: {cause}"));
    error.transient = !cause.contains("certificate");
    error.with_hint("check the base URL, and that the model's server is running")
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

/// Putting one `alarm` back costs less than setting a new one for each token.
async fn next(
    answer: &mut Answer,
    patience: Duration,
    mut alarm: Pin<&mut Sleep>,
) -> Result<Option<Bytes>> {
    let silence = async {
        alarm.as_mut().reset(tokio::time::Instant::now() + patience);
        alarm.await;
    };
    tokio::select! {
        biased;
        bytes = chunk(answer) => bytes,
        () = silence => Err(silent(patience)),
    }
}

pub async fn read(mut answer: Answer, patience: Duration, into: &mut Assembly<'_>) -> Result<()> {
    let mut decoder = Decoder::default();
    let mut idle_since = None;
    let mut alarm = pin!(sleep(patience));
    while !into.has_ended() {
        let limit = match into.is_whole() {
            true => USAGE_WAIT,
            false => patience * KEEP_ALIVE_TIMEOUTS,
        };
        let bytes = match idle_since.is_some_and(|since: Instant| since.elapsed() > limit) {
            true => Err(silent(limit)),
            false => next(&mut answer, patience.min(limit), alarm.as_mut()).await,
        };
        match bytes {
            Ok(Some(bytes)) => match decoder.feed(&bytes, into)? {
                true => idle_since = None,
                false => idle_since = idle_since.or_else(|| Some(Instant::now())),
            },
            Ok(None) => return decoder.end(into),
            Err(_) if into.is_whole() => return Ok(()),
            Err(error) => return Err(error),
        }
    }
    let rest = async { while let Ok(Some(_)) = chunk(&mut answer).await {} };
    let _ = timeout(END_WAIT, rest).await;
    Ok(())
}
