use rhai::{Dynamic, ImmutableString};

use super::{Call, Outcome, Topic, tool_call, tool_maps};
use crate::host::effects::tools::CallOptions;
use crate::host::{Branch, effects};
use crate::script::values::{self, messages};

#[derive(Clone)]
pub struct Mcp;

const DEFAULT_SEARCH_COUNT: usize = 5;

pub const TOPIC: Topic = Topic {
    name: "mcp",
    global: Some(|| Dynamic::from(Mcp)),
    functions: functions! {
        /// The tools of every server, or of one. A server starts when it is first needed.
        ///
        /// ```rhai
        /// let reads = mcp.list_tools().filter(|tool| tool.annotations.readOnlyHint == true);
        /// reads.map(|tool| tool.name)
        /// ```
        "mcp.list_tools(server?: string) -> [tool]" => list_tools,
        /// Calls a tool. If the tool reports an error, this throws one of the kind `tool`. A name that
        /// several servers have needs the server too. It takes [the options of a write](reach.md#writes).
        ///
        /// ```rhai
        /// mcp.call("get-sum", #{ a: 2, b: 3 }).text
        /// ```
        "mcp.call(tool: string, arguments?: map, options?: map) -> result"
        | "mcp.call(server: string, tool: string, arguments?: map, options?: map) -> result" => call_tool,
        /// Runs a model's calls, and gives a tool message for each, in order. Reads run side by side and
        /// writes in turn. An unknown tool, bad arguments, a refusal and a tool's error do not throw:
        /// they become messages, so that the model can try again.
        "mcp.dispatch(tool_calls: array | map) -> [message]" => dispatch,
        /// The writes of this chat's turns that failed or were cancelled since its last good one. Such a
        /// turn leaves no `state`, so tell the model of them, or it may make them again.
        "mcp.failed_turn_writes() -> [write]" => failed_turn_writes,
        /// The tools that best match a query, best first; five, unless `count` says otherwise.
        "mcp.search_tools(query: string, count?: int) -> [tool]" => search_tools,
        /// By each server's name, what its greeting says of how to use it. A server that says nothing is
        /// left out.
        ///
        /// ```rhai
        /// llm.chat(input, #{ system: mcp.instructions().values().join("\n\n") }).content
        /// ```
        "mcp.instructions() -> map" => instructions,
        /// Resources, and templates for the URIs of more.
        "mcp.list_resources(server?: string) -> [resource]" => list_resources,
        /// A resource's contents.
        ///
        /// ```rhai
        /// let first = mcp.list_resources().find(|resource| !resource.template);
        /// mcp.read_resource(first.uri).text
        /// ```
        "mcp.read_resource(uri: string) -> result"
        | "mcp.read_resource(server: string, uri: string) -> result" => read_resource,
        /// The prompts that servers offer.
        "mcp.list_prompts(server?: string) -> [server_prompt]" => list_prompts,
        /// A server's prompt, as messages that are ready to append. An argument that is not a string is
        /// sent as JSON text.
        ///
        /// ```rhai
        /// llm.chat(mcp.get_prompt("args-prompt", #{ city: "Oslo" })).content
        /// ```
        "mcp.get_prompt(name: string, arguments?: map) -> [message]"
        | "mcp.get_prompt(server: string, name: string, arguments?: map) -> [message]" => get_prompt,
    },
};

/// What a call names, after the server that it may name first.
pub struct Target {
    pub server: Option<ImmutableString>,
    pub name: ImmutableString,
    /// The index of the argument that follows.
    pub next: usize,
}

impl Target {
    pub fn of(call: &Call) -> Self {
        let (server, name, next) = match call.optional_text(1) {
            Some(name) => (Some(call.text(0)), name, 2),
            None => (None, call.text(0), 1),
        };
        Self { server, name, next }
    }
}

fn list_tools(call: &mut Call) -> Outcome {
    let server = call.optional_text(0);
    let effect = effects::tools::list(&call.task.branch, server.as_deref());
    let tools = call.task.wait(effect)?;
    let at = call.context.call_position();
    // Maps would be copied and compared at each `llm.chat`, which is all that gets this list.
    Ok(match call.task.program.unit_at(at).uses.only_offers(at) {
        true => Dynamic::from(tools),
        false => tool_maps::from_listing(&tools),
    })
}

fn call_tool(call: &mut Call) -> Outcome {
    let Target { server, name, next } = Target::of(call);
    let (arguments, options) = (
        call.fields(next)?,
        call.options(next + 1, tool_call::WRITE_OPTIONS)?,
    );
    let send = async |branch: &Branch, _, options: &CallOptions| {
        effects::tools::call(branch, server.as_deref(), &name, arguments, options).await
    };
    tool_call::perform(call, options, send, |result| call.result(result))
}

fn instructions(call: &mut Call) -> Outcome {
    let effect = effects::tools::instructions(&call.task.branch);
    Ok(values::from_fields(&call.task.wait(effect)?))
}

fn dispatch(call: &mut Call) -> Outcome {
    let calls = messages::to_calls(call.arguments[0])?;
    let answers = call
        .task
        .wait(effects::dispatch::run(&call.task.branch, calls))?;
    Ok(values::array(&answers, messages::from_message))
}

fn failed_turn_writes(call: &mut Call) -> Outcome {
    let writes = effects::tools::failed_turn_writes(&call.task.branch);
    Ok(values::array(writes, values::from_json))
}

fn search_tools(call: &mut Call) -> Outcome {
    let query = call.text(0);
    let count = call.value(1).map(|n| values::as_count(n, "`count`"));
    let count = count.unwrap_or(Ok(DEFAULT_SEARCH_COUNT))?;
    let effect = effects::tools::search(&call.task.branch, &query, count);
    Ok(tool_maps::from_tools(&call.task.wait(effect)?))
}

fn list_resources(call: &mut Call) -> Outcome {
    let server = call.optional_text(0);
    let effect = effects::resources::list(&call.task.branch, server.as_deref());
    Ok(values::from_plain(&call.task.wait(effect)?))
}

fn read_resource(call: &mut Call) -> Outcome {
    let Target { server, name, .. } = Target::of(call);
    let effect = effects::resources::read(&call.task.branch, server.as_deref(), &name);
    call.result(&call.task.wait(effect)?)
}

fn list_prompts(call: &mut Call) -> Outcome {
    let server = call.optional_text(0);
    let effect = effects::prompts::list(&call.task.branch, server.as_deref());
    Ok(values::from_plain(&call.task.wait(effect)?))
}

fn get_prompt(call: &mut Call) -> Outcome {
    let Target { server, name, next } = Target::of(call);
    let branch = &call.task.branch;
    let effect = effects::prompts::get(branch, server.as_deref(), &name, call.fields(next)?);
    let prompt = call.task.wait(effect)?;
    Ok(values::array(&prompt, messages::from_message))
}
