//! Lets one request write a long prefix to the provider's cache, before the others that share it go.
//! An entry can be read only once that request's reply has begun.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::data::digest::Digest;

/// The longest that one request holds the others up.
const PATIENCE: Duration = Duration::from_secs(3);
/// After so many have failed or stalled, all go.
const MOST_LEADS: u32 = 8;
/// The shortest that a provider keeps an unused entry.
const LIFETIME: Duration = Duration::from_secs(5 * 60);
const MOST_PREFIXES: usize = 16_384;

#[derive(Clone, Copy, Default)]
enum Warmth {
    #[default]
    Cold,
    /// The request that leads has not left yet.
    Queued,
    Sent(Instant),
    Accepted(Instant),
    /// When it was last used.
    Warm(Instant),
}

#[derive(Default)]
struct Prefix {
    warmth: watch::Sender<Warmth>,
    /// How many have led. The request that is next holds it.
    leads: tokio::sync::Mutex<u32>,
}

#[derive(Default)]
pub struct Prefixes(Mutex<HashMap<Digest, Arc<Prefix>>>);

/// Held by the request that the others wait for.
pub struct Lead(Arc<Prefix>);

impl Prefixes {
    pub async fn wait(&self, digest: Digest) -> Option<Lead> {
        let prefix = self.find(digest);
        let (mut leads, mut warmth) = (prefix.leads.lock().await, prefix.warmth.subscribe());
        loop {
            let (now, seen) = (Instant::now(), *warmth.borrow_and_update());
            match seen {
                Warmth::Queued => drop(warmth.changed().await),
                Warmth::Sent(since) | Warmth::Accepted(since) if now < since + PATIENCE => {
                    drop(timeout_at(since + PATIENCE, warmth.changed()).await);
                }
                Warmth::Warm(used) if now < used + LIFETIME => break,
                // It has had time to read the prompt, and is thinking.
                Warmth::Accepted(_) => break,
                _ if *leads >= MOST_LEADS => break,
                _ => {
                    *leads += 1;
                    prefix.warmth.send_replace(Warmth::Queued);
                    return Some(Lead(Arc::clone(&prefix)));
                }
            }
        }
        *leads = 0;
        prefix.warmth.send_replace(Warmth::Warm(Instant::now()));
        None
    }

    fn find(&self, digest: Digest) -> Arc<Prefix> {
        let mut prefixes = self.0.lock();
        if prefixes.len() >= MOST_PREFIXES {
            prefixes.clear();
        }
        Arc::clone(prefixes.entry(digest).or_default())
    }
}

impl Lead {
    pub fn sent(&self) {
        self.set(Warmth::Sent(Instant::now()));
    }

    pub fn accepted(&self) {
        self.set(Warmth::Accepted(Instant::now()));
    }

    pub fn began(&self) {
        self.set(Warmth::Warm(Instant::now()));
    }

    fn set(&self, new: Warmth) {
        self.0.warmth.send_if_modified(|warmth| {
            let is_open = !matches!(warmth, Warmth::Warm(_));
            *warmth = if is_open { new } else { *warmth };
            is_open
        });
    }
}

impl Drop for Lead {
    fn drop(&mut self) {
        self.set(Warmth::Cold);
    }
}
