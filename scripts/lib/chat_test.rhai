import "chat" as chat;

fn posted(text, link) {
    let run = test::run(|| chat::post(text, link), #{ env: #{ CHAT_WEBHOOK: "https://chat.example.com/hook" }, http: "ok" });
    run.calls[0].arguments.body.text
}

fn test_the_text_mentions_nobody() {
    assert_eq(posted("<!channel> & co", ()), "&lt;!channel&gt; &amp; co");
}

fn test_a_link_follows_the_text() {
    assert_eq(posted("Look", "https://example.com/?a&b"), "Look\nhttps://example.com/?a&b");
}

fn test_a_missing_webhook_is_named() {
    assert_eq(test::run(|| chat::post("Look", ()), #{ env: #{} }).error.message, "set CHAT_WEBHOOK");
}
