//! The score of each label, the comparison with the last run, and `-o`.

use serde_json::json;

use super::{adds, eval, sums};
use crate::support::Project;
use crate::support::model::MockModel;

const PETS: &str = "said,kind\ncat,cat\ndog,Cat\nDog,cat\n=1+1,cat\ndog,dog\n,dog\nfish,fish\n";
const ECHOES: &str = r#"if input.said == "" { throw "blank"; } input.said"#;

#[test]
fn each_label_has_its_score_and_its_confusions() {
    let project = Project::script(ECHOES).file("rows.csv", PETS);
    let report = eval(&project, "--expect kind --json").json();
    let cat = json!([{ "value": "dog", "count": 2 }, { "value": "=1+1", "count": 1 }]);
    let labels = json!([
        { "label": "cat", "rows": 4, "score": 0.25, "confusions": cat },
        { "label": "dog", "rows": 2, "score": 0.5, "confusions": [{ "value": null, "count": 1 }] },
        { "label": "fish", "rows": 1, "score": 1.0, "confusions": [] },
    ]);
    assert_eq!(report["variants"][0]["labels"], labels);
    eval(&project, "--expect kind --repeat 2").stdout_has("cat    4     0.250  dog ×4, =1+1 ×2");

    let model = MockModel::with(adds);
    let report = eval(&sums(&model), "--expect answer --json").json();
    assert!(report["variants"][0]["labels"].is_null());
}

#[test]
fn a_run_is_compared_with_the_last_that_finished_on_the_rows_that_both_have() {
    let project = Project::script(ECHOES).file("rows.csv", PETS);
    let change =
        || eval(&project, "--expect kind --json").json()["variants"][0]["against_last_run"].clone();
    assert!(change().is_null());
    project.write("main.rhai", r#"user.ask("Which?")"#);
    eval(&project, "--expect kind").exits(3);

    project.write("main.rhai", r#""cat""#);
    project.write(
        "rows.csv",
        "said,kind\nnew,cat\nfish,fish\nDog,cat\ndog,Cat\ncat,cat\n",
    );
    let change = change();
    let found = ["rows", "score_then", "score_now", "won", "lost"].map(|name| &change[name]);
    assert_eq!(json!(found), json!([4, 0.5, 0.75, 2, 1]));
    eval(&project, "--expect kind").stdout_has("No row has changed");
    project.write("main.rhai", r#""fish""#);
    eval(&project, "--expect kind").stdout_has("0.800  0.200  won 1, lost 4");
}

#[test]
fn the_output_has_each_rows_values_and_scores() {
    let project = Project::script(&format!(r#"vars.v; {ECHOES}"#)).file("rows.csv", PETS);
    eval(
        &project,
        "--expect kind --rows 1,4,6 --vary v=a,b -o out.csv",
    )
    .exits(0);
    let written = project.read("out.csv");
    let lines = Vec::from_iter(written.lines());
    assert_eq!(
        lines[..2],
        [
            "said,kind,variant,value,score,error",
            "cat,cat,v=a,cat,1.0,"
        ]
    );
    assert_eq!(lines[4], "'=1+1,cat,v=b,'=1+1,0.0,");
    assert!(lines.len() == 7 && lines[6].contains("blank"), "{written}");

    project.write("judge.rhai", "#{ short: input.value.len() < 4, score: 2 }");
    eval(
        &project,
        "--score judge.rhai --rows 7 --repeat 2 -o out.jsonl",
    )
    .exits(0);
    let last = project.shell("tail -n 1 out.jsonl").json();
    let fields = json!({ "variant": "main.rhai", "repeat": 2, "value": "fish", "score": 2.0, "score_short": 0.0 });
    assert_eq!((&last["row"], &last["value"]), (&json!(7), &fields));
    for file in ["out.xlsx", "out.csv"] {
        eval(&project, &format!("--expect kind -o {file}")).exits(0);
    }
    assert_eq!(project.read("out.csv").lines().count(), 8);
}

#[test]
fn an_output_that_would_lose_data_is_refused_before_anything_is_paid_for() {
    let model = MockModel::with(adds);
    let project = sums(&model).file("notes.csv", "mine\n");
    for (file, cause) in [
        ("notes.csv", "is not as this eval wrote it"),
        ("rows.csv", "would overwrite the input"),
        ("missing/out.csv", "cannot write"),
        ("out.parquet", "cannot write .parquet"),
        ("-", "takes a file"),
    ] {
        eval(&project, &format!("--expect answer -o {file}"))
            .exits(2)
            .stderr_has(cause);
    }
    assert!(model.requests().is_empty());
    assert_eq!(project.read("notes.csv"), "mine\n");
    project.run(&["runs"]).prints("There are no runs yet.\n");
}
