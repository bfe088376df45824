//! `mcp-run batch`

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::{Command, temporal};
use crate::data::error::{Error, Kind, Result};
use crate::modes::batch::runner::InProcess;
use crate::modes::batch::{self, Common, Invocation, Options, Resume};

#[derive(Clone, Debug, clap::Args, serde::Serialize, serde::Deserialize)]
pub struct Args {
    /// The script to run for each row
    script: PathBuf,
    #[command(flatten)]
    #[serde(flatten)]
    options: Options,
    #[command(flatten)]
    #[serde(flatten)]
    temporal: temporal::BatchArgs,
}

pub async fn run(mut args: Args, command: &Command, resume: Option<Resume>) -> Result<u8> {
    let flags = &command.flags;
    if flags.plan.is_some() && flags.plan == args.options.output {
        return Err(Error::new(Kind::Usage, "--plan and -o name the same file"));
    }
    let mut invocation = invocation(&args.script, &args.options.common, command, resume)?;
    let reduce = args.options.reduce.as_ref().map(|path| command.load(path));
    invocation.reduce = reduce.transpose()?;
    let cascade = batch::cheap::cascade(&args.options, &invocation.script, &invocation.host)?;
    invocation.cascade = cascade.map(Arc::new);
    args.temporal
        .apply(&mut args.options, &mut invocation, flags)
        .await?;
    batch::run(args.options, invocation).await
}

pub fn invocation(
    script: &Path,
    common: &Common,
    command: &Command,
    resume: Option<Resume>,
) -> Result<Invocation> {
    let (flags, script, config) = (&command.flags, command.load(script)?, command.config()?);
    Ok(Invocation {
        script,
        reduce: None,
        runner: Rc::new(InProcess::default()),
        host: command.host_on(config, command.store()?)?,
        terminal: command.terminal.clone(),
        fresh: flags.fresh && common.rows.is_empty(),
        fresh_rows: flags.fresh && !common.rows.is_empty(),
        journaled: !flags.no_journal,
        quiet: flags.quiet || flags.estimate,
        resume,
        variant: None,
        cascade: None,
    })
}
