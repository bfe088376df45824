//! Cells whose value is not what their sheet shows.

use rust_xlsxwriter::{Format, Workbook, Worksheet};
use serde_json::json;

use super::{batch, echo, values};
use crate::support::Project;

fn workbook(fill: impl FnOnce(&mut Worksheet)) -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Q&A").unwrap();
    sheet
        .write_row(0, 0, ["id", "cell"])
        .unwrap()
        .write_column(1, 0, [1, 2])
        .unwrap();
    fill(sheet);
    workbook.save_to_buffer().unwrap()
}

#[test]
fn a_format_that_shows_other_digits_is_named_with_its_cell() {
    for (number, format, cause) in [
        (2134.0, "00000", Some("without the zeros")),
        (5551234.0, r"000\-0000", Some("without the zeros")),
        (0.05, "0%", Some("read as a fraction")),
        (2.345, "0.00", Some("digits that its format hides")),
        (
            12000.0,
            r#"#,##0,"k""#,
            Some("digits that its format hides"),
        ),
        (12134.0, "00000", None),
        (0.5, "0.00", None),
        (1234.5, r#"[$€-407] #,##0.00_);[Red]\(#,##0.00\)"#, None),
        (0.1 + 0.2, r#"0.0 "days""#, None),
        (46000.5, "yyyy-mm-dd hh:mm:ss.00", None),
        (2.345, "General", None),
    ] {
        let file = workbook(|sheet| {
            _ = sheet
                .write_with_format(2, 1, number, &Format::new().set_num_format(format))
                .unwrap()
        });
        let ran = echo("rows.xlsx", file, &[]).exits(0);
        assert_eq!(
            ran.stderr.contains("warning"),
            cause.is_some(),
            "{format}: {ran}"
        );
        if let Some(cause) = cause {
            ran.stderr_has(cause).stderr_has(&format!("B3 is {number}"));
        }
    }
}

#[test]
fn merged_cells_and_hidden_rows_are_named_once_and_keep_their_values() {
    let file = workbook(|sheet| {
        _ = sheet
            .merge_range(1, 1, 2, 1, "north", &Format::new())
            .unwrap()
            .set_row_hidden(2)
            .unwrap()
    });
    let ran = echo("rows.xlsx", file, &["--key", "id"])
        .exits(0)
        .stderr_has("hidden and filtered rows are read too (row 3)");
    assert_eq!(
        values(&ran.stdout),
        json!([{ "id": 1, "cell": "north" }, { "id": 2, "cell": "" }])
    );
    assert_eq!(ran.stderr.matches("(B2:B3); unmerge").count(), 1);
}

#[test]
fn a_formula_that_was_never_calculated_is_named() {
    let file = workbook(|sheet| {
        _ = sheet
            .set_formula_result_default("")
            .write_formula(1, 1, "=A2*2")
            .unwrap()
    });
    let project = Project::script("input").file("text.xlsx", file);
    super::assert_no_warning(project.run(&batch("text.xlsx", &[])));
    // As openpyxl writes it, with no type.
    project.shell(r#"python3 -m zipfile -e text.xlsx x; cd x; sed -i 's/ t="str"//' xl/worksheets/*; python3 -m zipfile -c ../rows.xlsx *"#).exits(0);
    project
        .run(&batch("rows.xlsx", &[]))
        .exits(0)
        .stderr_has("never calculated is read as empty (B2)");
}

#[test]
fn text_that_could_be_two_numbers_is_not_guessed() {
    let file = workbook(|sheet| _ = sheet.write_column(1, 1, ["1.250,5", "3.400"]).unwrap());
    let project = Project::script(
        r#"const INPUT_SCHEMA = #{ properties: #{ cell: #{ type: "number" } } }; input.cell"#,
    )
    .file("rows.xlsx", file);
    project
        .run(&batch("rows.xlsx", &[]))
        .exits(1)
        .stderr_has(r#""3.400" could be 3.4 or 3400"#);
    assert_eq!(
        values(&project.run(&batch("rows.xlsx", &["--decimal", ","])).stdout),
        json!([1250.5, 3400.0])
    );
}

#[test]
fn a_table_inside_a_quoted_cell_does_not_change_the_separator() {
    for (line, count) in [("a;b;c\n", 5), ("| a | b |\n", 80), ("a\tb\n", 29)] {
        let cell = format!("See:\n\n{}end", line.repeat(count));
        let ran = echo("rows.csv", format!("id,cell\n1,\"{cell}\"\n"), &[]).exits(0);
        assert_eq!(values(&ran.stdout), json!([{ "id": "1", "cell": cell }]));
    }
}

/// Earlier releases read such a line break as LF, and their journals know the row by that.
#[test]
fn a_row_whose_line_breaks_were_saved_anew_is_not_sent_again() {
    let project = super::with_ledger(Project::script(r#"mcp.call("send", input); 1"#));
    for text in ["id,cell\n1,\"a\nb\"\n", "id,cell\n1,\"a\r\nb\"\n"] {
        project.write("rows.csv", text);
        project.run(&batch("rows.csv", &[])).exits(0);
    }
    let sent = crate::support::servers::logged(project.path("ledger.log"));
    assert_eq!(sent.len(), 1);
}

#[test]
fn a_line_break_in_a_quoted_cell_stays_as_it_is() {
    let ran = echo("rows.csv", "id,cell\r\n1,\"a\r\nb\nc\rd\r\n\r\n\"\r\n", &[]).exits(0);
    assert_eq!(values(&ran.stdout)[0]["cell"], "a\r\nb\nc\rd\r\n\r\n");
}
