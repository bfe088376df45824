//! Single rows: `--rows`, `--details`, `runs --row` and `runs -o`.

use serde_json::json;

use super::{ASKS_MODEL, batch, numbered_lines, questions, records, shout, values};
use crate::journal::{received, with_ledger};
use crate::support::Project;
use crate::support::model::{MockModel, call, text};

fn lettered(model: &MockModel) -> Project {
    Project::script(ASKS_MODEL)
        .file("rows.txt", "a\nb\nc\nd\ne\n")
        .model(model)
}

#[test]
fn only_the_named_rows_run_and_the_others_keep_their_results() {
    let model = MockModel::with(shout);
    let project = lettered(&model);
    let run = |flags: &[&str]| {
        project
            .run(&batch("rows.txt", &[&["-o", "out.jsonl"], flags].concat()))
            .exits(0);
        values(&project.read("out.jsonl"))
    };
    assert_eq!(run(&["--rows", "2,4-"]), json!(["B", "D", "E"]));
    assert_eq!(records(&project.read("out.jsonl"))[1]["row"], 4);
    project.write("main.rhai", r#"llm.chat(input + "!").content"#);
    assert_eq!(run(&["--rows", "1-2"]), json!(["A!", "B!", "D", "E"]));
    assert_eq!(
        run(&["--rows", "1", "--fresh"]),
        json!(["A!", "B!", "D", "E"])
    );
    assert_eq!(run(&[]), json!(["A!", "B!", "C!", "D!", "E!"]));
    assert_eq!(
        questions(&model),
        ["a!", "a!", "b", "b!", "c!", "d", "d!", "e", "e!"]
    );
}

#[test]
fn a_failure_outside_the_named_rows_stays_in_the_output_and_fails_nothing() {
    let project = Project::script(r#"if input == "2" { throw "no" } input"#)
        .file("rows.txt", numbered_lines(3));
    project.run(&batch("rows.txt", &[])).exits(1);
    let ran = project.run(&batch("rows.txt", &["--rows", "3"])).exits(0);
    assert_eq!(records(&ran.stdout)[1]["error"]["message"], "no");
    project.run(&["runs"]).stdout_has("1 failed");
}

#[test]
fn rows_that_are_not_there_are_named() {
    let project = Project::script("input").file("rows.txt", numbered_lines(3));
    let run = |rows| project.run(&batch("rows.txt", &["--rows", rows]));
    run("7")
        .exits(2)
        .stderr_has("--rows names row 7, and the input has 3 rows");
    run("3-5").exits(0).stderr_has("--rows names row 5");
    for bad in ["0", "3-2", "x", "1,,2"] {
        run(bad).exits(2).stderr_has("rows count from 1");
    }
}

#[test]
fn details_are_the_same_whether_a_row_ran_or_was_reused() {
    let model = MockModel::with(|request| shout(request).cost(0.25));
    let project = lettered(&model).file("main.rhai", "#{ cost: llm.chat(input).content }");
    let run = || {
        project
            .run(&batch(
                "rows.txt",
                &["--details", "-j", "1", "--limit", "2"],
            ))
            .exits(0)
            .stdout
    };
    let first = run();
    let expected = json!({ "row": 2, "input": "b", "value": { "cost": "B" }, "error": null, "run": 2, "tokens": 15, "cost": 0.25 });
    assert_eq!(records(&first)[1], expected);
    assert_eq!(run(), first);
    let flags = [
        "--details",
        "--limit",
        "1",
        "--output-format",
        "csv",
        "--no-journal",
    ];
    project
        .run(&batch("rows.txt", &flags))
        .exits(0)
        .stdout_has("input,value_cost,error,run,tokens,cost")
        .stdout_has("a,A,,,15,0.25");
}

#[test]
fn a_row_is_found_by_its_number_in_the_input_as_it_is_now() {
    let model = MockModel::with(shout);
    let project = lettered(&model);
    project
        .run(&batch("rows.txt", &["--name", "letters"]))
        .exits(0);
    project.write("rows.txt", "e\nz\na\n");
    project
        .run(&batch("rows.txt", &["--name", "letters"]))
        .exits(0);
    for (row, input) in [("1", "e"), ("2", "z"), ("3", "a")] {
        assert_eq!(
            project
                .run(&["runs", "letters", "--row", row, "--json"])
                .json()["input"],
            input
        );
    }
    project
        .run(&["runs", "letters", "--row", "4"])
        .exits(2)
        .stderr_has("no row 4");
    project
        .run(&["runs", "1", "--row", "1"])
        .exits(2)
        .stderr_has("1 is a run");
}

#[test]
fn a_row_shows_what_the_model_was_sent_in_its_dialect() {
    let script = r#"
        let options = #{ system: "Be brief.", tools: mcp.list_tools() };
        let messages = [#{ role: "user", content: input }];
        messages.push(llm.chat(messages, options));
        messages += mcp.dispatch(messages[1].tool_calls);
        llm.chat(messages, options).content"#;
    let as_text = text(r#"{"tool": "read", "arguments": {"id": 7}}"#);
    for (dialect, first) in [
        ("native", call("read", json!({ "id": 7 }))),
        ("json", as_text),
    ] {
        let model = MockModel::replies([first, text("It is 7.")]);
        let project = with_ledger(script, json!({}))
            .file("rows.txt", "Look up 7.\n")
            .model(&model);
        project
            .run(&batch("rows.txt", &["--dialect", dialect]))
            .exits(0);
        let shown = project
            .run(&["runs", "batch-1", "--row", "1"])
            .stdout_has("[reply]\n  It is 7.")
            .stdout;
        for message in model.requests()[1]["messages"].as_array().unwrap() {
            for line in message["content"].as_str().unwrap_or_default().lines() {
                assert!(
                    shown.contains(&format!("  {line}\n")),
                    "no {line:?} in {shown}"
                );
            }
        }
        assert_eq!(shown.matches("Be brief.").count(), 1);
    }
}

#[test]
fn the_output_is_written_again_from_the_journal_alone() {
    let script = r#"
        if input.id == "3" { throw "no" }
        if input.id == "4" { user.ask("Why?"); }
        mcp.call("send", #{ id: input.id });
        #{ twice: input.id + input.id }"#;
    for format in ["jsonl", "json", "csv", "tsv"] {
        let project = with_ledger(script, json!({}))
            .file("rows.csv", "\u{feff}note,id\n=x,1\nbroken\n,3\ny,4\nz,5\n");
        let (own, again) = (format!("own.{format}"), format!("again.{format}"));
        project
            .run(&batch("rows.csv", &["-o", &own, "--details"]))
            .exits(1);
        project.shell("rm rows.csv main.rhai mcp.json").exits(0);
        for _ in 0..2 {
            project
                .run(&["runs", "batch-1", "-o", &again, "--details"])
                .exits(0)
                .stderr_has("not finished");
        }
        assert_eq!(project.read(&again), project.read(&own));
        assert_eq!(received(&project).len(), 2);
        project
            .run(&["runs", "batch-1", "--row", "2"])
            .stdout_has("It was not run: line 3");
    }
}

#[test]
fn writing_it_again_replaces_no_other_file() {
    let project = Project::script("input").file("rows.csv", "id\n1\n");
    project.run(&batch("rows.csv", &[])).exits(0);
    project
        .run(&["runs", "batch-1", "-o", "rows.csv"])
        .exits(2)
        .stderr_has("rows.csv exists");
    assert_eq!(project.read("rows.csv"), "id\n1\n");
    project.run(&["runs", "batch-1", "-o", "out.xlsx"]).exits(0);
    let rows = records(&project.run(&batch("out.xlsx", &[])).stdout);
    assert_eq!(rows[0]["input"]["value_id"], "1");
}
