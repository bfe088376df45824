//! Tries a provider end to end, with a few short requests that you pay for.
//! Each line says what worked, and the run fails if anything did not.

fn tool_call() {
    let parameters = #{ type: "object", properties: #{ city: #{ type: "string" } }, required: ["city"] };
    let options = #{
        system: "Use the tools, and then answer in one sentence.",
        tools: [#{ name: "temperature", description: "The temperature in a city now.", input_schema: parameters }],
    };
    let messages = [#{ role: "user", content: "What is the temperature in Lyon now?" }];
    let reply = llm.chat(messages, options);
    if reply.tool_calls.is_empty() { throw `no call, but: ${reply.content}`; }
    messages.push(reply);
    for asked in reply.tool_calls {
        messages.push(#{ role: "tool", tool_call_id: asked.id, content: "17 degrees" });
    }
    let answer = llm.chat(messages, options).content;
    if !answer.contains("17") { throw `the result was not used: ${answer}`; }
    answer
}

fn structured() {
    let schema = #{ type: "object", properties: #{ nights: #{ type: "integer" } }, required: ["nights"] };
    to_json(llm.chat("I will stay in Lyon for 3 nights.", #{ schema: schema }).data)
}

fn reasoning() {
    let reply = llm.chat("What is 12 times 12? Give only the number.", #{ reasoning: "low" });
    `${reply.content} (${reply.usage.reasoning_tokens} tokens of reasoning)`
}

/// The system prompt is longer than the least that any provider caches.
fn caching() {
    let system = "Answer with one word.";
    for n in 0..parse_int(`${vars.lines ?? 600}`) { system += ` Shelf ${n} holds box ${n + 1}.`; }
    llm.chat("Say hello.", #{ system: system });
    let usage = llm.chat("Say goodbye.", #{ system: system }).usage;
    if usage.cached_tokens == 0 { throw "no token of the second request came from a cache"; }
    `${usage.cached_tokens} of ${usage.prompt_tokens} tokens came from the cache`
}

let failed = 0;
for trial in [Fn("tool_call"), Fn("structured"), Fn("reasoning"), Fn("caching")] {
    try {
        print(`ok      ${trial.name}: ${trial.call()}`);
    } catch (error) {
        failed += 1;
        print(`FAILED  ${trial.name}: ${if type_of(error) == "map" { error.message } else { error }}`);
    }
}
if failed > 0 { throw `${failed} of 4 trials failed`; }
"All 4 trials passed."
