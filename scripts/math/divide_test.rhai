/// The result as the server sends it, where 4 is not 4.0.
fn divide(a, b) { to_json(test::run("divide.rhai", #{ input: #{ a: a, b: b } }).value) }

fn test_a_whole_quotient_stays_exact() {
    assert_eq(divide(9007199254740993, 1), "9007199254740993");
}

fn test_a_fraction_is_kept() {
    assert_eq(divide(7, 2), "3.5");
}

fn test_a_quotient_past_64_bits_is_a_float() {
    assert_eq(divide(-9223372036854775807 - 1, -1), "9.223372036854776e+18");
}

fn test_zero_divides_nothing() {
    assert_eq(test::run("divide.rhai", #{ input: #{ a: 1, b: 0 } }).error.message, "cannot divide by zero");
}
