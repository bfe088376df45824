/// The result as the server sends it, where 4 is not 4.0.
fn add(a, b) { to_json(test::run("add.rhai", #{ input: #{ a: a, b: b } }).value) }

fn test_integers_stay_exact() {
    assert_eq(add(9007199254740992, 1), "9007199254740993");
}

fn test_a_sum_past_64_bits_is_a_float() {
    assert_eq(add(9223372036854775807, 1), "9.223372036854776e+18");
}
