//! Pure functions, and slips that stock Rhai lets pass.

use serde_json::{Value, json};

use super::value_in;
use crate::support::Project;

#[track_caller]
fn assert_values(cases: &[(&str, Value)]) {
    let blocks = Vec::from_iter(cases.iter().map(|(code, _)| format!("{{ {code} }}")));
    let values = value_in(&Project::script(&format!("[{}]", blocks.join(",\n"))));
    for ((code, expected), value) in cases.iter().zip(values.as_array().unwrap()) {
        assert_eq!(value, expected, "{code}");
    }
}

#[test]
fn lists_are_sorted_sliced_and_grouped() {
    assert_values(&[
        (
            "let a = [0.2, 0.9, 0.5]; a.sort(|x, y| y - x); a",
            json!([0.9, 0.5, 0.2]),
        ),
        (
            "let a = [3, 1, 2]; a.sort(|x, y| x < y); a",
            json!([1, 2, 3]),
        ),
        ("let a = [2, 1.5, 1]; a.sort(); a", json!([1, 1.5, 2])),
        (
            r#"let k = 1; let a = ["bb", "c", "aa"]; a.sort(|x| x.len() * k); a"#,
            json!(["c", "bb", "aa"]),
        ),
        (
            r#"["bb", "c", "aa"].order(|x| [x.len(), x])"#,
            json!(["c", "aa", "bb"]),
        ),
        (
            "let a = [1, 2, 3]; [a[1..], a[..-1], a[-2..], a[1..=1], a[5..], a[1..][0]]",
            json!([[2, 3], [1, 2], [2, 3], [2], [], 2]),
        ),
        (
            r#"let s = "hello"; s[0..1] = "J"; [s, s[1..3], 12[2..4]]"#,
            json!(["Jello", "el", 3]),
        ),
        (
            "[[1, 2].sum(), [1, 0.5].sum(), [].sum(), [#{ n: 2 }].sum(|it| it.n)]",
            json!([3, 1.5, 0, 2]),
        ),
        (r#"[1, "1", 1.0, 2].unique()"#, json!([1, "1", 2])),
        (
            r#"[#{ k: 1 }, #{ k: 1 }].group_by("k")"#,
            json!({ "1": [{ "k": 1 }, { "k": 1 }] }),
        ),
    ]);
}

#[test]
fn text_numbers_and_formats() {
    assert_values(&[
        (
            r#"let r = regex(`(\d)(x)?`); [r.find("a"), r.find_all("1 2"), r.captures("1"), r.split("a1b"), r.replace("1", "<$1>")]"#,
            json!([null, ["1", "2"], ["1", "1", null], ["a", "b"], "<1>"]),
        ),
        (
            "[round(2.675, 2), round(-2.5), round(1250, -2), round(7, 2), 2.5.round()]",
            json!([2.68, -3.0, 1300, 7, 3.0]),
        ),
        (
            "[999, 1000, -123456, -0.001].map(|n| format_number(n, 2))",
            json!(["999.00", "1,000.00", "-123,456.00", "0.00"]),
        ),
        (
            r#"parse_yaml("a: no\nb: [1, '2', true, ~]")"#,
            json!({ "a": "no", "b": [1, "2", true, null] }),
        ),
        (
            r#"parse_csv("id;note\r\n007;\"a;b\"\r\n")"#,
            json!([{ "id": "007", "note": "a;b" }]),
        ),
    ]);
}

#[test]
fn dates_are_read_as_people_write_them() {
    assert_values(&[
        (
            r#"["2026-01-31", "31.01.2026", "1/31/2026", "Saturday, Jan. 31st, 2026", "31 January 2026"].map(|it| date(it)).unique()"#,
            json!(["2026-01-31"]),
        ),
        (
            r#"[date("05/05/2026 2:30 pm"), date("Tue, 1 Jul 2003 10:52:37 +0200"), date(86400.5)]"#,
            json!([
                "2026-05-05T14:30:00Z",
                "2003-07-01T10:52:37+02:00",
                "1970-01-02T00:00:00.5Z"
            ]),
        ),
        (
            r#"let d = date("2026-03-28 12:00", #{ zone: "Europe/Berlin" }); [d.add("1 day"), d.add("1 day") - d, d.weekday]"#,
            json!(["2026-03-29T12:00:00+02:00", 23 * 3600, 6]),
        ),
        (
            r#"let d = date("2026-01-01T23:00:00Z", #{ zone: "+02:00" }); [d.day, d == date("2026-01-01T23:00Z"), `${d}`]"#,
            json!([2, true, "2026-01-02T01:00:00+02:00"]),
        ),
        (
            r#"date("2026-01-31").add("1 month").format("%d/%m")"#,
            json!("28/02"),
        ),
    ]);
}

#[test]
fn a_slip_is_an_error_that_names_the_remedy() {
    for (code, message) in [
        (r#"date("03/04/2026")"#, "could be 2026-04-03 or 2026-03-04"),
        (r#"date("03/04/26")"#, "give its `format`"),
        (r#"date("2026-02-30")"#, "cannot read"),
        (r#"date(0) < "2026-01-01""#, "compares a date with a string"),
        ("let a = [1, 2]; a.sort(|x, y| throw \"mine\");", "mine"),
        (
            "let a = [#{}, #{ s: 1 }]; a.sort(|x| x.s);",
            "cannot sort an integer and ()",
        ),
        (r#"["1"].sum()"#, "parse_float"),
        (r#"regex("(")"#, "unclosed group"),
        (r#"parse_csv("a,b\n1,2\n1,2,3")"#, "line 3"),
        ("let a = []; a.append(#{});", "`push(item)`"),
        ("if 1 not in [1] {}", "if 1 !in [1] {}"),
        ("{a: 1}", "#{a: 1}"),
        ("let (x, y) = [1, 2];", "let x = parts[0]"),
        ("let a = [1]; a[1:]", "`items[1..3]`"),
        (r#"write_file("a", "b")"#, "`fs.write(path, text)`"),
        (r#"post("a", 1)"#, "`http.post(url, body)`"),
        (r#"exec("ls")"#, "`process.run("),
        ("1.5.to_fixed(2)", "`format_number("),
        (r#"mcp.call("git_log")"#, "no mcp.json was found"),
        ("let a = [1]; a[0..][0].nope()", "main.rhai:1:24"),
    ] {
        let ran = Project::script(code)
            .run(&["main.rhai"])
            .stderr_has(message);
        assert_ne!(ran.code, Some(0), "{code}");
    }
}

#[test]
fn a_scripts_own_names_win() {
    let script = r#"fn process(n) { n * 2 } fn date(a) { "mine" } fn sum() { "own" } fn name() { this.name.trim() }
        let fs = #{ read: |path| path }; let person = #{ name: " Ada " };
        [[1].map(|n| process(n)), process(2), date(0), [1].sum(), fs.read("x"), person.name(), process.tools().len()]"#;
    let ran = Project::script(script).run(&["main.rhai"]);
    assert_eq!(ran.stderr, "");
    assert_eq!(ran.json(), json!([[2], 4, "mine", "own", "x", "Ada", 1]));
}

#[test]
fn an_index_before_a_lists_start_means_no_item() {
    let script = "const A = [1, 2]; let b = A; b.set(-3, 9); b.set(-1, 5); [A.get(-3), A.get(-2), A.get(2), b]";
    let value = crate::support::Project::script(script)
        .run(&["main.rhai"])
        .json();
    assert_eq!(value, serde_json::json!([null, 1, null, [1, 5]]));
}

#[test]
fn parse_csv_blames_the_text_only_for_its_own_faults() {
    let script = r#"try { parse_csv("Sales\n\nid,name\n7,Bond\n"); } catch (error) { return error.kind; } "read""#;
    let read = Project::script(script).run(&["main.rhai"]).prints("read\n");
    assert!(read.stderr.contains("taking line 3"), "{}", read.stderr);
    assert!(!read.stderr.contains("--header-line"), "{}", read.stderr);

    let without_temporary_folder = Project::script(script).env("TMPDIR", "missing");
    without_temporary_folder
        .run(&["main.rhai"])
        .prints("file\n");
}

#[test]
fn a_comment_with_three_slashes_may_stand_anywhere() {
    assert_values(&[(
        "/// The price.\nlet price = 2; /** Twice. */ price * 2",
        json!(4),
    )]);
}
