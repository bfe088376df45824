//! Starts rows as places come free, and decides when to stop.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::Options;
use super::attempt::Attempt;
use super::feed::{Feed, Row};
use super::tally::Tally;
use super::write::{Fault, Record};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::Event;
use crate::store::RunId;
use crate::store::batches::Earlier;
use crate::table::read::is_totals;

/// A row that is on its way to the output.
struct Place {
    number: u64,
    line: u64,
    content: Value,
}

pub struct Flow {
    attempt: Rc<Attempt>,
    jobs: u32,
    max_errors: Option<u64>,
    lists_every_row: bool,
    warned_of_totals: Cell<bool>,
    tally: RefCell<Tally>,
    records: RefCell<Option<mpsc::Sender<Record>>>,
    stopping: CancellationToken,
    cancelled: CancellationToken,
}

impl Flow {
    /// With `lists_every_row`, a stop ends the runs but not the reading.
    pub fn new(
        attempt: Rc<Attempt>,
        options: &Options,
        records: mpsc::Sender<Record>,
        lists_every_row: bool,
    ) -> Self {
        Self {
            attempt,
            jobs: options.jobs(),
            max_errors: options.max_errors,
            lists_every_row,
            warned_of_totals: Cell::new(false),
            tally: RefCell::default(),
            records: RefCell::new(Some(records)),
            stopping: CancellationToken::new(),
            cancelled: CancellationToken::new(),
        }
    }

    /// Ends when every row that was started has ended.
    pub async fn run(self: &Rc<Self>, feed: Feed) -> Result<()> {
        let places = Arc::new(Semaphore::new(self.jobs as usize));
        let started = self.start_rows(feed, &places).await;
        if let Err(error) = &started {
            self.stop(Error::new(Kind::Halted, error.message.clone()));
        }
        drop(places.acquire_many(self.jobs).await);
        started
    }

    async fn start_rows(self: &Rc<Self>, mut feed: Feed, places: &Arc<Semaphore>) -> Result<()> {
        loop {
            let chunk = tokio::select! {
                biased;
                chunk = feed.next_chunk() => chunk?,
                () = self.stopping.cancelled(), if !self.lists_every_row => break,
            };
            if chunk.is_empty() {
                return Ok(());
            }
            if !feed.layout.columns.is_empty() {
                self.warn_of_totals(&chunk);
            }
            let keys = chunk.iter().map(|row| row.key).collect();
            let earlier = self.attempt.earlier(keys).await?;
            for (row, earlier) in chunk.into_iter().zip(earlier) {
                if !self.take(row, earlier, places).await {
                    self.tally.borrow_mut().cut_short = true;
                    return Ok(());
                }
            }
        }
        self.tally.borrow_mut().cut_short = true;
        Ok(())
    }

    fn warn_of_totals(&self, chunk: &[Row]) {
        if !self.warned_of_totals.get()
            && let Some(row) = chunk.iter().find(|row| is_totals(&row.content))
        {
            self.warned_of_totals.set(true);
            let warning = format!(
                "line {} looks like a row of totals; it runs like any other",
                row.line
            );
            self.attempt.host().ui.show(Event::Warning(&warning));
        }
    }

    /// Whether to go on to the next row.
    async fn take(self: &Rc<Self>, row: Row, earlier: Earlier, places: &Arc<Semaphore>) -> bool {
        let Row {
            key, input, room, ..
        } = row;
        let place = Place {
            number: row.number,
            line: row.line,
            content: row.content,
        };
        if self.stopping.is_cancelled() && !self.lists_every_row {
            return false;
        }
        let (input, again) = match (input, earlier) {
            (Err(fault), _) => return self.fail(place, fault, None).await,
            (Ok(_), Earlier::Done(value)) => {
                self.tally.borrow_mut().reused += 1;
                return self.emit(place, Ok(value)).await;
            }
            (Ok(input), Earlier::Tried(run)) => (input, Some(run)),
            (Ok(input), Earlier::Never) => (input, None),
        };
        let permit = match self.stopping.is_cancelled() {
            true => None,
            false => places.clone().acquire_owned().await.ok(),
        };
        if self.stop_reason().is_some() {
            return self.lists_every_row && self.leave(place).await;
        }
        drop(room);
        let flow = self.clone();
        tokio::task::spawn_local(async move {
            flow.run_row(place, key, input, again).await;
            drop(permit);
        });
        true
    }

    async fn run_row(&self, place: Place, key: Digest, input: Value, again: Option<RunId>) {
        let cancel = self.cancelled.clone();
        let outcome = self.attempt.run_row(key, input, again, cancel).await;
        self.tally.borrow_mut().replayed_calls += outcome.replayed as u64;
        match outcome.value {
            Ok(value) => {
                self.tally.borrow_mut().ran += 1;
                self.emit(place, Ok(value)).await
            }
            Err(error) if self.attempt.host().is_drain(&error) => self.leave(place).await,
            Err(error) => self.fail(place, error, outcome.run).await,
        };
    }

    async fn leave(&self, place: Place) -> bool {
        self.tally.borrow_mut().left += 1;
        self.emit(place, Err(Fault::not_run())).await
    }

    async fn fail(&self, place: Place, error: Error, run: Option<RunId>) -> bool {
        let fault = Fault::new(&error, place.line, run);
        let hopeless = match error.kind {
            Kind::Auth => Some("a key is missing or was refused"),
            Kind::Quota => Some("the quota is spent"),
            Kind::Config => Some("the configuration is wrong"),
            Kind::Store => Some("the journal cannot be written"),
            _ => None,
        };
        if let Some(reason) = hopeless {
            self.stop(Error::new(Kind::Halted, reason));
        }
        let failed = self.tally.borrow_mut().add_fault(place.number, run, error);
        if let Some(reason) = too_many_errors(failed, self.max_errors) {
            self.stop(reason);
        }
        self.emit(place, Err(fault)).await
    }

    /// Whether the output still takes rows. If not, it has its own error to tell.
    async fn emit(&self, place: Place, result: Result<Value, Fault>) -> bool {
        let record = Record::new(place.number, place.content, result);
        let Some(records) = self.records.borrow().clone() else {
            return false;
        };
        let taken = records.send(record).await.is_ok();
        if !taken {
            self.stop(Error::new(Kind::Halted, "the output cannot be written"));
        }
        taken
    }

    /// Starts no more rows, and lets calls in flight finish.
    pub fn stop(&self, reason: Error) {
        if reason.kind == Kind::Interrupted {
            self.tally.borrow_mut().interrupted = true;
        }
        if self.stop_reason().is_none() {
            self.attempt.host().drain(reason);
        }
        self.stopping.cancel();
    }

    pub fn cancel(&self) {
        self.cancelled.cancel();
    }

    /// Why the batch is stopping: [`Self::stop`], or a budget that the host found spent.
    pub fn stop_reason(&self) -> Option<Error> {
        let reason = self.attempt.host().drained()?;
        self.stopping.cancel();
        Some(reason)
    }

    pub fn tally(&self) -> Ref<'_, Tally> {
        self.tally.borrow()
    }

    /// Tells the output that no more rows will come.
    pub fn close(&self) -> Tally {
        self.records.take();
        self.tally.take()
    }
}

pub fn too_many_errors(failed: u64, max_errors: Option<u64>) -> Option<Error> {
    let most = max_errors.filter(|most| failed >= (*most).max(1))?;
    Some(Error::new(
        Kind::Halted,
        format!("--max-errors {most} was reached"),
    ))
}
