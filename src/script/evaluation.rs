//! Runs a program's main file.

use rhai::{Dynamic, EvalAltResult, Scope};

use super::errors;
use super::task::Task;
use crate::data::error::Result;

pub fn evaluate(task: &Task, scope: &mut Scope) -> Result<Dynamic> {
    let program = &task.program;
    let result = (program.rhai()).eval_ast_with_scope(scope, program.main.runnable(program.rhai()));
    outcome(task, scope, result)
}

/// Not inlined, since its frame would take stack for as long as the script runs.
#[inline(never)]
fn outcome(
    task: &Task,
    scope: &Scope,
    result: Result<Dynamic, Box<EvalAltResult>>,
) -> Result<Dynamic> {
    let error = match (result, task.fatal()) {
        (Ok(value), None) => return Ok(value),
        (Ok(_), Some(fatal)) => fatal.clone(),
        (Err(error), _) => errors::uncaught(task, &error),
    };
    Err(errors::missing::explain(task, scope, error))
}
