//! A dense decoder-only transformer, as Granite, Llama and Qwen have it. `encoder` has BERT's, from the same parts.

mod attention;
mod config;
mod encoder;
mod functions;
mod kernels;
mod weights;

use std::path::Path;

use rayon::prelude::*;

pub use self::attention::{Recent, Sequence};
pub use self::config::{Config, LONGEST_CONTEXT};
pub use self::encoder::{Encoder, EncoderConfig};
use self::kernels::Inputs;
use self::weights::{Matrix, Tensors};
use super::vocabulary::Token;
use crate::data::error::Result;

/// The tokens to read at once: enough to pay for a pass over the weights, and few enough to stay
/// in a core's cache and to stop soon when asked.
pub const BATCH: usize = 72;

pub struct Network {
    pub config: Config,
    embeddings: Matrix,
    layers: Vec<Layer>,
    final_norm: Vec<f32>,
    head: Matrix,
}

/// Tokens to append to a sequence.
pub struct Part<'a> {
    pub sequence: &'a mut Sequence,
    pub tokens: Vec<Token>,
    /// For how many of the last of them the outputs are needed.
    pub wanted: usize,
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    query_norm: Option<Vec<f32>>,
    key_norm: Option<Vec<f32>>,
    output: Matrix,
    feed_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Layer {
    fn load(tensors: &Tensors, config: &Config, number: usize) -> anyhow::Result<Self> {
        let (hidden, inner, head) = (config.hidden_size, config.inner_size(), config.head_size());
        let (all, shared) = (
            head * config.num_attention_heads,
            head * config.shared_heads(),
        );
        let name = |part: &str| format!("model.layers.{number}.{part}");
        let matrix = |part, rows, columns| tensors.matrix(&name(part), rows, columns);
        let ((gate, up), down) = if tensors.has(&name("shared_mlp.input_linear.weight")) {
            let both = matrix("shared_mlp.input_linear", 2 * inner, hidden)?;
            (
                both.halves(),
                matrix("shared_mlp.output_linear", hidden, inner)?,
            )
        } else {
            let gate = matrix("mlp.gate_proj", inner, hidden)?;
            let up = matrix("mlp.up_proj", inner, hidden)?;
            ((gate, up), matrix("mlp.down_proj", hidden, inner)?)
        };
        Ok(Self {
            attention_norm: tensors.vector(&name("input_layernorm.weight"), hidden)?,
            query: matrix("self_attn.q_proj", all, hidden)?,
            key: matrix("self_attn.k_proj", shared, hidden)?,
            value: matrix("self_attn.v_proj", shared, hidden)?,
            query_norm: tensors.optional_vector(&name("self_attn.q_norm.weight"), head)?,
            key_norm: tensors.optional_vector(&name("self_attn.k_norm.weight"), head)?,
            output: matrix("self_attn.o_proj", hidden, all)?,
            feed_norm: tensors.vector(&name("post_attention_layernorm.weight"), hidden)?,
            gate,
            up,
            down,
        })
    }
}

impl Network {
    pub fn load(folder: &Path) -> Result<Self> {
        let config = Config::read(folder)?;
        Tensors::load(folder, |tensors| Self::assemble(tensors, config))
    }

    fn assemble(tensors: &Tensors, config: Config) -> anyhow::Result<Self> {
        let table = |name| tensors.matrix(name, config.vocab_size, config.hidden_size);
        let embeddings = table("model.embed_tokens")?;
        let layers = (0..config.num_hidden_layers).map(|it| Layer::load(tensors, &config, it));
        Ok(Self {
            layers: layers.collect::<Result<_, _>>()?,
            final_norm: tensors.vector("model.norm.weight", config.hidden_size)?,
            head: if tensors.has("lm_head.weight") {
                table("lm_head")?
            } else {
                embeddings.clone()
            },
            embeddings,
            config,
        })
    }

    /// Reads every part in one pass over the weights, and gives their wanted outputs in order.
    pub fn read(&self, parts: &mut [Part]) -> Outputs<'_> {
        let config = &self.config;
        let (mut turns, mut places) = (Vec::new(), Vec::new());
        for part in parts.iter_mut() {
            places.push(turns.len()..turns.len() + part.tokens.len());
            turns.extend(self.turns(part.sequence.len(), part.tokens.len()));
            part.sequence.extend(config, &part.tokens);
        }
        let embedded = (parts.iter().flat_map(|part| &part.tokens))
            .flat_map(|&token| self.embeddings.row(token as usize));
        let mut states: Vec<f32> = embedded
            .map(|it| it * config.embedding_multiplier)
            .collect();
        let add = |states: &mut [f32], changes: Vec<f32>| {
            for (state, change) in states.iter_mut().zip(changes) {
                *state += change * config.residual_multiplier;
            }
        };
        let normalized = |states: &[f32], scales: &[f32]| {
            Inputs::new(&self.normalize(states.to_vec(), scales), config.hidden_size)
        };

        for (number, layer) in self.layers.iter().enumerate() {
            let inputs = normalized(&states, &layer.attention_norm);
            let (queries, (keys, values)) = rayon::join(
                || self.place(layer.query.times(&inputs), &layer.query_norm, &turns),
                || {
                    let keys = self.place(layer.key.times(&inputs), &layer.key_norm, &turns);
                    (keys, layer.value.times(&inputs))
                },
            );
            let found = parts.par_iter_mut().zip(&places).map(|(part, place)| {
                let own = |all: &[f32]| {
                    let width = all.len() / turns.len();
                    place.start * width..place.end * width
                };
                part.sequence
                    .store(config, number, &keys[own(&keys)], &values[own(&values)]);
                part.sequence
                    .attend(config, number, &queries[own(&queries)])
            });
            let found = found.collect::<Vec<_>>().concat();
            let found = Inputs::new(&found, found.len() / turns.len());
            add(&mut states, layer.output.times(&found));

            let inputs = normalized(&states, &layer.feed_norm);
            let (mut inner, up) =
                rayon::join(|| layer.gate.times(&inputs), || layer.up.times(&inputs));
            let width = config.inner_size();
            inner
                .par_chunks_mut(width)
                .zip(up.par_chunks(width))
                .for_each(|(gates, up)| {
                    for (gate, up) in gates.iter_mut().zip(up) {
                        *gate *= up / (1.0 + (-*gate).exp());
                    }
                });
            add(&mut states, layer.down.times(&Inputs::new(&inner, width)));
        }
        let wanted = parts.iter().zip(places).flat_map(|(part, place)| {
            &states[(place.end - part.wanted) * config.hidden_size..place.end * config.hidden_size]
        });
        Outputs {
            network: self,
            states: self.normalize(wanted.copied().collect(), &self.final_norm),
            all_scores: None,
        }
    }

    /// RMS normalization of each vector.
    fn normalize(&self, mut vectors: Vec<f32>, scales: &[f32]) -> Vec<f32> {
        for vector in vectors.chunks_mut(scales.len()) {
            let squares: f32 = vector.iter().map(|it| it * it).sum();
            let factor = (squares / scales.len() as f32 + self.config.rms_norm_eps)
                .sqrt()
                .recip();
            vector
                .iter_mut()
                .zip(scales)
                .for_each(|(it, scale)| *it *= factor * scale);
        }
        vectors
    }

    /// For each position, the sine and cosine by which RoPE turns each pair of a head's dimensions.
    fn turns(&self, first: usize, count: usize) -> Vec<Vec<(f32, f32)>> {
        let pairs = self.config.head_size() / 2;
        let turn = |position: usize, pair: usize| {
            let speed = self.config.rope_theta.powf(-(pair as f64) / pairs as f64);
            let (sine, cosine) = (position as f64 * speed).sin_cos();
            (sine as f32, cosine as f32)
        };
        (first..first + count)
            .map(|position| (0..pairs).map(|pair| turn(position, pair)).collect())
            .collect()
    }

    /// Marks each token's queries or keys with its position.
    fn place(
        &self,
        mut heads: Vec<f32>,
        norm: &Option<Vec<f32>>,
        turns: &[Vec<(f32, f32)>],
    ) -> Vec<f32> {
        if let Some(scales) = norm {
            heads = self.normalize(heads, scales);
        }
        let width = heads.len() / turns.len();
        for (heads, turns) in heads.chunks_mut(width).zip(turns) {
            for head in heads.chunks_mut(2 * turns.len()) {
                let (low, high) = head.split_at_mut(turns.len());
                for ((x, y), (sine, cosine)) in low.iter_mut().zip(high).zip(turns) {
                    (*x, *y) = (*x * cosine - *y * sine, *y * cosine + *x * sine);
                }
            }
        }
        heads
    }
}

/// What the network makes of a few positions.
pub struct Outputs<'a> {
    network: &'a Network,
    states: Vec<f32>,
    all_scores: Option<Vec<f32>>,
}

impl Outputs<'_> {
    /// The logits of `tokens` as the one after `position`. The head is a large part of a small
    /// model, so when a grammar allows few tokens, only their rows are read.
    pub fn scores(&mut self, position: usize, tokens: &[Token]) -> Vec<f32> {
        let Network { config, head, .. } = self.network;
        let (width, rows) = (
            config.hidden_size,
            tokens.iter().map(|&token| token as usize),
        );
        if self.all_scores.is_none() && tokens.len() < config.vocab_size / 16 {
            let state = Inputs::new(&self.states[position * width..][..width], width);
            return rows
                .map(|row| head.row_times(row, &state) / config.logits_scaling)
                .collect();
        }
        let all =
            (self.all_scores).get_or_insert_with(|| head.times(&Inputs::new(&self.states, width)));
        rows.map(|row| all[position * config.vocab_size + row] / config.logits_scaling)
            .collect()
    }
}
