//! Tensors in safetensors files. BF16 weights are used where they lie, so loading takes no time.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use half::{bf16, f16};
use memmap2::Mmap;
use rayon::prelude::*;
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensors};

use super::kernels::{Inputs, multiply};
use crate::data::error::{Context, Kind, Result};
use crate::local::files;

/// The rows that one task multiplies: few enough to stay in a core's own cache.
const ROWS_A_TASK: usize = 64;

type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// A tensor's numbers, as its file has them.
#[derive(Clone)]
pub struct Tensor {
    info: TensorInfo,
    file: Bytes,
    range: Range<usize>,
}

impl Tensor {
    /// Row `row`, for rows of that `width`.
    pub fn row(&self, row: usize, width: usize) -> Vec<f32> {
        let size = width * self.info.dtype.bitsize() / 8;
        let stored = &(*self.file).as_ref()[self.range.clone()][row * size..][..size];
        let (halves, wholes) = (stored.as_chunks().0.iter(), stored.as_chunks().0.iter());
        match self.info.dtype {
            Dtype::BF16 => widen(stored).collect(),
            Dtype::F16 => halves.map(|it| f16::from_le_bytes(*it).to_f32()).collect(),
            _ => wholes.map(|it| f32::from_le_bytes(*it)).collect(),
        }
    }
}

pub struct Tensors(HashMap<String, Tensor>);

impl Tensors {
    /// Gives what `assemble` makes of the weights in a model's folder.
    pub fn load<T>(folder: &Path, assemble: impl FnOnce(&Self) -> anyhow::Result<T>) -> Result<T> {
        let mut tensors = Self(HashMap::new());
        for name in files::weights(folder)? {
            let path = folder.join(name);
            let added = tensors.add_file(&path);
            added
                .context(Kind::Config, || format!("cannot read {}", path.display()))
                .map_err(|error| error.with_hint("delete that file, and download it again"))?;
        }
        assemble(&tensors).context(Kind::Config, || {
            format!(
                "the weights in {} do not fit its config.json",
                folder.display()
            )
        })
    }

    fn add_file(&mut self, path: &Path) -> anyhow::Result<()> {
        // SAFETY: a model's files are replaced by renaming, not written while they are in use.
        let file = Arc::new(unsafe { Mmap::map(&File::open(path)?)? });
        let (header, metadata) = SafeTensors::read_metadata(&file)
            .map_err(|cause| anyhow!("it is cut short, or not in safetensors format: {cause}"))?;
        let data = size_of::<u64>() + header;
        for (name, tensor) in metadata.tensors() {
            let (start, end) = tensor.data_offsets;
            let range = data + start..data + end;
            let (info, file) = (tensor.clone(), file.clone());
            self.0.insert(name, Tensor { info, file, range });
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn get(&self, name: &str, shape: &[usize]) -> anyhow::Result<&Tensor> {
        let tensor = (self.0.get(name)).ok_or_else(|| anyhow!("{name} is missing"))?;
        let dtype = tensor.info.dtype;
        ensure!(
            matches!(dtype, Dtype::BF16 | Dtype::F16 | Dtype::F32),
            "{name} is of type {dtype}, not BF16, F16 or F32"
        );
        ensure!(
            tensor.info.shape == shape,
            "{name} does not have the shape {shape:?}"
        );
        Ok(tensor)
    }

    pub fn vector(&self, name: &str, length: usize) -> anyhow::Result<Vec<f32>> {
        Ok(self.get(name, &[length])?.row(0, length))
    }

    pub fn optional_vector(&self, name: &str, length: usize) -> anyhow::Result<Option<Vec<f32>>> {
        self.has(name)
            .then(|| self.vector(name, length))
            .transpose()
    }

    /// `name.weight` as BF16, to which other types are rounded, with `name.bias` if there is one.
    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> anyhow::Result<Matrix> {
        let tensor = self.get(&format!("{name}.weight"), &[rows, columns])?;
        let (bytes, start): (Bytes, _) = if tensor.info.dtype == Dtype::BF16 {
            (tensor.file.clone(), tensor.range.start)
        } else {
            let numbers = (0..rows).flat_map(|row| tensor.row(row, columns));
            let rounded = numbers.flat_map(|it| bf16::from_f32(it).to_le_bytes());
            (Arc::new(Vec::from_iter(rounded)), 0)
        };
        let bias = self.optional_vector(&format!("{name}.bias"), rows)?;
        Ok(Matrix {
            bytes,
            start,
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
