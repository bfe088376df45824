//! Waiting for another process: the wait is announced, and a signal or `--max-time` ends it.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::signal;
use super::warning::warn;
use crate::data::error::{Error, Kind, Result};

/// A shorter wait is not announced, and is seen through even by a command that is stopping.
const BRIEF: Duration = Duration::from_secs(2);
/// How long to sleep between two checks.
pub const POLL: Duration = Duration::from_millis(5);

static DEADLINE: OnceLock<Instant> = OnceLock::new();
static ANNOUNCED: Mutex<Vec<&str>> = Mutex::new(Vec::new());

/// Ends every long wait once `max_time` has passed.
pub fn limit_to(max_time: Option<Duration>) {
    if let Some(deadline) = max_time.and_then(|time| Instant::now().checked_add(time)) {
        DEADLINE.get_or_init(|| deadline);
    }
}

pub struct Wait {
    /// Follows the words "waiting for".
    what: &'static str,
    began: Instant,
}

impl Wait {
    pub fn new(what: &'static str) -> Self {
        let began = Instant::now();
        Self { what, began }
    }

    pub fn is_long(&self) -> bool {
        self.began.elapsed() >= BRIEF
    }

    /// Call this again and again while waiting. It fails when it is time to give up.
    pub fn check(&self) -> Result<()> {
        let what = self.what;
        if !self.is_long() {
            return Ok(());
        }
        if signal::exit_code().is_some() {
            let message = format!("interrupted while waiting for {what}");
            return Err(Error::new(Kind::Interrupted, message));
        }
        if DEADLINE.get().is_some_and(|end| Instant::now() >= *end) {
            let message = format!("--max-time ran out while waiting for {what}");
            return Err(Error::new(Kind::Halted, message));
        }
        let mut announced = ANNOUNCED.lock();
        if !announced.contains(&what) {
            announced.push(what);
            drop(announced);
            warn(&format!("waiting for {what}"));
        }
        Ok(())
    }
}
