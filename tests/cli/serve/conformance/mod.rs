//! The official conformance suite's server scenarios, on the scripts in this folder.

use std::process::Command;

use super::serve_http;
use crate::support::servers::installed;
use crate::support::{Project, Running, repository, wait_for_minutes};

/// `tests/conformance/README.md` says what the rest are for.
const SCENARIOS: &[&str] = &[
    "server-initialize",
    "ping",
    "logging-set-level",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-with-logging",
    "tools-call-error",
    "tools-call-with-progress",
    "tools-call-elicitation",
    "json-schema-2020-12",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
    "server-session-lifecycle",
    "http-header-validation",
    "http-custom-header-server-validation",
    "input-required-result-request-state",
    "input-required-result-multi-round",
    "input-required-result-missing-input-response",
    "input-required-result-result-type",
    "input-required-result-unsupported-methods",
    "input-required-result-tampered-state",
    "input-required-result-ignore-extra-params",
    "input-required-result-validate-input",
];

#[test]
fn the_scenarios_that_apply_to_tools_pass() {
    wait_for_minutes();
    let suite = installed("node_modules/@modelcontextprotocol/conformance/dist/index.js");
    let setup = Command::new(repository("tests/setup"))
        .arg("node22")
        .status();
    assert!(setup.unwrap().success());
    let (project, tools) = (Project::new(), repository("tests/cli/serve/conformance"));
    let (_server, url) = serve_http(&project, &[tools.to_str().unwrap()]);
    let mut node = project.program(installed("node22").to_str().unwrap());
    node.arg(suite);
    node.args(["server", "--url", &url, "--suite", "all"]);
    let ran = Running::start(node).wait();
    for scenario in SCENARIOS {
        let passed = ran.stdout.split_once(&format!("✓ {scenario}: "));
        let checked = passed.is_some_and(|(_, count)| !count.starts_with('0'));
        assert!(checked, "{scenario} did not pass\n{ran}");
    }
}
