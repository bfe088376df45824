//! Ranks texts for a query, by their words or by their vectors.

mod passages;
mod vectors;
mod words;

pub use passages::{Hit, Passages, chunks};
pub use vectors::{Matrix, dot};
pub use words::WordIndex;

/// The `count` best, first to last. Of two alike the earlier wins.
pub fn best(scores: impl Iterator<Item = (usize, f64)>, count: usize) -> Vec<(usize, f64)> {
    let order = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let mut ranked = Vec::from_iter(scores);
    if count < ranked.len() {
        ranked.select_nth_unstable_by(count, order);
        ranked.truncate(count);
    }
    ranked.sort_unstable_by(order);
    ranked
}

impl WordIndex {
    /// The best of those that share a word with `query`.
    pub fn best(&self, query: &str, count: usize) -> Vec<(usize, f64)> {
        let scores = self.scores(query).into_iter().enumerate();
        best(scores.filter(|(_, score)| *score > 0.0), count)
    }
}
