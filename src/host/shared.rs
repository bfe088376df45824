//! What all the runs of one command share.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::breaker::Breaker;
use super::budget::Budget;
use super::corpus::Corpora;
use super::estimate::Estimate;
use super::files::FileTurns;
use super::throttle::Throttle;
use super::trace::Exporter;
use crate::builtin::Grants;
use crate::config::Config;
use crate::data::effect::timestamp;
use crate::data::error::{Error, Result, Stop};
use crate::data::grant::Grant;
use crate::data::message::Usage;
use crate::data::ui::{Event, Ui};
use crate::store::{PlanId, Store};
use crate::{llm, mcp};

/// Which writes wait for `apply`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Planning {
    /// Only those that already do.
    #[default]
    Off,
    /// All that no applied plan holds.
    Unapproved,
    All,
    /// `apply --and-later`. It is as `Off`, also for a job that has a plan.
    AndLater,
}

/// What a command says of all its runs.
#[derive(Clone, Default)]
pub struct Settings {
    pub budget: Budget,
    /// Approves every tool that requires confirmation.
    pub yes: bool,
    pub repeat_writes: bool,
    /// Every read from before this command is made again.
    pub refresh: bool,
    /// The configured servers count as those that earlier records came from.
    pub same_servers: bool,
    pub planning: Planning,
    /// The plan that lists the writes which this command holds back.
    pub plan: Option<PlanId>,
    /// Nothing goes live, and the store is a copy.
    pub estimates: bool,
    /// Those of the command line.
    pub grants: Vec<Grant>,
    /// It runs scripts that others submit, which get no access to its store.
    pub is_worker: bool,
    pub vars: crate::data::message::JsonMap,
    /// What `resume` needs of the command. Only `cli` looks inside.
    pub description: Value,
}

pub struct Host {
    pub pool: mcp::Pool,
    pub models: llm::Clients,
    /// In memory, under `--no-journal`.
    pub store: Store,
    pub ui: Arc<dyn Ui>,
    pub vars: Arc<Value>,
    pub settings: Settings,
    pub estimate: Option<Mutex<Estimate>>,
    /// When the command began, in milliseconds since the Unix epoch.
    pub began: i64,
    pub grants: Grants,
    pub(super) file_turns: FileTurns,
    pub(super) has_default_config: bool,
    pub(super) corpora: Corpora,
    spent: Mutex<Usage>,
    /// On submissions, which were held to the budget before they were sent.
    spent_deferred: Mutex<Usage>,
    /// By other machines, on the same budget.
    spent_elsewhere: Mutex<Usage>,
    pub(super) deadline: Option<tokio::time::Instant>,
    chosen_model: Mutex<Option<String>>,
    /// What was approved for the whole chat.
    pub(super) approved: Mutex<HashSet<(String, String)>>,
    /// Held while a person is asked for an approval.
    pub(super) approving: tokio::sync::Mutex<()>,
    pub(super) model_throttle: Throttle,
    pub(super) tool_throttle: Throttle,
    pub(super) breaker: Breaker,
    warnings_shown: Mutex<HashSet<String>>,
    pub(super) exporter: Option<Exporter>,
    /// Set once, so that every run names the same figure.
    overspent: OnceLock<Error>,
    pub(super) drain_reason: OnceLock<Error>,
    pub(super) draining: CancellationToken,
}

impl Host {
    pub fn new(
        config: Config,
        store: Store,
        ui: Arc<dyn Ui>,
        settings: Settings,
    ) -> Result<Arc<Self>> {
        let mut vars = settings.vars.clone();
        if let Some(prompt) = config.system_prompt {
            vars.entry("system_prompt").or_insert(prompt.into());
        }
        let vars = Value::from(vars);
        Error::if_secret_is_gone(&vars)?;
        let grants = [config.grants, settings.grants.clone()].concat();
        let host = Self {
            grants: Grants::new(config.project, grants, !settings.is_worker),
            began: timestamp(),
            file_turns: FileTurns::default(),
            estimate: settings.estimates.then(Mutex::default),
            has_default_config: config.is_default,
            corpora: Corpora::default(),
            pool: mcp::Pool::new(config.servers, Arc::clone(&ui)),
            models: llm::Clients::new(config.models),
            store,
            exporter: Exporter::from_environment(&ui)?,
            ui,
            vars: Arc::new(vars),
            spent: Mutex::default(),
            spent_deferred: Mutex::default(),
            spent_elsewhere: Mutex::default(),
            deadline: settings.budget.deadline(),
            settings,
            chosen_model: Mutex::default(),
            approved: Mutex::default(),
            approving: tokio::sync::Mutex::default(),
            model_throttle: Throttle::default(),
            tool_throttle: Throttle::default(),
            breaker: Breaker::default(),
            warnings_shown: Mutex::default(),
            overspent: OnceLock::new(),
            drain_reason: OnceLock::new(),
            draining: CancellationToken::new(),
        };
        if host.settings.budget.cost.is_some() {
            let model = host.default_model()?;
            host.settings.budget.check_priced(&model)?;
            if let Some(terms) = model.terms().filter(|_| model.has_built_in_price()) {
                host.ui
                    .show(Event::Notice(&format!("{}: {terms}", model.name)));
            }
        }
        Ok(Arc::new(host))
    }

    /// The time from which on another run's read is new enough to share.
    pub fn reads_hold_since(&self) -> i64 {
        if self.settings.refresh { self.began } else { 0 }
    }

    /// What has been paid for since the command began.
    pub fn spent(&self) -> Usage {
        let mut spent = self.spent_live();
        spent += *self.spent_deferred.lock();
        spent
    }

    /// It stops no row, since the rows have yet to read the answers that it has bought.
    pub fn spend_deferred(&self, usage: Usage) {
        *self.spent_deferred.lock() += usage;
    }

    fn spent_live(&self) -> Usage {
        let mut spent = self.spent_here();
        spent += *self.spent_elsewhere.lock();
        spent
    }

    pub fn spent_here(&self) -> Usage {
        *self.spent.lock()
    }

    /// For a budget by the day.
    pub fn update_spent(&self, update: impl FnOnce(&mut Usage)) {
        update(&mut self.spent.lock());
    }

    pub(super) fn spend(&self, usage: Usage) {
        *self.spent.lock() += usage;
    }

    #[cfg(feature = "temporal")]
    pub fn update_spent_elsewhere(&self, update: impl FnOnce(&mut Usage)) {
        update(&mut self.spent_elsewhere.lock());
    }

    /// The model that a script names. A worker has only its own, since a name can be a folder or a
    /// download.
    pub(super) fn named_model(&self, name: &str) -> Result<Arc<llm::Model>> {
        if self.settings.is_worker && !self.models.names().iter().any(|known| known == name) {
            let default = self.default_model().ok().filter(|model| model.name == name);
            return default.ok_or_else(|| {
                Error::new(
                    crate::Kind::Config,
                    format!("this worker has no model {name}"),
                )
                .with_hint("add it to `models` in the worker's mcp.json")
            });
        }
        self.models.get(Some(name))
    }

    /// The model that `llm.chat` uses when the script names none.
    pub fn default_model(&self) -> Result<Arc<llm::Model>> {
        self.models.get(self.chosen_model.lock().as_deref())
    }

    /// The name that `set_default_model` was last given.
    pub fn chosen_model(&self) -> Option<String> {
        self.chosen_model.lock().clone()
    }

    pub fn set_default_model(&self, name: &str) -> Result<()> {
        self.settings
            .budget
            .check_priced(&*self.models.get(Some(name))?)?;
        *self.chosen_model.lock() = Some(name.to_owned());
        Ok(())
    }

    /// Undoes [`Self::set_default_model`].
    pub fn reset_default_model(&self) {
        self.chosen_model.lock().take();
    }

    /// For what every row of a batch would say.
    pub(super) fn warn_once(&self, warning: String) {
        if self.warnings_shown.lock().insert(warning.clone()) {
            self.ui.show(Event::Warning(&warning));
        }
    }

    /// Withdraws every "always for this chat".
    pub fn forget_approvals(&self) {
        self.approved.lock().clear();
    }

    /// Spaces live model requests, and apart from them live tool calls, this far apart.
    pub fn set_pace(&self, interval: Duration) {
        self.model_throttle.set_pace(interval);
        self.tool_throttle.set_pace(interval);
    }

    /// Lets effects in flight finish, and ends each run with `reason` at its next live one.
    pub fn drain(&self, mut reason: Error) {
        // A script must not catch it and go on.
        if !reason.stops_run() {
            reason.kind = crate::Kind::Interrupted;
        }
        self.drain_reason
            .get_or_init(|| reason.with_stop(Stop::Drained));
        self.draining.cancel();
    }

    /// Why nothing new goes live: `drain`'s reason, or a spent budget.
    pub fn drained(&self) -> Option<Error> {
        let spent = || {
            let overspent = self.settings.budget.overspent(self.spent_live())?;
            Some(
                self.overspent
                    .get_or_init(|| overspent)
                    .clone()
                    .with_stop(Stop::Drained),
            )
        };
        let drained = self.drain_reason.get().cloned();
        drained.or_else(|| self.out_of_time()).or_else(spent)
    }

    pub(super) fn out_of_time(&self) -> Option<Error> {
        let passed = tokio::time::Instant::now() >= self.deadline?;
        passed.then(|| self.time_is_up())
    }

    pub(super) fn time_is_up(&self) -> Error {
        self.settings.budget.time_is_up().with_stop(Stop::Drained)
    }

    /// Stops the servers, sends the last spans and closes the store.
    pub async fn shutdown(&self) {
        let spans = async {
            if let Some(exporter) = &self.exporter {
                exporter.flush().await;
            }
        };
        tokio::join!(self.pool.shutdown(), spans, async { self.store.close() });
    }
}
