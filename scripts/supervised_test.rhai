fn write(path) { #{ tool_calls: [#{ name: "write_file", arguments: #{ path: path } }] } }

fn test_only_what_was_agreed_runs_and_a_correction_reaches_the_model() {
    let run = test::run("supervised.rhai", #{
        input: "Write a file.",
        tools: #{ write_file: "Saved." },
        model: [write("a.txt"), write("b.txt"), "Written."],
        answers: [false, "Call it b.txt", true],
    });
    assert_eq(run.value, "Written.");
    assert_eq(run.calls.filter(|made| made.name == "write_file").map(|made| made.arguments.path), ["b.txt"]);
    assert_eq(run.state.messages[2].content, "No. Call it b.txt");
}

fn test_a_chat_keeps_its_history() {
    let run = test::run("supervised.rhai", #{ input: "Again.", state: #{ messages: ["Hi."] }, tools: #{}, model: ["Hi."] });
    assert_eq(run.state.messages.len(), 3);
}

fn test_the_configured_system_prompt_replaces_its_own() {
    let options = #{ input: "Hi.", tools: #{}, model: [|request| request.system] };
    assert(test::run("supervised.rhai", options).value.starts_with("You are a helpful assistant."));
    assert_eq(test::run("supervised.rhai", options + #{ vars: #{ system_prompt: "Be a pirate." } }).value, "Be a pirate.");
}
