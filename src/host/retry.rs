//! Which failed calls are tried again, and after how long.

use std::time::Duration;

use super::operation::Service;
use super::throttle::Gate;
use crate::data::error::{Error, Kind};

const RETRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// With these, waiting outlasts a limit that is counted by the minute, or a brief outage.
const RATE_LIMIT_RETRIES: u32 = 7;
const FIRST_RATE_LIMIT_WAIT: Duration = Duration::from_millis(750);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// One call's failures so far.
pub(super) struct Retries<'a> {
    service: Service<'a>,
    may_repeat: bool,
    gate: &'a Gate,
    failures: u32,
    /// The gate's count when this call last looked.
    successes: u64,
}

pub(super) struct Pause {
    pub duration: Duration,
    /// Every call to the service waits, and not only the one that failed.
    pub is_shared: bool,
}

impl<'a> Retries<'a> {
    pub fn new(service: Service<'a>, may_repeat: bool, gate: &'a Gate) -> Self {
        Self {
            service,
            may_repeat,
            gate,
            failures: 0,
            successes: gate.successes(),
        }
    }

    /// The pause before the next try, or `None` to give up.
    pub fn after(&mut self, error: &Error) -> Option<Pause> {
        let limited = error.kind == Kind::RateLimit || error.transient && error.status == Some(429);
        let may_retry = match self.service {
            Service::Model(_) => error.transient,
            Service::Server(_) => error.transient && limited && !error.may_have_had_effect(),
            Service::Web(_) => error.transient && (self.may_repeat || !error.may_have_had_effect()),
            Service::Machine => false,
        };
        // While other runs get through, a 429 is only a queue.
        let successes = self.gate.successes();
        let others_got_through = std::mem::replace(&mut self.successes, successes) != successes;
        if limited && others_got_through {
            self.failures = 0;
        }
        let is_overloaded = matches!(error.status, Some(502 | 503 | 529));
        let is_web = matches!(self.service, Service::Web(_));
        let (retries, first_wait) = match (limited || is_overloaded) && !is_web {
            true => (RATE_LIMIT_RETRIES, FIRST_RATE_LIMIT_WAIT),
            false => (RETRIES, FIRST_WAIT),
        };
        if !may_retry || self.failures >= retries {
            return None;
        }
        let factor = f64::from(1 << self.failures) * (0.75 + fastrand::f64() / 2.0);
        self.failures += 1;
        let duration = error.retry_after.unwrap_or(first_wait.mul_f64(factor));
        Some(Pause {
            duration: duration.min(LONGEST_WAIT),
            // An overload that only this call meets must not hold the others up.
            is_shared: limited || is_overloaded && !others_got_through,
        })
    }
}
