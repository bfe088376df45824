fn record(name, day, amount, currency) {
    #{ input: #{ name: name }, value: #{ date: day, amount: amount, currency: currency } }
}

fn test_the_script_adds_up_by_currency_and_the_model_sees_the_letters_by_date() {
    let run = test::run("report_letters.rhai", #{
        input: [
            record("march", "2030-03-01", 10.5, "EUR"),
            record("january", "2030-01-01", 2.0, "EUR"),
            record("undated", (), 7.0, ()),
            record("thanks", "2030-02-01", (), "USD"),
        ],
        model: |request| parse_json(request.messages[0].content).map(|letter| letter.file).join(" "),
    });
    assert_eq(run.value.lines(), ["4 letters. In all: 12.50 EUR, 7.00 unknown", "", "undated january thanks march"]);
}
