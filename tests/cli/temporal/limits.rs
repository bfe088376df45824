//! Limits that hold across workers, and Temporal's own.

use std::time::{Duration, Instant};

use serde_json::json;

use super::cluster::Cluster;
use crate::batch::{numbered_lines, records, shout, values};
use crate::support::Project;
use crate::support::model::MockModel;

#[test]
fn a_budget_and_max_errors_count_all_workers() {
    let (cluster, model) = (Cluster::start(), MockModel::with(shout));
    let machine = cluster.machine().model(&model);
    let _workers = [(); 2].map(|()| cluster.worker(&machine, "1"));
    // Each worker holds one row, and only the two together have spent the budget.
    let project =
        Project::script("llm.chat(input); sleep(1000);").file("rows.txt", numbered_lines(9));
    let ran = project.run(&cluster.batch(&["--max-tokens", "30"]));
    ran.exits(3)
        .stderr_has("30 tokens were used")
        .stderr_has("9 not run");
    assert_eq!(model.requests().len(), 2);

    project.write(
        "main.rhai",
        r#"if parse_int(input) <= 2 { sleep(1); throw "no" } sleep(1000);"#,
    );
    project.write("rows.txt", numbered_lines(3));
    let ran = project.run(&cluster.batch(&["--max-errors", "2"]));
    ran.exits(1)
        .stderr_has("--max-errors 2")
        .stderr_has("2 failed, 1 not run");
}

#[test]
fn a_time_budget_ends_the_wait_for_a_worker() {
    let cluster = Cluster::start();
    let project =
        Project::script(r#"mcp.call("send", #{ row: input }).data.row"#).file("rows.txt", "a\nb\n");
    let ran = project.run(&cluster.batch(&["--max-time", "2s"]));
    ran.exits(3)
        .stderr_has("--max-time 2s is spent")
        .stderr_has("2 not run");
    let machine = cluster.machine();
    let _worker = cluster.worker(&machine, "1");
    let again = project.run(&cluster.batch(&[])).exits(0);
    assert_eq!(values(&again.stdout), json!(["a", "b"]));
    assert_eq!(cluster.sent().len(), 2);
}

#[test]
fn workers_share_a_rate() {
    let (cluster, model) = (Cluster::start(), MockModel::with(shout));
    let machine = cluster.machine().model(&model);
    let _workers = [(); 2].map(|()| cluster.worker(&machine, "1"));
    let script = "for n in 0..20 { llm.chat(input + n); }";
    let project = Project::script(script).file("rows.txt", "a\nb\n");
    let started = Instant::now();
    project.run(&cluster.batch(&["--rate", "4/s"])).exits(0);
    // Two workers that each took the whole rate would need 5 s, and sharing it needs 10.
    assert!(started.elapsed() >= Duration::from_secs(8));
}

#[test]
fn what_temporal_cannot_carry_fails_its_row_alone_and_loses_no_write() {
    let cluster = Cluster::start();
    let machine = cluster.machine();
    let _worker = cluster.worker(&machine, "2");
    let script = r#"
        let large = "x";
        for n in 0..21 { large += large; }
        mcp.call("send", #{ row: input.sub_string(0, 6) });
        switch input {
            "value" => large,
            "result" => mcp.call("read", #{ text: large }),
            _ => input,
        }"#;
    let fits = "y".repeat(1_900_000);
    let rows = format!("value\nresult\n{}\n{fits}\n", "z".repeat(2_100_000));
    let project = Project::script(script).file("rows.txt", rows);
    for _ in 0..2 {
        let ran = project.run(&cluster.batch(&["-o", "out.jsonl"]));
        ran.exits(1)
            .stderr_has("more than the 2 MB that Temporal carries");
        let output = project.read("out.jsonl");
        assert!(values(&output) == json!([null, null, null, fits]));
        let kinds: Vec<_> = records(&output)
            .iter()
            .map(|row| row["error"]["kind"].clone())
            .collect();
        assert_eq!(kinds[..3], ["limit"; 3]);
        assert_eq!(cluster.sent().len(), 3);
    }
}
