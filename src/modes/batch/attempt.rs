//! One start of a batch: what it may take from earlier starts, and what it leaves for later ones.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::remote::{self, Remote};
use super::write::{Draft, Target};
use super::{Options, Setting};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::host::{Host, Steering};
use crate::run::{Job, JobKind, Outcome, Resumed, Start};
use crate::script::Script;
use crate::store::RunId;
use crate::store::batches::Earlier;
use crate::table::read::Source;
use crate::terminal::Terminal;

/// The job's state.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Notes {
    /// Modules and templates that were first read while rows ran, with their hashes.
    late_files: BTreeMap<String, String>,
    /// How often one of those has been edited between attempts.
    late_edits: u64,
    /// Hashes of the output files that this batch wrote, and so may replace.
    outputs: Vec<String>,
    /// Set once the batch has been submitted to Temporal.
    temporal: Option<Submissions>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Submissions {
    /// The id of the batch's workflow.
    pub batch: String,
    pub count: u64,
}

pub struct Attempt {
    host: Arc<Host>,
    script: Script,
    job: Job,
    notes: RefCell<Notes>,
    version: Digest,
    fresh: bool,
    /// Taken by the row that it is about.
    resumed: RefCell<Option<Resumed>>,
    has_past: bool,
    files_seen: Cell<usize>,
    files_at_start: Vec<std::path::PathBuf>,
    /// Runs the rows in place of this process.
    remote: Option<Remote>,
}

impl Attempt {
    /// Takes the batch's lock, and checks that its output may be replaced. It changes nothing.
    pub async fn open(
        setting: &Setting,
        source: &Source,
        target: &Target,
        options: &Options,
    ) -> Result<Self> {
        let Setting { host, script, .. } = setting;
        let link = match &options.temporal {
            Some(address) => Some(remote::connect(address, options, setting).await?),
            None => None,
        };
        let name = json!([
            canonical(script.path()),
            source.identity(),
            target.identity()
        ]);
        let job = Job::open(host, JobKind::Batch, Some(&name.to_string()), script.path()).await?;
        let state = job.state().await?;
        let has_past = !state.is_null() && !setting.fresh;
        let mut notes: Notes = serde_json::from_value(state).unwrap_or_default();

        let existing = target.existing().await?;
        if existing
            .as_ref()
            .is_some_and(|hash| !notes.outputs.contains(hash))
        {
            if notes.outputs.is_empty() && !has_past {
                job.set_keep(false).await?;
            }
            return Err(not_ours(target, !notes.outputs.is_empty()));
        }
        notes.outputs = existing.into_iter().collect();

        if notes.late_files.iter().any(|(path, hash)| {
            !fs::read(path).is_ok_and(|bytes| Digest::of(&bytes).to_string() == *hash)
        }) {
            notes.late_edits += 1;
            notes.late_files.clear();
        }
        let (files_at_start, mut hashes): (Vec<_>, Vec<_>) = script.files().into_iter().unzip();
        hashes.sort_unstable();
        let version = Digest::of_json(&json!([
            hashes.iter().map(Digest::to_string).collect::<Vec<_>>(),
            notes.late_edits,
            *job.vars,
            options.input,
            source.options.decimal,
            models(host),
        ]));
        let abandoned = notes.temporal.take_if(|_| setting.fresh);
        let remote = link.map(|link| {
            let submissions = notes.temporal.get_or_insert_default();
            Remote::new(link, host, job.id, version, submissions, abandoned)
        });
        Ok(Self {
            host: host.clone(),
            script: script.clone(),
            job,
            notes: RefCell::new(notes),
            version,
            fresh: setting.fresh,
            resumed: RefCell::new(setting.resumed.clone()),
            has_past,
            files_seen: Cell::new(files_at_start.len()),
            files_at_start,
            remote,
        })
    }

    /// Call once nothing can refuse the batch any more, since `--fresh` forgets here.
    pub async fn begin(&self, options: &Options) -> Result<()> {
        if self.fresh {
            self.job.clear().await?;
        }
        self.job.set_keep(true).await?;
        self.save_notes().await?;
        match &self.remote {
            Some(remote) => remote.open(&self.script, options).await,
            None => Ok(()),
        }
    }

    /// Does what must be done beside the rows.
    pub async fn follow(&self) -> ! {
        if let Some(remote) = &self.remote {
            remote.follow().await;
        }
        loop {
            std::future::pending::<()>().await;
        }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub async fn earlier(&self, keys: Vec<Digest>) -> Result<Vec<Earlier>> {
        if !self.has_past {
            return Ok(keys.iter().map(|_| Earlier::Never).collect());
        }
        let store = &self.host.store;
        store.earlier_rows(self.job.id, self.version, keys).await
    }

    pub async fn run_row(
        &self,
        key: Digest,
        input: Value,
        again: Option<RunId>,
        cancel: CancellationToken,
    ) -> Outcome {
        let word = self
            .resumed
            .borrow_mut()
            .take_if(|word| Some(word.run) == again);
        let start = Start {
            input,
            again,
            row: Some((key, self.version)),
            steering: Steering {
                repeat_writes: word.as_ref().is_some_and(|word| word.repeat_writes),
                answer: word.and_then(|word| word.answer),
                cancel,
                ..Steering::default()
            },
            ..Start::default()
        };
        if let Some(remote) = &self.remote {
            return remote.run(start).await;
        }
        if let Err(error) = self.refuse_if_away(&start).await {
            return Outcome::without_calls(again, Err(error));
        }
        let mut outcome = self.job.run(&self.script, start).await;
        if let Err(error) = self.note_late_files().await {
            outcome.value = Err(error);
        }
        outcome
    }

    /// What a row has written is unknown here for as long as Temporal has it.
    async fn refuse_if_away(&self, start: &Start) -> Result<()> {
        let has_word = self.host.may_repeat_writes(&start.steering);
        let was_submitted = self.notes.borrow().temporal.is_some();
        match start.again.filter(|_| was_submitted && !has_word) {
            Some(run) => self
                .host
                .store
                .away(run)
                .await?
                .map_or(Ok(()), |away| Err(lost_track(run, &away))),
            None => Ok(()),
        }
    }

    async fn note_late_files(&self) -> Result<()> {
        let files = self.script.files();
        if self.files_seen.replace(files.len()) == files.len() {
            return Ok(());
        }
        let late = files
            .iter()
            .filter(|(path, _)| !self.files_at_start.contains(path))
            .map(|(path, hash)| (canonical(path), hash.to_string()));
        self.notes.borrow_mut().late_files.extend(late);
        self.save_notes().await
    }

    /// Moves the output into place. Its hash is noted first, so that whichever file a kill leaves
    /// there is known as ours.
    pub async fn publish(&self, draft: Draft, terminal: &Terminal) -> Result<()> {
        self.notes.borrow_mut().outputs.push(draft.hash.clone());
        self.save_notes().await?;
        if let Some(warning) = &draft.warning {
            terminal.show(Event::Warning(warning));
        }
        draft.publish()
    }

    /// Call when no more rows will start.
    pub async fn close(&self) {
        if let Some(remote) = &self.remote {
            remote.close().await;
        }
    }

    pub async fn end(&self, finished: bool) -> Result<()> {
        if let Some(Resumed { run, .. }) = self.resumed.take() {
            self.host.ui.show(Event::Warning(&format!(
                "run {run} was not resumed: its row is done, was not reached, or is no longer in the input"
            )));
        }
        self.job.set_keep(!finished).await
    }

    async fn save_notes(&self) -> Result<()> {
        let notes = json!(*self.notes.borrow());
        self.job.save_state(&notes).await
    }
}

pub fn lost_track(run: RunId, place: &str) -> Error {
    let message = format!("the row was handed to Temporal, on {place}, and has not come back");
    Error::new(Kind::Halted, message).with_hint(format!(
        "give that --temporal and --queue to collect it; `mcp-run resume {run} --repeat-writes` runs it again"
    ))
}

fn canonical(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.to_string_lossy().into_owned()
}

/// The default model and the named ones. One that is configured wrongly fails when it is used.
fn models(host: &Host) -> Vec<Value> {
    let named = host.models.names();
    let named = named.iter().map(|name| host.models.get(Some(name)));
    std::iter::once(host.default_model())
        .chain(named)
        .flatten()
        .map(|model| json!([model.endpoint, model.name, model.dialect, model.temperature]))
        .collect()
}

fn not_ours(target: &Target, was_ours: bool) -> Error {
    let why = if was_ours {
        "has been changed since this batch wrote it"
    } else {
        "exists, and this batch did not write it"
    };
    Error::new(Kind::Usage, format!("{} {why}", target.name()))
        .with_hint("move or delete it; the output is rebuilt from the journal")
}
