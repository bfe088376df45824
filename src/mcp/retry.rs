//! Waits out a 429 while connecting or listing. The host does that for calls, for all runs at once.

use std::time::Duration;

use crate::data::error::{Kind, Result};

const RETRIES: u32 = 3;
const DEFAULT_WAIT: Duration = Duration::from_secs(1);
/// A server that asks for longer is reported at once.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub async fn on_rate_limit<T, F: Future<Output = Result<T>>>(send: impl Fn() -> F) -> Result<T> {
    let mut retries = 0;
    loop {
        let sent = send().await;
        let limited = sent.as_ref().err().filter(|e| e.kind == Kind::RateLimit);
        match limited.map(|error| error.retry_after.unwrap_or(DEFAULT_WAIT)) {
            Some(wait) if wait <= LONGEST_WAIT && retries < RETRIES => {
                tokio::time::sleep(wait).await
            }
            _ => return sent,
        }
        retries += 1;
    }
}
