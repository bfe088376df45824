//! Variants share the model's answers, sample by sample.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::{eval, field};
use crate::support::Project;
use crate::support::model::{MockModel, body, deltas, http_error, text};

const ROWS: &str = "id,answer\n1,true\n2,true\n";

/// It answers 1, then 2, and so on, so each sample can be told from the others.
fn counting() -> MockModel {
    let count = AtomicU64::new(1);
    MockModel::with(move |_| text(&count.fetch_add(1, Ordering::Relaxed).to_string()).cost(0.25))
}

/// Each variant's value for the first row, by repeat.
fn values(project: &Project, flags: &str) -> Value {
    eval(
        project,
        &format!("--expect answer --limit 1 -o out.json {flags}"),
    )
    .exits(0);
    let records: Vec<Value> = serde_json::from_str(&project.read("out.json")).unwrap();
    records
        .iter()
        .map(|it| it["value"]["value"].clone())
        .collect()
}

#[test]
fn a_sweep_pays_for_each_request_once_and_reports_what_each_variant_costs_alone() {
    let model = counting();
    let script = "parse_int(llm.chat(input.id).content) > parse_int(vars.above)";
    let project = Project::script(script).file("rows.csv", ROWS).model(&model);
    let flags = "--expect answer --vary above=0,1,2,3";
    let ran = eval(&project, &format!("{flags} --json --max-tokens 40"));
    let report = ran.stderr_has("this command paid for 30 tokens").json();
    assert_eq!(field(&report, "score"), json!([1.0, 0.5, 0.0, 0.0]));
    assert_eq!(field(&report, "cost"), json!([0.5, 0.5, 0.5, 0.5]));
    assert_eq!(field(&report, "tokens"), json!([30, 30, 30, 30]));
    assert_eq!(
        report["paid"],
        json!({ "tokens": 30, "cost": 0.5, "shared_calls": 6 })
    );

    let report = eval(&project, "--expect answer --vary above=1,-1 --json").json();
    assert_eq!(field(&report, "cost"), json!([0.5, 0.5]));
    eval(&project, flags).stdout_has("all of them took 30 tokens, $0.5000");
    assert_eq!(model.requests().len(), 2);
    eval(&project, &format!("{flags} --fresh")).exits(0);
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn decisions_and_embeddings_are_shared_too() {
    let model = MockModel::with(|request| match request["input"].is_array() {
        true => body(
            200,
            "application/json",
            json!({ "data": [{ "embedding": [1.0] }] }),
        ),
        false => text(r#"{"choice": "yes"}"#),
    });
    let script = r#"vars.v; llm.embed(input.id, #{ model: "small" }); llm.decide(input.id, ["yes", "no"]).choice == "yes""#;
    let project = Project::script(script).file("rows.csv", ROWS).model(&model);
    let report = eval(&project, "--expect answer --vary v=a,b,c --json").json();
    assert_eq!(field(&report, "score"), json!([1.0, 1.0, 1.0]));
    assert_eq!(model.requests().len(), 4);
    assert_eq!(report["variants"][2]["tokens"], report["paid"]["tokens"]);
}

#[test]
fn repeats_and_a_scripts_own_samples_stay_independent() {
    for ask in [
        "let all = []; for n in 0..count { all.push(ask.call(n)); }",
        "let all = parallel((0..count).to_array(), ask);",
        "let all = parallel((0..count).to_array().map(|n| n + 10 * count), ask);",
    ] {
        let script = format!(
            r#"let count = parse_int(vars.n); let ask = |n| parse_int(llm.chat("?").content); {ask} all.sort(); all"#
        )
        .replace("(0..count).to_array()", "[0, 1, 2, 3].extract(0, count)");
        let model = counting();
        let project = Project::script(&script)
            .file("rows.csv", ROWS)
            .model(&model);
        let found = values(&project, "--vary n=2,3 --repeat 2");
        assert_eq!(
            found,
            json!([[1, 2], [3, 4], [1, 2, 5], [3, 4, 6]]),
            "{ask}"
        );
        assert_eq!(values(&project, "--vary n=4"), json!([[1, 2, 5, 7]]));
    }
}

#[test]
fn a_row_that_goes_on_does_not_take_a_sample_twice() {
    let script = |count: &str| {
        format!(r#"let all = []; for n in 0..{count} {{ all.push(llm.chat("?").content); }} all"#)
    };
    let model = counting();
    let project = Project::script(&script(r#"(if vars.v == "a" { 2 } else { 1 })"#));
    let project = project.file("rows.csv", ROWS).model(&model);
    assert_eq!(values(&project, "--vary v=a,b"), json!([["1", "2"], ["1"]]));
    project.write("main.rhai", script("3"));
    assert_eq!(
        values(&project, "--vary v=b,a"),
        json!([["1", "2", "3"], ["1", "2", "3"]])
    );
}

#[test]
fn half_a_reply_is_a_sample_and_a_refused_request_is_not() {
    let script = r#"vars.v; llm.chat("?").content"#;
    let half = deltas([json!({ "content": "tr" })], "length");
    let model = MockModel::replies([half, text("true")]);
    let project = Project::script(script).file("rows.csv", ROWS).model(&model);
    let flags = "--expect answer --limit 1 --vary v=a,b,c --json";
    let report = eval(&project, flags).json();
    assert_eq!(field(&report, "failures"), json!([1, 1, 1]));
    assert_eq!(
        report["variants"][0]["tokens"],
        report["variants"][2]["tokens"]
    );
    assert_eq!(model.requests().len(), 1);
    assert_eq!(
        field(&eval(&project, flags).json(), "score"),
        json!([1.0, 1.0, 1.0])
    );
    assert_eq!(model.requests().len(), 2);

    let refusal = http_error(400, json!({ "error": { "message": "not now" } }));
    let model = MockModel::replies([refusal, text("true")]);
    let project = Project::script(script).file("rows.csv", ROWS).model(&model);
    assert_eq!(
        field(&eval(&project, flags).json(), "score"),
        json!([0.0, 1.0, 1.0])
    );
}
