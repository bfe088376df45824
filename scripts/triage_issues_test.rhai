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

fn test_a_missing_token_is_named() {
    let event = #{ headers: #{ "x-github-event": "issues" }, data: #{ action: "opened", issue: #{ title: "Slow" } } };
    let run = test::run("triage_issues.rhai", #{ input: event, env: #{}, model: #{ label: "bug" } });
    assert_eq(run.error.message, "set GITHUB_TOKEN");
}
