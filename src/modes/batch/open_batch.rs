//! A batch that this process holds: what it takes from earlier starts, and leaves for later ones.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::feed::Row;
use super::identity;
use super::invocation::{Decision, rows};
use super::key::Key;
use super::output::Draft;
use super::version::{LateFiles, ScriptFiles, script_files, version};
use super::{Common, Invocation, Options};
use crate::data::digest::Digest;
use crate::data::effect::timestamp;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::host::{Host, Outbox, Trial};
use crate::run::{Job, JobKind, Outcome, Start, origin};
use crate::store::batches::{Earlier, Paths, RowStamp};
use crate::store::{JobId, Origin, RunId, Store};

const MOST_OUTPUTS: usize = 100;

pub struct OpenBatch {
    pub invocation: Invocation,
    pub job: Job,
    /// What `runs` and `resume` take for it.
    pub label: String,
    /// It has never begun.
    pub is_new: bool,
    pub state: RefCell<State>,
    pub version: Digest,
    /// What `resume` says of single rows. Each is taken by the row that it is about.
    decisions: RefCell<HashMap<RunId, Decision>>,
    files_at_start: ScriptFiles,
    files_noted: Cell<usize>,
    pub outbox: Option<Arc<Outbox>>,
    pub pass: Cell<Pass>,
    /// How many rows have failed or halted.
    pub errors: Cell<u64>,
}

/// What a batch keeps between its starts. It only gains fields.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    late: LateFiles,
    /// The version of the latest start that was not for single rows.
    latest_version: Option<Digest>,
    /// Hashes of the latest output files that this batch wrote, and so may replace.
    pub outputs: Vec<String>,
    /// The hash of an output, and how many finished rows it lacks the results of.
    output_gaps: Option<(String, u64)>,
    /// What `runs -o` needs of the input's layout.
    pub columns: Vec<String>,
    pub wants_bom: bool,
    pub is_folder: bool,
    /// The latest start came to every row of the input.
    pub has_seen_every_row: bool,
    /// For the viewer: when the latest start began, how many rows it has to go through, and why it
    /// stopped early.
    started: Option<i64>,
    pub total_rows: Option<u64>,
    pub stop_reason: Option<Value>,
    /// What others keep with the batch, such as its runner.
    #[serde(flatten)]
    pub notes: JsonMap,
}

impl State {
    /// `None` if the batch has never begun.
    pub async fn load(job: JobId, store: &Store) -> Result<Option<Self>> {
        let damaged = || format!("{} is damaged", identity::label(job, None));
        serde_json::from_value(store.state(job).await?).context(Kind::Store, damaged)
    }
}

/// Which time the rows are gone through. Only under `--deferred` and `--cheap` is there more than one.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    First,
    /// It runs the rows that waited for the provider, or for a route.
    Later,
    /// It runs none.
    Output {
        has_seen_every_row: bool,
    },
}

/// Takes the lock of a job that exists. If another process has it, the error calls it `what`.
pub async fn reopen(host: &Arc<Host>, id: JobId, what: &str) -> Result<Job> {
    Job::reopen(host, id, None).await.map_err(|mut error| {
        error.message = error.message.replace("this run", what);
        error
    })
}

impl OpenBatch {
    /// Takes the lock of a batch that exists.
    pub async fn at(id: JobId, invocation: &Invocation, options: &Options) -> Result<Self> {
        let job = reopen(&invocation.host, id, "this batch").await?;
        Self::new(job, invocation, options).await
    }

    /// Makes the batch that has `name` in the store, unless there is one.
    pub async fn at_name(name: &str, invocation: &Invocation, options: &Options) -> Result<Self> {
        let Invocation { host, script, .. } = invocation;
        let job = Job::open(host, JobKind::Batch, Some(name), script.path()).await?;
        Self::new(job, invocation, options).await
    }

    async fn new(mut job: Job, invocation: &Invocation, options: &Options) -> Result<Self> {
        let mut invocation = invocation.clone();
        if invocation.journaled && job.host.store.is_trigger(job.id).await? {
            let message = "a trigger of `mcp-run up` has that name; give another --name";
            return Err(Error::new(Kind::Usage, message));
        }
        let stored = match invocation.journaled {
            true => State::load(job.id, &job.host.store).await?,
            false => None,
        };
        let (is_new, mut state) = (stored.is_none(), stored.unwrap_or_default());
        let mut name = options.common.name.as_deref();
        if let Some(variant) = &invocation.variant {
            (job.vars, name) = (variant.vars.clone(), None);
            invocation.resume.take_if(|resume| resume.batch != job.id);
        }
        state.late.look_for_edits(&invocation.script);
        let version = version(&invocation, &job.vars, &options.common, &state.late);
        let mut decisions = HashMap::new();
        if let Some(resume) = &mut invocation.resume {
            // After an edit every finished row would run again, and only these were asked for.
            let is_edited = state.latest_version.is_some_and(|latest| latest != version);
            resume.only_these |=
                is_edited && !resume.rows.is_empty() && invocation.variant.is_none();
            decisions.clone_from(&resume.rows);
        }
        Ok(Self {
            label: identity::label(job.id, name),
            files_at_start: script_files(&invocation.script),
            files_noted: Cell::new(invocation.script.paths().len()),
            invocation,
            job,
            is_new,
            state: RefCell::new(state),
            version,
            decisions: RefCell::new(decisions),
            outbox: None,
            pass: Cell::new(Pass::First),
            errors: Cell::new(0),
        })
    }

    pub fn host(&self) -> &Host {
        &self.invocation.host
    }

    /// Whether its rows run in passes of their own, before the one that writes the output.
    pub fn has_rounds(&self) -> bool {
        self.outbox.is_some()
            || self.invocation.cascade.is_some() && !self.host().settings.estimates
    }

    pub fn has_past(&self) -> bool {
        !self.is_new && !self.invocation.fresh || self.pass.get() != Pass::First
    }

    /// Whether `resume` runs single rows with another version than the other rows have.
    pub fn leaves_stale_rows(&self) -> bool {
        let latest = self.state.borrow().latest_version;
        latest.is_some_and(|latest| latest != self.version)
    }

    /// `--fresh` with `--rows`.
    pub fn forgets_rows(&self) -> bool {
        self.invocation.fresh_rows && self.pass.get() == Pass::First
    }

    /// Whether finished rows run again, for `--refresh`.
    pub fn refreshes(&self) -> bool {
        let is_for_all =
            self.pass.get() == Pass::First && !self.invocation.runs_only_resumed_rows();
        self.host().settings.refresh && is_for_all
    }

    /// Whether `resume` has named the run, and it has not started yet.
    pub fn is_resumed(&self, run: RunId) -> bool {
        self.pass.get() == Pass::First && self.decisions.borrow().contains_key(&run)
    }

    /// Whether a row that has no result runs in this pass, if [`Self::is_resumed`] does not hold.
    pub fn may_run(&self, run: Option<RunId>, error: Option<&Error>) -> bool {
        let is_open = !self.invocation.runs_only_resumed_rows();
        let resumed = self.invocation.resume.as_ref().zip(run);
        let was_resumed = resumed.is_some_and(|(resume, run)| resume.rows.contains_key(&run));
        match self.pass.get() {
            Pass::First => is_open,
            Pass::Later => error.is_some_and(Error::is_deferred_call) && (is_open || was_resumed),
            Pass::Output { .. } => false,
        }
    }

    /// Call in place of [`Self::begin`], so that a batch which never ran leaves nothing behind.
    pub async fn abandon(self) -> Result<()> {
        match self.invocation.journaled && self.is_new {
            true => self.host().store.discard_unused_batch(self.job.id).await,
            false => Ok(()),
        }
    }

    /// Call once the input and the output are known to be sound, since `--fresh` forgets here.
    /// `input` is `None` if it is not read.
    pub async fn begin(&self, options: &Options, input: Option<(Paths, &Key)>) -> Result<()> {
        let Invocation {
            host,
            script,
            runner,
            ..
        } = &self.invocation;
        runner.begin(self, options).await?;
        if self.invocation.fresh {
            self.job.clear().await?;
        }
        if runner.calls_our_servers() {
            self.job.check_destinations().await?;
        }
        if !self.invocation.journaled {
            return Ok(());
        }
        if let Some((paths, key)) = input {
            host.store.save_paths(self.job.id, paths).await?;
            host.store.save_key(self.job.id, key.name()).await?;
        }
        self.state.borrow_mut().stop_reason = None;
        if !self.invocation.runs_only_resumed_rows() {
            self.state.replace_with(|state| State {
                latest_version: Some(self.version),
                started: Some(timestamp()),
                total_rows: None,
                ..std::mem::take(state)
            });
            let origin = Origin {
                vars: Value::clone(&self.job.vars),
                ..origin(host, script.path())
            };
            host.store.save_origin(self.job.id, origin).await?;
        }
        self.job.set_keep(true).await?;
        self.save().await
    }

    /// A file's path is no part of its content, and its result may depend on it.
    pub fn stamp(&self, row: &Row) -> RowStamp {
        let path = row.cells["path"].as_str().filter(|_| row.is_file);
        RowStamp {
            key: row.key,
            content: row.content,
            version: path.map_or(self.version, |path| self.version.and(path.as_bytes())),
        }
    }

    /// A row that is not `taken` keeps its result, whichever version gave it.
    pub async fn earlier(&self, rows: &[Row], taken: &Common) -> Result<Vec<Earlier>> {
        if !self.has_past() {
            return Ok(rows.iter().map(|_| Earlier::Never).collect());
        }
        // What the first pass has run is not out of date in a later one, whatever has changed since.
        let may_be_stale = match self.pass.get() {
            _ if self.invocation.runs_only_resumed_rows() => false,
            Pass::First => true,
            Pass::Later => false,
            Pass::Output { has_seen_every_row } => !has_seen_every_row,
        };
        let stamp = |row| {
            (
                self.stamp(row),
                may_be_stale && taken.takes(row.place.number),
            )
        };
        let rows = rows.iter().map(stamp).collect();
        self.host().store.earlier_rows(self.job.id, rows).await
    }

    /// Adds to a run's start what the user has decided about it, and what an eval's variants share.
    pub async fn steer(&self, start: &mut Start) -> Result<()> {
        let (store, steering) = (&self.host().store, &mut start.steering);
        let decision = start
            .again
            .and_then(|run| self.decisions.borrow_mut().remove(&run));
        let decision = decision.unwrap_or_default();
        if let Some(run) = start
            .again
            .filter(|_| decision.fresh || self.forgets_rows())
        {
            store.forget_effects(run).await?;
        }
        (steering.repeat_writes, steering.answer) = (decision.repeat_writes, decision.answer);
        if let Some((variant, row)) = self.invocation.variant.as_ref().zip(start.row) {
            let reads =
                store.shared_reads(&variant.siblings, row.key, self.host().reads_hold_since());
            let others = if decision.fresh {
                &[][..]
            } else {
                &variant.same_repeat
            };
            let calls = store.shared_calls(self.job.id, others, row.key);
            steering.trial = Some(Trial::new(reads.await?, calls.await?));
        }
        Ok(())
    }

    pub async fn run_row(&self, mut start: Box<Start>) -> Outcome {
        (start.steering.is_row, start.steering.outbox) = (true, self.outbox.clone());
        start.steering.cascade =
            (self.invocation.cascade.clone()).zip(start.row.map(|row| row.key));
        start.steering.refresh |= self.host().settings.refresh && self.pass.get() == Pass::First;
        if let Err(error) = Box::pin(self.steer(&mut start)).await {
            return Outcome::without_calls(start.again, Err(error));
        }
        let running = self.invocation.runner.run(self, start);
        let mut outcome = running.await;
        let script = &self.invocation.script;
        let files = script.paths().len();
        if self.files_noted.replace(files) != files {
            self.state
                .borrow_mut()
                .late
                .add(script, &self.files_at_start);
            outcome.value = self.save().await.and(outcome.value);
        }
        outcome
    }

    /// Moves the output into place, unless the file that is there, whose hash is `replaced`, has
    /// results that the journal has `lost`.
    pub async fn publish(&self, draft: Draft, replaced: Option<String>, lost: u64) -> Result<()> {
        {
            let State {
                outputs,
                output_gaps,
                ..
            } = &mut *self.state.borrow_mut();
            let gaps = output_gaps
                .as_ref()
                .filter(|(hash, _)| Some(hash) == replaced.as_ref());
            if replaced.is_some() && lost > gaps.map_or(0, |(_, gaps)| *gaps) {
                self.invocation.warn(&format!(
                    "{} is left as it is: it has results that the journal no longer has ({}). Give \
                     another -o for an output of the other rows, which are not run twice",
                    draft.target().display(),
                    rows(lost),
                ));
                return Ok(());
            }
            // Noted first, so that whichever file a kill leaves there is known as ours.
            outputs.retain(|hash| *hash != draft.hash);
            outputs.push(draft.hash.clone());
            outputs.drain(..outputs.len().saturating_sub(MOST_OUTPUTS));
            *output_gaps = (lost > 0).then(|| (draft.hash.clone(), lost));
        }
        self.save().await?;
        if let Some(warning) = &draft.warning {
            self.invocation.warn(warning);
        }
        draft.publish()
    }

    /// A batch that is `finished` may be pruned.
    pub async fn end(&self, finished: bool) -> Result<()> {
        for run in self.decisions.take().keys() {
            let warning = format!("run {run} was not resumed: the batch stopped before its row");
            self.invocation.warn(&warning);
        }
        if finished {
            self.job.end_planning().await?;
        }
        if self.invocation.journaled {
            self.host().store.save_totals(self.job.id).await?;
        }
        self.save().await?;
        self.job.set_keep(!finished).await
    }

    pub async fn save(&self) -> Result<()> {
        let state = json!(*self.state.borrow());
        match self.invocation.journaled {
            true => self.host().store.save_batch_state(self.job.id, state).await,
            false => Ok(()),
        }
    }
}
