//! `()`, a map and a figure's text never go into a string in silence.

use serde_json::json;

use super::{failure_of, value_of, with_ledger};
use crate::support::servers::logged;

#[test]
fn a_missing_column_stops_the_row_before_its_mail() {
    for greeting in [
        "`Dear ${input.first_name},`",
        r#"`Dear ${input["first_name"]},`"#,
        r#""Dear " + input.first_name"#,
        r#"input.first_name + ", hello""#,
        r#"{ let text = "Dear "; text += input.first_name; text }"#,
        r#"["Dear", input.first_name].join(" ")"#,
        r#"prompt.render("Dear {{ name }},", #{ name: input.first_name })"#,
        r#"prompt.render("Dear {{ name | title }},", #{ name: input.first_name })"#,
        r#"prompt.render("{{ names | join(' ') }}", #{ names: [input.first_name, input.name] })"#,
        r#"prompt.render("{{ 'Dear ' ~ name }}", #{ name: input.first_name })"#,
        r#"prompt.render("{% set line = 'Dear ' ~ to.name %}{{ line | upper }}", #{ to: #{ name: input.first_name } })"#,
        r#"prompt.render("{{ 'Dear %s' | format(name) }}", #{ name: input.first_name })"#,
        r#"prompt.render("{{ 'Dear {}'.format(name) }}", #{ name: input.first_name })"#,
        r#"prompt.render("{{ ', '.join(names) }}", #{ names: [input.name, input.first_name] })"#,
        r#"prompt.render("{{ all }}{% if name is none %}!{% endif %}{{ name | e }}", #{ name: input.first_name, all: [()] })"#,
        "parallel([1], |n| `Dear ${input.first_name},`)[0]",
        r#"llm.chat(#{ role: "user", content: input.first_name }).content"#,
    ] {
        let script = format!("// Mails one row.\nmcp.call(\"send\", #{{ text: {greeting} }})");
        let project = with_ledger(&script).file("rows.csv", "email,name\na@example.com,Ada\n");
        let ran = project.run(&["batch", "main.rhai", "rows.csv"]).exits(1);
        ran.stderr_has("main.rhai:2")
            .stdout_has("`input` has no field `first_name`, only `email`, `name`");
        assert!(logged(project.path("log")).is_empty(), "{greeting}");
    }
}

#[test]
fn a_join_that_would_garble_a_value_is_an_error_at_its_line() {
    for (code, message) in [
        ("`${row.note}`", "the field `note` of `row` has no value"),
        (
            "`${row.to.town}`",
            "`row.to` has no field `town`, only `city`",
        ),
        ("`${vars.tone}`", "`vars` has no field `tone`"),
        ("`${[row.note]}`", "`()` cannot be joined"),
        ("try { `${row.note}` } catch { 1 }", "`()` cannot be joined"),
        ("`${row}`", "`to_json(value)`"),
        (r#""To " + row.to"#, "a map cannot be joined"),
        (r#""To " + [[row.to]]"#, "a map cannot be joined"),
        ("row.amount + 1", "`parse_float(text)`"),
        ("0.5 + row.price", "`parse_float(text)`"),
        ("row.blank + 1", "`parse_float(text)`"),
        ("row.amount += 1;", "`parse_float(text)`"),
        ("let total = 0; total += row.blank;", "`parse_float(text)`"),
    ] {
        let row =
            r#"#{ amount: "12.5", price: "$1,200", blank: "", note: (), to: #{ city: "Oslo" } }"#;
        failure_of(&format!("let row = {row};\n{code}"))
            .stderr_has("main.rhai:2")
            .stderr_has(message);
    }
}

#[test]
fn joins_that_are_meant_work() {
    let script = r#"
        let row = #{ name: "Item ", n: 7 };
        let text = "";
        text += row.n;
        [2 + " of " + 1.0, "0" + row.n, "" + 20 + 26, row.name + row.n, text, `${[1]}${row.note ?? ""}`,
            prompt.render("{{ a | default('none') }}{% if a %}{{ a }}{% endif %}{{ 'x' | indent(width=1, first=true) | upper }}", #{ a: () })]"#;
    let expected = ["2 of 1.0", "07", "2026", "Item 7", "7", "[1]", "none X"];
    assert_eq!(value_of(script), json!(expected));
}

#[test]
fn the_word_none_is_written_where_it_does_not_stand_for_nothing() {
    let script = r#"[
        "{{ 'Said: ' ~ said }}",
        "{{ 'To ' ~ (name | default('None')) }}",
        "{{ 'To ' ~ (name or 'None') }}",
        "{{ 'None' if name is none else name }}",
        "{% if name == none %}None{% else %}{{ name }}{% endif %}",
        "{{ 'None' if name == none else name }}",
        "{% set shown = name if name != none else 'None' %}{{ shown }}",
        "None: {{ row }} {{ row | tojson }}",
    ].map(|text| prompt.render(text, #{ name: (), said: "None", row: [()] }))"#;
    let expected = [
        "Said: None",
        "To None",
        "To None",
        "None",
        "None",
        "None",
        "None",
        "None: [null] [null]",
    ];
    assert_eq!(value_of(script), json!(expected));
}
