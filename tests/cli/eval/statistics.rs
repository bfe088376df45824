//! Intervals and paired tests, against the figures that `from_scipy.py` has written down.

use serde_json::{Value, json};

use super::eval;
use crate::support::Project;

#[test]
fn the_figures_are_scipys() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("scipy.json")).unwrap();
    assert!(cases.len() > 10);
    for case in cases {
        let pairs = case["a"]
            .as_array()
            .unwrap()
            .iter()
            .zip(case["b"].as_array().unwrap());
        let rows =
            String::from_iter(pairs.map(|(a, b)| format!("{}\n", json!({ "a": a, "b": b }))));
        let project = Project::script("input[vars.side]")
            .file("rows.csv", rows)
            .file("judge.rhai", "input.value");
        let report = eval(
            &project,
            "--format jsonl --score judge.rhai --vary side=a,b --json",
        )
        .json();
        let ours = &report["variants"][1];
        for (name, figure) in [
            ("low", &ours["interval"][0]),
            ("high", &ours["interval"][1]),
            ("p", &ours["against_first"]["p_value"]),
        ] {
            let (figure, theirs) = (figure.as_f64().unwrap(), case[name].as_f64().unwrap());
            assert!(
                (figure - theirs).abs() <= 1e-12 + 1e-7 * theirs.abs(),
                "{name} is {figure}, in {case}"
            );
        }
        assert_eq!(
            ours["against_first"]["significant"],
            case["p"].as_f64().unwrap() < 0.05
        );
    }
}

#[test]
fn two_rows_that_gain_the_same_prove_nothing() {
    let project = Project::script("parse_float(vars.points)")
        .file("rows.csv", "id\n1\n2\n")
        .file("judge.rhai", "input.value");
    eval(&project, "--score judge.rhai --vary points=3,4")
        .stdout_has("won 2, lost 0: may be noise (p = 0.500)");
}
