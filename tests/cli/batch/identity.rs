//! What makes a batch and a row the same one, and what is said when writes would go again.

use std::fs;

use serde_json::json;

use super::{SENDS, assert_no_warning, batch, records, sender, sent, values, with_ledger};
use crate::support::pty::Pty;
use crate::support::servers::{ledger, logged};
use crate::support::{Project, wait_until};

#[test]
fn a_named_batch_is_the_same_whatever_its_paths() {
    let project = sender();
    let first = project.run(&batch(
        "rows.csv",
        &["--name", "june tickets", "--limit", "2"],
    ));
    let first = values(&first.exits(0).stdout);
    project.write("other/rows.tsv", "id\tnote\nc\t3\na\t1\nb\t2\n");
    assert_no_warning(project.run(&batch(
        "other/rows.tsv",
        &["--name", "june tickets", "-o", "out.jsonl"],
    )));
    assert_eq!(values(&project.read("out.jsonl"))[1], first[0]);
    project.run(&["runs"]).stdout_has("june tickets");
    assert_eq!(
        project.run(&["runs", "june tickets", "--json"]).json()["input"],
        json!({ "done": 3 })
    );
    project
        .run(&["resume", "june tickets"])
        .exits(0)
        .stderr_has("reused 3 rows");
    project
        .run(&["resume", "july"])
        .exits(2)
        .stderr_has("no batch named july");
    assert_eq!(sent(&project), "abc");

    project.write("second.rhai", format!("{SENDS}.len()"));
    let second = project.run(&["batch", "second.rhai", "rows.csv", "--name", "june tickets"]);
    second.exits(0).stderr_has("last run by another script");
    assert_eq!(sent(&project), "abc");
    let july = project.run(&["batch", "second.rhai", "rows.csv", "--name", "july"]);
    assert_no_warning(july.stderr_has("rows 1-3 will be sent again"));
    assert_eq!(sent(&project), "aabbcc");
    for name in ["12", "batch-3", ""] {
        project.run(&batch("rows.csv", &["--name", name])).exits(2);
    }
}

#[test]
fn another_output_repeats_with_a_warning_whose_hint_repeats_nothing() {
    let project = sender();
    project
        .run(&batch("rows.csv", &["-o", "filed.csv"]))
        .exits(0);
    project
        .run(&batch(
            "rows.csv",
            &["-o", "filed.xlsx", "--limit", "1", "--quiet"],
        ))
        .exits(0)
        .stderr_has("warning: the writes of row 1 will be sent again")
        .stderr_has("`--name NAME`");
    project
        .run(&batch(
            "rows.csv",
            &["-o", "filed.xlsx", "--name", "filing"],
        ))
        .exits(0)
        .stderr_has("going on with batch-1");
    assert_no_warning(project.run(&batch("rows.csv", &["-o", "filed.csv"])));
    assert_eq!(sent(&project), "aabc");
}

#[test]
fn piped_rows_are_warned_of_too() {
    let project = sender();
    let pipe =
        |rows: &str, output| project.pipe(rows, &batch("-", &["--format", "csv", "-o", output]));
    pipe("id,note\na,1\n", "1.csv").exits(0);
    assert_no_warning(pipe("id,note\na,1\nb,2\n", "1.csv"));
    pipe("id,note\na,1\nb,two\n", "1.csv")
        .stderr_has("row 2 (and perhaps later ones) may be sent again");
    pipe("id,note\na,1\n", "2.csv").stderr_has("row 1 will be sent again");
    assert_eq!(sent(&project), "aabb");
}

#[test]
fn a_terminal_is_asked_and_offered_the_earlier_batch() {
    let project = sender();
    project.run(&batch("rows.csv", &["--limit", "2"])).exits(0);
    let command = batch("rows.csv", &["-o", "out.csv"]);
    let mut terminal = Pty::start(project.command(&command));
    terminal.expect("Go on with batch-1").send("n\r");
    terminal.expect("send their writes?").send("\x04");
    assert_eq!((terminal.wait(), sent(&project)), (Some(3), "ab".into()));

    let mut terminal = Pty::start(project.command(&command));
    terminal.expect("Go on with batch-1").send("y\r");
    assert_eq!(terminal.wait(), Some(0));
    assert_no_warning(project.run(&command).stderr_has("reused 3 rows"));
    assert_eq!(
        project
            .run(&["runs", "--json"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );

    project.write("rows.csv", "id,note\na,one\nb,2\nc,3\n");
    let mut terminal = Pty::start(project.command(&command));
    terminal
        .expect("--key")
        .expect("send their writes?")
        .send("n\r");
    assert_eq!((terminal.wait(), sent(&project)), (Some(3), "abc".into()));
}

#[test]
fn a_changed_cell_repeats_with_a_warning_and_an_added_row_with_none() {
    let project = sender();
    let command = batch("rows.csv", &[]);
    project.run(&command).exits(0);
    project.write("rows.csv", "id,note\nd,4\nc,3\nb,2\na,1\n");
    assert_no_warning(project.run(&command));
    project.write("rows.csv", "id,note\nd,4\nc,3\nb,two\na,1\n");
    let ran = project.run(&command).exits(0);
    ran.stderr_has("the writes of row 3 may be sent again")
        .stderr_has("--key");
    project.write("rows.csv", "id,note\nd,4\nc,3\nb,two\na,1\ne,5\n");
    assert_no_warning(project.run(&command));
    assert_eq!(sent(&project), "abbcde");
}

#[test]
fn a_key_keeps_a_corrected_row_its_journal_even_if_it_is_given_late() {
    let script = r#"let cells = input.split(" "); mcp.call("send", #{ id: cells[0] }); cells[1]"#;
    let project = with_ledger(Project::script(script)).file("rows.csv", "Row ID,note\na,1\nb,2\n");
    let run = |flags: &[&str]| {
        project.run(&batch(
            "rows.csv",
            &[&["--input", "{{row_id}} {{note}}"], flags].concat(),
        ))
    };
    run(&[]).exits(0);
    project.write("rows.csv", "Row ID,note,added\nc,3,x\nb,two,x\n");
    let ran = run(&["--key", "row_id"]);
    assert_eq!(values(&ran.stdout), json!(["3", "two"]));
    assert_no_warning(ran);
    assert_no_warning(run(&[]).stderr_has("reused 2 rows"));
    assert_eq!(sent(&project), "abc");
}

#[test]
fn bad_keys_stop_the_batch_before_it_starts() {
    let project = sender();
    for (rows, key, cause) in [
        (
            "id,note\na,1\nb,2\na,3\n",
            "id",
            "row 3 (line 4) is the same as that of row 1",
        ),
        ("id,note\na,1\n,2\n", "id", "row 2 (line 3) is empty"),
        ("id,note\na,1\n", "notes", "is it `note`?"),
    ] {
        project.write("rows.csv", rows);
        project
            .run(&batch("rows.csv", &["--key", key, "--limit", "1"]))
            .exits(2)
            .stderr_has(cause);
        project
            .pipe(rows, &batch("-", &["--key", key, "--format", "csv"]))
            .exits(2)
            .stderr_has(cause);
    }
    assert_eq!(sent(&project), "");
    project.run(&["runs"]).prints("There are no runs yet.\n");
}

#[test]
fn a_batch_knows_itself_in_a_moved_folder_and_a_copy_is_warned_of() {
    let project = sender();
    let command = "mcp-run batch main.rhai rows.csv";
    project
        .shell(&format!(
            "mkdir a; mv main.rhai rows.csv mcp.json a; cd a; {command} -o out.csv --limit 1"
        ))
        .exits(0);
    let moved = format!("mv a b; cd b; echo >> main.rhai; {command} -o out.csv --limit 2");
    project.shell(&moved).exits(0).stderr_has("has moved here");
    project
        .shell("mv b c; cd c; rm out.csv; mcp-run resume")
        .exits(0)
        .stderr_has("reused 2 rows");
    let renamed = "cd c; mv rows.csv all.csv; mcp-run batch main.rhai all.csv -o out.csv";
    project.shell(renamed).exits(0).stderr_has("reused 2 rows");
    assert_eq!(sent(&project), "abc");

    let in_copy = "cd d; mcp-run batch main.rhai all.csv -o out.csv";
    let refused = project.shell(&format!("cp -R c d; {in_copy}")).exits(2);
    refused
        .stderr_has("`--name NAME` goes on with batch-1")
        .stderr_has("writes too");
    project
        .shell(&format!("rm d/out.csv; {in_copy} --limit 1"))
        .stderr_has("row 1 will be sent again");
    assert_eq!(sent(&project), "aabc");
}

#[test]
fn an_input_that_is_saved_in_place_changes_nothing_in_this_attempt() {
    // More rows than are read ahead.
    let row = |id: usize| format!("{id:04},{}\n", "x".repeat(200));
    let script = r#"if input.id == "0000" { mcp.call("send", #{}); } input.id"#;
    let project = with_ledger(Project::script(script))
        .file(
            "rows.csv",
            "id,pad\n".to_owned() + &String::from_iter((0..2000).map(row)),
        )
        .file("ledger.log.fault", "hold 1");
    let running = project.spawn(&batch("rows.csv", &["-j", "1"]));
    wait_until("the first row waits", || {
        project.path("ledger.log.held").exists()
    });
    project.write(
        "rows.csv",
        "id,pad\n".to_owned() + &String::from_iter((0..2000).rev().map(row)),
    );
    fs::remove_file(project.path("ledger.log.held")).unwrap();
    let expected = Vec::from_iter((0..2000).map(|id| format!("{id:04}")));
    assert_eq!(values(&running.wait().exits(0).stdout), json!(expected));
}

#[test]
fn settings_change_no_row_and_no_result_and_their_reuse_is_said() {
    let project = sender().file(
        "rows.csv",
        "id,note\na,America/New_York\nb,Europe/Berlin\nc,first-s3cret\n",
    );
    let configure = |file, name: &str, zone, password| {
        let mut server = ledger(project.path("ledger.log"));
        server["env"] = json!({ "TZ": zone, "DB_PASSWORD": password });
        project.write(file, json!({ "mcpServers": { name: server } }).to_string());
    };
    let command = batch("rows.csv", &[]);
    configure("mcp.json", "ledger", "America/New_York", "first-s3cret");
    let first = project.run(&command).exits(0).stdout;
    configure("mcp.json", "renamed", "America/New_York", "first-s3cret");
    assert_no_warning(project.run(&command).prints(&first));
    configure("mcp.json", "renamed", "Europe/Berlin", "other-s3cret");
    let reuse = "reusing the results of 3 rows that ran with another command, URL or env for the server ledger";
    project
        .run(&command)
        .prints(&first)
        .stderr_has(&format!("warning: {reuse}"))
        .stderr_has("`mcp-run batch main.rhai rows.csv --fresh`");
    assert_no_warning(project.run(&command).stderr_has(reuse));
    assert_eq!(sent(&project), "abc");

    configure("test.json", "renamed", "Europe/Berlin", "other-s3cret");
    project
        .run(&batch("rows.csv", &["--fresh", "--config", "test.json"]))
        .exits(0);
    let mut terminal = Pty::start(project.command(&command));
    terminal
        .expect("test.json")
        .expect("Reuse them?")
        .send("n\r");
    assert_eq!(terminal.wait(), Some(3));
    project
        .run(&command)
        .exits(0)
        .stderr_has("warning: reusing")
        .stderr_has("test.json");
}

#[test]
fn a_result_that_held_a_rotated_secret_is_not_rewritten() {
    let project = sender().file("main.rhai", format!("{SENDS}; input.note"));
    project.write("rows.csv", "id,note\na,1\nb,use first-s3cret\n");
    let command = batch("rows.csv", &["-o", "out.jsonl"]);
    let project = project.env("LLM_API_KEY", "first-s3cret");
    project.run(&command).exits(0);
    let output = project.read("out.jsonl");
    let project = project.env("LLM_API_KEY", "other-s3cret");
    project
        .run(&command)
        .exits(3)
        .stderr_has("row 2 was not run again")
        .stderr_has("left as it is");
    assert_eq!(
        (project.read("out.jsonl"), sent(&project)),
        (output, "ab".into())
    );
}

#[test]
fn rows_that_ran_while_a_server_was_down_say_so_and_run_again() {
    let script = r#"mcp.call("ledger", "send", #{ id: input.id }); mcp.list_tools().len()"#;
    let project = sender()
        .file("main.rhai", script)
        .file("other.log.down", "");
    let servers = json!({ "ledger": ledger(project.path("ledger.log")), "other": ledger(project.path("other.log")) });
    let project = project.config(json!({ "mcpServers": servers }));
    let command = batch("rows.csv", &["-o", "out.csv"]);
    project
        .run(&command)
        .exits(3)
        .stderr_has("3 rows ran while a server was down (other)");
    assert!(
        project
            .read("out.csv")
            .starts_with("id,note,value,error,warning\na,1,3,,ran while")
    );
    fs::remove_file(project.path("other.log.down")).unwrap();
    assert_no_warning(project.run(&command));
    assert!(
        project
            .read("out.csv")
            .starts_with("id,note,value,error\na,1,6,\n")
    );
    assert_eq!(logged(project.path("ledger.log")).len(), 3);
    assert!(
        records(&project.run(&batch("rows.csv", &[])).stdout)[0]
            .get("warning")
            .is_none()
    );
}
