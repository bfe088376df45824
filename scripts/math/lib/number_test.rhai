import "number" as number;

fn test_only_a_float_that_holds_an_integer_exactly_becomes_one() {
    let given = [4.0, 4, 4.5, 1e17, parse_json("10000000000000000000")];
    assert_eq(given.map(|x| type_of(number::exact(x))), ["i64", "i64", "f64", "f64", "f64"]);
}

fn test_a_whole_result_is_shown_as_an_integer() {
    assert_eq([4.0, 4, 4.5, 1e17].map(|x| to_json(number::tidy(x))), ["4", "4", "4.5", "1e+17"]);
}

fn test_infinity_is_refused() {
    assert_eq(test::run(|| number::tidy(1e308 * 10.0)).error.message, "the result is too large");
}
