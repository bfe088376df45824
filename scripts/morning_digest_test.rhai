fn digest(replies) {
    test::run("morning_digest.rhai", #{
        input: #{ time: "2030-01-02T07:00:00+00:00" },
        vars: #{ repo: "acme/shop" },
        env: #{ GITHUB_TOKEN: "token", CHAT_WEBHOOK: "https://chat.example.com/hook" },
        model: |request| `${request.messages[0].content.split("\n").len()} issues`,
        http: replies,
    })
}

fn test_a_quiet_night_posts_nothing_and_moves_on() {
    let run = digest([#{ data: [] }]);
    assert_eq(run.value, "nothing new");
    assert_eq(run.state.since, "2030-01-02T07:00:00+00:00");
}

fn test_every_page_is_read() {
    let page = [];
    page.pad(100, #{ number: 1, state: "open", title: "Slow" });
    assert_eq(digest([#{ data: page }, #{ data: [page[0]] }, "ok"]).value, "101 issues");
}

fn test_the_first_digest_covers_a_day() {
    assert_eq(digest([#{ data: [] }]).calls[0].arguments.query.since, "2029-12-31");
}

fn test_a_missing_setting_is_named() {
    assert_eq(test::run("morning_digest.rhai").error.message, "give --set repo=OWNER/NAME");
    assert_eq(test::run("morning_digest.rhai", #{ vars: #{ repo: "acme/shop" }, env: #{} }).error.message, "set GITHUB_TOKEN");
}
