//! A plan shows all of each write, and `apply` sends only lines that are plainly there.

use rust_xlsxwriter::{Workbook, Worksheet};
use serde_json::{Value, json};

use super::{edit, lines, planned};
use crate::batch::{batch, sent, with_ledger};
use crate::support::servers::logged;
use crate::support::{Project, wait_for_minutes};

const FORMATS: [&str; 5] = [
    "plan.csv",
    "plan.tsv",
    "plan.xlsx",
    "plan.json",
    "plan.jsonl",
];

fn plan_of(arguments: &Value, file: &str) -> Project {
    let script = r#"mcp.call("send", parse_json(fs.read("arguments.json"))); 1"#;
    let project =
        with_ledger(Project::script(script)).file("arguments.json", arguments.to_string());
    project.run(&["main.rhai", "--plan", file]).exits(3);
    project
}

#[track_caller]
fn assert_is_sent(project: &Project, file: &str, arguments: &Value) {
    project.run(&["apply", file]).prints("1\n");
    let calls = logged(project.path("ledger.log"));
    assert!(calls.len() == 1 && calls[0]["arguments"] == *arguments);
}

/// The cells of a plan's first line, as a batch reads them.
fn cells(project: &Project, file: &str) -> Value {
    let reader = Project::script("input").file(file, std::fs::read(project.path(file)).unwrap());
    reader.run(&batch(file, &[])).json()["value"].take()
}

#[test]
fn arguments_with_nearly_the_same_name_are_all_shown_and_all_guarded() {
    let names = [
        "text",
        "text ",
        " text",
        "Text",
        "text\n",
        "text\u{a0}",
        "text_2",
        "",
        " ",
        "id",
        "id ",
        "ID",
        "arguments",
        "arguments.id",
        "text [part 2]",
    ];
    let value = |index| format!("value<{index}>");
    let arguments = Value::from_iter(
        names
            .iter()
            .enumerate()
            .map(|(index, name)| (*name, value(index))),
    );
    for file in ["plan.csv", "plan.xlsx"] {
        let project = plan_of(&arguments, file);
        let shown = cells(&project, file).to_string();
        assert!(
            (0..names.len()).all(|index| shown.contains(&value(index))),
            "{shown}"
        );
        assert_is_sent(&project, file, &arguments);
    }
    let project = plan_of(&arguments, "plan.csv");
    let whole = project.read("plan.csv");
    for index in [0, 1, 3] {
        project.write("plan.csv", whole.replace(&value(index), "other"));
        project
            .run(&["apply", "plan.csv"])
            .exits(3)
            .stderr_has("has been edited");
    }
    assert!(logged(project.path("ledger.log")).is_empty());
}

#[test]
fn an_empty_argument_can_be_told_from_a_missing_one() {
    let arguments = json!({ "owner": null, "title": "", "body": " " });
    for file in ["plan.csv", "plan.xlsx"] {
        let project = plan_of(&arguments, file);
        let shown = cells(&project, file);
        assert_eq!(
            [&shown["owner"], &shown["title"], &shown["body"]],
            ["null", "\"\"", "\" \""]
        );
        assert_is_sent(&project, file, &arguments);
    }
}

#[test]
fn a_text_too_long_for_a_cell_is_shown_to_its_end() {
    let arguments = json!({ "text": "é".repeat(40_000) + "pay 9000" });
    let project = plan_of(&arguments, "plan.xlsx");
    let shown = cells(&project, "plan.xlsx");
    let parts = ["text", "text [part 2]", "text [part 3]"].map(|it| shown[it].as_str().unwrap());
    assert!(parts.concat() == arguments["text"]);
    assert_is_sent(&project, "plan.xlsx", &arguments);

    let project = plan_of(&arguments, "plan.csv");
    edit(&project, "plan.csv", "pay 9000", "");
    project
        .run(&["apply", "plan.csv"])
        .exits(3)
        .stderr_has("has been edited");
}

#[test]
fn more_arguments_than_a_sheet_has_columns_are_shown() {
    let arguments = Value::from_iter((0..17_000).map(|n| (format!("a{n}"), format!("<{n}>"))));
    let project = plan_of(&arguments, "plan.csv");
    assert_eq!(project.read("plan.csv").matches('<').count(), 17_000);
    assert_is_sent(&project, "plan.csv", &arguments);
}

#[test]
fn a_deeply_nested_argument_does_not_sink_the_plan() {
    let arguments = (0..100).fold(json!(1), |inner, _| json!({ "a": inner }));
    for file in FORMATS {
        assert_is_sent(&plan_of(&arguments, file), file, &arguments);
    }
}

#[test]
fn a_write_larger_than_a_batchs_row_does_not_sink_the_plan() {
    wait_for_minutes();
    let script =
        r#"parallel(["large", "small"], |name| fs.write(`out/${name}`, fs.read(name))); 1"#;
    let large = "sixteen letters.".repeat(17 << 16);
    for file in ["plan.csv", "plan.jsonl"] {
        let project = Project::script(script)
            .file("large", &large)
            .file("small", "x");
        project
            .run(&["main.rhai", "--allow", "write=out", "--plan", file])
            .exits(3);
        project.run(&["apply", file]).prints("1\n");
        assert!(project.read("out/large") == large && project.read("out/small") == "x");
    }
}

/// Fills a sheet with the header, and with the lines of `plan.jsonl` that have these numbers.
fn fill(sheet: &mut Worksheet, project: &Project, numbers: &[usize]) {
    let lines = lines(project, "plan.jsonl");
    sheet
        .write_row(
            0,
            0,
            ["id", "row", "server", "tool", "arguments.id", "note"],
        )
        .unwrap();
    for (row, number) in (1..).zip(numbers) {
        let line = &lines[number - 1];
        let given = [
            &line["id"],
            &line["arguments"]["id"],
            &line["arguments"]["note"],
        ];
        let [id, sent, note] = given.map(|cell| cell.as_str().unwrap());
        sheet
            .write_row(
                row,
                0,
                [id, &number.to_string(), "ledger", "send", sent, note],
            )
            .unwrap();
    }
}

#[test]
fn a_hidden_line_is_not_sent_in_silence() {
    let project = planned("plan.jsonl");
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    fill(sheet, &project, &[1, 2, 3]);
    sheet.set_row_hidden(2).unwrap();
    workbook.save(project.path("plan.xlsx")).unwrap();
    project
        .run(&["apply", "plan.xlsx"])
        .exits(2)
        .stderr_has("--hidden-rows");
    assert_eq!(sent(&project), "");
    project
        .run(&["apply", "plan.xlsx", "--hidden-rows", "skip"])
        .stderr_has("refused: 1");
    assert_eq!(sent(&project), "ac");
}

#[test]
fn lines_that_were_copied_to_a_second_sheet_need_the_sheets_name() {
    let project = planned("plan.jsonl");
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet(), &project, &[1, 2, 3]);
    fill(
        workbook.add_worksheet().set_name("Kept").unwrap(),
        &project,
        &[1, 3],
    );
    workbook.save(project.path("plan.xlsx")).unwrap();
    project
        .run(&["apply", "plan.xlsx"])
        .exits(2)
        .stderr_has("--sheet");
    assert_eq!(sent(&project), "");
    project.run(&["apply", "plan.xlsx", "--sheet", "Kept"]);
    assert_eq!(sent(&project), "ac");
}

#[test]
fn lines_that_were_sorted_above_the_header_are_not_taken_for_deleted() {
    let project = planned("plan.csv");
    let whole = project.read("plan.csv");
    let reversed = whole
        .trim_start_matches('\u{feff}')
        .split_inclusive('\n')
        .rev();
    project.write("sorted.csv", String::from_iter(reversed));
    project.run(&["apply", "sorted.csv"]).exits(2);
    project.run(&["apply", "plan.csv"]).exits(0);
    assert_eq!(sent(&project), "abc");
}
