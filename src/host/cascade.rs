//! What the rows of a batch under `--cheap` share with the batch's own loop.
//!
//! A row that comes to a new decision leaves it here and halts. The batch chooses who makes each one,
//! and runs the row again, which finds that route here and puts it into its journal.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::effects::embed::embedding_model;
use super::shared::Host;
use crate::data::digest::Digest;
use crate::data::error::Result;
use crate::data::message::Usage;
use crate::llm::Model;

const LEARNED: &str = "learned";

pub struct Cascade {
    /// As `--cheap` has it.
    pub name: String,
    pub agree: f64,
    /// The cheap model, or for `learned` the one that embeds.
    pub model: Arc<Model>,
    /// A hash of the three above. A route holds only under the policy that chose it.
    pub policy: Digest,
    pub board: Mutex<Board>,
}

#[derive(Default)]
pub struct Board {
    /// Otherwise nobody will choose a route, so a new decision goes to the script's model.
    pub is_open: bool,
    /// The decisions that wait for the next round, by their ids.
    pub undecided: HashMap<Digest, Undecided>,
    /// Those that wait in the round that has begun.
    in_round: HashSet<Digest>,
    /// Those of them that the script's model is to answer while they wait, and what it has said.
    pub asked: HashMap<Digest, Option<Said>>,
    /// The routes that no journal has yet, by [`Cascade::route_key`].
    pub routes: HashMap<Digest, Route>,
}

pub struct Undecided {
    /// The key of its row.
    pub row: Digest,
    /// A hash of its menu and its model.
    pub topic: Digest,
    pub choices: usize,
    /// What the cheap model made of it: a choice, by its place in the menu, and its probability.
    pub guess: Option<(usize, f32)>,
    /// Its text's embedding, for `learned`.
    pub vector: Vec<f32>,
    /// What the guess or the vector cost.
    pub usage: Usage,
}

#[derive(Clone, Copy)]
pub struct Said {
    pub choice: usize,
    pub usage: Usage,
}

/// Who makes a decision. It is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    pub is_cheap: bool,
    /// Which of the batch's rounds has a bound that covers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<usize>,
    /// The classifier's likeliest choices, the first being its answer, with their probabilities.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub likeliest: Vec<(usize, f64)>,
}

impl Board {
    pub(super) fn has_waiting(&self, id: Digest) -> bool {
        self.undecided.contains_key(&id) || self.in_round.contains(&id)
    }

    pub fn begin_round(&mut self) -> Vec<(Digest, Undecided)> {
        self.in_round = self.undecided.keys().copied().collect();
        self.undecided.drain().collect()
    }
}

impl Cascade {
    pub fn new(host: &Host, name: &str, agree: f64) -> Result<Self> {
        let model = match name {
            LEARNED => embedding_model(
                host,
                (!host.models.has_embedding_model()).then_some("local"),
            )?,
            _ => host.models.get(Some(name))?,
        };
        host.settings.budget.check_priced(&model)?;
        Ok(Self {
            name: name.to_owned(),
            agree,
            policy: (model.fingerprint()).and(format!("{name} {agree}").as_bytes()),
            model,
            board: Mutex::default(),
        })
    }

    pub fn learns(&self) -> bool {
        self.name == LEARNED
    }

    pub(super) fn route_key(&self, id: Digest) -> Digest {
        id.and(&self.policy.0)
    }

    /// Takes the round's routes by their decisions' ids. Gives all the routes that must be stored.
    pub fn end_round(&self, routes: Vec<(Digest, Route)>) -> HashMap<Digest, Route> {
        let mut board = self.board.lock();
        board.in_round.clear();
        (board.routes).extend(routes.into_iter().map(|(id, it)| (self.route_key(id), it)));
        board.routes.clone()
    }

    /// `None` if the decision must wait for one.
    pub(super) fn route(&self, id: Digest) -> Option<Route> {
        let board = self.board.lock();
        let chosen = board.routes.get(&self.route_key(id)).cloned();
        chosen.or_else(|| (!board.is_open).then(Route::default))
    }
}
