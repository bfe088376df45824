//! `mcp-run worker`

use clap::value_parser;

use super::Command;
use crate::data::error::Result;
use crate::modes::batch::DEFAULT_QUEUE;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The Temporal server, such as localhost:7233
    #[arg(long, value_name = "ADDRESS")]
    temporal: String,
    /// The task queue to take rows from
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE)]
    queue: String,
    /// How many rows run at once
    #[arg(short, long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u32).range(1..=100_000))]
    jobs: u32,
}

#[cfg(feature = "temporal")]
pub async fn run(args: Args, command: &Command) -> Result<u8> {
    use crate::data::error::{Error, Kind};
    use crate::host::Budget;
    use crate::modes::worker::{self, Setting};
    use crate::temporal::Temporal;

    let flags = &command.flags;
    let Budget { tokens, cost, time } = flags.budget();
    let has_budget = tokens.is_some() || cost.is_some() || time.is_some();
    if has_budget || flags.yes || flags.repeat_writes || !flags.set.is_empty() {
        let message =
            "budgets, --yes, --repeat-writes and --set belong to a batch, not to a worker";
        return Err(Error::new(Kind::Usage, message).with_hint("give them to `mcp-run batch`"));
    }
    // A mistake in it should show now, and not with the first row.
    command.config()?;
    let temporal = Temporal::connect(&args.temporal, &args.queue, command.terminal.clone()).await?;
    let setting = Setting {
        engine: command.engine().clone(),
        ui: command.terminal.clone(),
        host: Box::new(command.host_maker()),
    };
    worker::run(temporal, args.jobs, setting).await
}

#[cfg(not(feature = "temporal"))]
pub async fn run(_: Args, _: &Command) -> Result<u8> {
    Err(crate::modes::batch::built_without_temporal())
}
