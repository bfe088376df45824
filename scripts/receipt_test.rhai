fn test_the_tools_add_the_items_up() {
    let items = [#{ name: "tea", quantity: 2, unit_price: 3.5 }, #{ name: "cake", quantity: 1, unit_price: 4.25 }];
    let run = test::run("receipt.rhai", #{
        input: "Two teas and a cake",
        model: [#{ items: items }],
        tools: #{ add: |n| n.a + n.b, multiply: |n| n.a * n.b },
    });
    assert_eq(run.value, #{ items: items, total: 11.25 });
}
