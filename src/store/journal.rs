//! One attempt at a run, as it is written.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::batches::{self, Place, RowEntry, RowStamp};
use super::files::{Appended, LastChange};
use super::pieces::{self, pack_json, pack_shared, pack_with_paths};
use super::writer::{Durability, OpenRun};
use super::{Destination, JobId, Origin, PlanId, RunId, Store, files, jobs, pack, plans, records};
use crate::data::digest::Digest;
use crate::data::effect::{Caveats, Json, State, json_of, timestamp};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Attachment, Usage};
use crate::data::record::{Decision, FileMark, Identity, Record, Records};
use crate::data::secret;
use crate::system::runtime::apart;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Done,
    Failed,
    /// It ended on a write that a person had refused.
    Refused,
    Halted,
    Interrupted,
    /// An event that its trigger will run, or run again, by itself.
    Waiting,
    /// A tick of a schedule that was passed over.
    Missed,
    /// Never stored: it is `Running`, and no process holds it.
    Crashed,
    /// Never stored: a batch or an eval has rows left to run, and none that failed or halted.
    Unfinished,
}

/// What a run starts from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInputs {
    pub input: Value,
    /// A batch's row as it was read, if `input` is something else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cells: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// `None` for a run that leaves no state behind. A chat's first turn has a null.
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "keeping_null"
    )]
    pub state: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_turn_writes: Vec<Value>,
    /// `None` for a row, which shares its batch's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

pub struct NewRun {
    pub job: JobId,
    pub again: Option<RunId>,
    pub row: Option<RowStamp>,
    pub place: Option<Place>,
    /// The plan that lists the writes which it holds back, and its row's number there.
    pub plan: Option<(PlanId, i64)>,
    /// Its earlier reads are to be made again.
    pub refresh: bool,
    /// `None` for a row, which shares its batch's.
    pub destinations: Option<Vec<Destination>>,
    /// `RunInputs`, as JSON.
    pub inputs: Json,
}

/// One live effect, at one stage.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub key: Digest,
    pub branch: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Arc<str>>,
    pub state: State,
    pub wrote: bool,
    pub request: Json,
    pub result: Json,
    pub position: u32,
    pub started: i64,
    pub elapsed: i64,
    #[serde(default)]
    pub tries: u32,
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_batch_price: bool,
    #[serde(default)]
    pub identity: Option<Identity>,
    #[serde(skip)]
    pub files: Vec<FileMark>,
}

impl Entry {
    /// What a later attempt finds of it.
    pub fn to_record(&self) -> Record {
        Record {
            branch: self.branch.clone(),
            state: self.state,
            write: (self.wrote || self.state == State::Refused).then(|| self.request.value()),
            result: self.result.value(),
            identity: self.identity.clone(),
            started: self.started,
            is_stale: false,
            is_approved: false,
            is_submitted: false,
            files: Vec::new(),
            has_changed_file: false,
        }
    }
}

/// Where an attempt's effects are written: this store, or the lease of a worker's row.
pub trait Recorder: Send + Sync {
    fn run(&self) -> RunId;

    /// A write's intent is safe from any crash once the future is ready. Other entries are queued
    /// at once, so their future may be dropped.
    fn record(&self, entry: Entry) -> BoxFuture<'static, Result<()>>;

    /// As `record`, but other runs' records need not wait for it. Nothing is queued at once.
    fn record_large(&self, entry: Entry) -> BoxFuture<'_, Result<()>> {
        self.record(entry)
    }

    /// Notes that this attempt asked for a recorded effect.
    fn mark_seen(&self, key: Digest, position: u32);

    /// Notes that the script went on from a failure.
    fn mark_handled(&self, key: Digest);

    /// Notes where a record was found, so that the next attempt gives it to the same effect. Without
    /// this it is still found, though identical model calls may swap their replies.
    fn mark_moved(&self, _key: Digest, _branch: String, _identity: Identity) {}

    /// Notes what the user has said on a terminal about `subject`.
    fn note_decision(&self, _decision: Decision, _subject: String) {}

    /// Notes a further file of a recorded effect. A worker's files are not the submitter's, so this
    /// and the methods below do nothing there.
    fn add_file_mark(&self, _key: Digest, _mark: FileMark) {}

    fn last_change(&self, _path: &str) -> BoxFuture<'static, Result<Option<LastChange>>> {
        Box::pin(async { Ok(None) })
    }

    fn appended_by_rows(&self, _path: &str) -> BoxFuture<'static, Result<Vec<Appended>>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Drops the record of a write that a later one has undone.
    fn forget(&self, _key: Digest) {}
}

#[derive(Clone)]
pub struct Journal {
    pub(super) store: Store,
    pub(super) job: JobId,
    pub run: RunId,
    pub attempt: u32,
    pub(super) plan: Option<(PlanId, i64)>,
    pub(super) _open: Arc<OpenRun>,
}

impl Store {
    /// Begins an attempt, and gives what the earlier ones recorded.
    pub async fn begin(&self, new: NewRun) -> Result<(Journal, Records)> {
        let (job, plan, open) = (new.job, new.plan, self.writer.open_run());
        let begun = self.with(move |connection| {
            let place = new.place.filter(|place| place.number > 0);
            let begun = begin(connection, new)?;
            if let Some(place) = place {
                let row = RowEntry {
                    place,
                    run: Some(begun.0),
                    cells: None,
                    error: None,
                };
                batches::list(connection, job, &row)?;
            }
            Ok(begun)
        });
        let (run, attempt, history) = begun.await?;
        let store = self.clone();
        Ok((
            Journal {
                store,
                job,
                run,
                attempt,
                plan,
                _open: Arc::new(open),
            },
            history,
        ))
    }

    /// Forgets a run's effects, so that its next attempt starts over.
    pub async fn forget_effects(&self, run: RunId) -> Result<()> {
        self.with(move |connection| {
            connection.execute("DELETE FROM file_marks WHERE run = ?", [run])?;
            connection.execute("DELETE FROM decisions WHERE run = ?", [run])?;
            Ok(connection
                .execute("DELETE FROM effects WHERE run = ?", [run])
                .map(drop)?)
        })
        .await
    }
}

fn begin(connection: &Connection, new: NewRun) -> Result<(RunId, u32, Records)> {
    let inputs = pack_with_paths(connection, new.job, &new.inputs, "/origin")?;
    let destinations = new
        .destinations
        .map(|it| pack(connection, new.job, &it))
        .transpose()?;
    let (row_key, version) = new.row.map(|row| (row.key, row.version)).unzip();
    let content = new
        .row
        .map(|row| row.content)
        .filter(|it| Some(*it) != row_key);
    let Some(run) = new.again else {
        let sql = "INSERT INTO runs (job, row_key, content, version, inputs, status, attempt, started, destinations)
                   VALUES (?, ?, ?, ?, ?, 'running', 1, ?, ?)";
        let values = params![
            new.job,
            row_key,
            content,
            version,
            inputs,
            timestamp(),
            destinations
        ];
        return Ok((
            connection.prepare_cached(sql)?.insert(values)?,
            1,
            Records::default(),
        ));
    };
    if new.refresh {
        let sql = "UPDATE effects SET is_stale = 1 WHERE run = ?";
        connection.prepare_cached(sql)?.execute([run])?;
    }
    let history = records::load(connection, run)?;
    let sql = "UPDATE runs SET content = ?, version = coalesce(?, version), inputs = ?, status = 'running',
                   value = NULL, error = NULL, attempt = attempt + 1, started = ?, ended = NULL,
                   away = NULL, warning = NULL, destinations = ?
               WHERE id = ? RETURNING attempt";
    let values = params![content, version, inputs, timestamp(), destinations, run];
    let attempt = connection
        .prepare_cached(sql)?
        .query_row(values, |row| row.get(0))?;
    Ok((run, attempt, history))
}

impl Recorder for Journal {
    fn run(&self) -> RunId {
        self.run
    }

    fn record(&self, entry: Entry) -> BoxFuture<'static, Result<()>> {
        self.insert(entry, None)
    }

    fn record_large(&self, entry: Entry) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let (job, result) = (self.job, entry.result.clone());
            let (packed, loads) = apart(move || pieces::pack_in_loads(&result)).await?;
            for load in loads {
                let save = move |connection: &Connection| {
                    load.iter()
                        .try_for_each(|(hash, body)| pieces::save(connection, job, *hash, body))
                };
                self.store.with(save).await?;
            }
            self.insert(entry, Some(packed)).await
        })
    }

    fn mark_seen(&self, key: Digest, position: u32) {
        let sql = "UPDATE effects SET seen = ?, position = ? WHERE run = ? AND key = ?";
        self.queue(sql, (self.attempt, position, self.run, key));
    }

    fn mark_moved(&self, key: Digest, branch: String, to: Identity) {
        let sql = "UPDATE effects SET branch = ?, content = ?, redacted = ?, occurrence = ?, after_files = ?
                   WHERE run = ? AND key = ?";
        self.queue(
            sql,
            (
                branch,
                to.content,
                to.redacted,
                to.occurrence,
                to.after_files,
                self.run,
                key,
            ),
        );
    }

    fn mark_handled(&self, key: Digest) {
        let sql = "UPDATE effects SET state = 'handled' WHERE run = ? AND key = ?";
        self.queue(sql, (self.run, key));
    }

    fn note_decision(&self, Decision { key, choice, text }: Decision, subject: String) {
        let sql =
            "INSERT INTO decisions (run, key, choice, text, subject, run_attempt, who, place, time)
                   VALUES (?, ?, ?, ?, ?, ?, ?, 'terminal', ?)";
        let text = secret::redact(&text).into_owned();
        self.queue(
            sql,
            (
                self.run,
                key,
                choice,
                text,
                subject,
                self.attempt,
                user_name(),
                timestamp(),
            ),
        );
    }

    fn add_file_mark(&self, key: Digest, mark: FileMark) {
        let Self { job, run, .. } = *self;
        drop(
            self.store
                .with(move |connection| files::add_mark(connection, job, run, key, &mark)),
        );
    }

    fn last_change(&self, path: &str) -> BoxFuture<'static, Result<Option<LastChange>>> {
        let (job, path) = (self.job, path.to_owned());
        self.store
            .with(move |connection| files::last_change(connection, job, &path))
            .boxed()
    }

    fn appended_by_rows(&self, path: &str) -> BoxFuture<'static, Result<Vec<Appended>>> {
        let (job, run, path) = (self.job, self.run, path.to_owned());
        self.store
            .with(move |connection| files::appended_by_rows(connection, job, run, &path))
            .boxed()
    }

    fn forget(&self, key: Digest) {
        let run = self.run;
        self.queue("DELETE FROM effects WHERE run = ? AND key = ?", (run, key));
        drop(
            self.store
                .with(move |connection| files::forget_marks(connection, run, key)),
        );
    }
}

impl Journal {
    /// Runs a statement before whatever is queued next, and does not wait for it.
    fn queue(&self, sql: &'static str, values: impl rusqlite::Params + Send + 'static) {
        drop(
            self.store
                .with(move |connection| Ok(connection.prepare_cached(sql)?.execute(values)?)),
        );
    }

    fn insert(
        &self,
        entry: Entry,
        packed_result: Option<String>,
    ) -> BoxFuture<'static, Result<()>> {
        let Self {
            job,
            run,
            attempt,
            plan,
            ..
        } = *self;
        let durability = match entry.state {
            State::Sent => Durability::PowerLoss,
            _ => Durability::Process,
        };
        // Every row of a batch gets the same list.
        let pack_result = match entry.request.kind() == "list_tools" {
            true => pack_shared,
            false => pack_json,
        };
        let work = move |connection: &Connection| {
            let sql = "INSERT INTO effects (run, key, branch, state, wrote, request, result, attempt, seen,
                           position, started, elapsed, tokens, cost, label, at_batch_price, kind, content,
                           redacted, occurrence, server, after_writes, after_files, repeatable, servers_down,
                           tries)
                       VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16,
                           ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25)
                       ON CONFLICT DO UPDATE SET branch = ?3, state = ?4, wrote = ?5, request = ?6,
                           result = ?7, attempt = ?8, seen = ?8, position = ?9, started = ?10, elapsed = ?11,
                           tokens = ?12, cost = ?13, label = ?14, at_batch_price = ?15, content = ?17,
                           redacted = ?18, occurrence = ?19, server = ?20, after_writes = ?21,
                           after_files = ?22, repeatable = ?23, servers_down = ?24, tries = ?25, is_stale = 0";
            let content = entry.identity.as_ref().map(|identity| identity.content);
            let identity = entry.identity.unwrap_or_default();
            let servers_down = Some(&identity.servers_down).filter(|down| !down.is_empty());
            connection.prepare_cached(sql)?.execute(params![
                run,
                entry.key,
                entry.branch,
                entry.state,
                entry.wrote,
                pack_json(connection, job, &entry.request)?,
                packed_result.map_or_else(|| pack_result(connection, job, &entry.result), Ok)?,
                attempt,
                entry.position,
                entry.started,
                entry.elapsed,
                u32::try_from(entry.usage.total_tokens()).unwrap_or(u32::MAX),
                entry.usage.cost,
                entry.label,
                entry.at_batch_price,
                entry.request.kind(),
                content,
                identity.redacted,
                identity.occurrence,
                identity.server,
                identity.after_writes,
                identity.after_files,
                identity.repeatable,
                servers_down.map(|down| json_of(down).to_string()),
                entry.tries.max(1),
            ])?;
            if attempt > 1 && !entry.files.is_empty() {
                files::forget_marks(connection, run, entry.key)?;
            }
            for mark in &entry.files {
                files::add_mark(connection, job, run, entry.key, mark)?;
            }
            match plan.filter(|_| entry.state == State::Planned) {
                Some(plan) => plans::add_line(connection, plan, run, entry.key, identity.content),
                None => Ok(()),
            }
        };
        self.store.writer.submit(durability, work).boxed()
    }

    /// Keeps a row's caveats. If a server was down, the batch will not reuse its value. Call it
    /// before `finish`.
    pub async fn save_caveats(&self, caveats: &Caveats) -> Result<()> {
        if *caveats == Caveats::default() {
            return Ok(());
        }
        let sql = "UPDATE runs SET version = iif(?, version, NULL), warning = ? WHERE id = ?";
        let is_final = caveats.servers_down.is_empty();
        let values = (is_final, caveats.short_reply.clone(), self.run);
        let save = move |connection: &Connection| Ok(connection.execute(sql, values).map(drop)?);
        self.store.with(save).await
    }

    /// Ends the attempt. `state` becomes the job's, unless a later turn has finished meanwhile.
    pub async fn finish(&self, outcome: &Result<Value>, state: Option<Value>) -> Result<()> {
        let Self { job, run, .. } = *self;
        let status = match outcome.as_ref().map_err(|error| error.kind) {
            Ok(_) => Status::Done,
            Err(Kind::Halted) => Status::Halted,
            Err(Kind::Interrupted) => Status::Interrupted,
            Err(_) if outcome.as_ref().is_err_and(Error::is_refusal) => Status::Refused,
            Err(_) => Status::Failed,
        };
        let value = outcome.as_ref().ok().cloned();
        let error = outcome.as_ref().err().map(stored_error);
        let work = move |connection: &Connection| {
            let value = value
                .map(|value| pack(connection, job, &value))
                .transpose()?;
            let sql = "UPDATE runs SET status = ?, value = ?, error = ?, ended = ?, away = NULL
                       WHERE id = ?";
            let values = params![status, value, error, timestamp(), run];
            connection.prepare_cached(sql)?.execute(values)?;
            let later = "SELECT 1 FROM runs WHERE +job = ? AND id > ? AND status = 'done'";
            if let Some(state) = state
                && !connection.prepare_cached(later)?.exists([job, run])?
            {
                jobs::save_state(connection, job, &state)?;
            }
            Ok(())
        };
        self.store.with(work).await
    }
}

pub(super) fn user_name() -> String {
    let name = std::env::var("USER").or_else(|_| std::env::var("USERNAME"));
    name.unwrap_or_default()
}

pub(super) fn stored_error(error: &Error) -> String {
    let mut error = json_of(error);
    secret::rewrite(&mut error, secret::redact);
    error.to_string()
}

fn keeping_null<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}
