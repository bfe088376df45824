//! `--deferred`: a batch in rounds. In each, the rows run until they need the model, their requests are
//! submitted (`submit`), and the answers are waited for and put into the journal (`collect`). A batch
//! without the flag collects what is still out, so that it pays for nothing again.

mod collect;
mod queue;
mod submission;
mod submit;
mod watch;

use std::rc::Rc;
use std::sync::Arc;

use super::feed::Feed;
use super::open_batch::{OpenBatch, Pass};
use super::pass::{pass, unless_stopped, warn_of_stateful_servers};
use super::progress::Progress;
use super::summary::Summary;
use super::{Invocation, Options, cheap};
use crate::data::error::{Error, Kind, Result};
use crate::host::Outbox;
use crate::llm::BatchApi;
use crate::store::JobId;
use crate::table::read::Source;
use crate::terminal::describe_usage;
use submission::Submissions;

/// Refuses a provider that has no Batch API, before anything has run.
pub async fn check(invocation: &Invocation) -> Result<Arc<Outbox>> {
    let (host, outbox) = (&invocation.host, Outbox::default());
    let named = invocation.script.named_models();
    let default = host
        .default_model()
        .ok()
        .filter(|model| named.is_empty() || model.is_remote());
    let named = named.iter().map(|name| host.models.get(Some(name)));
    for model in default.map(Ok).into_iter().chain(named) {
        let model = model?;
        outbox
            .check(
                &BatchApi {
                    wire: model.wire,
                    model,
                },
                host,
            )
            .await?;
    }
    warn_of_stateful_servers(invocation);
    Ok(Arc::new(outbox))
}

/// What is left to say once the output has been written.
pub struct Rounds {
    /// Of the first pass, if there was one.
    first: Option<Summary>,
    submissions: Submissions,
    failure: Option<Error>,
}

impl Rounds {
    /// Runs rows until none waits for a provider or a route, or the batch is stopped. With neither
    /// `--deferred` nor `--cheap` it only waits.
    pub async fn run(
        batch: &Rc<OpenBatch>,
        options: &Options,
        source: &Source,
        feed: &Feed,
    ) -> Result<Self> {
        let mut rounds = Self {
            first: None,
            submissions: Submissions::load(batch).await?,
            failure: None,
        };
        if let Err(error) = rounds.go_round(batch, options, source, feed).await {
            let kind = if error.kind == Kind::Interrupted {
                error.kind
            } else {
                Kind::Halted
            };
            batch.host().drain(Error::new(kind, error.message.clone()));
            rounds.failure = Some(error).filter(|error| error.kind != Kind::Interrupted);
        }
        if batch.has_rounds() {
            let has_seen_every_row = rounds
                .first
                .as_ref()
                .is_some_and(|first| !first.cut_short && first.left == 0);
            batch.pass.set(Pass::Output { has_seen_every_row });
        }
        Ok(rounds)
    }

    async fn go_round(
        &mut self,
        batch: &Rc<OpenBatch>,
        options: &Options,
        source: &Source,
        feed: &Feed,
    ) -> Result<()> {
        let (invocation, submissions) = (&batch.invocation, &mut self.submissions);
        if !submissions.is_empty() {
            unless_stopped(invocation, submissions.take_up()).await?;
        }
        let Some(outbox) = &batch.outbox else {
            if submissions.are_out() {
                invocation.warn(&format!(
                    "waiting first, so that nothing is paid for twice: {}",
                    submissions.how_to_cancel()
                ));
                unless_stopped(invocation, submissions.wait()).await?;
            }
            return match invocation.cascade.as_ref().filter(|_| batch.has_rounds()) {
                Some(cascade) => {
                    cheap::go_round(batch, cascade, options, (source, feed), &mut self.first).await
                }
                None => Ok(()),
            };
        };
        while invocation.host.drained().is_none() {
            let progress = Progress::new(invocation, source.clone(), &options.common);
            let summary = pass(batch, options, feed.again(source).await?, progress).await?;
            self.first.get_or_insert(summary);
            batch.pass.set(Pass::Later);
            let may_go_on = unless_stopped(invocation, submissions.submit(outbox)).await?;
            if !may_go_on && !submissions.are_out() {
                break;
            }
            if unless_stopped(invocation, submissions.wait())
                .await?
                .was_cancelled
            {
                return Err(Error::new(
                    Kind::Halted,
                    "a batch was cancelled at the provider",
                ));
            }
        }
        Ok(())
    }

    /// The pass that wrote the output has run no row, so it has counted all that are done as reused.
    pub fn correct(&self, summary: &mut Summary) {
        if let Some(first) = &self.first {
            let done = summary.ran + summary.reused;
            summary.reused = first.reused.min(done);
            (summary.ran, summary.replayed_calls, summary.started) =
                (done - summary.reused, first.replayed_calls, first.started);
        }
    }

    /// Says what is still with a provider. Gives the exit code that this calls for.
    pub fn report(self) -> u8 {
        let code = self.submissions.report();
        self.failure.map_or(code, |error| {
            self.submissions.invocation.terminal.error(&error);
            error.exit_code()
        })
    }
}

/// `mcp-run cancel`
pub async fn cancel(batch: JobId, options: &Options, invocation: &Invocation) -> Result<u8> {
    let batch = OpenBatch::at(batch, invocation, options).await?;
    let mut submissions = Submissions::load(&batch).await?;
    let label = batch.label.clone();
    if submissions.is_empty() {
        invocation.notice(&format!("{label} has nothing with a provider"));
        return Ok(0);
    }
    let cancelled = async {
        submissions.cancel().await?;
        submissions.wait().await
    };
    unless_stopped(invocation, cancelled).await?;
    if let Some(reason) = invocation.host.drained() {
        submissions.report();
        return Err(reason);
    }
    invocation.notice(&format!(
        "what was done by then is in the journal ({}). `mcp-run resume {label}` submits the rest again, and the \
         batch's command without --deferred runs it live",
        describe_usage(invocation.host.spent())
    ));
    Ok(submissions.report())
}
