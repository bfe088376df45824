//! Runs one trigger's events as they come due, and acts on how each attempt ends.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::event::{self, Attempted};
use super::open_trigger::OpenTrigger;
use super::verdict::{self, Ending};
use super::{LOOK_EVERY, Scope, Up, report};
use crate::data::effect::timestamp;
use crate::data::error::{Error, Kind, Result};
use crate::data::secret;
use crate::store::RETENTION;
use crate::store::batches::triggers::{Next, Notice, Round, Settlement};
use crate::system::{memory, output, workers};

const DEFAULT_JOBS: u32 = 8;
/// A trigger that has been idle for this long gives back the memory that its events took.
const IDLE_AFTER: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(24 * 60 * 60);
/// In milliseconds: how long a script may be missing before it counts as deleted, and how long a
/// journal that cannot be written is left alone.
const PATIENCE: i64 = 1000;

struct Flow {
    up: Rc<Up>,
    trigger: OpenTrigger,
    running: JoinSet<Attempted>,
    /// What the store has yet to be told.
    round: Round,
    errors_in_a_row: u64,
    /// Why no event runs, as the store has it.
    pause: Option<String>,
    /// The store's count of `resume` commands.
    resumes: Option<i64>,
    /// Until the events from before the start have run, a tick would be skipped for their sake.
    has_caught_up: bool,
    missing_since: Option<i64>,
    pruned: Option<Instant>,
    /// Told of each notice that is stored.
    news: Rc<Notify>,
}

/// Ends when `up` stops or the script is deleted, and under `--once` when nothing more is due.
pub async fn run(trigger: OpenTrigger) -> Result<u8> {
    let up = Rc::clone(&trigger.up);
    let (name, job, news) = (
        trigger.name.clone(),
        Rc::clone(&trigger.job),
        Rc::new(Notify::new()),
    );
    let notifier = up.notifier_of(trigger.script.path());
    let mut flow = Flow {
        up: Rc::clone(&up),
        trigger,
        running: JoinSet::new(),
        round: Round::default(),
        errors_in_a_row: 0,
        pause: None,
        resumes: None,
        has_caught_up: false,
        missing_since: None,
        pruned: None,
        news: Rc::clone(&news),
    };
    let telling = async {
        if let (Some(notifier), Scope::Always) = (notifier, &up.scope) {
            notifier.follow(&name, job.id, &news).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        flowed = flow.run() => flowed?,
        () = telling => {}
    }
    let store = &up.setup.host.store;
    if let Some(notifier) = notifier.filter(|_| !up.stopping.is_cancelled()) {
        notifier.tell_if_due(&name, job.id).await;
    }
    let open = store.open_events(job.id, None).await?;
    job.set_keep(open.count() > 0).await?;
    match &up.scope {
        Scope::Always => Ok(0),
        scope => Ok(report::what_is_left(
            &name,
            &store.open_events(job.id, scope.only()).await?,
            &up.setup.terminal,
        )),
    }
}

impl Flow {
    async fn run(&mut self) -> Result<()> {
        let (up, arrivals) = (Rc::clone(&self.up), self.trigger.arrivals.clone());
        let (mut changes, is_service) = (up.changes.subscribe(), matches!(up.scope, Scope::Always));
        let (mut first_fault, mut has_worked) = (None, false);
        loop {
            let is_ending = up.stopping.is_cancelled() || self.is_deleted();
            let wake = match self.step(is_ending).await {
                Ok(wake) => wake,
                // What has not been stored is found again at the next start.
                Err(error) if self.running.is_empty() && (is_ending || !is_service) => {
                    return Err(error);
                }
                Err(error) => {
                    up.warn(&format!("{}: {error}", self.trigger.name));
                    first_fault = first_fault.or((!is_service).then_some(error));
                    Some(timestamp() + PATIENCE)
                }
            };
            let wait =
                wake.map(|time| Duration::from_millis((time - timestamp()).max(0).unsigned_abs()));
            if wait == Some(Duration::ZERO) {
                continue;
            }
            if self.running.is_empty() && (is_ending || !is_service) {
                return first_fault.map_or(Ok(()), Err);
            }
            has_worked |= !self.running.is_empty();
            tokio::select! {
                biased;
                Some(Ok(attempted)) = self.running.join_next() => self.settle(attempted),
                () = up.stopping.cancelled(), if !is_ending => {}
                () = arrivals.notified(), if self.room() > 0 => {}
                _ = changes.changed() => {}
                () = tokio::time::sleep(IDLE_AFTER), if has_worked && self.running.is_empty() => {
                    has_worked = false;
                    memory::release_free();
                    workers::on_each(memory::release_free);
                    up.setup.host.store.release_free_memory();
                }
                // The wall clock may be set, or the machine may sleep, so no wait is long.
                () = tokio::time::sleep(wait.unwrap_or(LOOK_EVERY).min(up.look_every)) => {}
            }
            while let Some(Ok(attempted)) = self.running.try_join_next() {
                self.settle(attempted);
            }
        }
    }

    /// Tells the store what has ended, and starts what is due. Gives when there will be more to do.
    async fn step(&mut self, is_ending: bool) -> Result<Option<i64>> {
        let up = Rc::clone(&self.up);
        let (store, job) = (&up.setup.host.store, self.trigger.job.id);
        let is_service = matches!(up.scope, Scope::Always);
        if !is_ending {
            self.update_pause().await?;
            if let Some(backlog) = output::backlog() {
                up.stopping.run_until_cancelled(backlog).await;
            }
        }
        let room = if is_ending { 0 } else { self.room() };
        let only = up.scope.only().map(<[_]>::to_vec);
        let claims = store
            .play_round(
                job,
                Round {
                    room,
                    only,
                    ..self.round.clone()
                },
            )
            .await?;
        if std::mem::take(&mut self.round).notice.is_some() {
            self.news.notify_one();
        }
        // After the claim, so that an event which came after a save gets what was saved.
        self.trigger.reload();
        for claimed in claims.events {
            let (job, script) = (Rc::clone(&self.trigger.job), self.trigger.script.clone());
            self.running
                .spawn_local(event::attempt(job, script, claimed, up.cancelled.clone()));
        }
        if is_ending {
            return Ok(None);
        }
        if self
            .resumes
            .replace(claims.resumes)
            .is_some_and(|before| before != claims.resumes)
        {
            (self.errors_in_a_row, self.pause) = (0, None);
            self.trigger.show_pause(None).await?;
            return Ok(Some(0));
        }
        let was_behind = !self.has_caught_up;
        self.has_caught_up |= self.running.is_empty() || !self.trigger.has_schedule();
        let mut next_tick = None;
        if self.has_caught_up && (is_service || was_behind) {
            next_tick = self.trigger.take_events().await?;
            if was_behind {
                return Ok(Some(0));
            }
        }
        if self.running.is_empty() && self.pruned.is_none_or(|last| last.elapsed() > PRUNE_EVERY) {
            self.pruned = Some(Instant::now());
            store.prune_if_due();
            store.prune_events(job, RETENTION).await?;
        }
        let next_due = claims.next_due.filter(|_| self.room() > 0);
        let given_up = self.missing_since.map(|since| since + PATIENCE + 1);
        Ok([next_due, next_tick, given_up]
            .into_iter()
            .flatten()
            .min()
            .filter(|_| is_service))
    }

    fn room(&self) -> usize {
        match self.pause.is_none() && self.missing_since.is_none() {
            true => self.up.options.jobs.unwrap_or(DEFAULT_JOBS) as usize - self.running.len(),
            false => 0,
        }
    }

    fn is_deleted(&mut self) -> bool {
        let now = timestamp();
        self.missing_since =
            (!self.trigger.script.path().exists()).then(|| self.missing_since.unwrap_or(now));
        self.missing_since
            .is_some_and(|since| now.abs_diff(since) > PATIENCE.unsigned_abs())
    }

    async fn update_pause(&mut self) -> Result<()> {
        let (name, errors) = (&self.trigger.name, self.errors_in_a_row);
        let too_many = self
            .up
            .options
            .max_errors
            .filter(|most| errors >= *most)
            .map(|most| {
                format!(
                    "--max-errors {most} was reached; `mcp-run resume {}` goes on",
                    shell_words::quote(name)
                )
            });
        let pause = self.up.spent_budget().or(too_many);
        if pause != self.pause {
            self.trigger.show_pause(pause.as_deref()).await?;
            self.pause.clone_from(&pause);
            match pause {
                Some(why) => {
                    self.up
                        .setup
                        .terminal
                        .tell(&format!("{name} is paused, and still stores events: {why}"));
                    self.note("paused", why);
                }
                None => self.up.notice(&format!("{name} goes on")),
            }
        }
        Ok(())
    }

    fn settle(&mut self, attempted: Attempted) {
        let Attempted {
            run,
            number,
            tries,
            is_tick,
            outcome,
            wakes_at,
        } = attempted;
        let down = &outcome.caveats.servers_down;
        let error = outcome.value.as_ref().err();
        // A tick that has given a value has handed its `state` on.
        let met_outage = !down.is_empty() && (error.is_some() || !is_tick);
        let now = timestamp();
        let verdict = verdict::decide(
            &Ending {
                error,
                met_outage,
                wakes_at,
                tries,
            },
            now,
        );
        let (name, next) = (self.trigger.name.clone(), verdict.next);
        self.round.settlements.push(Settlement {
            run,
            next,
            error: error.cloned(),
        });
        let is_stuck = self
            .up
            .options
            .max_errors
            .is_some_and(|most| self.errors_in_a_row >= most);
        if verdict.is_error {
            self.errors_in_a_row += 1;
        } else if next == Next::Finished && !is_stuck {
            self.errors_in_a_row = 0;
        }
        let error = match outcome.value {
            Ok(value) if next == Next::Finished => {
                let mut record = json!({ "job": name, "row": number, "run": run, "value": value });
                secret::rewrite(&mut record, secret::redact);
                // The journal has the value, so a reader that has gone stops nothing.
                return drop(self.up.setup.terminal.value(&record));
            }
            Ok(_) => Error::new(
                Kind::Server,
                format!("it ran while {} was down", down.join(", ")),
            ),
            Err(error) => error,
        };
        let message = report::attempt(&name, run, error, next, now, &self.up);
        if let Some(kind) = verdict.notice {
            self.note(kind, message);
        }
    }

    /// Keeps something for `--notify`. A pause is the first thing that a person must hear of.
    fn note(&mut self, kind: &str, message: String) {
        if self.up.notifier_of(self.trigger.script.path()).is_some() {
            let (kind, message) = self
                .pause
                .clone()
                .map_or((kind, message), |why| ("paused", why));
            let count = self.round.notice.as_ref().map_or(0, |notice| notice.count) + 1;
            self.round.notice = Some(Notice {
                kind: kind.to_owned(),
                message,
                count,
            });
        }
    }
}
