//! A batch is its name and a row is its key. Where that leaves a doubt, the batch stops.

use std::fs;

use serde_json::json;

use super::{SENDS, assert_no_warning, batch, sender, sent, values, with_ledger};
use crate::support::pty::Pty;
use crate::support::servers::{ledger, logged};
use crate::support::{Project, wait_for_minutes, wait_until};

#[test]
fn another_output_gets_the_same_results() {
    let project = sender();
    let first = project.run(&batch("rows.csv", &[])).exits(0).stdout;
    for output in ["a.csv", "b.xlsx", "c.jsonl", "a.csv"] {
        assert_no_warning(
            project
                .run(&batch("./rows.csv", &["-o", output]))
                .stderr_has("reused 3 rows"),
        );
    }
    assert_eq!(
        (project.read("c.jsonl"), sent(&project)),
        (first, "abc".into())
    );
}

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
    project
        .run(&["resume", "june tickets"])
        .exits(0)
        .stderr_has("reused 3 rows");
    project
        .run(&["resume", "july"])
        .exits(2)
        .stderr_has("no batch named july");
    project.write("second.rhai", format!("{SENDS}.len()"));
    assert_no_warning(project.run(&["batch", "second.rhai", "rows.csv", "--name", "june tickets"]));
    assert_eq!(sent(&project), "abc");
    for name in ["12", "batch-3", ""] {
        project.run(&batch("rows.csv", &["--name", name])).exits(2);
    }
}

#[test]
fn a_new_name_or_fresh_sends_everything_again() {
    let project = sender().file("copy.csv", "id,note\na,1\n");
    project.run(&batch("rows.csv", &["-o", "out.csv"])).exits(0);
    let into_its_output = project.run(&batch("rows.csv", &["-o", "out.csv", "--name", "again"]));
    into_its_output
        .exits(2)
        .stderr_has("`--name batch-1` goes on");
    assert_no_warning(project.run(&batch("rows.csv", &["--name", "again"])));
    assert_no_warning(project.run(&batch("copy.csv", &["--fresh"])));
    assert_eq!(sent(&project), "aaabbcc");
}

#[test]
fn a_new_batch_stops_at_rows_that_another_has_written_for() {
    let more = "id,note\nd,4\nc,3\nb,2\n";
    let project = sender()
        .file("more.csv", more)
        .file("other.csv", "id,note\nx,1\n");
    project.run(&batch("rows.csv", &[])).exits(0);
    for command in [
        "mcp-run batch main.rhai more.csv",
        "mcp-run batch main.rhai more.csv --key id --limit 1",
        "mcp-run batch main.rhai - --format csv < more.csv",
        "mkdir copy; cp main.rhai more.csv copy; mcp-run batch copy/main.rhai copy/more.csv",
    ] {
        let ran = project.shell(command).exits(3);
        ran.stderr_has("for 2 rows of this input (row 2 first)")
            .stderr_has("`--name batch-1`");
    }
    assert_eq!(
        project
            .run(&["runs", "--json"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_no_warning(project.run(&batch("other.csv", &[])));
    project
        .run(&batch("more.csv", &["--name", "batch-1", "--key", "id"]))
        .exits(0);
    assert_no_warning(
        project
            .run(&batch("more.csv", &[]))
            .stderr_has("reused 3 rows"),
    );
    assert_eq!(sent(&project), "abcdx");
}

#[test]
fn writes_that_wait_in_another_batchs_plan_are_a_doubt() {
    let project = sender();
    project
        .run(&batch("rows.csv", &["--plan", "plan.csv"]))
        .exits(3);
    project.write("copy.csv", project.read("rows.csv"));
    project
        .run(&batch("copy.csv", &[]))
        .exits(3)
        .stderr_has("`--name batch-1`");
    assert_eq!(sent(&project), "");
}

#[test]
fn leaving_a_name_out_stops_too() {
    let project = sender();
    project
        .run(&batch("rows.csv", &["--name", "june mail"]))
        .exits(0);
    project
        .run(&batch("rows.csv", &[]))
        .exits(3)
        .stderr_has("`--name 'june mail'`");
    assert_eq!(sent(&project), "abc");
}

#[test]
fn rows_that_may_be_corrections_stop_the_batch_and_the_hint_repeats_nothing() {
    for (rows, all) in [
        ("id,note\na,1\nb,two\nc,3\n", "abc"),
        ("id,note,added\na,1,\nb,2,\nc,3,\nd,4,\n", "abcd"),
        ("id,remark\nc,three\nd,4\n", "abcd"),
    ] {
        let project = sender();
        project.run(&batch("rows.csv", &["-o", "out.csv"])).exits(0);
        let output = project.read("out.csv");
        project.write("rows.csv", rows);
        for flags in [&["-o", "out.csv"][..], &["--estimate"]] {
            project
                .run(&batch("rows.csv", flags))
                .exits(3)
                .stderr_has("add `--key id`");
        }
        assert_eq!(
            (project.read("out.csv"), sent(&project)),
            (output, "abc".into())
        );
        assert_no_warning(project.run(&batch("rows.csv", &["--key", "id"])));
        assert_no_warning(project.run(&batch("rows.csv", &[])).stderr_has("reused"));
        assert_eq!(sent(&project), all);
    }
}

#[test]
fn a_column_that_was_corrected_is_not_offered_as_the_key() {
    let project = sender();
    let pipe = |rows: &str, flags: &[&str]| {
        project.pipe(rows, &batch("-", &[&["--format", "csv"], flags].concat()))
    };
    pipe("note,id\n1,a\n2,b\n", &[]).exits(0);
    assert_no_warning(pipe("note,id\n1,a\n", &[]));
    assert_no_warning(pipe("note,id\n3,c\n2,b\n1,a\n", &[]));
    let ran = pipe("note,id\n1,a\n3,c\ntwo,b\n", &[])
        .exits(3)
        .stderr_has("add `--key id`, if");
    assert!(
        !ran.stderr.contains("--key note") && ran.stdout.is_empty(),
        "{ran}"
    );
    assert_no_warning(pipe("note,id\ntwo,b\n", &["--key", "*"]));
    assert_eq!(sent(&project), "abbc");
}

#[test]
fn there_is_no_doubt_in_a_file_that_grows_or_without_writes_that_matter() {
    let project = sender();
    project.run(&batch("rows.csv", &[])).exits(0);
    project.write("rows.csv", "id,note\nd,4\nc,3\nb,2\na,1\na,1\n");
    assert_no_warning(project.run(&batch("rows.csv", &[])));
    assert_eq!(sent(&project), "aabcd");
    for tool in ["read", "put"] {
        let project = sender().file(
            "main.rhai",
            format!(r#"mcp.call("{tool}", input); input.note"#),
        );
        project.run(&batch("rows.csv", &[])).exits(0);
        for file in ["rows.csv", "copy.csv"] {
            project.write(file, "id,note\na,1\nb,two\n");
            assert_eq!(
                values(&project.run(&batch(file, &[])).exits(0).stdout),
                json!(["1", "two"])
            );
        }
    }
}

#[test]
fn a_terminal_is_asked_in_place_of_the_stop() {
    let project = sender();
    project.run(&batch("rows.csv", &[])).exits(0);
    project.write("rows.csv", "id,note\na,one\nb,2\nc,3\n");
    for (answer, code, all) in [("n\r", 3, "abc"), ("\x04", 3, "abc"), ("y\r", 0, "aabc")] {
        let mut terminal = Pty::start(project.command(&batch("rows.csv", &[])));
        terminal.expect("send their writes?").send(answer);
        assert_eq!((terminal.wait(), sent(&project)), (Some(code), all.into()));
    }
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
    project.write("rows.csv", "Row ID,note\na,one\n");
    assert_eq!(
        values(&run(&["--key", "Row ID"]).exits(0).stdout),
        json!(["one"])
    );
    assert_eq!(sent(&project), "abc");
}

#[test]
fn a_corrected_row_halts_at_a_changed_write() {
    let project = sender().file("main.rhai", r#"mcp.call("send", input); input.note"#);
    let command = batch("rows.csv", &["--key", "id"]);
    project.run(&command).exits(0);
    project.write("rows.csv", "id,note\na,1\nb,two\nc,3\n");
    let ran = project
        .run(&command)
        .exits(3)
        .stderr_has("2 rows done, 1 halted");
    assert_eq!(
        (values(&ran.stdout), sent(&project)),
        (json!(["1", null, "3"]), "abc".into())
    );
    project.write("rows.csv", "id,note\na,1\nb,2\nc,3\n");
    assert_eq!(
        values(&project.run(&command).exits(0).stdout),
        json!(["1", "2", "3"])
    );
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
fn a_moved_project_goes_on_and_a_copy_stops() {
    let project = sender();
    let command = "mcp-run batch main.rhai rows.csv -o out.csv";
    let first = format!("mkdir a; mv main.rhai rows.csv mcp.json a; cd a; {command} --limit 1");
    project.shell(&first).exits(0);
    assert_no_warning(
        project
            .shell(&format!("mv a b; cd b; {command} --limit 2"))
            .stderr_has("reused 1 row"),
    );
    let resumed = project.shell("mv b c; cd c; rm out.csv; mcp-run resume");
    resumed.exits(0).stderr_has("reused 2 rows");
    project
        .shell(&format!("mv c d; cd d; echo >> main.rhai; {command}"))
        .exits(0);

    let copied = project.shell(&format!("cp -R d e; cd e; {command}"));
    copied.exits(2).stderr_has("`--name batch-1` goes on");
    let copied = project.shell(&format!("cd e; rm out.csv; {command}"));
    copied.exits(3).stderr_has("`--name batch-1`");
    assert_eq!(sent(&project), "abc");
}

#[test]
fn an_input_that_is_saved_in_place_changes_nothing_in_this_attempt() {
    wait_for_minutes();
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
}
