//! Where a batch's rows run.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::ready;

use futures::future::LocalBoxFuture;

use super::{OpenBatch, Options};
use crate::data::error::{Error, Kind, Result};
use crate::run::{Outcome, Start};
use crate::store::RunId;

pub trait Runner {
    /// Called once, before any row runs and before `--fresh` forgets anything.
    fn begin<'a>(
        &'a self,
        batch: &'a OpenBatch,
        options: &'a Options,
    ) -> LocalBoxFuture<'a, Result<()>>;

    fn run<'a>(&'a self, batch: &'a OpenBatch, start: Box<Start>) -> LocalBoxFuture<'a, Outcome>;

    /// What must be done beside the rows. It is dropped when they have ended.
    fn follow(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    /// Called when no more rows will start.
    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    /// Whether rows go to the servers of this process's configuration.
    fn calls_our_servers(&self) -> bool {
        true
    }
}

/// Runs rows in this process.
#[derive(Default)]
pub struct InProcess {
    /// The rows that another runner has taken and not given back. What they have written is unknown.
    away: RefCell<HashMap<RunId, String>>,
}

impl Runner for InProcess {
    fn begin<'a>(&'a self, batch: &'a OpenBatch, _: &'a Options) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async {
            self.away
                .replace(batch.host().store.rows_away(batch.job.id).await?);
            Ok(())
        })
    }

    fn run<'a>(&'a self, batch: &'a OpenBatch, start: Box<Start>) -> LocalBoxFuture<'a, Outcome> {
        let run = start
            .again
            .filter(|_| !batch.host().may_repeat_writes(&start.steering));
        match run.and_then(|run| Some(still_away(run, self.away.borrow().get(&run)?))) {
            Some(halt) => Box::pin(ready(Outcome::without_calls(run, Err(halt)))),
            None => Box::pin(batch.job.run(&batch.invocation.script, *start)),
        }
    }
}

pub fn still_away(run: RunId, place: &str) -> Error {
    let message = format!("the row was handed to a worker, on {place}, and has not come back");
    Error::new(Kind::Halted, message).with_hint(format!(
        "give that --temporal and --queue to collect it; `mcp-run resume {run} --repeat-writes` runs it again"
    ))
}
