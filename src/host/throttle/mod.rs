//! When requests leave. Each passes the gate of its model or server. It waits there, in order of arrival,
//! for a prefix to be cached (`warming`), for the limits that the provider reports
//! (`allowance`), for refusals to end (`congestion`), and for the user's `--rate`. Before that, a model
//! call waits for room in the budget (`reserves`).

mod allowance;
mod congestion;
mod reserves;
mod warming;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::llm::{ByLimit, Demand, Limit, Observer};
use allowance::{Allowance, Debit};
use congestion::{Congestion, Place};
use warming::{Lead, Prefixes};

/// For one kind of request: those to models, or those to tools.
#[derive(Default)]
pub struct Throttle {
    pub pace: Pace,
    reserves: reserves::Reserves,
    gates: Mutex<HashMap<String, Arc<Gate>>>,
}

impl Throttle {
    pub fn set_pace(&self, interval: Duration) {
        *self.pace.0.lock() = Some((interval, Instant::now()));
    }

    pub fn gate(&self, name: &str) -> Arc<Gate> {
        let mut gates = self.gates.lock();
        let known = gates.get(name).cloned();
        known.unwrap_or_else(|| Arc::clone(gates.entry(name.to_owned()).or_default()))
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

#[derive(Default)]
pub struct Gate {
    /// Held by the request that is next.
    line: tokio::sync::Mutex<()>,
    /// The request that is next has found no room. Otherwise new ones skip the line, which moves
    /// by one request in each round of a thread's tasks.
    is_holding_up: AtomicBool,
    admitting: Mutex<()>,
    changed: Notify,
    congestion: Mutex<Congestion>,
    allowance: Mutex<Allowance>,
    prefixes: Prefixes,
}

/// One try of one request.
pub struct Pass {
    gate: Arc<Gate>,
    place: Place,
    debit: Option<Debit>,
    lead: Option<Lead>,
    is_accepted: AtomicBool,
    /// Its answer showed that too little remains of a limit.
    met_limit: AtomicBool,
}

impl Gate {
    /// `demand` is `Some` for a request to a remote model.
    pub async fn enter(self: &Arc<Self>, pace: &Pace, demand: Option<&Demand>) -> Arc<Pass> {
        let lead = match demand.and_then(|demand| demand.prefix) {
            Some(prefix) => Box::pin(self.prefixes.wait(prefix)).await,
            None => None,
        };
        let may_skip_line = pace.0.lock().is_none() && !self.is_holding_up.load(Ordering::Relaxed);
        let (place, debit) = match may_skip_line.then(|| self.admit(demand)).flatten() {
            Some(admitted) => admitted,
            None => Box::pin(self.wait_in_line(pace, demand)).await,
        };
        lead.iter().for_each(Lead::sent);
        Arc::new(Pass {
            gate: Arc::clone(self),
            place,
            debit,
            lead,
            is_accepted: AtomicBool::new(false),
            met_limit: AtomicBool::new(false),
        })
    }

    async fn wait_in_line(&self, pace: &Pace, demand: Option<&Demand>) -> (Place, Option<Debit>) {
        let _next_in_line = self.line.lock().await;
        loop {
            while let Some(until) = self.closed_until(demand) {
                self.is_holding_up.store(true, Ordering::Relaxed);
                let _ = timeout_at(until, self.changed.notified()).await;
            }
            pace.wait().await;
            if let Some(admitted) = self.admit(demand) {
                self.is_holding_up.store(false, Ordering::Relaxed);
                return admitted;
            }
        }
    }

    /// Counts the request, if there is room for it now.
    fn admit(&self, demand: Option<&Demand>) -> Option<(Place, Option<Debit>)> {
        let _alone = self.admitting.lock();
        self.closed_until(demand).is_none().then(|| {
            let now = Instant::now();
            let debit = demand.map(|demand| self.allowance.lock().debit(demand.amounts, now));
            (self.congestion.lock().admit(now), debit)
        })
    }

    fn closed_until(&self, demand: Option<&Demand>) -> Option<Instant> {
        let now = Instant::now();
        let congested = self.congestion.lock().closed_until(now);
        congested.or_else(|| self.allowance.lock().closed_until(demand?.amounts, now))
    }

    /// How many requests have been accepted.
    pub fn successes(&self) -> u64 {
        self.congestion.lock().successes
    }
}

impl Pass {
    fn accepted(&self) {
        if !self.is_accepted.swap(true, Ordering::Relaxed) {
            self.gate
                .congestion
                .lock()
                .accepted(self.place, Instant::now());
        }
    }

    pub fn succeeded(&self) {
        self.accepted();
        self.began();
    }

    /// The service is busy, and its call will wait for `wait`. `is_first`: that call was not refused before.
    pub fn was_refused(&self, wait: Duration, is_first: bool) {
        let (mut congestion, now) = (self.gate.congestion.lock(), Instant::now());
        match self.met_limit.load(Ordering::Relaxed) {
            true => congestion.pause(now + wait),
            false => congestion.refused(self.place, is_first, wait, now),
        }
    }
}

impl Observer for Pass {
    fn answered(&self, is_accepted: bool, limits: ByLimit<Option<Limit>>) {
        if let Some(debit) = &self.debit {
            let met_limit = self
                .gate
                .allowance
                .lock()
                .correct(debit, limits, Instant::now());
            self.met_limit
                .store(met_limit && !is_accepted, Ordering::Relaxed);
        }
        if is_accepted {
            self.accepted();
            self.lead.iter().for_each(Lead::accepted);
        }
        self.gate.changed.notify_one();
    }

    fn began(&self) {
        self.lead.iter().for_each(Lead::began);
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.gate.congestion.lock().leave();
        if let Some(debit) = &self.debit {
            self.gate.allowance.lock().end(debit);
        }
        self.gate.changed.notify_one();
    }
}
