//! Documents, as a folder's rows, through `fs.document` and as attachments.

pub mod files;

use serde_json::{Value, json};

use super::run;
use crate::batch::{batch, records, values};
use crate::support::{Project, wait_for_minutes};
use crate::terminal::PNG;
use files::{SCAN, docx, mail, odt, page, paragraph, pdf, zip};

/// The record of each file in the folder `in`, by its name.
fn rows(project: &Project, code: i32) -> Value {
    let ran = project.run(&batch("in", &[])).exits(code);
    let named = |record: Value| (record["input"]["name"].as_str().unwrap().to_owned(), record);
    records(&ran.stdout).into_iter().map(named).collect()
}

fn with_files<const N: usize>(script: &str, files: &[(&str, Vec<u8>, &str); N]) -> Project {
    let project = Project::script(script);
    for (name, bytes, _) in files {
        project.write(&format!("in/{name}"), bytes);
    }
    project
}

#[test]
fn each_format_is_markdown_with_its_tables() {
    let cell = |text| format!("<w:tc>{}</w:tc>", paragraph(text));
    let table = format!("<w:tbl><w:tr>{}{}</w:tr></w:tbl>", cell("Tea"), cell("4"));
    let html = "<style>p {}</style><script>x()</script><h1>Bill</h1><img alt=Logo src='data:,x'><table>\
        <tr><th>Item<td>Sum<td>Tax<tr><td rowspan=2>A|B<td colspan=2>1<br>2<tr><td>3<td>4</table>";
    let layout = "<table><tr><td>Left<td><table><tr><td>a<td>b</table></table>";
    #[rustfmt::skip]
    let files = [
        ("a.pdf", pdf(&[page("The first page."), String::new(), page("The last page.")]), "## The first page.\n\n## The last page."),
        ("b.docx", docx(&table, &paragraph("IBAN 12 &amp; 34")), "|  |  |\n| --- | --- |\n| Tea | 4 |\n\nIBAN 12 & 34"),
        ("misnamed.doc", docx(&paragraph(r"*INV_7* [a] C:\_b"), ""), r"*INV_7* [a] C:\_b"),
        ("c.odt", odt("Dear Ada", "Gas Works"), "Gas Works\n\nDear Ada"),
        ("d.rtf", br"{\rtf1\ansi\ansicpg1252 Caf\'e9\par}".to_vec(), "Café"),
        ("e.html", html.into(), "# Bill\n\nLogo\n\n| Item | Sum | Tax |\n| --- | --- | --- |\n| A\\|B | 1 2 |  |\n|  | 3 | 4 |"),
        ("layout.HTM", layout.into(), "Left\n\n| a | b |\n| --- | --- |"),
        ("japanese.html", b"<meta charset=shift_jis><p>\x93\xfa\x96\x7b".to_vec(), "日本"),
        ("escapes.html", br"<p>1. A &amp; B_c\_ <code>\_</code><p>&nbsp;<p>#".to_vec(), "1. A & B_c\\_ `\\_`\n\n#"),
        ("export.doc", b"<html><body>From a portal</body></html>".to_vec(), "From a portal"),
        ("f.txt", b"<b>as it is</b>\r\n".to_vec(), "<b>as it is</b>\n"),
    ];
    let rows = rows(&with_files("input.text", &files), 0);
    for (name, _, text) in files {
        assert_eq!(rows[name]["value"], text, "{name}");
    }
}

#[test]
fn a_file_with_no_text_still_runs() {
    #[rustfmt::skip]
    let files = [
        ("a.png", PNG.to_vec(), "is an image"),
        ("b.zip", zip(&[("a", "b")]), "it is application/zip"),
        ("c.bin", vec![0, 159, 146, 150], "neither text nor a document"),
        ("d.docx", docx("", ""), "it is blank, or holds only pictures"),
        ("e.pdf", pdf(&[&*page("A cover letter."), SCAN, SCAN, &page("Regards."), SCAN]), "pages 2-3, 5 of in/e.pdf are scans"),
        ("bold.pdf", pdf(&[page("GGRRAANNDD TTOOTTAALL 1122")]), "page 1 of in/bold.pdf is a scan or has no text"),
        ("f.eml", mail("See the scan.", &[("s.pdf", &pdf(&[SCAN]))]).into(), "in in/f.eml: page 1 of s.pdf is a scan"),
    ];
    let rows = rows(&with_files("[input.text, input.no_text]", &files), 0);
    for (name, _, reason) in files {
        let value = &rows[name]["value"];
        assert!(value[0].is_null(), "{value}");
        assert!(value[1].as_str().unwrap().contains(reason), "{value}");
    }
    assert_eq!(
        rows["c.bin"]["input"]["sha256"],
        "b02a591131217cb579165aeccf0d94569acffb9934c84d6c813d77e3abedd233"
    );
}

#[test]
fn a_scanners_own_text_is_used_and_partial_gives_the_rest() {
    let words = "These words were recognised by the scanner itself, and lie behind the picture.";
    let searchable = format!("q {SCAN} Q {}", page(words).replace("BT", "BT 3 Tr"));
    let project = Project::new().file("a.pdf", pdf(&[&*searchable, SCAN]));
    let script = r#"let whole = fs.document("a.pdf"); let rest = fs.document("a.pdf", #{ partial: true });
        [whole.text, whole.pages, whole.attachments[0].type, rest.text, rest.pages]"#;
    assert_eq!(
        run(&project, script, &[]).json(),
        json!([null, [words, null], "pdf", words, [words, ""]])
    );
}

#[test]
fn right_to_left_text_is_in_reading_order_or_is_missing() {
    let hebrew = |codes| pdf(&[format!("BT /Hebrew 11 Tf 72 720 Td ({codes}) Tj ET")]);
    // A page draws its letters from the left. The second file has them in the order of reading.
    let project = Project::script("input.text")
        .file("in/drawn.pdf", hebrew("nmfs nfmz nmfs nfmz"))
        .file("in/typed.pdf", hebrew("zmfn sfmn zmfn sfmn"));
    let (rows, right) = (rows(&project, 0), "## שלום עולם שלום עולם");
    assert_eq!(rows["drawn.pdf"]["value"], right);
    let typed = &rows["typed.pdf"]["value"];
    assert!(typed.is_null() || typed == right, "{typed}");
}

#[test]
fn a_mail_has_its_headers_and_its_attachments_text() {
    let (bill, terms) = (
        pdf(&[page("Tea costs 4.")]),
        docx(&paragraph("Pay soon."), ""),
    );
    let attached = [
        ("bill.pdf", &*bill),
        ("terms.docx", &terms),
        ("photo.png", PNG),
    ];
    let project = Project::new().file("a.eml", mail("Gr=FC=DFe", &attached));
    let script = r#"let it = fs.document("a.eml"); it.attachments = it.attachments.map(|file| file.type); it"#;
    let text = "From: Müller <m@example.com>\nTo: a@example.com, b@example.com\n\
        Date: 2026-01-05T09:30:00+01:00\nSubject: Our invoice\n\nGrüße\n\n\
        ## Attachment: bill.pdf\n\n## Tea costs 4.\n\n## Attachment: terms.docx\n\nPay soon.\n\n\
        ## Attachment: photo.png\n\n(photo.png is an image: send its attachment to a model that can see)";
    assert_eq!(
        run(&project, script, &[]).json(),
        json!({
            "from": "Müller <m@example.com>", "to": "a@example.com, b@example.com",
            "subject": "Our invoice", "date": "2026-01-05T09:30:00+01:00",
            "text": text, "pages": [], "attachments": ["pdf", "text", "image"],
        })
    );
    project.write("terms.docx", terms);
    project.write(
        "main.rhai",
        "attachments.map(|it| it.text ?? it.type) + [fs.attach(input).text]",
    );
    let flags = ["--attach", "a.eml", "--attach", "terms.docx", "--json"];
    assert_eq!(
        project
            .run(&[&["main.rhai", "terms.docx"], &flags[..]].concat())
            .json(),
        json!([text, "image", "Pay soon.", "Pay soon."])
    );
}

#[test]
fn a_bad_document_fails_its_own_row_with_the_cause() {
    let (word, letter) = (
        docx(&paragraph("Hello"), ""),
        mail("Hi", &[("a.pdf", &[b'%'; 900])]),
    );
    let lock = format!(
        "/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({0}) /U ({0}) >> /ID [(a) (a)] /Root",
        "x".repeat(32)
    );
    let locked = String::from_utf8(pdf(&[page("Secret")]))
        .unwrap()
        .replace("/Root", &lock);
    let nested = format!("{}{}", "<w:sdt>".repeat(1000), "</w:sdt>".repeat(1000));
    #[rustfmt::skip]
    let files = [
        ("cut.docx", word[..word.len() / 2].to_vec(), "it is damaged"),
        ("cut.pdf", b"%PDF-1.7\n1 0 obj".to_vec(), "it is damaged"),
        ("cut.rtf", br"{\rtf1 Your account will {\b be".to_vec(), "it is damaged"),
        ("cut.eml", letter[..letter.len() - 500].into(), "a part is cut short"),
        ("unclosed.docx", docx("<w:p><w:r><w:t>Your account", ""), "it is damaged"),
        ("inner.eml", letter.clone().into(), "in in/inner.eml: cannot read a.pdf: it is damaged"),
        ("empty.pdf", Vec::new(), "it is empty"),
        ("page.pdf", b"<html>Please log in</html>".to_vec(), "is no .pdf file"),
        ("latin.html", b"<p>caf\xe9".to_vec(), "it is not UTF-8 text"),
        ("locked.pdf", locked.into(), "it is encrypted"),
        ("locked.eml", b"From: a@example.com\nContent-Type: application/pkcs7-mime\n\nx".to_vec(), "it is encrypted"),
        ("nested.docx", docx(&nested, ""), "over a limit once it is unpacked"),
        ("long.pdf", pdf(&[""; 5001]), "5001 pages, which is over the limit of 5000"),
        ("huge.pdf", b"%PDF-1.7\n".to_vec(), "over the limit of 128 MiB"),
    ];
    let project = with_files("input.text", &files).file("in/sound.docx", word);
    let huge = std::fs::File::options()
        .append(true)
        .open(project.path("in/huge.pdf"));
    huge.unwrap().set_len((128 << 20) + 1).unwrap();
    let rows = rows(&project, 1);
    assert_eq!(rows["sound.docx"]["value"], "Hello");
    for (name, _, cause) in files {
        let error = &rows[name]["error"]["message"];
        assert!(error.to_string().contains(cause), "{name}: {}", rows[name]);
    }
}

#[test]
fn a_slow_converter_fails_only_its_own_call() {
    // The parser's time grows with the square of the depth.
    let project = Project::new()
        .file("slow.html", "<div>".repeat(200_000))
        .file("sound.html", "<p>Hello");
    let script = r#"let failure = |path, options| { try { fs.document(path, options); } catch (e) { return e.message; } };
        [failure.call("slow.html", #{ timeout: 0.3 }), fs.document("sound.html").text]"#;
    assert_eq!(
        run(&project, script, &[]).json(),
        json!([
            "slow.html takes more than the limit of 300ms to convert",
            "Hello"
        ])
    );
}

#[test]
fn a_run_that_has_begun_keeps_the_text_that_it_read() {
    let script = r#"let text = fs.document("a.docx").text; user.ask("?"); text"#;
    let project = Project::new().file("a.docx", docx(&paragraph("First"), ""));
    run(&project, script, &[]).exits(3);
    std::fs::remove_file(project.path("a.docx")).unwrap();
    assert_eq!(project.run(&["resume", "--answer", "go"]).json(), "First");
}

#[test]
fn a_finished_row_runs_again_once_its_document_has_changed() {
    let project = Project::script("fs.document(input).text").file("rows.txt", "a.docx\n");
    for text in ["First", "Second"] {
        project.write("a.docx", docx(&paragraph(text), ""));
        let ran = project.run(&batch("rows.txt", &[])).exits(0);
        assert_eq!(values(&ran.stdout), json!([text]));
    }
}

#[test]
fn a_number_that_looks_like_a_pages_own_is_kept() {
    let at_the_foot = |text| {
        format!(
            "{} BT /Plain 11 Tf 300 30 Td ({text}) Tj ET",
            page("Pay this")
        )
    };
    let project = Project::new().file("a.pdf", pdf(&[at_the_foot("175"), at_the_foot("2")]));
    let pages = run(&project, r#"fs.document("a.pdf").pages"#, &[]).json();
    assert!(pages[0].as_str().unwrap().ends_with("175"), "{pages}");
    assert!(pages[1].as_str().unwrap().ends_with("this"), "{pages}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_converter_that_runs_out_of_memory_fails_only_its_row() {
    wait_for_minutes();
    let cells = "<td colspan=1000 rowspan=1000>a".repeat(200);
    let project = Project::script("input.text")
        .file(
            "in/a.html",
            format!("<table><tr>{cells}{}", "<tr>".repeat(1000)),
        )
        .file("in/b.html", "<p>Hello");
    let ran = project.run(&batch("in", &[])).exits(1);
    assert_eq!(values(&ran.stdout), json!([null, "Hello"]));
    ran.stderr_has("in/a.html takes more than the limit of 2 GiB of memory");
}
