//! `llm.decide` on the local model.

use serde_json::Value;

use super::tiny;

#[test]
fn a_decision_has_every_choices_probability_whatever_is_cached() {
    let project = tiny::project(
        r#"let decide = |text| llm.decide(text, ["a", "ab", "b", "é"]);
        [decide.call("one text"), decide.call("another"), decide.call("one text")]"#,
    );
    let ran = project.run(&["main.rhai", "--json", "--verbose"]);
    let lines = ran
        .stderr
        .lines()
        .filter(|line| line.ends_with("tokens were cached"));
    let cached = Vec::from_iter(
        lines.filter_map(|line| line.split(' ').find_map(|word| word.parse::<u32>().ok())),
    );
    assert!(
        matches!(cached[..], [0, shared, all] if 0 < shared && shared < all),
        "{cached:?}"
    );

    let decisions = ran.json();
    assert!(decisions[0] == decisions[2] && decisions[0] != decisions[1]);
    let by_choice = decisions[0]["probabilities"].as_object().unwrap();
    let all = Vec::from_iter(by_choice.values().filter_map(Value::as_f64));
    assert!(all.len() == 4 && (all.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    let best = all.into_iter().fold(0.0, f64::max);
    assert_eq!(by_choice[decisions[0]["choice"].as_str().unwrap()], best);
}
