//! Notes that outlive a chat.

use crate::data::digest::Digest;
use crate::data::effect::Effect;
use crate::data::error::{Error, Kind, Result};
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform;
use crate::host::trial::Trial;
use crate::store::Store;

/// Saving a note twice is harmless, so it is not guarded as a write is. But it makes searches stale.
pub async fn save(branch: &Branch, text: &str) -> Result<()> {
    let note = Digest::of_content(&text.into());
    branch.state.trail.lock().note_write(note);
    let save = |_| async { store(branch)?.save_memory(text).await };
    perform(branch, Operation::new(Effect::SaveMemory { text }), save).await?;
    // Its notes go with the attempt, so one that was replayed is saved too.
    match &branch.attempt.trial {
        Some(trial) => trial.memory().save_memory(text).await,
        None => Ok(()),
    }
}

/// The best notes first.
pub async fn search(branch: &Branch, query: &str, count: usize) -> Result<Vec<String>> {
    let operation = Operation::read(Effect::SearchMemory { query, count });
    let search = |_| async { store(branch)?.search_memory(query, count).await };
    perform(branch, operation, search).await
}

fn store(branch: &Branch) -> Result<&Store> {
    if branch.host().settings.is_worker {
        let message = "`memory` stays on the submitter's machine, so a worker has none";
        return Err(Error::new(Kind::Config, message)
            .with_hint("keep the notes in an MCP server, or run the batch without --temporal"));
    }
    Ok(branch
        .attempt
        .trial
        .as_deref()
        .map_or(&branch.host().store, Trial::memory))
}
