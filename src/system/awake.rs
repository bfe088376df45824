//! Timers that count only the time in which this process was running.
//!
//! After Ctrl-Z, a frozen container or a sleeping laptop, an ordinary timer fires before the answer
//! that came meanwhile is read. These wait in short steps, and do not count a step that ends late.

use std::time::Duration;

use tokio::time::Instant;

/// The longest single step.
pub const STEP: Duration = Duration::from_secs(1);
pub const LATE: Duration = Duration::from_millis(250);

/// Sleeps for one step, or for `left` if that is less. Gives how much of that time counts.
pub async fn step(left: Duration) -> Duration {
    let step = left.min(STEP);
    let end = Instant::now() + step;
    tokio::time::sleep_until(end).await;
    match end.elapsed() < LATE {
        true => step,
        false => Duration::ZERO,
    }
}

pub async fn sleep(mut left: Duration) {
    while !left.is_zero() {
        left -= step(left).await;
    }
}

/// `None` if `work` has not ended after `limit`.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        output = work => Some(output),
        () = sleep(limit) => None,
    }
}
