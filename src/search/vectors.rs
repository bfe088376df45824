//! Cosine similarity.

/// Enough sums side by side to fill the CPU's vector registers.
const LANES: usize = 32;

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
        let length = length(query);
        let rows = (query.len() == self.width).then(|| self.values.chunks_exact(self.width))?;
        Some(rows.map(move |row| f64::from(dot(row, query) / length)))
    }
}

fn length(vector: &[f32]) -> f32 {
    dot(vector, vector).sqrt().max(f32::MIN_POSITIVE)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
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
