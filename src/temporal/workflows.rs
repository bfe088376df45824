//! The two workflows, and the part of a worker that runs them.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use temporalio_client::{Client, ClientOptions};
use temporalio_common::data_converters::RawValue;
use temporalio_common::{RetryPolicy, UntypedActivity};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ContinueAsNewOptions, Runtime, SyncWorkflowContext, Worker, WorkerOptions,
    WorkflowContext, WorkflowContextView, WorkflowResult,
};

use super::Temporal;
use super::lease::LEASE;
use super::messages::{Others, Report, Terms};
use crate::data::error::{Context, Error, Kind, Result};

pub const ROW: &str = "mcp-run-row";
pub const BATCH: &str = "mcp-run-batch";

/// Temporal wants a bound. It is the lease that notices a dead worker.
const LONGEST_ROW: Duration = Duration::from_secs(365 * 24 * 3600);
/// At this many events, the batch's workflow goes on with a new history.
const LONGEST_HISTORY: u32 = 500;
/// A worker that has not reported for this long gives up its share of `--rate`.
const SILENCE: Duration = Duration::from_secs(5);
/// How long a workflow waits for the worker that has it cached, before it tries the others.
const STICKINESS: Duration = Duration::from_secs(2);
const SHUTDOWN: Duration = Duration::from_secs(5);

#[workflow]
#[derive(Default)]
pub struct Row;

#[workflow_methods]
impl Row {
    #[run(name = ROW)]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: RawValue) -> WorkflowResult<RawValue> {
        // A row that fails is a result. The activity fails only when the row must move.
        let at_once = RetryPolicy::builder()
            .initial_interval(Duration::from_millis(100))
            .backoff_coefficient(1.0)
            .build();
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ROW)
            .heartbeat_timeout(LEASE)
            .retry_policy(at_once)
            .do_not_eagerly_execute(true)
            .build();
        let activity = UntypedActivity::new(ROW);
        Ok(ctx.execute_activity(activity, order, options).await?)
    }
}

/// All that the batch's workflow knows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Board {
    pub terms: Terms,
    /// Each worker's last report, and when it came.
    pub reports: BTreeMap<String, (Report, SystemTime)>,
}

#[workflow]
pub struct Batch {
    board: Board,
    closed: bool,
    is_long: bool,
}

#[workflow_methods]
impl Batch {
    #[init]
    fn new(_: &WorkflowContextView, board: Board) -> Self {
        Self {
            board,
            closed: false,
            is_long: false,
        }
    }

    #[run(name = BATCH)]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        ctx.wait_condition(|batch| batch.closed || batch.is_long)
            .await?;
        if !ctx.state(|batch| batch.closed) {
            let board = ctx.state(|batch| batch.board.clone());
            ctx.continue_as_new(board, ContinueAsNewOptions::default())?;
        }
        Ok(())
    }

    /// `None` once the batch is closed.
    #[update]
    pub fn report(
        &mut self,
        ctx: &mut SyncWorkflowContext<Self>,
        report: Report,
    ) -> Option<Others> {
        if self.closed {
            return None;
        }
        self.is_long = ctx.history_length() >= LONGEST_HISTORY;
        let mut others = Others {
            superseded: report.submission != self.board.terms.submission,
            ..Others::default()
        };
        if others.superseded {
            return Some(others);
        }
        let now = ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH);
        let reports = &mut self.board.reports;
        reports.remove(&report.worker);
        for (other, came) in reports.values() {
            others.spent += other.spent;
            others.failed += other.failed;
            others.at_work += u32::from(*came + SILENCE > now);
        }
        reports.insert(report.worker.clone(), (report, now));
        Some(others)
    }

    #[signal]
    pub fn close(&mut self, _: &mut SyncWorkflowContext<Self>) {
        self.closed = true;
    }
}

impl Temporal {
    /// Runs the queue's workflows for as long as `work` takes.
    pub async fn run_workflows_during<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let failed = || "cannot work for Temporal".to_owned();
        let runtime = Runtime::from_current_tokio(Default::default());
        let runtime = runtime.context(Kind::Config, failed)?;
        let mut worker = self.worker(&runtime).context(Kind::Config, failed)?;
        let shut_down = worker.shutdown_handle();
        let mut running = std::pin::pin!(worker.run());
        let worked = tokio::select! {
            ran = &mut running => {
                ran.context(Kind::Connection, failed)?;
                return Err(Error::new(Kind::Connection, failed()));
            }
            worked = work => worked,
        };
        shut_down();
        // Whatever it still holds after that goes to another worker.
        let _ = tokio::time::timeout(SHUTDOWN, running).await;
        worked
    }

    fn worker(&self, runtime: &Runtime) -> anyhow::Result<Worker> {
        let options = ClientOptions::new(self.namespace.clone()).build();
        let client = Client::new(self.connection.clone(), options)?;
        let options = WorkerOptions::new(self.queue.clone())
            .register_workflow::<Row>()?
            .register_workflow::<Batch>()?
            .sticky_queue_schedule_to_start_timeout(STICKINESS)
            .build();
        Ok(Worker::new(runtime, client, options)?)
    }
}
