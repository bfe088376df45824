//! `mcp-run completions`

use clap::CommandFactory;

use super::{Cli, Command};
use crate::data::error::Result;
use crate::terminal::write_stdout;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The shell to write them for
    shell: clap_complete::Shell,
}

pub async fn run(args: Args, _command: &Command) -> Result<u8> {
    // The generator panics if it cannot write, as when stdout is piped to `head`.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "mcp-run", &mut script);
    // For bash it spells the hyphen in our name in two ways, and then matches no subcommand.
    let script = String::from_utf8_lossy(&script).replace("mcp__subcmd__run", "mcp__run");
    write_stdout(&script)?;
    Ok(0)
}
