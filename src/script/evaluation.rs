//! Runs a program's main file.

use rhai::{Dynamic, Scope};

use super::errors;
use super::task::Task;
use crate::data::error::Result;

pub fn evaluate(task: &Task, scope: &mut Scope) -> Result<Dynamic> {
    let program = &task.program;
    let result = (program.rhai()).eval_ast_with_scope(scope, program.main.runnable(program.rhai()));
    let error = match (result, task.fatal()) {
        (Ok(value), None) => return Ok(value),
        (Ok(_), Some(fatal)) => fatal.clone(),
        (Err(error), _) => errors::uncaught(task, &error),
    };
    Err(errors::missing::explain(task, scope, error))
}
