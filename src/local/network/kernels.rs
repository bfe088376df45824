//! The two loops in which a network spends its time, on the widest vectors that the CPU has.
//!
//! A sum is added up in the same order however many inputs come with it. So a reply does not depend
//! on what was cached, guessed or read in one batch.

use pulp::bytemuck::{self, Zeroable};
use pulp::{Arch, Simd, WithSimd};

/// A matrix is a whole number of these wide.
pub const BLOCK: usize = 32;
/// The width of the rows that [`mix`] adds up fastest.
pub const SPAN: usize = 64;
/// The most inputs that are multiplied at once.
const INPUTS_AT_ONCE: usize = 6;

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

/// Multiplies rows of BF16 `weights` by each input. `out` gets a row's products side by side.
pub fn multiply(weights: &[u8], inputs: &Inputs, out: &mut [f32]) {
    dispatch(Multiply {
        weights,
        inputs,
        out,
    });
}

/// The rows of a matrix, as its numbers from the first on, and how far apart the rows start.
pub type Rows<'a> = (&'a [f32], usize);

/// The sizes of a product of a `count` by `depth` matrix and a `depth` by `width` one.
#[derive(Clone, Copy)]
pub struct Shape {
    pub count: usize,
    pub depth: usize,
    /// A whole number of blocks.
    pub width: usize,
}

/// Adds the product of `weights` and `rows` to `out`. So each row of `out` gains a mixture of `rows`.
pub fn mix(shape: Shape, weights: Rows, rows: Rows, out: (&mut [f32], usize)) {
    assert!(shape.width.is_multiple_of(BLOCK));
    dispatch(Mix {
        shape,
        weights,
        rows,
        out,
    });
}

/// Runs `kernel` compiled for this CPU. That holds only for what is inlined into it, hence every
/// `inline(always)` below.
fn dispatch(kernel: impl WithSimd<Output = ()>) {
    match Arch::new() {
        // Arrays of four, which the compiler turns into the vectors that every 64-bit CPU has.
        Arch::Scalar => pulp::Scalar128b.vectorize(kernel),
        arch => arch.dispatch(kernel),
    }
}

/// `sum + a * b`
#[inline(always)]
fn add_product<S: Simd>(simd: S, sum: S::f32s, a: S::f32s, b: S::f32s) -> S::f32s {
    // An x86 CPU without AVX2 has no fused instruction, and pulp would call a slow library for it.
    if const { cfg!(target_arch = "x86_64") && S::F32_LANES == 4 } {
        simd.add_f32s(sum, simd.mul_f32s(a, b))
    } else {
        simd.mul_add_e_f32s(a, b, sum)
    }
}

struct Multiply<'a> {
    weights: &'a [u8],
    inputs: &'a Inputs,
    out: &'a mut [f32],
}

impl WithSimd for Multiply<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let count = self.inputs.count();
        for first in (0..count).step_by(INPUTS_AT_ONCE) {
            match count - first {
                1 => self.all_rows::<S, 1>(simd, first),
                2 => self.all_rows::<S, 2>(simd, first),
                3 => self.all_rows::<S, 3>(simd, first),
                4 => self.all_rows::<S, 4>(simd, first),
                5 => self.all_rows::<S, 5>(simd, first),
                _ => self.all_rows::<S, INPUTS_AT_ONCE>(simd, first),
            }
        }
        let rows = self.rows();
        for row in rows - rows % 4..rows {
            for input in 0..count {
                self.tile::<S, 1, 1>(simd, row, input);
            }
        }
    }
}

#[allow(
    clippy::needless_range_loop,
    reason = "constant ranges are what gets unrolled"
)]
impl Multiply<'_> {
    fn rows(&self) -> usize {
        self.weights.len() / (2 * self.inputs.columns)
    }

    /// Multiplies each whole group of four rows by `N` inputs from `first` on.
    #[inline(always)]
    fn all_rows<S: Simd, const N: usize>(&mut self, simd: S, first: usize) {
        let groups = self.rows() / 4;
        // The sums stay in registers beside the weights. One that spills halves the speed.
        if const { 4 * N + 8 <= S::REGISTER_COUNT } {
            for group in 0..groups {
                self.tile::<S, 4, N>(simd, 4 * group, first);
            }
        } else {
            for pair in 0..2 * groups {
                self.tile::<S, 2, N>(simd, 2 * pair, first);
            }
        }
    }

    /// Multiplies `R` rows from `top` on by `N` inputs from `first` on.
    #[inline(always)]
    fn tile<S: Simd, const R: usize, const N: usize>(&mut self, simd: S, top: usize, first: usize) {
        let (stride, count) = (self.inputs.stride(), self.inputs.count());
        let length = stride - 1;
        // Slices of one length let the compiler drop the bounds checks from the loop.
        let (mut rows, mut inputs): ([&[[u8; 2 * BLOCK]]; R], [&[Block]; N]) = ([&[]; R], [&[]; N]);
        for row in 0..R {
            rows[row] = &self.weights.as_chunks().0[(top + row) * length..][..length];
        }
        for input in 0..N {
            inputs[input] = &self.inputs.blocks[(first + input) * stride..][..length];
        }

        let mut sums = [[S::f32s::zeroed(); N]; R];
        for block in 0..length {
            for row in 0..R {
                prefetch(rows[row].as_ptr().wrapping_add(R * length + block).cast());
            }
            for step in 0..BLOCK / 2 / S::F32_LANES {
                let lane = step * S::F32_LANES;
                for half in 0..2 {
                    let mut weights = [S::f32s::zeroed(); R];
                    for row in 0..R {
                        weights[row] = unpack(simd, &rows[row][block][4 * lane..], half);
                    }
                    for input in 0..N {
                        let numbers = load::<S>(&inputs[input][block].0[half * BLOCK / 2 + lane..]);
                        for row in 0..R {
                            let sum = &mut sums[row][input];
                            *sum = add_product(simd, *sum, weights[row], numbers);
                        }
                    }
                }
            }
        }
        for row in 0..R {
            for input in 0..N {
                let sum = simd.reduce_sum_f32s(sums[row][input]);
                self.out[(top + row) * count + first + input] = sum;
            }
        }
    }
}

/// The first (`half` 0) or second of each pair of BF16 numbers. A BF16 is the upper half of an `f32`.
#[inline(always)]
fn unpack<S: Simd>(simd: S, pairs: &[u8], half: usize) -> S::f32s {
    let pairs: S::u32s = bytemuck::pod_read_unaligned(&pairs[..size_of::<S::u32s>()]);
    simd.transmute_f32s_u32s(match half {
        0 => simd.wrapping_dyn_shl_u32s(pairs, simd.splat_u32s(16)),
        _ => simd.and_u32s(pairs, simd.splat_u32s(0xffff_0000)),
    })
}

#[inline(always)]
fn load<S: Simd>(numbers: &[f32]) -> S::f32s {
    S::as_simd_f32s(&numbers[..S::F32_LANES]).0[0]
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

struct Mix<'a> {
    shape: Shape,
    weights: Rows<'a>,
    rows: Rows<'a>,
    out: (&'a mut [f32], usize),
}

impl WithSimd for Mix<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let Shape { count, width, .. } = self.shape;
        for first in (0..count).step_by(INPUTS_AT_ONCE) {
            for left in (0..width).step_by(SPAN) {
                match width - left {
                    BLOCK => self.strip::<S, BLOCK>(simd, first, left),
                    _ => self.strip::<S, SPAN>(simd, first, left),
                }
            }
        }
    }
}

#[allow(
    clippy::needless_range_loop,
    reason = "constant ranges are what gets unrolled"
)]
impl Mix<'_> {
    #[inline(always)]
    fn strip<S: Simd, const WIDTH: usize>(&mut self, simd: S, first: usize, left: usize) {
        match self.shape.count - first {
            1 => self.tiles::<S, WIDTH, 1>(simd, first, left),
            2 => self.tiles::<S, WIDTH, 2>(simd, first, left),
            3 => self.tiles::<S, WIDTH, 3>(simd, first, left),
            4 => self.tiles::<S, WIDTH, 4>(simd, first, left),
            5 => self.tiles::<S, WIDTH, 5>(simd, first, left),
            _ => self.tiles::<S, WIDTH, INPUTS_AT_ONCE>(simd, first, left),
        }
    }

    /// Makes `WIDTH` columns of `N` rows, in the widest tiles whose sums stay in registers.
    #[inline(always)]
    fn tiles<S: Simd, const WIDTH: usize, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        left: usize,
    ) {
        if const { 4 * N + 4 <= S::REGISTER_COUNT && 4 * S::F32_LANES <= WIDTH } {
            for tile in 0..WIDTH / (4 * S::F32_LANES) {
                self.tile::<S, N, 4>(simd, first, left + tile * 4 * S::F32_LANES);
            }
        } else {
            for tile in 0..WIDTH / (2 * S::F32_LANES) {
                self.tile::<S, N, 2>(simd, first, left + tile * 2 * S::F32_LANES);
            }
        }
    }

    /// Makes `V` vectors from the column `left` on, in `N` rows from `first` on.
    #[inline(always)]
    fn tile<S: Simd, const N: usize, const V: usize>(
        &mut self,
        simd: S,
        first: usize,
        left: usize,
    ) {
        let (depth, (rows, stride)) = (self.shape.depth, self.rows);
        let (mut weights, mut sums): ([&[f32]; N], _) = ([&[]; N], [[S::f32s::zeroed(); V]; N]);
        for input in 0..N {
            weights[input] = &self.weights.0[(first + input) * self.weights.1..][..depth];
            sums[input] = *self.sums::<S, V>(first + input, left);
        }
        for row in 0..depth {
            let numbers = S::as_simd_f32s(&rows[row * stride + left..][..V * S::F32_LANES]).0;
            for input in 0..N {
                let weight = simd.splat_f32s(weights[input][row]);
                for i in 0..V {
                    sums[input][i] = add_product(simd, sums[input][i], weight, numbers[i]);
                }
            }
        }
        for input in 0..N {
            *self.sums::<S, V>(first + input, left) = sums[input];
        }
    }

    #[inline(always)]
    fn sums<S: Simd, const V: usize>(&mut self, row: usize, left: usize) -> &mut [S::f32s; V] {
        let (vectors, _) = S::as_mut_simd_f32s(&mut self.out.0[row * self.out.1 + left..]);
        vectors
            .first_chunk_mut()
            .expect("`out` has the product's shape")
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

    fn agrees_with_plain_loops(simd: impl Simd) {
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
            simd.vectorize(Multiply {
                weights: &stored,
                inputs: &Inputs::new(&vectors, columns),
                out: &mut products,
            });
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

            let (depth, width, stride) = (rows, columns, columns + 1);
            let (shares, table) = (
                numbers(&mut random, count * depth),
                numbers(&mut random, depth * stride),
            );
            let mut mixed = vec![1.0; count * width];
            simd.vectorize(Mix {
                shape: Shape {
                    count,
                    depth,
                    width,
                },
                weights: (&shares, depth),
                rows: (&table, stride),
                out: (&mut mixed, width),
            });
            for (at, sum) in mixed.iter().enumerate() {
                let (shares, column) = (&shares[at / width * depth..], &table[at % width..]);
                let terms = (0..depth).map(|row| shares[row] * column[row * stride]);
                assert_eq!(*sum, 1.0 + terms.sum::<f32>());
            }
        }
    }

    #[test]
    fn every_width_of_vector_agrees_with_plain_loops() {
        // These stand in for NEON and AVX-512 on a CPU that has neither.
        agrees_with_plain_loops(pulp::Scalar128b);
        agrees_with_plain_loops(pulp::Scalar512b);
        struct ThisCpu;
        impl WithSimd for ThisCpu {
            type Output = ();

            fn with_simd<S: Simd>(self, simd: S) {
                agrees_with_plain_loops(simd);
            }
        }
        dispatch(ThisCpu);
    }
}
