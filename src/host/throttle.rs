//! How fast requests leave: the user's pace, and a back-off that all runs share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

/// For one kind of request: those to models, or those to tools.
#[derive(Default)]
pub struct Throttle {
    pub pace: Pace,
    gates: Mutex<HashMap<String, Arc<Gate>>>,
}

impl Throttle {
    pub fn set_pace(&self, interval: Duration) {
        *self.pace.0.lock() = Some((interval, Instant::now()));
    }

    pub fn gate(&self, endpoint: &str) -> Arc<Gate> {
        let mut gates = self.gates.lock();
        let known = gates.get(endpoint).cloned();
        known.unwrap_or_else(|| Arc::clone(gates.entry(endpoint.to_owned()).or_default()))
    }
}

/// The interval, and when the next request may leave.
#[derive(Default)]
pub struct Pace(Mutex<Option<(Duration, Instant)>>);

impl Pace {
    async fn wait(&self) {
        let turn = self.0.lock().as_mut().map(|(interval, next)| {
            let turn = Instant::now().max(*next);
            *next = turn + *interval;
            turn
        });
        if let Some(turn) = turn {
            sleep_until(turn).await;
        }
    }
}

/// One endpoint's requests. A 429 pauses them all and halves how many may be in flight; successes
/// raise that again, by one for each full round of them.
#[derive(Default)]
pub struct Gate {
    flow: Mutex<Flow>,
    room: Notify,
}

#[derive(Default)]
struct Flow {
    in_flight: usize,
    /// `None` until the first 429.
    limit: Option<f64>,
    paused_until: Option<Instant>,
    /// Counts the halvings, so that a burst of 429s halves once.
    round: u64,
    successes: u64,
}

impl Flow {
    fn pause(&self) -> Option<Instant> {
        self.paused_until.filter(|until| *until > Instant::now())
    }

    fn has_room(&self) -> bool {
        self.limit
            .is_none_or(|limit| self.in_flight < limit as usize)
    }
}

/// One request's place among those in flight.
pub struct Pass<'a> {
    gate: &'a Gate,
    round: u64,
}

impl Gate {
    pub async fn enter(&self, pace: &Pace) -> Pass<'_> {
        let pass = loop {
            if let Some(pass) = self.try_enter() {
                break pass;
            }
            self.room.notified().await;
        };
        loop {
            pace.wait().await;
            let Some(until) = self.flow.lock().pause() else {
                return pass;
            };
            sleep_until(until).await;
        }
    }

    fn try_enter(&self) -> Option<Pass<'_>> {
        let mut flow = self.flow.lock();
        if !flow.has_room() {
            return None;
        }
        flow.in_flight += 1;
        if flow.limit.is_some() && flow.has_room() {
            self.room.notify_one();
        }
        Some(Pass {
            gate: self,
            round: flow.round,
        })
    }

    pub fn successes(&self) -> u64 {
        self.flow.lock().successes
    }
}

impl Pass<'_> {
    pub fn succeeded(self) {
        let mut flow = self.gate.flow.lock();
        flow.successes += 1;
        flow.limit = flow.limit.map(|limit| limit + 1.0 / limit);
    }

    pub fn was_limited(self, wait: Duration) {
        let mut flow = self.gate.flow.lock();
        flow.paused_until = flow.paused_until.max(Some(Instant::now() + wait));
        if flow.round == self.round {
            flow.round += 1;
            flow.limit = Some((flow.in_flight as f64 / 2.0).max(1.0));
        }
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.gate.flow.lock().in_flight -= 1;
        self.gate.room.notify_one();
    }
}
