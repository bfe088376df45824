//! Ranks tools for a query, by their names, descriptions and parameters.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::data::tool::Tool;
use crate::search::WordIndex;

const NAME_WEIGHT: f64 = 3.0;
const PARAMETER_WEIGHT: f64 = 0.5;

/// Every row of a batch searches the same tools.
static LAST_INDEX: Mutex<Option<(Vec<Arc<Tool>>, WordIndex)>> = Mutex::new(None);

/// Up to `count` tools that share a word with `query`, the best first.
pub fn search(tools: &[Arc<Tool>], query: &str, count: usize) -> Vec<Arc<Tool>> {
    let mut last = LAST_INDEX.lock();
    last.take_if(|(indexed, _)| {
        indexed
            .iter()
            .map(Arc::as_ptr)
            .ne(tools.iter().map(Arc::as_ptr))
    });
    let (_, index) = last.get_or_insert_with(|| {
        let documents = tools.iter().map(|tool| weighted_texts(tool));
        (tools.to_vec(), WordIndex::new(documents))
    });
    let best = index.best(query, count).into_iter();
    best.map(|(place, _)| tools[place].clone()).collect()
}

fn weighted_texts(tool: &Tool) -> Vec<(&str, f64)> {
    let name = if tool.own_name.is_empty() {
        &tool.name
    } else {
        &tool.own_name
    };
    let title = tool.annotations.get("title").and_then(|t| t.as_str());
    let mut texts = vec![
        (name.as_str(), NAME_WEIGHT),
        (&tool.server, 1.0),
        (title.unwrap_or_default(), 1.0),
        (&tool.description, 1.0),
    ];
    for (name, schema) in tool.input_schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
    {
        texts.push((name, PARAMETER_WEIGHT));
        texts.extend(
            schema["description"]
                .as_str()
                .map(|text| (text, PARAMETER_WEIGHT)),
        );
    }
    texts
}
