//! Servers on FastMCP and on version 2 of the TypeScript SDK.

use serde_json::json;

use crate::support::Project;
use crate::support::model::{MockModel, calls, text};
use crate::support::servers::{fastmcp, typescript_sdk2};

#[test]
fn the_bundled_agent_uses_their_instructions_tools_nulls_and_errors() {
    for server in [fastmcp(), typescript_sdk2()] {
        let asked = calls([("add", json!({ "a": 1, "b": null })), ("fail", json!({}))]);
        let model = MockModel::replies([asked, text("Done.")]);
        let project = Project::new()
            .with_bundled_scripts()
            .config(json!({ "mcpServers": { "sums": server } }))
            .model(&model);
        project
            .run(&["scripts/agent.rhai", "Go."])
            .prints("Done.\n");
        let messages = model.requests()[1]["messages"].clone();
        let said = |at: usize| messages[at]["content"].as_str().unwrap();
        assert!(
            said(0).ends_with("The server sums says:\nAdd before you guess."),
            "{messages}"
        );
        assert!(
            said(3).contains("101") && said(4).contains("on purpose"),
            "{messages}"
        );
    }
}

#[test]
fn a_fastmcp_tool_that_asks_works_once_its_hint_is_followed() {
    let mut server = fastmcp();
    let project = Project::script(r#"mcp.call("greet", #{}).text"#)
        .config(json!({ "mcpServers": { "fast": server } }));
    project
        .run(&["main.rhai"])
        .exits(1)
        .stderr_has(r#""protocol": "2025-11-25""#);
    server["protocol"] = "2025-11-25".into();
    project.write(
        "mcp.json",
        json!({ "mcpServers": { "fast": server } }).to_string(),
    );
    project
        .run(&["main.rhai"])
        .exits(3)
        .stderr_has("Your name?");
    project
        .run(&["resume", "--answer", "Ada"])
        .prints("Hello, Ada\n");
}
