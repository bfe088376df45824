//! Choosing the next token, and guessing the ones after it.

use super::vocabulary::Token;

/// Checking this many guesses costs little more than one token: both wait on the weights' memory.
const MOST_GUESSES: usize = 4;
/// A token whose log-probability is this far below the best's has one chance in nine million.
const HOPELESS: f32 = 16.0;

pub struct Sampler {
    temperature: f32,
    random: fastrand::Rng,
}

impl Sampler {
    pub fn new(temperature: Option<f32>, seed: Option<u64>) -> Self {
        Self {
            temperature: temperature.unwrap_or(0.0),
            random: seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed),
        }
    }

    /// Adding Gumbel noise and taking the best is a draw from the softmax.
    pub fn choose(&mut self, tokens: &[Token], scores: &[f32]) -> Option<Token> {
        let best = scores.iter().copied().fold(f32::MIN, f32::max);
        let floor = best - HOPELESS * self.temperature.max(0.0);
        let mut noise = || match self.temperature {
            ..=0.0 => 0.0,
            heat => heat * -(-self.random.f64().ln()).ln() as f32,
        };
        (tokens.iter().zip(scores))
            .filter(|(_, score)| **score >= floor)
            .map(|(token, score)| (*token, score + noise()))
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(token, _)| token)
    }
}

/// What followed when `tokens` last ended this way. An agent mostly copies figures and names from
/// its prompt. A guess is kept only if the sampler then chooses it, so it never changes a reply.
pub fn guess(tokens: &[Token]) -> &[Token] {
    let likeness = |end: usize| {
        let pairs = tokens[..end].iter().rev().zip(tokens.iter().rev());
        pairs
            .take(2 * MOST_GUESSES)
            .take_while(|(a, b)| a == b)
            .count()
    };
    let Some((length, end)) = (1..tokens.len()).map(|end| (likeness(end), end)).max() else {
        return &[];
    };
    &tokens[end..tokens.len().min(end + MOST_GUESSES.min(2 * length))]
}
