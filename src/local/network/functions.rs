//! The functions that are applied between products. They are plain arithmetic, which the compiler
//! turns into vectors, as it cannot the system's `exp`.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Arch;

/// Enough sums side by side to fill the widest vector.
const LANES: usize = 16;

pub fn softmax(scores: &mut [f32], scale: f32) {
    Arch::new().dispatch(
        #[inline(always)]
        || {
            let best = reduce(scores, f32::MIN, |it| it, |a, b| if a > b { a } else { b });
            for score in scores.iter_mut() {
                *score = exp((*score - best) * scale);
            }
            let share = sum(scores, |it| it).recip();
            for score in scores {
                *score *= share;
            }
        },
    );
}

/// Multiplies each number by the normal distribution's share below it. That is from formula 7.1.26
/// of Abramowitz and Stegun, which is within 1.5e-7.
pub fn gelu(numbers: &mut [f32]) {
    const TERMS: [f32; 5] = [
        1.061_405_4,
        -1.453_152,
        1.421_413_8,
        -0.284_496_72,
        0.254_829_6,
    ];
    Arch::new().dispatch(
        #[inline(always)]
        || {
            for number in numbers {
                let z = number.abs() * FRAC_1_SQRT_2;
                let t = 1.0 / (1.0 + 0.327_591_1 * z);
                let tail = 0.5 * t * polynomial(TERMS, t) * exp(-z * z);
                *number *= if *number < 0.0 { tail } else { 1.0 - tail };
            }
        },
    );
}

/// Gives each vector a mean of 0 and a variance of 1, and then scales and shifts it.
pub fn layer_norm(vectors: &mut [f32], scales: &[f32], shifts: &[f32], epsilon: f32) {
    Arch::new().dispatch(
        #[inline(always)]
        || {
            let count = scales.len() as f32;
            for vector in vectors.chunks_mut(scales.len()) {
                let mean = sum(vector, |it| it) / count;
                let variance = sum(vector, |it| (it - mean) * (it - mean)) / count;
                let factor = (variance + epsilon).sqrt().recip();
                for ((number, scale), shift) in vector.iter_mut().zip(scales).zip(shifts) {
                    *number = (*number - mean) * factor * scale + shift;
                }
            }
        },
    );
}

/// For an `x` of at most 0. The floor keeps clear of subnormal numbers, on which CPUs crawl.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Adding this leaves the nearest whole number in a float's lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    const TAYLOR: [f32; 7] = [
        1.0 / 720.0,
        1.0 / 120.0,
        1.0 / 24.0,
        1.0 / 6.0,
        0.5,
        1.0,
        1.0,
    ];
    let x = if x < -60.0 { -60.0 } else { x };
    let rounded = x * LOG2_E + ROUNDER;
    let power_of_two = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    power_of_two * polynomial(TAYLOR, x - (rounded - ROUNDER) * LN_2)
}

/// The highest power's term comes first.
#[inline(always)]
fn polynomial<const N: usize>(terms: [f32; N], x: f32) -> f32 {
    terms[1..].iter().fold(terms[0], |sum, term| sum * x + term)
}

#[inline(always)]
fn sum(numbers: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(numbers, 0.0, term, |a, b| a + b)
}

#[inline(always)]
fn reduce(
    numbers: &[f32],
    start: f32,
    term: impl Fn(f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((whole, rest), mut lanes) = (numbers.as_chunks::<LANES>(), [start; LANES]);
    for chunk in whole {
        for (lane, number) in lanes.iter_mut().zip(chunk) {
            *lane = join(*lane, term(*number));
        }
    }
    let rest = rest.iter().map(|it| term(*it));
    lanes.into_iter().chain(rest).fold(start, join)
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn the_approximations_are_within_rounding() {
        for x in (-6000..=0).map(|it| it as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 5e-6, "{x}");
        }
        let given = Vec::from_iter((-2000..2000).map(|it| it as f32 / 100.0));
        let mut found = given.clone();
        gelu(&mut found);
        for (x, found) in given.into_iter().map(f64::from).zip(found) {
            let exact = x * Normal::standard().cdf(x);
            assert!((f64::from(found) - exact).abs() < 2e-6, "{x}");
        }
    }
}
