//! Tensors in safetensors files. BF16 weights are used where they lie, so loading takes no time.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use half::{bf16, f16};
use memmap2::Mmap;
use rayon::prelude::*;
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensors};

use super::kernels::{Inputs, multiply};

/// The rows that one task multiplies: few enough to stay in a core's own cache.
const ROWS_A_TASK: usize = 64;

type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

#[derive(Default)]
pub struct Tensors(HashMap<String, (TensorInfo, Bytes, Range<usize>)>);

impl Tensors {
    pub fn add_file(&mut self, path: &Path) -> anyhow::Result<()> {
        // SAFETY: a model's files are replaced by renaming, not written while they are in use.
        let file = Arc::new(unsafe { Mmap::map(&File::open(path)?)? });
        let (header, metadata) = SafeTensors::read_metadata(&file)
            .context("it is cut short, or not in safetensors format")?;
        let data = size_of::<u64>() + header;
        for (name, tensor) in metadata.tensors() {
            let (start, end) = tensor.data_offsets;
            let range = data + start..data + end;
            self.0.insert(name, (tensor.clone(), file.clone(), range));
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The tensor's numbers as BF16, to which other types are rounded.
    fn get(&self, name: &str, shape: &[usize]) -> anyhow::Result<(Bytes, Range<usize>)> {
        let (tensor, file, range) = self
            .0
            .get(name)
            .with_context(|| format!("{name} is missing"))?;
        let stored = &(**file).as_ref()[range.clone()];
        let rounded = |numbers: &mut dyn Iterator<Item = f32>| -> (Bytes, _) {
            let bytes: Vec<u8> = numbers
                .flat_map(|it| bf16::from_f32(it).to_le_bytes())
                .collect();
            let range = 0..bytes.len();
            (Arc::new(bytes), range)
        };
        let (bytes, range) = match tensor.dtype {
            Dtype::BF16 => (file.clone(), range.clone()),
            Dtype::F16 => rounded(
                &mut stored
                    .as_chunks()
                    .0
                    .iter()
                    .map(|it| f16::from_le_bytes(*it).to_f32()),
            ),
            Dtype::F32 => rounded(
                &mut stored
                    .as_chunks()
                    .0
                    .iter()
                    .map(|it| f32::from_le_bytes(*it)),
            ),
            other => bail!("{name} is of type {other}, not BF16, F16 or F32"),
        };
        ensure!(
            tensor.shape == shape,
            "{name} does not have the shape {shape:?}"
        );
        Ok((bytes, range))
    }

    pub fn vector(&self, name: &str, length: usize) -> anyhow::Result<Vec<f32>> {
        let (bytes, range) = self.get(name, &[length])?;
        Ok(widen(&(*bytes).as_ref()[range]).collect())
    }

    pub fn optional_vector(&self, name: &str, length: usize) -> anyhow::Result<Option<Vec<f32>>> {
        self.has(name)
            .then(|| self.vector(name, length))
            .transpose()
    }

    /// `name.weight`, with `name.bias` if there is one.
    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> anyhow::Result<Matrix> {
        let (bytes, range) = self.get(&format!("{name}.weight"), &[rows, columns])?;
        let bias = self.optional_vector(&format!("{name}.bias"), rows)?;
        Ok(Matrix {
            bytes,
            start: range.start,
            rows,
            columns,
            bias,
        })
    }
}

fn widen(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|it| bf16::from_le_bytes(*it).to_f32())
}

#[derive(Clone)]
pub struct Matrix {
    bytes: Bytes,
    start: usize,
    rows: usize,
    columns: usize,
    bias: Option<Vec<f32>>,
}

impl Matrix {
    fn stored(&self, first: usize, count: usize) -> &[u8] {
        let width = 2 * self.columns;
        &(*self.bytes).as_ref()[self.start + first * width..][..count * width]
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        widen(self.stored(row, 1))
    }

    /// The upper and the lower half of the rows.
    pub fn halves(&self) -> (Self, Self) {
        let rows = self.rows / 2;
        let half = |first: usize| Self {
            bytes: self.bytes.clone(),
            start: self.start + first * 2 * self.columns,
            rows,
            columns: self.columns,
            bias: self
                .bias
                .as_ref()
                .map(|bias| bias[first..][..rows].to_vec()),
        };
        (half(0), half(rows))
    }

    /// The product with each input, one after another.
    pub fn times(&self, inputs: &Inputs) -> Vec<f32> {
        let count = inputs.count();
        let mut by_row = vec![0.0; self.rows * count];
        let tasks = by_row.par_chunks_mut(ROWS_A_TASK * count).enumerate();
        tasks.for_each(|(task, out)| {
            multiply(
                self.stored(task * ROWS_A_TASK, out.len() / count),
                inputs,
                out,
            );
        });
        let mut products = Vec::with_capacity(by_row.len());
        for input in 0..count {
            products.extend(by_row.chunks_exact(count).map(|row| row[input]));
        }
        if let Some(bias) = &self.bias {
            products
                .iter_mut()
                .zip(bias.iter().cycle())
                .for_each(|(it, bias)| *it += bias);
        }
        products
    }

    /// One number of the product with a single input.
    pub fn row_times(&self, row: usize, input: &Inputs) -> f32 {
        let mut product = [0.0];
        multiply(self.stored(row, 1), input, &mut product);
        product[0] + self.bias.as_ref().map_or(0.0, |bias| bias[row])
    }
}
