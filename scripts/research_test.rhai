const LEASE = #{ text: "Rent. Notice.", pages: ["The rent is 900.", "Notice is three months."] };
const SKILL = "---\nname: citing\ndescription: How to cite.\n---\nCite the page.";

/// A researcher makes the call `request`, and the writer answers `answer`.
fn research(files, request, answer) {
    test::run("research.rhai", #{
        input: "What notice is due?",
        files: files + #{ "scripts/skills/citing/SKILL.md": SKILL },
        model: [#{ questions: ["Notice?"] }, #{ tool_calls: [request] }, |asked| asked.messages[-1].content, answer],
    })
}

/// What the researcher is told when it calls that tool.
fn finding(files, name, arguments) {
    let run = research(files, #{ name: name, arguments: arguments }, "No idea.");
    parse_json(run.calls[-1].arguments.messages[0].content).findings[0]
}

fn test_a_search_finds_the_page_or_the_file() {
    let files = #{ "documents/lease.pdf": LEASE, "documents/old/van.txt": "The van is blue." };
    let found = |query| parse_json(finding(files, "search", #{ query: query })).map(|hit| hit.path);
    assert_eq(found.call("notice"), ["documents/lease.pdf#page=2"]);
    assert_eq(found.call("van"), ["documents/old/van.txt"]);
}

fn test_only_a_document_can_be_read() {
    let files = #{ "documents/van.txt": "The van is blue.", "payroll.txt": "Private." };
    assert_eq(finding(files, "read", #{ path: "documents/van.txt" }), "The van is blue.");
    assert_eq(finding(files, "read", #{ path: "payroll.txt" }), "Error: there is no such page or file");
}

fn test_the_answer_names_what_was_not_searched() {
    let files = #{
        "documents/old/lease.pdf": LEASE,
        "documents/scan.pdf": #{ no_text: "scan.pdf is a scan" },
        "documents/torn.pdf": |asked| if asked.action == "document" { throw "torn.pdf is damaged" } else { "" },
    };
    let answer = "Three months [[documents/old/lease.pdf#page=2]].";
    let run = research(files, #{ name: "search", arguments: #{ query: "notice" } }, answer);
    assert_eq(run.value.lines(), [answer, "Not searched: scan.pdf is a scan", "Not searched: torn.pdf is damaged"]);
}

fn test_a_citation_of_no_document_fails() {
    let run = research(#{ "documents/lease.pdf": LEASE }, #{ name: "search", arguments: #{ query: "notice" } }, "See [[law.pdf]].");
    assert_eq(run.error.message, "[[law.pdf]] is no document");
}

fn test_with_no_text_nothing_is_paid_for() {
    let run = test::run("research.rhai", #{ files: #{ "documents/empty.txt": "" } });
    assert(run.error.message.starts_with("no documents have text"));
}

fn test_the_researchers_get_the_skills_of_the_folder_that_is_named() {
    for choice in [[#{ documents: "archive" }, "scripts/skills"], [#{ documents: "archive", skills: "mine" }, "mine"]] {
        let files = #{ "archive/van.txt": "The van is blue." };
        files[`${choice[1]}/citing/SKILL.md`] = SKILL;
        let model = [#{ questions: ["Colour?"] }, |request| request.system, |request| request.messages[0].content];
        let run = test::run("research.rhai", #{ input: "Colour?", vars: choice[0], files: files, model: model });
        assert(run.value.contains("How to cite."));
    }
}
