/// The result as the server sends it, where 4 is not 4.0.
fn multiply(a, b) { to_json(test::run("multiply.rhai", #{ input: #{ a: a, b: b } }).value) }

fn test_integers_stay_exact() {
    assert_eq(multiply(123456789, 987654321), "121932631112635269");
}

fn test_a_product_past_64_bits_is_a_float() {
    assert_eq(multiply(10000000000, 10000000000), "1e+20");
}
