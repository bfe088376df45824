//! One run a row.
//!
//! A thread reads rows (`read`) and makes inputs of them (`shape`, `feed`). The runtime runs them
//! (`flow`), or takes their values from an earlier attempt (`attempt`). Another thread puts the
//! results back in order and writes them (`write`).

mod attempt;
mod feed;
mod flow;
mod options;
mod progress;
#[cfg_attr(not(feature = "temporal"), path = "remote/absent.rs")]
mod remote;
mod shape;
mod tally;
mod write;

use std::io::IsTerminal;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use attempt::Attempt;
use feed::Feed;
use flow::Flow;
#[cfg(feature = "temporal")]
pub use flow::too_many_errors;
pub use options::{DEFAULT_QUEUE, Options};
use progress::Progress;

#[cfg(not(feature = "temporal"))]
pub use remote::built_without_temporal;
use shape::Wants;
use write::{Output, Target};

use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::host::Host;
use crate::run::Resumed;
use crate::script::Script;
use crate::system::signal::CtrlC;
use crate::table::read::Source;
use crate::terminal::Terminal;

/// What the command gives a batch to work with.
pub struct Setting {
    pub script: Script,
    pub host: Arc<Host>,
    pub terminal: Arc<Terminal>,
    pub fresh: bool,
    pub journaled: bool,
    pub quiet: bool,
    pub resumed: Option<Resumed>,
}

/// Runs the batch, and gives the exit code.
pub async fn run(options: Options, setting: Setting) -> Result<u8> {
    let terminal = setting.terminal.clone();
    let source = Source::new(&options.file, options.reading.clone())?;
    let target = Target::new(options.output.as_deref(), options.output_format)?;
    target.spare(&source)?;

    if options.file == Path::new("-") && std::io::stdin().is_terminal() {
        terminal.show(Event::Notice(
            "reading the rows from stdin; Ctrl-D ends them",
        ));
    }

    let wants = Wants::new(setting.script.input_schema(), options.input.as_deref())?;
    let feed = Feed::start(source.clone(), wants, options.limit, setting.journaled).await?;
    for warning in &feed.layout.warnings {
        terminal.show(Event::Warning(warning));
    }
    let attempt = Rc::new(Attempt::open(&setting, &source, &target, &options).await?);
    let (records, output) = Output::start(&target, &feed.layout, &terminal)?;
    attempt.begin(&options).await?;
    if let Some(interval) = options.rate {
        setting.host.set_pace(interval);
    }

    // A file is replaced whole, so after an early stop it must still get the rows done earlier.
    let lists_every_row = target.is_replaced() && !source.is_stream();
    let flow = Rc::new(Flow::new(
        attempt.clone(),
        &options,
        records,
        lists_every_row,
    ));
    let mut progress = Progress::new(&setting, source, options.limit);
    let flowed = tokio::select! {
        flowed = flow.run(feed) => flowed,
        never = progress.follow(&flow) => never,
        never = attempt.follow() => never,
        never = obey_ctrl_c(&flow, &terminal) => never,
    };
    drop(progress);
    attempt.close().await;
    let stopped = flow.stop_reason();
    let tally = flow.close();

    // A failed output is the cause of whatever else went wrong.
    let draft = output.finish().await?;
    flowed?;
    if let Some(draft) = draft {
        attempt.publish(draft, &terminal).await?;
    }
    let cut_by_limit = options.limit == Some(tally.rows());
    attempt.end(tally.all_done() && !cut_by_limit).await?;
    tally.report(&setting, stopped.as_ref());
    Ok(tally.exit_code(stopped.as_ref()))
}

async fn obey_ctrl_c(flow: &Flow, terminal: &Terminal) -> ! {
    let ctrl_c = CtrlC::claim();
    ctrl_c.pressed().await;
    flow.stop(Error::new(Kind::Interrupted, "interrupted by Ctrl-C"));
    terminal.show(Event::Warning(
        "letting the calls in flight finish; press Ctrl-C again to stop now",
    ));
    ctrl_c.pressed().await;
    flow.cancel();
    // A third press ends the command, even while the output is being written.
    drop(ctrl_c);
    loop {
        std::future::pending::<()>().await;
    }
}

/// Such as "1 row" or "1,204 rows".
fn rows(count: u64) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} row{ending}", indicatif::HumanCount(count))
}
