//! Tools that run only on a person's word.

use std::pin::pin;

use super::Branch;
use super::attempt::Patience;
use super::perform::Step;
use crate::data::effect::describe;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::tool::Tool;
use crate::data::ui::{Question, yes_or_no};

impl Branch {
    pub(super) async fn approve(
        &self,
        step: &Step<'_>,
        tool: &Tool,
        arguments: &JsonMap,
    ) -> Result<()> {
        let host = &self.attempt.host;
        if host.settings.yes
            || !host
                .pool
                .server(&tool.server)?
                .requires_confirmation(&tool.own_name)
        {
            return Ok(());
        }
        // One "always" covers the calls that are already waiting their turn to ask.
        let _turn = self
            .wait(Patience::Idle, pin!(host.approving.lock()))
            .await?;
        let identity = (tool.server.clone(), tool.own_name.clone());
        if host.approved.lock().contains(&identity) {
            return Ok(());
        }
        self.may_start()?;
        let key = step.key.and(b"approval");
        let answer = self.put(key, Question::Approve { tool, arguments }).await?;
        if answer
            .as_deref()
            .is_some_and(|answer| answer.trim() == "always")
        {
            host.approved.lock().insert(identity);
            return Ok(());
        }
        match answer.as_deref().and_then(yes_or_no) {
            Some(true) => Ok(()),
            Some(false) => {
                let message = format!("the user refused to let {} run", tool.name);
                Err(Error::new(Kind::Refused, message))
            }
            None => {
                let call = describe(&step.request.value());
                let message =
                    format!("{call} requires confirmation, and nobody has said yes or no");
                let mut halt = self.halt(message, Some(key), |resume| {
                    format!(
                        "answer with `{resume} --answer yes` or `no`; --yes approves every call"
                    )
                });
                halt.hint.get_or_insert_with(|| "--yes approves it".into());
                Err(halt)
            }
        }
    }
}
