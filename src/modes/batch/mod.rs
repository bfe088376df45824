//! One run a row.
//!
//! `preflight` finds the stored batch (`identity`) and says what would be repeated (`repeats`) or
//! reused (`configuration`). Then a thread reads rows and makes inputs of them (`feed`, `shape`). The
//! runtime runs them (`flow`), or takes their values from an earlier attempt (`attempt`). Another
//! thread puts the results back in order and writes them (`output`).

mod attempt;
mod configuration;
mod feed;
mod flow;
mod identity;
mod options;
mod output;
mod preflight;
mod progress;
mod reduce;
#[cfg_attr(not(feature = "temporal"), path = "remote/absent.rs")]
mod remote;
mod repeats;
mod setting;
mod shape;
mod tally;

use std::rc::Rc;

use attempt::{Attempt, Link, RowStart};
pub use configuration::Configuration;
use flow::Flow;
#[cfg(feature = "temporal")]
pub use flow::too_many_errors;
pub use options::{DEFAULT_QUEUE, Options};
use output::Output;
use preflight::Ready;
use progress::Progress;
#[cfg(not(feature = "temporal"))]
pub use remote::built_without_temporal;
pub use setting::{Decision, Resume, Setting};

use crate::data::error::{Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::store::batches::REDUCE_KEY;
use crate::system::signal::{self, CtrlC};
use crate::terminal::Terminal;

/// Runs the batch, and gives the exit code.
pub async fn run(options: Options, setting: Setting) -> Result<u8> {
    let link = match &options.temporal {
        Some(address) => Some(remote::connect(address, &options, &setting).await?),
        None => None,
    };
    let piped = options.is_piped();
    let ready = match (
        preflight::prepare(&options, &setting).await,
        &setting.resume,
    ) {
        (Err(error), Some(resume)) if piped && matches!(error.kind, Kind::Usage | Kind::Input) => {
            return resume_without_input(resume, link, &options, &setting).await;
        }
        (ready, _) => ready?,
    };
    let Ready {
        source,
        target,
        output_hash,
        feed,
        mut attempt,
        mut repeats,
    } = ready;
    let estimates = setting.host.settings.estimates;
    let target = if estimates {
        target.discarding()
    } else {
        target
    };
    let (records, output) =
        match Output::start(&target, &feed.layout, &options.columns, &setting.terminal) {
            Ok(started) => started,
            Err(error) => return attempt.abandon().await.and(Err(error)),
        };
    let key_column = repeats.as_ref().and_then(|repeats| repeats.key_column());
    attempt.begin(link, &options, key_column).await?;
    let attempt = Rc::new(attempt);
    // Only now that this batch is held, so that it is not the one to go.
    setting.host.store.prune_if_due();
    if let Some(interval) = options.rate.filter(|_| !estimates) {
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
    let unchecked = repeats.as_mut().filter(|_| source.is_stream());
    let mut progress = Progress::new(&setting, source, options.limit);
    let flowed = tokio::select! {
        flowed = flow.run(feed, unchecked) => flowed,
        never = progress.follow(&flow) => never,
        never = attempt.follow() => never,
        never = obey_ctrl_c(&flow, &setting.terminal) => never,
    };
    drop(progress);
    attempt.close().await;
    let stopped = flow.stop_reason();
    let tally = flow.close();

    // A failed output is the cause of whatever else went wrong.
    let draft = output.finish().await?;
    flowed?;
    if let Some(estimate) = &setting.host.estimate {
        estimate.lock().rows = tally.rows();
        return stopped.map_or(Ok(0), Err);
    }
    if let Some(draft) = draft {
        attempt.publish(draft, output_hash, tally.lost).await?;
    }
    let cut_by_limit = options.limit == Some(tally.rows());
    if let Some(repeats) = repeats.filter(|_| !tally.unfinished() && !cut_by_limit) {
        attempt.batch.borrow_mut().state.reported_missing = repeats.reported_missing;
        attempt.save().await?;
    }
    let is_whole = tally.all_done() && !cut_by_limit;
    let reduced = match &setting.reduce {
        Some(script) if is_whole && tally.lost == 0 => {
            reduce::run(&attempt, script, flow.kept_records()).await?
        }
        Some(_) => {
            setting.warn("--reduce has not run, since it waits until every row is done");
            Ok(())
        }
        None => Ok(()),
    };
    attempt.end(is_whole && reduced.is_ok()).await?;
    tally.report(
        &attempt.setting,
        stopped.as_ref(),
        &attempt.batch().label(),
        piped,
    );
    match reduced {
        Err(halt) if halt.is_planned_write() && setting.host.settings.plan.is_some() => Ok(3),
        reduced => reduced.map(|()| tally.exit_code(stopped.as_ref())),
    }
}

/// Runs the named rows of a piped batch from the journal, one by one, and leaves its output alone.
async fn resume_without_input(
    resume: &Resume,
    link: Option<Link>,
    options: &Options,
    setting: &Setting,
) -> Result<u8> {
    let Setting { host, terminal, .. } = setting;
    let mut runs = Vec::from_iter(resume.rows.keys().copied());
    if host.settings.plan.is_some() {
        runs = host.store.unfinished_rows(resume.batch).await?;
    }
    if runs.is_empty() {
        return Err(preflight::rows_were_piped());
    }
    runs.sort_unstable();
    let mut attempt = Attempt::at(resume.batch, setting, options).await?;
    attempt.begin(link, options, None).await?;
    let mut code = 0;
    for run in runs {
        let inputs = host
            .store
            .run(run)
            .await?
            .map(|stored| stored.inputs)
            .unwrap_or_default();
        let key = host.store.row_key(run).await?;
        if key == REDUCE_KEY {
            return Err(preflight::rows_were_piped());
        }
        let start = RowStart {
            number: 0,
            key,
            input: inputs.input,
            attachments: inputs.attachments,
            cells: inputs.cells,
            again: Some(run),
        };
        let outcome = attempt.run_row(start, Default::default()).await;
        if let Some(shortfall) = &outcome.caveats.short_reply {
            setting.warn(&format!("run {run}: {shortfall}"));
        }
        if !outcome.caveats.servers_down.is_empty() {
            setting.warn(&format!(
                "run {run} ran while a server was down, and is not finished"
            ));
            code = 3;
        }
        match outcome.value {
            Ok(value) => terminal.value(&value)?,
            Err(halt) if halt.is_planned_write() && host.settings.plan.is_some() => code = 3,
            Err(error) => {
                terminal.error(&error);
                code = error.exit_code();
            }
        }
    }
    attempt.close().await;
    setting.warn(
        "the batch's rows were piped in, so no other row has run and its output is as it was. Pipe \
         them into its own command again to bring the output up to date; nothing is run twice",
    );
    Ok(code)
}

async fn obey_ctrl_c(flow: &Flow, terminal: &Terminal) -> ! {
    let ctrl_c = CtrlC::claim();
    ctrl_c.pressed().await;
    let reason = format!("interrupted by {}", signal::name());
    flow.stop(Error::new(Kind::Interrupted, reason));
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
