//! Solves a word problem with a small model: the model plans, the tools calculate, the script checks.

import "lib/examples" as examples;
import "lib/plan" as plan;
import "lib/turn" as turn;
import "lib/words" as words;

/// Counts the signs of a wrong plan: a figure left out or made up, or a result that is unlikely.
fn doubts(result, question) {
    let given = words::figures(question);
    let units = [1, 2, 7, 12, 24, 60, 100, 1000];
    let same = |a, b| a == b || (100 * a - b).abs() < 1e-9;
    let left_out = given.filter(|b| !result.figures.some(|a| same.call(a, b)));
    let made_up = result.figures.filter(|a| a !in units && !given.some(|b| same.call(a, b)));
    let is_split = "how many" in question.to_lower() && type_of(result.number) != "i64";
    left_out.len() + made_up.len() + if is_split || result.number < 0 { 1 } else { 0 }
}

let question = `${input}`;
let messages = examples::conversation(prompt.render("prompts/math_steps.md"), question);
let best = ();
let failure = "";
for attempt in 0..6 {
    let reply = llm.chat(messages, #{
        system: "Solve the problem in Python. Write only assignments.",
        temperature: if attempt == 0 { 0.0 } else { 0.7 },
        max_tokens: 100,
    });
    try {
        let result = plan::carry_out(turn::answer(reply));
        result.doubts = doubts(result, question);
        if result.doubts == 0 { return result.number; }
        if best == () || result.doubts < best.doubts { best = result; }
    } catch (error) {
        if error.kind !in ["script", "tool"] { throw error; }
        failure = error.message;
    }
}
best?.number ?? throw `none of six plans could be carried out: ${failure}`
