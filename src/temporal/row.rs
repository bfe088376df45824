//! A submitter's calls to a row's workflow.

use temporalio_client::tonic::Code;
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_common::protos::temporal::api::enums::v1::{
    HistoryEventFilterType, WorkflowIdReusePolicy,
};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflowservice::v1::GetWorkflowExecutionHistoryRequest;

use super::client::refusal;
use super::messages::{Delivery, Order};
use super::workflows::ROW;
use super::{Temporal, payload};
use crate::data::error::Result;

/// An order that is known to fit into Temporal.
pub struct EncodedOrder(Payloads);

impl EncodedOrder {
    pub fn new(order: &Order) -> Result<Self> {
        payload::encode(order, "the row and its journal are").map(Self)
    }
}

impl Temporal {
    /// Does nothing if the workflow `id` has been started before.
    pub async fn start_row(&self, id: &str, order: EncodedOrder) -> Result<()> {
        let mut request = self.start_request(ROW, id, order.0);
        request.set_workflow_id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate);
        let started = self.call(request, |to, request| to.start_workflow_execution(request));
        match started.await {
            Err(status) if status.code() != Code::AlreadyExists => Err(refusal(&status)),
            _ => Ok(()),
        }
    }

    /// Waits for the workflow `id` to end. `None` if it is gone, or was ended by someone else.
    pub async fn delivery(&self, id: &str) -> Result<Option<Delivery>> {
        loop {
            let request = GetWorkflowExecutionHistoryRequest {
                wait_new_event: true,
                history_event_filter_type: HistoryEventFilterType::CloseEvent.into(),
                ..self.history_request(id)
            };
            let Some(events) = self.events(request).await? else {
                return Ok(None);
            };
            match events.last() {
                None => {}
                Some(Attributes::WorkflowExecutionCompletedEventAttributes(completed)) => {
                    return payload::decode(completed.result.as_ref()).map(Some);
                }
                Some(_) => return Ok(None),
            }
        }
    }
}
