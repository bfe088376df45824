//! Cosine similarity.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// Enough sums side by side to fill the CPU's vector registers.
const LANES: usize = 32;
/// Fewer than this are read sooner than a thread starts.
const VALUES_A_THREAD: usize = 1 << 20;

/// Vectors of one size, each of length 1.
#[derive(Default)]
pub struct Matrix {
    width: usize,
    values: Vec<f32>,
}

impl Matrix {
    /// False if the vector is of another size than those before it.
    pub fn push(&mut self, vector: &[f32]) -> bool {
        if self.values.is_empty() {
            self.width = vector.len();
        }
        let length = length(vector);
        self.values
            .extend(vector.iter().map(|value| value / length));
        vector.len() == self.width
    }

    /// One for each row, unless `query` is of another size.
    pub fn similarities(&self, query: &[f32]) -> Option<impl Iterator<Item = f64>> {
        if query.len() != self.width {
            return None;
        }
        let mut products = vec![0.0; self.values.len() / self.width];
        // The time goes into reading memory, which one core cannot do at its full rate.
        let threads = (self.values.len() / VALUES_A_THREAD).clamp(1, *CORES);
        let share = products.len().div_ceil(threads);
        thread::scope(|scope| {
            let mut parts =
                (self.values.chunks(share * self.width)).zip(products.chunks_mut(share));
            let own = parts.next();
            for (rows, products) in parts {
                scope.spawn(|| multiply(rows, query, products));
            }
            own.map(|(rows, products)| multiply(rows, query, products))
        });
        let length = length(query);
        Some(
            products
                .into_iter()
                .map(move |product| f64::from(product / length)),
        )
    }
}

fn multiply(rows: &[f32], query: &[f32], products: &mut [f32]) {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (row, product) in rows.chunks_exact(query.len()).zip(products) {
                *product = dot(row, query);
            }
        },
    );
}

fn length(vector: &[f32]) -> f32 {
    dot(vector, vector).sqrt().max(f32::MIN_POSITIVE)
}

/// Inlined, so that it is compiled for the vectors that `dispatch` has found.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.into_iter().chain(rest).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_are_shared_among_threads_keep_their_places() {
        let (width, mut matrix) = (1025, Matrix::default());
        let vector = |row: usize| {
            let mut vector = vec![0.0; width];
            (vector[0], vector[width - 1]) = (row as f32, 1000.0);
            vector
        };
        assert!((0..2101).all(|row| matrix.push(&vector(row))));
        let scores = Vec::from_iter(matrix.similarities(&vector(0)).unwrap());
        assert_eq!(scores.len(), 2101);
        for (row, score) in scores.into_iter().enumerate() {
            assert!((score - 1000.0 / (row as f64).hypot(1000.0)).abs() < 1e-6);
        }
    }
}
