//! stdout and stderr when they are not a terminal. Runs share their threads, so a pipe that nobody
//! reads must not block one: what a pipe does not take at once is queued for a thread of its own.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::wait::{POLL, Wait};
use crate::data::error::{Context, Error, Kind, Result};

/// With this much queued, whoever can wait before writing more does so.
const BACKLOG_BYTES: usize = 1 << 20;
/// With this much queued, lines for stderr are dropped and counted. Nothing for stdout ever is.
const MAX_STDERR_BYTES: usize = 16 << 20;
const CHUNK_BYTES: usize = 64 << 10;

static MAY_QUEUE: AtomicBool = AtomicBool::new(false);
static STDERR_IS_LOG: AtomicBool = AtomicBool::new(false);
/// As after `2>&1`. One queue then keeps the order. Not looked at until a pipe is full.
static IS_ONE_PIPE: OnceLock<bool> = OnceLock::new();
static QUEUES: [Mutex<Queue>; 2] = [const { Mutex::new(Queue::new()) }; 2];

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

/// A thread is writing for as long as `bytes` is not empty.
struct Queue {
    bytes: VecDeque<u8>,
    dropped_lines: usize,
    failure: Option<ErrorKind>,
}

impl Queue {
    const fn new() -> Self {
        Self {
            bytes: VecDeque::new(),
            dropped_lines: 0,
            failure: None,
        }
    }
}

/// Writes block until this is called. Whoever calls it must [`Stream::flush`] before exiting.
pub fn queue_when_blocked() {
    MAY_QUEUE.store(true, Ordering::Relaxed);
}

/// For a server, whose client need not read its stderr: nothing waits for that stream.
pub fn treat_stderr_as_log() {
    STDERR_IS_LOG.store(true, Ordering::Relaxed);
}

/// `Some` while much is queued: what to wait for before printing more.
pub fn backlog() -> Option<impl Future<Output = ()>> {
    let is_behind = |stream: &Stream| !stream.is_log() && stream.queued() > BACKLOG_BYTES;
    let stream = [Stream::Out, Stream::Err].into_iter().find(is_behind)?;
    Some(async move {
        let wait = stream.wait();
        while stream.queued() > BACKLOG_BYTES / 2 {
            // The run that waits sees for itself when it is time to stop.
            let _ = wait.check();
            tokio::time::sleep(POLL).await;
        }
    })
}

/// Our error for a failed write to stdout. A closed pipe is `Kind::Interrupted`.
pub fn checked(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Error::interrupted()),
        written => written.context(Kind::Store, || "cannot write to stdout".into()),
    }
}

impl Stream {
    /// Never blocks. The failure of a queued write is reported by a later call.
    pub fn write(self, mut bytes: &[u8]) -> io::Result<()> {
        if !MAY_QUEUE.load(Ordering::Relaxed) {
            return self.write_blocking(bytes);
        }
        // Or two threads' lines would mix, or both take the room that one has seen in the pipe.
        static WRITING: Mutex<()> = Mutex::new(());
        let _alone = WRITING.lock();
        if self.queued() == 0 {
            self.failure()?;
            bytes = self.write_while_ready(bytes)?;
        }
        if !bytes.is_empty() {
            self.enqueue(bytes);
        }
        Ok(())
    }

    pub fn write_blocking(self, mut bytes: &[u8]) -> io::Result<()> {
        let (mut stdout, mut stderr) = (io::stdout(), io::stderr());
        let file: &mut dyn Write = match self {
            Self::Out => &mut stdout,
            Self::Err => &mut stderr,
        };
        loop {
            let step = match bytes {
                [] => file.flush().map(|()| None),
                _ => file.write(bytes).map(Some),
            };
            match step {
                Ok(None) => return Ok(()),
                Ok(Some(0)) => return Err(ErrorKind::WriteZero.into()),
                Ok(Some(written)) => bytes = &bytes[written..],
                // Another user of the pipe may have made it non-blocking.
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    std::thread::sleep(POLL);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Waits until all that is queued has been written.
    pub async fn flush(self) -> Result<()> {
        let wait = self.wait();
        while self.queued() > 0 && !(self.is_log() && wait.is_long()) {
            wait.check()?;
            tokio::time::sleep(POLL).await;
        }
        checked(self.failure())
    }

    fn is_log(self) -> bool {
        self == Self::Err && STDERR_IS_LOG.load(Ordering::Relaxed)
    }

    fn wait(self) -> Wait {
        Wait::new(match self {
            Self::Out => "the program that reads stdout to take more of it",
            Self::Err => "the program that reads stderr to take more of it",
        })
    }

    /// The stream that this one's queued bytes are written to.
    fn carrier(self) -> Self {
        match IS_ONE_PIPE.get() {
            Some(true) => Self::Out,
            _ => self,
        }
    }

    fn queue(self) -> parking_lot::MutexGuard<'static, Queue> {
        QUEUES[self.carrier() as usize].lock()
    }

    fn queued(self) -> usize {
        self.queue().bytes.len()
    }

    fn failure(self) -> io::Result<()> {
        self.queue().failure.map_or(Ok(()), |kind| Err(kind.into()))
    }

    fn enqueue(self, bytes: &[u8]) {
        IS_ONE_PIPE.get_or_init(is_one_pipe);
        let mut queue = self.queue();
        if self == Self::Err && queue.bytes.len() > MAX_STDERR_BYTES {
            queue.dropped_lines += 1;
            return;
        }
        if queue.bytes.is_empty() {
            std::thread::spawn(move || self.carrier().drain());
        }
        queue.bytes.extend(bytes);
    }

    fn drain(self) {
        loop {
            let chunk = {
                let queue = self.queue();
                let front = queue.bytes.as_slices().0;
                front[..front.len().min(CHUNK_BYTES)].to_vec()
            };
            let written = self.write_blocking(&chunk);
            let mut queue = self.queue();
            queue.bytes.drain(..chunk.len());
            if let Err(error) = written {
                queue.failure = Some(error.kind());
                queue.bytes.clear();
            } else if queue.bytes.is_empty() && queue.dropped_lines > 0 {
                let lines = std::mem::take(&mut queue.dropped_lines);
                let note =
                    format!("warning: {lines} lines were dropped while stderr was blocked\n");
                queue.bytes.extend(note.as_bytes());
            }
            if queue.bytes.is_empty() {
                return;
            }
        }
    }

    /// Gives what is left. A pipe that polls as ready takes `PIPE_BUF` bytes without blocking.
    #[cfg(unix)]
    fn write_while_ready(self, mut bytes: &[u8]) -> io::Result<&[u8]> {
        use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
        use std::os::fd::AsFd;

        let (stdout, stderr) = (io::stdout(), io::stderr());
        let file = [stdout.as_fd(), stderr.as_fd()][self as usize];
        let is_ready = || {
            poll(
                &mut [PollFd::new(file, PollFlags::POLLOUT)],
                PollTimeout::ZERO,
            )
        };
        while !bytes.is_empty() && is_ready() == Ok(1) {
            match nix::unistd::write(file, &bytes[..bytes.len().min(nix::libc::PIPE_BUF)]) {
                Ok(0) | Err(nix::Error::EAGAIN | nix::Error::EINTR) => break,
                written => bytes = &bytes[written?..],
            }
        }
        Ok(bytes)
    }

    #[cfg(not(unix))]
    fn write_while_ready(self, bytes: &[u8]) -> io::Result<&[u8]> {
        Ok(bytes)
    }
}

#[cfg(unix)]
fn is_one_pipe() -> bool {
    use nix::sys::stat::{FileStat, fstat};
    let identity = |file: FileStat| (file.st_dev, file.st_ino);
    fstat(io::stdout()).map(identity) == fstat(io::stderr()).map(identity)
}

#[cfg(not(unix))]
fn is_one_pipe() -> bool {
    false
}

/// stdout, for a thread that may wait. If it gives up, the `io::Error` holds ours.
pub struct BlockingStdout;

impl Write for BlockingStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let wait = Stream::Out.wait();
        while Stream::Out.queued() > CHUNK_BYTES * 2 {
            wait.check().map_err(io::Error::other)?;
            std::thread::sleep(POLL);
        }
        Stream::Out.write(bytes).map(|()| bytes.len())
    }

    /// The command flushes as it ends.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
