//! A plan that has been through a spreadsheet.

use serde_json::{Value, json};

use super::edit;
use crate::batch::{batch, with_ledger};
use crate::support::servers::logged;
use crate::support::{Project, wait_for_minutes};

/// Plans one write of each value, as its `v`.
fn plan_of(values: &[Value], file: &str) -> Project {
    let rows = values
        .iter()
        .map(|value| format!("{}\n", json!({ "v": value })));
    let project = with_ledger(Project::script(r#"mcp.call("send", input); 1"#))
        .file("rows.jsonl", String::from_iter(rows));
    project
        .run(&batch("rows.jsonl", &["-j", "1", "--plan", file]))
        .exits(3);
    project
}

fn received(project: &Project) -> Vec<Value> {
    logged(project.path("ledger.log"))
        .iter()
        .map(|call| call["arguments"]["v"].clone())
        .collect()
}

/// Plans the first of each pair, puts the second in its cell, and gives what is sent.
fn sent_with_cells(pairs: &[(Value, &str)], separator: char) -> Vec<Value> {
    let values = Vec::from_iter(pairs.iter().map(|(value, _)| value.clone()));
    let project = plan_of(&values, "plan.jsonl");
    let lines = super::lines(&project, "plan.jsonl").into_iter().zip(pairs);
    let lines = lines.map(|(line, (_, cell))| {
        let cells = [
            line["id"].as_str().unwrap(),
            &line["row"].to_string(),
            "ledger",
            "send",
            cell,
        ];
        cells
            .map(|cell| format!("\"{}\"", cell.replace('"', "\"\"")))
            .join(&separator.to_string())
            + "\r\n"
    });
    let header = "id,row,server,tool,v\r\n".replace(',', &separator.to_string());
    project.write("saved.csv", header + &String::from_iter(lines.rev()));
    project
        .run(&["apply", "saved.csv"])
        .stderr_has("refused: 0.");
    received(&project)
}

#[test]
fn a_respelt_cell_approves_the_write_as_it_was_planned() {
    let pairs = [
        (json!("007"), "7"),
        (json!(1200.5), "1200,5"),
        (json!(1200.5), "1.200,50"),
        (json!(1.0), "1"),
        (json!("12345678901234567890"), "1,23457E+19"),
        (json!("4111111111111111"), "4111111111111110"),
        (json!(0.1 + 0.2), "0,3"),
        (json!("50%"), "50,00 %"),
        (json!("1e3"), "1,00E+03"),
        (json!("+4930123456"), "4930123456"),
        (json!(true), "WAHR"),
        (json!("2026-03-04"), "04.03.2026"),
        (json!("2026-03-04"), "3/4/26"),
        (json!("2026-03-04"), "46085"),
        (json!("2026-03-04T15:06:07"), "3/4/2026 3:06 PM"),
        (json!("1-2"), "02-Jan"),
        (json!("MARCH1"), "01-Mar"),
        (json!("9:05"), "09:05:00 AM"),
        (json!("=1+1"), "'=1+1"),
        (json!("  'quoted'"), "'quoted'"),
        (json!("two\nlines"), "two\r\nlines"),
        (json!({ "a": [1, "b"] }), r#"{"a":[1,"b"]}"#),
        (Value::Null, ""),
    ];
    assert_eq!(sent_with_cells(&pairs, ';'), pairs.map(|(value, _)| value));
}

#[test]
fn a_cell_that_says_something_else_is_an_edit() {
    let pairs = [
        (json!(1200.5), "1200"),
        (json!(1200.5), "1201"),
        (json!(100), "-100"),
        (json!(100), "1000"),
        (json!(1200), "1.200"),
        (json!("1,500"), "1.5"),
        (json!("1,500"), "1,5"),
        (json!("1.500"), "1500"),
        (json!("$12,250"), "$12.25"),
        (json!(1.5), "1,500"),
        (json!(19.99), "20"),
        (json!("123456789012"), "123456789013"),
        (json!("$5"), "€5"),
        (json!(true), "FALSE"),
        (json!("2026-03-04"), "2026-04-03"),
        (json!("2026-03-04"), "3/5/2026"),
        (json!("2026-03-04"), "3/4/2027"),
        (json!("03/04/2026"), "04/03/2026"),
        (json!("9:05"), "9:05 PM"),
        (json!("Dear Sir"), "Dear sir"),
        (json!("Dear Sir"), ""),
        (Value::Null, "x"),
    ];
    for separator in [',', ';'] {
        assert_eq!(sent_with_cells(&pairs, separator), [] as [Value; 0]);
    }
}

#[test]
fn text_that_could_be_two_numbers_is_respelt_only_where_commas_separate_cells() {
    let pairs = [(json!("1,500"), "1500"), (json!("1.500"), "1.5")];
    assert_eq!(sent_with_cells(&pairs, ','), ["1,500", "1.500"]);
    assert_eq!(sent_with_cells(&pairs, ';'), [] as [Value; 0]);
}

#[test]
fn text_stays_text_and_no_argument_takes_the_plans_own_columns() {
    let script = r#"mcp.call("send", #{ id: "=HYPERLINK(\"x\")", "=tool": "@a", Row: 1 }); 1"#;
    let project = with_ledger(Project::script(script));
    project.run(&["main.rhai", "--plan", "plan.csv"]).exits(3);
    let plan = project.read("plan.csv");
    assert!(
        plan.starts_with("\u{feff}id,row,server,tool,arguments.=tool,arguments.Row,arguments.id"),
        "{plan}"
    );
    assert!(
        plan.contains(r#",1,ledger,send,'@a,1,"'=HYPERLINK(""x"")""#),
        "{plan}"
    );
    edit(&project, "plan.csv", "\u{feff}", "");
    project.run(&["apply", "plan.csv"]).prints("1\n");
}

fn awkward_values() -> Vec<Value> {
    let texts = [
        "007",
        "1,5",
        "1e3",
        "12345678901234567890",
        "50%",
        "$5",
        "(5)",
        "1/2",
        "3-4",
        "2026-03-04",
        "04.03.2026",
        "3/4/26",
        "2026-03-04T15:06:07",
        "2026-03-04 15:06:07.25",
        "9:05",
        "25:61",
        "Sep 2",
        "TRUE",
        "true",
        "=1+1",
        "-5",
        "+49 30 123",
        " padded ",
        "a\nb",
        "say \"hi\"; then, go",
        "Zürich 東京",
        "'quoted",
        "",
    ];
    let others = [
        json!(0.1 + 0.2),
        json!(-1200.5),
        json!(1e-7),
        json!(i64::MAX),
        json!(false),
        json!([1, { "a": null }]),
    ];
    texts
        .map(Value::from)
        .into_iter()
        .chain(others)
        .chain(["x".repeat(40_000).into()])
        .collect()
}

#[test]
fn each_format_comes_back_as_it_was_written() {
    for file in ["plan.csv", "plan.tsv", "plan.xlsx", "plan.json"] {
        let project = plan_of(&awkward_values(), file);
        project.run(&["apply", file]).exits(0);
        assert_eq!(received(&project), awkward_values());
    }
}

#[test]
#[ignore = "needs LibreOffice"]
fn a_plan_comes_back_from_libreoffice() {
    wait_for_minutes();
    // The numbers are the separator, the quote, UTF-8, and the language. `true` has it look for dates.
    let (american, german) = (
        "CSV:44,34,76,1,,1033,false,true",
        "CSV:44,34,76,1,,1031,false,true",
    );
    let semicolons = "csv:Text - txt - csv (StarCalc):59,34,76";
    for (file, reading, saving) in [
        (
            "plan.csv",
            american,
            "csv:Text - txt - csv (StarCalc):44,34,76",
        ),
        ("plan.csv", german, semicolons),
        ("plan.csv", american, "xlsx"),
        ("plan.csv", german, "xlsx"),
        ("plan.xlsx", "Calc MS Excel 2007 XML", semicolons),
    ] {
        let project = plan_of(&awkward_values(), file);
        let convert = format!(
            "soffice --headless --infilter='{reading}' --convert-to '{saving}' --outdir saved {file}"
        );
        project
            .shell(&format!("{convert}; mcp-run apply saved/plan.*"))
            .exits(0);
        assert_eq!(received(&project), awkward_values());
    }
}
