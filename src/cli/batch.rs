//! `mcp-run batch`

use std::path::PathBuf;

use super::Command;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::modes::batch::{self, Configuration, Options, Resume, Setting};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The script to run for each row
    script: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    start(args, command, None).await
}

pub async fn start(args: Args, command: &Command, resume: Option<Resume>) -> Result<u8> {
    let flags = &command.flags;
    let names_own = flags.model.is_some() || flags.base_url.is_some() || !flags.servers.is_empty();
    if args.options.temporal.is_some() && names_own {
        let warning = "--model, --base-url and --server do not travel: each worker uses its own";
        command.terminal.show(Event::Warning(warning));
    }
    if args.options.temporal.is_some() && (flags.plan.is_some() || flags.estimate) {
        return Err(Error::new(
            Kind::Usage,
            "--plan and --estimate do not work with --temporal",
        ));
    }
    if flags.plan.is_some() && flags.plan == args.options.output {
        return Err(Error::new(Kind::Usage, "--plan and -o name the same file"));
    }
    let script = command.load(&args.script)?;
    let config = command.config()?;
    let setting = Setting {
        script,
        reduce: args
            .options
            .reduce
            .as_ref()
            .map(|path| command.load(path))
            .transpose()?,
        configuration: Configuration::of(&config),
        host: command.host_on(config, command.store()?)?,
        terminal: command.terminal.clone(),
        fresh: flags.fresh,
        journaled: !flags.no_journal,
        quiet: flags.quiet || flags.estimate,
        resume,
    };
    batch::run(args.options, setting).await
}
