//! `mcp-run eval`

mod findings;
mod isolation;
mod resuming;
mod scoring;
mod sharing;
mod statistics;

use serde_json::{Value, json};

use crate::batch::question;
use crate::support::docs::blocks;
use crate::support::model::{Answer, MockModel, text};
use crate::support::{Project, Ran};

const SUMS: &str = "question,answer\n1+1,2\n2+2,4\n3+3,6\n4+4,8\n";
const ASKS: &str = r#"llm.chat((vars.style ?? "") + input.question).content"#;

/// `good` is always right. Any other model is right only about 1+1, unless it is asked nicely.
pub fn adds(request: &Value) -> Answer {
    let asked = question(request);
    let digit = asked
        .chars()
        .last()
        .and_then(|last| last.to_digit(10))
        .unwrap_or(0);
    let is_right = request["model"] == "good" || digit == 1 || asked.starts_with("please");
    text(&(if is_right { 2 * digit } else { 0 }).to_string()).cost(0.01)
}

pub fn sums(model: &MockModel) -> Project {
    Project::script(ASKS).file("rows.csv", SUMS).model(model)
}

#[track_caller]
fn eval(project: &Project, flags: &str) -> Ran {
    project.shell(&format!("exec mcp-run eval main.rhai rows.csv {flags}"))
}

fn field(report: &Value, name: &str) -> Value {
    report["variants"]
        .as_array()
        .unwrap()
        .iter()
        .map(|variant| variant[name].clone())
        .collect()
}

#[test]
fn a_grid_has_a_score_and_a_cost_for_each_variant() {
    let model = MockModel::with(adds);
    let project = sums(&model);
    let flags = "--expect answer --vary model=poor,good --vary 'style=,\"please, \"'";
    let report = eval(&project, &format!("{flags} --json")).json();
    assert_eq!(field(&report, "score"), json!([0.25, 1.0, 1.0, 1.0]));
    assert_eq!(
        report["variants"][1]["vary"],
        json!({ "model": "poor", "style": "please," })
    );
    assert_eq!(field(&report, "tokens"), json!([60, 60, 60, 60]));
    assert_eq!(report["variants"][0]["cost"], 0.04);
    let table = eval(&project, flags)
        .exits(0)
        .stdout_has("won 3, lost 0: may be noise (p = 0.250)")
        .stdout;
    assert_eq!(model.requests().len(), 16);
    project.run(&["runs", "eval-1"]).stdout_has(&table);
    assert_eq!(
        project
            .run(&["runs", "--json"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn scripts_can_be_compared_and_min_decides_the_exit_code() {
    let model = MockModel::with(adds);
    let project = sums(&model).file("other.rhai", "parse_int(input.question[0..1]) * 2");
    let flags = "--expect answer --vary script=other.rhai,main.rhai --min";
    eval(&project, &format!("{flags} 0.25"))
        .exits(0)
        .stdout_has("won 0, lost 3");
    eval(&project, &format!("{flags} 0.3"))
        .exits(1)
        .stdout_has("1.000")
        .stderr_has("script=main.rhai scores 0.25, below --min 0.3");
}

#[test]
fn repeats_are_paid_for_each_and_count_as_one_row() {
    let model = MockModel::replies(["2", "0", "2"].map(text));
    let report = eval(&sums(&model), "--expect answer --limit 1 --repeat 3 --json").json();
    assert_eq!(
        (&report["rows"], field(&report, "score")),
        (&json!(1), json!([2.0 / 3.0]))
    );
    assert_eq!(field(&report, "interval"), json!([null]));
}

#[test]
fn a_mistake_is_refused_before_anything_is_paid_for() {
    let model = MockModel::with(adds);
    let project = sums(&model)
        .file("broken.rhai", "let = ;")
        .file("empty.csv", "question,answer\n");
    for (flags, cause) in [
        ("", "--expect"),
        ("--expect answer --score main.rhai", "cannot be used with"),
        ("--expect anser", "is it `answer`?"),
        (
            "--expect answer --input '{{question}} {{answer}}'",
            "which --expect hides",
        ),
        (
            "--expect answer --vary script=main.rhai,broken.rhai",
            "broken.rhai",
        ),
        ("--score missing.rhai", "missing.rhai"),
        ("--expect answer --vary model=a,a", "twice"),
        ("--expect answer --vary model=a --vary model=b", "twice"),
        ("--expect answer --vary model", "NAME=A,B"),
        ("--expect answer --min nan", "a number"),
        ("--expect answer --no-journal", "needs the journal"),
    ] {
        eval(&project, flags).exits(2).stderr_has(cause);
    }
    project
        .shell("mcp-run eval main.rhai empty.csv --expect answer")
        .exits(2)
        .stderr_has("has no rows");
    assert!(model.requests().is_empty());
    project.run(&["runs"]).prints("There are no runs yet.\n");
    eval(&project, "--expect answer --vary stlye=a,b")
        .stderr_has("`vars.stlye`, which the script never names");
}

#[test]
fn the_manuals_examples_run() {
    let model = MockModel::with(|request| match request["response_format"].is_null() {
        true => text("Paris"),
        false => text(r#"{"polite": true}"#),
    });
    let scripts = blocks("docs/eval.md", "rhai");
    let project = Project::new()
        .file("answer.rhai", &scripts[0])
        .file("brief.rhai", &scripts[1])
        .file("judge.rhai", &scripts[2])
        .model(&model);
    let commands = blocks("docs/eval.md", "sh");
    project.shell(&commands[0]).exits(0).stdout_has("0.333");
    assert_eq!(project.read("scores.csv").lines().count(), 7);
    project.shell(&commands[1]).exits(0).stdout_has("won 1");
    assert_eq!(model.requests().len(), 6 + 3);
    project
        .shell(&commands[2])
        .exits(0)
        .stdout_has("polite 1.000");
}
