//! The connection, and calls that outlast a restart of the server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Response, Status};
use temporalio_client::{Connection, ConnectionOptions};
use temporalio_common::envconfig::{
    ConfigError, LoadClientConfigProfileOptions, load_client_config_profile,
};
use temporalio_common::protos::temporal::api::common::v1::{
    Payloads, WorkflowExecution, WorkflowType,
};
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::history::v1::WorkflowExecutionStartedEventAttributes;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, DescribeTaskQueueRequest, GetWorkflowExecutionHistoryRequest,
    StartWorkflowExecutionRequest,
};

use crate::data::effect::timestamp;
use crate::data::error::{Error, Kind, Result};
use crate::data::secret;
use crate::data::ui::{Event, Ui};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The server ends a long poll after a minute.
const CALL_TIMEOUT: Duration = Duration::from_secs(70);
const RETRY_WAIT: Duration = Duration::from_millis(500);
/// A server that is well drops a connection now and then, which is not worth a warning.
const BRIEF_OUTAGE: Duration = Duration::from_secs(2);

pub(super) type Answer<'a, T> = BoxFuture<'a, Result<Response<T>, Status>>;

/// One task queue of one namespace.
#[derive(Clone)]
pub struct Temporal {
    pub(super) connection: Connection,
    pub(super) namespace: String,
    pub queue: String,
    pub address: String,
    /// Tells this queue from one of the same name on another server, or on one that was wiped.
    pub place: String,
    /// How long a workflow is kept once it has ended.
    pub retention: Duration,
    pub(super) ui: Arc<dyn Ui>,
    outage: Arc<Mutex<Option<Outage>>>,
}

struct Outage {
    began: Instant,
    is_announced: bool,
}

impl Temporal {
    /// The namespace, TLS and the API key come from Temporal's own variables and profiles.
    pub async fn connect(address: &str, queue: &str, ui: Arc<dyn Ui>) -> Result<Self> {
        let unusable = |cause: ConfigError| {
            Error::new(
                Kind::Config,
                format!("cannot use Temporal's settings: {cause}"),
            )
        };
        let profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), None);
        let mut profile = profile.map_err(unusable)?;
        profile.address = Some(address.to_owned());
        if let Some(key) = &profile.api_key {
            secret::register("TEMPORAL_API_KEY", key);
        }
        let namespace = profile.namespace.take().unwrap_or_else(|| "default".into());
        let mut options = ConnectionOptions::try_from(profile).map_err(unusable)?;
        options.identity = format!("mcp-run-{}", unique());
        options.connect_timeout = Some(CONNECT_TIMEOUT);

        let connected = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(options)).await;
        let connected = connected.map_err(anyhow::Error::from);
        let mut connection = connected.and_then(|made| Ok(made?)).map_err(|cause| {
            let cause = cause.root_cause();
            Error::new(
                Kind::Config,
                format!("no Temporal server answers at {address}: {cause}"),
            )
            .with_hint(
                "check the address and TEMPORAL_TLS; `temporal server start-dev` starts a server",
            )
        })?;

        let request = Request::new(DescribeNamespaceRequest {
            namespace: namespace.clone(),
            ..Default::default()
        });
        let described = connection.describe_namespace(request).await;
        let described = described.map_err(|status| {
            refusal(&status).with_hint("check TEMPORAL_NAMESPACE and TEMPORAL_API_KEY")
        })?;
        let described = described.into_inner();
        if described.is_global_namespace {
            ui.show(Event::Warning(&format!(
                "the namespace {namespace} is global: a failover can lose the last records of the \
                 rows that are running, and those rows would then repeat their writes"
            )));
        }
        let id = described.namespace_info.unwrap_or_default().id;
        let retention = described.config.unwrap_or_default();
        let retention = retention.workflow_execution_retention_ttl;
        Ok(Self {
            connection,
            place: format!("the queue {queue} of the namespace {namespace} ({id})"),
            namespace,
            queue: queue.to_owned(),
            address: address.to_owned(),
            retention: Duration::from_secs(retention.unwrap_or_default().seconds.unsigned_abs()),
            ui,
            outage: Arc::default(),
        })
    }

    /// Whether a worker has asked for work lately.
    pub async fn has_workers(&self) -> Result<bool> {
        let request = DescribeTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: self.task_queue(),
            // A worker that is full asks for no more rows, but still for these.
            task_queue_type: TaskQueueType::Workflow.into(),
            ..Default::default()
        };
        let described = self.call(request, |to, request| to.describe_task_queue(request));
        let pollers = described.await.map_err(|status| refusal(&status))?.pollers;
        let lately = timestamp() / 1000 - CALL_TIMEOUT.as_secs().cast_signed();
        let mut asked = pollers.iter().filter_map(|poller| poller.last_access_time);
        Ok(asked.any(|time| time.seconds >= lately))
    }

    /// Sends `request` until the server has accepted or refused it, so it must be safe to repeat.
    pub(super) async fn call<Q: Clone, A>(
        &self,
        request: Q,
        method: impl Fn(&mut dyn WorkflowService, Request<Q>) -> Answer<'_, A>,
    ) -> Result<A, Status> {
        loop {
            match self.call_once(request.clone(), &method).await {
                Err(status) if is_transient(&status) => pause().await,
                answer => return answer,
            }
        }
    }

    pub(super) async fn call_once<Q, A>(
        &self,
        request: Q,
        method: impl Fn(&mut dyn WorkflowService, Request<Q>) -> Answer<'_, A>,
    ) -> Result<A, Status> {
        let mut request = Request::new(request);
        request.set_timeout(CALL_TIMEOUT);
        // Unlike the connection itself, this does not retry.
        let mut service = self.connection.workflow_service();
        let answer = method(&mut *service, request).await;
        self.note_outage(answer.as_ref().err());
        answer.map(Response::into_inner)
    }

    fn note_outage(&self, failure: Option<&Status>) {
        let address = &self.address;
        let mut outage = self.outage.lock();
        // Only a failure of the transport has a source.
        if failure.is_none_or(|status| std::error::Error::source(status).is_none()) {
            if outage.take().is_some_and(|outage| outage.is_announced) {
                let notice = format!("Temporal at {address} answers again");
                self.ui.show(Event::Notice(&notice));
            }
            return;
        }
        let Outage {
            began,
            is_announced,
        } = outage.get_or_insert_with(|| Outage {
            began: Instant::now(),
            is_announced: false,
        });
        if began.elapsed() > BRIEF_OUTAGE && !std::mem::replace(is_announced, true) {
            let warning = format!("Temporal at {address} does not answer; waiting for it");
            self.ui.show(Event::Warning(&warning));
        }
    }

    pub(super) fn task_queue(&self) -> Option<TaskQueue> {
        Some(TaskQueue {
            name: self.queue.clone(),
            ..Default::default()
        })
    }

    pub(super) fn identity(&self) -> String {
        self.connection.identity().to_owned()
    }

    pub(super) fn history_request(&self, id: &str) -> GetWorkflowExecutionHistoryRequest {
        GetWorkflowExecutionHistoryRequest {
            namespace: self.namespace.clone(),
            execution: execution(id),
            skip_archival: true,
            ..Default::default()
        }
    }

    /// One page of a history. `None` if there is no such workflow.
    pub(super) async fn events(
        &self,
        request: GetWorkflowExecutionHistoryRequest,
    ) -> Result<Option<impl Iterator<Item = Attributes>>> {
        let page = self.call(request, |to, ask| to.get_workflow_execution_history(ask));
        let events = found(page.await)?.map(|page| page.history.unwrap_or_default().events);
        Ok(events.map(|events| events.into_iter().filter_map(|event| event.attributes)))
    }

    /// The first event of the workflow's latest run. `None` if there is no such workflow.
    pub(super) async fn started_event(
        &self,
        id: &str,
    ) -> Result<Option<WorkflowExecutionStartedEventAttributes>> {
        let request = GetWorkflowExecutionHistoryRequest {
            maximum_page_size: 1,
            ..self.history_request(id)
        };
        let first = self
            .events(request)
            .await?
            .and_then(|mut events| events.next());
        Ok(match first {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) => Some(started),
            _ => None,
        })
    }

    pub(super) fn start_request(
        &self,
        workflow: &str,
        id: &str,
        input: Payloads,
    ) -> StartWorkflowExecutionRequest {
        StartWorkflowExecutionRequest {
            namespace: self.namespace.clone(),
            workflow_id: id.to_owned(),
            workflow_type: Some(WorkflowType {
                name: workflow.to_owned(),
            }),
            task_queue: self.task_queue(),
            input: Some(input),
            identity: self.identity(),
            request_id: unique(),
            ..Default::default()
        }
    }
}

/// The latest run of the workflow `id`.
pub(super) fn execution(id: &str) -> Option<WorkflowExecution> {
    Some(WorkflowExecution {
        workflow_id: id.to_owned(),
        run_id: String::new(),
    })
}

pub fn unique() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub(super) fn is_transient(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::Unavailable
            | Code::DeadlineExceeded
            | Code::Cancelled
            | Code::ResourceExhausted
            | Code::Aborted
            | Code::Internal
            | Code::Unknown
    )
}

pub(super) async fn pause() {
    tokio::time::sleep(RETRY_WAIT.mul_f64(0.5 + fastrand::f64())).await;
}

/// `None` where the server knows no such thing.
pub(super) fn found<T>(answer: Result<T, Status>) -> Result<Option<T>> {
    match answer {
        Err(status) if status.code() == Code::NotFound => Ok(None),
        answer => answer.map(Some).map_err(|status| refusal(&status)),
    }
}

pub(super) fn refusal(status: &Status) -> Error {
    let message = format!("Temporal refused a request: {}", status.message());
    Error::new(Kind::Config, message)
}
