//! `--cheap learned`: logistic regression on embeddings, fitted by stochastic gradient descent.

use std::collections::HashMap;

use crate::data::digest::Digest;
use crate::search::dot;

const EPOCHS: usize = 4;
/// The first step's size, for vectors of length 1. It falls to nothing over a fit.
const RATE: f32 = 4.0;
/// A constant that ends each vector, so that a common choice can be favoured.
const BIAS: f32 = 0.2;
/// A choice whose probability is off by less is not worth an update.
const NEGLIGIBLE: f32 = 1e-3;
const LISTED_CHOICES: usize = 3;

pub struct Text {
    /// Texts of one topic have the same choices, and a classifier of their own.
    pub topic: Digest,
    pub choices: usize,
    pub vector: Vec<f32>,
}

pub struct Guess {
    /// The likeliest choices and their probabilities, the answer first.
    pub likeliest: Vec<(usize, f64)>,
    /// Higher is surer.
    pub confidence: f32,
}

pub struct Classifier {
    texts: Vec<Text>,
    width: usize,
    /// For each topic that has examples, a vector for each choice.
    weights: HashMap<Digest, Vec<f32>>,
    /// Seeded, so that the same examples give the same guesses after a kill.
    random: fastrand::Rng,
}

impl Classifier {
    pub fn new(mut texts: Vec<Text>) -> Self {
        let size = texts.iter().map(|it| it.vector.len()).max().unwrap_or(0);
        let (width, count) = (size + 1, texts.len() as f32);
        // A batch's texts are alike. Without what they share, their differences decide.
        let mut mean = vec![0.0; width];
        for text in &mut texts {
            text.vector.reserve_exact(width - text.vector.len());
            text.vector.resize(width, 0.0);
            normalise(&mut text.vector);
            add(&mut mean, 1.0 / count, &text.vector);
        }
        for text in &mut texts {
            add(&mut text.vector, -1.0, &mean);
            normalise(&mut text.vector);
            text.vector[size] = BIAS;
        }
        Self {
            texts,
            width,
            weights: HashMap::new(),
            random: fastrand::Rng::with_seed(0),
        }
    }

    /// Goes on from the last fit. Each example is a text's place and its right choice.
    pub fn fit(&mut self, mut examples: Vec<(usize, usize)>) {
        let steps = (EPOCHS * examples.len()) as f32;
        let mut steps_left = steps;
        for _ in 0..EPOCHS {
            self.random.shuffle(&mut examples);
            for (place, right) in &examples {
                let text = &self.texts[*place];
                let weights = self.weights.entry(text.topic);
                let weights = weights.or_insert_with(|| vec![0.0; text.choices * self.width]);
                let probabilities = softmax(scores(weights, &text.vector));
                for (choice, weights) in weights.chunks_mut(self.width).enumerate() {
                    let error = f32::from(choice == *right) - probabilities[choice];
                    if error.abs() > NEGLIGIBLE {
                        add(weights, error * RATE * steps_left / steps, &text.vector);
                    }
                }
                steps_left -= 1.0;
            }
        }
    }

    /// `None` if its topic has had no example.
    pub fn guess(&self, place: usize) -> Option<Guess> {
        let text = &self.texts[place];
        let scores = scores(self.weights.get(&text.topic)?, &text.vector);
        let mut order = Vec::from_iter(0..scores.len());
        let by_score = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]);
        if order.len() > LISTED_CHOICES {
            order.select_nth_unstable_by(LISTED_CHOICES, by_score);
            order.truncate(LISTED_CHOICES);
        }
        order.sort_by(by_score);
        let confidence = scores[order[0]] - scores[order[1]];
        let probabilities = softmax(scores);
        let rounded = |choice: usize| (f64::from(probabilities[choice]) * 1e4).floor() / 1e4;
        Some(Guess {
            likeliest: order.into_iter().map(|it| (it, rounded(it))).collect(),
            confidence,
        })
    }
}

/// Nearly all of the time goes here, so it uses the widest instructions that the processor has.
fn scores(weights: &[f32], vector: &[f32]) -> Vec<f32> {
    let mut scores = vec![0.0; weights.len() / vector.len()];
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (score, weights) in scores.iter_mut().zip(weights.chunks(vector.len())) {
                *score = dot(weights, vector);
            }
        },
    );
    scores
}

fn add(sum: &mut [f32], times: f32, vector: &[f32]) {
    for (sum, number) in sum.iter_mut().zip(vector) {
        *sum += times * number;
    }
}

fn normalise(vector: &mut [f32]) {
    // What is left of a text that is the mean itself is only rounding.
    let length = dot(vector, vector).sqrt().max(1e-3);
    vector.iter_mut().for_each(|number| *number /= length);
}

fn softmax(mut scores: Vec<f32>) -> Vec<f32> {
    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|it| *it = (*it - highest).exp());
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|it| *it /= total);
    scores
}
