//! The time, chance, and sleeping.

use std::time::Duration;

use crate::data::effect::{Effect, timestamp};
use crate::data::error::Result;
use crate::host::attempt::Waiting;
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform;

/// Seconds since the Unix epoch.
pub async fn now(branch: &Branch) -> Result<f64> {
    let read = |_| async { Ok(timestamp() as f64 / 1000.0) };
    perform(branch, Operation::new(Effect::Now), read).await
}

pub async fn sleep(branch: &Branch, duration: Duration) -> Result<()> {
    let (attempt, seconds) = (&branch.attempt, duration.as_secs_f64());
    let sleep = |_| attempt.wait(Waiting::Idle, Box::pin(tokio::time::sleep(duration)));
    perform(branch, Operation::new(Effect::Sleep { seconds }), sleep).await
}

pub async fn uuid(branch: &Branch) -> Result<String> {
    let make = |_| async { Ok(uuid::Uuid::new_v4().to_string()) };
    perform(branch, Operation::new(Effect::Uuid), make).await
}

pub async fn random(branch: &Branch) -> Result<f64> {
    let make = |_| async { Ok(fastrand::f64()) };
    perform(branch, Operation::new(Effect::Random), make).await
}
