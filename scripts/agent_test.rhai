//! `mcp-run test` runs these, with stubs in place of the model and the tools.

const ADD = #{ tool_calls: [#{ name: "add", arguments: #{ a: 2, b: 3 } }] };
const HISTORY = [
    #{ role: "user", content: "I am Ada." },
    #{ role: "assistant", content: "Hello, Ada." },
];

fn ask(options) {
    test::run("agent.rhai", #{ input: "2 + 3?", tools: #{ add: |given| given.a + given.b } } + options)
}

fn test_a_tools_result_goes_back_to_the_model() {
    let run = ask(#{ model: [ADD, |request| `It is ${request.messages[-1].content}.`] });
    assert_eq(run.value, "It is 5.");
    assert_eq(run.calls.map(|made| made.name), ["llm.chat", "add", "llm.chat"]);
}

fn test_a_chat_keeps_its_history() {
    let run = ask(#{ state: #{ messages: HISTORY }, model: ["5"] });
    assert_eq(run.state.messages.map(|message| message.content), ["I am Ada.", "Hello, Ada.", "2 + 3?", "5"]);
}

fn test_the_configured_system_prompt_replaces_its_own() {
    let repeat = |request| request.system;
    assert(ask(#{ model: repeat }).value.starts_with("You are a helpful assistant."));
    assert_eq(ask(#{ model: repeat, vars: #{ system_prompt: "Be a pirate." } }).value, "Be a pirate.");
}

fn test_a_long_history_is_summarised() {
    let state = #{ messages: HISTORY, tokens: 200000 };
    let run = ask(#{ state: state, model: ["She is Ada.", |request| request.messages[0].content] });
    assert_eq(run.value, "Summary of the conversation so far:\nShe is Ada.");
}

fn test_a_long_question_with_no_history_is_asked_as_it_is() {
    assert_eq(ask(#{ state: #{ tokens: 200000 }, model: ["5"] }).value, "5");
}

fn test_a_request_that_is_too_long_is_shortened_and_sent_again() {
    let too_long = || throw #{ kind: "context_length", message: "too long" };
    assert_eq(ask(#{ state: #{ messages: HISTORY }, model: [too_long, "She is Ada.", "5"] }).value, "5");
}

fn test_a_write_is_not_made_a_fourth_time() {
    let run = ask(#{ model: ADD });
    assert(run.error.message.starts_with("the model keeps repeating"));
    assert_eq(run.calls.filter(|made| made.name == "add").len(), 3);
}

fn test_a_model_that_never_answers_is_stopped() {
    let read = #{ run: || 5, annotations: #{ readOnlyHint: true } };
    assert_eq(ask(#{ model: ADD, tools: #{ add: read } }).error.message, "no answer after 100 steps");
}
