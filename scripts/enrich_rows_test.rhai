fn enrich(options) {
    test::run("enrich_rows.rhai", #{ input: #{ id: 7, name: "Acme Shoes" }, model: #{ industry: "retail" } } + options)
}

fn test_the_industry_is_written_back() {
    let run = enrich(#{ sql: [1] });
    assert_eq(run.value, #{ industry: "retail" });
    assert_eq(run.calls[1].arguments.file, "crm.db");
    assert_eq(run.calls[1].arguments.parameters, #{ id: 7, industry: "retail" });
}

fn test_another_database_can_be_named() {
    assert_eq(enrich(#{ sql: [1], vars: #{ database: "leads.db" } }).calls[1].arguments.file, "leads.db");
}

fn test_a_row_that_was_not_changed_fails() {
    assert(enrich(#{ sql: [0] }).error.message.starts_with("customer 7 is gone"));
}
