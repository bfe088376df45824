/// The result as the server sends it, where 4 is not 4.0.
fn subtract(a, b) { to_json(test::run("subtract.rhai", #{ input: #{ a: a, b: b } }).value) }

fn test_integers_stay_exact() {
    assert_eq(subtract(9007199254740995, 2), "9007199254740993");
}

fn test_a_difference_past_64_bits_is_a_float() {
    assert_eq(subtract(-9223372036854775807, 2), "-9.223372036854776e+18");
}
