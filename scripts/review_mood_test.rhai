fn mood(answer) {
    test::run("review_mood.rhai", #{ input: #{ review: "It works, I suppose." }, model: [answer] }).value
}

fn test_a_sure_answer_stands() {
    assert_eq(mood(#{ choice: "positive", probability: 0.9999 }), #{ mood: "positive", needs_a_look: false });
}

fn test_an_unsure_answer_is_marked() {
    assert_eq(mood(#{ choice: "negative", probability: 0.99 }), #{ mood: "negative", needs_a_look: true });
}

fn test_an_answer_with_no_probability_stands() {
    assert_eq(mood("negative"), #{ mood: "negative", needs_a_look: false });
}
