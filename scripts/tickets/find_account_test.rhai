fn find(number) { test::run("find_account.rhai", #{ input: #{ number: number } }) }

fn test_each_account_has_its_plan() {
    assert_eq([1001, 1002, 1003, 1004].map(|number| find(number).value.plan), ["enterprise", "team", "free", "enterprise"]);
}

fn test_an_unknown_account_is_an_error() {
    assert_eq(find(7).error.message, "there is no account 7");
}
