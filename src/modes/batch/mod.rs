//! One run a row.
//!
//! `preflight` finds the stored batch by its name (`identity`), and `survey` matches its rows by their
//! keys (`key`). Then a thread reads rows and makes inputs of them (`feed`, `shape`). `flow` runs each
//! (`runner`), or takes its result from an earlier start of the same `version`. Another thread puts
//! the results back in order and writes them (`output`). Under `--deferred` and `--cheap`, the rows
//! are gone through several times (`deferred`, `cheap`).

pub mod cheap;
mod deferred;
mod export;
mod feed;
mod flow;
pub mod identity;
mod invocation;
mod key;
mod open_batch;
mod options;
mod output;
mod pass;
mod preflight;
mod progress;
mod reduce;
mod results;
pub mod runner;
mod shape;
mod summary;
mod survey;
mod version;

use std::rc::Rc;
use std::sync::Arc;

use futures::FutureExt;
use serde_json::json;

use deferred::Rounds;
pub use export::export;
use flow::Flow;
#[cfg(feature = "temporal")]
pub use flow::too_many_errors;
pub use invocation::{Decision, Invocation, Resume, Variant, rows};
pub use open_batch::{OpenBatch, reopen};
pub use options::{Common, Options, Writing};
pub use output::{Draft, Output, Record, Target};
use preflight::Ready;
pub use preflight::{check_input, copy, rows_were_piped};
use progress::Progress;
use runner::Runner;
use summary::Summary;

use crate::data::effect::json_of;
use crate::data::error::{Error, Kind, Result};
use crate::host::Outbox;
use crate::run::Start;
use crate::store::JobId;
use crate::store::batches::{Place, REDUCE_KEY, RowStamp};
use crate::system::signal::{self, CtrlC};

/// What has come of one start of a batch.
struct Ended {
    batch: Rc<OpenBatch>,
    summary: Summary,
    /// For `--reduce` or an eval.
    records: Vec<Record>,
    stopped: Option<Error>,
    /// Every row of the input is done.
    is_whole: bool,
    rounds: Rounds,
}

/// What an eval gets of one of its batches.
pub struct Collected {
    pub batch: JobId,
    pub records: Vec<Record>,
    /// The exit code, if some row has neither a value nor a failure.
    pub unfinished: Option<u8>,
}

/// Runs the batch, and gives the exit code.
pub async fn run(options: Options, invocation: Invocation) -> Result<u8> {
    if let Some(resume) = invocation.resume.as_ref().filter(|resume| resume.cancels) {
        return deferred::cancel(resume.batch, &options, &invocation).await;
    }
    let outbox = match options.deferred && !invocation.host.settings.estimates {
        true => Some(deferred::check(&invocation).await?),
        false => None,
    };
    let piped = options.common.is_piped();
    let ready = match (
        preflight::prepare(&options, &invocation).await,
        &invocation.resume,
    ) {
        (Err(error), Some(resume)) if piped && matches!(error.kind, Kind::Usage | Kind::Input) => {
            if options.deferred {
                return Err(preflight::rows_were_piped());
            }
            return resume_without_input(resume, &options, &invocation).await;
        }
        (ready, _) => ready?,
    };
    let Ended {
        batch,
        summary,
        records,
        stopped,
        is_whole,
        rounds,
    } = run_rows(ready, outbox, &options, &invocation).await?;
    if let Some(estimate) = &invocation.host.estimate {
        let mut estimate = estimate.lock();
        estimate.rows = summary.rows();
        estimate.may_defer = invocation
            .host
            .default_model()
            .is_ok_and(|model| model.may_have_batch_api() && invocation.cascade.is_none());
        return stopped.map_or(Ok(0), Err);
    }
    let behind = match is_whole && !batch.is_new {
        true => {
            (invocation.host.store)
                .rows_left_behind(batch.job.id, invocation.host.began)
                .await?
        }
        false => 0,
    };
    let reduced = match &invocation.reduce {
        _ if behind > 0 => {
            let message = format!(
                "rows have rewritten files that {} had used before",
                rows(behind)
            );
            let hint = "run the same command again, which brings those up to date";
            Err(Error::new(Kind::Halted, message).with_hint(hint))
        }
        Some(script) if is_whole && summary.lost == 0 => {
            reduce::run(&batch, script, records.iter().map(json_of).collect()).await?
        }
        Some(_) => {
            invocation.warn(
                "--reduce has not run, since it waits until every row is done and up to date",
            );
            Ok(())
        }
        None => Ok(()),
    };
    batch.end(is_whole && reduced.is_ok()).await?;
    summary.report(&batch, stopped.as_ref(), piped);
    cheap::report(&batch).await?;
    let code = match (summary.exit_code(stopped.as_ref()), rounds.report()) {
        (0, code) | (3, code @ 1..) | (code, _) => code,
    };
    check_rows_exist(&options.common, &summary, &invocation)?;
    match reduced {
        Err(halt) if halt.is_planned_write() && invocation.host.settings.plan.is_some() => Ok(3),
        reduced => reduced.map(|()| code),
    }
}

/// Runs one of an eval's batches. It is kept from pruning until the eval lets it go.
pub async fn collect(common: Common, invocation: Invocation) -> Result<Collected> {
    let mut options = Options {
        common,
        ..Options::default()
    };
    options.writing.details = true;
    let ready = preflight::prepare(&options, &invocation).await?;
    let Ended {
        batch,
        summary,
        records,
        stopped,
        ..
    } = run_rows(ready, None, &options, &invocation).await?;
    batch.end(false).await?;
    summary.report_problems(&batch, stopped.as_ref(), false);
    check_rows_exist(&options.common, &summary, &invocation)?;
    // A key that is refused may have failed every row, and says nothing of the variant.
    let is_unfinished = summary.unfinished()
        || summary.halts.rows + summary.lost > 0
        || summary.interrupted
        || (stopped.is_some() && summary.failures.rows > 0);
    Ok(Collected {
        batch: batch.job.id,
        records,
        unfinished: is_unfinished.then(|| match summary.exit_code(stopped.as_ref()) {
            1 if stopped.is_none() => 3,
            code => code,
        }),
    })
}

async fn run_rows(
    ready: Ready,
    outbox: Option<Arc<Outbox>>,
    options: &Options,
    invocation: &Invocation,
) -> Result<Ended> {
    let Ready {
        mut batch,
        paths,
        key,
        source,
        feed,
        target,
        replaced,
    } = ready;
    let estimates = invocation.host.settings.estimates;
    let target = if estimates || invocation.variant.is_some() {
        target.discarding()
    } else {
        target
    };
    let (records, output) = match Output::start(
        &target,
        &feed.layout,
        &options.writing,
        &invocation.terminal,
    ) {
        Ok(started) => started,
        Err(error) => return batch.abandon().await.and(Err(error)),
    };
    if let Err(error) = batch.begin(options, Some((paths, &key))).await {
        return batch.abandon().await.and(Err(error));
    }
    batch.outbox = outbox;
    let batch = Rc::new(batch);
    // Only now that this batch is held, so that it is not the one to go.
    invocation.host.store.prune_if_due();
    if let Some(interval) = options.common.rate.filter(|_| !estimates) {
        invocation.host.set_pace(interval);
    }

    let rounds = Box::pin(Rounds::run(&batch, options, &source, &feed)).await?;

    // A file is replaced whole, so after an early stop it must still get the rows done earlier.
    let lists_every_row = target.is_replaced() && !source.is_stream() || batch.has_rounds();
    let flow = Rc::new(Flow::new(batch.clone(), options, records, lists_every_row));
    let mut progress = Progress::new(invocation, source, &options.common);
    let flowed = tokio::select! {
        flowed = flow.run(feed) => flowed,
        never = progress.follow(&flow) => never,
        never = invocation.runner.follow().then(|()| std::future::pending()) => never,
        never = obey_ctrl_c(invocation, |reason| flow.stop(reason), || flow.cancel()) => never,
    };
    drop(progress);
    invocation.runner.close().await;
    let stopped = flow.stop_reason();
    let (mut summary, records) = flow.close();
    rounds.correct(&mut summary);

    // A failed output is the cause of whatever else went wrong.
    let draft = output.finish().await?;
    flowed?;
    if let Some(draft) = draft {
        batch.publish(draft, replaced, summary.lost).await?;
    }
    let cut_by_limit = options.common.limit == Some(summary.last_row);
    if invocation.journaled && !summary.cut_short && !cut_by_limit {
        invocation
            .host
            .store
            .unlist_rows_after(batch.job.id, summary.last_row)
            .await?;
    }
    let took_every_row = !cut_by_limit && !summary.passed_over_undone;
    {
        let state = &mut *batch.state.borrow_mut();
        state.has_seen_every_row = took_every_row && !summary.cut_short;
        state.total_rows = (!summary.cut_short)
            .then_some(summary.last_row)
            .or(state.total_rows);
        let early = stopped.as_ref().filter(|_| summary.unfinished());
        state.stop_reason = early.map(|it| json!({ "kind": it.kind, "message": it.to_string() }));
    }
    Ok(Ended {
        is_whole: summary.all_done() && took_every_row && !batch.leaves_stale_rows(),
        batch,
        summary,
        records,
        stopped,
        rounds,
    })
}

/// Says so if `--rows` reaches past the input's end.
fn check_rows_exist(common: &Common, summary: &Summary, invocation: &Invocation) -> Result<()> {
    let ends = common
        .rows
        .iter()
        .flat_map(|range| [*range.start(), *range.end()]);
    let last = ends.filter(|row| *row < u64::MAX).max();
    let Some(row) = last.filter(|row| *row > summary.last_row && !summary.cut_short) else {
        return Ok(());
    };
    let message = format!(
        "--rows names row {row}, and the input has {}",
        rows(summary.last_row)
    );
    if summary.rows() == 0 {
        return Err(Error::new(Kind::Usage, message));
    }
    invocation.warn(&message);
    Ok(())
}

/// For a piped batch: runs the rows that `resume` names from the journal, and leaves the output alone.
async fn resume_without_input(
    resume: &Resume,
    options: &Options,
    invocation: &Invocation,
) -> Result<u8> {
    let Invocation { host, terminal, .. } = invocation;
    let mut runs = Vec::from_iter(resume.rows.keys().copied());
    if host.settings.plan.is_some() {
        runs = host.store.unfinished_rows(resume.batch).await?;
    }
    if runs.is_empty() {
        return Err(preflight::rows_were_piped());
    }
    runs.sort_unstable();
    let batch = OpenBatch::at(resume.batch, invocation, options).await?;
    batch.begin(options, None).await?;
    let mut code = 0;
    for run in runs {
        let inputs = host
            .store
            .run(run)
            .await?
            .map(|stored| stored.inputs)
            .unwrap_or_default();
        let (key, content) = host.store.row_of(run).await?;
        if key == REDUCE_KEY {
            return Err(preflight::rows_were_piped());
        }
        let start = Start {
            input: inputs.input,
            attachments: inputs.attachments,
            cells: inputs.cells,
            place: Some(Place::default()),
            row: Some(RowStamp {
                key,
                content,
                version: batch.version,
            }),
            again: Some(run),
            ..Start::default()
        };
        let outcome = batch.run_row(Box::new(start)).await;
        if !outcome.caveats.servers_down.is_empty() {
            invocation.warn(&format!(
                "run {run} ran while a server was down, and is not finished"
            ));
            code = 3;
        }
        match outcome.value {
            Ok(value) => terminal.value(&value)?,
            Err(halt) if halt.is_planned_write() && host.settings.plan.is_some() => code = 3,
            Err(refusal) if refusal.is_refusal() => {
                invocation.warn(&format!("run {run}: {refusal}"))
            }
            Err(error) => {
                terminal.error(&error);
                code = error.exit_code();
            }
        }
    }
    invocation.runner.close().await;
    let has_seen_every_row = batch.state.borrow().has_seen_every_row;
    let is_whole = has_seen_every_row && host.store.totals(batch.job.id).await?.has_only_results();
    batch
        .end(is_whole && options.reduce.is_none() && !batch.leaves_stale_rows())
        .await?;
    invocation.warn(
        "the batch's rows were piped in, so no other row has run and its output is as it was. Pipe \
         them into its own command again to bring the output up to date; nothing is run twice",
    );
    Ok(code)
}

async fn obey_ctrl_c(
    invocation: &Invocation,
    stop: impl FnOnce(Error),
    cancel: impl FnOnce(),
) -> ! {
    let ctrl_c = CtrlC::claim();
    ctrl_c.pressed().await;
    let reason = format!("interrupted by {}", signal::name());
    stop(Error::new(Kind::Interrupted, reason));
    invocation.warn("letting the calls in flight finish; press Ctrl-C again to stop now");
    ctrl_c.pressed().await;
    cancel();
    // A third press ends the command, even while the output is being written.
    drop(ctrl_c);
    loop {
        std::future::pending::<()>().await;
    }
}
