//! The one thread that all of a command's runs share.

use crate::data::error::{Context, Kind, Result};

/// The bytes of JSON from which on its work is done [`apart`].
pub const LARGE_JSON: usize = 1 << 20;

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

/// Does long work on another thread, so that other runs go on meanwhile.
pub async fn apart<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}
