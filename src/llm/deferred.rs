//! A request that goes through a provider's Batch API, and its answer, which a later attempt reads.

use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::model::{Model, Wording};
use super::reply::{Assembly, Counts, Decoder, Raw, fields};
use super::request::{Plan, Quirk, Remedy, remedies};
use super::{checks, failure, pdf, wire};
use crate::config::models::Wire;
use crate::config::models::prices::Billing;
use crate::data::digest::Digest;
use crate::data::error::{Error, Result};
use crate::data::message::{BATCH_PRICE, Reply, Usage};
use crate::data::request::ChatRequest;
use crate::data::ui::Ui;

fields!(Counted<'a> { usage });

/// What reading its answer takes to know of a request. It is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deferred {
    pub wire: Wire,
    body: Digest,
    pub text_bytes: usize,
    prefix: Option<Digest>,
}

/// What a provider has made of one request. It is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    /// `None` if the request was not run.
    pub status: Option<u16>,
    pub body: String,
}

impl Answer {
    /// For a request that is worth sending again.
    pub fn not_run(why: &str) -> Self {
        let body = serde_json::json!({ "error": { "message": why } }).to_string();
        Self { status: None, body }
    }

    pub fn is_success(&self) -> bool {
        matches!(self.status, Some(200..300))
    }
}

impl Model {
    /// The request's body, and what to keep for `read_deferred`.
    pub fn defer(&self, request: &ChatRequest, ui: &dyn Ui) -> Result<(Vec<u8>, Deferred)> {
        let wording = self.unstreamed(request, ui)?;
        let plan = self.plan(request, &wording);
        checks::pdf_is_read(&plan, self.served_by)?;
        let body = wire::body(&plan);
        self.show_request(&body.json, ui);
        let deferred = Deferred {
            wire: plan.wire,
            body: Digest::of(&body.json),
            text_bytes: body.text_bytes,
            prefix: body.prefix,
        };
        Ok((body.json, deferred))
    }

    /// An error is `transient` if sending the request again may help.
    pub fn read_deferred(
        &self,
        request: &ChatRequest,
        sent: &Deferred,
        answer: &Answer,
        key: Digest,
        ui: &dyn Ui,
    ) -> Result<Reply> {
        let wording = self.unstreamed(request, ui)?;
        let plan = Plan {
            wire: sent.wire,
            ..self.plan(request, &wording)
        };
        let reply = match answer.status {
            None => Err(failure::in_reply(&answer.body)),
            Some(status) if !answer.is_success() => {
                let mut refusal = failure::refusal(status, &answer.body);
                if pdf::is_refused(request, &refusal) {
                    self.refuses_pdfs.store(true, Ordering::Relaxed);
                    refusal.transient = true;
                }
                refusal.transient |= self.finds_remedy(&plan, sent, &refusal, ui);
                Err(refusal)
            }
            Some(_) => {
                let mut assembly = Assembly::new(plan.syntax, plan.offer, ui);
                assembly.echo.prefix = sent.prefix;
                let mut decoder = Decoder::new(wire::reader(sent.wire));
                let read = decoder.feed(answer.body.as_bytes(), &mut assembly);
                let read = read.and_then(|_| decoder.end(&mut assembly));
                let usage = self.at_batch_price(assembly.counts, sent.text_bytes, assembly.bytes());
                self.observe(sent.text_bytes, usage);
                self.conclude(&plan, assembly, read, usage, key)
            }
        };
        reply.map_err(|error| self.blame(error, &plan))
    }

    /// What the provider has charged for an answer.
    pub fn deferred_usage(&self, wire: Wire, answer: &Answer) -> Usage {
        let mut counts = Counts::default();
        let usage: Raw = serde_json::from_str(&answer.body)
            .map(|it: Counted| it.usage)
            .unwrap_or_default();
        match wire {
            _ if !answer.is_success() => return Usage::default(),
            Wire::Messages => counts.add_apart_from_cache(usage),
            Wire::Chat | Wire::Responses => counts.add(usage),
        }
        self.at_batch_price(counts, 0, 0)
    }

    fn at_batch_price(&self, counts: Counts, prompt_bytes: usize, reply_bytes: usize) -> Usage {
        let reported = counts.usage(prompt_bytes, reply_bytes, true);
        let billing = Billing {
            tier: None,
            ..counts.billing
        };
        let ordinary = self.priced(reported, billing).cost;
        Usage {
            cost: reported.cost.or(ordinary.map(|cost| cost * BATCH_PRICE)),
            ..reported
        }
    }

    fn unstreamed<'a>(&self, request: &'a ChatRequest, ui: &dyn Ui) -> Result<Wording<'a>> {
        let mut wording = self.wording(request, ui)?;
        wording.quirks.insert(Quirk::NoStream);
        for field in ["stream", "stream_options"] {
            wording.extra.to_mut().shift_remove(field);
        }
        Ok(wording)
    }

    /// Whether the request will be worded otherwise next time. Unlike a live one, it cannot be tried
    /// at once, so the remedy is learnt before it is known to work.
    fn finds_remedy(&self, plan: &Plan, sent: &Deferred, refusal: &Error, ui: &dyn Ui) -> bool {
        let differs = |plan: &Plan| Digest::of(&wire::body(plan).json) != sent.body;
        if differs(plan) {
            return true;
        }
        let helps = |remedy: &Remedy| {
            let (quirks, refused) = super::exchange::apply(plan, std::slice::from_ref(remedy));
            // To find out whether it has a few log-probabilities is not worth another day.
            !matches!(
                remedy,
                Remedy::Quirk(Quirk::StaleSignatures | Quirk::FewLogprobs)
            ) && differs(&Plan {
                quirks,
                refused: &refused,
                ..*plan
            })
        };
        let remedy = remedies(plan, refusal).into_iter().find(helps);
        remedy
            .inspect(|remedy| self.learn(remedy, plan, ui))
            .is_some()
    }
}
