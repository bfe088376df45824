//! `mcp-run apply`

use std::path::PathBuf;

use super::{Command, resume};
use crate::data::error::{Error, Kind, Result};
use crate::host::Planning;
use crate::modes::plan::{self, PlanFile};
use crate::table::read;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// A plan that --plan wrote. Its writes are sent, but for those whose lines you have deleted
    file: PathBuf,
    /// Also send the writes that come after these, which no plan has shown
    #[arg(long)]
    and_later: bool,
    #[command(flatten)]
    reading: read::Options,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    let flags = &command.flags;
    if flags.fresh || flags.no_journal {
        return Err(Error::new(
            Kind::Usage,
            "apply goes on from the journal; leave out --fresh and --no-journal",
        ));
    }
    let (store, ui) = (command.store()?, &*command.terminal);
    let next = PlanFile::after(&args.file, &store).await?;
    let Some((plan, job)) = plan::approve(&args.file, args.reading, &store, ui).await? else {
        return Ok(0);
    };
    let planning = if args.and_later {
        Planning::AndLater
    } else {
        Planning::Unapproved
    };
    command.plan(planning, next.id);
    let stopped = store.plan_holder(plan, job).await?;
    let code = resume::go_on(stopped, resume::Args::default(), command).await?;
    let has_unsent = plan::report_unsent(plan, &store, ui).await?;
    next.publish(&store, &command.terminal).await?;
    Ok(if code == 0 && has_unsent { 3 } else { code })
}
