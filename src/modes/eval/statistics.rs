//! How sure a score is, and whether two differ by more than noise. A row counts once, however often
//! it was repeated, since its repeats say more about each other than about other rows.

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal, StudentsT};

const ALPHA: f64 = 0.05;

#[derive(Serialize, Deserialize)]
pub struct Comparison {
    pub won: u64,
    pub lost: u64,
    pub difference: f64,
    pub p_value: f64,
    pub significant: bool,
}

pub fn mean(scores: &[f64]) -> f64 {
    scores.iter().sum::<f64>() / scores.len() as f64
}

fn is_right_or_wrong(scores: &[f64]) -> bool {
    scores.iter().all(|score| *score == 0.0 || *score == 1.0)
}

/// The mean's standard error, and the distribution to judge it by. One row has neither.
fn standard_error(scores: &[f64]) -> Option<(f64, StudentsT)> {
    let (count, mean) = (scores.len() as f64, mean(scores));
    let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
    let spread = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
    Some(((squares / (count - 1.0) / count).sqrt(), spread))
}

/// The mean's 95% interval: Wilson's for right and wrong, and otherwise Student's.
pub fn interval(scores: &[f64]) -> Option<[f64; 2]> {
    let (count, mean) = (scores.len() as f64, mean(scores));
    let (centre, half) = if is_right_or_wrong(scores) {
        let z = Normal::standard().inverse_cdf(1.0 - ALPHA / 2.0);
        let root = (count * mean * (1.0 - mean) + z * z / 4.0).sqrt();
        (
            (count * mean + z * z / 2.0) / (count + z * z),
            z * root / (count + z * z),
        )
    } else {
        let (error, spread) = standard_error(scores)?;
        (mean, error * spread.inverse_cdf(1.0 - ALPHA / 2.0))
    };
    let is_share = scores.iter().all(|score| (0.0..=1.0).contains(score));
    Some([centre - half, centre + half].map(|end| if is_share { end.clamp(0.0, 1.0) } else { end }))
}

impl std::fmt::Display for Comparison {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            won, lost, p_value, ..
        } = self;
        let verdict = match (self.significant, self.difference > 0.0) {
            _ if won + lost == 0 => return f.write_str("no row changed"),
            (true, true) => "better",
            (true, false) => "worse",
            (false, _) => "may be noise",
        };
        write!(f, "won {won}, lost {lost}: {verdict} ")?;
        match *p_value < 0.001 {
            true => f.write_str("(p < 0.001)"),
            false => write!(f, "(p = {p_value:.3})"),
        }
    }
}

/// Whether a row's score has moved by more than rounding does.
pub fn differs(a: f64, b: f64) -> bool {
    (a - b).abs() > 1e-12 * a.abs().max(b.abs())
}

/// A paired test, two-sided: McNemar's exact one for right and wrong, and otherwise Student's.
pub fn compare(first: &[f64], other: &[f64]) -> Comparison {
    let change = |(a, b): (&f64, &f64)| if differs(*a, *b) { b - a } else { 0.0 };
    let changes = Vec::from_iter(first.iter().zip(other).map(change));
    let won = changes.iter().filter(|change| **change > 0.0).count() as u64;
    let lost = changes.iter().filter(|change| **change < 0.0).count() as u64;
    let sign_test = || {
        let tosses = Binomial::new(0.5, won + lost).expect("a half is a probability");
        (2.0 * tosses.cdf(won.min(lost))).min(1.0)
    };
    // Changes that are all alike have no spread, and Student's test would call two of them certain.
    let has_spread = changes.iter().any(|change| differs(*change, changes[0]));
    let p_value = match standard_error(&changes) {
        Some((error, spread))
            if has_spread && !(is_right_or_wrong(first) && is_right_or_wrong(other)) =>
        {
            2.0 * spread.sf((mean(&changes) / error).abs())
        }
        _ => sign_test(),
    };
    Comparison {
        won,
        lost,
        difference: mean(&changes),
        p_value,
        significant: p_value < ALPHA,
    }
}
