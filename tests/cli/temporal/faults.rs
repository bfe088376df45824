//! No write twice, whatever is killed or paused.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::model_that_holds;
use crate::batch::{numbered_lines, questions, records, values};
use crate::support::model::{Gate, MockModel};
use crate::support::{Project, Running, wait_until};

const THINKS_THEN_WRITES: &str = r#"
    let said = llm.chat(input).content + llm.chat("slow").content;
    mcp.call("send", #{ said: said }).data.said"#;

fn slow_model() -> (MockModel, Gate) {
    model_that_holds(|question| question == "slow")
}

#[test]
fn a_paused_worker_that_has_lost_its_row_cannot_write() {
    let (cluster, (model, _)) = (Cluster::start(), slow_model());
    let machine = cluster.machine().model(&model);
    let mut paused = cluster.worker(&machine, "1");
    // Nothing is recorded between the computing and the write, so only the intent can stop it.
    let script = r#"
        let said = llm.chat(input).content;
        mcp.list_tools();
        sleep(0);
        print("computing");
        let began = timestamp();
        while began.elapsed < 3.0 {}
        mcp.call("send", #{ said: said }).data.said"#;
    let project = Project::script(script).file("rows.txt", "a\n");
    let submitter = project.spawn(&cluster.batch(&[]));
    paused.wait_for("computing");
    paused.signal(Signal::SIGSTOP);
    let _other = cluster.worker(&machine, "1");
    assert_eq!(values(&submitter.wait().exits(0).stdout), json!(["A"]));

    paused.signal(Signal::SIGCONT);
    paused.wait_for("has gone to another worker");
    assert_eq!((cluster.sent().len(), model.requests().len()), (1, 1));
}

#[test]
fn a_worker_that_is_cut_off_cannot_write() {
    let cluster = Cluster::start();
    let machine = cluster.machine();
    let (mut relay, address) = cluster.relay(&[]);
    let mut cut_off = machine.spawn(&["worker", "--temporal", &address, "-j", "1"]);
    // A read's result is not waited for, so only the intent can stop the write.
    let script = r#"mcp.call("read", #{ sleep_ms: 3000 }); mcp.call("send", #{ n: 1 }).data.n"#;
    let project = Project::script(script).file("rows.txt", "a\n");
    let submitter = project.spawn(&cluster.batch(&[]));
    wait_until("the read arrives", || cluster.calls_so_far() == 1);
    relay.signal(Signal::SIGSTOP);
    let _other = cluster.worker(&machine, "1");
    assert_eq!(values(&submitter.wait().exits(0).stdout), json!([1]));

    relay.signal(Signal::SIGCONT);
    cut_off.wait_for("has gone to another worker");
    assert_eq!(cluster.sent().len(), 1);
}

#[test]
fn a_worker_that_is_stopped_hands_its_row_on_with_its_calls() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let (cluster, (model, gate)) = (Cluster::start(), slow_model());
        let machine = cluster.machine().model(&model);
        let mut first = cluster.worker(&machine, "1");
        let project = Project::script(THINKS_THEN_WRITES).file("rows.txt", "a\n");
        let submitter = project.spawn(&cluster.batch(&[]));
        model.wait_for_requests(2);
        first.signal(signal);
        first.wait_for("Ctrl-C again");
        gate.open();
        let stopped = first.wait().exits(code);
        assert!(!stopped.stderr.contains("warning"), "{stopped}");
        assert_eq!(cluster.sent().len(), 0);

        let _second = cluster.worker(&machine, "1");
        assert_eq!(values(&submitter.wait().exits(0).stdout), json!(["ASLOW"]));
        assert_eq!(questions(&model), ["a", "slow"]);
    }
}

#[test]
fn an_intent_outlives_the_server_and_its_worker() {
    let mut cluster = Cluster::start();
    let machine = cluster.machine();
    let worker = cluster.worker(&machine, "1");
    let project =
        Project::script(r#"mcp.call("send", #{ sleep_ms: 50000 })"#).file("rows.txt", "a\n");
    let submitter = project.spawn(&cluster.batch(&[]));
    wait_until("the write arrives", || cluster.calls_so_far() == 1);
    cluster.kill_server();
    drop(worker);
    cluster.start_server();
    let _other = cluster.worker(&machine, "1");
    submitter.wait().exits(3).stderr_has("in doubt");
    assert_eq!(cluster.sent().len(), 1);
}

#[test]
fn the_word_to_repeat_a_write_is_used_up_by_one_worker() {
    let cluster = Cluster::start();
    let machine = cluster.machine();
    let first = cluster.worker(&machine, "1");
    let project =
        Project::script(r#"mcp.call("send", #{ sleep_ms: 50000 })"#).file("rows.txt", "a\n");
    let submitter = project.spawn(&cluster.batch(&["--repeat-writes"]));
    wait_until("the write arrives", || cluster.sent().len() == 1);
    drop(first);
    let _second = cluster.worker(&machine, "1");
    submitter.wait().exits(3).stderr_has("in doubt");
    assert_eq!(cluster.sent().len(), 1);
}

#[test]
fn a_row_whose_workflow_is_gone_runs_again_only_on_a_persons_word() {
    let (cluster, (model, gate)) = (Cluster::start(), slow_model());
    let machine = cluster.machine().model(&model);
    let _worker = cluster.worker(&machine, "2");
    let project = Project::script(THINKS_THEN_WRITES).file("rows.txt", "a\n");
    let submitter = project.spawn(&cluster.batch(&[]));
    model.wait_for_requests(2);
    let row = &cluster.workflows("mcp-run-row", 1)[0];
    cluster.ask(&["workflow", "terminate", "--workflow-id", row]);
    submitter.wait().exits(3).stderr_has("was terminated");
    gate.open();
    project.run(&cluster.batch(&[])).exits(3);
    let wiped = Cluster::start();
    project
        .run(&wiped.batch(&[]))
        .exits(3)
        .stderr_has("the queue mcp-run of the namespace default");
    assert_eq!(cluster.sent().len(), 0);
    project.run(&cluster.batch(&["--repeat-writes"])).exits(0);
    assert_eq!(cluster.sent().len(), 1);
}

#[test]
fn a_thousand_rows_send_no_write_twice_while_everything_fails() {
    const ROWS: usize = 1000;
    let mut cluster = Cluster::start();
    let machine = cluster.machine();
    let mut workers = [(); 3].map(|()| cluster.worker(&machine, "8"));
    let script = r#"
        let row = parse_int(input);
        mcp.call("send", #{ row: row, sleep_ms: 50 + row % 7 * 20 }).data.row"#;
    let project = Project::script(script).file("rows.txt", numbered_lines(ROWS));
    let address = cluster.address.clone();
    let command = ["batch", "main.rhai", "rows.txt", "--temporal", &address];
    let command = [&command[..], &["-o", "out.jsonl", "-j", "200"]].concat();
    let mut submitter = project.spawn(&command);

    let mut random = fastrand::Rng::with_seed(9);
    let mut paused: Option<usize> = None;
    let faults = "kill pause submitter kill server pause kill submitter kill";
    for (step, fault) in faults.split(' ').enumerate() {
        let enough = step * 90 + random.usize(20..60);
        wait_until("more writes arrive", || {
            assert!(!submitter.has_exited(), "{}", submitter.stderr());
            cluster.calls_so_far() >= enough
        });
        let one = step % workers.len();
        match fault {
            "kill" => workers[one] = cluster.worker(&machine, "8"),
            "pause" => {
                workers[one].signal(Signal::SIGSTOP);
                if let Some(earlier) = paused.replace(one) {
                    workers[earlier].signal(Signal::SIGCONT);
                }
            }
            "submitter" => {
                drop(submitter);
                submitter = project.spawn(&command);
            }
            _ => {
                cluster.kill_server();
                submitter.wait_for("does not answer");
                cluster.start_server();
            }
        }
    }
    for worker in &mut workers {
        worker.signal(Signal::SIGCONT);
    }
    let ran = submitter.wait().exits(3);

    let mut received = vec![0; ROWS];
    for write in cluster.sent() {
        received[write["row"].as_u64().unwrap() as usize - 1] += 1;
    }
    let output = records(&project.read("out.jsonl"));
    assert_eq!(output.len(), ROWS);
    let mut in_doubt = 0;
    for (index, (record, received)) in output.iter().zip(received).enumerate() {
        if record["error"] == Value::Null {
            assert_eq!((&record["value"], received), (&json!(index + 1), 1));
        } else {
            let is_named = record["error"]["message"].to_string().contains("in doubt");
            assert!(
                is_named && received <= 1,
                "{record} was received {received} times"
            );
            in_doubt += 1;
        }
    }
    // Six faults catch at most one worker's 8 rows, and the server's at most those of all three.
    assert!(in_doubt <= 6 * 8 + 3 * 8, "{in_doubt} rows are in doubt");
    ran.stderr_has(&format!("{in_doubt} halted"));
    println!("{in_doubt} rows are in doubt");
}

/// Runs one row that writes, with its submitter gone before the end. Gives the row's workflow.
fn written_but_not_collected(cluster: &Cluster, project: &Project) -> (Running, Project, String) {
    let submitter = project.spawn(&cluster.batch(&[]));
    let row = cluster.workflows("mcp-run-row", 1).remove(0);
    let store = rusqlite::Connection::open(project.path("home/store.sqlite")).unwrap();
    let acknowledged = "SELECT 1 FROM runs WHERE away NOT LIKE '%acknowledged%'";
    wait_until("the start is noted", || {
        store.prepare(acknowledged).unwrap().exists([]).unwrap()
    });
    drop(submitter);
    let machine = cluster.machine();
    let worker = cluster.worker(&machine, "1");
    cluster.ask(&["workflow", "result", "--workflow-id", &row]);
    assert_eq!(cluster.sent().len(), 1);
    (worker, machine, row)
}

fn one_write() -> Project {
    Project::script(r#"mcp.call("send", #{}).text"#).file("rows.txt", "a\n")
}

#[test]
fn a_row_whose_workflow_was_deleted_is_not_started_again() {
    let (cluster, project) = (Cluster::start(), one_write());
    let (_worker, _machine, row) = written_but_not_collected(&cluster, &project);
    cluster.ask(&["workflow", "delete", "--workflow-id", &row]);
    wait_until("it is gone", || !cluster.knows(&row));
    // The flag does not reach a row until a halt has named it.
    let repeating = cluster.batch(&["--repeat-writes"]);
    project.run(&repeating).exits(3).stderr_has("deleted");
    project.run(&cluster.batch(&[])).exits(3);
    assert_eq!(cluster.sent().len(), 1);
    project.run(&repeating).exits(0);
    assert_eq!(cluster.sent().len(), 2);
}

#[test]
fn a_row_whose_workflow_was_reset_does_not_run_again() {
    let (cluster, project) = (Cluster::start(), one_write());
    let (mut worker, _machine, row) = written_but_not_collected(&cluster, &project);
    let to_the_start = ["--type", "FirstWorkflowTask", "--reason", "a test"];
    cluster.ask(
        &[
            &["workflow", "reset", "--workflow-id", &row][..],
            &to_the_start,
        ]
        .concat(),
    );
    worker.wait_for("was reset");
    for _ in 0..2 {
        project
            .run(&cluster.batch(&[]))
            .exits(3)
            .stderr_has("reset");
    }
    assert_eq!(cluster.sent().len(), 1);
}

#[test]
fn a_row_that_never_reached_temporal_is_started() {
    let (cluster, project) = (Cluster::start(), one_write());
    let submitter = project.spawn(&cluster.batch(&[]));
    let row = cluster.workflows("mcp-run-row", 1).remove(0);
    drop(submitter);
    // What a kill just before the start leaves behind.
    cluster.ask(&["workflow", "delete", "--workflow-id", &row]);
    wait_until("it is gone", || !cluster.knows(&row));
    let store = rusqlite::Connection::open(project.path("home/store.sqlite")).unwrap();
    let unacknowledged = "UPDATE runs SET away = replace(away, ?1, '') || ?1";
    store
        .execute(unacknowledged, [", which has not acknowledged it"])
        .unwrap();
    let machine = cluster.machine();
    let _worker = cluster.worker(&machine, "1");
    project.run(&cluster.batch(&[])).exits(0);
    assert_eq!(cluster.sent().len(), 1);
}

#[test]
fn a_namespace_that_can_fail_over_gets_a_warning() {
    let (mut cluster, machine) = (Cluster::start(), Project::new());
    let warns = |cluster: &Cluster| {
        cluster
            .worker(&machine, "1")
            .stderr()
            .contains("a failover can lose")
    };
    assert!(!warns(&cluster));
    cluster.make_namespace_global();
    assert!(warns(&cluster));
}
