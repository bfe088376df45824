//! What every page says of a job: its name, and the command that takes it further.

use std::path::Path;

use serde::Serialize;

use crate::data::error::Result;
use crate::store::{JobId, JobKind, RunId, RunSummary, Status, Stopped, Store};

/// The batch or chat that a run is part of, or else the run itself.
#[derive(Serialize)]
pub struct Holder {
    pub page: String,
    pub name: String,
}

pub async fn holder(job: JobId, run: RunId, store: &Store) -> Result<Holder> {
    let (page, name) = match store.listed_job(job).await? {
        Some(it) if it.kind == JobKind::Batch => (Stopped::Batch(job).to_string(), it.name),
        Some(it) if it.kind == JobKind::Chat => (format!("chat-{job}"), it.name),
        _ => (run.to_string(), Some(format!("run {run}"))),
    };
    let name = name.unwrap_or_else(|| page.clone());
    Ok(Holder { page, name })
}

/// `summary` is that of the job, or of its run if it is no batch or eval. Commands are in backticks.
pub async fn next_step(job: JobId, summary: &RunSummary, store: &Store) -> Result<Option<String>> {
    if matches!(
        summary.status,
        Status::Done | Status::Running | Status::Refused | Status::Missed
    ) {
        return Ok(None);
    }
    let name = summary
        .name
        .clone()
        .unwrap_or_else(|| summary.id.to_string());
    let resume = format!("mcp-run resume {}", shell_words::quote(&name));
    let planned = store.planned_writes(job).await?;
    let writes = match planned.count {
        1 => "the write that waits".to_owned(),
        count => format!(
            "all {} writes that wait",
            indicatif::HumanCount(count.cast_unsigned())
        ),
    };
    let is_piped = !matches!(summary.id, Stopped::Run(_)) && store.was_piped(job).await?;
    Ok(Some(
        match planned.file.filter(|file| Path::new(file).is_file()) {
            _ if planned.count > 0 && store.is_trigger(job).await? => {
                format!("`mcp-run view --approve` shows {writes}")
            }
            _ if planned.count == 0 && is_piped => {
                "Its rows were piped in. To go on, pipe them into its command again.".to_owned()
            }
            _ if planned.count == 0 => format!("`{resume}` goes on"),
            Some(file) => format!(
                "`mcp-run apply {}` sends {writes}, but for lines that were deleted from that plan",
                shell_words::quote(&file)
            ),
            None => {
                let file = format!("plan-{job}-{}.csv", planned.plans_made + 1);
                format!(
                    "`{resume} --plan {file}` lists {writes}, for `mcp-run apply {file}` to send"
                )
            }
        },
    ))
}
