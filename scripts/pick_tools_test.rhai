const TOOLS = #{ export_invoices: "Done.", delete_invoices: "Gone.", book_room: "Booked." };

fn test_only_the_tools_that_the_model_picks_are_offered() {
    let run = test::run("pick_tools.rhai", #{
        input: "Export the invoices.",
        tools: TOOLS,
        model: [
            #{ tools: ["export_invoices"] },
            #{ tool_calls: [#{ name: "export_invoices" }] },
            |request| request.messages[-1].content,
        ],
    });
    assert_eq(run.value, "Done.");
    assert(!run.calls[0].arguments.messages[0].content.contains("book_room"));
    assert_eq(run.calls[1].arguments.tools.map(|tool| tool.name), ["export_invoices"]);
}

fn test_when_no_tool_fits_the_model_is_asked_only_for_the_answer() {
    assert_eq(test::run("pick_tools.rhai", #{ input: "Bonjour", tools: TOOLS, model: ["Hello."] }).value, "Hello.");
}
