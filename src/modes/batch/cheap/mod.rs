//! `--cheap`: a batch in rounds. In each, the rows run until they come to a new decision, `round` chooses
//! who makes each of those, and the rows go on.
//!
//! A round's decisions are all known before its sample is drawn, so its bound (`audit`) holds however
//! many a row has and whatever they ask. Each round keeps the promise by itself, and so the batch does.

mod audit;
mod classifier;
mod ledger;
mod round;
mod waiting_rows;

use std::collections::HashSet;
use std::rc::Rc;

use indicatif::HumanCount;

use super::feed::Feed;
use super::open_batch::{OpenBatch, Pass};
use super::pass::{pass, unless_stopped, warn_of_stateful_servers};
use super::progress::Progress;
use super::summary::Summary;
use super::{Common, Options, rows};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::host::{Cascade, Host, Route};
use crate::script::Script;
use crate::table::read::Source;
use audit::Audit;
use ledger::Ledger;
pub use ledger::report;
use round::Round;
use waiting_rows::WaitingRows;

const USUAL_AGREE: f64 = 0.95;
/// A row's decisions after this many in a row are its own model's, since each round runs it again.
const MOST_ROUNDS: usize = 8;

/// What the flags ask for, unless it can save nothing.
pub fn cascade(options: &Options, script: &Script, host: &Host) -> Result<Option<Cascade>> {
    let Some(name) = &options.cheap else {
        return Ok(None);
    };
    if !script.decides() {
        let message = format!(
            "--cheap takes over calls of `llm.decide`, and {} has none",
            script.path().display()
        );
        let hint = "where the model picks from a list, write `llm.decide(text, choices).choice`";
        return Err(Error::new(Kind::Usage, message).with_hint(hint));
    }
    let cascade = Cascade::new(host, name, options.agree.unwrap_or(USUAL_AGREE))?;
    let own = host.default_model().ok().map(|model| model.fingerprint());
    if own == Some(cascade.model.fingerprint()) && script.named_models().is_empty() {
        let message = format!("--cheap {name} is the script's own model");
        let hint = "name a cheaper one, or give `--cheap learned`";
        return Err(Error::new(Kind::Usage, message).with_hint(hint));
    }
    Ok(Some(cascade))
}

/// Fails if the input has too few rows for the bound, unless cheap decisions may have been made already.
pub async fn check_size(
    batch: &OpenBatch,
    cascade: &Cascade,
    common: &Common,
    mut feed: Feed,
) -> Result<()> {
    if batch.has_past() && Ledger::load(batch)?.rounds_under(cascade) > 0 {
        return Ok(());
    }
    let fewest = audit::fewest_decisions(cascade.agree, round::risk(cascade, 1)) as u64;
    let mut count = 0;
    while count < fewest {
        let chunk = feed.next_chunk().await?;
        if chunk.is_empty() {
            let message = format!(
                "{} too few for --cheap {} at --agree {}, which needs {}: its sample would be most of them",
                rows(count) + if count == 1 { " is" } else { " are" },
                cascade.name,
                cascade.agree,
                HumanCount(fewest),
            );
            let hint = match common.limit.is_some() {
                true => {
                    "try the script without --cheap; a later start with it pays for none of those answers again"
                }
                false => "leave out --cheap, or give a lower --agree",
            };
            return Err(Error::new(Kind::Usage, message).with_hint(hint));
        }
        count += chunk.len() as u64;
    }
    Ok(())
}

/// Runs rows until none waits for a route, or the batch is stopped. Sets `first` to the first pass's summary.
pub async fn go_round(
    batch: &Rc<OpenBatch>,
    cascade: &Cascade,
    options: &Options,
    (source, feed): (&Source, &Feed),
    first: &mut Option<Summary>,
) -> Result<()> {
    let invocation = &batch.invocation;
    warn_of_stateful_servers(invocation);
    let mut ledger = match invocation.fresh {
        true => Ledger::new(),
        false => Ledger::load(batch)?,
    };
    ledger.save(batch).await?;
    {
        let mut board = cascade.board.lock();
        (board.is_open, board.routes) = (true, std::mem::take(&mut ledger.routes));
    }
    let rounds = async {
        let progress = Progress::new(invocation, source.clone(), &options.common);
        *first = Some(pass(batch, options, feed.again(source).await?, progress).await?);
        batch.pass.set(Pass::Later);
        let keys = undecided_rows(cascade);
        if keys.is_empty() || invocation.host.drained().is_some() {
            return Ok(());
        }
        let rows = WaitingRows::keep(batch, options, feed.again(source).await?, keys);
        let rows = unless_stopped(invocation, rows).await?;
        for number in 1..=MOST_ROUNDS {
            let keys = undecided_rows(cascade);
            if keys.is_empty() {
                break;
            }
            choose_routes(batch, cascade, &rows, &mut ledger).await?;
            cascade.board.lock().is_open = number < MOST_ROUNDS;
            rows.run(keys).await?;
        }
        Ok::<_, Error>(())
    };
    let ended = rounds.await;
    {
        let mut board = cascade.board.lock();
        (board.is_open, ledger.routes) = (false, std::mem::take(&mut board.routes));
    }
    ledger.save(batch).await?;
    // The summary says why the batch was stopped.
    ended.or_else(|error| if error.is_drain() { Ok(()) } else { Err(error) })
}

fn undecided_rows(cascade: &Cascade) -> HashSet<Digest> {
    let board = cascade.board.lock();
    board.undecided.values().map(|it| it.row).collect()
}

/// Gives every decision that waits its route, and stores those before any row acts on one.
async fn choose_routes(
    batch: &OpenBatch,
    cascade: &Cascade,
    rows: &WaitingRows<'_>,
    ledger: &mut Ledger,
) -> Result<()> {
    let decisions = cascade.board.lock().begin_round();
    let number = ledger.rounds_under(cascade) + 1;
    let routes = match Audit::plan(decisions.len(), cascade.agree, round::risk(cascade, number)) {
        None => Vec::from_iter(decisions.iter().map(|(id, _)| (*id, Route::default()))),
        Some(audit) => {
            batch.invocation.notice(&format!(
                "--cheap: the script's model answers a random {} of {} decisions, which sets the cut-off",
                HumanCount(audit.sample as u64),
                HumanCount(decisions.len() as u64),
            ));
            let seed = ledger.seed.and(&(number as u64).to_le_bytes());
            let round = Round::new(cascade, rows, decisions, seed, audit.sample);
            let (routes, settled) = round.settle(&audit, ledger.rounds.len()).await?;
            ledger.rounds.push(settled);
            routes
        }
    };
    ledger.routes = cascade.end_round(routes);
    ledger.save(batch).await
}
