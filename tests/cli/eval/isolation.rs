//! An eval changes nothing, and its variants see the same world.

use serde_json::json;

use super::{eval, field};
use crate::journal::{received, with_ledger};
use crate::support::Project;
use crate::support::model::{MockModel, text};

const ROWS: &str = "id,answer\n1,ok\n2,ok\n";

#[test]
fn no_write_is_sent_and_no_script_can_hide_that() {
    let site = MockModel::site(|_| text("ok"));
    for write in [
        r#"mcp.call("send", #{ id: 1 })"#,
        r#"mcp.call("put", #{ id: 1 })"#,
        r#"mcp.dispatch([#{ id: "a", name: "send", arguments: #{ id: 1 } }])"#,
        r#"parallel([1, 2], |id| mcp.call("send", #{ id: id }))"#,
        r#"fs.write("made.txt", "x")"#,
        r#"process.run(["touch", "made.txt"])"#,
        &format!(r#"http.post("{}", "x")"#, site.url()),
    ] {
        let project = with_ledger(&format!(r#"try {{ {write}; }} catch {{}} "ok""#), json!({}))
            .file("rows.csv", ROWS);
        let flags =
            "--expect answer --json --yes --allow write=. --allow run=touch --allow net=127.0.0.1";
        let report = eval(&project, flags)
            .stderr_has("an eval sends no write")
            .json();
        assert_eq!(
            (field(&report, "score"), field(&report, "failures")),
            (json!([0.0]), json!([2]))
        );
        assert!(received(&project).is_empty() && !project.path("made.txt").exists());
    }
    assert!(site.received().is_empty());
}

#[test]
fn a_test_server_takes_writes_once_for_each_variant() {
    let script = r#"mcp.call("read", #{ id: 0 }); mcp.call("send", #{ id: vars.id }); mcp.call("read", #{ id: 9 }); "ok""#;
    let project = with_ledger(script, json!({ "eval_writes": true })).file("rows.csv", ROWS);
    for _ in 0..2 {
        let report = eval(&project, "--expect answer --limit 1 --vary id=a,b --json").json();
        assert_eq!(field(&report, "score"), json!([1.0, 1.0]));
    }
    assert_eq!(
        received(&project),
        ["read 0", "send \"a\"", "read 9", "send \"b\"", "read 9"]
    );
    let batch = project
        .shell("mcp-run batch main.rhai rows.csv --name real --set id=c --limit 1")
        .exits(0);
    assert!(!batch.stderr.contains("warning"), "{batch}");
}

#[test]
fn variants_share_their_reads_also_with_one_that_is_added_later() {
    let script =
        r#"for id in [input.id, input.id, vars.own] { mcp.call("read", #{ id: id }); } "ok""#;
    let project = with_ledger(script, json!({})).file("rows.csv", ROWS);
    let reads = |flags| {
        eval(&project, &format!("--expect answer --rows 2 {flags}")).exits(0);
        received(&project)
            .join(" ")
            .replace("read ", "")
            .replace('"', "")
    };
    assert_eq!(reads("--vary own=a,b --repeat 2"), "2 2 a b");
    assert_eq!(reads("--vary own=c,a"), "2 2 a b c");
    assert_eq!(reads("--vary own=a,b --fresh"), "2 2 a b c 2 2 a b");
}

#[test]
fn each_row_has_a_memory_of_its_own() {
    let script =
        |more| format!(r#"memory.save("note " + input.id); {more} memory.search("note", 5).len()"#);
    let project = Project::script(&script("")).file("rows.csv", "id,answer\n1,1\n2,1\n");
    project.write(
        "notes.rhai",
        r#"memory.save("note of mine"); memory.search("note", 5)"#,
    );
    let notes = || project.run(&["notes.rhai", "--json"]).json();
    notes();
    for more in ["", r#"memory.save("another");"#] {
        project.write("main.rhai", script(more));
        assert_eq!(
            field(&eval(&project, "--expect answer --json").json(), "score"),
            json!([1.0])
        );
    }
    assert_eq!(notes(), json!(["note of mine"]));
}
