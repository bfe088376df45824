//! `mcp-run test` on files of tests.

use serde_json::{Value, json};

use crate::support::docs::blocks;
use crate::support::model::{MockModel, text};
use crate::support::servers::ledger;
use crate::support::{Project, repository};

/// Each test's error, where each of `bodies` is a test of its own in `project`.
fn errors(project: &Project, bodies: impl IntoIterator<Item = String>) -> Vec<String> {
    let tests = bodies.into_iter().enumerate();
    let tests = tests.map(|(index, body)| format!("fn test_{index}() {{ {body} }}\n"));
    project.write("main_test.rhai", String::from_iter(tests));
    let report = project.run(&["test", "--json"]).exits(1).stdout;
    let report: Vec<Value> = serde_json::from_str(&report).unwrap();
    let error = |result: &Value| result["error"].as_str().unwrap_or("it passed").to_owned();
    report.iter().map(error).collect()
}

#[test]
fn the_bundled_scripts_pass_their_tests_and_each_with_a_branch_has_some() {
    let project = Project::new().with_bundled_scripts();
    let report = project.run(&["test", "scripts"]).exits(0).stdout;
    let with_branches = r"grep -rlE '(if|switch|while|catch) |\?\?|&&' scripts --include='*.rhai'";
    let scripts = project.shell(with_branches).exits(0).stdout;
    for script in scripts.lines().filter(|it| !it.ends_with("_test.rhai")) {
        let tests = script.replace(".rhai", "_test.rhai::");
        assert!(report.contains(&tests), "{script} has no tests");
    }
}

#[test]
fn stubs_answer_every_effect_and_nothing_is_live() {
    let model = MockModel::replies([]);
    let mut project = Project::new().model(&model);
    project = project.env("OTEL_EXPORTER_OTLP_ENDPOINT", model.url());
    project = project.config(json!({ "mcpServers": { "crm": ledger("log") } }));
    for name in ["passing_test.rhai", "subject.rhai"] {
        let source = repository("tests/cli/examples/stubs").join(name);
        project.write(name, std::fs::read(source).unwrap());
    }
    let listing = || project.shell("ls -A . user/").stdout;
    let before = listing();
    project.run(&["test"]).exits(0).stdout_has(", 0 failed");
    assert_eq!(listing(), before);
    assert!(model.requests().is_empty());
}

#[test]
fn a_call_with_no_stub_fails_the_test_whatever_is_caught() {
    let cases = [
        (r#"llm.chat("?")"#, "llm.chat"),
        (r#"llm.embed("?")"#, "llm.embed"),
        (r#"llm.decide("?", ["a", "b"])"#, "llm.decide"),
        (r#"mcp.call("send")"#, "the tool `send`"),
        (r#"mcp.call("crm", "send")"#, "the tool `send`"),
        (r#"mcp.dispatch(#{ name: "send" })"#, "the tool `send`"),
        (r#"sandbox("1", #{ tools: ["send"] })"#, "mcp.list_tools"),
        (r#"mcp.search_tools("send")"#, "mcp.list_tools"),
        ("mcp.list_resources()", "mcp.list_resources"),
        (r#"mcp.read_resource("a://b")"#, "the resource a://b"),
        ("mcp.list_prompts()", "mcp.list_prompts"),
        (r#"mcp.get_prompt("p")"#, "the prompt `p`"),
        (r#"fs.write("a", "")"#, r#"fs.write("a")"#),
        (r#"fs.document("a")"#, r#"fs.document("a")"#),
        (
            r#"http.post("http://localhost/", "")"#,
            "POST http://localhost/",
        ),
        (r#"process.run(["ls"])"#, r#"process.run ["ls"]"#),
        (r#"sql.execute("a.db", "vacuum")"#, "sql.execute"),
        (r#"user.ask("?")"#, "user.ask"),
        (r#"user.confirm("?")"#, "user.confirm"),
        (r#"memory.save("a")"#, "memory.save"),
        (r#"memory.search("a")"#, "memory.search"),
        (r#"env("HOME")"#, r#"env("HOME")"#),
        (
            r#"parallel([1], |n| { try { llm.chat("?"); } catch {} })"#,
            "llm.chat",
        ),
        (r#"[1, 2].sort(|n| llm.chat("?").content)"#, "llm.chat"),
    ];
    let project = Project::new();
    let bodies = cases.iter().enumerate().map(|(index, (call, _))| {
        project.write(
            &format!("{index}.rhai"),
            format!("try {{ {call}; }} catch {{}}"),
        );
        format!(r#"try {{ test::run("{index}.rhai"); }} catch {{}}"#)
    });
    for (index, error) in errors(&project, bodies).iter().enumerate() {
        let expected = format!("{index}.rhai:1: {} has no stub", cases[index].1);
        assert_eq!(*error, expected);
    }
}

#[test]
fn a_mistake_in_a_test_is_never_taken_for_the_scripts_error() {
    let chat = |stubs: &str| format!(r#"test::run("chat.rhai", #{{ {stubs} }});"#);
    let run = |call: &str, stubs: &str| format!("test::run(|| {call}, #{{ {stubs} }});");
    let decide = r#"llm.decide("?", ["a", "b"])"#;
    let get = r#"http.get("http://localhost/")"#;
    let cases = [
        (chat("model: []"), "has no reply left for call 1"),
        (chat("model: || ()"), "must give text"),
        (
            chat("model: #{ tool_calls: [#{ name: \"a\", args: 1 }] }"),
            "as #{ name, arguments }",
        ),
        (
            chat("model: #{ tool_calls: [#{ name: \"send\" }] }"),
            "`send` has no stub",
        ),
        (
            chat("model: |request| request.messages[7]"),
            "out of bounds",
        ),
        (chat("model: |request| parse_json(\"{\")"), "JSON"),
        (chat("model: |request| assert(false)"), "assertion failed"),
        (chat("modle: 1"), "there is no option `modle`"),
        (chat("tools: [1]"), "`tools` must be a map"),
        (chat("now: \"soon\""), "`now` must be a date"),
        (
            run(get, "http: #{ status: 404, json: 1 }"),
            "the stub `http` must give",
        ),
        (
            run(r#"process.run(["ls"])"#, "process: #{ exit: 1 }"),
            "the stub `process` must give",
        ),
        (
            run(r#"sql.query("a", "b")"#, "sql: [#{ id: 1 }]"),
            "an array of maps",
        ),
        (
            run(r#"user.confirm("?")"#, "answers: \"maybe\""),
            "true or false",
        ),
        (
            run(r#"sandbox("1", #{ tools: ["send"] })"#, "tools: #{}"),
            "`send` has no stub",
        ),
        (run("assert(false)", ""), "assertion failed"),
        (run("loop { sleep(60); }", ""), "more than 10000 calls"),
        (
            r#"test::run("gone.rhai");"#.into(),
            "there is no script gone.rhai",
        ),
        (r#"llm.chat("?");"#.into(), "llm.chat has no stub"),
        ("try { assert(false); } catch {}".into(), "assertion failed"),
        ("assert(1);".into(), "must be true or false"),
        ("1 == 2".into(), "gave false"),
        (run(decide, r#"model: "c""#), r#"one of ["a","b"]"#),
        (
            run(decide, r#"model: #{ choice: "a", chance: 0.5 }"#),
            "one of",
        ),
        (
            chat("model: |text, options| 1"),
            "takes one parameter at most",
        ),
        (run("[][0]", ""), "out of bounds"),
        (r#"test::run("typed.rhai");"#.into(), "the input"),
        (
            "assert_eq(test::run(|| [][0]).error, ());".into(),
            "assertion failed",
        ),
    ];
    let script = r#"try { mcp.dispatch(llm.chat("?").tool_calls); } catch {}"#;
    let project = Project::new().file("chat.rhai", script);
    project.write("typed.rhai", r#"const INPUT_SCHEMA = #{ type: "array" };"#);
    let errors = errors(&project, cases.iter().map(|(body, _)| body.clone()));
    assert_eq!(errors.len(), cases.len());
    for ((body, expected), error) in cases.iter().zip(errors) {
        assert!(error.contains(expected), "{body}\ngave: {error}");
    }
}

#[test]
fn a_failure_shows_its_line_what_was_printed_and_the_error_of_its_run() {
    let tests = r#"fn expect_kept(run) { assert_eq(run.value, "kept", run.error?.kind); }
fn test_first() { print("quiet"); }
fn test_second() {
    expect_kept(test::run("../main.rhai"));
}"#;
    let project = Project::script("print(\"loud\");\n1 / 0").file("tests/main_test.rhai", tests);
    let ran = project.run(&["test"]).exits(1);
    let report = "tests/main_test.rhai::test_first ... ok\n\
                  tests/main_test.rhai::test_second ... FAILED\nprinted: loud\n\n1 passed, 1 failed\n";
    assert_eq!(ran.stdout, report);
    ran.stderr_has("  actual:   ()\n  expected: \"kept\"\n --> tests/main_test.rhai:1:23")
        .stderr_has("called from tests/main_test.rhai:4: expect_kept(")
        .stderr_has("had failed: division by zero: 1 / 0\n --> main.rhai:2:3");
    let ran = project.run(&["test", "--only", "first"]);
    ran.exits(0).stdout_has("1 passed, 0 failed");
    project.run(&["test", "--only", "third"]).exits(2);
}

#[test]
fn a_file_whose_tests_would_not_run_fails() {
    for (source, cause) in [
        ("fn tset_a() {}", "has no test"),
        ("fn test_a(run) {}", "takes no parameters"),
        ("fn test_a() { let = 1; }", "a_test.rhai:1"),
    ] {
        let project = Project::script("1").file("a_test.rhai", source);
        project.run(&["test"]).exits(1).stderr_has(cause);
    }
    let ran = Project::script("1").run(&["test", "main.rhai"]);
    ran.exits(1).stderr_has("NAME_test.rhai");
}

#[test]
fn a_file_of_tests_is_no_script_and_no_tool() {
    let project = Project::new()
        .file("tools/greet.rhai", "`Hello`")
        .file("tools/greet_test.rhai", "fn test_a() {}")
        .file("rows.csv", "id\n1\n");
    let path = "tools/greet_test.rhai";
    for command in [
        &[path, "hi"][..],
        &["serve", path],
        &["batch", path, "rows.csv"],
    ] {
        project.run(command).exits(2).stderr_has("mcp-run test");
    }
    let mut client = crate::serve::Client::start(&project, &["tools"]);
    assert_eq!(client.names(), ["greet"]);
}

#[test]
fn the_page_on_testing_runs() {
    let block = |language, index: usize| blocks("docs/testing.md", language).remove(index);
    let model = MockModel::replies([text("fine")]);
    let project = Project::new()
        .model(&model)
        .file("triage.rhai", block("rhai", 0))
        .file("triage_test.rhai", block("rhai", 1));
    project.shell(&block("sh", 0)).prints(&block("text", 0));
    let ran = project.shell(&block("sh", 1));
    ran.exits(0).stdout_has("tests/lunch.json ... ok");
    let ran = project.shell(&block("sh", 2));
    ran.exits(0).stdout_has("2 passed");

    let reckless = block("rhai", 0).replace(r#"!= "spam""#, r#"== "fine""#);
    project.write("triage.rhai", reckless);
    let ran = project.shell(&block("sh", 2));
    ran.exits(1).stdout_has("1 passed, 1 failed");
}
