//! Listing and calling tools.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;

use serde_json::Value;

use super::{model, user};
use crate::data::digest::Digest;
use crate::data::effect::{Effect, State, content_of, json_of};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{JsonMap, Reply};
use crate::data::request::ChatRequest;
use crate::data::secret;
use crate::data::tool::{Class, Tool, ToolResult, Tools};
use crate::data::ui::{Event, Proposal};
use crate::host::attempt::Waiting;
use crate::host::branch::Branch;
use crate::host::operation::{Approval, Operation, Service, Settler};
use crate::host::outage;
use crate::host::perform::{Performed, free, perform, perform_call};
use crate::host::send::Try;
use crate::mcp::{self, Caller};

/// What a script says of one call. None of it is part of the call's key.
#[derive(Default)]
pub struct CallOptions {
    /// In place of the tool's own.
    pub class: Option<Class>,
    pub settler: Option<Settler>,
    /// For a built-in tool.
    pub timeout: Option<Duration>,
    pub requires_confirmation: bool,
}

pub(super) struct Found {
    pub tool: Arc<Tool>,
    /// Why no server offers it now, if it is known only from a replayed list.
    unavailable: Option<Error>,
}

impl Found {
    pub fn offered(tool: Arc<Tool>) -> Self {
        Self {
            tool,
            unavailable: None,
        }
    }
}

/// What a server asks during a call is journaled on a branch of that call's own.
struct During<'a> {
    branch: Branch,
    key: Digest,
    tool: &'a Tool,
}

impl Caller for During<'_> {
    fn ask<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Result<String>> {
        Box::pin(user::ask(&self.branch, question))
    }

    fn sample(&self, mut request: ChatRequest) -> BoxFuture<'_, Result<Reply>> {
        Box::pin(async move { model::chat(&self.branch, &mut request).await })
    }

    fn traceparent(&self) -> Option<String> {
        Some(self.branch.attempt.trace.as_ref()?.traceparent(self.key))
    }

    fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        self.branch.attempt.ui.show(Event::ToolProgress {
            tool: self.tool,
            done,
            total,
            message,
        });
    }
}

pub async fn list(branch: &Branch, server: Option<&str>) -> Result<Tools> {
    let operation = Operation::read(Effect::ListTools { server });
    let list = |_| branch.host().pool.tools(server);
    let performed = perform_call(branch, &operation, list, free).await;
    let tools = performed.result?;
    if performed.replayed {
        let mut progress = branch.attempt.progress.lock();
        progress.replayed_tools.push(Arc::clone(&tools));
    }
    Ok(tools)
}

pub async fn search(branch: &Branch, query: &str, count: usize) -> Result<Vec<Arc<Tool>>> {
    Ok(mcp::search(&list(branch, None).await?, query, count))
}

pub async fn instructions(branch: &Branch) -> Result<JsonMap> {
    let ask = |_| branch.host().pool.instructions();
    perform(branch, Operation::read(Effect::Instructions), ask).await
}

/// A tool's own error is `Kind::Tool`.
pub async fn call(
    branch: &Branch,
    server: Option<&str>,
    name: &str,
    arguments: JsonMap,
    options: &CallOptions,
) -> Result<ToolResult> {
    let effect = Effect::CallTool {
        server,
        tool: name,
        arguments: &arguments,
    };
    let call = pin!(async {
        let branch = &branch.unrecorded();
        let found = match finished_call(branch, server, name, &arguments) {
            Some(tool) => Found::offered(tool.into()),
            None => find(branch, server, name).await?,
        };
        call_found(branch, &found, &arguments, options).await
    });
    branch.recorded(effect, call).await
}

/// The writes of the chat's turns that failed since its last good one.
pub fn failed_turn_writes(branch: &Branch) -> &[Value] {
    &branch.attempt.failed_turn_writes
}

/// If the journal will answer this call, as much of its tool as that needs. So a replay starts no server.
pub(super) fn finished_call(
    branch: &Branch,
    server: Option<&str>,
    name: &str,
    arguments: &JsonMap,
) -> Option<Tool> {
    let trail = branch.state.trail.lock();
    let history = &branch.attempt.progress.lock().history;
    if history.is_empty() {
        return None;
    }
    let effect = Effect::CallTool {
        server,
        tool: name,
        arguments,
    };
    let mut alike = history.in_branch(content_of(json_of(&effect)), &trail.branch);
    let (record, identity, recorded_server) = alike.find_map(|(_, record)| {
        let identity = record.identity.as_ref()?;
        let recorded = identity
            .server
            .as_ref()
            .filter(|it| server.is_none_or(|s| s == *it))?;
        Some((record, identity, recorded))
    })?;
    let holds = record.state == State::Done && !record.is_stale && trail.fits(identity);
    (holds && !record.met_outage() && secret::missing(&record.result).is_none()).then(|| Tool {
        name: name.to_owned(),
        own_name: name.to_owned(),
        server: recorded_server.clone(),
        annotations: JsonMap::from_iter([("readOnlyHint".into(), (!record.was_sent()).into())]),
        ..Tool::default()
    })
}

pub(super) async fn find(branch: &Branch, server: Option<&str>, name: &str) -> Result<Found> {
    if let Some(stubs) = branch.stubs() {
        return Ok(Found::offered(Arc::clone(&stubs.tool(server, name)?.0)));
    }
    let (attempt, pool) = (&branch.attempt, &branch.host().pool);
    let error = match attempt
        .wait(Waiting::Idle, pin!(pool.find(server, name)))
        .await?
    {
        Ok(tool) => return Ok(Found::offered(tool)),
        Err(mut error) if error.kind == Kind::UnknownTool && attempt.host.has_default_config => {
            error.message +=
                "; no mcp.json was found here, so only the bundled math server is in use";
            error
        }
        Err(error) => error,
    };
    let Some(tool) = find_replayed(branch, server, name) else {
        let effect = Effect::FindTool { server, name };
        if outage::servers_down(pool, effect, Some(&error)).is_empty() {
            return Err(error);
        }
        // The error may be worded anew each time, and a run that must keep its path needs the old words.
        let fail = |_| std::future::ready(Err::<(), _>(error.clone()));
        let unrecorded = branch.unrecorded();
        Box::pin(perform(&unrecorded, Operation::read(effect), fail)).await?;
        return Err(error);
    };
    let renamed = attempt.wait(Waiting::Idle, Box::pin(find_renamed(branch, &tool)));
    let unavailable = Some(error);
    Ok(renamed.await?.map_or(
        Found {
            tool: Arc::clone(&tool),
            unavailable,
        },
        Found::offered,
    ))
}

/// A replayed tool whose server is no longer configured, on the one new server that has it.
async fn find_renamed(branch: &Branch, replayed: &Tool) -> Option<Arc<Tool>> {
    let pool = &branch.host().pool;
    if pool.server(&replayed.server).is_ok() {
        return None;
    }
    let tools = pool.tools(None).await.ok()?;
    let mut namesakes = tools.iter().filter(|tool| {
        tool.own_name == replayed.own_name
            && find_replayed(branch, Some(&tool.server), &tool.own_name).is_none()
    });
    namesakes
        .next()
        .filter(|_| namesakes.next().is_none())
        .cloned()
}

pub(super) fn find_replayed(
    branch: &Branch,
    server: Option<&str>,
    name: &str,
) -> Option<Arc<Tool>> {
    let progress = branch.attempt.progress.lock();
    let mut listed = progress.replayed_tools.iter().flat_map(|list| list.iter());
    let tool = listed.find(|tool| match server {
        Some(server) => tool.server == server && tool.own_name == name,
        None => tool.name == name,
    });
    tool.cloned()
}

pub(super) async fn call_found(
    branch: &Branch,
    found: &Found,
    arguments: &JsonMap,
    options: &CallOptions,
) -> Result<ToolResult> {
    let (attempt, tool) = (&branch.attempt, &*found.tool);
    let pool = &attempt.host.pool;
    let server = pool.server(&tool.server);
    let approval = Approval {
        proposal: Proposal {
            name: &tool.name,
            server: &tool.server,
            arguments,
            replaces: None,
            lacks: &[],
        },
        requires_confirmation: server.is_ok_and(|it| it.asks_before(tool)),
    };
    let operation = Operation {
        approval: Some(approval).filter(|approval| approval.requires_confirmation),
        ..operation(tool, arguments, options, Service::Server(&tool.server))
    };
    let send = |Try { key, .. }| async move {
        found.unavailable.clone().map_or(Ok(()), Err)?;
        attempt.ui.show(Event::ToolStarted { tool });
        let caller = During {
            branch: branch.during(key),
            key,
            tool,
        };
        let result = pool.call(tool, arguments, &caller, &attempt.connections);
        match result.await? {
            result if result.is_error => Err(tool_error(tool, &result)),
            result => Ok(result),
        }
    };
    let started = Instant::now();
    let performed = perform_call(branch, &operation, send, free).await;
    show_result(branch, tool, arguments, &performed, started);
    performed.result
}

pub(super) fn operation<'a>(
    tool: &'a Tool,
    arguments: &'a JsonMap,
    options: &'a CallOptions,
    service: Service<'a>,
) -> Operation<'a> {
    let effect = Effect::CallTool {
        server: Some(&tool.server),
        tool: &tool.own_name,
        arguments,
    };
    let class = match (tool.class(), options.class) {
        (Class::Read, _) => Class::Read,
        (own, said) => said.unwrap_or(own),
    };
    Operation {
        class: Some(class),
        service: Some(service),
        settler: options.settler.as_ref(),
        ..Operation::new(effect)
    }
}

pub(super) fn show_result(
    branch: &Branch,
    tool: &Tool,
    arguments: &JsonMap,
    performed: &Performed<ToolResult>,
    started: Instant,
) {
    branch.attempt.ui.show(Event::ToolFinished {
        tool,
        arguments,
        result: performed.result.as_ref(),
        elapsed: started.elapsed(),
        replayed: performed.replayed,
        label: branch.label().as_deref(),
    });
}

fn tool_error(tool: &Tool, result: &ToolResult) -> Error {
    let message = format!("{} failed: {}", tool.name, result.text());
    let mut error = Error::new(Kind::Tool, message);
    error.data = Some(json_of(result));
    // FastMCP reports this as the tool's own failure.
    if ["elicit", "2026-07-28"]
        .iter()
        .all(|word| error.message.contains(word))
    {
        error.hint = Some(mcp::OLDER_REVISION.into());
    }
    error
}
