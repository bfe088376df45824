const TOO_LONG = #{ good: false, feedback: "too long" };

fn test_a_draft_is_written_again_until_the_judge_passes_it() {
    let run = test::run("draft_and_judge.rhai", #{
        input: "Write a poem.",
        model: ["A long poem", TOO_LONG, "A poem", #{ good: true, feedback: "" }],
    });
    assert_eq(run.value, "A poem");
    assert_eq(run.calls.map(|made| made.arguments.model), ["drafter", "judge", "drafter", "judge"]);
    assert(run.calls[1].arguments.messages[0].content.contains("A long poem"));
    assert(run.calls[2].arguments.messages[-1].content.ends_with("too long"));
}

fn test_a_draft_that_never_passes_is_no_answer() {
    let run = test::run("draft_and_judge.rhai", #{
        input: "Write a poem.",
        model: |request| if request.model == "judge" { TOO_LONG } else { "A long poem" },
    });
    assert_eq(run.error.message, "the judge passed none of three drafts");
}
