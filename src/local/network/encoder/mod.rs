//! BERT, which gives a text its vector. Several texts are read as one list of tokens, with no padding.
//! No sum mixes texts or changes its order, so a text's vector does not depend on its company.

mod config;

use std::path::Path;

use rayon::prelude::*;

pub use self::config::EncoderConfig;
use super::functions::{gelu, layer_norm, softmax};
use super::kernels::{BLOCK, SPAN, Shape, mix};
use super::weights::{Tensor, Tensors};
use crate::data::error::Result;
use crate::local::vocabulary::Token;

pub struct Encoder {
    pub config: EncoderConfig,
    words: Tensor,
    positions: Tensor,
    /// What BERT adds to each token of a text that is not the second of a pair.
    first_segment: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    feed_norm: Norm,
}

impl Layer {
    fn load(tensors: &Tensors, config: &EncoderConfig, number: usize) -> anyhow::Result<Self> {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let name = |part: &str| format!("encoder.layer.{number}.{part}");
        let linear = |part, outputs, inputs| Linear::load(tensors, &name(part), outputs, inputs);
        Ok(Self {
            query: linear("attention.self.query", hidden, hidden)?,
            key: linear("attention.self.key", hidden, hidden)?,
            value: linear("attention.self.value", hidden, hidden)?,
            output: linear("attention.output.dense", hidden, hidden)?,
            attention_norm: Norm::load(tensors, config, &name("attention.output.LayerNorm"))?,
            up: linear("intermediate.dense", inner, hidden)?,
            down: linear("output.dense", hidden, inner)?,
            feed_norm: Norm::load(tensors, config, &name("output.LayerNorm"))?,
        })
    }
}

impl Encoder {
    pub fn load(folder: &Path) -> Result<Self> {
        let config = EncoderConfig::read(folder)?;
        Tensors::load(folder, |tensors| {
            let width = config.hidden_size;
            let table = |name: &str, rows: usize| {
                tensors.get(
                    &format!("embeddings.{name}_embeddings.weight"),
                    &[rows, width],
                )
            };
            let layers = (0..config.num_hidden_layers).into_par_iter();
            Ok(Self {
                words: table("word", config.vocab_size)?.clone(),
                positions: table("position", config.max_position_embeddings)?.clone(),
                first_segment: table("token_type", config.type_vocab_size)?.row(0, width),
                norm: Norm::load(tensors, &config, "embeddings.LayerNorm")?,
                layers: layers
                    .map(|it| Layer::load(tensors, &config, it))
                    .collect::<anyhow::Result<_>>()?,
                config,
            })
        })
    }

    /// A vector of length 1 for each text. Each has from 1 to `longest_text` tokens.
    pub fn read(&self, texts: &[Vec<Token>]) -> Vec<Vec<f32>> {
        let width = self.config.hidden_size;
        let (mut states, mut places) = (Vec::new(), Vec::new());
        for text in texts {
            places.push(states.len()..states.len() + text.len() * width);
            for (position, token) in text.iter().enumerate() {
                let (word, position) = (
                    self.words.row(*token as usize, width),
                    self.positions.row(position, width),
                );
                let parts = word.iter().zip(&self.first_segment).zip(position);
                states.extend(parts.map(|((word, segment), position)| word + segment + position));
            }
        }
        self.norm.apply(&mut states);
        for layer in &self.layers {
            let projected = [&layer.query, &layer.key, &layer.value].map(|it| it.times(&states));
            let mut found = vec![0.0; states.len()];
            for place in &places {
                let own = projected.each_ref().map(|all| &all[place.clone()]);
                self.attend(own, &mut found[place.clone()]);
            }
            layer.output.add_product(&found, &mut states);
            layer.attention_norm.apply(&mut states);

            let mut inner = layer.up.times(&states);
            gelu(&mut inner);
            layer.down.add_product(&inner, &mut states);
            layer.feed_norm.apply(&mut states);
        }
        places
            .into_iter()
            .map(|place| self.pool(&states[place]))
            .collect()
    }

    /// Adds to `found` what each token of one text finds among all of that text's.
    fn attend(&self, [queries, keys, values]: [&[f32]; 3], found: &mut [f32]) {
        let all = self.config.hidden_size;
        let (count, size) = (queries.len() / all, all / self.config.num_attention_heads);
        let (room, shape) = (count.next_multiple_of(BLOCK), |depth, width| Shape {
            count,
            depth,
            width,
        });
        let (mut by_dimension, mut weights) = (vec![0.0; size * room], vec![0.0; count * room]);
        for head in (0..all).step_by(size) {
            for (token, key) in keys.chunks(all).enumerate() {
                for (dimension, number) in key[head..][..size].iter().enumerate() {
                    by_dimension[dimension * room + token] = *number;
                }
            }
            weights.fill(0.0);
            mix(
                shape(size, room),
                (&queries[head..], all),
                (&by_dimension, room),
                (&mut weights, room),
            );
            for weights in weights.chunks_mut(room) {
                softmax(&mut weights[..count], (size as f32).sqrt().recip());
            }
            mix(
                shape(count, size),
                (&weights, room),
                (&values[head..], all),
                (&mut found[head..], all),
            );
        }
    }

    fn pool(&self, states: &[f32]) -> Vec<f32> {
        let (first, others) = states.split_at(self.config.hidden_size);
        let mut vector = first.to_vec();
        if !self.config.pools_first {
            others
                .chunks(first.len())
                .for_each(|state| add(&mut vector, state));
        }
        let length = vector.iter().map(|it| it * it).sum::<f32>().sqrt();
        vector
            .iter()
            .map(|it| it / length.max(f32::MIN_POSITIVE))
            .collect()
    }
}

fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut()
        .zip(terms)
        .for_each(|(sum, term)| *sum += term);
}

struct Norm {
    scales: Vec<f32>,
    shifts: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    fn load(tensors: &Tensors, config: &EncoderConfig, name: &str) -> anyhow::Result<Self> {
        Ok(Self {
            scales: tensors.vector(&format!("{name}.weight"), config.hidden_size)?,
            shifts: tensors.vector(&format!("{name}.bias"), config.hidden_size)?,
            epsilon: config.layer_norm_eps,
        })
    }

    fn apply(&self, vectors: &mut [f32]) {
        layer_norm(vectors, &self.scales, &self.shifts, self.epsilon);
    }
}

/// A matrix and a bias, laid out for many inputs at once. The chat model's `Matrix` suits few.
struct Linear {
    /// From `start` on, a panel for each `SPAN` outputs, with a row for each input.
    panels: Vec<f32>,
    /// The first place at which a vector does not straddle two of the cache's lines.
    start: usize,
    inputs: usize,
    bias: Vec<f32>,
}

impl Linear {
    fn load(tensors: &Tensors, name: &str, outputs: usize, inputs: usize) -> anyhow::Result<Self> {
        let weights = tensors.get(&format!("{name}.weight"), &[outputs, inputs])?;
        let mut panels = vec![0.0_f32; outputs * inputs + SPAN];
        let start = panels.as_ptr().align_offset(64).min(SPAN);
        for output in 0..outputs {
            let column = panels[start + output / SPAN * SPAN * inputs + output % SPAN..].iter_mut();
            for (place, weight) in column.step_by(SPAN).zip(weights.row(output, inputs)) {
                *place = weight;
            }
        }
        let bias = tensors.vector(&format!("{name}.bias"), outputs)?;
        Ok(Self {
            panels,
            start,
            inputs,
            bias,
        })
    }

    fn times(&self, vectors: &[f32]) -> Vec<f32> {
        let mut products = vec![0.0; vectors.len() / self.inputs * self.bias.len()];
        self.add_product(vectors, &mut products);
        products
    }

    fn add_product(&self, vectors: &[f32], sums: &mut [f32]) {
        let (depth, outputs) = (self.inputs, self.bias.len());
        sums.chunks_mut(outputs)
            .for_each(|sums| add(sums, &self.bias));
        let shape = Shape {
            count: vectors.len() / depth,
            depth,
            width: SPAN,
        };
        for (number, panel) in self.panels[self.start..]
            .chunks_exact(depth * SPAN)
            .enumerate()
        {
            mix(
                shape,
                (vectors, depth),
                (panel, SPAN),
                (&mut sums[number * SPAN..], outputs),
            );
        }
    }
}
