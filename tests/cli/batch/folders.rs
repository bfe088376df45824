//! A row for each file.

use serde_json::json;

use super::{batch, questions, records, shout, values};
use crate::support::Project;
use crate::support::model::MockModel;

#[test]
fn a_file_is_known_by_its_content() {
    let model = MockModel::with(shout);
    let project = Project::script("llm.chat(input.text).content").model(&model);
    let project = project
        .file("in/a.txt", "one")
        .file("in/deep/b.txt", "two")
        .file("in/.hidden", "no");
    let start = || {
        project.run(&batch("in", &["-o", "in/out.jsonl"])).exits(0);
        project.read("in/out.jsonl")
    };
    assert_eq!(
        records(&start())[1]["input"],
        json!({ "path": "in/deep/b.txt", "name": "b.txt", "text": "two" })
    );
    project
        .shell("mv in/a.txt in/z.txt; printf deux > in/deep/b.txt")
        .exits(0);
    assert_eq!(values(&start()), json!(["DEUX", "ONE"]));
    assert_eq!(questions(&model), ["deux", "one", "two"]);
}

#[test]
fn a_glob_takes_texts_images_and_pdfs_and_names_the_rest() {
    let project = Project::script("[input.text, attachments.map(|it| it.type)]")
        .file("a.pdf", "%PDF-1.7\n")
        .file("b.png", crate::terminal::PNG)
        .file("c.txt", b"\xff\xfe\xe9\0\r\0\n\0")
        .file("d.txt", b"caf\xe9");
    let ran = project.run(&batch("?.{pdf,png,txt}", &[])).exits(1);
    assert_eq!(
        values(&ran.stdout),
        json!([["", ["pdf"]], ["", ["image"]], ["é\n", []], null])
    );
    ran.stderr_has("cannot read d.txt: it is not UTF-8 text");
    let named = project.run(&batch("d.*", &["--encoding", "windows-1252"]));
    assert_eq!(values(&named.exits(0).stdout), json!([["café", []]]));
    project
        .run(&batch("*.docx", &[]))
        .exits(2)
        .stderr_has("*.docx has no files");
}
