import "history" as history;

const TOO_LONG = #{ kind: "context_length", message: "too long" };

/// A message for each letter, with its place as its content: `u` is the user's, `a` the model's and `t` a tool's.
fn chat(letters) {
    let roles = #{ u: "user", a: "assistant", t: "tool" };
    letters.to_chars().map(|letter, at| #{ role: roles[`${letter}`], content: `${letter}${at}` })
}

/// The messages that stay after the summary.
fn kept(messages) {
    let shorter = test::run(|| history::shorten(messages), #{ model: "gist" }).value;
    assert_eq(shorter[0].content, history::heading() + "gist");
    shorter[2..].map(|message| message.content).join(" ")
}

fn test_the_limit_can_be_set() {
    assert_eq(test::run(|| history::limit()).value, 100000);
    assert_eq(test::run(|| history::limit(), #{ vars: #{ history_tokens: "500" } }).value, 500);
}

fn test_the_cut_falls_before_a_turn() {
    assert_eq(kept(chat("uauau")), "u2 a3 u4");
    assert_eq(kept(chat("uatauau")), "u4 a5 u6");
}

fn test_in_one_long_turn_the_question_stays_and_a_call_keeps_its_results() {
    assert_eq(kept(chat("uatttat")), "u0 a5 t6");
    assert_eq(kept(chat("uatatat")), "u0 a3 t4 a5 t6");
}

fn test_more_than_the_question_is_summarised() {
    assert_eq(kept(chat("uat")), "u0");
}

fn test_a_summary_and_a_question_cannot_be_shortened() {
    let summarised = [#{ role: "user", content: history::heading() + "gist" }] + chat("au");
    assert_eq(history::shorten(summarised), ());
    assert_eq(history::shorten(chat("u")), ());
}

fn test_the_model_is_shown_each_message_and_call() {
    let messages = [#{ role: "user", content: "Add." }, #{ role: "assistant", tool_calls: [#{ name: "add", arguments: #{ a: 1 } }] }];
    assert_eq(history::transcript(messages), "user: Add.\nassistant: \ncalls add {\"a\":1}\n");
}

fn test_only_a_history_that_was_too_long_and_can_be_shortened_recovers() {
    let recover = |letters, error| test::run(|| history::recover(chat(letters), error), #{ model: "gist" });
    assert_eq(recover.call("uau", TOO_LONG).value.len(), 3);
    assert_eq(recover.call("u", TOO_LONG).error.kind, "context_length");
    assert_eq(recover.call("uau", #{ kind: "auth", message: "bad key" }).error.kind, "auth");
}

fn test_a_text_that_is_too_long_to_summarise_is_taken_in_halves() {
    let summarise = |length, error| {
        let text = "";
        text.pad(length, "x");
        test::run(|| history::summarise(text, ()), #{ model: [|| throw error, "first", "second"] })
    };
    assert_eq(summarise.call(300, TOO_LONG).value, "first\nsecond");
    assert_eq(summarise.call(100, TOO_LONG).error.kind, "context_length");
    assert_eq(summarise.call(300, #{ kind: "auth", message: "bad key" }).error.kind, "auth");
}
