//! One client's view of the server.

// Logging is deprecated from 2026-07-28, and is still what most clients speak.
#![allow(deprecated)]

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, ErrorCode,
    Implementation, ListToolsResult, LoggingLevel, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, SetLevelRequestParams, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::call::{Caller, Running};
use super::questions;
use super::request::{Offer, Request};
use super::results::{self, Outcome, stopping};
use super::service::Service;

/// The method of what stands in for a request that cannot be parsed, so that it gets an answer.
pub const UNREADABLE: &str = "mcp-run/unreadable";
const FIXED_LIST_TTL_MS: u64 = 24 * 3600 * 1000;

pub struct Handler {
    service: Service,
    log_level: Mutex<Option<LoggingLevel>>,
    /// Announces changes to a client that has a session, for as long as it has.
    announcer: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Handler {
    pub fn new(service: Service) -> Self {
        Self {
            service,
            log_level: Mutex::default(),
            announcer: Mutex::default(),
        }
    }

    fn send(&self, request: Request) -> Outcome<()> {
        self.service.requests.send(request).map_err(stopping)
    }

    fn future_changes(&self) -> Option<watch::Receiver<Vec<Offer>>> {
        let mut changes = self.service.offers.clone();
        changes.mark_unchanged();
        self.service.list_may_change.then_some(changes)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools();
        let capabilities = match self.service.list_may_change {
            true => tools.enable_tool_list_changed().enable_logging().build(),
            false => tools.build(),
        };
        let identity = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        ServerConfig::new(capabilities).with_server_info(identity)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Outcome<ListToolsResult> {
        let (sender, offers) = oneshot::channel();
        self.send(Request::List(sender))?;
        let offers = offers.await.map_err(stopping)?;
        let tools = offers.into_iter().map(results::tool).collect();
        let mut list = ListToolsResult::with_all_items(tools);
        if !self.service.list_may_change {
            list.ttl_ms = Some(FIXED_LIST_TTL_MS);
        }
        Ok(list)
    }

    /// The library holds a call's `Mcp-Param-*` headers against this schema.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let offers = self.service.offers.borrow();
        let offer = offers.iter().find(|offer| offer.name == name);
        offer.cloned().map(results::tool)
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Outcome<CustomResult> {
        Err(match (request.method.as_str(), &request.params) {
            (UNREADABLE, Some(params)) => {
                let cause = params["cause"].as_str().unwrap_or_default();
                ErrorData::invalid_request(format!("the request cannot be read: {cause}"), None)
            }
            _ => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None),
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Outcome<CallToolResponse> {
        let level = context.meta.log_level().or(*self.log_level.lock());
        let caller = Caller {
            wants_logs: matches!(level, Some(LoggingLevel::Debug | LoggingLevel::Info)),
            context,
        };
        let waiting = &self.service.waiting;
        let running = match &request.request_state {
            Some(name) => {
                let (running, asked) = waiting.take(name, |call| call.is_call_of(&request.name))?;
                match questions::response(request.input_responses) {
                    Some(result) => questions::pass_on(result, asked),
                    None => return Ok(waiting.keep(running, asked).into()),
                }
                running
            }
            None => {
                let (running, call) = Running::new(request, &caller);
                self.send(Request::Call(call))?;
                running
            }
        };
        running.follow(&caller, waiting).await
    }

    async fn set_level(
        &self,
        request: SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Outcome<()> {
        *self.log_level.lock() = Some(request.level);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Some(mut changes) = self.future_changes() else {
            return;
        };
        let announcer = tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                drop(context.peer.notify_tool_list_changed().await);
            }
        });
        *self.announcer.lock() = Some(AbortOnDropHandle::new(announcer));
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        // The library narrows it to our capabilities.
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Outcome<()> {
        let announce = async {
            let mut changes = self.future_changes()?;
            while changes.changed().await.is_ok() {
                drop(context.sink().notify_tool_list_changed().await);
            }
            Some(())
        };
        tokio::select! {
            Some(()) = announce => {}
            () = context.cancelled() => {}
            () = self.service.closing.cancelled() => {}
        }
        Ok(())
    }
}
