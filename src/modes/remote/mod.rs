//! Has a batch's rows run by Temporal's workers.

mod row;

use std::cell::OnceCell as Once;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, OptionFuture};
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::batch::runner::Runner;
use super::batch::{Invocation, OpenBatch, Options};
use crate::data::digest::Digest;
use crate::data::effect::{json_of, timestamp};
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::Event;
use crate::host::{Host, Planning, Settings};
use crate::run::{Outcome, Start};
use crate::script::Script;
use crate::store::JobId;
use crate::temporal::{Temporal, Terms, unique};

/// The field of a batch's notes that has its [`Submissions`].
const NOTE: &str = "temporal";
const STARTS_AT_ONCE: usize = 16;
/// A server takes only so many long polls. Rows end roughly in order, so the oldest are watched.
const WATCHED_AT_ONCE: usize = 256;
const TICK: Duration = Duration::from_millis(100);
const WORKER_CHECK_INTERVAL: Duration = Duration::from_secs(10);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Submissions {
    /// The id of the batch's workflow.
    batch: String,
    count: u64,
}

/// The runner of a batch that has `--temporal`.
pub struct Workers {
    temporal: Temporal,
    /// Set when the batch begins.
    remote: Once<Remote>,
}

/// One start of a batch on Temporal.
struct Remote {
    temporal: Temporal,
    host: Arc<Host>,
    job: JobId,
    batch: String,
    submission: u64,
    version: Digest,
    starts: Semaphore,
    watches: Semaphore,
    closed: OnceCell<()>,
    /// The batch has stopped, and no worker is there to send its rows back.
    no_workers_left: CancellationToken,
}

impl Workers {
    pub async fn connect(address: &str, queue: &str, invocation: &Invocation) -> Result<Self> {
        let temporal = Temporal::connect(address, queue, invocation.host.ui.clone()).await?;
        Ok(Self {
            temporal,
            remote: Once::new(),
        })
    }

    async fn submit(&self, batch: &OpenBatch, options: &Options) -> Result<()> {
        if batch.job.planning != Planning::Off {
            let message = "the batch has a plan, which workers would not keep to";
            return Err(Error::new(Kind::Usage, message).with_hint("finish it without --temporal"));
        }
        let note = batch.state.borrow().notes.get(NOTE).cloned();
        let mut earlier = note.and_then(|note| Submissions::deserialize(note).ok());
        if let Some(forgotten) = earlier.take_if(|_| batch.invocation.fresh) {
            self.temporal.close_batch(&forgotten.batch).await?;
        }
        let mut submissions = earlier.unwrap_or_else(|| Submissions {
            batch: format!("mcp-run-{}", unique()),
            count: 0,
        });
        submissions.count += 1;
        batch
            .state
            .borrow_mut()
            .notes
            .insert(NOTE.into(), json_of(&submissions));
        batch.save().await?;
        let remote = self.remote.get_or_init(|| Remote {
            temporal: self.temporal.clone(),
            host: batch.invocation.host.clone(),
            job: batch.job.id,
            batch: submissions.batch,
            submission: submissions.count,
            version: batch.version,
            starts: Semaphore::new(STARTS_AT_ONCE),
            watches: Semaphore::new(WATCHED_AT_ONCE),
            closed: OnceCell::new(),
            no_workers_left: CancellationToken::new(),
        });
        remote.open(&batch.invocation.script, options).await
    }
}

impl Runner for Workers {
    fn begin<'a>(
        &'a self,
        batch: &'a OpenBatch,
        options: &'a Options,
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(self.submit(batch, options))
    }

    fn run<'a>(&'a self, _: &'a OpenBatch, start: Box<Start>) -> LocalBoxFuture<'a, Outcome> {
        Box::pin(self.remote.get().expect("the batch has begun").run(*start))
    }

    fn follow(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(OptionFuture::from(self.remote.get().map(Remote::follow)).map(drop))
    }

    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(OptionFuture::from(self.remote.get().map(Remote::close)).map(drop))
    }

    fn calls_our_servers(&self) -> bool {
        false
    }
}

impl Remote {
    /// Hands the workers the script and the limits.
    async fn open(&self, script: &Script, options: &Options) -> Result<()> {
        let Settings { budget, yes, .. } = self.host.settings;
        let milliseconds = |time: Duration| i64::try_from(time.as_millis()).unwrap_or(i64::MAX);
        let terms = Terms {
            submission: self.submission,
            version: self.version,
            script: script.path().display().to_string(),
            files: script.sources(),
            vars: self.host.vars.clone(),
            yes,
            max_tokens: budget.tokens,
            max_cost: budget.cost,
            deadline: budget
                .time
                .map(|time| timestamp().saturating_add(milliseconds(time))),
            pace: options.common.rate,
            max_errors: options.common.max_errors,
        };
        self.temporal.open_batch(&self.batch, terms).await
    }

    /// Tells the person when there are no workers, and the workers when the batch stops.
    async fn follow(&self) {
        let stop = async {
            while self.host.drained().is_none() {
                tokio::time::sleep(TICK).await;
            }
        };
        tokio::select! {
            () = stop => self.close().await,
            () = self.warn_while_no_workers() => {}
        }
        // Rows come back only through a worker. With none, they are left for the next start.
        while let Ok(Ok(true)) = timeout(STOP_TIMEOUT, self.temporal.has_workers()).await {
            tokio::time::sleep(WORKER_CHECK_INTERVAL).await;
        }
        self.no_workers_left.cancel();
    }

    async fn warn_while_no_workers(&self) {
        let Temporal { queue, address, .. } = &self.temporal;
        let mut had_workers = true;
        loop {
            let has_workers = self.temporal.has_workers().await.unwrap_or(true);
            if had_workers && !has_workers {
                self.host.ui.show(Event::Warning(&format!(
                    "no worker is on the queue {queue}; the rows wait for \
                     `mcp-run worker --temporal {address} --queue {queue}`"
                )));
            }
            had_workers = has_workers;
            tokio::time::sleep(WORKER_CHECK_INTERVAL).await;
        }
    }

    async fn close(&self) {
        let close = async || {
            let closed = timeout(STOP_TIMEOUT, self.temporal.close_batch(&self.batch));
            let cause = match closed.await {
                Ok(Ok(())) => return,
                Ok(Err(refusal)) => refusal.message.clone(),
                Err(_) => "Temporal does not answer".to_owned(),
            };
            let warning = format!("rows that are with Temporal may still run: {cause}");
            self.host.ui.show(Event::Warning(&warning));
        };
        self.closed.get_or_init(close).await;
    }
}
