//! A thread's event loop. A command has one on its main thread, and more in [`super::workers`].

use tokio::runtime::{Builder, LocalOptions};

use crate::data::error::{Context, Kind, Result};

/// The bytes of JSON from which on its work is done [`apart`].
pub const LARGE_JSON: usize = 1 << 20;
/// What a main thread has on Linux, and enough for the deepest value that we accept.
pub const THREAD_STACK: usize = 8 << 20;

/// Runs `work`, which may spawn local tasks, and waits for nothing that it leaves behind.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build_local(LocalOptions::default());
    let runtime = runtime.context(Kind::Limit, || "cannot start".into())?;
    let output = runtime.block_on(work);
    // A read of stdin cannot be cancelled.
    runtime.shutdown_background();
    super::workers::stop();
    Ok(output)
}

/// Does long work on another thread, so that other runs go on meanwhile.
pub async fn apart<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}
