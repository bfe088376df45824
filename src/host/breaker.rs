//! Stops sending writes to a server that keeps leaving them in doubt, since a person must settle each.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub const DOUBTS_IN_A_ROW: u32 = 3;
/// After this, a command that is still running tries one more write.
const PAUSE: Duration = Duration::from_secs(300);

/// By server, how many writes in a row fell into doubt, and when one was last tried.
#[derive(Default)]
pub struct Breaker(Mutex<HashMap<String, (u32, Instant)>>);

impl Breaker {
    pub fn admits(&self, server: &str) -> bool {
        match self.0.lock().get_mut(server) {
            Some((DOUBTS_IN_A_ROW.., last)) if last.elapsed() < PAUSE => false,
            Some((_, last)) => {
                *last = Instant::now();
                true
            }
            None => true,
        }
    }

    pub fn note_doubt(&self, server: &str) {
        let mut servers = self.0.lock();
        let doubts = servers.get(server).map_or(0, |(doubts, _)| *doubts);
        servers.insert(server.to_owned(), (doubts + 1, Instant::now()));
    }

    pub fn note_answer(&self, server: &str) {
        self.0.lock().remove(server);
    }
}
