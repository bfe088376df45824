//! Sends a request, and again for as long as a refusal shows a way round it. A refusal is not billed.

use bytes::Bytes;

use super::endpoint::{self, Endpoint};
use super::limits::Observer;
use super::model::Model;
use super::reply::Assembly;
use super::request::{Plan, Quirk, Remedy, remedies};
use super::{checks, response, wire};
use crate::data::digest::Digest;
use crate::data::error::Result;
use crate::data::ui::{Event, Ui};

impl Model {
    /// Gives the size of the text that was accepted, and whether its answer could be read. `plan`
    /// gains the quirks that it took.
    pub(super) async fn exchange(
        &self,
        remote: &Endpoint,
        plan: &mut Plan<'_>,
        assembly: &mut Assembly<'_>,
        ui: &dyn Ui,
        observer: &dyn Observer,
    ) -> Result<(usize, Result<()>)> {
        checks::pdf_is_read(plan, self.served_by)?;
        let mut tried: Vec<Remedy> = Vec::new();
        loop {
            let (quirks, refused) = apply(plan, &tried);
            let current = Plan {
                quirks,
                refused: &refused,
                ..*plan
            };
            let body = wire::body(&current);
            self.show_request(&body.json, ui);
            let json = Bytes::from(body.json);
            let refusal = match remote.send(plan.wire.path(), json.clone(), observer).await {
                // llama.cpp takes a named `tool_choice` for `auto`, without a word.
                Ok(answer) if endpoint::is_llama_cpp(&answer) && current.names_its_choice() => {
                    tried.push(Remedy::Quirk(Quirk::NoNamedChoice));
                    continue;
                }
                Ok(answer) => {
                    if endpoint::is_llama_cpp(&answer) {
                        checks::pdf_is_read(plan, Some("llama.cpp"))?;
                    }
                    // A reply may stream for minutes.
                    drop(json);
                    // Only now is it sure that these were what was wrong.
                    in_force(&tried).for_each(|remedy| self.learn(remedy, &current, ui));
                    plan.quirks = quirks;
                    assembly.echo.prefix = body.prefix;
                    let reader = wire::reader(plan.wire);
                    let read = response::read(
                        answer,
                        remote.timeout,
                        reader,
                        assembly,
                        ui.streams(),
                        observer,
                    )
                    .await;
                    return Ok((body.text_bytes, read));
                }
                Err(refusal) => refusal,
            };
            let changes_the_request = |remedy: &Remedy| {
                let (quirks, refused) =
                    apply(plan, &[&tried[..], std::slice::from_ref(remedy)].concat());
                wire::body(&Plan {
                    quirks,
                    refused: &refused,
                    ..*plan
                })
                .json
                    != json
            };
            let mut untried = remedies(
                &Plan {
                    refused: plan.refused,
                    ..current
                },
                &refusal,
            )
            .into_iter()
            .filter(|it| !tried.contains(it));
            let remedy = untried.find(changes_the_request).ok_or(refusal)?;
            tried.push(remedy);
        }
    }

    pub(super) fn learn(&self, remedy: &Remedy, plan: &Plan, ui: &dyn Ui) {
        let mut learnt = self.learnt.lock();
        match remedy {
            Remedy::Schema(schema) => learnt.refuse(&[*schema]),
            Remedy::Images(images) => {
                learnt.refuse(images);
                self.warn("refused a tool's image, so it is only told of that one", ui);
            }
            Remedy::Quirk(quirk) => {
                if *quirk != Quirk::StaleSignatures {
                    learnt
                        .quirks(&self.provider, plan.wire, plan.request.reasoning)
                        .insert(*quirk);
                }
                let is_moot = *quirk == Quirk::AlwaysThinks && plan.has(Quirk::NoEffort);
                match quirk.warning().filter(|_| !is_moot) {
                    Some(warning) => self.warn(warning, ui),
                    None => ui.show(Event::Detail(&format!("{} needs {quirk:?}", self.name))),
                }
            }
        }
    }
}

/// Remedies add up, except that each guess at which image was refused replaces the last.
fn in_force(tried: &[Remedy]) -> impl Iterator<Item = &Remedy> {
    let is_guess = |remedy: &&Remedy| matches!(remedy, Remedy::Images(_));
    let others = tried.iter().filter(move |remedy| !is_guess(remedy));
    others.chain(tried.iter().rfind(is_guess))
}

pub(super) fn apply(plan: &Plan, tried: &[Remedy]) -> (super::request::Quirks, Vec<Digest>) {
    let (mut quirks, mut refused) = (plan.quirks, plan.refused.to_vec());
    for remedy in in_force(tried) {
        match remedy {
            Remedy::Quirk(quirk) => quirks = quirks.with(*quirk),
            Remedy::Schema(schema) => refused.push(*schema),
            Remedy::Images(images) => refused.extend(images),
        }
    }
    (quirks, refused)
}
