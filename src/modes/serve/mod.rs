//! One run for each MCP `tools/call`.

pub mod bundled;
mod catalog;
mod relay;
mod signature;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior};

pub use catalog::Catalog;

use crate::data::error::{Error, Kind, Result};
use crate::host::{Host, Steering};
use crate::mcp::serving::{Answer, Call, Request, Requests};
use crate::run::{Job, JobKind, Start};
use crate::script::Script;
use crate::terminal::Terminal;
use relay::Relay;

/// How soon a save is announced to a client that is asking nothing.
const LOOK_EVERY: Duration = Duration::from_millis(300);
/// Further calls wait their turn.
const CALLS_AT_ONCE: u32 = 1000;

pub struct Server {
    pub catalog: Catalog,
    pub host: Arc<Host>,
    pub terminal: Arc<Terminal>,
}

impl Server {
    /// Answers requests until no more can come, and every run has ended.
    pub async fn answer(mut self, mut requests: Requests) {
        let turns = Arc::new(Semaphore::new(CALLS_AT_ONCE as usize));
        let mut looks = tokio::time::interval_at(Instant::now() + LOOK_EVERY, LOOK_EVERY);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let request = tokio::select! {
                request = requests.next() => match request {
                    None => break,
                    request => request,
                },
                _ = looks.tick(), if self.catalog.may_change() => None,
            };
            // Looking before each request means that a save counts from the very next one.
            let changed = match &request {
                Some(Request::Call(call)) => self.catalog.refresh_tool(&call.name, &self.terminal),
                _ => self.catalog.refresh(&self.terminal),
            };
            if changed {
                requests.announce_change(self.catalog.offers());
            }
            match request {
                Some(Request::List(answer)) => drop(answer.send(self.catalog.offers())),
                Some(Request::Call(call)) => self.start(call, turns.clone()),
                None => {}
            }
        }
        drop(turns.acquire_many(CALLS_AT_ONCE).await);
    }

    fn start(&self, mut call: Call, turns: Arc<Semaphore>) {
        let script = match self.catalog.script(&call.name) {
            Ok(script) => script,
            Err(message) => return drop(call.answer.send(Answer::NoSuchTool(message))),
        };
        let (host, terminal) = (self.host.clone(), self.terminal.clone());
        tokio::task::spawn_local(async move {
            let value = match call.cancel.run_until_cancelled(turns.acquire()).await {
                Some(_turn) => run(&host, &script, &mut call).await,
                None => Err(Error::interrupted()),
            };
            // Bad input and cancellations are the caller's business, and are not logged.
            if let Err(error) = &value
                && !matches!(error.kind, Kind::Input | Kind::Interrupted)
            {
                terminal.error(error);
            }
            drop(call.answer.send(match value {
                Ok(value) if signature::output_schema(&script).is_some() => {
                    Answer::Structured(value)
                }
                ran => Answer::Ran(ran),
            }));
        });
    }
}

async fn run(host: &Arc<Host>, script: &Script, call: &mut Call) -> Result<Value> {
    let start = Start {
        input: signature::input(script, std::mem::take(&mut call.arguments))?,
        steering: Steering {
            cancel: call.cancel.clone(),
            ui: Some(Arc::new(Relay::new(host.ui.clone(), call))),
            ..Steering::default()
        },
        ..Start::default()
    };
    let job = Job::open(host, JobKind::Serve, None, script.path()).await?;
    let value = job.run(script, start).await.value?;
    script.validate_output(&value)?;
    Ok(value)
}
