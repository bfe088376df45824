//! The one thread that all of a command's runs share.

use crate::data::error::{Context, Kind, Result};

/// Runs `work`, which may spawn local tasks, and waits for nothing that it leaves behind.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build_local(tokio::runtime::LocalOptions::default());
    let runtime = runtime.context(Kind::Limit, || "cannot start".into())?;
    let output = runtime.block_on(work);
    // A read of stdin cannot be cancelled.
    runtime.shutdown_background();
    Ok(output)
}
