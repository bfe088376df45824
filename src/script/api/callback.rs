//! A script's closure, on its way to a branch that runs on a fiber of its own.

use rhai::{Dynamic, FnPtr, GlobalRuntimeState, NativeCallContext, Position};

use super::{Call, Outcome};
use crate::script::task::Task;
use crate::script::values::nesting;

#[derive(Clone)]
pub struct Callback {
    function: FnPtr,
    /// The functions, imports and constants that the caller sees.
    global: GlobalRuntimeState,
    at: Position,
}

impl Callback {
    pub fn new(call: &Call, function: FnPtr) -> Self {
        Self {
            function,
            global: call.context.global_runtime_state().clone(),
            at: call.context.call_position(),
        }
    }

    /// Calls it with copies of its variables, and of an item with its index if there is one.
    pub fn run(mut self, task: &Task, caller: &str, mut item: Option<(Dynamic, usize)>) -> Outcome {
        let given = item.iter_mut().map(|(item, _)| item);
        nesting::unshare(self.function.iter_curry_mut().chain(given))?;
        let rhai = &*task.program.rhai;
        let context =
            NativeCallContext::new_with_all_fields(rhai, caller, None, &self.global, self.at);
        let result = match item {
            Some((item, index)) => {
                let index = [Dynamic::from_int(index as i64)];
                (self.function).call_raw_with_extra_args(
                    caller,
                    &context,
                    None,
                    [item],
                    index,
                    None,
                )
            }
            None => self.function.call_raw(&context, None, []),
        };
        task.branch.finish(result.is_ok() && task.fatal().is_none());
        match task.fatal() {
            Some(fatal) => Err(fatal.clone().into()),
            None => Ok(result?.flatten()),
        }
    }
}
