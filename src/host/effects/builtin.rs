//! Files, HTTP, programs and variables, under the grants.

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use serde::Deserialize;

use super::tools::{CallOptions, operation, show_result};
use crate::builtin::{self, Call, Surroundings};
use crate::data::digest::Digest;
use crate::data::effect::Effect;
use crate::data::error::{Kind, Result};
use crate::data::grant::{Access, Grant};
use crate::data::message::JsonMap;
use crate::data::tool::{Tool, ToolResult};
use crate::data::ui::{Event, Proposal};
use crate::host::approval;
use crate::host::attempt::Attempt;
use crate::host::branch::Branch;
use crate::host::operation::{Approval, Operation, Service};
use crate::host::perform::{Performed, free, perform_call};
use crate::system::{content, paths};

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
        _ => Service::Machine,
    };
    let plain = operation(tool, arguments, options, service);
    let is_write = plain.is_write();
    let proposal = Proposal {
        name,
        server: "",
        arguments,
        replaces: call.replaces().map(|(path, _)| path),
        lacks: needs,
    };
    let conflict = call
        .replaces()
        .and_then(|(path, text)| conflict(attempt, path, text));
    let operation = Operation {
        approval: Some(Approval {
            proposal,
            requires_confirmation: options.requires_confirmation && is_write,
        }),
        replaces_file: call.replaces().is_some(),
        conflict: conflict.as_deref(),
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
        let files_read = attempt.progress.lock().files_read.keys().cloned().collect();
        let surroundings = Surroundings {
            scope: attempt.scope(needs),
            obtain,
            ui: &*attempt.ui,
            is_read: !is_write,
            timeout: options.timeout,
            files_read,
        };
        if call.replaces().is_some() {
            forget_writes_to(attempt, arguments["path"].as_str().unwrap_or_default());
        }
        Box::pin(call.run(&surroundings)).await
    };
    let started = Instant::now();
    let performed = perform_call(branch, operation, send, free).await;
    note_files(
        attempt,
        &performed,
        matches!(call, Call::File(_)) && !is_write,
    );
    show_result(branch, tool, arguments, &performed, started);
    performed.result
}

/// Whether the run knows the file only from a replay, and someone has changed it since.
fn conflict(attempt: &Attempt, path: &Path, text: &str) -> Option<String> {
    let (file, progress) = (paths::portable(path), attempt.progress.lock());
    let (known, _) = progress
        .files_read
        .get(&file)
        .filter(|(_, replayed)| *replayed)?;
    let now = content::digest_of(path);
    let is_ours = now == Digest::of(text.as_bytes())
        || progress
            .history
            .files_written
            .contains(&(file.clone(), now));
    (now != *known && !is_ours).then(|| format!("{file} has changed since this run read it"))
}

fn forget_writes_to(attempt: &Attempt, path: &str) {
    let keys = attempt.progress.lock().history.forget_writes_to(path);
    if let Some(journal) = &attempt.journal {
        keys.into_iter().for_each(|key| journal.forget(key));
    }
}

fn note_files(attempt: &Attempt, performed: &Performed<ToolResult>, is_read: bool) {
    let files = match &performed.result {
        Ok(result) => result.files.clone(),
        Err(error) => {
            let data = error.data.as_ref().filter(|_| error.kind == Kind::File);
            data.and_then(|data| BTreeMap::deserialize(&data["files"]).ok())
                .unwrap_or_default()
        }
    };
    let known = &mut attempt.progress.lock().files_read;
    for (file, digest) in files {
        if is_read || known.contains_key(&file) {
            known.insert(file.clone(), (digest, performed.replayed));
        }
        if let Some(journal) = &attempt.journal {
            journal.note_file(file, digest, is_read);
        }
    }
}
