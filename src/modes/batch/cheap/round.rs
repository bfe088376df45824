//! Chooses who makes each of the decisions that wait together.
//!
//! Every step follows from the seed and from what the script's model says, which is in the journal. So a
//! round that was stopped takes the same steps again, and pays for none of them twice.

use std::collections::{HashMap, HashSet};

use super::audit::{self, Audit};
use super::classifier::{Classifier, Guess, Text};
use super::ledger::Settled;
use super::waiting_rows::WaitingRows;
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Usage;
use crate::host::{Cascade, Route, Undecided};
use crate::system::runtime::apart;

/// How often `learned` may fit its classifier in a round.
const FITS: usize = 12;
/// Its first examples are one in this many of the decisions, and at least [`FEWEST_EXAMPLES`].
const DECISIONS_AN_EXAMPLE: usize = 40;
const FEWEST_EXAMPLES: usize = 20;

pub struct Round<'a> {
    cascade: &'a Cascade,
    rows: &'a WaitingRows<'a>,
    /// With their ids, in a random order that has nothing to do with the sample's.
    decisions: Vec<(Digest, Undecided)>,
    is_sampled: Vec<bool>,
    /// By place, the choices of the script's model. `None` if it was asked and failed.
    answers: HashMap<usize, Option<usize>>,
    /// What those cost.
    usage: Usage,
}

/// A decision's place, and the guess for it.
type Guesses = Vec<(usize, Guess)>;

/// The risk that each ranking may take in a batch's `round`, which is counted from 1.
pub fn risk(cascade: &Cascade, round: usize) -> f64 {
    audit::risk(round, if cascade.learns() { FITS } else { 1 })
}

impl<'a> Round<'a> {
    pub fn new(
        cascade: &'a Cascade,
        rows: &'a WaitingRows<'a>,
        mut decisions: Vec<(Digest, Undecided)>,
        seed: Digest,
        sample: usize,
    ) -> Self {
        let (for_order, for_sample) = (seed.and(b"order"), seed.and(b"sample"));
        decisions.sort_by_cached_key(|(id, _)| for_order.and(&id.0));
        let mut places = Vec::from_iter(0..decisions.len());
        places.sort_by_cached_key(|place| for_sample.and(&decisions[*place].0.0));
        let mut is_sampled = vec![false; decisions.len()];
        (places[..sample].iter()).for_each(|place| is_sampled[*place] = true);
        Self {
            cascade,
            rows,
            decisions,
            is_sampled,
            answers: HashMap::new(),
            usage: Usage::default(),
        }
    }

    /// Gives each decision's route by its id, as the batch's round `number`.
    pub async fn settle(
        mut self,
        audit: &Audit,
        number: usize,
    ) -> Result<(Vec<(Digest, Route)>, Settled)> {
        let sample = (0..self.decisions.len()).filter(|place| self.is_sampled[*place]);
        self.ask(Vec::from_iter(sample)).await?;
        if let failed @ 1.. = self.answers.values().filter(|it| it.is_none()).count() {
            self.rows.batch.invocation.warn(&format!(
                "the script's model failed on {failed} of the sample, each of which counts as a disagreement"
            ));
        }
        let standing = match self.cascade.learns() {
            true => self.learn(audit).await?,
            false => self.cut(audit, self.cheap_guesses()).0,
        };
        let route = |is_cheap, likeliest| Route {
            is_cheap,
            round: Some(number),
            likeliest,
        };
        let mut routes =
            Vec::from_iter(self.decisions.iter().map(|it| (it.0, route(false, vec![]))));
        for (place, guess) in standing.into_iter().filter(|it| self.is_unasked(it.0)) {
            // A cheap model's answer is in the row's journal already.
            let likeliest = Some(guess.likeliest).filter(|_| self.cascade.learns());
            routes[place].1 = route(true, likeliest.unwrap_or_default());
        }
        let costs = self.decisions.iter().filter_map(|(_, it)| it.usage.cost);
        let answered = self.answers.values().flatten().count().max(1) as f64;
        let settled = Settled {
            policy: self.cascade.policy,
            most_wrong: audit.most_wrong as u64,
            tokens_each: self.usage.total_tokens() as f64 / answered,
            cost_each: self.usage.cost.map(|cost| cost / answered),
            cheap_cost: costs.sum(),
        };
        Ok((routes, settled))
    }

    fn is_unasked(&self, place: usize) -> bool {
        !self.answers.contains_key(&place)
    }

    fn cheap_guesses(&self) -> Guesses {
        let guesses = self.decisions.iter().enumerate().filter_map(|(place, it)| {
            let (choice, confidence) = it.1.guess?;
            let likeliest = vec![(choice, confidence.into())];
            Some((
                place,
                Guess {
                    likeliest,
                    confidence,
                },
            ))
        });
        guesses.collect()
    }

    /// The guesses that stand and the others, each with the surest first.
    fn cut(&self, audit: &Audit, mut guesses: Guesses) -> (Guesses, Guesses) {
        guesses.sort_by(|a, b| b.1.confidence.total_cmp(&a.1.confidence));
        // A sample's decision on which the script's model failed counts against the guess.
        let check = |(place, guess): &(usize, Guess)| {
            self.is_sampled[*place].then(|| self.answers[place] == Some(guess.likeliest[0].0))
        };
        let others = guesses.split_off(audit.cut_off(guesses.iter().map(check)));
        (guesses, others)
    }

    /// Fits the classifier to more and more of the decisions that it is least sure of, which the
    /// script's model would have to make anyway. The sample only says when to stop: it has no part in
    /// which examples are taken, and an example is no longer among the guesses that are judged.
    async fn learn(&mut self, audit: &Audit) -> Result<Guesses> {
        let count = self.decisions.len();
        let texts = Vec::from_iter(self.decisions.iter_mut().map(|(_, it)| Text {
            topic: it.topic,
            choices: it.choices,
            vector: std::mem::take(&mut it.vector),
        }));
        let mut classifier = apart(|| Classifier::new(texts)).await;
        let mut next = Vec::from_iter(0..(count / DECISIONS_AN_EXAMPLE).max(FEWEST_EXAMPLES));
        let (mut taken, mut best) = (Vec::new(), Guesses::new());
        for _ in 0..FITS {
            self.ask(next.clone()).await?;
            taken.append(&mut next);
            let examples = taken.iter().filter_map(|it| Some((*it, self.answers[it]?)));
            let (examples, is_taken) = (examples.collect(), HashSet::<_>::from_iter(taken.clone()));
            let guesses: Guesses;
            (classifier, guesses) = apart(move || {
                classifier.fit(examples);
                let rest = (0..count).filter(|place| !is_taken.contains(place));
                let guesses = rest.filter_map(|it| Some((it, classifier.guess(it)?)));
                let guesses = guesses.collect();
                (classifier, guesses)
            })
            .await;

            let mut known = vec![false; count];
            (taken.iter().chain(guesses.iter().map(|(place, _)| place)))
                .for_each(|it| known[*it] = true);
            let (standing, others) = self.cut(audit, guesses);
            let more = taken.len().div_ceil(4);
            // Those of a topic that has had no example come first, and then the least sure.
            let ranked = standing
                .iter()
                .chain(&others)
                .rev()
                .map(|(place, _)| *place);
            next.extend((0..count).filter(|it| !known[*it]).chain(ranked).take(more));
            let saved = |all: &Guesses| all.iter().filter(|it| self.is_unasked(it.0)).count();
            if saved(&standing) >= saved(&best) {
                best = standing;
            }
            if count - self.answers.len() - saved(&best) <= more {
                break;
            }
        }
        Ok(best)
    }

    /// Has the script's model answer the decisions at these places, in their own rows.
    async fn ask(&mut self, mut places: Vec<usize>) -> Result<()> {
        places.retain(|place| self.is_unasked(*place));
        let asked = || places.iter().map(|place| &self.decisions[*place]);
        self.cascade.board.lock().asked = asked().map(|(id, _)| (*id, None)).collect();
        let ran = self.rows.run(asked().map(|(_, it)| it.row).collect()).await;
        let said = std::mem::take(&mut self.cascade.board.lock().asked);
        ran?;
        let said = Vec::from_iter(asked().map(|(id, _)| said[id]));
        let failures = said.iter().filter(|said| said.is_none()).count();
        let host = self.rows.batch.host();
        // To go on would send all the rest to a model that is failing, and save nothing once it works.
        if failures > FEWEST_EXAMPLES.max(places.len()) / 2 {
            let message = format!(
                "the script's model failed on {failures} of {} decisions in the sample of --cheap",
                places.len()
            );
            host.drain(Error::new(Kind::Halted, message));
        }
        host.drained().map_or(Ok(()), Err)?;
        for (place, said) in places.into_iter().zip(said) {
            self.answers.insert(place, said.map(|said| said.choice));
            self.usage += said.map(|said| said.usage).unwrap_or_default();
        }
        Ok(())
    }
}
