const FACTS = #{ supplier: "Acme", number: "17", date: (), currency: "EUR", lines: [] };
const PHOTO = #{ type: "image", name: "stamp.png", mime_type: "image/png", data: "" };
const PDF = #{ type: "pdf", name: "a.pdf", data: "" };

fn extract(text, attached, day) {
    test::run("extract_invoices.rhai", #{
        input: #{ name: "a.pdf", text: text, no_text: "a.pdf is a scan" },
        attachments: attached,
        model: FACTS + #{ date: day },
    })
}

fn test_a_document_goes_as_its_text_and_its_pictures() {
    let run = extract("Please pay.", [PDF, PHOTO], ());
    assert_eq(run.calls[0].arguments.messages, [#{ role: "user", content: "Please pay.", attachments: [PHOTO] }]);
    assert_eq(run.value, FACTS);
}

fn test_a_scan_goes_as_it_is() {
    assert_eq(extract((), [PDF], ()).calls[0].arguments.messages, [#{ role: "user", content: "", attachments: [PDF] }]);
}

fn test_a_file_with_nothing_to_read_fails_before_it_is_paid_for() {
    let run = extract((), [], ());
    assert_eq(run.error.message, "a.pdf is a scan");
    assert_eq(run.calls, []);
}

fn test_a_date_that_does_not_exist_fails_the_row() {
    assert_eq(extract("Please pay.", [], "2030-02-28").value.date, "2030-02-28");
    assert(extract("Please pay.", [], "2030-02-30").error.message.contains("2030-02-30"));
}
