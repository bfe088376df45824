//! What sandboxed code can and cannot do.

use serde_json::{Value, json};

use super::with_ledger;
use crate::support::Project;
use crate::support::servers::{ledger, logged};

const HOST: &str = r#"
    const SECRET = "hidden";
    fn helper() { SECRET }
    state.secret = SECRET;
    try {
        return #{ value: sandbox(input, #{ tools: ["read"] }) };
    } catch (error) {
        return error;
    }"#;

fn run_in(project: &Project, code: &str) -> Value {
    project.pipe(code, &["main.rhai", "--json"]).json()
}

#[track_caller]
fn assert_fails(project: &Project, code: &str, kind: &str, message: &str) {
    let error = run_in(project, code);
    let said = error["message"].as_str().unwrap_or_default();
    assert!(
        error["kind"] == kind && said.contains(message),
        "{code:.80}: {error}"
    );
}

#[test]
fn code_computes_and_calls_the_named_tools() {
    let project = with_ledger(HOST);
    let code = r#"
        fn next(n) { mcp.call("read", #{ n: n + 1 }).data.n }
        [next(next(0)), mcp.list_tools().map(|tool| tool.name).join(), to_json(" a ".trim())]"#;
    assert_eq!(run_in(&project, code)["value"], json!([2, "read", "\"a\""]));
    assert_eq!(run_in(&project, "print(1); print(2);")["value"], "1\n2");
}

#[test]
fn code_has_nothing_else() {
    let project = with_ledger(HOST).file("module.rhai", "export const X = 1;");
    for code in [r#"mcp.call("send")"#, r#"mcp.call("ledger", "send", #{})"#] {
        assert_fails(&project, code, "unknown_tool", "not among the tools");
    }
    for name in ["llm", "prompt", "user", "memory", "vars", "state", "input"] {
        assert_fails(&project, name, "script", &format!("has no `{name}`"));
    }
    for (code, message) in [
        ("SECRET", "no variable"),
        ("global::SECRET", "no variable"),
        ("helper()", "no function"),
        (r#"Fn("helper").call()"#, "no function"),
        (r#"mcp.dispatch([#{ name: "send" }])"#, "no function"),
        (r#"mcp.read_resource("a:b")"#, "no function"),
        (r#"sandbox("1", #{ tools: ["send"] })"#, "no function"),
        ("parallel([1], |n| n)", "no function"),
        ("now()", "no function"),
        ("timestamp()", "no clock"),
        ("sleep(100)", "no clock"),
        (r#"import "module" as m; m::X"#, "import"),
        (r#"eval("1")"#, "eval"),
    ] {
        assert_fails(&project, code, "script", message);
    }
    assert!(logged(project.path("log")).is_empty());
}

#[test]
fn code_is_bounded_and_the_script_goes_on() {
    let project = with_ledger(HOST);
    for (code, message) in [
        (
            "loop { try { loop {} } catch {} }",
            "the code takes more than",
        ),
        (r#"let s = "x"; loop { s += s; }"#, "64 MiB"),
        ("let a = [1]; loop { a += a; }", "64 MiB"),
        (
            r#"let s = ""; s.pad(1 << 20, 'x'); loop { print(s); }"#,
            "64 MiB",
        ),
        (
            r#"let s = ""; s.pad(1 << 20, 'x'); let a = []; a.pad(99999, s); a"#,
            "64 MiB",
        ),
        (
            r#"let s = ""; s.pad(1 << 20, 'x'); let a = []; a.pad(99999, s); `${a}`"#,
            "64 MiB",
        ),
        (
            r#"let s = ""; s.pad(1 << 20, 'x'); let a = []; a.pad(99999, s); #{ a: a }.to_debug()"#,
            "64 MiB",
        ),
        (
            r#"let s = "x"; for n in 0..20 { s += s; } let yaml = "- &a " + s;
            for n in 0..90 { yaml += "\n- *a"; } parse_yaml(yaml).len()"#,
            "64 MiB",
        ),
        ("fn f() { f() } f()", "nested too deeply"),
        ("let a = []; loop { a = [take(a)]; }", "nested more than"),
        (
            r#"loop { try { mcp.call("read"); } catch {} }"#,
            "1000 calls",
        ),
        (&"1;".repeat(200_000), "256 KiB"),
    ] {
        assert_fails(&project, code, "limit", message);
    }
    assert_eq!(logged(project.path("log")).len(), 1000);
}

#[test]
fn going_over_a_long_text_makes_no_copy_of_it() {
    let code = r#"let s = "x"; for n in 0..23 { s += s; } for a in s.chars() { for b in s { for c in s.chars(1) { return a + b + c; } } }"#;
    assert_eq!(run_in(&with_ledger(HOST), code)["value"], "xxx");
}

#[test]
fn an_error_tells_the_model_the_line_and_what_to_do() {
    let project = with_ledger(HOST);
    let message = |code| run_in(&project, code)["message"].clone();
    assert_eq!(
        message("let total = mcp.call(\"read\").data;\ntotl + 1"),
        "there is no variable `totl`\nline 2 of the code: totl + 1\nhint: did you mean `total`?"
    );
    assert!(logged(project.path("log")).is_empty());
    assert_fails(&project, r#"mcp.call("read", {a: 1})"#, "script", "#{a: 1}");
}

#[test]
fn its_calls_need_approval_and_are_journaled() {
    let mut server = ledger("log");
    server["requires_confirmation"] = json!(["send"]);
    let script = r#"
        let code = `mcp.call("put"); try { mcp.call("send").text } catch { "caught" }`;
        sandbox(code, #{ tools: mcp.list_tools() })"#;
    let project = Project::script(script).config(json!({ "mcpServers": { "ledger": server } }));
    project.run(&["main.rhai"]).exits(3);
    assert_eq!(logged(project.path("log")).len(), 1);
    project.run(&["resume", "--yes"]).prints("{}\n");
    assert_eq!(logged(project.path("log")).len(), 2);
}

#[test]
fn code_that_fails_halfway_is_told_what_it_wrote() {
    let project = with_ledger(&HOST.replace(r#"["read"]"#, "mcp.list_tools()"));
    let error = run_in(
        &project,
        r#"mcp.call("read"); mcp.call("send", #{ n: 1 }); [][0]"#,
    );
    let message = error["message"].as_str().unwrap();
    assert!(message.contains("again:\n- send {\"n\":1}\n"), "{message}");
}
