use rhai::Dynamic;

use super::{Call, Outcome, Topic};
use crate::host::effects;
use crate::script::values;

#[derive(Clone)]
struct Memory;

const DEFAULT_SEARCH_COUNT: usize = 10;

pub const TOPIC: Topic = Topic {
    name: "memory",
    global: Some(|| Dynamic::from(Memory)),
    functions: functions! {
        /// Keeps a note that outlives the run and the chat.
        "memory.save(text: string)" => save,
        /// The notes that match a query, best first; at most ten, unless `count` says otherwise.
        "memory.search(query: string, count?: int) -> [string]" => search,
    },
};

fn save(call: &mut Call) -> Outcome {
    let text = call.text(0);
    call.task
        .wait(effects::memory::save(&call.task.branch, &text))?;
    Ok(Dynamic::UNIT)
}

fn search(call: &mut Call) -> Outcome {
    let query = call.text(0);
    let count = call.value(1).map(|n| values::as_count(n, "`count`"));
    let count = count.unwrap_or(Ok(DEFAULT_SEARCH_COUNT))?;
    let effect = effects::memory::search(&call.task.branch, &query, count);
    Ok(values::array(call.task.wait(effect)?, Dynamic::from))
}
