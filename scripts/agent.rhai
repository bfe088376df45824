//! Answers a question, calling tools until the model is done.

import "std/history" as history;
import "std/turn" as turn;

let tools = mcp.list_tools();
let role = vars.system_prompt ?? "You are a helpful assistant. Use a tool when one fits the question, then answer briefly.";
let system = turn::with_instructions(role);
let messages = state.messages ?? [];
messages.push(turn::message(input, attachments));

let limit = history::limit();
let repeats = #{};
for step in 0..100 {
    if (state.tokens ?? 0) > limit {
        messages = history::shorten(messages) ?? messages;
    }
    let reply = ();
    try {
        reply = llm.chat(messages, #{ system: system, tools: tools });
    } catch (error) {
        messages = history::recover(messages, error);
        continue;
    }
    messages.push(reply);
    state.tokens = reply.usage.prompt_tokens;
    if reply.tool_calls.is_empty() {
        state.messages = messages;
        return reply.content;
    }
    repeats = turn::count_repeats(repeats, reply.tool_calls);
    messages += mcp.dispatch(reply.tool_calls);
}
throw "no answer after 100 steps";
