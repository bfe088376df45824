//! The two loops in which the network spends its time, on the widest vectors that the CPU has.
//!
//! A sum is added up in the same order however many inputs come with it. So a reply does not depend
//! on what was cached, guessed or read in one batch.

use super::lanes::{Lanes, Portable};

/// A matrix is a whole number of these wide.
pub const BLOCK: usize = 32;
/// The width of the rows that [`mix`] adds up.
pub const SPAN: usize = 64;

/// A block's even columns, then its odd ones: the order in which BF16 pairs unpack fastest.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Block([f32; BLOCK]);

/// Vectors laid out for [`multiply`].
pub struct Inputs {
    /// Each vector is followed by a spare block, so that they fall into different cache sets.
    blocks: Vec<Block>,
    columns: usize,
}

impl Inputs {
    pub fn new(vectors: &[f32], columns: usize) -> Self {
        assert!(columns.is_multiple_of(BLOCK));
        let mut blocks =
            Vec::with_capacity((vectors.len() + vectors.len() / columns * BLOCK) / BLOCK);
        for vector in vectors.chunks_exact(columns) {
            blocks.extend(vector.as_chunks::<BLOCK>().0.iter().map(|block| {
                Block(std::array::from_fn(|i| {
                    block[2 * i % BLOCK + 2 * i / BLOCK]
                }))
            }));
            blocks.push(Block([0.0; BLOCK]));
        }
        Self { blocks, columns }
    }

    fn stride(&self) -> usize {
        self.columns / BLOCK + 1
    }

    pub fn count(&self) -> usize {
        self.blocks.len() / self.stride()
    }
}

/// Calls `$kernel` with the best [`Lanes`] for this CPU, compiled for those instructions.
macro_rules! dispatch {
    ($kernel:ident($($name:ident: $type:ty),*)) => {{
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m256, __m512};

            #[target_feature(enable = "avx512f")]
            unsafe fn avx512($($name: $type),*) {
                // SAFETY: passed on to the caller.
                unsafe { $kernel::<__m512>($($name),*) }
            }
            #[target_feature(enable = "avx2,fma")]
            unsafe fn avx2($($name: $type),*) {
                // SAFETY: passed on to the caller.
                unsafe { $kernel::<__m256>($($name),*) }
            }
            if is_x86_feature_detected!("avx512f") {
                // SAFETY: the CPU has these instructions.
                return unsafe { avx512($($name),*) };
            }
            if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                // SAFETY: the CPU has these instructions.
                return unsafe { avx2($($name),*) };
            }
        }
        // SAFETY: it needs no special instructions.
        unsafe { $kernel::<Portable>($($name),*) }
    }};
}

/// Multiplies rows of BF16 `weights` by each input. `out` gets a row's products side by side.
pub fn multiply(weights: &[u8], inputs: &Inputs, out: &mut [f32]) {
    dispatch!(multiply_on(weights: &[u8], inputs: &Inputs, out: &mut [f32]))
}

/// Adds to `out` each of `rows`, which start `stride` apart, times its weight.
pub fn mix(weights: &[f32], rows: &[f32], stride: usize, out: &mut [f32; SPAN]) {
    dispatch!(mix_on(weights: &[f32], rows: &[f32], stride: usize, out: &mut [f32; SPAN]))
}

/// # Safety
/// The CPU has the instructions of `L`.
#[inline(always)]
unsafe fn multiply_on<L: Lanes>(weights: &[u8], inputs: &Inputs, out: &mut [f32]) {
    let (count, width) = (inputs.count(), 2 * inputs.columns);
    let rows = weights.len() / width;
    for first in (0..count).step_by(L::INPUTS) {
        let taken = L::INPUTS.min(count - first);
        let mut row = 0;
        while row < rows {
            let (weights, out) = (&weights[row * width..], &mut out[row * count + first..]);
            // SAFETY: passed on to the caller.
            row += unsafe {
                match rows - row {
                    4.. if 4 * taken <= L::SUMS => band::<L, 4>(weights, inputs, first, taken, out),
                    2.. => band::<L, 2>(weights, inputs, first, taken, out),
                    _ => band::<L, 1>(weights, inputs, first, taken, out),
                }
            };
        }
    }
}

/// Calls the [`tile`] that is `taken` inputs wide.
///
/// # Safety
/// The CPU has the instructions of `L`.
#[inline(always)]
unsafe fn band<L: Lanes, const R: usize>(
    weights: &[u8],
    inputs: &Inputs,
    first: usize,
    taken: usize,
    out: &mut [f32],
) -> usize {
    // SAFETY: passed on to the caller.
    unsafe {
        match taken {
            1 => tile::<L, R, 1>(weights, inputs, first, out),
            2 => tile::<L, R, 2>(weights, inputs, first, out),
            3 => tile::<L, R, 3>(weights, inputs, first, out),
            4 => tile::<L, R, 4>(weights, inputs, first, out),
            5 => tile::<L, R, 5>(weights, inputs, first, out),
            _ => tile::<L, R, 6>(weights, inputs, first, out),
        }
    }
}

/// Multiplies `R` rows by `N` inputs from `first` on, with every sum in a register. Gives `R`.
///
/// # Safety
/// The CPU has the instructions of `L`.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "constant ranges are what gets unrolled"
)]
unsafe fn tile<L: Lanes, const R: usize, const N: usize>(
    weights: &[u8],
    inputs: &Inputs,
    first: usize,
    out: &mut [f32],
) -> usize {
    let (width, stride, count) = (2 * inputs.columns, inputs.stride(), inputs.count());
    let weights = weights[..R * width].as_ptr();
    let blocks = inputs.blocks[first * stride..][..N * stride].as_ptr();
    // SAFETY: every read is within the two slices just taken.
    unsafe {
        let mut sums = [[L::splat(0.0); N]; R];
        for block in 0..stride - 1 {
            let weights = weights.wrapping_add(2 * BLOCK * block);
            for row in 0..R {
                prefetch(weights.wrapping_add((R + row) * width));
            }
            for step in 0..BLOCK / 2 / L::WIDTH {
                let lane = step * L::WIDTH;
                for half in 0..2 {
                    let mut rows = [L::splat(0.0); R];
                    for row in 0..R {
                        let pairs = weights.wrapping_add(row * width + 4 * lane);
                        rows[row] = if half == 0 {
                            L::load_even(pairs)
                        } else {
                            L::load_odd(pairs)
                        };
                    }
                    for input in 0..N {
                        let numbers = blocks.wrapping_add(input * stride + block).cast::<f32>();
                        let numbers = L::load(numbers.wrapping_add(half * BLOCK / 2 + lane));
                        for row in 0..R {
                            sums[row][input] = sums[row][input].add_product(rows[row], numbers);
                        }
                    }
                }
            }
        }
        for row in 0..R {
            for input in 0..N {
                out[row * count + input] = sums[row][input].sum();
            }
        }
    }
    R
}

/// The CPU's own prefetcher stops at each page, and a row is half of one.
#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

/// # Safety
/// The CPU has the instructions of `L`.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "constant ranges are what gets unrolled"
)]
unsafe fn mix_on<L: Lanes>(weights: &[f32], rows: &[f32], stride: usize, out: &mut [f32; SPAN]) {
    assert!(weights.is_empty() || (weights.len() - 1) * stride + SPAN <= rows.len());
    let (rows, out) = (rows.as_ptr(), out.as_mut_ptr());
    // SAFETY: the assertion bounds the reads of `rows`, and the registers cover `out` exactly.
    unsafe {
        let mut sums = [L::splat(0.0); SPAN / Portable::WIDTH];
        for i in 0..SPAN / L::WIDTH {
            sums[i] = L::load(out.wrapping_add(i * L::WIDTH));
        }
        for (row, &weight) in weights.iter().enumerate() {
            for i in 0..SPAN / L::WIDTH {
                let numbers = L::load(rows.wrapping_add(row * stride + i * L::WIDTH));
                sums[i] = sums[i].add_product(L::splat(weight), numbers);
            }
        }
        for i in 0..SPAN / L::WIDTH {
            sums[i].store(out.wrapping_add(i * L::WIDTH));
        }
    }
}

#[cfg(test)]
mod tests {
    use half::bf16;

    use super::*;

    /// Small whole numbers, whose sums are exact in any order.
    fn numbers(random: &mut fastrand::Rng, count: usize) -> Vec<f32> {
        (0..count).map(|_| f32::from(random.i8(..))).collect()
    }

    /// # Safety
    /// The CPU has the instructions of `L`.
    unsafe fn agrees_with_plain_loops<L: Lanes>() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (rows, count) = (random.usize(1..12), random.usize(1..15));
            let columns = BLOCK * random.usize(1..4);
            let weights = numbers(&mut random, rows * columns);
            let vectors = numbers(&mut random, count * columns);
            let stored: Vec<u8> = weights
                .iter()
                .flat_map(|it| bf16::from_f32(*it).to_le_bytes())
                .collect();
            let mut products = vec![0.0; rows * count];
            // SAFETY: passed on to the caller.
            unsafe { multiply_on::<L>(&stored, &Inputs::new(&vectors, columns), &mut products) };
            for (at, product) in products.iter().enumerate() {
                let (row, vector) = (
                    &weights[at / count * columns..],
                    &vectors[at % count * columns..],
                );
                assert_eq!(
                    *product,
                    (0..columns).map(|i| row[i] * vector[i]).sum::<f32>()
                );
            }

            let (table, mut mixed) = (numbers(&mut random, rows * 2 * SPAN), [1.0; SPAN]);
            // SAFETY: passed on to the caller.
            unsafe { mix_on::<L>(&weights[..rows], &table, 2 * SPAN, &mut mixed) };
            for (i, sum) in mixed.iter().enumerate() {
                let terms = (0..rows).map(|row| weights[row] * table[row * 2 * SPAN + i]);
                assert_eq!(*sum, 1.0 + terms.sum::<f32>());
            }
        }
    }

    #[test]
    fn every_instruction_set_of_this_cpu_agrees_with_plain_loops() {
        // SAFETY: each set is tried only if the CPU has it.
        unsafe {
            agrees_with_plain_loops::<Portable>();
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                agrees_with_plain_loops::<std::arch::x86_64::__m256>();
            }
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx512f") {
                agrees_with_plain_loops::<std::arch::x86_64::__m512>();
            }
        }
    }
}
