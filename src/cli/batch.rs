//! `mcp-run batch`

use std::path::PathBuf;

use super::Command;
use crate::data::error::Result;
use crate::data::ui::{Event, Ui};
use crate::modes::batch::{self, Options, Setting};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The script to run for each row
    script: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    let flags = &command.flags;
    let names_own = flags.model.is_some() || flags.base_url.is_some() || !flags.servers.is_empty();
    if args.options.temporal.is_some() && names_own {
        let warning = "--model, --base-url and --server do not travel: each worker uses its own";
        command.terminal.show(Event::Warning(warning));
    }
    let setting = Setting {
        script: command.load(&args.script)?,
        host: command.host()?,
        terminal: command.terminal.clone(),
        fresh: command.flags.fresh,
        journaled: !command.flags.no_journal,
        quiet: command.flags.quiet,
        resumed: command.resumed.clone(),
    };
    batch::run(args.options, setting).await
}
