//! Every example in the reference, the page on Rhai and the page on `check`.

use std::fs;

use serde_json::{Value, json};

use super::value_in;
use crate::support::docs::blocks;
use crate::support::model::{MockModel, call, text};
use crate::support::servers::everything;
use crate::support::{Project, repository};

#[test]
fn the_reference_is_what_the_binary_writes() {
    let written = Project::new()
        .run(&["check", "--reference"])
        .exits(0)
        .stdout;
    assert!(
        written == fs::read_to_string(repository("docs/reference.md")).unwrap(),
        "run: cargo run -- check --reference > docs/reference.md"
    );
}

#[test]
fn the_references_examples_run() {
    let model = MockModel::with(|request| match request.get("tools") {
        Some(_) => call("get-sum", json!({ "a": 2, "b": 3 })),
        None if request.get("input").is_some() => crate::models::embed::vectors(request),
        None if request["logprobs"] == true => text(r#"{"choice": "billing"}"#),
        None => text("Blue."),
    });
    let site = crate::reach::site();
    let allow =
        json!({ "write": "notes", "net": site.address(), "run": "sort", "env": "API_TOKEN" });
    let servers = json!({ "everything": everything() });
    let config = json!({ "mcpServers": servers, "embedding_model": "small", "allow": allow });
    let project = Project::new().config(config).model(&model);
    let project = project
        .file("notes/plan.md", "A plan")
        .env("API_TOKEN", "t0ken-12345");
    for example in blocks("docs/reference.md", "rhai") {
        project.write("main.rhai", site.stand_in(&example));
        let mut ran = project.run(&["main.rhai", "Ada"]);
        if example.contains("user.") && ran.code == Some(3) {
            ran = project.run(&["resume", "--answer", "yes"]);
        }
        assert_eq!(ran.code, Some(0), "{example}\n{ran}");
    }
}

#[test]
fn the_shapes_in_the_reference_have_every_field_that_is_given() {
    let model = MockModel::with(|_| call("get-sum", json!({ "a": 2, "b": 3 })));
    let script = r#"
        let reply = llm.chat("?", #{ tools: mcp.list_tools() });
        let given = #{
            reply: reply,
            "call": reply.tool_calls[0],
            usage: reply.usage,
            message: mcp.dispatch(reply.tool_calls)[0],
            tool: mcp.list_tools()[0],
            result: mcp.call("echo", #{ message: "hi" }),
            resource: mcp.list_resources()[0],
            server_prompt: mcp.list_prompts()[0],
        };
        try { mcp.call("get-sum"); } catch (error) { given.error = error; }
        given"#;
    let config = json!({ "mcpServers": { "everything": everything() } });
    let given = value_in(&Project::script(script).config(config).model(&model));
    let page = fs::read_to_string(repository("docs/reference.md")).unwrap();
    let shapes = page.split("## Shapes").nth(1).unwrap();
    for (shape, map) in given.as_object().unwrap() {
        let row = shapes.split(&format!("\n| `{shape}` |")).nth(1).unwrap();
        let listed = row.split('|').next().unwrap();
        for field in map.as_object().unwrap().keys() {
            assert!(listed.contains(&format!("`{field}`")), "{shape}.{field}");
        }
    }
}

#[test]
fn the_page_on_rhai_gives_the_values_that_it_shows() {
    let examples = blocks("docs/rhai.md", "rhai");
    let module = examples.iter().find(|e| e.starts_with("export")).unwrap();
    let project = Project::new().file("lib/money.rhai", module);
    for example in examples.iter().filter(|example| *example != module) {
        project.write("main.rhai", example);
        let (_, shown) = example.rsplit_once("// → ").unwrap();
        let shown: Value = serde_json::from_str(shown).unwrap();
        assert_eq!(value_in(&project), shown, "{example}");
    }
}

#[test]
fn the_page_on_check_shows_real_output() {
    let block = |language| blocks("docs/check.md", language).remove(0);
    let project = Project::new().file("price.rhai", block("rhai"));
    let [plain, as_json] = &blocks("docs/check.md", "sh")[..] else {
        panic!("the page has a command that is not tested");
    };
    assert_eq!(project.shell(plain).exits(2).stderr, block("text"));
    let found: Value = serde_json::from_str(&project.shell(as_json).exits(2).stdout).unwrap();
    let (habit, page) = (
        &found[0],
        fs::read_to_string(repository("docs/check.md")).unwrap(),
    );
    for field in [habit, &habit["fix"]]
        .iter()
        .flat_map(|it| it.as_object().unwrap().keys())
    {
        assert!(page.contains(&format!("`{field}`")), "{field}");
    }
}
