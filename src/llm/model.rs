//! One model, and one exchange with it.

use bytes::Bytes;
use parking_lot::Mutex;

use super::dialect::{self, Offer};
use super::endpoint::{self, Endpoint};
use super::reply::Assembly;
use super::request::{Plan, Quirk, Quirks};
use super::{failure, json, response, schema};
use crate::config::models::{Choice, Price};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{ChatRequest, Dialect, Reply, ToolChoice};
use crate::data::ui::{Event, Ui};

/// How much of a request `--verbose` shows.
const DETAIL_BYTES: usize = 4000;

pub struct Model {
    /// As the endpoint knows it.
    pub name: String,
    /// A row of the provider table, `local` or `custom`.
    pub provider: String,
    /// The base URL with no secret in it, or `local`.
    pub endpoint: String,
    pub dialect: Dialect,
    pub temperature: Option<f64>,
    /// Otherwise requests leave the choice to the endpoint.
    is_named: bool,
    price: Option<Price>,
    /// `None` for `local`.
    remote: Option<Endpoint>,
    quirks: Mutex<Quirks>,
}

impl Model {
    pub(super) fn new(choice: Choice) -> Self {
        let (endpoint, unnamed) = match &choice.remote {
            Some(remote) => (endpoint::shown(&remote.base_url), "default"),
            None => ("local".to_owned(), in_process::DEFAULT_MODEL),
        };
        Self {
            is_named: choice.model.is_some(),
            name: choice.model.unwrap_or_else(|| unnamed.to_owned()),
            provider: choice.provider.to_owned(),
            endpoint,
            dialect: choice.dialect,
            temperature: choice.temperature,
            price: choice.price,
            remote: choice
                .remote
                .map(|remote| Endpoint::new(remote, choice.timeout)),
            quirks: Mutex::new(Quirks::of_provider(choice.provider)),
        }
    }

    /// Whether every reply will carry a cost: reported, from `price`, or nil as `local`'s is.
    pub fn has_cost(&self) -> bool {
        self.price.is_some() || self.provider == "openrouter"
    }

    /// Gets one reply, streaming it to `ui`. Passing failures are marked `transient` and left to the
    /// host, which is the one retry layer. Call ids that have to be made up come from `key`.
    pub async fn chat(&self, request: &ChatRequest, key: Digest, ui: &dyn Ui) -> Result<Reply> {
        check(request)?;
        let plan = Plan {
            request,
            offer: Offer::of(request),
            syntax: dialect::syntax(request.dialect.unwrap_or(self.dialect)),
            model: self.is_named.then_some(&self.name),
            endpoint: &self.endpoint,
            temperature: request.temperature.or(self.temperature),
            quirks: *self.quirks.lock(),
        };
        let mut assembly = Assembly::new(plan.syntax, plan.offer, ui);
        let mut reply = match &self.remote {
            Some(remote) => (self.exchange(remote, plan, &mut assembly, ui).await)
                .and_then(|sent| assembly.finish(&self.endpoint, sent, key))
                .map_err(|error| self.explain(error, &plan))?,
            None => {
                let body = plan.body();
                self.show_request(&body.json, ui);
                Box::pin(in_process::run(&self.name, &body.json, &mut assembly, ui)).await?;
                assembly.finish(&self.endpoint, body.text_bytes, key)?
            }
        };
        let priced = self.price.map(|price| price.of(reply.usage));
        reply.usage.cost = reply.usage.cost.or(priced);
        self.learn_from(&reply, &plan);
        Ok(reply)
    }

    /// Sends the request, again if a refusal shows how to mend it. Gives the size of its text.
    async fn exchange(
        &self,
        remote: &Endpoint,
        mut plan: Plan<'_>,
        assembly: &mut Assembly<'_>,
        ui: &dyn Ui,
    ) -> Result<usize> {
        let mut suspected = Vec::new();
        loop {
            let body = plan.body();
            self.show_request(&body.json, ui);
            let quirk = match remote.send(Bytes::from(body.json)).await {
                Ok(answer)
                    if plan.names_its_choice() && endpoint::ignores_named_choice(&answer) =>
                {
                    Quirk::NoNamedChoice
                }
                Ok(answer) => {
                    // Only now is it sure that these were what was wrong.
                    suspected.iter().for_each(|quirk| self.learn(*quirk, ui));
                    response::read(answer, remote.timeout, assembly).await?;
                    return Ok(body.text_bytes);
                }
                Err(refusal) => {
                    let changes_the_request = |quirk: &Quirk| {
                        let quirks = plan.quirks.with(*quirk);
                        Plan { quirks, ..plan }.body().json != plan.body().json
                    };
                    let quirk = plan.quirks.suspects(&refusal).find(changes_the_request);
                    quirk.ok_or(refusal)?
                }
            };
            plan.quirks = plan.quirks.with(quirk);
            suspected.push(quirk);
        }
    }

    fn learn(&self, quirk: Quirk, ui: &dyn Ui) {
        if !self.quirks.lock().insert(quirk) {
            return;
        }
        match quirk.warning() {
            Some(warning) => ui.show(Event::Warning(&format!("{} {warning}", self.name))),
            None => ui.show(Event::Detail(&format!("{} needs {quirk:?}", self.name))),
        }
    }

    /// Notes what the endpoint accepted and then ignored, for the next request.
    fn learn_from(&self, reply: &Reply, plan: &Plan) {
        if plan.names_its_choice() && reply.message.tool_calls.is_empty() {
            self.quirks.lock().insert(Quirk::NoNamedChoice);
        }
        if !plan.quirks.has(Quirk::SchemaInPrompt)
            && let Some(wanted) = plan.response_format()
            && schema::structured(wanted, &reply.message.content).is_err()
        {
            self.quirks.lock().insert(Quirk::SchemaInPrompt);
        }
    }

    fn explain(&self, mut error: Error, plan: &Plan) -> Error {
        failure::blame_tool(&mut error, plan.listed_tools());
        if !self.is_named && error.kind == Kind::Model && !error.transient {
            error.hint = Some("no model is named: add `--model NAME`, or set MODEL".into());
        }
        error.message = format!("{} at {}: {}", self.name, self.endpoint, error.message);
        error
    }

    fn show_request(&self, body: &[u8], ui: &dyn Ui) {
        if ui.verbose() {
            let body = json::excerpt(&String::from_utf8_lossy(body), DETAIL_BYTES);
            ui.show(Event::Detail(&format!("to {}: {body}", self.endpoint)));
        }
    }
}

/// Finds a script's mistakes before they are paid for.
fn check(request: &ChatRequest) -> Result<()> {
    if let Some(schema) = &request.schema {
        schema::validator(schema)?;
    }
    match &request.tool_choice {
        Some(ToolChoice::Named(name)) if Offer::of(request).tools.is_empty() => {
            let message = format!("`tool_choice` names `{name}`, which is not in `tools`");
            Err(Error::new(Kind::Script, message))
        }
        _ => Ok(()),
    }
}

#[cfg(feature = "local")]
mod in_process {
    use futures::TryStreamExt;

    use super::{Assembly, Kind, Result, Ui};
    use crate::data::error::Context;
    pub use crate::local::DEFAULT_MODEL;

    pub async fn run(model: &str, body: &[u8], into: &mut Assembly<'_>, ui: &dyn Ui) -> Result<()> {
        let body = serde_json::from_slice(body)
            .context(Kind::Limit, || "the request is nested too deeply".into())?;
        let mut chunks = crate::local::complete(model, body, ui).await?;
        while let Some(chunk) = chunks.try_next().await? {
            into.event(&chunk.to_string())?;
        }
        Ok(())
    }
}

#[cfg(not(feature = "local"))]
mod in_process {
    use super::{Assembly, Error, Kind, Result, Ui};

    pub const DEFAULT_MODEL: &str = "local";

    pub async fn run(_: &str, _: &[u8], _: &mut Assembly<'_>, _: &dyn Ui) -> Result<()> {
        let message =
            "this mcp-run was built without the `local` feature, so it has no model of its own";
        Err(Error::new(Kind::Config, message)
            .with_hint("name a model with `--model PROVIDER:MODEL` or `--base-url URL`"))
    }
}
