import "examples" as examples;

fn test_examples_become_a_past_conversation() {
    assert_eq(examples::conversation("2 + 2?\r\n4\n\n", "3 + 3?"), [
        #{ role: "user", content: "2 + 2?" },
        #{ role: "assistant", content: "4" },
        #{ role: "user", content: "3 + 3?" },
    ]);
}

fn test_a_question_with_no_answer_is_refused() {
    assert(test::run(|| examples::conversation("2 + 2?", "3 + 3?")).error.message.starts_with("each example must be"));
}
