import "plan" as plan;

fn carry_out(text) {
    let tools = #{ add: |n| n.a + n.b, subtract: |n| n.a - n.b, multiply: |n| n.a * n.b, divide: |n| n.a / n.b };
    let run = test::run(|| plan::carry_out(text), #{ tools: tools });
    run.value ?? run.error.message
}

fn test_each_operation_is_a_tools_in_the_usual_order() {
    assert_eq(carry_out("x = 2 + 3 * 4 - 10 / 5"), 12);
    assert_eq(carry_out("x = -(2 + 3) * 4"), -20);
}

fn test_a_line_uses_the_earlier_ones_and_prose_is_passed_over() {
    assert_eq(carry_out("Here is the plan:\nprice = $5 # each\ntotal = price * 12\nThat is all."), 60);
}

fn test_the_models_own_result_is_ignored() {
    assert_eq(carry_out("x = 6 * 7 = 41"), 42);
}

fn test_anything_but_arithmetic_is_refused() {
    assert_eq(carry_out("I cannot."), "the plan has no steps");
    assert_eq(carry_out("x = 6 pens"), `cannot read the line "x = 6 pens"`);
    assert_eq(carry_out("x = y + 1"), `"y" has no value`);
    assert_eq(carry_out("x = 1 +"), `"" has no value`);
    assert_eq(carry_out("x = (1 + 2"), "a bracket is not closed");
}
