//! The thread that owns the connection. It commits whatever is queued together, so that many runs
//! share one write and one fsync.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rusqlite::{Connection, ErrorCode};
use tokio::sync::oneshot;

use super::lock::LOCKED_STORE;
use super::{open, pieces};
use crate::data::error::{Error, Kind, Result};
use crate::system::wait::Wait;
use crate::system::warning::warn;

/// The time between two commits, unless most runs wait. A commit costs more than all of its rows do.
const LINGER: Duration = Duration::from_millis(2);
/// How long a task that nobody waits for, such as the record of a read, waits for another's commit.
const LAG: Duration = Duration::from_millis(20);
/// How long SQLite waits for another process, before we look whether to keep waiting.
const BUSY_TIMEOUT: Duration = Duration::from_millis(200);

/// What a commit must survive.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Process,
    PowerLoss,
}

trait Task: Send {
    /// Whether it succeeded.
    fn run(&mut self, connection: &Connection) -> bool;
    fn answer(self: Box<Self>, commit: &Result<()>, folder: Option<&Path>);
}

struct Work<T, F> {
    work: Option<F>,
    output: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&Connection) -> Result<T> + Send> Task for Work<T, F> {
    fn run(&mut self, connection: &Connection) -> bool {
        self.output = self.work.take().map(|work| {
            let ran = catch_unwind(AssertUnwindSafe(|| work(connection)));
            ran.unwrap_or_else(|_| Err(Error::new(Kind::Store, "a bug in mcp-run stopped a query")))
        });
        matches!(self.output, Some(Ok(_)))
    }

    fn answer(self: Box<Self>, commit: &Result<()>, folder: Option<&Path>) {
        let result = match self.output {
            Some(Err(own)) => Err(own),
            output => (commit.clone()).and_then(|()| output.unwrap_or_else(|| Err(closed()))),
        };
        let unheard = self.reply.send(result.map_err(|e| explain(e, folder)));
        // A failed commit reaches whoever writes next. A task that failed alone would go unseen.
        if let (Err(Err(error)), Ok(())) = (unheard, commit) {
            warn(&error.message);
        }
    }
}

#[derive(Default)]
struct Queue {
    tasks: Vec<Box<dyn Task>>,
    needs_fsync: bool,
    /// How many of `tasks` somebody is waiting for.
    awaited: usize,
    /// Runs that have begun and not ended, each of which will soon have something to commit.
    open_runs: usize,
    /// Counts the times that the thread has emptied `tasks`.
    round: u64,
    commit_is_scheduled: bool,
    commit_is_due: bool,
    /// The thread has had nothing to do for a while, and waits with no time-out.
    is_dormant: bool,
    closing: bool,
}

impl Queue {
    /// Not all of them, or one slow run would hold up each commit of the others.
    fn has_most_runs(&self) -> bool {
        self.awaited >= self.open_runs * 3 / 4
    }
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    ready: Condvar,
}

impl Shared {
    fn note_waiting(self: &Arc<Self>, round: u64) {
        let mut queue = self.queue.lock();
        if queue.round != round {
            return;
        }
        queue.awaited += 1;
        if queue.has_most_runs() && !std::mem::replace(&mut queue.commit_is_scheduled, true) {
            let shared = Arc::clone(self);
            tokio::spawn(async move {
                // Runs that are ready now get to add their records first.
                tokio::task::yield_now().await;
                let mut queue = shared.queue.lock();
                if queue.round == round {
                    queue.commit_is_due = true;
                    drop(queue);
                    shared.ready.notify_one();
                }
            });
        } else if queue.awaited == 1 {
            drop(queue);
            self.ready.notify_one();
        }
    }

    /// Waits until it is time for the next commit.
    fn wait_for_tasks(&self) -> MutexGuard<'_, Queue> {
        let (mut queue, earliest) = (self.queue.lock(), Instant::now() + LINGER);
        loop {
            let may_lag = |queue: &mut Queue| queue.awaited == 0 && !queue.closing;
            self.ready.wait_while_for(&mut queue, may_lag, LAG);
            if !queue.tasks.is_empty() || queue.closing {
                break;
            }
            queue.is_dormant = true;
            let is_idle = |queue: &mut Queue| queue.tasks.is_empty() && !queue.closing;
            self.ready.wait_while(&mut queue, is_idle);
            queue.is_dormant = false;
        }
        let may_linger = |queue: &mut Queue| !queue.commit_is_due && !queue.closing;
        self.ready
            .wait_while_until(&mut queue, may_linger, earliest);
        queue
    }
}

/// Counts a run as open until it is dropped.
pub struct OpenRun(Arc<Shared>);

impl Drop for OpenRun {
    fn drop(&mut self) {
        self.0.queue.lock().open_runs -= 1;
    }
}

pub struct Writer {
    folder: Option<PathBuf>,
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Writer {
    /// The thread starts with the first task, if not before.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            folder,
            shared: Arc::default(),
            thread: Mutex::default(),
        }
    }

    pub fn start(&self) {
        self.thread.lock().get_or_insert_with(|| {
            let (shared, folder) = (Arc::clone(&self.shared), self.folder.clone());
            let thread = std::thread::Builder::new().name("journal".into());
            let thread = thread.spawn(move || serve(&shared, folder.as_deref()));
            thread.expect("cannot start a thread")
        });
    }

    pub fn open_run(&self) -> OpenRun {
        self.shared.queue.lock().open_runs += 1;
        OpenRun(Arc::clone(&self.shared))
    }

    /// An error from `work` undoes its own changes, and not those that share its transaction.
    pub fn submit<T, F>(
        &self,
        durability: Durability,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> Result<T> + Send + 'static,
    {
        self.enqueue(durability, work, false)
    }

    /// Commits `work` without waiting for the records of open runs. It goes before the queued tasks, so
    /// it must depend on none of them: a commit's first task needs no savepoint, and costs the least.
    pub async fn submit_urgent<T, F>(&self, durability: Durability, work: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> Result<T> + Send + 'static,
    {
        self.enqueue(durability, work, true).await
    }

    fn enqueue<T, F>(
        &self,
        durability: Durability,
        work: F,
        is_urgent: bool,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let mut queue = self.shared.queue.lock();
        if !queue.closing {
            self.start();
            queue.needs_fsync |= durability == Durability::PowerLoss;
            queue.tasks.push(Box::new(Work {
                work: Some(work),
                output: None,
                reply,
            }));
            if is_urgent {
                queue.tasks.rotate_right(1);
                queue.commit_is_due = true;
            }
        }
        let (shared, round) = (Arc::clone(&self.shared), queue.round);
        let is_dormant = queue.is_dormant;
        drop(queue);
        if is_dormant || is_urgent {
            shared.ready.notify_one();
        }
        async move {
            shared.note_waiting(round);
            answer.await.map_err(|_| closed())?
        }
    }

    pub fn close(&self) {
        self.shared.queue.lock().closing = true;
        self.shared.ready.notify_one();
        let thread = self.thread.lock().take();
        if let Some(thread) = thread {
            // A panic there has been printed, and has failed all that waited on it.
            let _ = thread.join();
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.close();
    }
}

fn closed() -> Error {
    Error::new(Kind::Store, "the journal is closed")
}

fn serve(shared: &Shared, folder: Option<&Path>) {
    let connection = open::connect(folder).and_then(|connection| {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(connection)
    });
    loop {
        let mut queue = shared.wait_for_tasks();
        queue.round += 1;
        (
            queue.awaited,
            queue.commit_is_scheduled,
            queue.commit_is_due,
        ) = (0, false, false);
        let mut tasks = std::mem::take(&mut queue.tasks);
        let fsync = std::mem::take(&mut queue.needs_fsync);
        drop(queue);
        if tasks.is_empty() {
            break;
        }
        let committed = match &connection {
            Ok(connection) => commit(connection, &mut tasks, fsync, shared),
            Err(error) => Err(error.clone()),
        };
        for task in tasks {
            task.answer(&committed, folder);
        }
    }
    if let (Ok(connection), Some(folder)) = (connection, folder) {
        open::close(connection, folder);
    }
}

fn commit(
    connection: &Connection,
    tasks: &mut [Box<dyn Task>],
    fsync: bool,
    shared: &Shared,
) -> Result<()> {
    if fsync {
        connection.pragma_update(None, "synchronous", "FULL")?;
    }
    let committed = begin(connection, shared)
        .and_then(|()| run_all(connection, tasks, shared))
        .and_then(|()| Ok(execute(connection, "COMMIT")?));
    if committed.is_err() {
        pieces::forget_shared();
    }
    if !connection.is_autocommit() {
        execute(connection, "ROLLBACK")?;
    }
    if fsync {
        connection.pragma_update(None, "synchronous", "NORMAL")?;
    }
    committed
}

fn execute(connection: &Connection, sql: &str) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.execute([]).map(drop)
}

/// Takes the write lock, which another process may hold for as long as it is suspended.
fn begin(connection: &Connection, shared: &Shared) -> Result<()> {
    let wait = Wait::new(LOCKED_STORE);
    loop {
        match execute(connection, "BEGIN IMMEDIATE") {
            Err(busy) if busy.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                // Signals are not seen during a close, and nobody waits for what is left.
                if wait.is_long() && shared.queue.lock().closing {
                    return Err(busy.into());
                }
                wait.check()?;
            }
            begun => return Ok(begun?),
        }
    }
}

/// Undoes a task that fails, and no other. A savepoint copies each page that its task changes, past
/// 64 KiB to a temporary file. The first task needs none, as the transaction holds nothing else yet.
fn run_all(connection: &Connection, tasks: &mut [Box<dyn Task>], shared: &Shared) -> Result<()> {
    let succeeds = |task: &mut Box<dyn Task>| {
        if task.run(connection) {
            return Ok(true);
        }
        pieces::forget_shared();
        // On a full disk or an I/O error, SQLite undoes the whole transaction.
        match connection.is_autocommit() {
            true => Err(Error::new(Kind::Store, "the disk did not take a write")),
            false => Ok(false),
        }
    };
    let mut tasks = tasks.iter_mut();
    if let Some(first) = tasks.next()
        && !succeeds(first)?
    {
        execute(connection, "ROLLBACK")?;
        begin(connection, shared)?;
    }
    for task in tasks {
        execute(connection, "SAVEPOINT task")?;
        if !succeeds(task)? {
            execute(connection, "ROLLBACK TO task")?;
        }
        execute(connection, "RELEASE task")?;
    }
    Ok(())
}

fn explain(error: Error, folder: Option<&Path>) -> Error {
    match folder {
        Some(folder) if error.kind == Kind::Store && error.hint.is_none() => {
            let place = folder.display();
            let message = format!("cannot use the journal in {place}: {}", error.message);
            Error::new(Kind::Store, message).with_hint(
                "make room if the disk is full, or set MCP_RUN_HOME to a folder you can write to",
            )
        }
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_fails_after_a_change_is_undone_alone() {
        for failing in 0..3 {
            let writer = Writer::new(None);
            let create = |it: &Connection| Ok(it.execute_batch("CREATE TABLE kept (number)")?);
            writer.submit(Durability::Process, create).await.unwrap();
            let tasks = [0, 1, 2].map(|number| {
                writer.submit(Durability::Process, move |connection| {
                    connection.execute("INSERT INTO kept VALUES (?)", [number])?;
                    match number == failing {
                        true => Err(Error::new(Kind::Store, "refused")),
                        false => Ok(()),
                    }
                })
            });
            for (number, result) in (0..).zip(futures::future::join_all(tasks).await) {
                assert_eq!(result.is_err(), number == failing);
            }
            let sql = "SELECT group_concat(number, '') FROM kept";
            let read = |it: &Connection| Ok(it.query_row(sql, [], |row| row.get(0))?);
            let kept: String = writer.submit(Durability::Process, read).await.unwrap();
            assert_eq!(kept, ["12", "02", "01"][failing as usize]);
        }
    }
}
