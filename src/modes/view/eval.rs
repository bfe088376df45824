//! An eval: its scores, and the rows on which a variant differs from the first.

use serde_json::{Value, json};

use super::{Choices, Page, chart};
use crate::data::error::Result;
use crate::modes::eval::{Findings, VariantReport, differs, field};
use crate::store::{JobId, Status, Stopped, Store};

const ROWS_A_PAGE: usize = 50;

pub async fn page(job: JobId, choices: &Choices, store: &Store) -> Result<Page> {
    let Some(summary) = store
        .batch(job)
        .await?
        .filter(|it| it.id == Stopped::Eval(job))
    else {
        return Ok(None);
    };
    let mut values = json!({ "is_live": summary.status != Status::Done, "summary": summary });
    let Some(findings) = Findings::stored(job, store).await? else {
        let mut batches = Vec::new();
        for batch in store.batches_of(job).await? {
            let name = store.eval_of(batch).await?.map(|(_, name)| name);
            batches.push(json!({ "name": name, "summary": store.batch(batch).await? }));
        }
        values["batches"] = batches.into();
        return Ok(Some(("eval.html", values)));
    };
    let variants = &findings.report.variants;
    let best = (1..variants.len()).max_by(|a, b| variants[*a].score.total_cmp(&variants[*b].score));
    let chosen = choices
        .variant
        .map(|number| number.saturating_sub(1))
        .or(best)
        .unwrap_or(0);
    let Some(scores) = findings.scores.get(chosen) else {
        return Ok(None);
    };
    // With nothing to compare, the rows to look at are those below its best.
    let top = scores.iter().copied().fold(1.0, f64::max);
    let first = &findings.scores[0];
    let is_listed = |at: &usize| differs(scores[*at], if chosen == 0 { top } else { first[*at] });
    let (listed, skip) = (
        Vec::from_iter((0..scores.len()).filter(is_listed)),
        choices.from.unwrap_or(0) as usize,
    );
    let mut rows = Vec::new();
    for at in listed.iter().copied().skip(skip).take(ROWS_A_PAGE) {
        let (number, mut sides) = (findings.rows[at], Vec::new());
        for variant in std::iter::once(0).chain(Some(chosen).filter(|chosen| *chosen > 0)) {
            sides.push(json!({ "score": findings.scores[variant][at], "repeats": repeats(&variants[variant], number, store).await? }));
        }
        let mut input = sides[0]["repeats"][0]["input"].clone();
        let expected = findings
            .expect
            .as_ref()
            .and_then(|column| field(&input, column))
            .cloned();
        if let Some((cells, column)) = input.as_object_mut().zip(findings.expect.as_ref()) {
            cells.retain(|name, _| !crate::table::read::same_name(name, column));
        }
        rows.push(
            json!({ "number": number, "input": input, "expected": expected, "sides": sides }),
        );
    }
    values["report"] = json!(findings.report);
    values["verdicts"] = variants.iter().map(VariantReport::verdict).collect();
    values["chart"] = chart::of(variants);
    values["chosen"] = chosen.into();
    values["expect"] = findings.expect.into();
    values["rows"] = rows.into();
    values["listed"] = listed.len().into();
    values["next"] = Some(skip + ROWS_A_PAGE)
        .filter(|next| *next < listed.len())
        .into();
    Ok(Some(("eval.html", values)))
}

async fn repeats(variant: &VariantReport, number: u64, store: &Store) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for batch in &variant.batches {
        if let Some(Stopped::Batch(job)) = Stopped::parse(batch) {
            rows.extend(store.batch_row(job, number).await?.map(|row| json!(row)));
        }
    }
    Ok(rows)
}
