//! What `--cheap` keeps with a batch, and the summary that is made from it.

use std::collections::HashMap;

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use crate::data::digest::Digest;
use crate::data::effect::{json_of, read_recorded};
use crate::data::error::Result;
use crate::host::{Cascade, Route};
use crate::modes::batch::OpenBatch;
use crate::terminal::describe_cost;

/// Its name among the batch's notes.
const NOTE: &str = "cheap";

#[derive(Serialize, Deserialize)]
pub struct Ledger {
    pub seed: Digest,
    pub rounds: Vec<Settled>,
    /// Those that have been chosen, and may not be in their rows' journals yet.
    pub routes: HashMap<Digest, Route>,
}

/// A round whose decisions all have their routes.
#[derive(Serialize, Deserialize)]
pub struct Settled {
    pub policy: Digest,
    pub most_wrong: u64,
    /// The mean of a decision by the script's model.
    pub tokens_each: f64,
    pub cost_each: Option<f64>,
    /// Of all the round's guesses or embeddings.
    pub cheap_cost: f64,
}

impl Ledger {
    pub fn new() -> Self {
        Self {
            seed: Digest(uuid::Uuid::new_v4().into_bytes()),
            rounds: Vec::new(),
            routes: HashMap::new(),
        }
    }

    pub fn load(batch: &OpenBatch) -> Result<Self> {
        let kept = batch.state.borrow().notes.get(NOTE).cloned();
        kept.map_or_else(|| Ok(Self::new()), read_recorded)
    }

    pub fn rounds_under(&self, cascade: &Cascade) -> usize {
        let rounds = self.rounds.iter();
        rounds.filter(|it| it.policy == cascade.policy).count()
    }

    pub async fn save(&self, batch: &OpenBatch) -> Result<()> {
        (batch.state.borrow_mut().notes).insert(NOTE.to_owned(), json_of(self));
        batch.save().await
    }
}

/// Says what `--cheap` has made of the decisions of the rows that the batch has now.
pub async fn report(batch: &OpenBatch) -> Result<()> {
    let invocation = &batch.invocation;
    let Some(cascade) = &invocation.cascade else {
        return Ok(());
    };
    let rounds = Ledger::load(batch)?.rounds;
    let (mut all, mut cheap, mut wrong) = (0, 0, 0);
    let (mut tokens, mut dollars, mut was_sampled) = (0.0, Some(0.0), false);
    for (round, routed) in batch.host().store.routes(batch.job.id).await? {
        (all, cheap) = (all + routed.all, cheap + routed.cheap);
        if let Some(round) = round.and_then(|number| rounds.get(number)) {
            wrong += round.most_wrong.min(routed.cheap);
            tokens += round.tokens_each * routed.cheap as f64;
            let saved = |(sum, each)| sum + each * routed.cheap as f64 - round.cheap_cost;
            dollars = dollars.zip(round.cost_each).map(saved);
            was_sampled = true;
        }
    }
    if all == 0 {
        return Ok(());
    }
    let (name, count) = (&cascade.name, HumanCount(all));
    if cheap == 0 {
        let why = match was_sampled {
            true => "no cut-off was safe",
            false => "there were too few new decisions",
        };
        invocation.warn(&format!(
            "--cheap {name} saved nothing: {why} for --agree {}, so the script's model made all {count} decisions",
            cascade.agree
        ));
        return Ok(());
    }
    let saving = match dollars.filter(|dollars| *dollars != 0.0) {
        Some(lost @ ..0.0) => format!("cost about {} more than it saved", describe_cost(-lost)),
        Some(saved) => format!("saved about {}", describe_cost(saved)),
        None => format!(
            "saved about {} tokens of the script's model",
            HumanCount(tokens as u64)
        ),
    };
    invocation.notice(&format!(
        "--cheap {name} made {} of {count} decisions ({}%), and {saving}",
        HumanCount(cheap),
        cheap * 100 / all,
    ));
    let remark = match wrong as f64 > (1.0 - cascade.agree) * all as f64 + 1e-6 {
        true => {
            "; --agree holds for them together with the rows that are not done or have left the input"
        }
        false => "",
    };
    invocation.notice(&format!(
        "with 95% confidence, at least {:.1}% of the {count} are what the script's model would decide{remark}",
        ((all - wrong) * 1000 / all) as f64 / 10.0,
    ));
    Ok(())
}
