//! `llm.decide`. A decision is a model call. Under `--cheap`, an effect before it says whose.

use std::future::ready;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::model::{fitting_reply, model_named};
use super::rank::whole_vectors;
use crate::data::decision::{Chosen, Menu};
use crate::data::digest::Digest;
use crate::data::effect::{Effect, Json, State};
use crate::data::error::{Error, Kind, Result, Stop};
use crate::data::message::Usage;
use crate::host::branch::Branch;
use crate::host::cascade::{Cascade, Route, Said, Undecided};
use crate::host::operation::Operation;
use crate::host::perform::perform;
use crate::llm::Model;

/// For what an embedding has cost, which its cache does not keep.
const BYTES_A_TOKEN: usize = 4;

/// One call of `llm.decide`.
struct Asking<'a> {
    branch: &'a Branch,
    text: &'a str,
    menu: &'a Arc<Menu>,
}

/// A route as the journal has it, with names for whoever reads it there.
#[derive(Serialize, Deserialize)]
struct Routed {
    by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    choice: Option<String>,
    #[serde(flatten)]
    route: Route,
}

pub async fn decide(
    branch: &Branch,
    text: &str,
    menu: Menu,
    model: Option<&str>,
) -> Result<Chosen> {
    if menu.choices.len() == 1 {
        return Ok(Chosen::new(&menu, 0, Some(&[1.0])));
    }
    let (menu, unrecorded) = (&Arc::new(menu), &branch.unrecorded());
    let asking = Asking {
        branch: unrecorded,
        text,
        menu,
    };
    let live = Box::pin(async {
        let model = model_named(branch, model)?;
        match &branch.attempt.cascade {
            Some((cascade, row)) => Box::pin(asking.cheap_first(&model, cascade, *row)).await,
            None => Ok(asking.ask(&model).await?.0),
        }
    });
    let effect = Effect::Decide { text, menu, model };
    let chosen: Chosen = branch.recorded(effect, live).await?;
    asking.place_of(&chosen.choice)?;
    Ok(chosen)
}

impl Asking<'_> {
    fn place_of(&self, choice: &str) -> Result<usize> {
        self.menu.place_of(choice).ok_or_else(|| {
            match &self.branch.attempt.forecast {
                // An estimate has given it the reply to another question.
                Some(forecast) => forecast.lock().stop(false),
                None => Error::new(Kind::Model, format!("`{choice}` is not one of the choices")),
            }
        })
    }

    async fn ask(&self, model: &Arc<Model>) -> Result<(Chosen, Said)> {
        let mut request = model.decision(self.text, self.menu);
        let reply = fitting_reply(self.branch, model, &mut request).await;
        let reply = reply.map_err(|mut error| {
            if error.kind == Kind::Schema {
                error.message = format!(
                    "{} named none of the choices: {}",
                    model.name, error.message
                );
            }
            error
        })?;
        let named = reply.data.as_ref().and_then(|data| data["choice"].as_str());
        let (choice, usage) = (self.place_of(named.unwrap_or_default())?, reply.usage);
        let chosen = Chosen::new(self.menu, choice, reply.probabilities.as_deref());
        Ok((chosen, Said { choice, usage }))
    }

    /// Whether the journal has that model's answer, which then costs nothing.
    fn has_answer_of(&self, model: &Model) -> bool {
        let effect = Effect::Chat {
            endpoint: Some(&model.endpoint),
            request: &model.decision(self.text, self.menu),
        };
        let (content, name) = (effect.request().1.content, self.branch_name());
        let progress = self.branch.attempt.progress.lock();
        let mut records = progress.history.in_branch(content, &name);
        records.any(|(_, record)| record.state == State::Done)
    }

    fn branch_name(&self) -> String {
        self.branch.state.trail.lock().branch.clone()
    }

    async fn cheap_first(
        &self,
        model: &Arc<Model>,
        cascade: &Cascade,
        row: Digest,
    ) -> Result<Chosen> {
        let topic = (model.fingerprint()).and(Json::of(self.menu).text().as_bytes());
        let content = topic.and(self.text.as_bytes());
        let place = self.branch.state.trail.lock().item_name(content, "route");
        let id = row.and(format!("{}{place}", self.branch_name()).as_bytes());
        let effect = Effect::Route {
            cheap: &cascade.name,
            agree: cascade.agree,
            decision: cascade.route_key(content),
        };
        let send = |_| {
            let route = cascade.route(id).ok_or_else(waits);
            ready(route.map(|route| self.routed(route, model, cascade)))
        };
        let route = match perform(self.branch, Operation::new(effect), send).await {
            Ok(routed) => routed.route,
            Err(halt) if halt.stop == Some(Stop::Undecided) => {
                if !cascade.board.lock().has_waiting(id) {
                    let undecided = self.undecided(cascade, row, topic).await?;
                    cascade.board.lock().undecided.insert(id, undecided);
                }
                let is_asked = cascade.board.lock().asked.contains_key(&id);
                if is_asked {
                    let (_, said) = self.ask(model).await?;
                    cascade.board.lock().asked.insert(id, Some(said));
                }
                return Err(halt);
            }
            Err(error) => return Err(error),
        };
        cascade.board.lock().routes.remove(&cascade.route_key(id));
        // A start without `--cheap` may have replaced a cheap decision since.
        if !route.is_cheap || self.has_answer_of(model) {
            return Ok(self.ask(model).await?.0);
        }
        match route.likeliest.first() {
            Some((choice, _)) => {
                let all = spread(&route.likeliest, self.menu.choices.len());
                Ok(Chosen::new(self.menu, *choice, Some(&all)))
            }
            None => Ok(self.ask(&cascade.model).await?.0),
        }
    }

    fn routed(&self, mut route: Route, model: &Model, cascade: &Cascade) -> Routed {
        if route.is_cheap && self.has_answer_of(model) {
            (route.is_cheap, route.likeliest) = (false, Vec::new());
        }
        let by = if route.is_cheap {
            &cascade.name
        } else {
            &model.name
        };
        Routed {
            by: by.clone(),
            choice: (route.likeliest.first())
                .map(|(place, _)| self.menu.choices[*place].name.clone()),
            route,
        }
    }

    /// Gets what the batch needs to choose its route.
    async fn undecided(&self, cascade: &Cascade, row: Digest, topic: Digest) -> Result<Undecided> {
        let mut undecided = Undecided {
            row,
            topic,
            choices: self.menu.choices.len(),
            guess: None,
            vector: Vec::new(),
            usage: Usage::default(),
        };
        if cascade.learns() {
            let mut vectors = whole_vectors(self.branch, &cascade.model, &[self.text]).await?;
            undecided.vector = vectors.remove(0);
            undecided.usage.prompt_tokens = self.text.len().div_ceil(BYTES_A_TOKEN) as u64;
            undecided.usage.cost = cascade.model.cost_of(undecided.usage);
            return Ok(undecided);
        }
        match self.ask(&cascade.model).await {
            Ok((chosen, said)) => {
                if chosen.probability.is_none() {
                    self.branch.warn_once(format!(
                        "{} gives no probabilities, so its answers can stand only if nearly all are right",
                        cascade.name
                    ));
                }
                undecided.guess = Some((said.choice, chosen.probability.unwrap_or(0.0) as f32));
                undecided.usage = said.usage;
            }
            Err(error) if is_about_the_text(&error) => undecided.usage = error.usage,
            Err(error) => return Err(error),
        }
        Ok(undecided)
    }
}

/// Whether a model has refused this text, or could not read or answer it, as another model may.
fn is_about_the_text(error: &Error) -> bool {
    let code = error.data.as_ref().and_then(|data| data["code"].as_str());
    matches!(error.kind, Kind::Schema | Kind::ContextLength)
        || matches!(
            code,
            Some("refusal" | "content_filter" | "length" | "empty")
        )
}

/// The probabilities of all the choices. Those that are not `listed` share what is left.
fn spread(listed: &[(usize, f64)], choices: usize) -> Vec<f64> {
    let left = 1.0 - listed.iter().map(|(_, share)| share).sum::<f64>();
    let mut all = vec![left.max(0.0) / (choices - listed.len()).max(1) as f64; choices];
    for (place, share) in listed {
        all[*place] = *share;
    }
    all
}

fn waits() -> Error {
    Error::new(Kind::Halted, "it waits for the sample of --cheap").with_stop(Stop::Undecided)
}
