//! One attempt at an event.

use std::rc::Rc;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::sender;
use crate::data::digest::Digest;
use crate::data::error::{Error, Result};
use crate::data::ui::{Event, Ui};
use crate::host::{GivenAnswer, Steering};
use crate::run::{Job, Outcome, Start};
use crate::script::Script;
use crate::store::RunId;
use crate::store::batches::RowStamp;
use crate::store::batches::triggers::Claimed;

/// What `resume` says of one event's next attempt. It waits in the store, so it only gains fields.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Decision {
    pub answer: Option<GivenAnswer>,
    pub repeat_writes: bool,
    pub refresh: bool,
    pub fresh: bool,
}

pub struct Attempted {
    pub run: RunId,
    pub number: i64,
    pub tries: u32,
    pub is_tick: bool,
    pub outcome: Outcome,
    /// When its earliest long `sleep` is over.
    pub wakes_at: Option<i64>,
}

/// Shows all that the terminal does, and asks nothing there: a question halts, for the inbox.
pub struct Unattended(pub Arc<dyn Ui>);

impl Ui for Unattended {
    fn show(&self, event: Event<'_>) {
        self.0.show(event);
    }

    fn verbose(&self) -> bool {
        self.0.verbose()
    }
}

pub async fn attempt(
    job: Rc<Job>,
    script: Script,
    event: Claimed,
    cancel: CancellationToken,
) -> Attempted {
    let Claimed {
        run, number, tries, ..
    } = event;
    let (is_tick, alarm) = (event.inputs.state.is_some(), Arc::new(Mutex::new(None)));
    let steering = Steering {
        is_row: true,
        cancel,
        alarm: Some(Arc::clone(&alarm)),
        ui: Some(Arc::new(Unattended(Arc::clone(&job.host.ui)))),
        ..Steering::default()
    };
    let outcome = Outcome::catching_panic(async {
        match start(&job, event, steering).await {
            Ok(start) => job.run(&script, start).await,
            Err(error) => Outcome::without_calls(None, Err(error)),
        }
    });
    let outcome = outcome.await;
    let wakes_at = *alarm.lock();
    Attempted {
        run,
        number,
        tries,
        is_tick,
        outcome,
        wakes_at,
    }
}

async fn start(job: &Job, event: Claimed, steering: Steering) -> Result<Start> {
    let Claimed {
        run, mut inputs, ..
    } = event;
    if let Some(name) = &event.missing_secret {
        return Err(Error::secret_is_gone(name, "the event"));
    }
    if event.is_first_attempt {
        sender::add_data(&mut inputs.input);
    }
    let decision: Decision = serde_json::from_value(event.decision).unwrap_or_default();
    if decision.fresh {
        job.host.store.forget_effects(run).await?;
    }
    // A finished event never runs again, so no version of the script is told from another.
    let same = Digest::default();
    Ok(Start {
        input: inputs.input,
        attachments: inputs.attachments,
        state: inputs.state,
        again: Some(run),
        row: Some(RowStamp {
            key: same,
            content: same,
            version: same,
        }),
        steering: Steering {
            answer: decision.answer,
            repeat_writes: decision.repeat_writes,
            refresh: decision.refresh,
            ..steering
        },
        ..Start::default()
    })
}
