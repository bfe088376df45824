const RESULT = #{ prompt_template: "forecast", template_args: #{ city: "Oslo" }, raw_data: 4 };

fn chain(result, forecast, last_reply) {
    test::run("prompt_chain.rhai", #{
        input: "Weather?",
        tools: #{ weather: result },
        prompts: #{ forecast: || forecast },
        model: [#{ tool_calls: [#{ name: "weather" }] }, last_reply],
    })
}

fn test_the_prompt_that_the_tool_names_leads_to_the_answer() {
    let run = chain(RESULT, "Say how warm it is.", |request| request.messages[-1].content);
    assert_eq(run.value, "Say how warm it is.");
    assert_eq(run.calls[2].arguments, #{ name: "forecast", arguments: #{ city: "Oslo" } });
}

fn test_a_prompt_needs_no_arguments() {
    assert_eq(chain(#{ prompt_template: "forecast" }, "Say how warm it is.", "Cold.").value, "Cold.");
}

fn test_the_result_is_the_answer_if_the_chain_breaks() {
    assert_eq(chain("4 degrees", "Say how warm it is.", "Cold.").value, "4 degrees");
    assert_eq(parse_json(chain(RESULT, [], "Cold.").value), RESULT);
    assert_eq(parse_json(chain(RESULT, "Say how warm it is.", || throw "overloaded").value), RESULT);
}

fn test_an_answer_with_no_call_is_given_as_it_is() {
    assert_eq(test::run("prompt_chain.rhai", #{ input: "Hi.", tools: #{}, model: ["Hello."] }).value, "Hello.");
}
