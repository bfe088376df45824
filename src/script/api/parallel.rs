use std::ops::{Range, RangeInclusive};

use rhai::{Array, Dynamic, FnPtr};

use super::callback::Callback;
use super::{Call, Outcome, Topic};
use crate::data::effect::excerpt;
use crate::data::error::{Error, Kind, Result};
use crate::script::errors::{self, Failure};
use crate::script::task::Task;
use crate::script::{fiber, limits, values};

pub const OPTIONS: &[&str] = &["limit"];
const DEFAULT_LIMIT: usize = 8;
/// What the host keeps for a branch, roughly.
const BYTES_PER_BRANCH: usize = 256;
const SHOWN_ITEM_CHARS: usize = 60;

pub const TOPIC: Topic = Topic {
    name: "Parallel work",
    global: None,
    functions: functions! {
        /// Calls `work` for each item, eight at a time unless the option `limit` says otherwise, and
        /// gives the results in the items' order. `work` takes the item, and its index if it likes.
        ///
        /// Each branch has its own copies of the variables that it uses, so return what you want to
        /// keep. After a failure no more branches start, those that are running finish, and the first
        /// failure in the items' order is thrown.
        ///
        /// ```rhai
        /// parallel(["French", "German"], |language| {
        ///     llm.chat(`Say "good morning" in ${language}.`).content
        /// }, #{ limit: 2 })
        /// ```
        "parallel(items: array | range, work: Fn, options?: map) -> array" => parallel,
        /// Calls `work` and gives its value. Its calls carry `name` in the progress and in `mcp-run runs`,
        /// and its model's text is not streamed.
        ///
        /// ```rhai
        /// labelled("critic", || llm.chat("Name one flaw of this plan.").content)
        /// ```
        "labelled(name: string, work: Fn) -> any" => labelled,
    },
};

fn parallel(call: &mut Call) -> Outcome {
    let task = call.task;
    if task.depth >= limits::PARALLEL_DEPTH {
        let message = format!("`parallel` is nested more than {} deep", task.depth);
        return Err(Error::new(Kind::Limit, message).into());
    }
    let limit = match call.options(2, OPTIONS)?.get("limit") {
        Some(limit) => values::as_count(limit, "`limit`")?,
        None => DEFAULT_LIMIT,
    };
    let items = items(task, call.arguments[0])?;
    let function = call.arguments[1].take().cast();
    let work = Callback::new(call, function, &items);
    // Items that JSON cannot hold, such as closures, are told apart by their order.
    let name = |item| values::to_json(item).unwrap_or_default();
    let branches = (task.branch).fork(&items.iter().map(name).collect::<Vec<_>>());
    let (mut items, given) = (items.into_iter(), &*call.arguments[0]);
    let start = |index, branch| {
        let (work, item) = (work.clone(), items.next().unwrap_or_default());
        let body = move |task: &Task| work.run(task, "parallel", Some((item, index)));
        let fiber = task.fork(branch).spawn(body);
        async move { fiber?.await.map_err(|it| name_item(it, given, index)) }
    };
    let has_room = |running| running < limit && !fiber::scarce();
    let is_failure =
        |outcome: &Outcome| matches!(ending(task, outcome), Ending::Failure | Ending::Halt);
    let all = task
        .branch
        .side_by_side(branches, has_room, is_failure, start);
    let mut outcomes = task.wait(async { Ok(all.await) })?;

    let endings = outcomes.iter().map(|outcome| ending(task, outcome));
    if let Some((worst, index)) = endings.zip(0..).min()
        && worst < Ending::Value
    {
        outcomes = vec![outcomes.swap_remove(index)];
    }
    let results: Result<Array, _> = outcomes.into_iter().collect();
    if let Err(Failure::Ours(fatal)) = &results {
        task.abort(fatal.clone());
    }
    Ok(results?.into())
}

fn name_item(mut failure: Failure, items: &Dynamic, index: usize) -> Failure {
    let item = match range(items) {
        Some(mut range) => range.nth(index).map(Dynamic::from_int),
        None => (items.read_lock::<Array>()).and_then(|items| items.get(index).cloned()),
    };
    if let Failure::Rhai(error) = &mut failure {
        let shown = item.and_then(|item| values::to_json(&item).ok());
        let shown =
            shown.map(|item| format!(" ({})", excerpt(&item.to_string(), SHOWN_ITEM_CHARS)));
        errors::chain::name_item(error, format!("item {index}{}", shown.unwrap_or_default()));
    }
    failure
}

fn range(given: &Dynamic) -> Option<Range<i64>> {
    let range = given.read_lock::<Range<i64>>().map(|range| range.clone());
    let inclusive = given.read_lock::<RangeInclusive<i64>>();
    range.or(inclusive.map(|range| *range.start()..range.end().saturating_add(1)))
}

fn items(task: &Task, given: &Dynamic) -> Result<Array> {
    match range(given) {
        Some(range) => {
            task.reserve(range.size_hint().0.saturating_mul(BYTES_PER_BRANCH))?;
            Ok(range.map(Dynamic::from_int).collect())
        }
        None => Ok(values::as_array(given, "`items`")?.clone()),
    }
}

/// How a branch ended. When branches end in several ways, the first of these is the one that counts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Halt,
    /// A row comes back by itself for a deferred call, whatever else it waits for.
    Deferred,
    Planned,
    Failure,
    /// It holds back no other branch, whose writes may have been approved.
    Refusal,
    Value,
}

fn ending(task: &Task, outcome: &Outcome) -> Ending {
    match outcome {
        Ok(_) => Ending::Value,
        Err(Failure::Ours(error)) if error.is_deferred_call() || error.is_asleep() => {
            Ending::Deferred
        }
        Err(Failure::Ours(error)) if error.is_planned_write() => Ending::Planned,
        Err(Failure::Ours(error)) if error.stops_run() => Ending::Halt,
        Err(Failure::Rhai(error)) if errors::uncaught(task, error).is_refusal() => Ending::Refusal,
        Err(_) => Ending::Failure,
    }
}

fn labelled(call: &mut Call) -> Outcome {
    let (branch, work) = (&call.task.branch, call.arguments[1].take().cast::<FnPtr>());
    let outer = branch.set_label(Some(call.text(0).as_str().into()));
    let value = work.call_raw(call.context, None, []);
    branch.set_label(outer);
    Ok(value?)
}
