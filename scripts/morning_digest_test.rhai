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
