fn triage(action, label, answers) {
    let issue = #{ title: "Cheap pills", body: (), url: "https://api.example.com/7", html_url: "https://example.com/7" };
    test::run("triage_issues.rhai", #{
        input: #{ headers: #{ "x-github-event": "issues" }, data: #{ action: action, issue: issue } },
        env: #{ GITHUB_TOKEN: "token" },
        model: #{ label: label },
        http: "",
        answers: answers,
    })
}

fn test_only_a_new_issue_is_labelled() {
    assert_eq(triage("edited", "bug", []).calls, []);
    assert_eq(triage("opened", "bug", []).value, "bug");
}

fn test_spam_is_closed_only_after_a_yes() {
    assert_eq(triage("opened", "spam", [true]).value, "closed");
    let refused = triage("opened", "spam", [false]);
    assert_eq(refused.value, "spam");
    assert_eq(refused.calls.filter(|made| made.name.starts_with("http")).len(), 1);
}
