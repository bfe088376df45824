//! A script, an input and a state give an outcome.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use futures::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use serde_json::Value;

use crate::data::digest::Digest;
use crate::data::effect::{Caveats, Json, json_of};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Attachment, Usage};
use crate::data::record::Record;
use crate::data::secret;
use crate::data::ui::Event;
use crate::host::{AttemptSetup, Branch, Host, Planning, Steering, Tally};
use crate::script::{Finished, Inputs, Script};
pub use crate::store::JobKind;
use crate::store::batches::{Place, RowStamp};
use crate::store::{
    Entry, JobId, Journal, Lock, NewRun, Origin, Owner, RunId, RunInputs, WhichJob,
};
use crate::system::workers;

/// Runs that belong together, such as a chat's turns or a batch's rows.
pub struct Job {
    pub id: JobId,
    pub vars: Arc<Value>,
    pub host: Arc<Host>,
    /// `None` under `--no-journal`, when nothing of the job is stored.
    lock: Option<Lock>,
    /// `None` for a batch, which stores its origin once for all rows.
    origin: Option<Origin>,
    pub planning: Planning,
    /// For `--estimate`, what one of its runs has cost.
    typical: Option<Usage>,
    /// Under `--no-journal`, the writes of the turns since the last good one.
    unstored_writes: Mutex<Vec<Record>>,
}

#[derive(Default)]
pub struct Start {
    /// A map whose only field is `input` is unwrapped here.
    pub input: Value,
    /// A batch's row as it was read, if `input` is something else.
    pub cells: Option<Value>,
    pub attachments: Vec<Attachment>,
    /// `Some` in a chat: the state to start from. The state that a good run leaves is saved as the
    /// job's, and given back.
    pub state: Option<Value>,
    /// An earlier run, whose journal this one replays and adds to.
    pub again: Option<RunId>,
    pub row: Option<RowStamp>,
    pub place: Option<Place>,
    pub steering: Steering,
}

pub struct Outcome {
    /// `None` if the run was not recorded.
    pub run: Option<RunId>,
    /// A halt's hint has the `resume` command.
    pub value: Result<Value>,
    pub state: Option<Value>,
    /// What this attempt paid for.
    pub usage: Usage,
    /// Model and tool calls that were answered from the journal.
    pub replayed: usize,
    pub live: usize,
    pub caveats: Caveats,
}

/// What the end of a run needs to know of its beginning.
struct Begun {
    journal: Option<Journal>,
    is_row: bool,
    keep_state: bool,
}

type Attempted = (Result<Finished>, Tally);

impl Outcome {
    pub fn without_calls(run: Option<RunId>, value: Result<Value>) -> Self {
        Self {
            run,
            value,
            state: None,
            usage: Usage::default(),
            replayed: 0,
            live: 0,
            caveats: Caveats::default(),
        }
    }

    /// A panic in `run` has been printed. It fails that run, and the command's other runs go on.
    pub fn catching_panic(run: impl Future<Output = Self>) -> impl Future<Output = Self> {
        let bug = || Error::new(Kind::Script, "mcp-run has a bug, and panicked in this run");
        (AssertUnwindSafe(run).catch_unwind())
            .unwrap_or_else(move |_| Self::without_calls(None, Err(bug())))
    }
}

impl Job {
    /// Starts a job, or takes up the one of that kind and name. One that another process holds is
    /// `Kind::Usage`. A named job is kept from pruning.
    pub async fn open(
        host: &Arc<Host>,
        kind: JobKind,
        name: Option<&str>,
        script: &Path,
    ) -> Result<Self> {
        let which = name.map_or(WhichJob::New(kind), |name| {
            WhichJob::Named(kind, name.into())
        });
        let origin = origin(host, script);
        match kind {
            JobKind::Batch => {
                Self::hold(host, which, Some(json_of(&origin)), None, "this batch").await
            }
            JobKind::Eval => {
                Self::hold(host, which, Some(json_of(&origin)), None, "this eval").await
            }
            _ => Self::hold(host, which, None, Some(origin), "this chat").await,
        }
    }

    /// Takes up the job of a run that stopped. `origin` is the run's own, if it has one.
    pub async fn reopen(host: &Arc<Host>, id: JobId, origin: Option<Origin>) -> Result<Self> {
        Self::hold(host, WhichJob::Known(id), None, origin, "this run").await
    }

    async fn hold(
        host: &Arc<Host>,
        which: WhichJob,
        shared_origin: Option<Value>,
        origin: Option<Origin>,
        what: &str,
    ) -> Result<Self> {
        let is_new = matches!(which, WhichJob::New(_));
        let (id, lock) = host.store.hold_job(which, shared_origin).await?.unzip();
        if lock.is_none() && host.store.is_on_disk() {
            let message = format!("another mcp-run process is using {what}");
            return Err(
                Error::new(Kind::Usage, message).with_hint("wait until it ends, or stop it")
            );
        }
        let (store, mut planning) = (&host.store, host.settings.planning);
        match (id, planning) {
            (Some(id), Planning::All) => store.begin_planning(id).await?,
            (Some(id), Planning::Off) if !is_new && store.has_plan(id).await? => {
                planning = Planning::Unapproved
            }
            _ => {}
        }
        let typical = match id.filter(|_| host.settings.estimates) {
            Some(id) => store.typical_run(id).await?,
            None => None,
        };
        Ok(Self {
            planning,
            typical,
            id: id.unwrap_or_default(),
            vars: Arc::clone(&host.vars),
            host: Arc::clone(host),
            lock,
            origin,
            unstored_writes: Mutex::default(),
        })
    }

    /// Forgets the job's runs and state, as `--fresh` does.
    pub async fn clear(&self) -> Result<()> {
        self.if_stored(self.host.store.clear_job(self.id)).await
    }

    /// Halts if a batch has records or a plan from other servers than those that are configured.
    /// Call it after [`Self::clear`], and before any row runs or is reused.
    pub async fn check_destinations(&self) -> Result<()> {
        let (host, owner) = (&self.host, Owner::Job(self.id));
        self.if_stored(async {
            host.check_destinations(owner).await?;
            host.store
                .save_destinations(self.id, host.destinations())
                .await
        })
        .await
    }

    /// The saved state, or null.
    pub async fn state(&self) -> Result<Value> {
        self.if_stored(self.host.store.state(self.id)).await
    }

    pub async fn save_state(&self, state: &Value) -> Result<()> {
        self.if_stored(self.host.store.save_state(self.id, state.clone()))
            .await
    }

    /// What a new turn of this chat gets from `mcp.failed_turn_writes()`.
    pub async fn failed_turn_writes(&self) -> Result<Vec<Value>> {
        let records = match self.lock {
            Some(_) => self.host.store.failed_turn_writes(self.id).await?,
            None => self.unstored_writes.lock().clone(),
        };
        let mut writes: Vec<_> = records.iter().filter_map(Record::as_write).collect();
        writes
            .iter_mut()
            .for_each(|write| secret::rewrite(write, secret::forget_missing));
        Ok(writes)
    }

    /// Call when all of its work is done, after which it sends writes as any job does.
    pub async fn end_planning(&self) -> Result<()> {
        match self.planning {
            Planning::Off => Ok(()),
            _ => self.host.store.end_planning(self.id).await,
        }
    }

    /// Whether pruning must pass this job over.
    pub async fn set_keep(&self, keep: bool) -> Result<()> {
        self.if_stored(self.host.store.set_keep(self.id, keep))
            .await
    }

    async fn if_stored<T: Default>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.lock {
            Some(_) => work.await,
            None => Ok(T::default()),
        }
    }

    /// Thousands of runs may wait at once, so what only a run's beginning or end needs is in a box.
    pub fn run<'a>(&'a self, script: &'a Script, start: Start) -> impl Future<Output = Outcome> {
        let begin = Box::pin(self.begin(script, start));
        let ran = async move {
            let (begun, attempt) = begin.await?;
            let (finished, tally) = attempt.await;
            Box::pin(self.end(begun, finished, tally)).await
        };
        ran.unwrap_or_else(|error| Outcome::without_calls(None, Err(error)))
    }

    async fn begin(
        &self,
        script: &Script,
        mut start: Start,
    ) -> Result<(Begun, impl Future<Output = Attempted> + use<>)> {
        if let (Some(run), None) = (start.again, start.row)
            && let Some(earlier) = self.host.store.run(run).await?
        {
            start.steering.failed_turn_writes = earlier.inputs.failed_turn_writes;
            // Before `begin`, which would store the placeholders in place of what they stand for.
            Error::if_secret_is_gone(&json_of(&(&start.input, &start.attachments, &start.state)))?;
            self.host.check_destinations(Owner::Run(run)).await?;
        }
        let is_row = start.row.is_some();
        let row = start.cells.as_ref().unwrap_or(&start.input);
        let row_file = row["sha256"]
            .as_str()
            .filter(|_| is_row && row["path"].is_string());
        let row_file = row_file.map(|hash| Digest::of(hash.as_bytes()));
        let inputs = RunInputs {
            input: start.input,
            attachments: start.attachments,
            state: start.state,
            cells: start.cells,
            failed_turn_writes: start.steering.failed_turn_writes.clone(),
            origin: self.origin.clone().map(|origin| Origin {
                chosen_model: self.host.chosen_model(),
                ..origin
            }),
        };
        let past = match self.host.settings.estimates {
            true => Some(self.host.store.past(start.again, self.typical).await?),
            false => None,
        };
        let number = start.place.map_or(1, |place| place.number).cast_signed();
        let begun = self.if_stored(async {
            let new = NewRun {
                job: self.id,
                again: start.again,
                row: start.row,
                place: start.place,
                plan: self.host.settings.plan.map(|plan| (plan, number)),
                refresh: start.steering.refresh || self.host.settings.refresh && !is_row,
                destinations: (!is_row).then(|| self.host.destinations()),
                inputs: Json::of(&inputs),
            };
            self.host.store.begin(new).await.map(Some)
        });
        let (journal, history) = begun.await?.unzip();
        let setup = AttemptSetup {
            journal: journal.clone().map(|journal| Arc::new(journal) as _),
            history: history.unwrap_or_default(),
            row_file,
            steering: start.steering,
            planning: self.planning,
            past,
            ..AttemptSetup::default()
        };
        let keep_state = inputs.state.is_some();
        let inputs = Inputs {
            input: inputs.input,
            attachments: inputs.attachments,
            state: inputs.state.unwrap_or_default(),
            vars: Arc::clone(&self.vars),
            keep_state,
        };
        let begun = Begun {
            journal,
            is_row,
            keep_state,
        };
        Ok((begun, attempt(&self.host, script, setup, inputs)))
    }

    async fn end(&self, begun: Begun, finished: Result<Finished>, tally: Tally) -> Result<Outcome> {
        let Begun {
            journal,
            is_row,
            keep_state,
        } = begun;
        let (mut value, state) = match finished {
            Ok(Finished { value, state }) => (Ok(value), keep_state.then_some(state)),
            Err(error) => (Err(error), None),
        };
        if let Some(journal) = &journal {
            if let Err(error) = &mut value
                && error.kind == Kind::Halted
            {
                self.offer_resume(error, (!is_row).then_some(journal.run));
            }
            if let Some(error) = value.as_mut().err().filter(|error| error.is_refusal()) {
                let resume = format!("mcp-run resume {}", journal.run);
                error.hint = Some(format!("`{resume} --repeat-writes` sends it after all"));
            }
            if is_row {
                journal.save_caveats(&tally.caveats).await?;
            }
            // The run's own error says more than a second one from the same full disk.
            if let (Err(error), Ok(_)) = (journal.finish(&value, state.clone()).await, &value) {
                value = Err(error);
            }
        }
        if value.is_ok() && !is_row {
            self.end_planning().await?;
        }
        if keep_state {
            let mut writes = self.unstored_writes.lock();
            let mut entries = Vec::from_iter(tally.unjournaled_writes.values());
            entries.sort_by_key(|entry| entry.position);
            match value {
                Ok(_) => writes.clear(),
                Err(_) => writes.extend(entries.into_iter().map(Entry::to_record)),
            }
        }
        Ok(Outcome {
            run: journal.map(|journal| journal.run),
            value,
            state,
            usage: tally.usage,
            replayed: tally.replayed,
            live: tally.live,
            caveats: tally.caveats,
        })
    }

    /// `run` is `None` for a row, whose batch says how to go on.
    fn offer_resume(&self, halt: &mut Error, run: Option<RunId>) {
        let go_on = run.map(|run| format!("`mcp-run resume {run}` goes on from here"));
        halt.hint = halt.hint.take().or(go_on);
    }
}

/// One attempt at a run, over whatever journal `setup` has. Only this part of a run leaves the mode's thread.
pub fn attempt(
    host: &Arc<Host>,
    script: &Script,
    mut setup: AttemptSetup,
    inputs: Inputs,
) -> impl Future<Output = Attempted> + use<> {
    let (host, script, running) = (Arc::clone(host), script.clone(), script.clone());
    setup.script_files = Some(Box::new(move || running.paths()));
    let ended = workers::on_worker(move || {
        let branch = Branch::begin(&host, setup);
        let running = script.run(branch.clone(), inputs);
        running.map(move |finished| branch.end(&script.path().to_string_lossy(), finished))
    });
    ended.unwrap_or_else(|error| (Err(error), Tally::default()))
}

pub fn origin(host: &Host, script: &Path) -> Origin {
    Origin {
        script: script.to_string_lossy().into_owned(),
        vars: Value::clone(&host.vars),
        folder: std::env::current_dir()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        description: host.settings.description.clone(),
        chosen_model: None,
    }
}

/// Which chat a command takes up.
#[derive(Clone, Debug, Default)]
pub enum Session {
    #[default]
    New,
    Last,
    Named(String),
}

impl Session {
    /// The chat's job, and the state that its next turn starts from.
    pub async fn open(
        &self,
        host: &Arc<Host>,
        kind: JobKind,
        script: &Path,
    ) -> Result<(Job, Value)> {
        let job = match self {
            Self::New => return Ok((Job::open(host, kind, None, script).await?, Value::Null)),
            Self::Named(name) => Job::open(host, JobKind::Chat, Some(name), script).await?,
            Self::Last => match host.store.last_chat(origin(host, script)).await? {
                Some(id) => {
                    let origin = Some(origin(host, script));
                    Job::hold(host, WhichJob::Known(id), None, origin, "the last chat").await?
                }
                None => {
                    host.ui.show(Event::Notice(
                        "There is no earlier chat; starting a new one.",
                    ));
                    Job::open(host, kind, None, script).await?
                }
            },
        };
        let mut state = job.state().await?;
        if let Some(name) = secret::missing(&state) {
            host.ui.show(Event::Warning(&format!(
                "the chat held the secret {name}, whose value then is no longer configured; it goes \
                 on with a placeholder"
            )));
            secret::rewrite(&mut state, secret::forget_missing);
        }
        Ok((job, state))
    }
}
