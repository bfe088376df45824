//! `agent.rhai`, unchanged, with models that have no function calling.

use serde_json::json;

use super::{AGENT, bundled, offered, said};
use crate::support::model::{MockModel, deltas, text};
use crate::support::pty::Pty;
use crate::support::servers::everything;

const XML_CALL: &str = "<use_mcp_tool><server_name>main</server_name><tool_name>get-sum</tool_name>\
    <arguments>{\"a\": 2, \"b\": 3}</arguments></use_mcp_tool>";
const JSON_CALL: &str =
    "```json\n{\"tool\": \"get-sum\", \"arguments\": {\"a\": 2, \"b\": 3}}\n```";

#[test]
fn a_call_in_text_runs_and_its_markup_is_never_shown() {
    for (dialect, markup) in [("xml", XML_CALL), ("json", JSON_CALL)] {
        let first = format!("Let me add.\n{markup}");
        let letters = first.chars().map(|letter| json!({ "content": letter }));
        let model = MockModel::replies([deltas(letters, "stop"), text("It is 5.")]);
        let project = bundled(&model, everything());
        let mut pty = Pty::start(project.command(&[AGENT, "--dialect", dialect, "2 + 3?"]));
        pty.expect("Let me add.").expect("✓ get-sum");
        assert_eq!(pty.expect("It is 5.").wait(), Some(0));
        for piece in ["<use", "```", "\"tool\""] {
            assert!(!pty.output().contains(piece), "{dialect}: {piece}");
        }
        let last = &model.requests()[1];
        assert!(offered(last).is_empty() && said(last, "tool").is_empty());
        assert!(said(last, "system")[0].contains("get-sum"));
        assert!(said(last, "user")[1].contains("The sum of 2 and 3 is 5."));
    }
}

#[test]
fn xml_reads_a_resource_and_completes_under_the_users_own_prompt() {
    let uri = "demo://resource/static/document/architecture.md";
    let model = MockModel::replies([
        text(&format!(
            "<access_mcp_resource><server_name>main</server_name><uri>{uri}</uri>\
             </access_mcp_resource>"
        )),
        text("<attempt_completion><result>It has layers.</result></attempt_completion>"),
    ]);
    let own = "You are a careful librarian.\n\n<$MCP_INFO$>\n\nSay where each fact comes from.";
    let prompt = format!("system_prompt={own}");
    bundled(&model, everything())
        .run(&[
            AGENT,
            "--dialect",
            "xml",
            "--set",
            &prompt,
            "How is it built?",
        ])
        .prints("It has layers.\n");
    let last = &model.requests()[1];
    let system = &said(last, "system")[0];
    let (before, after) = own.trim().split_once("<$MCP_INFO$>").unwrap();
    let between = system.trim().strip_prefix(before).unwrap();
    let (between, instructions) = between.split_once("\n\nThe server main says:").unwrap();
    assert!(between.strip_suffix(after).unwrap().contains(uri));
    assert!(instructions.contains("Everything Server"));
    assert!(said(last, "user")[1].contains("# Everything Server"));
}
