import "words" as words;

fn test_text_splits_into_numbers_names_and_signs() {
    assert_eq(to_json(words::split_up("total_1 = $1,200.50 * -x+3")), `["total_1","=","$",1200.5,"*","-","x","+",3]`);
}

fn test_a_point_or_a_comma_joins_only_the_digits_of_one_number() {
    assert_eq(words::figures("1.5.2, then 3,45 and 6,7890 or 1,234,567. Page 12 3"), [1.5, 2, 3, 45, 6, 7890, 1234567, 12, 3]);
}

fn test_a_number_past_64_bits_is_a_float() {
    assert_eq(words::figures("10000000000000000000"), [1e19]);
}

fn test_only_text_is_a_sign() {
    assert_eq([words::sign("+"), words::sign(7)], ["+", ()]);
}

fn test_a_percentage_has_the_words_around_it() {
    assert_eq(words::percents("Some percent: buy 4 and take 10% off, then add 5 per cent tax on 2 more"), [
        #{ figure: 10, phrase: "take 10% off" },
        #{ figure: 5, phrase: "then add 5% tax on" },
    ]);
    assert_eq(words::percents("take 10% off"), [#{ figure: 10, phrase: "take 10% off" }]);
}
