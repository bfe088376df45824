//! One run a row.
//!
//! `preflight` finds the stored batch (`identity`) and says what would be repeated (`repeats`) or
//! reused (`configuration`). Then a thread reads rows and makes inputs of them (`feed`, `shape`). The
//! runtime runs them (`flow`), or takes their values from an earlier attempt (`attempt`). Another
//! thread puts the results back in order and writes them (`output`). Under `--deferred`, the rows are
//! gone through several times (`deferred`).

mod attempt;
mod configuration;
mod deferred;
mod export;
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
mod results;
mod setting;
mod shape;
mod tally;

use std::rc::Rc;
use std::sync::Arc;

use attempt::{Attempt, Link, RowStart};
pub use configuration::Configuration;
use deferred::Rounds;
pub use export::{GUESSED_NUMBERS, export};
use flow::Flow;
#[cfg(feature = "temporal")]
pub use flow::too_many_errors;
pub use identity::{canonical, is_same_file};
pub use options::{Common, DEFAULT_QUEUE, Options, Writing};
use output::Output;
pub use output::Record;
use preflight::Ready;
pub use preflight::{check_input, copy, rows_were_piped};
use progress::Progress;
#[cfg(not(feature = "temporal"))]
pub use remote::built_without_temporal;
pub use setting::{Decision, Resume, Setting, Variant, rows};
use tally::Tally;

use crate::data::effect::json_of;
use crate::data::error::{Error, Kind, Result};
use crate::host::Outbox;
use crate::store::JobId;
use crate::store::batches::{Place, REDUCE_KEY};
use crate::system::signal::{self, CtrlC};

/// What has come of one start of a batch.
struct Ended {
    attempt: Rc<Attempt>,
    tally: Tally,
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
pub async fn run(options: Options, setting: Setting) -> Result<u8> {
    if let Some(resume) = setting.resume.as_ref().filter(|resume| resume.cancels) {
        return deferred::cancel(resume.batch, &options, &setting).await;
    }
    let outbox = match options.deferred && !setting.host.settings.estimates {
        true => Some(deferred::check(&setting).await?),
        false => None,
    };
    let link = match &options.temporal {
        Some(address) => Some(remote::connect(address, &options, &setting).await?),
        None => None,
    };
    let piped = options.common.is_piped();
    let ready = match (
        preflight::prepare(&options, &setting).await,
        &setting.resume,
    ) {
        (Err(error), Some(resume)) if piped && matches!(error.kind, Kind::Usage | Kind::Input) => {
            if options.deferred {
                return Err(preflight::rows_were_piped());
            }
            return resume_without_input(resume, link, &options, &setting).await;
        }
        (ready, _) => ready?,
    };
    let Ended {
        attempt,
        tally,
        records,
        stopped,
        is_whole,
        rounds,
    } = run_rows(ready, link, outbox, &options, &setting).await?;
    if let Some(estimate) = &setting.host.estimate {
        let mut estimate = estimate.lock();
        estimate.rows = tally.rows();
        estimate.may_defer = setting
            .host
            .default_model()
            .is_ok_and(|model| model.may_have_batch_api());
        return stopped.map_or(Ok(0), Err);
    }
    let reduced = match &setting.reduce {
        Some(script) if is_whole && tally.lost == 0 => {
            reduce::run(&attempt, script, records.iter().map(json_of).collect()).await?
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
    let code = match (tally.exit_code(stopped.as_ref()), rounds.report()) {
        (0, code) | (3, code @ 1..) | (code, _) => code,
    };
    check_rows_exist(&options.common, &tally, &setting)?;
    match reduced {
        Err(halt) if halt.is_planned_write() && setting.host.settings.plan.is_some() => Ok(3),
        reduced => reduced.map(|()| code),
    }
}

/// Runs one of an eval's batches. It is kept from pruning until the eval lets it go.
pub async fn collect(common: Common, setting: Setting) -> Result<Collected> {
    let mut options = Options {
        common,
        ..Options::default()
    };
    options.writing.details = true;
    let ready = preflight::prepare(&options, &setting).await?;
    let Ended {
        attempt,
        tally,
        records,
        stopped,
        ..
    } = run_rows(ready, None, None, &options, &setting).await?;
    attempt.end(false).await?;
    tally.report_problems(
        &attempt.setting,
        stopped.as_ref(),
        &attempt.batch().label(),
        false,
    );
    check_rows_exist(&options.common, &tally, &setting)?;
    // A key that is refused may have failed every row, and says nothing of the variant.
    let is_unfinished = tally.unfinished()
        || tally.halted + tally.lost > 0
        || tally.interrupted
        || (stopped.is_some() && tally.failed > 0);
    Ok(Collected {
        batch: attempt.job.id,
        records,
        unfinished: is_unfinished.then(|| match tally.exit_code(stopped.as_ref()) {
            1 if stopped.is_none() => 3,
            code => code,
        }),
    })
}

async fn run_rows(
    ready: Ready,
    link: Option<Link>,
    outbox: Option<Arc<Outbox>>,
    options: &Options,
    setting: &Setting,
) -> Result<Ended> {
    let Ready {
        source,
        target,
        output_hash,
        feed,
        mut attempt,
        mut repeats,
    } = ready;
    let estimates = setting.host.settings.estimates;
    let target = if estimates || setting.variant.is_some() {
        target.discarding()
    } else {
        target
    };
    let (records, output) = match Output::start(
        &target,
        &feed.layout,
        &options.writing.columns,
        &setting.terminal,
    ) {
        Ok(started) => started,
        Err(error) => return attempt.abandon().await.and(Err(error)),
    };
    let key_column = repeats.as_ref().and_then(|repeats| repeats.key_column());
    attempt.begin(link, options, key_column).await?;
    attempt.outbox = outbox;
    let attempt = Rc::new(attempt);
    // Only now that this batch is held, so that it is not the one to go.
    setting.host.store.prune_if_due();
    if let Some(interval) = options.common.rate.filter(|_| !estimates) {
        setting.host.set_pace(interval);
    }

    let rounds = Box::pin(Rounds::run(&attempt, options, &source, &feed)).await?;

    // A file is replaced whole, so after an early stop it must still get the rows done earlier.
    let lists_every_row = target.is_replaced() && !source.is_stream() || attempt.outbox.is_some();
    let flow = Rc::new(Flow::new(
        attempt.clone(),
        options,
        records,
        lists_every_row,
    ));
    let unchecked = repeats.as_mut().filter(|_| source.is_stream());
    let mut progress = Progress::new(setting, source, &options.common);
    let flowed = tokio::select! {
        flowed = flow.run(feed, unchecked) => flowed,
        never = progress.follow(&flow) => never,
        never = attempt.follow() => never,
        never = obey_ctrl_c(setting, |reason| flow.stop(reason), || flow.cancel()) => never,
    };
    drop(progress);
    attempt.close().await;
    let stopped = flow.stop_reason();
    let (mut tally, records) = flow.close();
    rounds.correct(&mut tally);

    // A failed output is the cause of whatever else went wrong.
    let draft = output.finish().await?;
    flowed?;
    if let Some(draft) = draft {
        attempt.publish(draft, output_hash, tally.lost).await?;
    }
    let cut_by_limit = options.common.limit == Some(tally.last_row);
    if setting.journaled && !tally.cut_short && !cut_by_limit {
        setting
            .host
            .store
            .unlist_rows_after(attempt.job.id, tally.last_row)
            .await?;
    }
    let took_every_row = !cut_by_limit && !tally.passed_over_undone;
    if let Some(repeats) = repeats.filter(|_| !tally.unfinished() && took_every_row) {
        attempt.batch.borrow_mut().state.reported_missing = repeats.reported_missing;
        attempt.save().await?;
    }
    Ok(Ended {
        attempt,
        is_whole: tally.all_done() && took_every_row,
        tally,
        records,
        stopped,
        rounds,
    })
}

/// Says so if `--rows` reaches past the input's end.
fn check_rows_exist(common: &Common, tally: &Tally, setting: &Setting) -> Result<()> {
    let ends = common
        .rows
        .iter()
        .flat_map(|range| [*range.start(), *range.end()]);
    let last = ends.filter(|row| *row < u64::MAX).max();
    let Some(row) = last.filter(|row| *row > tally.last_row && !tally.cut_short) else {
        return Ok(());
    };
    let message = format!(
        "--rows names row {row}, and the input has {}",
        rows(tally.last_row)
    );
    if tally.rows() == 0 {
        return Err(Error::new(Kind::Usage, message));
    }
    setting.warn(&message);
    Ok(())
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
            place: Place::default(),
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

async fn obey_ctrl_c(setting: &Setting, stop: impl FnOnce(Error), cancel: impl FnOnce()) -> ! {
    let ctrl_c = CtrlC::claim();
    ctrl_c.pressed().await;
    let reason = format!("interrupted by {}", signal::name());
    stop(Error::new(Kind::Interrupted, reason));
    setting.warn("letting the calls in flight finish; press Ctrl-C again to stop now");
    ctrl_c.pressed().await;
    cancel();
    // A third press ends the command, even while the output is being written.
    drop(ctrl_c);
    loop {
        std::future::pending::<()>().await;
    }
}
