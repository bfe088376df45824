import "working" as working;

fn result(text) {
    let tools = #{ add: |n| n.a + n.b, subtract: |n| n.a - n.b, multiply: |n| n.a * n.b, divide: |n| 1.0 * n.a / n.b };
    let run = test::run(|| working::result(text, "Ada has 12 boxes of 5, and 50 more."), #{ tools: tools });
    run.value ?? run.error.message
}

fn test_a_slip_is_mended_in_every_later_step() {
    assert_eq(result("12 × 5 = 70 pens\n70 + 50 = 120\nShe has 120."), 110);
}

fn test_a_figure_of_the_question_is_not_taken_for_a_slip() {
    assert_eq(result("12 × 5 = 50\n50 + 1 = 51"), 51);
}

fn test_a_rounded_result_stands() {
    assert_eq(result("50 / 12 = 4.17"), 4.17);
    assert_eq(result("56 / 12 = 4 boxes"), 4);
}

fn test_a_working_that_stops_at_its_last_sum_is_finished() {
    assert_eq(result("So she has 12 * 5 pens."), 60);
}

fn test_a_number_that_no_sum_gave_is_taken_as_it_is() {
    assert_eq(result("The total = 7"), 7);
    assert_eq(result("12 * 5 = many\nShe has 7."), 7);
    assert_eq(result("12 * 5 = 30 pens + 30 pens\nShe has 30."), 30);
}

fn test_algebra_and_parts_of_sums_are_no_arithmetic() {
    for text in ["2x + 3 * 4", "half - 3 * 4", "3 + 4) * 2", "7"] {
        assert_eq(working::arithmetic(text), (), text);
    }
}

fn test_latex_is_read() {
    assert_eq(result(`\[ \frac{1,200}{12} \times 5 = 400 \]`), 500);
}

fn test_a_working_needs_a_number() {
    assert_eq(result("I cannot."), "the working has no number");
}
