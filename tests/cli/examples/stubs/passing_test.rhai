//! What each stub gives a script. Every test here passes.

import "std/agent" as agent;

fn test_a_script_gets_its_input_vars_state_and_attachments() {
    let note = #{ type: "text", name: "a.txt", text: "Hello" };
    let options = #{ input: #{ count: 2 }, vars: #{ tone: "dry" }, state: #{ turns: 1 }, attachments: [note] };
    let run = test::run("subject.rhai", options);
    assert_eq(run, #{ value: [2, "dry", [note]], error: (), state: #{ turns: 2 }, calls: [], files: #{} });
}

fn test_a_failed_run_leaves_the_state_as_it_was() {
    let run = test::run("subject.rhai", #{ input: #{ count: -1 }, state: #{ turns: 1 } });
    assert_eq([run.value, run.error.message, run.state], [(), "assertion failed: too few", #{ turns: 1 }]);
}

fn test_an_input_is_held_to_its_schema() {
    assert_eq(test::run("subject.rhai", #{ input: #{ count: "many" } }).error.kind, "input");
}

fn test_a_stub_is_a_closure_an_array_or_one_reply() {
    let twice = || [llm.chat("a").content, llm.chat("b").content];
    let asked = 0;
    let counting = |request| { asked += 1; `${asked}${request.messages[0].content}` };
    assert_eq(test::run(twice, #{ model: counting }).value, ["1a", "2b"]);
    assert_eq(asked, 2);
    assert_eq(test::run(twice, #{ model: ["x", || "y"] }).value, ["x", "y"]);
    assert_eq(test::run(twice, #{ model: "z" }).value, ["z", "z"]);
}

fn test_data_is_held_to_the_schema_and_gets_its_types() {
    let schema = #{ type: "object", properties: #{ content: #{ type: "number" } }, required: ["content"] };
    let ask = || type_of(llm.chat("?", #{ schema: schema }).data.content);
    assert_eq(test::run(ask, #{ model: #{ content: 2 } }).value, "f64");
    assert_eq(test::run(ask, #{ model: `Here: {"content": 2}` }).value, "f64");
    for wrong in [#{ content: "two" }, #{}, "two"] { assert_eq(test::run(ask, #{ model: [wrong] }).error.kind, "schema"); }
}

fn test_a_decision_is_a_choice_or_has_a_probability() {
    let decide = || llm.decide("Win a prize", #{ fine: "Wanted", spam: "Unwanted" }, #{ question: "Which?" });
    let run = test::run(decide, #{ model: |request| request.choices[1] });
    assert_eq([run.value.choice, run.value.probability, run.calls[0].arguments.question], ["spam", (), "Which?"]);
    assert_eq(test::run(decide, #{ model: #{ choice: "fine", probability: 0.6 } }).value.probability, 0.6);
}

fn test_half_an_answer_is_an_error() {
    let cut = #{ content: "The", finish_reason: "length" };
    assert_eq(test::run(|| llm.chat("?"), #{ model: cut }).error.data.code, "length");
    assert_eq(test::run(|| llm.chat("?"), #{ model: " " }).error.data.code, "empty");
    assert_eq(test::run(|| llm.chat("?", #{ partial: true }).content, #{ model: cut }).value, "The");
}

fn test_what_a_stub_throws_has_the_kind_of_the_real_failure() {
    let fails = || throw "down";
    let stubs = #{ model: fails, tools: #{ send: fails }, http: fails, process: fails, sql: fails, files: fails };
    let works = [
        || llm.chat("?"), || mcp.call("send"), || http.get("https://example.com"), || process.run(["ls"]),
        || sql.query("a.db", "select 1"), || fs.write("a.txt", ""),
    ];
    assert_eq(works.map(|work| test::run(work, stubs).error.kind), ["model", "tool", "connection", "program", "file", "file"]);
    assert_eq(test::run(works[1], stubs).error.message, "send failed: down");
    assert_eq(test::run(works[0], #{ model: || throw #{ kind: "quota", message: "spent" } }).error.kind, "quota");
}

fn test_a_stub_that_throws_makes_a_failure_expected() {
    assert_eq(test::run(|| { llm.chat("?"); mcp.call("send") }, #{ model: || throw "down" }).calls.len(), 1);
}

fn test_a_tool_gives_text_and_data_on_any_server() {
    let run = test::run(|| [mcp.call("crm", "find", #{ id: 7 }).data, mcp.call("note").text], #{
        tools: #{ find: |given| #{ id: given.id }, note: "Saved." },
    });
    assert_eq(run.value, [#{ id: 7 }, "Saved."]);
    assert_eq(run.calls[0], #{ name: "find", server: "crm", arguments: #{ id: 7 } });
}

fn test_a_models_call_runs_only_if_its_tool_was_offered_and_its_arguments_fit() {
    let schema = #{ type: "object", required: ["id"] };
    let tools = #{ find: #{ run: || "found", input_schema: schema, annotations: #{ readOnlyHint: true } }, delete: "gone" };
    let calls = [#{ name: "delete" }, #{ name: "fs_write" }, #{ name: "find" }, #{ name: "find", arguments: #{ id: 7 } }];
    let run = test::run(|| {
        let reads = mcp.list_tools().filter(|tool| tool.annotations.readOnlyHint == true);
        mcp.dispatch(llm.chat("?", #{ tools: reads }).tool_calls).map(|message| message.is_error)
    }, #{ tools: tools, model: #{ tool_calls: calls } });
    assert_eq(run.value, [true, true, true, false]);
    assert_eq(run.calls.map(|made| made.name), ["llm.chat", "find"]);
}

fn test_branches_sub_agents_and_the_sandbox_share_the_stubs() {
    let stubs = #{ model: |request| request.messages[0].content + "!", tools: #{ double: |given| given.n * 2 } };
    assert_eq(test::run(|| parallel(["a", "b"], |task| agent::run(task).content), stubs).value, ["a!", "b!"]);
    assert_eq(test::run(|| sandbox(`mcp.call("double", #{ n: 4 }).data`, #{ tools: ["double"] }), stubs).value, 8);
}

fn test_a_stub_can_be_another_script() {
    let tools = #{ count: |given| test::run("subject.rhai", #{ input: given }).value[0] };
    assert_eq(test::run(|| mcp.call("count", #{ count: 3 }).data, #{ tools: tools }).value, 3);
}

fn test_http() {
    let get = || http.get("https://example.com/a", #{ query: #{ q: "x" } });
    let response = test::run(get, #{ http: |request| #{ data: request, headers: #{ ETag: 1 } } }).value;
    assert_eq(response.data, #{ method: "GET", url: "https://example.com/a", query: #{ q: "x" } });
    assert_eq([response.status, response.headers], [200, #{ etag: "1" }]);
    assert_eq(test::run(get, #{ http: #{ id: 7 } }).value.data, #{ id: 7 });
    let error = test::run(get, #{ http: #{ status: 404, text: "no such page" } }).error;
    assert_eq([error.kind, error.status, error.data.text], ["http", 404, "no such page"]);
    assert_eq(test::run(|| http.download("https://example.com/a", "a.txt"), #{ http: "Hi", files: #{} }).files, #{ "a.txt": "Hi" });
}

fn test_a_program_a_database_and_a_person() {
    assert_eq(test::run(|| process.run(["ls"]), #{ process: "a\n" }).value, #{ code: 0, stdout: "a\n", stderr: "" });
    let statements = || [sql.query("a.db", "select ?", [7]), sql.execute("a.db", "delete from a")];
    assert_eq(test::run(statements, #{ sql: [|request| [#{ id: request.parameters[0] }], 3] }).value, [[#{ id: 7 }], 3]);
    let questions = || [user.confirm("?"), user.confirm("?"), user.ask("Who?")];
    assert_eq(test::run(questions, #{ answers: [true, "no", |question| question] }).value, [true, false, "Who?"]);
}

fn test_files_are_a_folder_in_memory() {
    let run = test::run(|| {
        fs.write("./out/a.txt", "one");
        fs.append("out//a.txt", " two");
        fs.move("in/b.md", "out/b.md");
        fs.remove("in/c.md");
        [fs.read("out/a.txt"), fs.list("out"), fs.list("**/*.md"), fs.exists("in/b.md"), fs.stat("out").kind, fs.attach("out/b.md").text]
    }, #{ files: #{ "in/b.md": "B", "in/c.md": "C", ".git/d.md": "D" } });
    assert_eq(run.value, ["one two", ["out/a.txt", "out/b.md"], ["out/b.md"], false, "folder", "B"]);
    assert_eq(run.files, #{ "out/a.txt": "one two", "out/b.md": "B", ".git/d.md": "D" });
    for work in [|| fs.read("subject.rhai"), || fs.remove("subject.rhai"), || fs.move("a", "b")] {
        assert_eq(test::run(work, #{ files: #{ a: "", b: "" } }).error.kind, "file");
    }
}

fn test_a_scans_text_is_missing_unless_a_part_will_do() {
    let files = #{ "a.pdf": #{ text: "One", pages: ["One", ()], no_text: "page 2 is a scan" } };
    let run = test::run(|| [fs.document("a.pdf").text, fs.document("a.pdf", #{ partial: true }).pages], #{ files: files });
    assert_eq(run.value, [(), ["One", ""]]);
}

fn test_resources_prompts_embeddings_and_rank() {
    let run = test::run(|| [
        mcp.read_resource(mcp.list_resources()[0].uri).text,
        mcp.get_prompt(mcp.list_prompts()[0].name, #{ days: 2 })[0].content,
        llm.embed(["a", "bc"]),
        rank("door", ["a red gate", "a red door"], #{ model: "any" }).map(|hit| hit.index),
    ], #{ resources: #{ "docs://a": "A" }, prompts: #{ forecast: |given| given.days }, embed: |text| [text.len()] });
    assert_eq(run.value, ["A", "2", [[1], [2]], [1]]);
}

fn test_the_clock_and_chance_are_the_same_each_time() {
    let draw = || [now(), uuid(), uuid(), random()];
    let drawn = test::run(draw).value;
    assert_eq(test::run(draw).value, drawn);
    assert(drawn[1] != drawn[2]);
    assert_eq(test::run(|| random(), #{ random: 0.25 }).value, 0.25);
    assert_eq(test::run(|| { sleep(86400); date(now()) }, #{ now: date("2031-05-01") }).value, "2031-05-02");
}

fn test_only_the_given_variables_are_set() {
    assert_eq(test::run(|| [env("TOKEN"), env("PATH")], #{ env: #{ TOKEN: "t" } }).value, ["t", ()]);
}
