//! A child process that takes and gives a message a line.

use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};

use super::decode::Decoded;
use super::line::Line;
use super::process::Process;
pub use super::process::Stderr;
use super::ticket::{Ticket, deliver};
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::Event;
use crate::mcp::link::Link;
use crate::mcp::shared::Shared;

const READ_BUFFER_BYTES: usize = 64 << 10;

pub struct Stdio {
    link: Arc<Link>,
    shared: Arc<Shared>,
    outgoing: mpsc::UnboundedSender<Outgoing>,
    stdout: BufReader<ChildStdout>,
    /// Kept here, because `receive` may be dropped halfway through a line.
    line: Line,
    decoded: Decoded,
    /// The last line, which `--verbose` shows if it holds no message.
    shown_line: Option<String>,
    process: Process,
}

struct Outgoing {
    line: Vec<u8>,
    ticket: Option<Ticket>,
    written: oneshot::Sender<Result<()>>,
}

/// One task writes them all. A lock would pass to one request in each round of a busy thread's tasks.
async fn write_lines(
    mut queue: mpsc::UnboundedReceiver<Outgoing>,
    mut stdin: ChildStdin,
    link: Arc<Link>,
) {
    while let Some(message) = queue.recv().await {
        let write = async {
            // The line has no end if this fails, so the server has not acted on it.
            stdin.write_all(&message.line).await.map_err(|_| {
                link.mark_broken();
                link.error(Kind::Server, "no longer reads its input")
            })
        };
        drop(message.written.send(deliver(message.ticket, write).await));
    }
}

impl Stdio {
    pub fn start(command: Command, link: &Arc<Link>, shared: &Arc<Shared>) -> Result<Self> {
        let program = command.as_std().get_program().display().to_string();
        let folder = command.as_std().get_current_dir();
        if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
            let what = format!("cannot start: its `cwd` {} is missing", folder.display());
            return Err(link.error(Kind::Server, what));
        }
        let (process, stdin, stdout) =
            Process::start(command, &link.server, shared).map_err(|cause| {
                link.error(Kind::Server, format!("cannot start: {program}: {cause}"))
                    .with_hint("check its `command`, and that the program is installed")
            })?;
        let (outgoing, queue) = mpsc::unbounded_channel();
        tokio::spawn(write_lines(queue, stdin, link.clone()));
        Ok(Self {
            link: link.clone(),
            shared: shared.clone(),
            outgoing,
            stdout: BufReader::with_capacity(READ_BUFFER_BYTES, stdout),
            line: Line::default(),
            decoded: Decoded::default(),
            shown_line: None,
            process,
        })
    }

    pub fn stderr(&self) -> Stderr {
        self.process.stderr.clone()
    }

    async fn read_line(&mut self) -> Result<()> {
        while let Ok(ready @ [_, ..]) = self.stdout.fill_buf().await {
            let end = memchr::memchr(b'\n', ready);
            let piece = &ready[..end.map_or(ready.len(), |end| end + 1)];
            self.line.push(piece).map_err(|_| self.link.too_large())?;
            let length = piece.len();
            self.stdout.consume(length);
            if end.is_some() {
                break;
            }
        }
        if self.line.is_empty() {
            self.link.mark_broken();
            let exit = self.process.describe_exit().await;
            return Err(self.link.error(Kind::Server, exit));
        }
        Ok(())
    }

    fn take_line(&mut self) -> String {
        let line = String::from_utf8(self.line.take());
        line.unwrap_or_else(|faulty| String::from_utf8_lossy(faulty.as_bytes()).into_owned())
    }
}

impl Transport<RoleClient> for Stdio {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<()>> + 'static {
        let mut line = Vec::with_capacity(256);
        crate::data::digest::write_json(&message, &mut line);
        line.push(b'\n');
        let (written, outcome) = oneshot::channel();
        drop(self.outgoing.send(Outgoing {
            line,
            ticket: Ticket::of(&message),
            written,
        }));
        // The writer is gone only when its thread is ending.
        async { outcome.await.unwrap_or_else(|_| Err(Error::interrupted())) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let (message, line) = (self.decoded.next().await, self.shown_line.take());
            if message.is_some() {
                return message;
            }
            if let Some(noise) = line {
                let noise = format!("{}: {}", self.link.server, noise.trim_end());
                self.shared.ui.show(Event::Detail(&noise));
            }
            if let Err(cause) = self.read_line().await {
                self.link.end(cause);
                return None;
            }
            let line = self.take_line();
            self.shown_line = self.shared.ui.verbose().then(|| line.clone());
            self.decoded = Decoded::of(line);
        }
    }

    /// Dropping the transport closes stdin and stops the process.
    async fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
