//! `--expect` and `--score`.

use serde_json::json;

use super::{adds, eval, field, sums};
use crate::batch::question;
use crate::support::Project;
use crate::support::model::{MockModel, http_error, text};

#[test]
fn values_are_compared_as_a_person_would() {
    let cases = [
        (json!(" PARIS\n"), json!("paris"), true),
        (json!("ÉTÉ"), json!("été"), true),
        (json!("Paris."), json!("Paris"), false),
        (json!(42.0), json!("42"), true),
        (json!("42.50"), json!(42.5), true),
        (json!("1,200"), json!("1200"), true),
        (json!(12.5), json!("12,5"), true),
        (json!(0.1 + 0.2), json!("0.3"), true),
        (json!(0.301), json!("0.3"), false),
        (
            json!(9007199254740993_i64),
            json!("9007199254740992"),
            false,
        ),
        (json!(true), json!("Yes"), true),
        (json!(false), json!("TRUE"), false),
        (json!(null), json!("0"), false),
        (json!(0), json!(""), false),
        (json!({ "Answer": "a", "why": "b" }), json!("A"), true),
        (json!({ "other": "a" }), json!("a"), false),
        (json!([1, "x"]), json!("[1.0, \"X\"]"), true),
        (json!([1, 2]), json!([1]), false),
    ];
    let line = |(value, answer, _): &(_, _, bool)| {
        format!("{}\n", json!({ "value": value, "answer": answer }))
    };
    for is_right in [true, false] {
        let lines = String::from_iter(cases.iter().filter(|case| case.2 == is_right).map(line));
        let project = Project::script("input.value").file("rows.csv", lines);
        let report = eval(&project, "--format jsonl --expect answer --json").json();
        assert_eq!(report["variants"][0]["score"], f64::from(is_right));
    }
}

#[test]
fn a_cell_that_could_be_two_numbers_is_not_guessed() {
    let project = Project::script("1234").file("rows.csv", "question,answer\nq,\"1,234\"\n");
    eval(&project, "--expect answer")
        .exits(1)
        .stderr_has("row 1 cannot be scored")
        .stderr_has("--decimal");
    assert_eq!(
        field(
            &eval(&project, "--expect answer --decimal . --json").json(),
            "score"
        ),
        json!([1.0])
    );
}

#[test]
fn rows_that_can_hardly_be_right_are_named() {
    let project = Project::script("#{ label: 1 }").file("rows.csv", "question,answer\na,1\nb,\n");
    eval(&project, "--expect answer")
        .stderr_has("in 1 row, row 2 first, `answer` is empty")
        .stderr_has("in 2 rows, row 1 first, the value is a map with no field `answer`");
}

#[test]
fn the_expected_column_is_hidden_and_correcting_it_costs_nothing() {
    let model = MockModel::with(|_| text("2"));
    let project = sums(&model).file("main.rhai", "llm.chat(to_json(input)).content");
    for flags in ["", "--input '{{row}}'"] {
        eval(&project, &format!("--expect Answer --limit 1 {flags}")).exits(0);
    }
    assert!(
        model
            .requests()
            .iter()
            .all(|request| !question(request).contains("answer"))
    );
    project.write("rows.csv", "question,answer\n1+1,3\n");
    assert_eq!(
        field(&eval(&project, "--expect answer --json").json(), "score"),
        json!([0.0])
    );
    assert_eq!(model.requests().len(), 2);
    project
        .shell("mcp-run runs batch-2 -o -")
        .stdout_has(r#""answer":"3""#);
}

#[test]
fn a_judge_keeps_its_own_model_and_scores_each_value_once() {
    let model = MockModel::with(adds);
    let judge = r#"llm.chat("judge " + input.value); #{ right: input.value == input.input.answer, half: 0.5 }"#;
    let project = sums(&model).file("judge.rhai", judge);
    for _ in 0..2 {
        let report = eval(&project, "--score judge.rhai --vary model=poor,good --json").json();
        assert_eq!(field(&report, "score"), json!([0.375, 0.75]));
        assert_eq!(
            report["variants"][0]["metrics"],
            json!({ "half": 0.5, "right": 0.25 })
        );
        assert_eq!(field(&report, "tokens"), json!([60, 60]));
    }
    let judged = model
        .requests()
        .into_iter()
        .filter(|request| question(request).starts_with("judge"));
    assert_eq!(
        Vec::from_iter(judged.map(|request| request["model"].clone())),
        ["mock"; 7]
    );
}

#[test]
fn a_score_that_is_missing_is_never_taken_for_zero() {
    let model = MockModel::with(adds);
    let project = sums(&model);
    for (judge, cause) in [
        (r#""good""#, r#"gave "good""#),
        ("()", "gave null"),
        (r#"throw "tired""#, "tired"),
    ] {
        project.write("judge.rhai", judge);
        assert_eq!(
            eval(&project, "--score judge.rhai")
                .exits(1)
                .stderr_has(cause)
                .stdout,
            ""
        );
    }
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_failed_row_scores_nothing_and_an_outage_is_no_result() {
    for (status, code) in [(400, 0), (503, 1)] {
        let model = MockModel::with(move |request| match question(request) {
            "1+1" => http_error(status, json!({ "error": { "message": "no" } }))
                .header("retry-after-ms", "1"),
            _ => adds(request),
        });
        let ran = eval(&sums(&model), "--expect answer --model good --json")
            .exits(code)
            .stderr_has("row 1 failed");
        assert_eq!(ran.stderr.contains("the scores may be too low"), code == 1);
        let report = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(
            (field(&report, "score"), field(&report, "failures")),
            (json!([0.75]), json!([1]))
        );
    }
}
