//! `test::run`: one run of a script or a closure, with stubs in place of the world.

use std::collections::HashMap;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rhai::{
    Dynamic, EvalAltResult, FnPtr, FuncRegistration, ImmutableString, Map, Module,
    NativeCallContext,
};
use serde_json::Value;
use tokio::sync::mpsc;

use super::options::{ClosureCall, Reader};
use crate::data::effect::excerpt;
use crate::data::error::{Error, Kind, Result};
use crate::host::Branch;
use crate::host::stubs::Files;
use crate::script::engine::Engine;
use crate::script::errors::{self, Failure};
use crate::script::loaded::{Finished, Inputs, Script};
use crate::script::task::{Task, with_task};
use crate::script::{files, thrown, values};

pub struct Runner {
    engine: Engine,
    scripts: Mutex<HashMap<PathBuf, Script>>,
    last_error: Mutex<Option<Error>>,
    /// Whether the test that is running looks at the `error` of its runs.
    pub reads_errors: AtomicBool,
}

enum Subject {
    Script(Script),
    Closure(FnPtr),
}

enum Event {
    Ended(Result<Finished>),
    Called(ClosureCall),
}

impl Runner {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            scripts: Mutex::default(),
            last_error: Mutex::default(),
            reads_errors: AtomicBool::new(false),
        }
    }

    pub fn take_last_error(&self) -> Option<Error> {
        self.last_error.lock().take()
    }

    /// The module `test`.
    pub fn module(self: &Arc<Self>) -> Module {
        let mut module = Module::new();
        let runner = Arc::clone(self);
        FuncRegistration::new("run").set_into_module(
            &mut module,
            move |context: NativeCallContext, subject: Dynamic, options: Dynamic| {
                runner.call(&context, &subject, &options)
            },
        );
        let runner = Arc::clone(self);
        FuncRegistration::new("run").set_into_module(
            &mut module,
            move |context: NativeCallContext, subject: Dynamic| {
                runner.call(&context, &subject, &Map::new().into())
            },
        );
        module.build_index();
        module
    }

    /// Whatever keeps the run from ending by itself fails the test, even inside a `try`.
    fn call(
        &self,
        context: &NativeCallContext,
        subject: &Dynamic,
        options: &Dynamic,
    ) -> Result<Dynamic, Box<EvalAltResult>> {
        with_task(|task| {
            let outcome = self.run(task, context, subject, options);
            outcome.map_err(|failure| match failure {
                Failure::Ours(error) => errors::abort(task, error, context.call_position()),
                Failure::Rhai(error) => error,
            })
        })
    }

    fn run(
        &self,
        task: &Task,
        context: &NativeCallContext,
        subject: &Dynamic,
        options: &Dynamic,
    ) -> Result<Dynamic, Failure> {
        self.take_last_error();
        let subject = self.subject(task, context, subject)?;
        let (sender, mut closure_calls) = mpsc::unbounded_channel();
        let options = values::as_map(options, "the options")?.clone();
        let (inputs, stubs) = Reader(sender).read(&options)?;
        let (stubs, earlier_state) = (Arc::new(stubs), inputs.state.clone());
        let branch = stubs.begin_within(&task.branch);
        let mut running = pin!(attempt(subject, task, context, branch, inputs));
        let mut may_fail = self.reads_errors.load(Ordering::Relaxed);
        let ending = loop {
            let next = async {
                Ok(tokio::select! {
                    biased;
                    ending = &mut running => Event::Ended(ending),
                    Some(call) = closure_calls.recv() => Event::Called(call),
                })
            };
            match task.wait(next)? {
                Event::Ended(ending) => break ending,
                Event::Called(call) => {
                    let outcome = call_closure(task, context, &call)?;
                    may_fail |= outcome.is_err();
                    drop(call.outcome.send(outcome));
                }
            }
        };
        let (value, state, error) = match ending {
            Ok(Finished { value, state }) => (value, state, None),
            Err(error) if error.stops_run() => return Err(error.into()),
            // Or a script that broke on its first line would pass every test of what it must not do.
            Err(mut error) if !may_fail => {
                let hint = "if the test expects this, have it check `run.error`";
                error.hint.get_or_insert_with(|| hint.into());
                return Err(error.into());
            }
            // A turn that fails leaves the state as it was.
            Err(error) => (Value::Null, earlier_state, Some(error)),
        };
        self.last_error.lock().clone_from(&error);
        let map_of = |value: Value| match value {
            Value::Null => Map::new().into(),
            value => values::from_json(&value),
        };
        let files = stubs.files.as_ref().map(Files::contents);
        Ok(values::map([
            ("value", values::from_json(&value)),
            (
                "error",
                error.map_or(Dynamic::UNIT, |it| thrown::to_map(&it).into()),
            ),
            ("state", map_of(state)),
            ("calls", values::array(&stubs.calls(), values::from_json)),
            ("files", map_of(files.unwrap_or_default())),
        ]))
    }

    fn subject(
        &self,
        task: &Task,
        context: &NativeCallContext,
        given: &Dynamic,
    ) -> Result<Subject> {
        if let Some(closure) = given.read_lock::<FnPtr>() {
            return Ok(Subject::Closure(closure.clone()));
        }
        let Some(name) = given.read_lock::<ImmutableString>() else {
            let wanted = "a script's path or a closure";
            return Err(values::mismatch("what `test::run` runs", wanted, given));
        };
        let path = files::beside(&task.program.unit_at(context.call_position()).path, &name);
        let mut scripts = self.scripts.lock();
        if !scripts.contains_key(&path) {
            let script = self
                .engine
                .load(&path)
                .map_err(|error| match path.exists() {
                    true => error,
                    false => error.with_hint("the path starts from the folder of the test's file"),
                });
            scripts.insert(path.clone(), script?);
        }
        Ok(Subject::Script(scripts[&path].clone()))
    }
}

async fn attempt(
    subject: Subject,
    test: &Task,
    context: &NativeCallContext<'_>,
    branch: Branch,
    inputs: Inputs,
) -> Result<Finished> {
    match subject {
        Subject::Script(script) => {
            let finished = script.run(branch, inputs).await?;
            script.validate_output(&finished.value)?;
            Ok(finished)
        }
        Subject::Closure(closure) => {
            let (global, at) = (
                context.global_runtime_state().clone(),
                context.call_position(),
            );
            let body = move |task: &Task| {
                let rhai = task.program.rhai();
                let context =
                    NativeCallContext::new_with_all_fields(rhai, "run", None, &global, at);
                let value = closure.call_raw(&context, None, []);
                let value = value.map_err(|error| errors::uncaught(task, &error));
                // An assertion in the closure is the test's own, and is no failure of the run.
                if let Some(fatal) = task.fatal() {
                    let mut halt = fatal.clone();
                    halt.kind = if halt.stops_run() {
                        halt.kind
                    } else {
                        Kind::Halted
                    };
                    return Err(halt);
                }
                values::to_json(&value?)
            };
            let task = Task::new(test.program.clone(), branch, inputs.vars);
            Ok(Finished {
                value: task.spawn(body)?.await?,
                state: inputs.state,
            })
        }
    }
}

/// What the closure throws on purpose goes to the script. Any other error is a mistake in the test.
fn call_closure(
    task: &Task,
    context: &NativeCallContext,
    call: &ClosureCall,
) -> Result<Result<Value>, Failure> {
    let argument = [values::from_json(&call.argument)];
    // A closure need not take the argument.
    let given = (call.closure).call_raw_with_extra_args("run", context, None, [], argument, None);
    let error = match given {
        Ok(value) => return Ok(Ok(values::to_json(&value)?)),
        Err(error) => error,
    };
    if let Some(thrown) = errors::thrown_on_purpose(task, &error) {
        return Ok(Err(thrown));
    }
    if let EvalAltResult::ErrorInFunctionCall(_, _, inner, _) = &*error
        && matches!(**inner, EvalAltResult::ErrorFunctionNotFound(..))
    {
        let given = excerpt(&call.argument.to_string(), 200);
        let mistake = Error::new(Kind::Script, "a stub's closure takes one parameter at most");
        return Err(mistake
            .with_hint(format!("this one is given {given}"))
            .into());
    }
    // The chain of calls is added once, where the test ends.
    let mut mistake = errors::uncaught(task, &error);
    mistake.calls.clear();
    task.abort(mistake);
    Err(error.into())
}
