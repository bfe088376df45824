use rhai::{Dynamic, ImmutableString};

use super::{Call, Outcome, Topic};
use crate::data::error::Result;
use crate::host::effects;
use crate::script::values;
use crate::search::Hit;

pub const OPTIONS: &[&str] = &["count", "model"];
const DEFAULT_COUNT: usize = 5;

pub const TOPIC: Topic = Topic {
    name: "Search",
    global: None,
    functions: functions! {
        /// The texts that best match a query, best first; five, unless the option `count` says otherwise.
        ///
        /// With an [embedding model](models.md#embeddings), or the option `model`, it goes by meaning.
        /// Each text is embedded once, and its vector is kept for later runs. With none it goes by
        /// words, and leaves out texts that share no word with the query.
        ///
        /// A long text counts as its best passage of up to 1,500 bytes.
        ///
        /// ```rhai
        /// rank("refund", ["Opening hours", "How to get a refund"], #{ count: 1 })[0].index
        /// ```
        "rank(query: string, texts: array, options?: map) -> [hit]" => rank,
    },
};

fn rank(call: &mut Call) -> Outcome {
    let (query, options) = (call.text(0), call.options(2, OPTIONS)?);
    let count = options
        .get("count")
        .map(|count| values::as_count(count, "`count`"));
    let (count, model) = (
        count.unwrap_or(Ok(DEFAULT_COUNT))?,
        values::string_field(&options, "model")?,
    );
    let items = values::as_array(call.arguments[1], "`texts`")?;
    let locks = items.iter().enumerate().map(|(index, item)| {
        let text = item.read_lock::<ImmutableString>();
        text.ok_or_else(|| values::mismatch(&format!("texts[{index}]"), "a string", item))
    });
    let locks: Vec<_> = locks.collect::<Result<_>>()?;
    let texts = Vec::from_iter(locks.iter().map(|text| text.as_str()));
    let best = effects::rank::rank(&call.task.branch, &query, &texts, count, model.as_deref());
    Ok(values::array(
        call.task.wait(best)?,
        |Hit(index, score, range)| {
            let passage = range.and_then(|range| texts[index].get(range));
            let place = Dynamic::from_int(index as i64);
            values::map([
                ("index", place),
                ("text", items[index].clone()),
                (
                    "passage",
                    passage.map_or_else(|| items[index].clone(), Into::into),
                ),
                ("score", score.into()),
            ])
        },
    ))
}
