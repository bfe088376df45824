//! The resources that servers offer.

use crate::data::effect::Effect;
use crate::data::error::Result;
use crate::data::tool::{Resource, ToolResult};
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform;

pub async fn list(branch: &Branch, server: Option<&str>) -> Result<Vec<Resource>> {
    let operation = Operation::read(Effect::ListResources { server });
    perform(branch, operation, |_| branch.host().pool.resources(server)).await
}

pub async fn read(branch: &Branch, server: Option<&str>, uri: &str) -> Result<ToolResult> {
    let operation = Operation::read(Effect::ReadResource { server, uri });
    let read = |_| branch.host().pool.read_resource(server, uri);
    perform(branch, operation, read).await
}
