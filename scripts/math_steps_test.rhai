/// The second and the sixth of the `replies` are asked for as code.
fn solve(replies) {
    test::run("math_steps.rhai", #{
        input: "Ada has 6 boxes of 7 pens. How many pens?",
        model: replies,
        tools: #{ multiply: |n| n.a * n.b, subtract: |n| n.a - n.b, divide: || throw "cannot divide by zero" },
    })
}

fn test_two_ways_that_agree_end_the_vote() {
    let run = solve(["6 * 7 = 41", "answer = 6 * 7\n# so 43"]);
    assert_eq(to_json(run.value), "42");
}

fn test_later_ways_are_sampled_until_one_number_leads_by_two() {
    let run = solve(["1", "answer = 2", "3", "2", "2"]);
    assert_eq(run.value, 2);
    assert_eq(run.calls.map(|made| made.arguments.temperature), [0, 0, 0, 0.6, 0.6]);
}

fn test_a_tie_goes_to_the_first_whole_number_that_is_not_negative() {
    assert_eq(solve(["2.5", "answer = 1 - 4", "8", "9", "none", "none", "none"]).value, 8);
}

fn test_a_fraction_or_a_huge_number_stays_a_float() {
    assert_eq(solve(["2.5", "answer = 2.5"]).value, 2.5);
    assert_eq(type_of(solve(["2000000000000000", "answer = 2000000000000000"]).value), "f64");
}

fn test_a_way_that_fails_is_passed_over() {
    let cut_short = #{ content: "First", finish_reason: "length" };
    assert_eq(solve(["I cannot.", "answer = 1 / 0", cut_short, "42", "42"]).value, 42);
}

fn test_with_no_number_it_says_why() {
    assert_eq(solve("I cannot.").error.message, "no attempt gave a number: the working has no number");
}

fn test_a_providers_failure_is_not_hidden() {
    assert_eq(solve([|| throw #{ kind: "auth", message: "bad key" }]).error.kind, "auth");
}
