const LIBRARY = #{ "docs://start": "Run it with node.", "docs://stop": "Press Ctrl-C.", "docs://pages/{number}": "" };

fn test_only_what_the_model_picks_is_read() {
    let run = test::run("ask_resources.rhai", #{
        input: "How does it start?",
        resources: LIBRARY,
        model: [#{ uris: ["docs://start"] }, |request| request.messages[0].attachments.map(|it| it.text).join("|")],
    });
    assert_eq(run.value, "Run it with node.");
}

fn test_a_template_cannot_be_picked() {
    let run = test::run("ask_resources.rhai", #{ resources: LIBRARY, model: [#{ uris: ["docs://pages/{number}"] }] });
    assert_eq(run.error.kind, "schema");
}

fn test_with_no_resources_nothing_is_paid_for() {
    assert_eq(test::run("ask_resources.rhai", #{ resources: #{} }).error.message, "no server has resources");
}
