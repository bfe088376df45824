//! How likely each of a few replies is. A reply's probability is the product of its tokens' and of the
//! turn's end after them, so `card` gets nothing from `card lost`. The replies form a tree, whose shared
//! beginnings are read once.

use std::collections::BTreeMap;

use super::network::{BATCH, Network, Part, Sequence};
use super::vocabulary::Token;
use crate::data::error::{Error, Kind, Result};

/// A beginning whose log-probability is this far below a whole reply's has one chance in 100,000 against
/// it. It is read no further, and its replies get 0.
const NEGLIGIBLE: f64 = 11.5;
/// Enough to pay for a pass over the weights. The likeliest go first, so most others are never read.
const BEGINNINGS_AT_ONCE: usize = 12;

pub struct Question<'a> {
    pub network: &'a Network,
    pub prompt: &'a [Token],
    pub choices: &'a [Vec<Token>],
    /// The tokens that end a turn.
    pub ends: &'a [Token],
}

/// The prompt, and the first tokens of some of the choices.
struct Beginning {
    /// All but its last token.
    sequence: Sequence,
    last: Token,
    /// The places of the choices that begin so.
    choices: Vec<usize>,
    log_probability: f64,
}

impl Question<'_> {
    /// They add up to 1. `sequence` is a part of the prompt that has been read, and gains the rest but
    /// for the last token.
    pub fn probabilities(
        &self,
        sequence: &mut Sequence,
        is_unwanted: impl Fn() -> bool,
    ) -> Result<Vec<f64>> {
        let go_on = || {
            if is_unwanted() {
                Err(Error::interrupted())
            } else {
                Ok(())
            }
        };
        let last = self.prompt.len() - 1;
        for tokens in self.prompt[sequence.len()..last].chunks(BATCH) {
            go_on()?;
            self.network.read(&mut [Part {
                sequence,
                tokens: tokens.to_vec(),
                wanted: 0,
            }]);
        }
        let mut open = vec![Beginning {
            sequence: sequence.clone(),
            last: self.prompt[last],
            choices: (0..self.choices.len()).collect(),
            log_probability: 0.0,
        }];
        let mut whole = vec![f64::NEG_INFINITY; self.choices.len()];
        while !open.is_empty() {
            go_on()?;
            let likeliest = open.split_off(open.len().saturating_sub(BEGINNINGS_AT_ONCE));
            open.extend(self.continuations(likeliest, &mut whole));
            let floor = highest(&whole) - NEGLIGIBLE;
            open.retain(|it| it.log_probability >= floor);
            open.sort_by(|a, b| a.log_probability.total_cmp(&b.log_probability));
        }
        let total = log_of_sum(&whole);
        if !total.is_finite() {
            return Err(Error::new(
                Kind::Model,
                "the local model gives none of the choices a probability",
            ));
        }
        Ok(whole.iter().map(|it| (it - total).exp()).collect())
    }

    /// Reads each beginning's last token. The choices that end there get their log-probability in
    /// `whole`, and the others are in the beginnings that it gives.
    fn continuations(&self, mut beginnings: Vec<Beginning>, whole: &mut [f64]) -> Vec<Beginning> {
        let mut parts = Vec::from_iter(beginnings.iter_mut().map(|it| Part {
            sequence: &mut it.sequence,
            tokens: vec![it.last],
            wanted: 1,
        }));
        let mut outputs = self.network.read(&mut parts);
        let all = Vec::from_iter(0..self.network.config.vocab_size as Token);
        let mut longer = Vec::new();
        for (position, beginning) in beginnings.into_iter().enumerate() {
            let scores = Vec::from_iter(outputs.scores(position, &all).into_iter().map(f64::from));
            let base = beginning.log_probability - log_of_sum(&scores);
            let ends = Vec::from_iter(self.ends.iter().map(|end| scores[*end as usize]));
            let mut by_token = BTreeMap::<Token, Vec<usize>>::new();
            for choice in beginning.choices {
                match self.choices[choice].get(beginning.sequence.len() - self.prompt.len()) {
                    Some(token) => by_token.entry(*token).or_default().push(choice),
                    None => whole[choice] = base + log_of_sum(&ends),
                }
            }
            longer.extend(by_token.into_iter().map(|(last, choices)| Beginning {
                sequence: beginning.sequence.clone(),
                last,
                choices,
                log_probability: base + scores[last as usize],
            }));
        }
        longer
    }
}

fn highest(numbers: &[f64]) -> f64 {
    numbers.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// The logarithm of the sum of the numbers that have these logarithms.
fn log_of_sum(logarithms: &[f64]) -> f64 {
    let highest = highest(logarithms);
    let shares = logarithms.iter().map(|it| (it - highest).exp());
    highest + shares.sum::<f64>().ln()
}

#[cfg(test)]
mod tests {
    use safetensors::tensor::{Dtype, TensorView};
    use serde_json::json;

    use super::*;

    const WIDTH: usize = 64;
    const ENDS: [Token; 2] = [62, 63];

    /// It has random weights, and as many tokens as it is wide.
    fn network(folder: &std::path::Path) -> Network {
        let config = json!({
            "model_type": "llama", "vocab_size": WIDTH, "hidden_size": WIDTH, "intermediate_size": WIDTH,
            "num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 512, "rms_norm_eps": 1e-5,
        });
        let vectors = "norm layers.0.input_layernorm layers.0.post_attention_layernorm";
        let matrices = "self_attn.q self_attn.k self_attn.v self_attn.o mlp.gate mlp.up mlp.down";
        let matrices = matrices
            .split(' ')
            .map(|it| format!("layers.0.{it}_proj"))
            .chain(["embed_tokens".into()]);
        let shapes = matrices
            .map(|it| (it, vec![WIDTH; 2]))
            .chain(vectors.split(' ').map(|it| (it.into(), vec![WIDTH])));
        let mut random = fastrand::Rng::with_seed(1);
        let bytes = Vec::from_iter(
            (0..11 * WIDTH * WIDTH).flat_map(|_| (random.f32() - 0.5).to_le_bytes()),
        );
        let tensors = shapes
            .zip(bytes.chunks(4 * WIDTH * WIDTH))
            .map(|((name, shape), bytes)| {
                let bytes = &bytes[..4 * shape.iter().product::<usize>()];
                (
                    format!("model.{name}.weight"),
                    TensorView::new(Dtype::F32, shape, bytes).unwrap(),
                )
            });
        std::fs::write(
            folder.join("model.safetensors"),
            safetensors::serialize(tensors, None).unwrap(),
        )
        .unwrap();
        std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
        Network::load(folder).unwrap()
    }

    /// From one pass over the prompt and that choice alone.
    fn plain_probability(network: &Network, prompt: &[Token], choice: &[Token]) -> f64 {
        let (sequence, tokens) = (&mut Sequence::default(), [prompt, choice].concat());
        let mut outputs = network.read(&mut [Part {
            sequence,
            tokens,
            wanted: choice.len() + 1,
        }]);
        let mut weight = |position, tokens: &[Token]| -> f64 {
            outputs
                .scores(position, tokens)
                .into_iter()
                .map(|it| f64::from(it).exp())
                .sum()
        };
        let (all, steps) = (
            Vec::from_iter(0..WIDTH as Token),
            choice.chunks(1).chain([&ENDS[..]]),
        );
        steps
            .enumerate()
            .map(|(at, tokens)| weight(at, tokens) / weight(at, &all))
            .product()
    }

    #[test]
    fn choices_that_begin_alike_get_what_they_would_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (network, mut random) = (&network(folder.path()), fastrand::Rng::with_seed(2));
        // Its choices reach into the next page of keys and values.
        let prompt = &Vec::from_iter((0..127).map(|_| random.u32(..60)));
        let mut choices = vec![vec![1], vec![1, 2], vec![1, 2, 3], vec![1, 3], vec![4; 9]];
        choices.extend((10..30).map(|first| vec![first, 5]));
        let plain = Vec::from_iter(
            choices
                .iter()
                .map(|it| plain_probability(network, prompt, it)),
        );
        let question = Question {
            network,
            prompt,
            choices: &choices,
            ends: &ENDS,
        };
        let mut sequence = Sequence::default();
        let found = question.probabilities(&mut sequence, || false).unwrap();
        for (found, own) in found.iter().zip(&plain) {
            let share = own / plain.iter().sum::<f64>();
            assert!(
                (found / share - 1.0).abs() < 1e-4 || *found == 0.0 && share < 1e-5,
                "{found} {share}"
            );
        }
        assert!(found[1] > 0.0 && found[4] == 0.0);
        sequence.truncate(70);
        assert_eq!(
            question.probabilities(&mut sequence, || false).unwrap(),
            found
        );
    }
}
