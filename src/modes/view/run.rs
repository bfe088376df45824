//! A run: its timeline, and one of its calls in full.

use serde_json::{Value, json};

use super::home::with_command;
use super::{Choices, Page};
use crate::data::effect::{State, json_of};
use crate::data::error::Result;
use crate::modes::sent::Sent;
use crate::store::{Brief, Moment, Requests, RunId, Status, Store, StoredRun};

const CALLS_A_PAGE: u32 = 2000;

pub async fn page(id: RunId, choices: &Choices, store: &Store) -> Result<Page> {
    let Some(run) = store.run(id).await? else {
        return Ok(None);
    };
    let first = choices.call.map_or(0, |call| {
        call.saturating_sub(1) / CALLS_A_PAGE * CALLS_A_PAGE
    });
    let range = first..first.saturating_add(CALLS_A_PAGE + 1);
    let mut moments = store
        .timeline(id, range, Requests::WithoutConversations, Moment::brief)
        .await?;
    let has_more = moments
        .drain(moments.len().min(CALLS_A_PAGE as usize)..)
        .next()
        .is_some();
    let chosen = choices
        .call
        .or_else(|| Some(most_telling(&moments, &run)? as u32 + 1));
    let call = match chosen.filter(|call| *call > 0) {
        Some(call) => store
            .timeline(id, call - 1..call, Requests::Whole, |moment| moment)
            .await?
            .pop(),
        None => None,
    };
    let listed = store.tools_listed(id).await?;
    let values = json!({
        "summary": run.summary,
        "job": run.job,
        "row": store.row_number(id).await?,
        "attempt": run.attempt,
        "vars": run.origin.vars,
        "attachments": run.inputs.attachments,
        "value": run.value,
        "error": with_command(run.error.clone(), run.job, run.summary.id, store).await?,
        "lines": lines(&moments, &run),
        "first": first,
        "has_more": has_more,
        "chosen": chosen,
        "call": call.map(|mut call| {
            let sent = Sent::of(&call.request, &listed);
            if sent.is_some() {
                call.request = Value::Null;
            }
            json!({ "moment": call, "sent": sent })
        }),
        "is_live": run.summary.status == Status::Running,
    });
    Ok(Some(("run.html", values)))
}

/// The call that stopped the run, or else its last one to a model, or else its last.
fn most_telling(moments: &[Brief], run: &StoredRun) -> Option<usize> {
    let is_current = |moment: &&Brief| moment.last_attempt == run.attempt;
    let last =
        |holds: fn(&Brief) -> bool| moments.iter().rposition(|it| is_current(&it) && holds(it));
    last(|it| !matches!(it.state, State::Done | State::Handled | State::Refused))
        .or_else(|| last(|it| it.request.starts_with("llm.chat")))
        .or(moments.len().checked_sub(1))
}

/// Each with its branch's number, and its bar in hundredths of the attempt. A replay took no time.
fn lines(moments: &[Brief], run: &StoredRun) -> Vec<Value> {
    let is_live = |moment: &&Brief| moment.attempt == run.attempt;
    let start = moments
        .iter()
        .filter(is_live)
        .map(|it| it.started)
        .min()
        .unwrap_or(0);
    let end = moments
        .iter()
        .filter(is_live)
        .map(|it| it.started + it.elapsed_ms)
        .max()
        .unwrap_or(0);
    let share = |time: i64| (10_000 * time / (end - start).max(1)) as f64 / 100.0;
    let mut branches = std::collections::HashMap::new();
    let line = |moment: &Brief| {
        let mut line = json_of(moment);
        if !moment.branch.is_empty() {
            let next = branches.len() + 1;
            line["lane"] = (*branches.entry(moment.branch.clone()).or_insert(next)).into();
            line["depth"] = moment.branch.matches('/').count().min(3).into();
        }
        if is_live(&moment) {
            line["bar"] = json!([
                share(moment.started - start).min(99.0),
                share(moment.elapsed_ms).max(1.0)
            ]);
        }
        line
    };
    moments.iter().map(line).collect()
}
