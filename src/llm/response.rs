//! Reads an answer's body in bounded time, and says what cut it short.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::limits::Observer;
use super::reply::{Assembly, Decoder, Reader};
use crate::data::error::{Error, Kind, Result};
use crate::system::awake::{LATE, STEP, timeout};

/// Keep-alives alone hold a request open for this many time-outs.
const KEEP_ALIVE_TIMEOUTS: u32 = 10;
/// How long, and up to what size, tokens are collected before they are read.
const LINGER: Duration = Duration::from_millis(250);
const MOST_GATHERED: usize = 16 << 10;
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

/// What has come of a body in one wait.
struct Gathered {
    answer: Answer,
    bytes: Vec<u8>,
    /// Whether the body ended or broke off after those.
    end: Option<Result<()>>,
    waited: Duration,
}

/// Waits at most `patience` for bytes, and then `linger` for more, unless the body ends first.
async fn gather(mut answer: Answer, patience: Duration, linger: Duration) -> Gathered {
    let (mut bytes, began) = (Vec::new(), Instant::now());
    let mut timer = pin!(sleep(patience));
    let end = loop {
        let more = tokio::select! {
            biased;
            more = chunk(&mut answer) => more,
            () = &mut timer => break None,
        };
        let Ok(Some(more)) = more else {
            break Some(more.map(drop));
        };
        let is_first = bytes.is_empty();
        bytes.extend_from_slice(&more);
        if linger.is_zero() || bytes.len() >= MOST_GATHERED {
            break None;
        } else if is_first {
            timer.as_mut().reset(Instant::now() + linger);
        }
    };
    // A wait that took longer than it could was spent suspended.
    let waited = Some(began.elapsed()).filter(|waited| *waited < patience + linger + LATE);
    Gathered {
        answer,
        bytes,
        end,
        waited: waited.unwrap_or_default(),
    }
}

/// `is_watched`: somebody sees each token. Otherwise a small task collects them, since waking the
/// whole run for each costs more than reading it.
pub async fn read(
    mut answer: Answer,
    patience: Duration,
    reader: Box<dyn Reader>,
    into: &mut Assembly<'_>,
    is_watched: bool,
    observer: &dyn Observer,
) -> Result<()> {
    let mut decoder = Decoder::new(reader);
    // The time since the last bytes, and since the last event.
    let (mut silent_for, mut idle_for) = (Duration::ZERO, Duration::ZERO);
    while !into.has_ended() {
        let step = (patience - silent_for).min(STEP);
        let gathered = match is_watched {
            true => gather(answer, step, Duration::ZERO).await,
            false => AbortOnDropHandle::new(tokio::spawn(gather(answer, step, LINGER)))
                .await
                .map_err(connection_lost)?,
        };
        answer = gathered.answer;
        let had_begun = into.bytes() > 0;
        let has_event = decoder.feed(&gathered.bytes, into)?;
        if !had_begun && into.bytes() > 0 {
            observer.began();
        }
        silent_for = if gathered.bytes.is_empty() {
            silent_for + gathered.waited
        } else {
            Duration::ZERO
        };
        idle_for = if has_event {
            Duration::ZERO
        } else {
            idle_for + gathered.waited
        };
        let longest_idle = if into.is_whole() {
            USAGE_WAIT
        } else {
            patience * KEEP_ALIVE_TIMEOUTS
        };
        let error = match gathered.end {
            Some(Ok(())) => return decoder.end(into),
            Some(Err(error)) => error,
            None if silent_for >= patience => silent(patience),
            None if idle_for >= longest_idle => silent(longest_idle),
            None => continue,
        };
        return if into.is_whole() || into.has_ended() {
            Ok(())
        } else {
            Err(error)
        };
    }
    let rest = async { while let Ok(Some(_)) = chunk(&mut answer).await {} };
    let _ = timeout(END_WAIT, rest).await;
    Ok(())
}
