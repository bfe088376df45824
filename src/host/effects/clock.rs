//! The time, chance, and sleeping.

use std::time::Duration;

use crate::data::effect::{Effect, timestamp};
use crate::data::error::{Error, Kind, Result, Stop};
use crate::host::attempt::Waiting;
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform;

/// An event that sleeps for longer than this does so in the journal.
const LONGEST_IN_MEMORY: Duration = Duration::from_secs(60);

/// Seconds since the Unix epoch.
pub async fn now(branch: &Branch) -> Result<f64> {
    let read = |_| async { Ok(timestamp() as f64 / 1000.0) };
    perform(branch, Operation::new(Effect::Now), read).await
}

pub async fn sleep(branch: &Branch, duration: Duration) -> Result<()> {
    let (attempt, seconds) = (&branch.attempt, duration.as_secs_f64());
    let operation = Operation::new(Effect::Sleep { seconds });
    let alarm = attempt.alarm.as_ref();
    let Some(alarm) = alarm.filter(|_| duration > LONGEST_IN_MEMORY && can_halt(branch)) else {
        let sleep = |_| attempt.wait(Waiting::Idle, Box::pin(tokio::time::sleep(duration)));
        return perform(branch, operation, sleep).await;
    };
    // The journal gives every attempt the time at which the first one came here.
    let end = ((now(branch).await? + seconds) * 1000.0) as i64;
    let halt_until_end = |_| async {
        if timestamp() >= end {
            return Ok(());
        }
        let mut alarm = alarm.lock();
        *alarm = Some(alarm.map_or(end, |other| other.min(end)));
        let halt = Error::new(Kind::Halted, format!("it sleeps for {seconds} seconds"));
        Err(halt.with_stop(Stop::Asleep))
    };
    perform(branch, operation, halt_until_end).await
}

/// An open call, or a connection to a server that keeps state, would not outlast a halt.
fn can_halt(branch: &Branch) -> bool {
    let pool = &branch.host().pool;
    let keeps_state = |name| pool.server(name).is_ok_and(|server| server.stateful);
    !branch.is_within_call && !pool.names().into_iter().any(keeps_state)
}

pub async fn uuid(branch: &Branch) -> Result<String> {
    let make = |_| async { Ok(uuid::Uuid::new_v4().to_string()) };
    perform(branch, Operation::new(Effect::Uuid), make).await
}

pub async fn random(branch: &Branch) -> Result<f64> {
    let make = |_| async { Ok(fastrand::f64()) };
    perform(branch, Operation::new(Effect::Random), make).await
}
