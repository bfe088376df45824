//! Files, HTTP, programs and variables, under the grants.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;

use super::tools::{CallOptions, operation, show_result};
use crate::builtin::{self, Call, Grants, Surroundings};
use crate::data::effect::Effect;
use crate::data::error::Result;
use crate::data::grant::{Access, Grant};
use crate::data::message::JsonMap;
use crate::data::record::FileUse;
use crate::data::tool::{Tool, ToolResult};
use crate::data::ui::{Event, Proposal};
use crate::host::branch::Branch;
use crate::host::operation::{Approval, Operation, Service};
use crate::host::perform::{free, perform_call};
use crate::host::{Host, approval};
use crate::system::paths;

impl Host {
    pub fn grants(&self) -> &Grants {
        &self.grants
    }
}

/// The tools of `fs`, `http` or `process`, which `mcp.dispatch` knows from now on.
pub fn offer(branch: &Branch, topic: &str, confirm_writes: bool) -> Vec<Arc<Tool>> {
    let tools = builtin::offered(topic);
    let known = &mut branch.attempt.progress.lock().built_in_tools;
    for tool in &tools {
        *known.entry(tool.name.clone()).or_default() |= confirm_writes;
    }
    tools
}

pub async fn variable(branch: &Branch, name: &str) -> Result<Option<String>> {
    let read = pin!(async {
        let proposal = Proposal {
            name: "env",
            server: "",
            arguments: &JsonMap::from_iter([("name".into(), name.into())]),
            replaces: None,
            lacks: &[Grant::new(Access::Env, name)],
        };
        approval::grants(&branch.attempt, proposal, || format!("env({name:?})")).await?;
        Ok(branch.host().grants.project.variable(name))
    });
    branch.recorded(Effect::Variable { name }, read).await
}

pub async fn call(
    branch: &Branch,
    name: &str,
    arguments: &JsonMap,
    options: &CallOptions,
) -> Result<ToolResult> {
    let (attempt, tool) = (&*branch.attempt, &**builtin::tool(name));
    let call = &Call::new(name, arguments)?;
    let needs = &call.needs();
    let service = match call {
        Call::Web(_) => Service::Web(&needs[0].value),
        Call::Program(_) => Service::Program,
        _ => Service::Files,
    };
    let plain = operation(tool, arguments, options, service);
    let is_write = plain.is_write();
    let files = call.files();
    let replaced = files.iter().find(|(kind, _)| *kind == FileUse::Replace);
    let proposal = Proposal {
        name,
        server: "",
        arguments,
        replaces: replaced.map(|(_, path)| *path),
        lacks: needs,
    };
    let files = Vec::from_iter(
        files
            .iter()
            .map(|(kind, path)| (*kind, paths::portable(path))),
    );
    let operation = Operation {
        approval: Some(Approval {
            proposal,
            requires_confirmation: options.requires_confirmation && is_write,
        }),
        files: &files,
        ..plain
    };
    let obtain = &move |need| {
        let ask = async move {
            let redirect = || format!("a redirect of {name} {}", arguments["url"]);
            let proposal = Proposal {
                lacks: &[need],
                ..proposal
            };
            approval::grants(attempt, proposal, redirect)
                .await
                .map(drop)
        };
        ask.boxed()
    };
    let send = |_| async move {
        attempt.ui.show(Event::ToolStarted { tool });
        let surroundings = Surroundings {
            scope: attempt.scope(needs),
            obtain,
            is_read: !is_write,
            timeout: options.timeout,
        };
        Box::pin(call.run(&surroundings)).await
    };
    let started = Instant::now();
    let performed = perform_call(branch, &operation, send, free).await;
    show_result(branch, tool, arguments, &performed, started);
    performed.result
}
