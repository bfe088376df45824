//! A trigger that this process holds: its job, its script, and where its events come from.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::folder::Folder;
use super::hook::Hook;
use super::schedule::Schedule;
use super::trigger::{EXAMPLES, Trigger};
use super::{Scope, Up, scripts};
use crate::data::digest::Digest;
use crate::data::effect::timestamp;
use crate::data::error::{Error, Kind, Result};
use crate::host::Planning;
use crate::run::{Job, JobKind};
use crate::script::{LiveScript, Script};
use crate::store::batches::Paths;
use crate::store::batches::triggers::NewEvent;
use crate::store::{Owner, RunInputs};

pub struct OpenTrigger {
    pub up: Rc<Up>,
    pub name: String,
    pub job: Rc<Job>,
    /// The last version that was good.
    pub script: Script,
    /// Told of each event that is stored.
    pub arrivals: Arc<Notify>,
    latest: LiveScript,
    source: Source,
}

enum Source {
    None,
    Schedule {
        schedule: Schedule,
        /// The time up to which its ticks are accounted for, once the store has said.
        last: Option<i64>,
    },
    Folder(Box<Folder>),
    /// Dropping it stops the following of a folder.
    Following {
        _task: AbortOnDropHandle<()>,
    },
}

impl OpenTrigger {
    pub async fn open(up: &Rc<Up>, path: &Path) -> Result<Self> {
        let (name, script) = (scripts::name(path)?, up.setup.engine.load(path)?);
        script
            .warnings()
            .iter()
            .for_each(|it| up.setup.terminal.finding(it));
        script.check_schemas()?;
        up.setup.host.grants.protect(script.paths());
        // `resume` needs no trigger, and no secret.
        let trigger = (!up.scope.is_resume())
            .then(|| declared(&script))
            .transpose()?;
        let mut opened = Self {
            job: Rc::new(hold(up, &name, path).await?),
            latest: LiveScript::new(&up.setup.engine, script.clone()),
            up: Rc::clone(up),
            name,
            script,
            arrivals: Arc::default(),
            source: Source::None,
        };
        opened.show_pause(None).await?;
        if let Some(trigger) = trigger {
            opened.listen(trigger)?;
        }
        Ok(opened)
    }

    /// Has the trigger's events stored from now on. If this fails, nothing has changed.
    fn listen(&mut self, trigger: Trigger) -> Result<()> {
        let (up, name, job) = (&self.up, &self.name, self.job.id);
        let (host, is_once) = (&up.setup.host, matches!(up.scope, Scope::Once));
        let address = format!(
            "{}{}",
            up.origin.as_deref().unwrap_or_default(),
            super::hook_path(name)
        );
        let (description, mut hook) = (trigger.describe(&address), None);
        self.source = match trigger {
            Trigger::Schedule(schedule) => Source::Schedule {
                schedule,
                last: None,
            },
            Trigger::Files {
                pattern,
                max_waiting,
            } => {
                let folder = Folder::new(
                    (name, job, self.script.path()),
                    &pattern,
                    max_waiting,
                    host,
                    &self.arrivals,
                )?;
                Source::Folder(Box::new(folder))
            }
            Trigger::Webhook(_) if is_once => return Ok(()),
            Trigger::Webhook(_) if up.origin.is_none() => {
                let message = format!("{name} has a webhook, and nothing listens for it");
                return Err(
                    Error::new(Kind::Usage, message).with_hint("start `up` with --http PORT")
                );
            }
            Trigger::Webhook(webhook) => {
                hook = Some(Arc::new(Hook::new(
                    name,
                    job,
                    &webhook,
                    host,
                    &self.arrivals,
                )?));
                Source::None
            }
        };
        match hook {
            Some(hook) => up.hooks.write().insert(name.clone(), hook),
            None => up.hooks.write().remove(name),
        };
        up.notice(&format!("{name} {description}"));
        Ok(())
    }

    /// Takes up a saved script. A broken one is reported once, and the last good one stays.
    pub fn reload(&mut self) {
        // Editors empty or move a file before they write it.
        if !self
            .script
            .path()
            .metadata()
            .is_ok_and(|file| file.len() > 0)
        {
            return;
        }
        let Some(loaded) = self.latest.refresh() else {
            return;
        };
        let (script, terminal) = (self.latest.current(), Arc::clone(&self.up.setup.terminal));
        let value = |script: &Script| script.trigger().map(|(value, _)| value.clone());
        let is_new = !self.up.scope.is_resume() && value(&script) != value(&self.script);
        let taken = loaded
            .and_then(|()| script.check_schemas())
            .and_then(|()| match is_new {
                true => self.listen(declared(&script)?),
                false => Ok(()),
            });
        match taken {
            Ok(()) => {
                self.up.notice(&format!("reloaded {}", self.name));
                script.warnings().iter().for_each(|it| terminal.finding(it));
                self.script = script;
            }
            Err(error) => {
                terminal.error(&error);
                terminal.tell(&format!("{} stays at its last good version", self.name));
            }
        }
    }

    pub fn has_schedule(&self) -> bool {
        matches!(self.source, Source::Schedule { .. })
    }

    /// Stores the ticks that have come, and starts on a folder. Gives when to call it again.
    pub async fn take_events(&mut self) -> Result<Option<i64>> {
        let (store, job, now) = (&self.up.setup.host.store, self.job.id, timestamp());
        let (schedule, last) = match &mut self.source {
            Source::Schedule { schedule, last } => (schedule, last),
            Source::Folder(folder) if matches!(self.up.scope, Scope::Once) => {
                let taking = folder.clone().take_all();
                self.source = Source::None;
                return taking.await.map(|()| None);
            }
            Source::Folder(folder) => {
                let task = tokio::task::spawn_local(folder.clone().follow());
                self.source = Source::Following {
                    _task: AbortOnDropHandle::new(task),
                };
                return Ok(None);
            }
            Source::None | Source::Following { .. } => return Ok(None),
        };
        // A clock that was set back brings ticks again. The store knows those that have run.
        let since = match *last {
            Some(last) if last <= now => last,
            _ => store.last_tick(job, schedule.text.clone(), now).await?,
        };
        *last = Some(since);
        let ticks = schedule.between(since, now);
        if let Some(&latest) = ticks.last() {
            let events = ticks.iter().map(|time| tick(schedule, *time)).collect();
            let obstacle = store
                .add_ticks(job, events, latest, self.script.names_state())
                .await?;
            *last = Some(latest);
            self.arrivals.notify_one();
            let (name, time) = (&self.name, schedule.describe(latest));
            if let missed @ 1.. = ticks.len() - 1 {
                self.up
                    .warn(&format!("{name}: ticks missed before {time}: {missed}"));
            }
            if let Some(why) = obstacle {
                self.up.warn(&format!(
                    "{name}: the tick of {time} is skipped, since {why}"
                ));
            }
        }
        Ok(schedule.after(now))
    }

    /// Stores why no event runs, for `runs` and the viewer, as a batch does why it stopped.
    pub async fn show_pause(&self, why: Option<&str>) -> Result<()> {
        let host = &self.up.setup.host;
        let reason = why.map(|why| Error::new(Kind::Halted, why));
        let state = json!({ "started": host.began, "stop_reason": reason });
        host.store.save_batch_state(self.job.id, state).await
    }
}

impl Drop for OpenTrigger {
    fn drop(&mut self) {
        self.up.hooks.write().remove(&self.name);
    }
}

fn declared(script: &Script) -> Result<Trigger> {
    script
        .trigger()
        .map(Trigger::of)
        .transpose()?
        .ok_or_else(|| {
            let message = format!("{} has no `const TRIGGER`", script.path().display());
            Error::new(Kind::Usage, message).with_hint(EXAMPLES)
        })
}

fn tick(schedule: &Schedule, time: i64) -> NewEvent {
    let inputs = RunInputs {
        input: json!({ "time": schedule.describe(time) }),
        state: Some(Value::Null),
        ..RunInputs::default()
    };
    NewEvent::new(vec![Digest::of(&time.to_be_bytes()).and(b"tick")], &inputs)
}

/// Takes the lock of the trigger with that name, and makes due what its last process left.
async fn hold(up: &Up, name: &str, script: &Path) -> Result<Job> {
    let (host, store) = (&up.setup.host, &up.setup.host.store);
    let paths = Paths {
        script: script
            .canonicalize()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        ..Paths::default()
    };
    let job_name = paths.job_name(Some(name));
    if let Some(other) = store.namesake(job_name.clone()).await? {
        let is_elsewhere = other.script != paths.script && Path::new(&other.script).is_file();
        if !other.is_trigger || is_elsewhere {
            let what = if other.is_trigger { "trigger" } else { "batch" };
            let message = format!(
                "the journal has another {what} named {name}, of {}",
                other.script
            );
            let moved = if other.is_trigger {
                "; if it is the same one, delete that copy of it"
            } else {
                ""
            };
            return Err(Error::new(Kind::Usage, message)
                .with_hint(format!("rename {}{moved}", script.display())));
        }
    }
    let open = async || Job::open(host, JobKind::Batch, Some(&job_name), script).await;
    let job = super::once_free(open, |error: &Error| error.kind == Kind::Usage).await;
    let mut job = job.map_err(|mut error| {
        error.message = (error.message).replace("using this batch", &format!("running {name}"));
        error
    })?;
    if up.options.review {
        job.planning = Planning::Unapproved;
    }
    store.open_trigger(job.id).await?;
    store.save_paths(job.id, paths).await?;
    host.check_destinations(Owner::Trigger(job.id)).await?;
    store.save_destinations(job.id, host.destinations()).await?;
    job.set_keep(true).await?;
    up.count_todays_spending(job.id).await?;
    Ok(job)
}
