//! Takes each row from the feed to its result: it is run as a slot comes free, or has the result of
//! an earlier start. Also decides when the batch stops.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::feed::{Feed, Row};
use super::output::{Record, explode};
use super::results::Results;
use super::summary::Summary;
use super::{Common, OpenBatch, Options};
use crate::data::error::{Error, Kind, Result};
use crate::host::Steering;
use crate::run::{Outcome, Start};
use crate::store::batches::{Details, Earlier};

pub struct Flow {
    pub batch: Rc<OpenBatch>,
    jobs: u32,
    taken: Common,
    wants_details: bool,
    exploded: Option<String>,
    lists_every_row: bool,
    summary: RefCell<Summary>,
    results: Results,
    stopping: CancellationToken,
    cancelled: CancellationToken,
}

impl Flow {
    /// With `lists_every_row`, a stop ends the runs but not the reading.
    pub fn new(
        batch: Rc<OpenBatch>,
        options: &Options,
        records: mpsc::Sender<Record>,
        lists_every_row: bool,
    ) -> Self {
        Self {
            results: Results::new(batch.clone(), records),
            batch,
            jobs: options.common.jobs.unwrap_or(8),
            taken: options.common.clone(),
            wants_details: options.writing.details,
            exploded: options.writing.explode.clone(),
            lists_every_row,
            summary: RefCell::default(),
            stopping: CancellationToken::new(),
            cancelled: CancellationToken::new(),
        }
    }

    /// Ends when every row that was started has ended.
    pub async fn run(self: &Rc<Self>, feed: Feed) -> Result<()> {
        let slots = Arc::new(Semaphore::new(self.jobs as usize));
        let came_to_end = self.take_rows(feed, &slots).await;
        match &came_to_end {
            Ok(came_to_end) => self.summary.borrow_mut().cut_short = !came_to_end,
            Err(error) => self.stop(Error::new(Kind::Halted, error.message.clone())),
        }
        drop(slots.acquire_many(self.jobs).await);
        came_to_end.and(self.results.list().await)
    }

    /// Gives whether it came to the end of the input.
    async fn take_rows(self: &Rc<Self>, mut feed: Feed, slots: &Arc<Semaphore>) -> Result<bool> {
        loop {
            let mut chunk = tokio::select! {
                biased;
                chunk = feed.next_chunk() => chunk?,
                () = self.stopping.cancelled(), if !self.lists_every_row => return Ok(false),
            };
            if chunk.is_empty() {
                return Ok(true);
            }
            let earlier = self.batch.earlier(&chunk, &self.taken).await?;
            for (row, earlier) in chunk.iter_mut().zip(&earlier) {
                row.run = earlier.run();
            }
            self.add_details(&mut chunk).await?;
            for (row, earlier) in chunk.into_iter().zip(earlier) {
                if !self.take(row, earlier, slots).await {
                    return Ok(false);
                }
            }
            self.results.list().await?;
        }
    }

    /// Gives whether to go on to the next row, as do all the functions that end a row.
    async fn take(self: &Rc<Self>, mut row: Row, earlier: Earlier, slots: &Arc<Semaphore>) -> bool {
        let batch = &self.batch;
        if self.stopping.is_cancelled() && !self.lists_every_row {
            return false;
        }
        self.summary.borrow_mut().last_row = row.place.number;
        let is_resumed = row.run.is_some_and(|run| batch.is_resumed(run));
        if !is_resumed && !self.taken.takes(row.place.number) {
            return self.pass_over(row, earlier).await;
        }
        let input = match std::mem::replace(&mut row.input, Ok(Value::Null)) {
            Ok(input) => input,
            Err(error) => return self.fail(row, error, true).await,
        };
        let is_corrected = matches!(earlier, Earlier::Corrected(_));
        let error = match earlier {
            _ if is_resumed || batch.forgets_rows() => None,
            Earlier::Finished { .. } | Earlier::SecretGone(..) if batch.refreshes() => None,
            Earlier::Finished { result, .. } if let Some(error) = self.misfit(&result) => {
                return self.fail(row, error, false).await;
            }
            Earlier::Finished {
                result, met_outage, ..
            } => {
                self.summary.borrow_mut().reused += u64::from(result.is_ok());
                return self.finish(row, result, met_outage.then(Vec::new)).await;
            }
            Earlier::SecretGone(_, error) => return self.lose(row, error).await,
            Earlier::Pruned => return self.lose(row, pruned()).await,
            Earlier::Tried { error, .. } => error,
            Earlier::Never | Earlier::Corrected(_) => None,
        };
        if !is_resumed && !batch.may_run(row.run, error.as_ref()) {
            return match error.filter(|error| error.kind != Kind::Interrupted) {
                Some(error) => self.fail(row, error, false).await,
                None => self.leave(row).await,
            };
        }
        let slot = match self.stopping.is_cancelled() {
            true => None,
            false => slots.clone().acquire_owned().await.ok(),
        };
        if self.stop_reason().is_some() {
            return self.lists_every_row && self.leave(row).await;
        }
        row.memory = None;
        let had_halted =
            error.is_some_and(|error| error.kind == Kind::Halted && !error.is_deferred_call());
        let (flow, start) = (self.clone(), self.start_of(&mut row, input, is_corrected));
        tokio::task::spawn_local(async move {
            let outcome = Outcome::catching_panic(flow.batch.run_row(start)).await;
            // Or each row that waits would hold the room for this.
            Box::pin(flow.end_run(row, outcome, had_halted)).await;
            drop(slot);
        });
        true
    }

    fn start_of(&self, row: &mut Row, input: Value, is_corrected: bool) -> Box<Start> {
        Box::new(Start {
            cells: (input != row.cells).then(|| row.cells.clone()),
            input,
            attachments: std::mem::take(&mut row.attachments),
            place: Some(row.place),
            again: row.run,
            row: Some(self.batch.stamp(row)),
            steering: Steering {
                refresh: is_corrected,
                // A token has a lock, which all threads would take if the rows shared it.
                cancel: self.cancelled.child_token(),
                ..Steering::default()
            },
            ..Start::default()
        })
    }

    async fn end_run(&self, mut row: Row, mut outcome: Outcome, had_halted: bool) -> bool {
        (row.run, row.was_started) = (outcome.run, outcome.run.is_some());
        // A run that is not stored has cost what it has just paid.
        row.details = self.wants_details.then(|| Details {
            tokens: outcome.usage.total_tokens(),
            cost: outcome.usage.cost,
            ..Details::default()
        });
        let added = self.add_details(std::slice::from_mut(&mut row)).await;
        outcome.value = added.and(outcome.value);
        self.summary.borrow_mut().replayed_calls += outcome.replayed as u64;
        match self.misfit(&outcome.value).map_or(outcome.value, Err) {
            Err(error) if error.is_drain() => self.leave(row).await,
            Err(error) if !error.is_refusal() => {
                // A row that still waits for the user is no new error, or it would use up
                // --max-errors at every start.
                let still_waits = had_halted && error.kind == Kind::Halted && outcome.live == 0;
                let is_expected = error.lets_others_go_on() || self.batch.host().settings.estimates;
                self.fail(row, error, !still_waits && !is_expected).await
            }
            result => {
                self.summary.borrow_mut().ran += u64::from(result.is_ok());
                let servers_down =
                    Some(outcome.caveats.servers_down).filter(|down| !down.is_empty());
                self.finish(row, result, servers_down).await
            }
        }
    }

    /// Why `--explode` cannot take a row's value, if it cannot.
    fn misfit(&self, result: &Result<Value>) -> Option<Error> {
        explode(result.as_ref().ok()?, self.exploded.as_ref()?).err()
    }

    /// For `--details`.
    async fn add_details(&self, rows: &mut [Row]) -> Result<()> {
        if self.wants_details {
            let runs = rows.iter().filter_map(|row| row.run).collect();
            let mut stored = self.batch.host().store.details(runs).await?;
            for row in rows {
                let details = row.run.and_then(|run| stored.remove(&run));
                row.details = Some(details.or(row.details).unwrap_or_default());
            }
        }
        Ok(())
    }

    /// For a row that `--rows` leaves out. It stays in the output if it has had an outcome.
    async fn pass_over(&self, row: Row, earlier: Earlier) -> bool {
        self.summary.borrow_mut().passed_over_undone |= !matches!(
            earlier,
            Earlier::Finished {
                met_outage: false,
                ..
            }
        );
        match earlier {
            _ if self.batch.invocation.variant.is_some() => {}
            Earlier::Finished {
                result, met_outage, ..
            } => {
                return self.emit(row, result, met_outage.then_some(&[])).await;
            }
            Earlier::SecretGone(_, error) => return self.lose(row, error).await,
            Earlier::Pruned => return self.lose(row, pruned()).await,
            Earlier::Tried {
                error: Some(error), ..
            } => return self.emit(row, Err(error), None).await,
            Earlier::Tried { .. } | Earlier::Corrected(_) | Earlier::Never => {}
        }
        self.results.send(Record::left_out(row.place.number)).await
    }

    /// For a row that has a value or was refused. `servers_down` is `Some` if any was.
    async fn finish(
        &self,
        row: Row,
        result: Result<Value>,
        servers_down: Option<Vec<String>>,
    ) -> bool {
        self.summary.borrow_mut().refused += u64::from(result.is_err());
        if let Some(servers) = &servers_down {
            self.summary.borrow_mut().add_outage(servers);
        }
        self.emit(row, result, servers_down.as_deref()).await
    }

    /// For a row that is done, and whose result the journal cannot give back.
    async fn lose(&self, row: Row, error: Error) -> bool {
        self.summary
            .borrow_mut()
            .add_lost(row.place.number, error.clone());
        self.emit(Row { run: None, ..row }, Err(error), None).await
    }

    /// For a row that a stop has kept from starting or finishing.
    async fn leave(&self, row: Row) -> bool {
        self.summary.borrow_mut().left += 1;
        self.emit(row, Err(Error::interrupted()), None).await
    }

    /// `is_new`: it went wrong in this start, and so may stop the batch.
    async fn fail(&self, row: Row, error: Error, is_new: bool) -> bool {
        if is_new {
            self.batch.errors.update(|errors| errors + 1);
            let too_many = || too_many_errors(self.batch.errors.get(), self.taken.max_errors);
            if let Some(reason) = affects_every_row(&error).or_else(too_many) {
                self.stop(reason);
            }
        }
        self.summary
            .borrow_mut()
            .add_error(row.place.number, row.run, error.clone());
        self.emit(row, Err(error), None).await
    }

    async fn emit(&self, row: Row, result: Result<Value>, servers_down: Option<&[String]>) -> bool {
        let taken = self.results.add(row, result, servers_down).await;
        if !taken {
            self.stop(Error::new(Kind::Halted, "the output cannot be written"));
        }
        taken
    }

    /// Starts no more rows, and lets calls in flight finish.
    pub fn stop(&self, reason: Error) {
        if reason.kind == Kind::Interrupted {
            self.summary.borrow_mut().interrupted = true;
        }
        if self.stop_reason().is_none() {
            self.batch.host().drain(reason);
        }
        self.stopping.cancel();
    }

    pub fn cancel(&self) {
        self.cancelled.cancel();
    }

    /// Why the batch is stopping: [`Self::stop`], or a budget that the host found spent.
    pub fn stop_reason(&self) -> Option<Error> {
        let reason = self.batch.host().drained()?;
        self.stopping.cancel();
        Some(reason)
    }

    pub fn summary(&self) -> Ref<'_, Summary> {
        self.summary.borrow()
    }

    /// Tells the output that no more rows will come. The records are for `--reduce` or an eval.
    pub fn close(&self) -> (Summary, Vec<Record>) {
        (self.summary.take(), self.results.close())
    }
}

fn affects_every_row(error: &Error) -> Option<Error> {
    let reason = match error.kind {
        Kind::Auth => "a key is missing or was refused",
        Kind::Quota => "the quota is spent",
        Kind::Config => "the configuration is wrong",
        Kind::Store => "the journal cannot be written",
        _ => return None,
    };
    Some(Error::new(Kind::Halted, reason))
}

fn pruned() -> Error {
    let message = "it has sent its writes, and its result has since been pruned from the journal";
    Error::new(Kind::Halted, message).with_hint(
        "take such rows out of the input; or --fresh runs every row anew, and sends all writes again",
    )
}

pub fn too_many_errors(errors: u64, max_errors: Option<u64>) -> Option<Error> {
    let most = max_errors.filter(|most| errors >= (*most).max(1))?;
    Some(Error::new(
        Kind::Halted,
        format!("--max-errors {most} was reached"),
    ))
}
