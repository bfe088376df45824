//! The habits of JavaScript and Python. In `habits.txt`, each script is followed by the value it must have.

use std::fs;

use serde_json::{Value, json};

use super::check::files_in;
use crate::support::docs::blocks;
use crate::support::{Project, repository};

fn findings(project: &Project, path: &str) -> Vec<Value> {
    let ran = project.run(&["check", "--offline", "--json", path]);
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran}"))
}

/// `source` with each line as the findings say to write it.
fn mended<'a>(source: &str, findings: impl DoubleEndedIterator<Item = &'a Value>) -> String {
    let mut lines = Vec::from_iter(source.lines());
    for finding in findings.rev() {
        let text = finding["fix"]["text"].as_str();
        let text = text.unwrap_or_else(|| panic!("{source}\n{finding}"));
        let number = |value: &Value| value.as_u64().unwrap() as usize;
        let replaced = number(&finding["line"]) - 1..number(&finding["fix"]["last_line"]);
        lines.splice(replaced, [text]);
    }
    lines.join("\n")
}

#[test]
fn one_round_of_hints_gives_a_script_that_does_what_was_meant() {
    let project = Project::new().config(json!({ "allow": { "write": "out" } }));
    let (mut cases, mut source) = (Vec::new(), String::new());
    for line in include_str!("habits.txt").split_inclusive('\n') {
        match line.strip_prefix("→ ") {
            Some(value) => {
                let name = format!("cases/{}.rhai", cases.len());
                project.write(&name, &source);
                cases.push((name, std::mem::take(&mut source), value));
            }
            None => source += line,
        }
    }
    let found = findings(&project, "cases");
    let mut wrong = String::new();
    for (name, source, value) in cases {
        let script = mended(&source, found.iter().filter(|it| it["file"] == *name));
        project.write(&name, &script);
        let ran = project.run(&[&name, "--json", "--quiet", "--no-journal"]);
        let value: Value = serde_json::from_str(value).unwrap();
        if serde_json::from_str(&ran.stdout).ok() != Some(value) {
            wrong += &format!("{source}\n{script}\n{ran}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    assert_eq!(findings(&project, "cases"), Vec::<Value>::new());
}

#[test]
fn rhai_is_not_flagged_beside_a_habit() {
    let tricky = r##"
        // x => x === 1, f"{x}" and None
        /* def f(x): /* nested */ return {a: 1} */
        let length = #{ length: 2, items: || 1 };
        let text = "a => b; 'c' # d ? e : f" + `x === ${length.length} or {y}` + #"raw "1" # \d"#;
        let done = text.contains('a') || length.items.call() == 1;
        let list = [1];
        list.append([2]);
        text.append("x");
        if (done) { list.push(7 / 2); }
        for (item, index) in list { print(item + index); }
        let sum = { let a = 1; a + 1 };
        switch sum { 1 | 2 if done => (), 3..5 => {}, _ => { sum = 0; } }
        let same = { sum };
        fn str(x) { x }
        str(len(list))"##;
    let mut sources = blocks("docs/reference.md", "rhai");
    sources.extend(blocks("docs/rhai.md", "rhai"));
    sources.push(tricky.to_owned());
    let mut files = files_in(&repository("scripts"), "rhai");
    files.push(repository("tests/cli/script/sound.rhai"));
    sources.extend(files.iter().map(|it| fs::read_to_string(it).unwrap()));

    let project = Project::new();
    for (index, source) in sources.iter().enumerate() {
        project.write(
            &format!("cases/{index}.rhai"),
            format!("{source}\n;var habit = 1;"),
        );
    }
    let mut found = findings(&project, "cases");
    found.retain(|finding| {
        finding.get("fix").is_some() || finding["message"].as_str().unwrap().contains("Rhai")
    });
    for finding in &found {
        assert_eq!(finding["fix"]["text"], ";let habit = 1;", "{finding}");
    }
    assert_eq!(found.len(), sources.len());
    project.write("main.rhai", tricky);
    assert_eq!(findings(&project, "main.rhai"), Vec::<Value>::new());
}

#[test]
fn a_run_shows_the_findings_that_check_does_in_modules_too() {
    let script =
        "import \"lib\" as lib;\nconst a = {n: 1}\nllm.chat('hi', {temprature: 0});\nlib::f(a)";
    let project = Project::script(script).file("lib.rhai", "def f(a):\n    return a or None\n");
    let checked = project.run(&["check", "main.rhai"]).exits(2);
    let checked = checked
        .stderr_has("lib.rhai:2:")
        .stderr_has("main.rhai:3:17")
        .stderr_has("did you mean `temperature`?");
    let ran = project.run(&["main.rhai"]).exits(2);
    assert_eq!(ran.stderr + "Found 5 mistakes.\n", checked.stderr);
}

#[test]
fn what_cannot_be_rewritten_is_explained_and_hides_no_other_habit() {
    let script = "class Cart { total() { return 0 } }\nlet a = [1]\nlet b = a[::2];\nimport x from './x.js';\nlet c = a === b;";
    let found = findings(&Project::script(script), "main.rhai");
    let lines = Vec::from_iter(
        found
            .iter()
            .map(|it| (it["line"].as_u64().unwrap(), it.get("fix").is_some())),
    );
    assert_eq!(
        lines,
        [(1, false), (2, true), (3, false), (4, false), (5, true)],
        "{found:?}"
    );
}

#[test]
fn a_misspelt_assignment_is_not_taken_for_a_new_variable() {
    let found = findings(
        &Project::script("let total = 0\ntotl = 5;\ntotal"),
        "main.rhai",
    );
    assert_eq!(found[1]["hint"], "did you mean `total`?", "{found:?}");
}

#[test]
fn no_message_shows_a_name_that_the_script_does_not_have() {
    for script in [
        r#"llm.chat("a" "b")"#,
        r#"mcp.call("a", 1"#,
        "let m = [llm, 1][1]; let llm = m; llm.chat()",
        "try { llm.chat([1][0]) } catch (e) { throw e.message }",
        r#"const A = " a"; A.trim(); A"#,
        "let m = [#{}][0]; m[1..]",
        "let n = [1][0]; n.trim(); n",
    ] {
        let ran = Project::script(script).run(&["main.rhai"]);
        assert_ne!(ran.code, Some(0), "{script}");
        for internal in ["__", "_in_place", "$copy"] {
            assert!(!ran.stderr.contains(internal), "{ran}");
        }
    }
}

#[test]
fn bool_is_false_for_nothing_zero_and_what_is_empty() {
    let values = r#"[false, (), 0, 0.0, "", [], #{}, true, -1, 0.5, "0", [0], #{ a: () }, 'a']"#;
    let value = super::value_of(&format!("{values}.map(|it| bool(it))"));
    assert_eq!(value, json!([[false; 7], [true; 7]].concat()));
}
