fn posted(count, url) {
    test::run("notify_chat.rhai", #{
        input: #{ job: "triage", kind: "halted", message: "<!channel>", count: count, url: url },
        env: #{ CHAT_WEBHOOK: "https://chat.example.com/hook" },
        http: |request| { throw request.body.text; },
    }).error.message
}

fn test_a_message_mentions_nobody() {
    assert(posted(1, ()).ends_with("triage halted: &lt;!channel&gt;"));
}

fn test_the_count_and_the_link_follow() {
    assert(posted(3, "https://example.com/inbox").ends_with("(and 2 more)\nhttps://example.com/inbox"));
}
