//! Listing and calling tools.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::Branch;
use super::attempt::Patience;
use super::perform::Kept;
use super::replay::Keys;
use crate::data::effect::{Effect, Json, json_of};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{ChatRequest, JsonMap, Reply};
use crate::data::tool::{Class, Tool, ToolResult, Tools};
use crate::data::ui::Event;
use crate::mcp::{self, Caller};

/// Each row of a batch lists the same tools, which are written as JSON once.
#[derive(Default)]
pub(super) struct LastListing(Mutex<Option<(Tools, Json)>>);

impl LastListing {
    fn json(&self, tools: &Tools) -> Json {
        let mut last = self.0.lock();
        last.take_if(|(listed, _)| !Arc::ptr_eq(listed, tools));
        let (_, json) = last.get_or_insert_with(|| (Arc::clone(tools), Json::of(tools)));
        json.clone()
    }
}

/// What a server asks during a call is journaled on a branch of that call's own.
struct During<'a> {
    call: Branch,
    tool: &'a Tool,
}

impl Caller for During<'_> {
    fn ask<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Result<String>> {
        Box::pin(self.call.ask_text(question))
    }

    fn sample(&self, request: ChatRequest) -> BoxFuture<'_, Result<Reply>> {
        Box::pin(self.call.answer(request))
    }

    fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        let tool = self.tool;
        self.call.attempt.ui.show(Event::ToolProgress {
            tool,
            done,
            total,
            message,
        });
    }
}

impl Branch {
    pub async fn list_tools(&self, server: Option<&str>) -> Result<Tools> {
        let effect = Effect::ListTools { server };
        let listed = pin!(async {
            let step = self.step(effect, Some(Class::Read));
            let host = &self.attempt.host;
            let keep = |tools: &Tools| host.last_listing.json(tools).into();
            let performed = self.perform(step, || host.pool.tools(server), keep).await;
            let tools = performed.result?;
            if performed.replayed {
                self.attempt
                    .progress
                    .lock()
                    .replayed_tools
                    .push(Arc::clone(&tools));
            }
            Ok(tools)
        });
        self.cue(effect).or(listed).await
    }

    pub async fn search_tools(&self, query: &str, count: usize) -> Result<Vec<Arc<Tool>>> {
        Ok(mcp::search(&self.list_tools(None).await?, query, count))
    }

    /// A tool's own error is `Kind::Tool`.
    pub async fn call_tool(
        &self,
        server: Option<&str>,
        name: &str,
        arguments: JsonMap,
    ) -> Result<ToolResult> {
        let cue = self.cue(Effect::CallTool {
            server,
            tool: name,
            arguments: &arguments,
        });
        cue.or(pin!(async {
            self.call(&self.find(server, name).await?, &arguments).await
        }))
        .await
    }

    pub(super) async fn find(&self, server: Option<&str>, name: &str) -> Result<Found> {
        let pool = &self.attempt.host.pool;
        let away = match self
            .wait(Patience::Idle, pin!(pool.find(server, name)))
            .await?
        {
            Ok(tool) => return Ok(Found { tool, away: None }),
            Err(error) => error,
        };
        let progress = self.attempt.progress.lock();
        let mut listed = progress
            .replayed_tools
            .iter()
            .flat_map(|tools| tools.iter());
        let tool = listed.find(|tool| match server {
            Some(server) => tool.server == server && tool.own_name == name,
            None => tool.name == name,
        });
        match tool {
            Some(tool) => Ok(Found {
                tool: Arc::clone(tool),
                away: Some(away),
            }),
            None => Err(away),
        }
    }

    pub(super) async fn call(&self, found: &Found, arguments: &JsonMap) -> Result<ToolResult> {
        let tool = &*found.tool;
        let effect = Effect::CallTool {
            server: Some(&tool.server),
            tool: &tool.own_name,
            arguments,
        };
        let mut step = self.step(effect, Some(tool.class()));
        step.call = Some((tool, arguments));
        let (key, started) = (step.key, Instant::now());
        let live = || async move {
            found.away.clone().map_or(Ok(()), Err)?;
            self.attempt.ui.show(Event::ToolStarted { tool });
            let call = self.child(format!("{}/{key}", self.line.name), Keys::default());
            let (pool, own) = (&self.attempt.host.pool, &self.attempt.connections);
            let result = pool
                .call(tool, arguments, &During { call, tool }, own)
                .await?;
            if result.is_error {
                Err(tool_error(tool, &result))
            } else {
                Ok(result)
            }
        };
        let performed = self.perform(step, live, Kept::of).await;
        self.attempt.ui.show(Event::ToolFinished {
            tool,
            arguments,
            result: performed.result.as_ref(),
            elapsed: started.elapsed(),
            replayed: performed.replayed,
        });
        performed.result
    }
}

pub(super) struct Found {
    pub tool: Arc<Tool>,
    /// Why no server offers it now, if it is known only from a replayed list.
    away: Option<Error>,
}

fn tool_error(tool: &Tool, result: &ToolResult) -> Error {
    let mut error = Error::new(
        Kind::Tool,
        format!("{} failed: {}", tool.name, result.text()),
    );
    error.data = Some(json_of(result));
    error
}
