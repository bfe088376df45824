//! What `--deferred` and `--cheap` share: going through rows with no output, and waiting in between.

use std::rc::Rc;

use tokio::sync::mpsc;

use super::feed::Feed;
use super::flow::Flow;
use super::progress::Progress;
use super::summary::Summary;
use super::{Invocation, OpenBatch, Options, obey_ctrl_c};
use crate::data::error::{Error, Result};

/// Runs the rows once, and writes no output.
pub async fn pass(
    batch: &Rc<OpenBatch>,
    options: &Options,
    feed: Feed,
    mut progress: Progress<'_>,
) -> Result<Summary> {
    let (records, mut unwanted) = mpsc::channel(256);
    tokio::task::spawn_local(async move { while unwanted.recv().await.is_some() {} });
    let flow = Rc::new(Flow::new(batch.clone(), options, records, false));
    tokio::select! {
        flowed = flow.run(feed) => flowed?,
        never = progress.follow(&flow) => never,
        never = obey_ctrl_c(&batch.invocation, |reason| flow.stop(reason), || flow.cancel()) => never,
    }
    Ok(flow.close().0)
}

/// A first Ctrl-C lets `work` come to a safe place, and a second one drops it.
pub async fn unless_stopped<T>(
    invocation: &Invocation,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let dropped = tokio::sync::Notify::new();
    tokio::select! {
        done = Box::pin(work) => done,
        () = dropped.notified() => Err(Error::interrupted()),
        never = obey_ctrl_c(invocation, |reason| invocation.host.drain(reason), || dropped.notify_one()) => never,
    }
}

pub fn warn_of_stateful_servers(invocation: &Invocation) {
    let host = &invocation.host;
    let is_stateful = |name: &&str| host.pool.server(name).is_ok_and(|server| server.stateful);
    if let Some(server) = host.pool.names().into_iter().find(is_stateful) {
        invocation.warn(&format!(
            "the server `{server}` keeps state, which does not last from round to round: a row that calls it in two will halt"
        ));
    }
}
