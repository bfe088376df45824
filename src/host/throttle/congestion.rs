//! What refusals say when no limit is reported. One call's refusals are its own. When several calls
//! are refused in a row, all pause, and then one request goes ahead as a probe.

use std::time::Duration;

use tokio::time::Instant;

/// So many calls' first refusals, with no success between them, are about the service.
const REFUSALS_IN_A_ROW: u32 = 3;
/// After this, another probe goes beside a slow one.
const PROBE_PATIENCE: Duration = Duration::from_secs(1);
/// Congestion that comes back sooner than this is taken for a standing limit.
const CALM: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Congestion {
    pub successes: u64,
    in_flight: usize,
    /// How many may be in flight, now and before the last cut.
    window: Option<f64>,
    former_window: Option<f64>,
    refusals_in_a_row: u32,
    /// `Some` until a probe is accepted.
    next_probe: Option<Instant>,
    /// Counts the pauses, so that the requests of one burst cause only one.
    round: u64,
    last_cut: Option<Instant>,
    is_recurring: bool,
}

#[derive(Clone, Copy)]
pub struct Place {
    round: u64,
    is_probe: bool,
}

impl Congestion {
    pub fn closed_until(&self, now: Instant) -> Option<Instant> {
        match (self.next_probe, self.window) {
            (Some(next), _) => Some(next).filter(|next| *next > now),
            // A request that ends opens it sooner.
            (_, Some(window)) if self.in_flight >= window as usize => Some(now + CALM),
            _ => None,
        }
    }

    pub fn admit(&mut self, now: Instant) -> Place {
        self.in_flight += 1;
        self.next_probe = self.next_probe.map(|_| now + PROBE_PATIENCE);
        Place {
            round: self.round,
            is_probe: self.next_probe.is_some(),
        }
    }

    pub fn leave(&mut self) {
        self.in_flight -= 1;
    }

    pub fn accepted(&mut self, place: Place, now: Instant) {
        self.successes += 1;
        self.refusals_in_a_row = 0;
        if place.is_probe && place.round == self.round {
            self.next_probe = None;
        }
        let is_careful = self.is_recurring && self.was_cut_lately(now);
        if let Some(window) = &mut self.window {
            *window += if is_careful { 1.0 / *window } else { 1.0 };
        }
    }

    pub fn refused(&mut self, place: Place, is_first: bool, wait: Duration, now: Instant) {
        if place.round != self.round {
            return;
        }
        if place.is_probe && self.next_probe.is_some() {
            // A request with no others beside it is refused too, so their number was not the cause.
            if self.in_flight == 1 {
                (self.window, self.is_recurring) = (self.former_window, false);
            }
            self.next_probe = Some(now + wait);
            return;
        }
        self.refusals_in_a_row += u32::from(is_first);
        if self.refusals_in_a_row >= REFUSALS_IN_A_ROW {
            let half = (self.in_flight as f64 / 2.0).max(1.0);
            self.former_window = self.window.replace(half);
            (self.is_recurring, self.last_cut) = (self.was_cut_lately(now), Some(now));
            self.pause(now + wait);
        }
    }

    pub fn pause(&mut self, until: Instant) {
        self.next_probe = Some(until);
        self.refusals_in_a_row = 0;
        self.round += 1;
    }

    fn was_cut_lately(&self, now: Instant) -> bool {
        self.last_cut.is_some_and(|cut| now - cut < CALM)
    }
}
