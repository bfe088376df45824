//! What a subcommand works with.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use tempfile::TempDir;

use super::Flags;
use super::description::{DefaultModel, Description};
use crate::config::Config;
use crate::data::effect::timestamp;
use crate::data::error::{Context, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::host::{Estimate, Host, Planning, Settings};
use crate::mcp::Pool;
use crate::script::{Engine, Script};
use crate::store::{PlanId, Store};
use crate::terminal::{self, Terminal};

/// Whatever is started through this is stopped when the command ends.
pub struct Command {
    pub flags: Flags,
    pub terminal: Arc<Terminal>,
    description: Description,
    started: Rc<RefCell<Started>>,
}

#[derive(Default)]
struct Started {
    hosts: Vec<Arc<Host>>,
    pools: Vec<Arc<Pool>>,
    terminals: Vec<Arc<Terminal>>,
    store: Option<Store>,
    /// Holds the copy of the store that `--estimate` works on.
    scratch: Option<TempDir>,
    plan: Option<(Planning, PlanId)>,
}

impl Command {
    pub fn new(description: Description, many_runs: bool) -> Self {
        Self::sharing(Rc::default(), description, many_runs)
    }

    /// An earlier command, run again inside this one.
    pub fn resuming(&self, description: Description, many_runs: bool) -> Self {
        Self::sharing(Rc::clone(&self.started), description, many_runs)
    }

    fn sharing(started: Rc<RefCell<Started>>, description: Description, many_runs: bool) -> Self {
        let flags = description.flags.clone();
        if many_runs {
            // Each run holds a socket. If this fails, a refused connection says what to do.
            let _ = rlimit::increase_nofile_limit(u64::MAX);
            crate::system::workers::enable();
            crate::system::memory::release_sooner();
        }
        let Flags {
            quiet,
            verbose,
            json,
            ..
        } = flags;
        let terminal = Terminal::new(terminal::Settings {
            quiet: quiet || flags.estimate,
            verbose,
            json,
            many_runs,
        });
        started.borrow_mut().terminals.push(Arc::clone(&terminal));
        Self {
            flags,
            terminal,
            description,
            started,
        }
    }

    /// Loads the configuration and shows its warnings.
    pub fn config(&self) -> Result<Config> {
        let config = Config::load(&self.flags.options())?;
        for warning in &config.warnings {
            self.terminal.show(Event::Warning(warning));
        }
        Ok(config)
    }

    /// The servers alone, for a command that records nothing.
    pub fn pool(&self) -> Result<Arc<Pool>> {
        let pool = Arc::new(Pool::new(self.config()?.servers, self.terminal.clone()));
        self.started.borrow_mut().pools.push(Arc::clone(&pool));
        Ok(pool)
    }

    pub fn store(&self) -> Result<Store> {
        let mut started = self.started.borrow_mut();
        if let Some(store) = &started.store {
            return Ok(store.clone());
        }
        let folder = (!self.flags.no_journal).then(crate::system::home::path);
        let mut store = Store::new(folder.transpose()?);
        if self.flags.estimate {
            let scratch =
                TempDir::new().context(Kind::Store, || "cannot copy the journal".into())?;
            store = store.copy_into(started.scratch.insert(scratch).path())?;
        }
        Ok(started.store.insert(store).clone())
    }

    /// Has the hosts that are made from now on hold writes back, for that plan.
    pub fn plan(&self, planning: Planning, plan: PlanId) {
        self.started.borrow_mut().plan = Some((planning, plan));
    }

    pub fn estimate(&self) -> Option<Estimate> {
        Some(
            *self
                .started
                .borrow()
                .hosts
                .last()?
                .estimate
                .as_ref()?
                .lock(),
        )
    }

    pub fn host(&self) -> Result<Arc<Host>> {
        let store = self.store()?;
        store.open_early();
        let host = self.host_on(self.config()?, store)?;
        host.store.prune_if_due();
        Ok(host)
    }

    /// A host that stores nothing, whatever the flags say.
    pub fn unjournaled_host(&self) -> Result<Arc<Host>> {
        self.host_on(self.config()?, Store::new(None))
    }

    /// A host that stores nothing, and has no servers and no configuration.
    pub fn bare_host(&self) -> Result<Arc<Host>> {
        self.host_on(Config::empty()?, Store::new(None))
    }

    pub fn host_on(&self, config: Config, store: Store) -> Result<Arc<Host>> {
        let vars = self
            .flags
            .set
            .iter()
            .map(|(key, value)| (key.clone(), value.as_str().into()));
        let (planning, plan) = self.started.borrow().plan.unzip();
        let settings = Settings {
            planning: planning.unwrap_or_default(),
            plan,
            estimates: self.flags.estimate,
            budget: self.flags.budget(),
            yes: self.flags.yes,
            repeat_writes: self.flags.repeat_writes,
            refresh: self.flags.refresh,
            same_servers: self.flags.same_servers,
            grants: self.flags.allow.clone(),
            vars: vars.collect(),
            // A path that is not Unicode cannot be stored, and its job cannot be resumed.
            description: serde_json::to_value(Description {
                model: DefaultModel::of(&config),
                budget_since: self.flags.limits_spending().then(timestamp),
                ..self.description.clone()
            })
            .unwrap_or_default(),
            is_worker: false,
        };
        let host = Host::new(config, store, self.terminal.clone(), settings)?;
        self.started.borrow_mut().hosts.push(Arc::clone(&host));
        Ok(host)
    }

    /// Makes hosts that store nothing, each with settings of its own.
    #[cfg(feature = "temporal")]
    pub fn host_maker(&self) -> impl Fn(Settings) -> Result<Arc<Host>> + use<> {
        let command = self.resuming(self.description.clone(), true);
        move |mut settings: Settings| {
            settings.grants.clone_from(&command.flags.allow);
            let ui = command.terminal.clone();
            let host = Host::new(command.config()?, Store::new(None), ui, settings)?;
            let hosts = &mut command.started.borrow_mut().hosts;
            // Whoever has let go of one has shut it down.
            hosts.retain(|host| Arc::strong_count(host) > 1);
            hosts.push(Arc::clone(&host));
            Ok(host)
        }
    }

    pub fn engine(&self) -> &Engine {
        Engine::plain()
    }

    /// Loads a script and shows what the cheap checks found.
    pub fn load(&self, script: &Path) -> Result<Script> {
        let script = self.engine().load(script)?;
        script
            .warnings()
            .iter()
            .for_each(|finding| self.terminal.finding(finding));
        Ok(script)
    }

    pub async fn shutdown(&self) {
        let Started {
            hosts,
            pools,
            terminals,
            store,
            scratch: _scratch,
            ..
        } = self.started.take();
        terminals.iter().for_each(|terminal| terminal.settle());
        if !self.flags.no_journal && !self.flags.estimate {
            hosts.iter().for_each(|host| host.pool.save_listings());
            pools.iter().for_each(|pool| pool.save_listings());
        }
        tokio::join!(
            futures::future::join_all(hosts.iter().map(|host| host.shutdown())),
            futures::future::join_all(pools.iter().map(|pool| pool.shutdown())),
        );
        store.inspect(Store::close);
    }
}
