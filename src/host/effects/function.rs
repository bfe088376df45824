//! Functions that an embedding program gives to scripts.

use std::sync::Arc;

use serde_json::Value;

use crate::data::effect::Effect;
use crate::data::error::Result;
use crate::host::branch::Branch;
use crate::host::operation::Operation;
use crate::host::perform::perform;

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub call: Arc<FunctionBody>,
}

pub type FunctionBody = dyn Fn(&[Value]) -> Result<Value> + Send + Sync;

pub async fn call(branch: &Branch, function: &Function, arguments: Vec<Value>) -> Result<Value> {
    let (name, arguments) = (&function.name, &arguments);
    let operation = Operation::read(Effect::Function { name, arguments });
    perform(branch, operation, |_| async { (function.call)(arguments) }).await
}
