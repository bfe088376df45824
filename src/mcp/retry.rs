//! Waits for a busy server while connecting or listing. The host does that for calls, for all runs at once.

use std::time::Duration;

use crate::data::error::Result;
use crate::system::backoff::{Backoff, is_busy, is_rate_limit};
use crate::system::warning::warn;

const NOTICEABLE: Duration = Duration::from_secs(3);

pub async fn while_busy<T, F: Future<Output = Result<T>>>(send: impl Fn() -> F) -> Result<T> {
    let mut backoff = Backoff::default();
    loop {
        let error = match send().await {
            Err(error) if is_busy(&error) => error,
            sent => return sent,
        };
        let Some(wait) = backoff.after(&error, is_rate_limit(&error)) else {
            return Err(error);
        };
        if wait > NOTICEABLE {
            warn(&format!("{error}; trying again in {} s", wait.as_secs()));
        }
        tokio::time::sleep(wait).await;
    }
}
