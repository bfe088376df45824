//! The list of jobs with what waits for a person, and a chat's turns.

use serde_json::{Value, json};

use super::{Choices, Page};
use crate::data::effect::json_of;
use crate::data::error::{Error, Result};
use crate::store::batches::RowFilter;
use crate::store::{JobId, JobKind, ListedJob, RunSummary, Stopped, Store};

const JOBS_A_PAGE: u32 = 50;
const MOST_WAITING: u32 = 100;
const HALTS_A_BATCH: usize = 3;

pub async fn page(choices: &Choices, store: &Store) -> Result<Page> {
    let kinds: &[_] = match choices.kind.as_deref() {
        None => &[
            JobKind::Once,
            JobKind::Serve,
            JobKind::Chat,
            JobKind::Batch,
            JobKind::Eval,
        ],
        Some("runs") => &[JobKind::Once, JobKind::Serve],
        Some("chats") => &[JobKind::Chat],
        Some("batches") => &[JobKind::Batch],
        Some("evals") => &[JobKind::Eval],
        Some(_) => return Ok(None),
    };
    let skip = choices.from.unwrap_or(0);
    let mut found = store.jobs(kinds, skip, JOBS_A_PAGE + 1).await?;
    let next = found
        .drain(found.len().min(JOBS_A_PAGE as usize)..)
        .next()
        .map(|_| skip + JOBS_A_PAGE);
    let (mut jobs, mut waiting) = (Vec::new(), Vec::new());
    for job in found {
        jobs.extend(
            summary(&job, store)
                .await?
                .map(|summary| json!({ "job": job, "summary": summary })),
        );
    }
    for job in store.jobs_that_may_wait(MOST_WAITING).await? {
        waiting.extend(halts(&job, store).await?);
    }
    Ok(Some((
        "home.html",
        json!({ "jobs": jobs, "waiting": waiting, "next": next, "is_live": true }),
    )))
}

async fn summary(job: &ListedJob, store: &Store) -> Result<Option<RunSummary>> {
    match job.last_run {
        Some(run) => Ok(store.run(run).await?.map(|run| run.summary)),
        None => store.batch(job.id).await,
    }
}

async fn halts(job: &ListedJob, store: &Store) -> Result<Option<Value>> {
    let (mut halts, mut count) = (Vec::new(), 1);
    if let Some(run) = job.last_run {
        let error = store.run(run).await?.and_then(|run| run.error);
        halts.push(json!({ "run": run, "error": with_command(error, job.id, Stopped::Run(run), store).await? }));
    } else {
        count = store
            .totals(job.id)
            .await?
            .outcomes
            .get("halted")
            .copied()
            .unwrap_or(0);
        let filter = RowFilter {
            count: HALTS_A_BATCH.min(count as usize),
            outcome: Some("halted".into()),
            ..RowFilter::default()
        };
        for row in store.batch_rows(job.id, filter).await? {
            let error = with_command(row.error, job.id, Stopped::Batch(job.id), store).await?;
            halts.push(json!({ "row": row.number, "run": row.details.run, "error": error }));
        }
    }
    let summary = summary(job, store).await?.filter(|_| !halts.is_empty());
    Ok(summary.map(|summary| json!({ "summary": summary, "halts": halts, "count": count })))
}

/// A halt whose hint is the command that lifts it.
pub async fn with_command(
    error: Option<Error>,
    job: JobId,
    holder: Stopped,
    store: &Store,
) -> Result<Option<Error>> {
    let Some(mut error) = error else {
        return Ok(None);
    };
    if error.is_planned_write()
        && let Some(file) = store.waiting_plan(job).await?
    {
        error.hint = Some(format!(
            "`mcp-run apply {}` sends the writes that are left in that plan",
            shell_words::quote(&file)
        ));
    } else if error.stops_run() {
        error
            .hint
            .get_or_insert_with(|| format!("`mcp-run resume {holder}` goes on from here"));
    }
    Ok(Some(error))
}

pub async fn chat(id: JobId, choices: &Choices, store: &Store) -> Result<Page> {
    let Some(job) = store.chat(id).await? else {
        return Ok(None);
    };
    let (all, skip) = (
        store.last_turns(id, u32::MAX).await?,
        choices.from.unwrap_or(0) as usize,
    );
    let mut turns = Vec::new();
    for run in all.iter().skip(skip).take(JOBS_A_PAGE as usize) {
        turns.extend(
            store.run(*run).await?.map(
                |run| json!({ "summary": run.summary, "value": run.value, "error": run.error }),
            ),
        );
    }
    let next = Some(skip + JOBS_A_PAGE as usize).filter(|next| *next < all.len());
    Ok(Some((
        "chat.html",
        json!({ "job": json_of(&job), "turns": turns, "next": next, "is_live": store.is_held(id) }),
    )))
}
