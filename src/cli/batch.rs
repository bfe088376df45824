//! `mcp-run batch`

use std::path::{Path, PathBuf};

use super::Command;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::modes::batch::{self, Common, Configuration, Options, Resume, Setting};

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
    let mut setting = setting(&args.script, &args.options.common, command, resume)?;
    let reduce = args.options.reduce.as_ref().map(|path| command.load(path));
    setting.reduce = reduce.transpose()?;
    batch::run(args.options, setting).await
}

pub fn setting(
    script: &Path,
    common: &Common,
    command: &Command,
    resume: Option<Resume>,
) -> Result<Setting> {
    let (flags, script, config) = (&command.flags, command.load(script)?, command.config()?);
    Ok(Setting {
        script,
        reduce: None,
        configuration: Configuration::of(&config),
        host: command.host_on(config, command.store()?)?,
        terminal: command.terminal.clone(),
        fresh: flags.fresh && common.rows.is_empty(),
        fresh_rows: flags.fresh && !common.rows.is_empty(),
        journaled: !flags.no_journal,
        quiet: flags.quiet || flags.estimate,
        resume,
        variant: None,
    })
}
