//! `--reduce`: one more run of the batch, over the records of all its rows.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, RowStart};
use crate::data::error::{Error, Kind, Result};
use crate::script::Script;
use crate::store::batches::{Earlier, Place, REDUCE_KEY, RowKey};
use crate::system::signal::CtrlC;

/// Prints the script's value, or gives its error. Its calls are replayed as a row's are.
pub async fn run(attempt: &Attempt, script: &Script, records: Vec<Value>) -> Result<Result<()>> {
    let key = RowKey {
        current: REDUCE_KEY,
        former: None,
    };
    let earlier = match attempt.has_past() {
        true => attempt
            .host()
            .store
            .earlier_rows(attempt.job.id, vec![(key, None)])
            .await?
            .pop(),
        false => None,
    };
    if let Some(Earlier::Pruned) = earlier {
        let message = "--reduce has sent its writes, and has since been pruned from the journal";
        let hint = "--fresh runs every row and --reduce anew, and sends all writes again";
        return Ok(Err(Error::new(Kind::Halted, message).with_hint(hint)));
    }
    let cancel = CancellationToken::new();
    let row = RowStart {
        place: Place::default(),
        key: REDUCE_KEY,
        input: records.into(),
        attachments: Vec::new(),
        cells: None,
        again: earlier.and_then(|earlier| earlier.run()),
    };
    let mut start = attempt.start(row, cancel.clone()).await?;
    (start.steering.is_row, start.steering.outbox) = (false, None);
    let ctrl_c = CtrlC::claim();
    let mut run = std::pin::pin!(attempt.job.run(script, start));
    let outcome = tokio::select! {
        outcome = &mut run => outcome,
        () = ctrl_c.pressed() => {
            cancel.cancel();
            run.await
        }
    };
    Ok(outcome
        .value
        .and_then(|value| attempt.setting.terminal.value(&value)))
}
