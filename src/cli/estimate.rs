//! What `--estimate` reports.

use indicatif::HumanCount;
use serde_json::json;

use super::Command;
use crate::data::error::Result;
use crate::data::message::BATCH_PRICE;
use crate::host::Estimate;
use crate::terminal::{describe_usage, write_stdout};

const UNKNOWABLE: &str = "It takes each new reply to be as long as the one before it, and its text to differ. \
                          It cannot know what tools will answer, or whether a run will take another path.";
const NO_BASIS: &str =
    "No row has finished yet, so there is no cost to go by. Run a few first, with --limit 10.";

pub fn report(estimate: Estimate, command: &Command) -> Result<()> {
    let (usage, is_known) = (estimate.usage, estimate.rows_of_unknown_cost == 0);
    let note = if is_known { UNKNOWABLE } else { NO_BASIS };
    if command.flags.json {
        let mut report = json!(estimate);
        report["tokens"] = json!(is_known.then_some(usage.total_tokens()));
        report["cost"] = json!(
            usage
                .cost
                .or((usage.total_tokens() == 0).then_some(0.0))
                .filter(|_| is_known)
        );
        if estimate.may_defer {
            report["deferred_cost"] = json!(report["cost"].as_f64().map(|cost| cost * BATCH_PRICE));
        }
        report["note"] = note.into();
        return command.terminal.value(&report);
    }
    let cost = match usage.cost.is_none() && usage.total_tokens() > 0 {
        _ if !is_known => "unknown".to_owned(),
        true => format!("{}, at no known price", describe_usage(usage)),
        false => describe_usage(usage),
    };
    let deferred = usage
        .cost
        .filter(|cost| is_known && estimate.may_defer && *cost > 0.0);
    let deferred = deferred.map(|cost| {
        format!(
            "\nWith --deferred, where the provider has a Batch API: ${:.4}",
            cost * BATCH_PRICE
        )
    });
    let cost = cost + deferred.as_deref().unwrap_or_default();
    write_stdout(&format!(
        "Rows: {}\nRows with new calls: {}\nWrites that you would be asked about: {}\nLikely cost: {cost}\n{note}\n",
        HumanCount(estimate.rows),
        HumanCount(estimate.rows_with_new_calls),
        HumanCount(estimate.writes_to_confirm),
    ))
}
