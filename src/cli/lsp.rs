//! `mcp-run lsp`

use super::Command;
use crate::data::error::{Context, Kind, Result};
use crate::modes::lsp::Server;

/// The checks go as deep as a script nests, for which a thread's usual stack is too small.
const STACK: usize = 32 << 20;

pub async fn run(command: &Command) -> Result<u8> {
    let (engine, ui) = (command.engine().clone(), command.terminal.clone());
    let server = Server::new(engine, command.flags.options(), ui);
    let (done, ended) = tokio::sync::oneshot::channel();
    // It blocks on stdin, and this thread must stay free for signals.
    let thread = std::thread::Builder::new().stack_size(STACK);
    let failed = || "the language server failed".to_owned();
    thread
        .spawn(move || _ = done.send(server.serve()))
        .context(Kind::Limit, failed)?;
    ended.await.context(Kind::Script, failed)?
}
