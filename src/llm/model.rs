//! One model, and one request to it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures::future::OptionFuture;
use parking_lot::Mutex;
use serde_json::Value;

use super::dialect::{self, Offer};
use super::echo::Origin;
use super::endpoint::{self, Endpoint};
use super::likely::Observed;
use super::limits::Observer;
use super::reply::Assembly;
use super::request::{Learnt, Plan, Quirk, Quirks};
use super::{checks, decide, failure, in_process, json, pdf, wire};
use crate::config::models::prices::{self, Billing, Price};
use crate::config::models::{Choice, Remote, Wire};
use crate::data::decision::{Deciding, DecisionApi};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{JsonMap, Reply, Role, Usage};
use crate::data::request::{ChatRequest, Dialect, Reasoning};
use crate::data::ui::{Event, Ui};

/// How much of a request `--verbose` shows.
const DETAIL_BYTES: usize = 4000;

pub struct Model {
    /// As the endpoint knows it.
    pub name: String,
    /// As the script named it. `None` for the default.
    pub asked_as: Option<String>,
    /// A row of the provider table, `local` or `custom`.
    pub provider: String,
    /// The base URL with no secret in it, or `local`.
    pub endpoint: String,
    /// The endpoint and the name. A provider counts its limits for each model apart.
    pub address: String,
    pub dialect: Dialect,
    pub temperature: Option<f64>,
    max_tokens: Option<u64>,
    reasoning: Option<Reasoning>,
    extra: JsonMap,
    headers: Option<Digest>,
    has_own_block: bool,
    /// Otherwise requests leave the choice to the endpoint.
    is_named: bool,
    pub(super) served_by: Option<&'static str>,
    pub wire: Wire,
    wire_is_named: bool,
    pub(super) decisions: Option<DecisionApi>,
    price: Option<Price>,
    context: Option<u64>,
    pub(super) longest_reply: Option<u64>,
    /// `None` for `local`.
    pub(super) remote: Option<Endpoint>,
    pub(super) learnt: Mutex<Learnt>,
    pub(super) observed: Mutex<Observed>,
    pub(super) embedding_parts: Mutex<super::embed::Parts>,
    pub(super) refuses_pdfs: AtomicBool,
    has_been_asked: AtomicBool,
    warnings: Mutex<HashSet<String>>,
}

/// What a request's [`Plan`] borrows, beside the request and the model.
pub(super) struct Wording<'a> {
    wire: Wire,
    pub extra: Cow<'a, JsonMap>,
    pub quirks: Quirks,
    refused: Arc<[Digest]>,
}

impl Model {
    pub(super) fn new(choice: Choice, asked_as: Option<&str>) -> Self {
        let (endpoint, unnamed) = match &choice.remote {
            Some(remote) => (endpoint::shown(&remote.base_url), "default"),
            None => ("local".to_owned(), in_process::DEFAULT_MODEL),
        };
        let name = choice.model.clone().unwrap_or_else(|| unnamed.to_owned());
        Self {
            is_named: choice.model.is_some(),
            address: format!("{name} at {endpoint}"),
            name,
            asked_as: asked_as.map(str::to_owned),
            provider: choice.provider.to_owned(),
            served_by: choice.served_by,
            endpoint,
            dialect: choice.dialect,
            temperature: choice.temperature,
            reasoning: choice.reasoning,
            max_tokens: choice.max_tokens,
            extra: choice.extra,
            headers: choice.remote.as_ref().and_then(Remote::steering_headers),
            has_own_block: choice.has_own_block,
            wire: choice.wire,
            wire_is_named: choice.wire_is_named,
            decisions: choice.decisions,
            price: choice.price,
            context: choice.context,
            longest_reply: choice.longest_reply,
            remote: (choice.remote).map(|remote| Endpoint::new(remote, choice.timeout)),
            learnt: Mutex::default(),
            observed: Mutex::default(),
            embedding_parts: Mutex::default(),
            refuses_pdfs: AtomicBool::new(false),
            has_been_asked: AtomicBool::new(false),
            warnings: Mutex::default(),
        }
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// Connects for the first request of this thread, while the run starts its servers.
    pub fn connect_early(self: Arc<Self>) {
        tokio::spawn(async move {
            OptionFuture::from(self.remote.as_ref().map(Endpoint::connect_early)).await
        });
    }

    /// Whether every reply will carry a cost: reported, from a price, or nil as `local`'s is.
    pub fn has_cost(&self) -> bool {
        self.price.is_some() || self.served_by == Some("openrouter")
    }

    /// What those tokens cost at its ordinary price.
    pub fn cost_of(&self, usage: Usage) -> Option<f64> {
        Some(self.price.as_ref()?.of(usage, Billing::default()))
    }

    pub fn has_built_in_price(&self) -> bool {
        self.price.as_ref().is_some_and(|price| price.is_built_in)
    }

    /// Its price and context size, as a sentence.
    pub fn terms(&self) -> Option<String> {
        let price = match &self.price {
            None if self.has_cost() => return None,
            None => return Some("It has no known price.".into()),
            Some(price) if price.ordinary() == prices::Rates::default() => return None,
            Some(price) => price,
        };
        let prices::Rates {
            input,
            cached_input,
            output,
            ..
        } = price.ordinary();
        let source = if price.is_built_in {
            prices::edition()
        } else {
            "your `price`"
        };
        let context = self
            .context
            .map(|tokens| format!(" Its context is {tokens} tokens."));
        Some(format!(
            "A million tokens cost ${input} in (${cached_input} cached) and ${output} out, by {source}.{}",
            context.unwrap_or_default()
        ))
    }

    /// Fills in what the script left to the model's block.
    pub fn complete(&self, request: &mut ChatRequest) {
        request.model = Some(self.name.clone());
        request.temperature = request.temperature.or(self.temperature);
        request.reasoning = request.reasoning.or(self.reasoning);
        request.max_tokens = request.max_tokens.or(self.max_tokens);
        request.headers = self.headers;
        request.dialect.get_or_insert(self.dialect);
        for (key, value) in &self.extra {
            request.extra.entry(key).or_insert_with(|| value.clone());
        }
    }

    /// A hash of all in its block that can change an answer: its endpoint, and what it adds to a call.
    pub fn fingerprint(&self) -> Digest {
        let mut defaults = ChatRequest::default();
        self.complete(&mut defaults);
        let hash = Digest::of_content(&serde_json::json!([self.endpoint, defaults]));
        self.decisions.map_or(hash, |api| hash.and(&[api as u8]))
    }

    /// The `extra` that goes to the endpoints for embeddings and decisions. That of `llm` is meant for chat.
    pub fn own_extra(&self) -> Option<&JsonMap> {
        Some(&self.extra).filter(|extra| self.has_own_block && !extra.is_empty())
    }

    /// The request to one of those endpoints that has these fields.
    pub(super) fn body_with(&self, mut fields: Value, ui: &dyn Ui) -> Bytes {
        if self.is_named {
            fields["model"] = self.name.as_str().into();
        }
        for (key, value) in self.own_extra().into_iter().flatten() {
            fields[key] = value.clone();
        }
        let body = Bytes::from(fields.to_string());
        self.show_request(&body, ui);
        body
    }

    /// Gets one reply, streaming it to `ui`. Passing failures are marked `transient` and left to the
    /// host, which is the one retry layer. Call ids that have to be made up come from `key`.
    pub async fn chat(
        &self,
        request: &ChatRequest,
        key: Digest,
        ui: &dyn Ui,
        observer: &dyn Observer,
    ) -> Result<Reply> {
        if let Some(Deciding { api, menu }) = &request.decision {
            let Some(remote) = &self.remote else {
                return Box::pin(self.decide_locally(request, menu, ui)).await;
            };
            if let Some(api) = api {
                let reply = Box::pin(self.decide_at((remote, *api), request, menu, ui, observer));
                return reply.await.map_err(|error| self.explain(error));
            }
        }
        let rewritten = self.without_pdfs(request).await?;
        let request = rewritten.as_deref().unwrap_or(request);
        match self.ask(request, key, ui, observer).await {
            Err(refusal) if pdf::is_refused(request, &refusal) => {}
            reply => return reply,
        }
        let request = Box::pin(pdf::as_text(request)).await?;
        let reply = Box::pin(self.ask(&request, key, ui, observer)).await?;
        self.refuses_pdfs.store(true, Ordering::Relaxed);
        self.warn("reads no PDF, so it is given the text", ui);
        Ok(reply)
    }

    async fn ask(
        &self,
        request: &ChatRequest,
        key: Digest,
        ui: &dyn Ui,
        observer: &dyn Observer,
    ) -> Result<Reply> {
        let wording = self.wording(request, ui)?;
        let mut plan = self.plan(request, &wording);
        // A first question may start a chat. More that have no tools or history are rows.
        plan.may_go_on |=
            request.decision.is_none() && !self.has_been_asked.swap(true, Ordering::Relaxed);
        match self.reply(plan, key, ui, observer).await {
            Err(error) if self.is_remote() => Err(self.blame(error, &plan)),
            reply => reply,
        }
    }

    pub(super) fn wording<'a>(&self, request: &'a ChatRequest, ui: &dyn Ui) -> Result<Wording<'a>> {
        checks::request(request)?;
        let (mut wire, (mut extra, unknown)) = (self.wire, wire::translate(self.wire, request));
        if let Some(field) = unknown.filter(|_| !self.wire_is_named) {
            let name = wire.name();
            let loss = if wire == Wire::Messages {
                ", which caches nothing"
            } else {
                ""
            };
            self.warn(
                &format!("has no {field} on the wire `{name}`, so `chat` is used{loss}"),
                ui,
            );
            (wire, extra) = (Wire::Chat, wire::translate(Wire::Chat, request).0);
        }
        let mut learnt = self.learnt.lock();
        Ok(Wording {
            wire,
            extra,
            quirks: *learnt.quirks(&self.provider, wire, request.reasoning),
            refused: Arc::clone(&learnt.refused),
        })
    }

    pub(super) fn plan<'a>(&'a self, request: &'a ChatRequest, wording: &'a Wording) -> Plan<'a> {
        let mut roles = request.messages.iter().map(|message| message.role);
        Plan {
            request,
            offer: Offer::of(request),
            syntax: dialect::syntax(request.dialect.unwrap_or(self.dialect)),
            wire: wording.wire,
            origin: Origin {
                endpoint: &self.endpoint,
                model: &self.name,
            },
            model: self.is_named.then_some(&self.name),
            longest_reply: self.longest_reply,
            extra: &wording.extra,
            quirks: wording.quirks,
            refused: &wording.refused,
            // Writing to Claude's cache costs a quarter more, which a row's own text would not repay.
            may_go_on: !request.tools.is_empty() || roles.any(|role| role == Role::Assistant),
        }
    }

    async fn reply(
        &self,
        mut plan: Plan<'_>,
        key: Digest,
        ui: &dyn Ui,
        observer: &dyn Observer,
    ) -> Result<Reply> {
        let mut assembly = Assembly::new(plan.syntax, plan.offer, ui);
        let (sent, read) = match &self.remote {
            Some(remote) => {
                self.exchange(remote, &mut plan, &mut assembly, ui, observer)
                    .await?
            }
            None => {
                let body = wire::body(&plan);
                self.show_request(&body.json, ui);
                let run = in_process::run(&self.name, &body.json, &mut assembly, ui);
                (body.text_bytes, Box::pin(run).await)
            }
        };
        let is_whole = read.is_ok() && (assembly.is_whole() || assembly.has_ended());
        let counts = assembly.counts;
        let asked_tier = || {
            let mut asked = ["speed", "service_tier"].into_iter();
            asked.find_map(|field| prices::tier(plan.extra.get(field)?.as_str()?))
        };
        let billing = Billing {
            tier: counts.billing.tier.or_else(asked_tier),
            ..counts.billing
        };
        let usage = self.priced(counts.usage(sent, assembly.bytes(), is_whole), billing);
        self.observe(sent, usage);
        self.conclude(&plan, assembly, read, usage, key)
    }

    /// The reply, or why it is none. Either carries `usage`.
    pub(super) fn conclude(
        &self,
        plan: &Plan,
        mut assembly: Assembly,
        read: Result<()>,
        usage: Usage,
        key: Digest,
    ) -> Result<Reply> {
        let is_ollama = assembly.is_ollama || self.served_by == Some("ollama");
        let reply = read.and_then(|()| {
            if is_ollama && (assembly.is_whole() || assembly.has_ended()) {
                checks::all_was_read(checks::texts(plan.request), usage.prompt_tokens)?;
            }
            let tokens = std::mem::take(&mut assembly.tokens);
            let reply = assembly.finish(plan.origin, key)?;
            let reply = Reply {
                usage,
                probabilities: decide::probabilities(plan.request, &reply.message.content, &tokens),
                ..reply
            };
            checks::reply(&reply, plan)?;
            if reply.check_whole().is_ok() {
                self.learn_from(&reply, plan);
            }
            Ok(reply)
        });
        reply.map_err(|mut error| {
            error.usage = usage;
            error
        })
    }

    pub(super) fn blame(&self, mut error: Error, plan: &Plan) -> Error {
        failure::blame_tool(&mut error, plan.listed_tools());
        self.explain(error)
    }

    pub(super) fn priced(&self, mut usage: Usage, billing: Billing) -> Usage {
        let priced = || Some(self.price.as_ref()?.of(usage, billing));
        usage.cost = usage.cost.or_else(priced);
        usage
    }

    /// Notes what the endpoint accepted and then ignored, for the next request.
    fn learn_from(&self, reply: &Reply, plan: &Plan) {
        let ignores_schema = |wanted| super::structured(wanted, &reply.message.content).is_err();
        let quirk = if plan.names_its_choice() && reply.message.tool_calls.is_empty() {
            Quirk::NoNamedChoice
        } else if !plan.has(Quirk::SchemaInPrompt)
            && plan.answer_schema().is_some_and(ignores_schema)
        {
            Quirk::SchemaInPrompt
        } else {
            return;
        };
        let mut learnt = self.learnt.lock();
        learnt
            .quirks(&self.provider, plan.wire, plan.request.reasoning)
            .insert(quirk);
    }

    /// Shows each warning about this model once.
    pub(super) fn warn(&self, warning: &str, ui: &dyn Ui) {
        if self.warnings.lock().insert(warning.to_owned()) {
            ui.show(Event::Warning(&format!("{} {warning}", self.name)));
        }
    }

    pub(super) fn explain(&self, mut error: Error) -> Error {
        let is_refused = error.kind == Kind::Model && error.status.is_some() && !error.transient;
        if !self.is_named && is_refused {
            error.hint = Some("no model is named: add `--model NAME`, or set MODEL".into());
        }
        error.message = format!("{}: {}", self.address, error.message);
        error
    }

    pub(super) fn show_request(&self, body: &[u8], ui: &dyn Ui) {
        if ui.verbose() {
            let body = json::excerpt(&String::from_utf8_lossy(body), DETAIL_BYTES);
            ui.show(Event::Detail(&format!("to {}: {body}", self.endpoint)));
        }
    }
}
