fn test_tools_are_offered_once() {
    let run = test::run("single_shot.rhai", #{
        input: "2 + 3?",
        tools: #{ add: 5 },
        model: [#{ tool_calls: [#{ name: "add" }] }, |request| `It is ${request.messages[-1].content}.`],
    });
    assert_eq(run.value, "It is 5.");
    assert_eq([run.calls[0].arguments.tools.len(), run.calls[2].arguments.tools.len()], [1, 0]);
}

fn test_the_configured_system_prompt_replaces_its_own() {
    let options = #{ input: "Hi.", tools: #{}, model: [|request| request.system] };
    assert(test::run("single_shot.rhai", options).value.starts_with("You are a helpful assistant."));
    assert_eq(test::run("single_shot.rhai", options + #{ vars: #{ system_prompt: "Be a pirate." } }).value, "Be a pirate.");
}
