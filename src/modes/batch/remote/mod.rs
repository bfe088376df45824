//! Has a batch's rows run by Temporal's workers.

mod row;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::attempt::Submissions;
use super::{Options, Setting};
use crate::data::digest::Digest;
use crate::data::effect::timestamp;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::Event;
use crate::host::{Host, Settings};
use crate::script::Script;
use crate::store::JobId;
use crate::temporal::{Temporal, Terms, unique};

const STARTS_AT_ONCE: usize = 16;
/// A server takes only so many long polls. Rows end roughly in order, so the oldest are watched.
const WATCHED_AT_ONCE: usize = 256;
const TICK: Duration = Duration::from_millis(100);
const WORKER_CHECK_INTERVAL: Duration = Duration::from_secs(10);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Remote {
    temporal: Temporal,
    host: Arc<Host>,
    job: JobId,
    batch: String,
    /// The batch that `--fresh` has forgotten, whose rows must not go on.
    abandoned: Option<String>,
    submission: u64,
    version: Digest,
    starts: Semaphore,
    watches: Semaphore,
    closed: OnceCell<()>,
    /// The batch has stopped, and no worker is there to send its rows back.
    no_workers_left: CancellationToken,
}

/// Also reads the files of `--send`, which are part of the batch's version.
pub async fn connect(address: &str, options: &Options, setting: &Setting) -> Result<Temporal> {
    if !setting.journaled {
        let message = "--temporal needs the journal; leave out --no-journal";
        return Err(Error::new(Kind::Usage, message));
    }
    for name in &options.send {
        setting.script.take_along(name)?;
    }
    Temporal::connect(address, &options.queue, setting.host.ui.clone()).await
}

impl Remote {
    /// Counts this start in `submissions`, which must be saved before [`Self::open`].
    pub fn new(
        temporal: Temporal,
        host: &Arc<Host>,
        job: JobId,
        version: Digest,
        submissions: &mut Submissions,
        abandoned: Option<Submissions>,
    ) -> Self {
        if submissions.count == 0 {
            submissions.batch = format!("mcp-run-{}", unique());
        }
        submissions.count += 1;
        Self {
            temporal,
            host: host.clone(),
            job,
            batch: submissions.batch.clone(),
            abandoned: abandoned.map(|earlier| earlier.batch),
            submission: submissions.count,
            version,
            starts: Semaphore::new(STARTS_AT_ONCE),
            watches: Semaphore::new(WATCHED_AT_ONCE),
            closed: OnceCell::new(),
            no_workers_left: CancellationToken::new(),
        }
    }

    /// Hands the workers the script and the limits.
    pub async fn open(&self, script: &Script, options: &Options) -> Result<()> {
        if let Some(abandoned) = &self.abandoned {
            self.temporal.close_batch(abandoned).await?;
        }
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
    pub async fn follow(&self) {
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

    pub async fn close(&self) {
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
