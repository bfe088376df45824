//! Code that a model wrote runs on an engine of its own, which has nothing but `mcp.call`.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rhai::{Dynamic, Scope};
use serde_json::Value;

use super::mcp::{Mcp, Target};
use super::{Call, Outcome, Topic, tool_maps};
use crate::data::error::{Error, Kind, Result};
use crate::data::tool::Tool;
use crate::host::effects;
use crate::script::program::Program;
use crate::script::sandbox::Sandbox;
use crate::script::task::Task;
use crate::script::values;
use crate::script::{evaluation, hints, limits};

pub const OPTIONS: &[&str] = &["tools"];

const SHOWN_ARGUMENT_CHARS: usize = 200;

pub const TOPIC: Topic = Topic {
    name: "Code mode",
    global: None,
    functions: functions! {
        /// Runs Rhai that a model wrote, and gives its value; if it has none, what it printed.
        ///
        /// The option `tools` lists the tools, or their names, that the code may call with `mcp.call`.
        /// Those calls are approved and journaled like any other. The code has no model, imports,
        /// files, clock, `state` or `vars`, and runs within [limits](limits.md#scripts).
        ///
        /// A failure can be caught. Its `message` has what a model needs to fix its code, and lists the
        /// writes that it had made.
        ///
        /// ```rhai
        /// let code = `mcp.call("get-sum", #{ a: 2, b: 3 }).text`;
        /// sandbox(code, #{ tools: ["get-sum"] })
        /// ```
        "sandbox(code: string, options?: map) -> any" => sandbox,
    },
};

/// What the code has in place of `mcp`.
pub const INSIDE: Topic = Topic {
    name: "mcp",
    global: Some(|| Dynamic::from(Mcp)),
    functions: functions! {
        /// The tools that it was given.
        "mcp.list_tools() -> [tool]" => list_tools,
        /// Calls one of them.
        "mcp.call(tool: string, arguments?: map) -> result"
        | "mcp.call(server: string, tool: string, arguments?: map) -> result" => call_tool,
    },
};

/// Rhai's own `sleep` would block the thread, and its `timestamp` would differ in a replay.
pub fn withhold_the_clock(rhai: &mut rhai::Engine) {
    let (int, float) = ([TypeId::of::<i64>()], [TypeId::of::<f64>()]);
    for (name, types) in [("sleep", &int[..]), ("sleep", &float), ("timestamp", &[])] {
        super::register_one(rhai, name, types, false, |_| {
            Err(Error::new(Kind::Script, "sandboxed code has no clock").into())
        });
    }
}

fn sandbox_of(task: &Task) -> &Sandbox {
    let sandbox = task.sandbox.as_ref();
    sandbox.expect("only sandboxed code runs on this engine")
}

fn sandbox(call: &mut Call) -> Outcome {
    let (task, code) = (call.task, call.text(0));
    let sandbox = Sandbox {
        tools: match call.options(1, OPTIONS)?.get("tools") {
            Some(named) => allowed_tools(task, named)?,
            None => Vec::new(),
        },
        calls: Cell::new(0),
        writes: RefCell::default(),
        printed: RefCell::default(),
    };
    let value = compile(task, &code)
        .and_then(|program| task.wait(task.sandboxed(program, sandbox).spawn(evaluate)?))
        .map_err(for_the_model)?;
    Ok(values::from_json(&value))
}

fn allowed_tools(task: &Task, named: &Dynamic) -> Result<Vec<Arc<Tool>>> {
    let named = values::as_array(named, "`tools`")?;
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let offered = task.wait(effects::tools::list(&task.branch, None))?;
    let allow = |tool: &Dynamic| {
        let name = match tool.read_lock() {
            Some(fields) => values::string_field(&fields, "name")?.unwrap_or_default(),
            None => values::as_string(tool, "a tool's name")?,
        };
        task.branch.require_tool_stub(&name)?;
        find(&offered, None, &name, "that a server offers")
    };
    named.iter().map(allow).collect()
}

fn find(tools: &[Arc<Tool>], server: Option<&str>, name: &str, which: &str) -> Result<Arc<Tool>> {
    let is_meant = |tool: &&Arc<Tool>| {
        (tool.name == name || tool.own_name == name) && server.is_none_or(|s| tool.server == s)
    };
    let meant: Vec<_> = tools.iter().filter(is_meant).collect();
    let exact = meant.iter().find(|tool| tool.name == name);
    let (message, hint) = match (exact, meant.as_slice()) {
        (Some(tool), _) | (None, [tool]) => return Ok(Arc::clone(tool)),
        (None, []) => {
            let names = tools.iter().map(|tool| tool.name.as_str());
            let message = format!("`{name}` is not among the tools {which}");
            (message, hints::did_you_mean(name, names))
        }
        (None, several) => {
            let names: Vec<_> = several.iter().map(|tool| tool.name.as_str()).collect();
            let message = format!("several servers have a tool `{name}`");
            (message, Some(format!("choose one of {}", names.join(", "))))
        }
    };
    let mut error = Error::new(Kind::UnknownTool, message);
    error.hint = hint;
    Err(error)
}

fn compile(task: &Task, code: &str) -> Result<Arc<Program>> {
    if code.len() > limits::SANDBOX_CODE {
        let message = format!("the code is over {} KiB", limits::SANDBOX_CODE / 1024);
        return Err(Error::new(Kind::Limit, message));
    }
    (task.program.language.load_sandboxed)(code).map(Arc::new)
}

fn evaluate(task: &Task) -> Result<Value> {
    let value = evaluation::evaluate(task, &mut Scope::new()).and_then(|it| values::to_json(&it));
    let value = value.map_err(|mut error| {
        let writes = sandbox_of(task).writes.borrow();
        if !writes.is_empty() && !error.stops_run() {
            error.message += "\nthe code had made these calls, so do not make them again:\n";
            error.message += &writes.join("\n");
        }
        error
    })?;
    let printed = sandbox_of(task).printed.borrow();
    if value.is_null() && !printed.is_empty() {
        return Ok(printed.join("\n").into());
    }
    Ok(value)
}

/// Moves the place and the hint into the message. The error's own place is the call of `sandbox`.
fn for_the_model(mut error: Error) -> Error {
    let location = error.location.take();
    if error.stops_run() {
        return error;
    }
    if let Some(place) = location {
        let (line, source) = (place.line, place.source.trim());
        error.message = format!("{}\nline {line} of the code: {source}", error.message);
    }
    if let Some(hint) = error.hint.take() {
        error.message = format!("{}\nhint: {hint}", error.message);
    }
    // It is the run that fails, and not the script that is wrong.
    if error.kind == Kind::Syntax {
        error.kind = Kind::Script;
    }
    error
}

fn list_tools(call: &mut Call) -> Outcome {
    Ok(tool_maps::from_tools(&sandbox_of(call.task).tools))
}

fn call_tool(call: &mut Call) -> Outcome {
    let (task, sandbox) = (call.task, sandbox_of(call.task));
    let Target { server, name, next } = Target::of(call);
    let which = "that this code may call";
    let tool = find(&sandbox.tools, server.as_deref(), &name, which)?;
    if sandbox.calls.replace(sandbox.calls.get() + 1) >= limits::SANDBOX_CALLS {
        let message = format!("the code makes more than {} calls", limits::SANDBOX_CALLS);
        let error = Error::new(Kind::Limit, message);
        task.abort(error.clone());
        return Err(error.into());
    }
    let (arguments, options) = (call.fields(next)?, Default::default());
    let is_write = tool.annotations.get("readOnlyHint") != Some(&Value::Bool(true));
    let write = is_write.then(|| {
        format!(
            "- {} {:.SHOWN_ARGUMENT_CHARS$}",
            tool.name,
            Value::from(arguments.clone()).to_string()
        )
    });
    let effect = effects::tools::call(&task.branch, None, &tool.name, arguments, &options);
    let result = task.wait(effect)?;
    sandbox.writes.borrow_mut().extend(write);
    Ok(tool_maps::from_result(task, &result, true)?)
}
