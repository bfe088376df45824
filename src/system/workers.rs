//! A thread for each core, for commands with many runs. A run stays on the thread that it began on.
//! The main thread takes none, so it is always free to read rows and to answer callers.

use std::cell::RefCell;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;

use futures::FutureExt;
use futures::future::Either;
use tokio::sync::{mpsc, oneshot};

use super::runtime::{self, THREAD_STACK};
use crate::data::error::{Context, Error, Kind, Result};

thread_local! {
    /// The workers of the command on this thread. `None` if its runs stay here.
    static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) };
}

struct Pool {
    cores: usize,
    workers: Vec<Worker>,
}

struct Worker {
    starts: mpsc::UnboundedSender<Box<dyn FnOnce() + Send>>,
    /// Each of its runs holds a clone.
    runs: Arc<()>,
    thread: JoinHandle<Result<()>>,
}

/// From now on, [`on_worker`] leaves this thread.
pub fn enable() {
    POOL.with_borrow_mut(|pool| {
        pool.get_or_insert_with(|| Pool {
            cores: std::thread::available_parallelism().map_or(1, NonZero::get),
            workers: Vec::new(),
        });
    });
}

/// Drops whatever still runs on the workers, and waits for that.
pub(super) fn stop() {
    let workers = POOL.take().into_iter().flat_map(|pool| pool.workers);
    for thread in Vec::from_iter(workers.map(|worker| worker.thread)) {
        // A failure there has ended its runs with an error already.
        let _ = thread.join();
    }
}

/// Starts the future that `start` makes, on the worker with the fewest runs. Dropping what this gives
/// drops that. It is no `async fn`, which would keep room for `start` for as long as the run lasts.
pub fn on_worker<T, F>(
    start: impl FnOnce() -> F + Send + 'static,
) -> impl Future<Output = Result<T>>
where
    T: Send + 'static,
    F: Future<Output = T> + 'static,
{
    if POOL.with_borrow(Option::is_none) {
        return Either::Left(Box::pin(start()).map(Ok));
    }
    let (start, (mut reply, output)) = (Box::new(start), oneshot::channel());
    let sent = POOL.with_borrow_mut(|pool| {
        let worker = pool.as_mut().expect("checked above").least_busy()?;
        let counted = Arc::clone(&worker.runs);
        let spawn = move || {
            let work = futures::future::lazy(|_| Box::pin(start())).flatten();
            let work = AssertUnwindSafe(work).catch_unwind();
            tokio::task::spawn_local(async move {
                let output = tokio::select! {
                    biased;
                    () = reply.closed() => return,
                    output = work => output,
                };
                drop(counted);
                drop(reply.send(output));
            });
        };
        // If the worker is gone, so is `reply`.
        drop(worker.starts.send(Box::new(spawn)));
        Ok::<_, Error>(())
    });
    Either::Right(async move {
        sent?;
        let output = output.await.context(Kind::Limit, cannot_start)?;
        Ok(output.unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// Has each worker call `work`, and does not wait for that.
pub fn on_each(work: fn()) {
    POOL.with_borrow(|pool| {
        for worker in pool.iter().flat_map(|pool| &pool.workers) {
            drop(worker.starts.send(Box::new(work)));
        }
    });
}

fn cannot_start() -> String {
    "cannot start a thread for runs".into()
}

impl Pool {
    fn least_busy(&mut self) -> Result<&Worker> {
        if self.workers.len() < self.cores && self.workers.iter().all(|it| it.run_count() > 0) {
            self.workers.push(Worker::start()?);
        }
        Ok(self
            .workers
            .iter()
            .min_by_key(|worker| worker.run_count())
            .expect("one was started"))
    }
}

impl Worker {
    fn start() -> Result<Self> {
        let (starts, mut queue) = mpsc::unbounded_channel::<Box<dyn FnOnce() + Send>>();
        let serve = move || {
            runtime::block_on(async {
                while let Some(start) = queue.recv().await {
                    start();
                }
            })
        };
        let thread = std::thread::Builder::new().name("runs".into());
        let thread = thread.stack_size(THREAD_STACK).spawn(serve);
        Ok(Self {
            starts,
            runs: Arc::default(),
            thread: thread.context(Kind::Limit, cannot_start)?,
        })
    }

    fn run_count(&self) -> usize {
        Arc::strong_count(&self.runs) - 1
    }
}
