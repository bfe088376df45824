//! The prompts that servers offer.

use crate::data::effect::Effect;
use crate::data::error::Result;
use crate::data::message::{JsonMap, Message};
use crate::data::tool::Prompt;
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform;

pub async fn list(branch: &Branch, server: Option<&str>) -> Result<Vec<Prompt>> {
    let operation = Operation::read(Effect::ListPrompts { server });
    perform(branch, operation, |_| branch.host().pool.prompts(server)).await
}

pub async fn get(
    branch: &Branch,
    server: Option<&str>,
    name: &str,
    arguments: JsonMap,
) -> Result<Vec<Message>> {
    let arguments = &arguments;
    let operation = Operation::read(Effect::GetPrompt {
        server,
        name,
        arguments,
    });
    let get = |_| branch.host().pool.get_prompt(server, name, arguments);
    perform(branch, operation, get).await
}
