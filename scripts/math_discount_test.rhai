/// `answers` are the model's, by step: `unit_price`, `quantity` and `kind`.
fn price(text, state, answers) {
    test::run("math_discount.rhai", #{
        input: text,
        state: state,
        model: |request| answers,
        tools: #{ add: |n| n.a + n.b, subtract: |n| n.a - n.b, multiply: |n| n.a * n.b, divide: |n| n.a / n.b },
    })
}

fn test_a_discount_is_taken_off() {
    let run = price("Take 10% off 4 tyres at 50.", #{}, #{ unit_price: 50, quantity: 4, kind: "discount" });
    assert_eq(run.value, "50 × 4 = 200\n10% off gives 180");
    assert_eq(run.state.total, 180);
}

fn test_a_later_turn_adds_a_tax_of_any_size() {
    assert_eq(price("Add 150% tax.", #{ total: 200 }, #{ kind: "tax" }).value, "150% tax gives 500");
}

fn test_a_figure_that_was_not_used_is_named() {
    assert_eq(price("Order 7731: 4 at 50.", #{}, #{ unit_price: 50, quantity: 4 }).value, "50 × 4 = 200\nNot used: 7731");
}

fn test_a_discount_cannot_be_more_than_the_price() {
    let run = price("Take 150% off.", #{ total: 200 }, #{ kind: "discount" });
    assert_eq(run.error.message, "a discount is more than the whole price");
}

fn test_too_few_figures_are_asked_for() {
    for turn in [["Take 10% off.", #{}], ["Hello.", #{ total: 200 }], ["Take 10% off 4 more.", #{ total: 200 }]] {
        assert(price(turn[0], turn[1], #{}).error.message.starts_with("give a unit price"), turn[0]);
    }
}
