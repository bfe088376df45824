//! The examples in docs/configuration.md.

use serde_json::json;

use super::{PROBE, look, probe_on_http, project};
use crate::support::Project;
use crate::support::docs::blocks;

const PAGE: &str = "docs/configuration.md";

#[test]
fn the_file_its_variables_and_the_flags() {
    let remote = probe_on_http();
    let config = blocks(PAGE, "json")[0].replace("https://tracker.example.com/mcp", &remote.url);
    let project = project()
        .file("notes.py", PROBE)
        .file("mcp.json", config)
        .file(".env", &blocks(PAGE, "ini")[0]);
    let notes = look(&project, "notes");
    assert_eq!(notes["args"], json!([project.path("user/notes")]));
    assert_eq!(notes["env"]["NOTES_TOKEN"], "first-token");
    let tracker = look(&project, "tracker");
    assert_eq!(tracker["headers"]["authorization"], "Bearer second-token");

    let listed = project.shell(&blocks(PAGE, "sh")[0]).exits(0).stdout;
    let headings = listed
        .lines()
        .filter(|line| line.starts_with(char::is_alphabetic));
    assert_eq!(headings.collect::<Vec<_>>(), ["tracker", "math", "notes"]);
}

#[test]
fn installing_completions() {
    let project = Project::new();
    project.shell(&blocks(PAGE, "sh")[1]).prints("");
    let installed = project.read("user/.local/share/bash-completion/completions/mcp-run");
    assert!(installed.contains("complete -F"));
}
