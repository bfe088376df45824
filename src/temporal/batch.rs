//! Calls to a batch's workflow.

use std::collections::BTreeMap;

use temporalio_client::tonic::{Code, Status};
use temporalio_common::protos::temporal::api::enums::v1::{
    UpdateWorkflowExecutionLifecycleStage, WorkflowIdConflictPolicy,
};
use temporalio_common::protos::temporal::api::update::v1::{self as update, outcome};
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    SignalWorkflowExecutionRequest, UpdateWorkflowExecutionRequest,
};

use super::client::{execution, found, pause, refusal, unique};
use super::messages::{Others, Report, Terms};
use super::workflows::{BATCH, Board};
use super::{Temporal, payload};
use crate::data::error::Result;

impl Temporal {
    /// Puts `terms` in force, also for rows that an earlier start left in the queue.
    pub async fn open_batch(&self, batch: &str, terms: Terms) -> Result<()> {
        let board = Board {
            terms,
            reports: BTreeMap::new(),
        };
        let input = payload::encode(&board, "the script's files and vars are")?;
        let mut request = self.start_request(BATCH, batch, input);
        request.set_workflow_id_conflict_policy(WorkflowIdConflictPolicy::TerminateExisting);
        let started = self.call(request, |to, request| to.start_workflow_execution(request));
        started.await.map(drop).map_err(|status| refusal(&status))
    }

    /// Has the workers start nothing more for it.
    pub async fn close_batch(&self, batch: &str) -> Result<()> {
        let request = SignalWorkflowExecutionRequest {
            namespace: self.namespace.clone(),
            workflow_execution: execution(batch),
            signal_name: "close".to_owned(),
            identity: self.identity(),
            request_id: unique(),
            ..Default::default()
        };
        let sent = self.call(request, |to, request| to.signal_workflow_execution(request));
        found(sent.await).map(drop)
    }

    /// `None` if Temporal has forgotten the batch. They are read from the workflow's input, since a
    /// query may go to a paused worker and take a minute to fail.
    pub async fn terms(&self, batch: &str) -> Result<Option<Terms>> {
        let started = self.started_event(batch).await?;
        let board = started.map(|started| payload::decode::<Board>(started.input.as_ref()));
        Ok(board.transpose()?.map(|board| board.terms))
    }

    /// `None` if the batch is closed.
    pub async fn report(&self, batch: &str, report: &Report) -> Result<Option<Others>> {
        let input = update::Input {
            name: "report".to_owned(),
            args: Some(payload::encode(report, "a report is")?),
            ..Default::default()
        };
        loop {
            let request = UpdateWorkflowExecutionRequest {
                namespace: self.namespace.clone(),
                workflow_execution: execution(batch),
                wait_policy: Some(update::WaitPolicy {
                    lifecycle_stage: UpdateWorkflowExecutionLifecycleStage::Completed.into(),
                }),
                request: Some(update::Request {
                    meta: Some(update::Meta {
                        update_id: unique(),
                        identity: self.identity(),
                    }),
                    input: Some(input.clone()),
                    ..Default::default()
                }),
                ..Default::default()
            };
            let answer = self.call(request, |to, request| to.update_workflow_execution(request));
            let outcome = match answer.await {
                Err(status) if is_not_ready(&status) => None,
                answer => match found(answer)? {
                    Some(answer) => answer.outcome,
                    None => return Ok(None),
                },
            };
            match outcome.and_then(|outcome| outcome.value) {
                Some(outcome::Value::Success(others)) => return payload::decode(Some(&others)),
                // The wait ran out, or the workflow was just moving to a new history.
                _ => pause().await,
            }
        }
    }
}

/// The workflow is between two workers.
fn is_not_ready(status: &Status) -> bool {
    status.code() == Code::FailedPrecondition
}
