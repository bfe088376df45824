//! A folder of files.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{counts, values};
use crate::support::Project;

#[test]
fn a_file_runs_once_for_each_content_when_it_is_whole() {
    let project =
        Project::script(r#"const TRIGGER = #{ files: "inbox" }; `${input.path}: ${input.text}`"#)
            .file("inbox/old.txt", "there before")
            .file("inbox/.hidden", "no")
            .file("inbox/new.txt.part", "whole");
    let mut up = project.spawn(&["up", "main.rhai"]);
    values(&mut up, 1);

    let mut slow = File::create(project.path("inbox/slow.txt")).unwrap();
    slow.write_all(b"one half").unwrap();
    fs::rename(
        project.path("inbox/new.txt.part"),
        project.path("inbox/new.txt"),
    )
    .unwrap();
    project.write("inbox/old.txt", "there before");
    project.write("inbox/deep/same.txt", "whole");
    // Only Linux says that a file is still open.
    if cfg!(target_os = "linux") {
        values(&mut up, 3);
    }
    slow.write_all(b" and the other").unwrap();
    drop(slow);
    let mut all = values(&mut up, 4);
    all.sort_by_key(ToString::to_string);
    let expected = [
        "inbox/deep/same.txt: whole",
        "inbox/new.txt: whole",
        "inbox/old.txt: there before",
        "inbox/slow.txt: one half and the other",
    ];
    assert_eq!(all, expected);
    drop(up);

    project.write("inbox/old.txt", "changed");
    project.write("inbox/broken.pdf", "%PDF-1.7 and no more");
    let ran = project.run(&["up", "main.rhai", "--once"]).exits(1);
    ran.stdout_has("inbox/old.txt: changed")
        .stderr_has("broken.pdf");
    assert_eq!(counts(&project, "main"), json!({ "done": 5, "failed": 1 }));
}

#[test]
fn a_file_that_no_grant_covers_fails_unread_and_runs_once_it_is_granted() {
    let elsewhere = tempfile::tempdir().unwrap();
    let far = elsewhere.path().join("far.txt");
    fs::write(&far, "from afar").unwrap();
    let project = Project::script(r#"const TRIGGER = #{ files: "inbox" }; input.text.to_upper()"#)
        .file("inbox/near.txt", "near")
        .file("notes/.draft", "hidden")
        .file(".env", "A=private");
    let targets = [far, project.path("notes/.draft"), project.path(".env")];
    for (name, target) in ["far", "draft", "keys"].iter().zip(targets) {
        std::os::unix::fs::symlink(target, project.path(&format!("inbox/{name}.txt"))).unwrap();
    }
    let ran = project.run(&["up", "main.rhai", "--once"]).exits(1);
    let ran = ran.stderr_has("no grant lets inbox/far.txt be read");
    assert!(
        !["AFAR", "HIDDEN", "PRIVATE"]
            .iter()
            .any(|text| ran.stdout.contains(text))
    );
    assert_eq!(counts(&project, "main"), json!({ "done": 1, "failed": 3 }));

    let grant = format!("read={}", elsewhere.path().display());
    let ran = project.run(&["up", "main.rhai", "--once", "--allow", &grant]);
    ran.stdout_has("FROM AFAR");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_whose_writer_began_before_up_waits_until_it_is_closed() {
    let project = Project::script(r#"const TRIGGER = #{ files: "inbox" }; input.text"#)
        .file("inbox/read.txt", "only read");
    let _reader = File::open(project.path("inbox/read.txt")).unwrap();
    let open = |name: &str, text: &str| {
        let mut file = File::create(project.path(&format!("inbox/{name}"))).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file
    };
    let mut slow = open("slow.txt", "one half");
    let forgotten = open("forgotten.txt", "left open");
    let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
    forgotten.set_modified(an_hour_ago).unwrap();
    let ran = project.run(&["up", "main.rhai", "--once"]).exits(0);
    ran.stdout_has("only read").stdout_has("left open");
    assert_eq!(counts(&project, "main"), json!({ "done": 2 }));

    project.write("inbox/whole.txt", "whole");
    let mut up = project.spawn(&["up", "main.rhai"]);
    assert_eq!(values(&mut up, 1), ["whole"]);
    slow.write_all(b" and the other").unwrap();
    drop(slow);
    assert_eq!(values(&mut up, 2), ["whole", "one half and the other"]);
}
