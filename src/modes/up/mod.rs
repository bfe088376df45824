//! One run for each event of a trigger. A trigger is a batch that never ends.
//!
//! A script declares its `trigger`. Its events come from a `schedule`, a `folder`, or a `hook` on the
//! `server`, and each is stored before anything else is done with it. The trigger's `flow` takes those
//! that are due from the store, makes an attempt at each `event`, and stores the `verdict`. The inbox
//! and `resume` only make events due, so they work whether or not `up` is running.

mod event;
mod flow;
mod folder;
mod hook;
mod notifier;
mod open_trigger;
mod report;
mod schedule;
mod scripts;
mod sender;
mod server;
mod trigger;
mod verdict;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use clap::value_parser;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::Url;

pub use event::Decision;
use notifier::Notifier;
use open_trigger::OpenTrigger;
pub use report::what_is_left;
use server::{Hooks, Server};
use trigger::Trigger;

use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::Usage;
use crate::data::secret;
use crate::data::ui::{Event, Ui};
use crate::host::Host;
use crate::script::{DeclaredTrigger, Engine, LiveScript};
use crate::store::{JobId, RunId};
use crate::system::signal::{self, CtrlC};
use crate::terminal::Terminal;

/// How often an idle trigger looks for what nothing has told it of, such as a clock that was set.
const LOOK_EVERY: Duration = Duration::from_secs(30);
/// The same, where the system tells of no change to a file.
const LOOK_OFTEN: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
#[group(id = "up_options")]
pub struct Options {
    /// Scripts that declare a TRIGGER, or folders of them
    #[arg(value_name = "SCRIPT", required = true)]
    #[serde(skip)]
    pub scripts: Vec<PathBuf>,
    /// Take webhooks, and show the inbox, on PORT (loopback) or HOST:PORT
    #[arg(long, value_name = "ADDRESS", conflicts_with = "once")]
    #[serde(skip)]
    pub http: Option<String>,
    /// Where your proxy offers that port, such as https://hooks.example.com
    #[arg(long, value_name = "URL", value_parser = super::view::site_url, requires = "http")]
    #[serde(skip)]
    pub public_url: Option<Url>,
    /// Handle what is due, and exit
    #[arg(long)]
    #[serde(skip)]
    pub once: bool,
    /// Hold every write until it is approved in the inbox
    #[arg(long)]
    pub review: bool,
    /// Run this script when runs halt or fail, at most once a minute for each trigger
    #[arg(long, value_name = "SCRIPT")]
    pub notify: Option<PathBuf>,
    /// How many events of one trigger run at once [default: 8]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub jobs: Option<u32>,
    /// Pause a trigger once N of its events in a row have failed
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub max_errors: Option<u64>,
}

/// What the command gives to work with.
pub struct Setup {
    pub host: Arc<Host>,
    pub terminal: Arc<Terminal>,
    pub engine: Engine,
    /// The host's budget is whole again each midnight.
    pub has_daily_budget: bool,
}

/// Which events run.
pub enum Scope {
    Always,
    /// Those that are due, with the ticks and the files that have come.
    Once,
    /// Those that are due, or only these of them.
    Resume(Option<Vec<RunId>>),
}

impl Scope {
    fn is_resume(&self) -> bool {
        matches!(self, Self::Resume(_))
    }

    fn only(&self) -> Option<&[RunId]> {
        match self {
            Self::Resume(only) => only.as_deref(),
            _ => None,
        }
    }
}

/// What all the triggers of one command share.
struct Up {
    setup: Setup,
    options: Options,
    scope: Scope,
    /// Where senders reach `--http`.
    origin: Option<String>,
    hooks: Hooks,
    notifier: Option<Notifier>,
    /// Told when a script has been saved, or another process has made an event due.
    changes: watch::Sender<()>,
    look_every: Duration,
    /// No more events start.
    stopping: CancellationToken,
    /// Calls in flight are dropped.
    cancelled: CancellationToken,
    /// When the day began that the host's spending is of.
    today: Cell<i64>,
}

/// For `check` and editors: when the script runs. It fails if the trigger is wrong.
pub fn describe_trigger(script: &Path, declared: &DeclaredTrigger) -> Result<String> {
    let when = Trigger::of(declared)?.describe(&hook_path(&scripts::name(script)?));
    Ok(format!("{} {when}", script.display()))
}

fn hook_path(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
    format!("/hooks/{}", utf8_percent_encode(name, ESCAPED))
}

/// Gives the exit code.
pub async fn run(options: Options, scope: Scope, setup: Setup) -> Result<u8> {
    let paths = scripts::find(&options.scripts)?;
    if paths.is_empty() {
        return Err(
            Error::new(Kind::Usage, "no script there has a `const TRIGGER`")
                .with_hint(trigger::EXAMPLES),
        );
    }
    let (hooks, store) = (Hooks::default(), &setup.host.store);
    let notify = options
        .notify
        .as_ref()
        .map(|path| setup.engine.load(path))
        .transpose()?;
    // What is saved there runs with every grant, so no script may write it by a wider folder's grant.
    (setup.host.grants).protect(options.scripts.iter().chain(&options.notify).cloned());
    setup.host.grants.protect_live_scripts(&options.scripts);
    let server = match &options.http {
        Some(address) => {
            Some(Server::bind(address, options.public_url.clone(), hooks.clone(), store).await?)
        }
        None => None,
    };
    let pages = server.as_ref().map(Server::pages);
    let changes = watch::Sender::new(());
    let wake_folder = store
        .wake_folder()
        .filter(|_| matches!(scope, Scope::Always));
    let watcher = wake_folder
        .and_then(|folder| scripts::watch(&options.scripts, folder, changes.clone()).ok());
    let up = Rc::new(Up {
        origin: pages.map(|pages| pages.origin()),
        notifier: notify.map(|script| Notifier {
            script: RefCell::new(LiveScript::new(&setup.engine, script)),
            host: Arc::clone(&setup.host),
            terminal: Arc::clone(&setup.terminal),
            site: pages.map(|pages| pages.address()),
        }),
        look_every: if watcher.is_some() {
            LOOK_EVERY
        } else {
            LOOK_OFTEN
        },
        stopping: CancellationToken::new(),
        cancelled: CancellationToken::new(),
        today: Cell::new(start_of_day()),
        setup,
        options,
        scope,
        hooks,
        changes,
    });
    let mut triggers = Triggers {
        up: Rc::clone(&up),
        flows: JoinSet::new(),
        known: HashMap::new(),
    };
    let mut opened = Vec::new();
    for path in paths {
        opened.push(OpenTrigger::open(&up, &path).await?);
        triggers.known.insert(path, None);
    }
    let signals = CtrlC::claim();
    if let Some(server) = server {
        let pages = server.pages();
        let listening = format!(
            "listening at http://{}, with the inbox at {}inbox",
            pages.local_address(),
            pages.address()
        );
        let token = pages.token().to_owned();
        server.start().await?;
        up.setup.terminal.tell(&listening);
        // A notice has this address, and the journal is open to people who may not approve.
        secret::register("inbox.token", &token);
    }
    opened
        .into_iter()
        .for_each(|trigger| triggers.start(trigger));
    tokio::select! {
        code = triggers.follow() => code,
        never = up.obey(signals) => never,
    }
}

/// The triggers that are running.
struct Triggers {
    up: Rc<Up>,
    flows: JoinSet<(PathBuf, Result<u8>)>,
    /// Each script that is running, and each new one that cannot, with the error that was shown.
    known: HashMap<PathBuf, Option<Error>>,
}

impl Triggers {
    fn start(&mut self, trigger: OpenTrigger) {
        let path = trigger.script.path().to_owned();
        self.known.insert(path.clone(), None);
        self.flows
            .spawn_local(async move { (path, flow::run(trigger).await) });
    }

    async fn follow(&mut self) -> Result<u8> {
        let up = Rc::clone(&self.up);
        let (mut changes, mut codes) = (up.changes.subscribe(), Vec::new());
        let goes_on = || matches!(up.scope, Scope::Always) && !up.stopping.is_cancelled();
        while goes_on() || !self.flows.is_empty() {
            tokio::select! {
                Some(ended) = self.flows.join_next() => {
                    let (path, code) = ended.context(Kind::Script, || "mcp-run has a bug".into())?;
                    self.known.remove(&path);
                    codes.push(code.unwrap_or_else(|error| {
                        up.setup.terminal.error(&error);
                        error.exit_code()
                    }));
                    if goes_on() {
                        up.setup.terminal.tell(&format!("{} is gone, so its trigger has stopped", path.display()));
                    }
                }
                () = up.stopping.cancelled(), if goes_on() => {}
                _ = tokio::time::timeout(up.look_every, changes.changed()), if goes_on() => {}
            }
            if goes_on() {
                self.start_new_scripts().await;
            }
        }
        // They rank as in a batch: a failure comes before a halt.
        let worst = codes.into_iter().filter(|code| *code > 0).min();
        Ok(signal::exit_code().or(worst).unwrap_or(0))
    }

    async fn start_new_scripts(&mut self) {
        for path in scripts::find(&self.up.options.scripts).unwrap_or_default() {
            let is_running = self.known.get(&path).is_some_and(Option::is_none);
            if is_running || !path.metadata().is_ok_and(|file| file.len() > 0) {
                continue;
            }
            match OpenTrigger::open(&self.up, &path).await {
                Ok(trigger) => self.start(trigger),
                Err(error) if self.known.get(&path).and_then(Option::as_ref) == Some(&error) => {}
                Err(error) => {
                    self.up.setup.terminal.error(&error);
                    self.known.insert(path, Some(error));
                }
            }
        }
    }
}

impl Up {
    async fn obey(&self, signals: CtrlC) -> ! {
        signals.pressed().await;
        let reason = format!("interrupted by {}", signal::name());
        self.setup.host.drain(Error::new(Kind::Interrupted, reason));
        self.stopping.cancel();
        self.notice("letting the calls in flight finish; press Ctrl-C again to stop now");
        signals.pressed().await;
        self.cancelled.cancel();
        drop(signals);
        loop {
            std::future::pending::<()>().await;
        }
    }

    /// A script is never run to tell of itself.
    fn notifier_of(&self, script: &Path) -> Option<&Notifier> {
        let own = self.options.notify.as_ref()?.canonicalize().ok();
        self.notifier
            .as_ref()
            .filter(|_| own != script.canonicalize().ok())
    }

    /// So that a restart does not make a daily budget whole.
    async fn count_todays_spending(&self, job: JobId) -> Result<()> {
        let host = &self.setup.host;
        if self.setup.has_daily_budget {
            let (prompt_tokens, cost) = host.store.spent_since(job, self.today.get()).await?;
            host.update_spent(|spent| {
                *spent += Usage {
                    prompt_tokens,
                    cost: Some(cost),
                    ..Usage::default()
                }
            });
        }
        Ok(())
    }

    /// Why the budget lets no event run, if it does not.
    fn spent_budget(&self) -> Option<String> {
        let Setup {
            host,
            has_daily_budget,
            ..
        } = &self.setup;
        if *has_daily_budget && start_of_day() > self.today.get() {
            self.today.set(start_of_day());
            host.update_spent(|spent| *spent = Usage::default());
        }
        let spent = host.drained().filter(|why| why.kind == Kind::Halted)?;
        let mut budget = host.settings.budget;
        Some(match budget.time.take() {
            Some(_) if spent.message.contains("--max-time") => spent.message.clone(),
            _ if *has_daily_budget => format!(
                "today's budget of {} is spent, and it goes on at midnight",
                budget.flags().join(" ")
            ),
            _ => format!(
                "the budget of {} is spent, and it goes on when `up` is started again",
                budget.flags().join(" ")
            ),
        })
    }

    fn notice(&self, notice: &str) {
        self.setup.terminal.show(Event::Notice(notice));
    }

    fn warn(&self, warning: &str) {
        self.setup.terminal.show(Event::Warning(warning));
    }
}

/// Tries for a second to take a lock or a port. A child that a killed `up` was just starting has its
/// parent's for a moment.
async fn once_free<T, E>(
    take: impl AsyncFn() -> Result<T, E>,
    is_taken: impl Fn(&E) -> bool,
) -> Result<T, E> {
    for _ in 0..20 {
        match take().await {
            Err(error) if is_taken(&error) => tokio::time::sleep(Duration::from_millis(50)).await,
            taken => return taken,
        }
    }
    take().await
}

/// On this machine's clock, in milliseconds since the Unix epoch.
fn start_of_day() -> i64 {
    let midnight = jiff::ZonedDateTime::now().start_of_day();
    midnight.map_or(0, |time| time.timestamp().as_millisecond())
}
