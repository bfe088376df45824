//! Lets a tool choose the prompt that turns its result into the answer.
//! Such a tool answers with JSON that holds `prompt_template`, `template_args` and `raw_data`.

let messages = [#{ role: "user", content: input, attachments: attachments }];
let reply = llm.chat(messages, #{ tools: mcp.list_tools() });
if reply.tool_calls.is_empty() {
    return reply.content;
}
let results = mcp.dispatch(reply.tool_calls);
messages.push(reply);
messages += results;

try {
    for result in results {
        let data = parse_json(result.content);
        let guidance = mcp.get_prompt(data.prompt_template, data.template_args);
        if guidance.is_empty() { throw "the prompt is empty"; }
        messages += guidance;
    }
    return llm.chat(messages).content;
} catch {
    // The result names no prompt, or the prompt or the model failed: the result is still of use.
}
results.map(|result| result.content).join("\n")
