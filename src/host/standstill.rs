//! Waiting for other branches, and noticing when they all wait for each other.

use std::pin::pin;
use std::time::Duration;

use super::attempt::{Attempt, Waiting};
use crate::data::error::Result;

const LOOK_AGAIN: Duration = Duration::from_millis(2);
const LOOKS_AT_A_STANDSTILL: u32 = 200;

#[derive(Default)]
pub(super) struct Standstill {
    position: u32,
    looks: u32,
}

impl Standstill {
    /// Lets other branches run for a moment. True if none has moved for many such moments.
    pub async fn is_reached(&mut self, attempt: &Attempt) -> Result<bool> {
        attempt.may_start()?;
        let pause = pin!(tokio::time::sleep(LOOK_AGAIN));
        attempt.wait(Waiting::Idle, pause).await?;
        let progress = attempt.progress.lock();
        let moving = progress.in_flight > 0 || progress.position != self.position;
        self.position = progress.position;
        self.looks = if moving { 0 } else { self.looks + 1 };
        Ok(self.looks > LOOKS_AT_A_STANDSTILL)
    }
}
