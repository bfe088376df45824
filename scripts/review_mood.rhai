//! Says whether a review is positive or negative, and marks it for a person when the model is unsure.

const INPUT_SCHEMA = #{ type: "object", required: ["review"] };

// Models are surer than they should be, so the bar is high.
const SURE = 0.999;

let mood = llm.decide(input.review, ["positive", "negative"], #{ question: "What is the sentiment of this review?" });

// Some providers give no probability, and then their word stands.
#{ mood: mood.choice, needs_a_look: (mood.probability ?? 1.0) < SURE }
