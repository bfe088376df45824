//! How many of a round's guesses may stand, given a random sample that the script's model has answered.
//!
//! The guesses are ranked, the surest first, without regard to the sample. They stand up to the place
//! where the sample has shown more than `tolerated` wrong ones. That leaves more than `most_wrong`
//! uncorrected only if the sample holds at most `tolerated` of the first `most_wrong + tolerated + 1`
//! wrong guesses. The chance of that is hypergeometric, so the bound is exact at any size, and assumes
//! nothing of the texts, their order, or how good the ranking is.

use statrs::distribution::{Binomial, DiscreteCDF, Hypergeometric};

/// The chance that a batch breaks its promise, in any of its rounds.
const RISK: f64 = 0.05;
/// Weighs a larger sample against the wider margin that a smaller one needs.
const WORTH_OF_PRECISION: f64 = 7.0;
/// The chance that guesses which are no better than a coin's are taken for good ones.
const LUCK: f64 = 0.001;

pub struct Audit {
    pub sample: usize,
    /// How many of the round's decisions may differ from those of the script's model.
    pub most_wrong: usize,
    tolerated: usize,
}

/// The risk that one ranking may take, if a batch's `round`, counted from 1, may try `rankings` of
/// them. However many rounds there are, their risks add up to no more than [`RISK`].
pub fn risk(round: usize, rankings: usize) -> f64 {
    RISK / (round * (round + 1) * rankings) as f64
}

/// From this many decisions on, a round has an [`Audit`].
pub fn fewest_decisions(agree: f64, risk: f64) -> usize {
    // A sample of half of them must be likely enough to hold one of `most_wrong + 1` wrong guesses.
    let most_wrong = (-risk.log2()).ceil() - 1.0;
    let enough = (most_wrong / (1.0 - agree) - 1e-6).ceil() as usize;
    // It must also be able to tell good guesses from a coin's.
    enough.max(4 * (-LUCK.log2()).ceil() as usize)
}

impl Audit {
    /// `None` if there are so few decisions that the sample would be most of them.
    pub fn plan(decisions: usize, agree: f64, risk: f64) -> Option<Self> {
        if decisions < fewest_decisions(agree, risk) {
            return None;
        }
        let most_wrong = ((1.0 - agree) * decisions as f64 + 1e-6) as usize;
        let is_safe = |sample: usize, tolerated: usize| {
            let wrong = most_wrong + tolerated + 1;
            let found = Hypergeometric::new(decisions as u64, wrong as u64, sample as u64);
            found.is_ok_and(|found| found.cdf(tolerated as u64) <= risk)
        };
        let balanced = WORTH_OF_PRECISION * (most_wrong as f64 * decisions as f64).sqrt();
        let balanced = (balanced.powf(2.0 / 3.0) as usize).min(decisions / 2);
        let sample = (balanced..decisions).find(|sample| is_safe(*sample, 0))?;
        Some(Self {
            sample,
            most_wrong,
            tolerated: (1..sample).take_while(|it| is_safe(sample, *it)).count(),
        })
    }

    /// How many guesses stand. For each, the surest first, `checks` has whether it is right, or `None`
    /// if it is not in the sample.
    pub fn cut_off(&self, checks: impl IntoIterator<Item = Option<bool>>) -> usize {
        let (mut standing, mut checked, mut wrong) = (0, 0, 0);
        for check in checks {
            if check == Some(false) && wrong == self.tolerated {
                break;
            }
            standing += 1;
            checked += u64::from(check.is_some());
            wrong += usize::from(check == Some(false));
        }
        // The promise would let a few worthless guesses stand, and nobody wants those.
        let coin = Binomial::new(0.5, checked).expect("a half is a probability");
        match coin.cdf(wrong as u64) <= LUCK {
            true => standing,
            false => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of trials that leave too many wrong, and the mean share of guesses that are used.
    /// `wrong_at` gives the chance that a guess is wrong from its rank, which runs from 0 to 1.
    fn simulate(decisions: usize, agree: f64, risk: f64, wrong_at: fn(f64) -> f64) -> (f64, f64) {
        const TRIALS: usize = 600;
        let audit = Audit::plan(decisions, agree, risk).unwrap();
        let mut random = fastrand::Rng::with_seed(decisions as u64);
        let (mut broken, mut used) = (0, 0);
        for _ in 0..TRIALS {
            let ranks = (0..decisions).map(|rank| rank as f64 / decisions as f64);
            let right = Vec::from_iter(ranks.map(|rank| random.f64() >= wrong_at(rank)));
            let mut sampled = Vec::from_iter((0..decisions).map(|place| place < audit.sample));
            random.shuffle(&mut sampled);
            let guesses = || right.iter().zip(&sampled);
            let standing =
                audit.cut_off(guesses().map(|(right, sampled)| sampled.then_some(*right)));
            let unchecked = || guesses().take(standing).filter(|(_, sampled)| !**sampled);
            let wrong = unchecked().filter(|(right, _)| !**right).count();
            broken += usize::from(((decisions - wrong) as f64) < agree * decisions as f64 - 1e-9);
            used += unchecked().count();
        }
        let trials = TRIALS as f64;
        (
            broken as f64 / trials,
            used as f64 / trials / decisions as f64,
        )
    }

    #[test]
    fn the_promise_holds_at_any_size_however_the_guesses_are_ranked() {
        let rankings: [fn(f64) -> f64; 4] = [
            |rank| rank.powi(4),
            |_| 0.15,
            |rank| 0.3 * (1.0 - rank),
            |rank| f64::from(rank > 0.5),
        ];
        for (decisions, agree) in [(100, 0.95), (130, 0.8), (700, 0.99), (1000, 0.95)] {
            for wrong_at in rankings {
                let (broken, _) = simulate(decisions, agree, risk(1, 1), wrong_at);
                assert!(broken <= RISK, "{decisions} at {agree}: {broken}");
            }
        }
    }

    #[test]
    fn the_bound_is_tight() {
        let (broken, _) = simulate(1000, 0.9, 0.3, |rank| rank.powi(2));
        assert!((0.15..0.35).contains(&broken), "{broken}");
    }

    #[test]
    fn good_guesses_are_used_and_a_coins_are_not() {
        assert!(simulate(1000, 0.95, risk(1, 1), |_| 0.002).1 > 0.8);
        assert!(simulate(1000, 0.95, risk(1, 1), |_| 0.5).1 < 0.001);
    }

    #[test]
    fn a_round_that_is_large_enough_samples_at_most_half() {
        assert!((1..10_000).map(|round| risk(round, 1)).sum::<f64>() <= RISK);
        for (agree, risk) in [(0.5, 0.025), (0.9, 0.002), (0.95, 0.025), (0.99, 1e-5)] {
            let fewest = fewest_decisions(agree, risk);
            assert!(Audit::plan(fewest - 1, agree, risk).is_none());
            for decisions in fewest..fewest + 150 {
                let audit = Audit::plan(decisions, agree, risk).unwrap();
                assert!(
                    audit.sample <= decisions.div_ceil(2),
                    "{decisions} at {agree}"
                );
            }
        }
    }
}
