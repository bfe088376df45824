fn file(text) {
    test::run("file_documents.rhai", #{
        input: #{ path: "inbox/a.txt", name: "a.txt", text: text, sha256: "0123456789", no_text: "it is no document" },
        files: #{ "inbox/a.txt": "Pay 10 euros" },
        model: #{ kind: "invoice", summary: "A bill" },
    })
}

fn test_a_document_moves_to_its_kind() {
    let paths = file("Pay 10 euros").files.keys();
    paths.sort();
    assert_eq(paths, ["filed/index.jsonl", "filed/invoice/01234567-a.txt"]);
}

fn test_a_file_that_cannot_be_read_stays() {
    let run = file(());
    assert_eq(run.error.message, "it is no document");
    assert_eq(run.files.keys(), ["inbox/a.txt"]);
}

fn test_the_model_gets_the_file_itself_only_if_it_has_no_text() {
    let pdf = #{ type: "pdf", name: "a.pdf", data: "" };
    let sent = |text| test::run("file_documents.rhai", #{
        input: #{ path: "a.pdf", name: "a.pdf", text: text, sha256: "0123456789" },
        attachments: [pdf],
        files: #{ "a.pdf": "" },
        model: #{ kind: "other", summary: "" },
    }).calls[0].arguments.messages[0].attachments;
    assert_eq([sent.call(()), sent.call("Pay 10 euros")], [[pdf], ()]);
}
