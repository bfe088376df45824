//! Asks before an effect that requires confirmation.

use std::pin::pin;

use super::attempt::Waiting;
use super::operation::Approval;
use super::step::Step;
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::yes_or_no;

pub(super) async fn obtain(step: &Step<'_>, approval: Approval<'_>) -> Result<()> {
    let (attempt, host) = (&step.branch.attempt, step.branch.host());
    if host.settings.yes {
        return Ok(());
    }
    // One "always" covers the calls that are already waiting their turn to ask.
    let _turn = attempt
        .wait(Waiting::Idle, pin!(host.approving.lock()))
        .await?;
    let scope = (approval.scope.0.to_owned(), approval.scope.1.to_owned());
    if host.approved.lock().contains(&scope) {
        return Ok(());
    }
    attempt.may_start()?;
    let key = step.key.and(b"approval");
    let answer = attempt.ask(key, approval.question).await?;
    if answer.as_deref().map(str::trim) == Some("always") {
        host.approved.lock().insert(scope);
        return Ok(());
    }
    match answer.as_deref().and_then(yes_or_no) {
        Some(true) => Ok(()),
        Some(false) => {
            let message = format!("the user refused to let {} run", approval.name);
            Err(Error::new(Kind::Refused, message))
        }
        None => {
            let call = step.describe();
            let message = format!("{call} requires confirmation, and nobody has said yes or no");
            let mut halt = attempt.halt(message, Some(key), |resume| {
                format!("answer with `{resume} --answer yes` or `no`; --yes approves every call")
            });
            halt.hint.get_or_insert_with(|| "--yes approves it".into());
            Err(halt)
        }
    }
}
