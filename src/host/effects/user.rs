//! Questions for a person.

use crate::data::digest::Digest;
use crate::data::effect::Effect;
use crate::data::error::{Error, Result};
use crate::data::ui::{Question, yes_or_no};
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform;
use crate::host::send::Try;

pub async fn ask(branch: &Branch, question: &str) -> Result<String> {
    let ask = |Try { key, .. }| async move {
        let answer = branch.attempt.ask(key, Question::Text(question)).await?;
        answer.ok_or_else(|| unanswered(branch, key, question, "TEXT"))
    };
    perform(branch, Operation::new(Effect::Ask { question }), ask).await
}

pub async fn confirm(branch: &Branch, question: &str) -> Result<bool> {
    let ask = |Try { key, .. }| async move {
        let answer = branch.attempt.ask(key, Question::Confirm(question)).await?;
        let answer = answer.as_deref().and_then(yes_or_no);
        answer.ok_or_else(|| unanswered(branch, key, question, "yes` or `no"))
    };
    perform(branch, Operation::new(Effect::Confirm { question }), ask).await
}

fn unanswered(branch: &Branch, key: Digest, question: &str, answer: &str) -> Error {
    let message = format!("a question is waiting for an answer: {question}");
    branch.attempt.halt(message, Some(key), |resume| {
        format!("answer it with `{resume} --answer {answer}`")
    })
}
