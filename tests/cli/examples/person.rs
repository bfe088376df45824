//! A person in the loop, with a server that really writes files.

use serde_json::json;

use super::{AGENT, bundled};
use crate::support::model::{Answer, MockModel, call, text};
use crate::support::pty::Pty;
use crate::support::servers::filesystem;

fn write(path: &str) -> Answer {
    call("write_file", json!({ "path": path, "content": "hi" }))
}

#[test]
fn the_agent_writes_only_the_file_that_was_approved() {
    let model = MockModel::replies([write("a.txt"), write("b.txt"), text("Written.")]);
    let mut server = filesystem(".");
    server["requires_confirmation"] = json!(["write_file"]);
    let project = bundled(&model, server);
    let mut pty = Pty::with_stdin(project.command(&[AGENT]), "Write two files");
    pty.expect("a.txt").expect("Run write_file?").send("n\r");
    pty.expect("b.txt").expect("Run write_file?").send("y\r");
    assert_eq!(pty.expect("Written.").wait(), Some(0));
    assert!(!project.path("a.txt").exists());
    assert_eq!(project.read("b.txt"), "hi");
}
