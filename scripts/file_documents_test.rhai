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
    assert(run.error.message.contains("it is no document"));
    assert_eq(run.files.keys(), ["inbox/a.txt"]);
}
