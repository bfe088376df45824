//! The keys and values of the tokens that have been read, and attention over them.

use std::collections::VecDeque;
use std::sync::Arc;

use rayon::prelude::*;

use super::config::{Config, LONGEST_CONTEXT};
use super::functions::softmax;
use super::kernels::{SPAN, Shape, mix};
use crate::local::vocabulary::Token;

/// A script may take turns between a few prompts, and a batch between a few rows.
const SEQUENCES_KEPT: usize = 16;

/// For `SPAN` tokens, in each layer and shared head: the keys by dimension, then the values by token.
type Page = Arc<Vec<f32>>;

/// Sequences with a common prefix share its pages.
#[derive(Clone, Default)]
pub struct Sequence {
    tokens: Vec<Token>,
    pages: Vec<Page>,
}

/// Where in a page a head's keys and values start.
fn offsets(config: &Config, layer: usize, head: usize) -> (usize, usize) {
    let size = SPAN * config.head_size();
    let keys = 2 * size * (layer * config.shared_heads() + head);
    (keys, keys + size)
}

impl Sequence {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.pages.truncate(length.div_ceil(SPAN));
    }

    /// Makes room for `tokens`, whose keys and values each layer then stores.
    pub(super) fn extend(&mut self, config: &Config, tokens: &[Token]) {
        self.tokens.extend(tokens);
        let (size, _) = offsets(config, config.num_hidden_layers, 0);
        self.pages
            .resize_with(self.len().div_ceil(SPAN), || Arc::new(vec![0.0; size]));
    }

    /// Stores the keys and values of the last tokens.
    pub(super) fn store(&mut self, config: &Config, layer: usize, keys: &[f32], values: &[f32]) {
        let (size, heads) = (config.head_size(), config.shared_heads());
        let first = self.len() - keys.len() / (size * heads);
        for (at, (key, value)) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
            let position = first + at / heads;
            let (page, slot) = (
                Arc::make_mut(&mut self.pages[position / SPAN]),
                position % SPAN,
            );
            let (keys_at, values_at) = offsets(config, layer, at % heads);
            for (dimension, number) in key.iter().enumerate() {
                page[keys_at + dimension * SPAN + slot] = *number;
            }
            page[values_at + slot * size..][..size].copy_from_slice(value);
        }
    }

    /// What the queries of the last tokens find, each among the tokens up to its own.
    pub(super) fn attend(&self, config: &Config, layer: usize, queries: &[f32]) -> Vec<f32> {
        let (size, heads) = (config.head_size(), config.shared_heads());
        // The queries that share a head are taken together, while its page is in the CPU's cache.
        let group = size * config.num_attention_heads / heads;
        let first = self.len() - queries.len() / (group * heads);
        let mut found = vec![0.0; queries.len()];
        let tasks = found.par_chunks_mut(group).zip(queries.par_chunks(group));
        tasks.enumerate().for_each(|(at, (found, queries))| {
            let seen = first + at / heads + 1;
            let pages = &self.pages[..seen.div_ceil(SPAN)];
            let (keys_at, values_at) = offsets(config, layer, at % heads);
            let (count, room) = (group / size, pages.len() * SPAN);
            let shape = |depth, width| Shape {
                count,
                depth,
                width,
            };
            let mut weights = vec![0.0; count * room];
            for (number, page) in pages.iter().enumerate() {
                let (keys, out) = (&page[keys_at..], &mut weights[number * SPAN..]);
                mix(
                    shape(size, SPAN),
                    (queries, size),
                    (keys, SPAN),
                    (out, room),
                );
            }
            for weights in weights.chunks_mut(room) {
                softmax(&mut weights[..seen], config.attention_scale());
            }
            for (number, page) in pages.iter().enumerate() {
                let used = SPAN.min(seen - number * SPAN);
                let (weights, values) = (&weights[number * SPAN..], &page[values_at..]);
                mix(
                    shape(used, size),
                    (weights, room),
                    (values, size),
                    (found, size),
                );
            }
        });
        found
    }

    fn shared_with(&self, tokens: &[Token]) -> usize {
        self.tokens
            .iter()
            .zip(tokens)
            .take_while(|(a, b)| a == b)
            .count()
    }
}

/// The last few sequences, oldest first.
#[derive(Default)]
pub struct Recent(VecDeque<Sequence>);

impl Recent {
    /// As much of `tokens` as one of these sequences, or of `others`, starts with.
    pub fn longest_prefix<'a>(
        &'a self,
        others: impl Iterator<Item = &'a Sequence>,
        tokens: &[Token],
    ) -> Sequence {
        let best = others
            .chain(&self.0)
            .max_by_key(|it| it.shared_with(tokens));
        let mut sequence = best.cloned().unwrap_or_default();
        sequence.truncate(sequence.shared_with(tokens));
        sequence
    }

    pub fn keep(&mut self, sequence: Sequence) {
        self.0
            .retain(|old| old.shared_with(&sequence.tokens) < old.len());
        let mut tokens = sequence.len() + self.0.iter().map(Sequence::len).sum::<usize>();
        while (self.0.len() >= SEQUENCES_KEPT || tokens > LONGEST_CONTEXT)
            && let Some(oldest) = self.0.pop_front()
        {
            tokens -= oldest.len();
        }
        self.0.push_back(sequence);
    }
}
