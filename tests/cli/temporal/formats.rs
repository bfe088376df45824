//! What a released format left in Temporal must still run. A fixture's files are never changed.

use serde_json::Value;

use super::cluster::Cluster;
use crate::support::expected::fits;
use crate::support::{Project, repository};

#[test]
fn a_row_of_format_2_runs() {
    let (cluster, machine) = (Cluster::start(), Project::new());
    let _worker = cluster.worker(&machine, "1");
    let fixture = |name| repository(&format!("tests/fixtures/format-2-temporal/{name}.json"));
    let workflow = |verb, name| {
        let (kind, input) = (format!("mcp-run-{name}"), fixture(name));
        let which = [
            "--type",
            &kind,
            "--workflow-id",
            name,
            "--task-queue",
            "mcp-run",
        ];
        let how = ["--input-file", input.to_str().unwrap(), "--output", "json"];
        cluster.ask(&[&["workflow", verb][..], &which, &how].concat())
    };
    workflow("start", "batch");
    let ended: Value = serde_json::from_str(&workflow("execute", "row")).unwrap();
    let expected = serde_json::from_slice(&std::fs::read(fixture("delivery")).unwrap()).unwrap();
    assert!(fits(&ended["result"], &expected), "{ended}");
}
