/// What the model is told when it makes those calls.
fn results(calls) {
    let run = test::run("remember.rhai", #{
        input: "Hello.",
        memory: [],
        tools: #{ echo: |given| given.text },
        model: [#{ tool_calls: calls.map(|made| #{ name: made[0], arguments: #{ text: made[1] } }) }, "Done."],
    });
    run.state.messages.filter(|message| message.role == "tool").map(|message| message.content)
}

fn test_a_saved_note_can_be_found() {
    let calls = [["save_note", "The cat is Miso"], ["search_notes", "cat"], ["echo", "hi"]];
    assert_eq(results(calls), ["Saved.", `["The cat is Miso"]`, "hi"]);
}

fn test_a_note_needs_text() {
    assert_eq(results([["save_note", " "], ["save_note", ()]]).unique(), ["Error: this tool needs `text`."]);
}

fn test_notes_that_match_the_question_are_in_the_system_prompt() {
    let run = test::run("remember.rhai", #{
        input: "我的猫叫什么?",
        state: #{ messages: ["Hello."] },
        memory: ["我的猫叫小白", "The user lives in Oslo"],
        tools: #{},
        model: |request| request.system,
    });
    assert(run.value.contains("小白") && !run.value.contains("Oslo"));
    assert_eq(run.state.messages.len(), 3);
}
