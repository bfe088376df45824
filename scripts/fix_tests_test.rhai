const FAILED = #{ code: 1, stderr: "expected 5, got -1" };

fn test_the_model_edits_until_the_tests_pass() {
    let edit = #{ name: "fs_edit", arguments: #{ path: "sum.py", old_text: "a - b", new_text: "a + b" } };
    let run = test::run("fix_tests.rhai", #{
        input: "python3 -m unittest",
        process: [FAILED, #{ code: 0 }],
        model: [#{ tool_calls: [edit] }, "Fixed."],
        files: #{ "sum.py": "return a - b" },
    });
    assert_eq(run.value, "The tests pass. Rounds of edits: 1.");
    assert_eq(run.files["sum.py"], "return a + b");
    assert(run.calls[1].arguments.messages[0].content.ends_with(FAILED.stderr));
}

fn test_no_edit_is_made_that_the_tests_would_not_try() {
    let run = test::run("fix_tests.rhai", #{ input: "make test", process: FAILED, model: "I cannot see why." });
    assert_eq(run.error.message, "the tests still fail after 5 rounds");
    assert_eq(run.calls[-1].name, "process.run");
}
