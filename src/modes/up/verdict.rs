//! What becomes of an event after an attempt. It touches nothing.

use crate::data::error::{Error, Kind};
use crate::store::batches::triggers::Next;

/// In milliseconds. Each wait is twice the one before.
const FIRST_WAIT: i64 = 2_000;
const LONGEST_WAIT: i64 = 15 * 60_000;
/// These take about a day.
const MOST_TRIES: u32 = 105;
/// By this try a fault has lasted for some minutes, and a person should hear of it.
const TRIES_BEFORE_NOTICE: u32 = 8;

/// How an attempt ended.
pub struct Ending<'a> {
    /// `None` if it gave a value.
    pub error: Option<&'a Error>,
    /// What it did is owed to a server's being down.
    pub met_outage: bool,
    /// When its earliest long `sleep` is over.
    pub wakes_at: Option<i64>,
    /// Its attempts in a row, before this one, that met a passing fault.
    pub tries: u32,
}

pub struct Verdict {
    pub next: Next,
    /// The `kind` that `--notify` gets, if a person should hear of it.
    pub notice: Option<&'static str>,
    /// It counts towards `--max-errors`.
    pub is_error: bool,
}

pub fn decide(ending: &Ending, now: i64) -> Verdict {
    let Ending {
        error,
        met_outage,
        wakes_at,
        tries,
    } = *ending;
    let at = |time, tries| Next::At { time, tries };
    let (next, notice) = match (error, wakes_at) {
        (None, _) if !met_outage => (Next::Finished, None),
        (Some(error), _) if error.is_refusal() => (Next::Finished, None),
        (Some(error), _) if error.is_drain() => (at(0, tries), None),
        (Some(error), Some(time)) if error.lets_others_go_on() => {
            (at(time, 0), error.is_planned_write().then_some("halted"))
        }
        _ if is_passing(error, met_outage) && tries < MOST_TRIES => {
            let wait = LONGEST_WAIT.min(FIRST_WAIT << tries.min(20));
            let notice = (tries + 1 == TRIES_BEFORE_NOTICE).then_some("retrying");
            (at(now + wait, tries + 1), notice)
        }
        (Some(error), _) if error.kind == Kind::Halted => (Next::Person, Some("halted")),
        _ => (Next::Person, Some("failed")),
    };
    let asks_person = error.is_some_and(|error| error.stop.is_some());
    Verdict {
        next,
        notice,
        is_error: next == Next::Person && !asks_person,
    }
}

/// Whether the same run may get further if it is only tried later.
pub fn is_passing(error: Option<&Error>, met_outage: bool) -> bool {
    let Some(error) = error else {
        return met_outage;
    };
    match error.kind {
        // A write that may have been made is not sent again without a person's word.
        _ if !error.listed_writes.is_empty() || error.stop.is_some() => false,
        Kind::Halted => error.transient,
        Kind::Connection | Kind::Timeout | Kind::RateLimit | Kind::Quota | Kind::Store => true,
        _ => met_outage || error.transient || matches!(error.status, Some(408 | 429 | 500..=599)),
    }
}
