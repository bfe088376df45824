//! Calls that are under way: side by side, with progress, cancelled, and asking.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::Client;
use super::client::{assert_fails, greeting, text_of};
use crate::support::model::{Gate, MockModel, text};
use crate::support::pty::Pty;
use crate::support::servers::{ledger, logged};
use crate::support::{Project, wait_until};

#[test]
fn calls_run_side_by_side_and_each_gets_its_own_answer() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = MockModel::with(move |request| {
        text(request["messages"][0]["content"].as_str().unwrap()).hold_after(0, &held)
    });
    let project = Project::script("llm.chat(input).content").model(&model);
    let mut client = Client::start(&project, &["main.rhai"]);
    let begin = |n: usize| client.begin_call("main", json!({ "input": n.to_string() }));
    let ids: Vec<_> = (0..50).map(begin).collect();
    model.wait_for_requests(50);
    gate.open();
    for (n, id) in ids.into_iter().enumerate() {
        assert_eq!(text_of(client.answer(id)), n.to_string());
    }
}

fn params_of(client: &Client, method: &str, field: &str) -> Vec<Value> {
    let sent = client.sent_by_server(method).into_iter();
    sent.map(|message| message["params"][field].clone())
        .collect()
}

#[test]
fn progress_and_logs_come_only_when_asked_for() {
    let model = MockModel::with(|_| text("Hi."));
    let script = r#"print("begun"); mcp.call("add", #{ a: 1, b: 2 }); llm.chat("Hi").content"#;
    let project = Project::script(script).model(&model);
    let mut client = Client::start(&project, &["main.rhai"]);
    client.call("main", json!({}));
    assert_eq!(client.received().len(), 2);

    client.request("logging/setLevel", json!({ "level": "info" }));
    client.request(
        "tools/call",
        json!({ "name": "main", "_meta": { "progressToken": "p" } }),
    );
    let progress = |field| params_of(&client, "notifications/progress", field);
    assert_eq!(
        progress("message")[..3],
        ["begun", "calling add", "asking mock"]
    );
    assert_eq!(progress("progress")[..3], [1.0, 2.0, 3.0]);
    assert_eq!(progress("progressToken")[0], "p");
    assert_eq!(
        params_of(&client, "notifications/message", "data"),
        ["begun"]
    );
    client.finish().stderr_has("begun");
}

#[test]
fn a_cancelled_call_stops_and_the_server_goes_on() {
    let script =
        r#"print(input); switch input { "spin" => loop {}, "rest" => sleep(3600), _ => input }"#;
    let project = Project::script(script);
    let mut client = Client::start(&project, &["main.rhai"]);
    for input in ["spin", "rest"] {
        let id = client.begin_call("main", json!({ "input": input }));
        client.server.wait_for(input);
        assert_eq!(
            text_of(client.call("main", json!({ "input": "other" }))),
            "other"
        );
        client.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }
    wait_until("both runs are recorded as interrupted", || {
        project.run(&["runs"]).stdout.matches("interrupted").count() == 2
    });
    assert_eq!(
        text_of(client.call("main", json!({ "input": "after" }))),
        "after"
    );
}

#[test]
fn a_call_that_was_piped_in_is_answered_before_the_end() {
    let project = Project::script("sleep(0.1); `done`");
    let mut client = Client::start(&project, &["main.rhai"]);
    client.begin_call("main", json!({}));
    client.finish().stdout_has("done");
}

#[test]
fn a_signal_ends_the_server_while_its_stdin_is_open() {
    let project = Project::script("print(`begun`); sleep(3600)");
    let mut client = Client::start(&project, &["main.rhai"]);
    client.begin_call("main", json!({}));
    client.server.wait_for("begun");
    client.server.signal(Signal::SIGINT);
    wait_until("it exits", || client.server.has_exited());
    client.server.wait().exits(130);
}

#[test]
fn bad_lines_do_not_end_the_session() {
    let mut client = Client::start(&Project::new(), &["--math"]);
    client.server.send(b"not JSON\n\n\xff\xfe\n");
    let too_large = client.call("add", json!({ "a": "x".repeat(17 << 20) }));
    assert_eq!(too_large["code"], -32600);
    assert_eq!(client.request("no/such", json!({}))["code"], -32601);
    assert_eq!(text_of(client.call("add", json!({ "a": 1, "b": 2 }))), "3");
}

const ASKING: &str = r#"[user.ask("Who?"), user.confirm("Sure?")]"#;

fn with_forms(project: &Project) -> Client {
    let greeting = greeting("2025-11-25", json!({ "elicitation": {} }));
    Client::greet(project, &["main.rhai"], greeting)
}

#[test]
fn questions_go_to_a_client_that_has_forms() {
    let project = Project::script(ASKING);
    let mut client = with_forms(&project);
    let id = client.begin_call("main", json!({}));
    let answers = [
        (
            "Who?",
            json!({ "action": "accept", "content": { "answer": "Ada" } }),
        ),
        ("Sure?", json!({ "action": "decline" })),
    ];
    for (question, result) in answers {
        let asked = client.wait_for(|message| message["params"]["message"] == question);
        client.send(json!({ "id": asked["id"], "result": result }));
    }
    assert_eq!(text_of(client.answer(id)), r#"["Ada",false]"#);
}

#[test]
fn a_confirmation_needs_its_one_boolean() {
    let project = Project::script(r#"user.confirm("Sure?")"#);
    for (content, says) in [
        (json!({ "answer": true }), "true"),
        (json!({ "answer": false }), "false"),
        (json!({}), "mcp-run resume"),
    ] {
        let mut client = with_forms(&project);
        let id = client.begin_call("main", json!({}));
        let asked = client.wait_for(|message| message["params"]["message"] == "Sure?");
        let form = &asked["params"]["requestedSchema"];
        assert_eq!(
            form["properties"],
            json!({ "answer": { "type": "boolean" } })
        );
        assert_eq!(form["required"], json!(["answer"]));
        let result = json!({ "action": "accept", "content": content });
        client.send(json!({ "id": asked["id"], "result": result }));
        let answer = client.answer(id);
        assert!(answer["content"].to_string().contains(says), "{answer}");
    }
}

#[test]
fn questions_reach_the_person_at_another_mcp_run() {
    let project = Project::script(r#"mcp.call("asking", #{}).text"#).file("asking.rhai", ASKING);
    let mut pty = Pty::start(project.command(&["main.rhai", "--server", "asking.rhai"]));
    pty.expect("Who?").expect("answer").send("Ada\r");
    pty.expect("Sure?").expect("yes or no").send("yes\r");
    assert_eq!(pty.expect(r#"["Ada",true]"#).wait(), Some(0));
}

#[test]
fn a_question_that_no_client_can_answer_halts_for_resume() {
    let project = Project::script(r#"`Hello, ${user.ask("Who?")}.`"#);
    let mut client = Client::start(&project, &["main.rhai"]);
    assert_fails(client.call("main", json!({})), "mcp-run resume 1");
    project
        .run(&["resume", "1", "--answer", "Ada"])
        .prints("Hello, Ada.\n");
}

#[test]
fn a_client_that_leaves_with_a_question_leaves_a_halted_run() {
    let project = Project::script(r#"`Hello, ${user.ask("Who?")}.`"#);
    let mut server = project.spawn(&["serve", "main.rhai"]);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
    });
    let params = json!({ "name": "main", "_meta": meta });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    server.send(format!("{call}\n"));
    server.wait_for("input_required");
    server.wait().exits(0);
    let resumed = project.run(&["resume", "1", "--answer", "Ada"]);
    resumed.prints("Hello, Ada.\n");
}

#[test]
fn a_caller_cannot_approve_a_guarded_tool() {
    let mut guarded = ledger("log");
    guarded["requires_confirmation"] = true.into();
    let project = Project::script(r#"mcp.call("send", #{}).text"#)
        .config(json!({ "mcpServers": { "ledger": guarded } }));
    assert_fails(
        with_forms(&project).call("main", json!({})),
        "requires confirmation",
    );
    assert_eq!(logged(project.path("log")).len(), 0);
    text_of(Client::start(&project, &["main.rhai", "--yes"]).call("main", json!({})));
    assert_eq!(logged(project.path("log")).len(), 1);
}

#[test]
fn a_call_that_is_nested_too_deep_gets_an_error() {
    let mut client = Client::start(&Project::new(), &["--math"]);
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    let refused = client.call("add", json!({ "a": deep }));
    assert_eq!(refused["code"], -32600, "{refused}");
    assert_eq!(text_of(client.call("add", json!({ "a": 1, "b": 2 }))), "3");
}

#[test]
fn content_blocks_under_an_output_schema_are_structured_too() {
    let script = r#"const OUTPUT_SCHEMA = #{ type: "object", required: ["content"] };
        #{ content: [#{ type: "text", text: "hi" }] }"#;
    let project = Project::script(script);
    let result = Client::start(&project, &["main.rhai"]).call("main", json!({}));
    let blocks = json!([{ "type": "text", "text": "hi" }]);
    assert_eq!(result["structuredContent"], json!({ "content": blocks }));
    assert_eq!(result["content"], blocks);
}

#[test]
fn an_answer_goes_only_to_the_tool_that_asked() {
    let project = Project::script(r#"user.ask("Who?")"#).file("other.rhai", "1");
    let mut client = Client::ungreeted(&project, &["main.rhai", "other.rhai"]);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
    });
    let mut call = json!({ "name": "main", "_meta": meta });
    call["requestState"] = client.request("tools/call", call.clone())["requestState"].take();
    call["inputResponses"] =
        json!({ "answer": { "action": "accept", "content": { "answer": "Ada" } } });
    call["name"] = "other".into();
    assert_eq!(client.request("tools/call", call.clone())["code"], -32602);
    call["name"] = "main".into();
    assert_eq!(text_of(client.request("tools/call", call)), "Ada");
}
