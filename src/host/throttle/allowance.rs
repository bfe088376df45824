//! Keeps within the limits that a provider reports. Each is a bucket that fills at a steady rate. Our
//! copy of it loses a guess for each request that leaves, and each answer corrects it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use crate::llm::{ByLimit, Limit, OUTPUT_TOKENS};

const MINUTE: f64 = 60.0;
/// A limit that takes longer to fill is a quota, which stops a batch and does not pace it.
const LONGEST_PERIOD: f64 = 10.0 * MINUTE;
/// The share that is left unused, since requests do not arrive in the order in which they leave.
const RESERVE: f64 = 0.02;
/// The most of a limit that is held for requests which may not have been counted yet, so that slow ones do not slow the pace.
const MOST_HELD: f64 = 0.9;
/// The longest that a request is taken to be on its way.
const LONGEST_TRANSIT: Duration = Duration::from_secs(1);
/// So many go before any answer has told of the limits. If none comes, their number doubles again and again.
const FIRST_REQUESTS: f64 = 8.0;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const DOUBLING: Duration = Duration::from_millis(250);
/// Our guesses count as right for this many tokens, so that one rounded figure does not overturn them.
const TRUSTED_TOKENS: f64 = 1000.0;

#[derive(Default)]
pub struct Allowance {
    buckets: ByLimit<Option<Bucket>>,
    /// The sums of all guesses.
    guessed: ByLimit<f64>,
    /// The part of those that the provider may not have counted yet.
    pending: ByLimit<f64>,
    first_sent: Option<Instant>,
    has_answer: bool,
}

pub struct Debit {
    sent: Instant,
    amounts: ByLimit<f64>,
    /// The guesses for all that its answer should have counted.
    guessed: ByLimit<f64>,
    is_answered: AtomicBool,
}

struct Bucket {
    size: f64,
    /// The seconds that it takes to fill, if the provider has shown them.
    period: Option<f64>,
    level: f64,
    updated: Instant,
    last: Reading,
    /// What the provider has lately counted, and what we guessed for the same requests.
    /// `None` for requests, which are counted exactly.
    calibration: Option<(f64, f64)>,
}

/// What remained once a request had been counted.
#[derive(Clone, Copy)]
struct Reading {
    sent: Instant,
    guessed: f64,
    remaining: f64,
}

impl Allowance {
    pub fn closed_until(&mut self, amounts: ByLimit<f64>, now: Instant) -> Option<Instant> {
        if !self.has_answer {
            let doublings = (self.guessed[0] >= FIRST_REQUESTS)
                .then(|| (self.guessed[0] / FIRST_REQUESTS).log2())?;
            let turn = self.first_sent? + FIRST_WAIT + DOUBLING.mul_f64(doublings);
            return Some(turn).filter(|turn| *turn > now);
        }
        let buckets = self.buckets.iter_mut().zip(amounts);
        let waits = buckets.filter_map(|(bucket, amount)| bucket.as_mut()?.wait_for(amount, now));
        Some(now + waits.max()?)
    }

    pub fn debit(&mut self, amounts: ByLimit<f64>, now: Instant) -> Debit {
        self.first_sent.get_or_insert(now);
        for (kind, amount) in amounts.into_iter().enumerate() {
            self.guessed[kind] += amount;
            self.pending[kind] += amount;
            if let Some(bucket) = &mut self.buckets[kind] {
                bucket.level -= bucket.cautious_cost(amount);
            }
        }
        let mut guessed = self.guessed;
        guessed[OUTPUT_TOKENS] -= self.pending[OUTPUT_TOKENS];
        Debit {
            sent: now,
            amounts,
            guessed,
            is_answered: AtomicBool::new(false),
        }
    }

    /// A request has been counted once it is answered, and its output once it has ended.
    pub fn end(&mut self, debit: &Debit) {
        self.count_request(debit);
        self.pending[OUTPUT_TOKENS] -= debit.amounts[OUTPUT_TOKENS];
    }

    fn count_request(&mut self, debit: &Debit) {
        if !debit.is_answered.swap(true, Ordering::Relaxed) {
            (0..OUTPUT_TOKENS).for_each(|kind| self.pending[kind] -= debit.amounts[kind]);
        }
    }

    /// Takes in the answer to a request. True if it shows too little left for another like it.
    pub fn correct(&mut self, debit: &Debit, limits: ByLimit<Option<Limit>>, now: Instant) -> bool {
        self.has_answer = true;
        self.count_request(debit);
        let mut is_short = false;
        for (kind, limit) in limits.into_iter().enumerate() {
            let Some(limit) = limit else { continue };
            let reading = Reading {
                sent: debit.sent,
                guessed: debit.guessed[kind],
                remaining: limit.remaining,
            };
            let bucket = self.buckets[kind]
                .get_or_insert_with(|| Bucket::full(limit.size, kind > 0, debit.sent));
            // An answer may come after that to a later request, which knows more.
            if reading.sent >= bucket.last.sent {
                bucket.take_in(limit, reading);
                bucket.update(self.guessed[kind], self.pending[kind], now);
            }
            is_short |= limit.remaining < bucket.cost(debit.amounts[kind]);
        }
        is_short
    }
}

impl Bucket {
    fn full(size: f64, counts_tokens: bool, sent: Instant) -> Self {
        Self {
            size,
            period: None,
            level: size,
            updated: sent,
            last: Reading {
                sent,
                guessed: 0.0,
                remaining: size,
            },
            calibration: counts_tokens.then_some((TRUSTED_TOKENS, TRUSTED_TOKENS)),
        }
    }

    fn per_second(&self) -> f64 {
        self.size / self.period.unwrap_or(MINUTE)
    }

    fn gain(&self, from: Instant, to: Instant) -> f64 {
        self.per_second() * (to - from).as_secs_f64()
    }

    /// Providers count in their own ways: with `max_tokens`, or without what is cached.
    fn cost(&self, guess: f64) -> f64 {
        guess
            * self.calibration.map_or(1.0, |(counted, guessed)| {
                (counted / guessed).clamp(0.02, 8.0)
            })
    }

    /// Up to twice the cost, for as long as little has been counted.
    fn cautious_cost(&self, guess: f64) -> f64 {
        let doubt = self
            .calibration
            .map_or(0.0, |(counted, _)| 1.0 - counted / self.size);
        self.cost(guess) * (1.0 + doubt.clamp(0.0, 1.0))
    }

    fn wait_for(&mut self, guess: f64, now: Instant) -> Option<Duration> {
        self.level = (self.level + self.gain(self.updated, now)).min(self.size);
        self.updated = now;
        let needed = (self.cost(guess) + self.size * RESERVE).min(self.size);
        let is_paced = self.period.is_none_or(|period| period <= LONGEST_PERIOD);
        let seconds = ((needed - self.level) / self.per_second()).min(LONGEST_PERIOD);
        (is_paced && seconds > 0.0).then(|| Duration::from_secs_f64(seconds))
    }

    fn take_in(&mut self, limit: Limit, reading: Reading) {
        self.size = limit.size;
        let used = 1.0 - limit.remaining / limit.size;
        if let Some(full_in) = limit.full_in.filter(|time| used > 0.8 && !time.is_zero()) {
            self.period = Some((full_in.as_secs_f64() / used).max(self.period.unwrap_or(0.0)));
        }
        let last = std::mem::replace(&mut self.last, reading);
        let before = (last.remaining + self.gain(last.sent, reading.sent)).min(self.size);
        if let Some((counted, guessed)) = &mut self.calibration {
            *counted = (*counted + before - reading.remaining).max(0.0);
            *guessed += reading.guessed - last.guessed;
            // What lies more than a bucketful back fades.
            let kept = (self.size / counted.max(*guessed)).min(1.0);
            (*counted, *guessed) = (*counted * kept, *guessed * kept);
        }
    }

    /// The last reading has not counted later requests, nor those that it has overtaken.
    fn update(&mut self, all_guessed: f64, pending: f64, now: Instant) {
        let later = self.cautious_cost(all_guessed - self.last.guessed);
        let uncounted = later.max(self.cautious_cost(pending).min(self.size * MOST_HELD));
        let gained = self.gain((self.last.sent + LONGEST_TRANSIT).min(now), now);
        self.level = (self.last.remaining + gained - uncounted).min(self.size);
        self.updated = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REQUEST: ByLimit<f64> = [1.0, 0.0, 0.0, 100.0];

    fn reporting(kind: usize, size: f64, remaining: f64) -> ByLimit<Option<Limit>> {
        let mut limits = ByLimit::default();
        limits[kind] = Some(Limit {
            size,
            remaining,
            full_in: None,
        });
        limits
    }

    fn send_all_that_fit(allowance: &mut Allowance, now: Instant) -> Vec<Debit> {
        let send = || {
            allowance
                .closed_until(REQUEST, now)
                .is_none()
                .then(|| allowance.debit(REQUEST, now))
        };
        std::iter::from_fn(send).collect()
    }

    #[test]
    fn an_answer_that_overtakes_other_requests_frees_no_room() {
        let (mut allowance, now) = (Allowance::default(), Instant::now());
        let first = allowance.debit(REQUEST, now);
        allowance.correct(&first, reporting(0, 100.0, 99.0), now);
        let burst = send_all_that_fit(&mut allowance, now);
        assert_eq!(burst.len(), 97);
        allowance.correct(&burst[80], reporting(0, 100.0, 98.0), now);
        assert!(send_all_that_fit(&mut allowance, now).len() < 10);
    }

    #[test]
    fn output_holds_its_room_until_the_reply_has_ended() {
        let (mut allowance, now) = (Allowance::default(), Instant::now());
        let untouched = reporting(OUTPUT_TOKENS, 10_000.0, 10_000.0);
        let mut begun = vec![allowance.debit(REQUEST, now)];
        for _ in 0..20 {
            begun
                .iter()
                .for_each(|debit| _ = allowance.correct(debit, untouched, now));
            begun.extend(send_all_that_fit(&mut allowance, now));
        }
        assert!((40..=100).contains(&begun.len()), "{}", begun.len());
    }
}
