/// The model calls `run_code` with those arguments, and then answers with the message that it got back.
fn outcome(arguments) {
    let run = test::run("code_mode.rhai", #{
        input: "Double 21.",
        tools: #{ double: |given| given.n * 2 },
        model: [#{ tool_calls: [#{ name: "run_code", arguments: arguments }] }, |request| to_json(request.messages[-1])],
    });
    parse_json(run.value)
}

fn test_the_models_code_calls_a_tool() {
    assert_eq(outcome(#{ code: `mcp.call("double", #{ n: 21 }).data` }).content, "42");
}

fn test_a_mistake_in_the_code_goes_back_to_the_model() {
    let result = outcome(#{ code: "1 / 0" });
    assert(result.is_error && result.content.starts_with("division by zero"));
}

fn test_a_call_with_no_code_is_explained() {
    assert_eq(outcome(#{}).content, "call `run_code` with `code`");
}

fn test_a_chat_keeps_its_history() {
    let run = test::run("code_mode.rhai", #{ input: "Again.", state: #{ messages: ["Hi."] }, tools: #{}, model: ["Hi."] });
    assert_eq(run.state.messages.len(), 3);
}
