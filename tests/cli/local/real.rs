//! The default model itself. It decodes greedily, so its replies repeat.
//!
//! It is far too slow without optimisation, so these tests take the release binary:
//! `cargo build --release && cargo test --test cli -- --ignored local::real`
//! `OPTIMISED_BUILD` names another folder that holds one.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once};

use serde_json::{Value, json};

use crate::support::docs::blocks;
use crate::support::{Project, Ran, Running, repository, wait_for_minutes};

const PAGE: &str = "docs/local-model.md";
const FOR_DOWNLOADS: [&str; 5] = ["HF_", "SSL_CERT_", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

fn optimised_build() -> PathBuf {
    let debug = Path::new(env!("CARGO_BIN_EXE_mcp-run")).parent().unwrap();
    let named = std::env::var("OPTIMISED_BUILD").map(|folder| repository(&folder));
    let folder = named.unwrap_or_else(|_| debug.with_file_name("release"));
    let binary = folder.join("mcp-run");
    assert!(binary.exists(), "no {binary:?}: `cargo build --release`");
    folder
}

fn spawn(project: &Project, args: &[&str]) -> Running {
    let mut command = project.program("mcp-run");
    command.args(args);
    Running::start(command)
}

#[track_caller]
fn run(project: &Project, args: &[&str]) -> Ran {
    spawn(project, args).wait()
}

/// A project with the bundled scripts and no model named, which finds the weights under
/// `target/test-tools`. The model takes every core, so hold the guard while it runs.
pub fn project() -> (Project, MutexGuard<'static, ()>) {
    static CORES: Mutex<()> = Mutex::new(());
    static DOWNLOAD: Once = Once::new();

    wait_for_minutes();
    let path = format!("{}:{}", optimised_build().display(), env!("PATH"));
    let mut project = Project::new().with_bundled_scripts().env("PATH", path);
    for (name, value) in std::env::vars() {
        let is_named = |start: &&str| name.to_uppercase().starts_with(start);
        if FOR_DOWNLOADS.iter().any(is_named) {
            project = project.env(&name, value);
        }
    }
    let cache = repository("target/test-tools/huggingface/hub");
    let project = project.env("HF_HUB_CACHE", cache.to_str().unwrap());
    // Unlike a test's commands, the download may take as long as it needs.
    DOWNLOAD.call_once(|| {
        project.write(
            "hello.rhai",
            r#"llm.chat("Hello", #{ max_tokens: 1, partial: true });"#,
        );
        let output = project
            .program("mcp-run")
            .arg("hello.rhai")
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{said}");
    });
    let cores = CORES.lock().unwrap_or_else(|failed| failed.into_inner());
    (project, cores)
}

/// The tool, arguments and result of each call that the last run made.
pub fn calls(project: &Project) -> Vec<Value> {
    let runs = run(project, &["runs", "--json"]).json();
    let last = run(
        project,
        &["runs", runs[0]["id"].as_str().unwrap(), "--json"],
    );
    let effects = last.json()["effects"].as_array().unwrap().clone();
    let calls = effects
        .iter()
        .filter(|it| it["request"]["effect"] == "call_tool");
    let parts = [
        "/request/tool",
        "/request/arguments",
        "/result/content/0/text",
    ];
    calls
        .map(|call| json!(parts.map(|part| call.pointer(part))))
        .collect()
}

#[test]
#[ignore = "needs `cargo build --release`"]
fn with_no_set_up_the_model_calls_the_tool() {
    let (project, _cores) = project();
    let ran = project.shell(&blocks(PAGE, "sh")[0]);
    ran.exits(0).stdout_has("243403383.74898");
    let arguments = json!({ "a": 1034.32423, "b": 235326 });
    let multiplied = json!(["multiply", arguments, "243403383.74898"]);
    assert_eq!(calls(&project), [multiplied]);
}

/// `bench/local/reference.py` wrote the replies.
#[test]
#[ignore = "needs `cargo build --release`"]
fn the_forward_pass_agrees_with_llama_server() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("greedy.json")).unwrap();
    let column = |name: &str| Value::from_iter(cases.iter().map(|case| case[name].clone()));
    let (project, _cores) = project();
    project.write("greedy.rhai", include_str!("greedy.rhai"));
    let ran = run(&project, &["greedy.rhai", &column("request").to_string()]);
    assert_eq!(ran.json(), column("reply"));
}

#[test]
#[ignore = "needs `cargo build --release`"]
fn a_discount_goes_on_in_the_next_turn() {
    let (project, _cores) = project();
    let ran = project.shell(&blocks(PAGE, "sh")[1]);
    ran.prints(&blocks(PAGE, "text")[0])
        .stderr_has("→ 243403383.74898")
        .stderr_has("→ 231233214.56153098")
        .stderr_has("→ 226608550.27030036");
}

#[test]
#[ignore = "needs `cargo build --release`"]
fn other_orders_are_priced_too() {
    let cases: Vec<(String, String)> = serde_json::from_str(include_str!("orders.json")).unwrap();
    let (orders, totals): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let (project, _cores) = project();
    let args = ["batch", "scripts/math_discount.rhai", "-", "-j", "1"];
    let mut batch = spawn(&project, &args);
    batch.send(orders.join("\n"));
    let ran = batch.wait().exits(0);
    let last_figure = |line: &str| {
        let record: Value = serde_json::from_str(line).unwrap();
        let working = record["value"].as_str().unwrap().split("\nNot used").next();
        working.unwrap().rsplit(' ').next().unwrap().to_owned()
    };
    assert_eq!(Vec::from_iter(ran.stdout.lines().map(last_figure)), totals);
}

#[test]
#[ignore = "needs `cargo build --release`"]
fn a_word_problem_is_planned_and_worked_out() {
    let (project, _cores) = project();
    project.shell(&blocks(PAGE, "sh")[2]).prints("18818.79\n");
    // The first two tries agree, so none is sampled.
    let calls = calls(&project);
    assert_eq!(calls.len(), 6);
    for one_try in calls.chunks(3) {
        let tools = one_try.iter().map(|call| call[0].clone());
        assert_eq!(Vec::from_iter(tools), ["multiply", "multiply", "add"]);
        assert_eq!(one_try[2][2], "18818.79");
    }
}

#[test]
#[ignore = "needs `cargo build --release`"]
fn the_embeddings_agree_with_sentence_transformers() {
    let (project, _cores) = project();
    project.write("mcp.json", &blocks(PAGE, "json")[0]);
    super::embeddings::agrees_with_sentence_transformers(&project, "default");
    project.write("search.rhai", &blocks(PAGE, "rhai")[0]);
    run(&project, &["search.rhai"]).prints("Refunds take five days.\n");
}
