//! What takes more than one exchange, a real server, or a faulty connection.

use serde_json::{Value, json};

use crate::support::model::{Answer, MockModel, call, calls, deltas, event, http_error, sse, text};
use crate::support::{Project, servers};

const AGENT: &str = r#"
    let tools = mcp.list_tools();
    let messages = [#{ role: "user", content: "go" }];
    loop {
        let reply = llm.chat(messages, #{ tools: tools });
        messages.push(reply);
        if reply.tool_calls.is_empty() { return reply.content; }
        messages += mcp.dispatch(reply.tool_calls);
    }
"#;

fn with_servers(model: &MockModel, servers: Value) -> Project {
    let config = json!({ "mcpServers": servers });
    Project::script(AGENT).config(config).model(model)
}

fn last_message(request: &Value) -> &Value {
    request["messages"].as_array().unwrap().last().unwrap()
}

#[test]
fn one_script_calls_a_real_server_in_every_dialect() {
    let xml = "Sure. <use_mcp_tool> <server_name>demo</server_name> <tool_name>echo</tool_name> \
        <arguments>{\"message\": \"ping\"}</arguments> </use_mcp_tool> It said made-up.";
    let json = r#"Sure. {"tool": "echo", "arguments": {"message": "ping"}} It said made-up."#;
    for (dialect, asks, role) in [
        ("native", call("echo", json!({ "message": "ping" })), "tool"),
        ("xml", text(xml), "user"),
        ("json", text(json), "user"),
    ] {
        let model = MockModel::replies([asks, text("done")]);
        let project = with_servers(&model, json!({ "demo": servers::everything() }));
        let ran = project
            .run(&["main.rhai", "--dialect", dialect])
            .prints("done\n");
        assert!(!ran.stderr.contains("use_mcp_tool") && !ran.stderr.contains("\"tool\""));
        let second = &model.requests()[1];
        assert_eq!(last_message(second)["role"], role);
        assert!(
            last_message(second).to_string().contains("Echo: ping"),
            "{second}"
        );
        assert!(!second.to_string().contains("made-up"));
    }
}

#[test]
fn xml_reads_a_resource_that_the_prompt_lists() {
    let model = MockModel::with(|request| {
        let system = request["messages"][0]["content"].as_str().unwrap();
        let listed = system.split_once("You can read these resources").unwrap().1;
        let uri = listed.lines().nth(1).unwrap().split(' ').next().unwrap();
        match last_message(request)["content"].as_str().unwrap() {
            "go" => text(&format!(
                "<access_mcp_resource><uri>{uri}</uri></access_mcp_resource>"
            )),
            result => text(&format!("<attempt_completion><result>{result}</result>")),
        }
    });
    let project = with_servers(&model, json!({ "demo": servers::everything() }));
    let ran = project.run(&["main.rhai", "--dialect", "xml"]).exits(0);
    ran.stdout_has("<tool_result name=\"access_mcp_resource\">")
        .stdout_has("Everything");
}

#[test]
fn a_broken_call_does_not_run_and_the_history_stays_valid() {
    let broken = json!({ "name": "send", "arguments": "{\"a\": \"x" });
    let delta = json!({ "tool_calls": [{ "id": "", "function": broken }] });
    let model = MockModel::replies([deltas([delta], "tool_calls"), text("sorry")]);
    let project = Project::script(AGENT).model(&model);
    let log = project.path("calls.log");
    let project = project.config(json!({ "mcpServers": { "ledger": servers::ledger(&log) } }));
    project.run(&["main.rhai"]).prints("sorry\n");
    assert_eq!(std::fs::read_to_string(log).unwrap_or_default(), "");
    let messages = &model.requests()[1]["messages"];
    let asked = &messages[1]["tool_calls"][0];
    assert_eq!(asked["function"]["arguments"], "{}");
    assert_eq!(asked["id"], messages[2]["tool_call_id"]);
    assert!(
        messages[2]["content"]
            .as_str()
            .unwrap()
            .contains("not valid JSON")
    );
}

#[test]
fn a_servers_schema_keeps_its_order_and_its_image_arrives() {
    let model = MockModel::replies([call("get-tiny-image", json!({})), text("seen")]);
    let project = with_servers(&model, json!({ "demo": servers::everything() }));
    project.run(&["main.rhai"]).prints("seen\n");
    let requests = model.requests();
    let mut tools = requests[0]["tools"].as_array().unwrap().iter();
    let tool = tools.find(|tool| tool["function"]["name"] == "get-annotated-message");
    let schema = &tool.unwrap()["function"]["parameters"];
    let names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["messageType", "includeImage"]);
    assert_eq!(schema.get("$schema"), None);
    let image = &last_message(&requests[1])["content"][1]["image_url"]["url"];
    assert!(
        image
            .as_str()
            .unwrap()
            .starts_with("data:image/png;base64,iVBOR")
    );
}

#[test]
fn a_scripts_own_tools_get_aliases_that_map_back() {
    let long = "x".repeat(70);
    let names = ["fs.read", "fs_read", "3d_view", "天气", "天空", &long];
    let model = MockModel::with(|request| {
        let tools = request["tools"].as_array().unwrap().iter();
        calls(tools.map(|tool| (tool["function"]["name"].as_str().unwrap(), json!({}))))
    });
    let script = r#"
        let tools = parse_json(input).map(|name| #{ name: name, input_schema: #{} });
        llm.chat("go", #{ tools: tools }).tool_calls.map(|one| one.name)
    "#;
    let ran = Project::script(script)
        .model(&model)
        .run(&["main.rhai", &json!(names).to_string()]);
    assert_eq!(ran.json(), json!(names));
    for tool in model.requests()[0]["tools"].as_array().unwrap() {
        let name = tool["function"]["name"].as_str().unwrap();
        assert!(name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic()));
        assert!(
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
            "{name}"
        );
    }
}

#[test]
fn references_that_fan_out_stay_small() {
    let level = |n: usize| {
        let next = json!({ "$ref": format!("#/$defs/{}", n + 1) });
        (
            n.to_string(),
            json!({ "type": "object", "properties": { "a": next, "b": next } }),
        )
    };
    let schema = json!({ "$ref": "#/$defs/0", "$defs": Value::from_iter((0..100).map(level)) });
    let model = MockModel::replies([text("ok")]);
    let script =
        r#"llm.chat("go", #{ tools: [#{ name: "t", input_schema: parse_json(input) }] }).content"#;
    let project = Project::script(script).model(&model);
    project
        .run(&["main.rhai", &schema.to_string()])
        .prints("ok\n");
    assert!(model.requests()[0].to_string().len() < 200_000);
}

#[test]
fn reasoning_and_signatures_go_back_only_to_their_endpoint() {
    let signature = json!({ "google": { "thought_signature": "signed" } });
    let detail = |fields: Value| json!({ "reasoning_details": [fields] });
    let asks = deltas(
        [
            json!({ "reasoning_content": "pondered" }),
            detail(json!({ "type": "reasoning.text", "index": 0, "text": "a" })),
            detail(json!({ "type": "reasoning.text", "index": 0, "text": "b", "signature": "s" })),
            json!({ "tool_calls": [{ "function": { "name": "add" }, "extra_content": signature }] }),
        ],
        "tool_calls",
    );
    let (first, other) = (
        MockModel::replies([asks, text("a")]),
        MockModel::replies([text("b")]),
    );
    let script = r#"
        let reply = parse_json(to_json(llm.chat("go")));
        let result = #{ role: "tool", tool_call_id: reply.tool_calls[0].id, content: "1" };
        let history = [#{ role: "user", content: "go" }, reply, result];
        llm.chat(history).content + llm.chat(history, #{ model: "other" }).content
    "#;
    let config = json!({ "models": { "other": { "base_url": other.url() } } });
    Project::script(script)
        .config(config)
        .model(&first)
        .run(&["main.rhai"])
        .prints("ab\n");
    let echoed = &first.requests()[1]["messages"][1];
    assert_eq!(echoed["reasoning_content"], "pondered");
    assert_eq!(echoed["tool_calls"][0]["extra_content"], signature);
    let joined = json!([{ "type": "reasoning.text", "index": 0, "text": "ab", "signature": "s" }]);
    assert_eq!(echoed["reasoning_details"], joined);
    let elsewhere = other.requests()[0].to_string();
    assert!(
        !["pondered", "signed", "reasoning"]
            .iter()
            .any(|word| elsewhere.contains(word))
    );
}

#[test]
fn a_quirk_is_remembered_and_the_connection_is_used_again() {
    let model = MockModel::with(|request| match request.get("max_tokens") {
        Some(_) => http_error(
            400,
            r#"{"error":{"message":"Use 'max_completion_tokens'."}}"#,
        ),
        None => text("ok"),
    });
    let script = r#"for n in 0..20 { llm.chat(`${n}`, #{ max_tokens: 9 }); }"#;
    Project::script(script)
        .model(&model)
        .run(&["main.rhai"])
        .prints("");
    assert_eq!(model.requests().len(), 21);
    assert!(
        model.connections() < 10,
        "{} connections",
        model.connections()
    );
}

#[test]
fn llama_cpp_is_held_to_a_named_tool_in_the_way_that_it_obeys() {
    let model = MockModel::with(|request| {
        let obeys = request["tool_choice"] == "required";
        let answer = if obeys {
            call("add", json!({}))
        } else {
            text("no")
        };
        answer.header("server", "llama.cpp")
    });
    let script = r#"
        let options = #{ tools: [#{ name: "add", input_schema: #{} }], tool_choice: "add" };
        llm.chat("go", options).tool_calls[0].name
    "#;
    Project::script(script)
        .model(&model)
        .run(&["main.rhai"])
        .prints("add\n");
}

const OUTCOME: &str = r#"
    try { return llm.chat("go").content; } catch (error) { return `${error.kind}: ${error.message}`; }
"#;

fn outcome(answers: impl IntoIterator<Item = Answer>) -> String {
    let model = MockModel::replies(answers);
    let project = Project::script(OUTCOME).model(&model);
    project.run(&["main.rhai", "--quiet"]).exits(0).stdout
}

#[test]
fn a_silent_stream_is_given_up_and_asked_again() {
    let stalled = std::sync::atomic::AtomicBool::new(false);
    let model =
        MockModel::with(
            move |_| match stalled.swap(true, std::sync::atomic::Ordering::SeqCst) {
                false => text("half an answer").hang_after(1),
                true => text("whole"),
            },
        );
    let project = Project::script(OUTCOME).model(&model);
    let project = project.config(json!({ "llm": { "timeout": 1 } }));
    project
        .run(&["main.rhai"])
        .prints("whole\n")
        .stderr_has("nothing came for 1 s");
}

#[test]
fn a_stream_that_stays_open_after_its_end_is_not_waited_for() {
    assert_eq!(outcome([text("whole").hang_after(3)]), "whole\n");
}

#[test]
fn too_much_is_refused_before_it_ends() {
    let mebibyte = "x".repeat(1 << 20);
    let endless = |start: &str| {
        let pieces = [start].into_iter().chain([mebibyte.as_str(); 17]);
        sse(pieces).hang_after(18)
    };
    let chunk = event(json!({ "choices": [{ "delta": { "content": mebibyte } }] }));
    let many_calls = calls((0..1025).map(|_| ("add", json!({})))).hang_after(1025);
    let wide = format!("{{\"choices\":[{}{{}}]}}", "{},".repeat(100_000));
    for answer in [
        endless("data: "),
        endless("{\"choices\": \""),
        sse(vec![chunk; 17]).hang_after(17),
        many_calls,
        sse([event(wide)]).hang_after(1),
    ] {
        let outcome = outcome([answer]);
        assert!(outcome.starts_with("limit: "), "{outcome}");
    }
    let outcome = outcome([http_error(400, &mebibyte).hang_after(1)]);
    assert!(
        outcome.starts_with("model: ") && outcome.len() < 2000,
        "{outcome}"
    );
}

#[test]
fn the_wait_that_a_provider_asks_for_is_read_in_each_form() {
    let in_body = json!([{ "error": { "details": [{ "retryDelay": "47s" }] } }]);
    let busy = || http_error(429, "{}");
    for (answer, seconds) in [
        (busy().header("retry-after", "47"), "47"),
        (busy().header("retry-after-ms", "47000"), "47"),
        (http_error(429, in_body), "47"),
    ] {
        let model = MockModel::replies([answer]);
        let project = Project::script(OUTCOME).model(&model);
        let mut running = project.spawn(&["main.rhai"]);
        running.close_stdin();
        running.wait_for(&format!(" in {seconds}"));
    }
    let past = busy().header("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT");
    assert_eq!(outcome([past, text("ok")]), "ok\n");
}

#[test]
fn a_redirect_is_followed_only_on_the_same_host() {
    let moved = |to: &str| http_error(307, "").header("location", to);
    let model = MockModel::replies([moved("/v2/chat/completions"), text("ok")]);
    let project = Project::script(OUTCOME).model(&model);
    project.run(&["main.rhai"]).prints("ok\n");
    assert_eq!(model.received()[1].target, "/v2/chat/completions");
    let elsewhere = MockModel::replies([text("leaked")]);
    assert!(outcome([moved(&elsewhere.url())]).contains("HTTP 307"));
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn a_connection_that_was_closed_while_idle_costs_no_retry() {
    let model = MockModel::replies([text("one").then_close(), text("two")]);
    let script = r#"llm.chat("a"); sleep(1); llm.chat("b").content"#;
    let ran = Project::script(script).model(&model).run(&["main.rhai"]);
    assert!(!ran.prints("two\n").stderr.contains("connection"));
    assert_eq!((model.requests().len(), model.connections()), (2, 2));
}

#[test]
fn a_request_is_the_same_directly_with_a_login_and_through_a_proxy() {
    let received = |base_url: &str| {
        let model = MockModel::replies([text("half an answer").cut_after(1), text("whole")]);
        let mock = model.url().replace("http://", "").replace("/v1", "");
        let project = Project::script(OUTCOME)
            .env("MODEL", "mock")
            .env("BASE_URL", base_url.replace("MOCK", &mock))
            .env("HTTP_PROXY", format!("http://{mock}"));
        let ran = project.run(&["main.rhai"]).prints("whole\n");
        ran.stderr_has("the connection was lost");
        let mut request = model.received().remove(1);
        let host = request.headers.remove("host").unwrap();
        (host.replace(&mock, "MOCK"), request)
    };
    let (host, direct) = received("http://MOCK/v1?tier=2");
    assert_eq!(
        [&host, &direct.target],
        ["MOCK", "/v1/chat/completions?tier=2"]
    );

    let (_, mut with_login) = received("http://me:secret@MOCK/v1");
    let authorization = with_login.headers.remove("authorization");
    assert_eq!(authorization.unwrap(), "Basic bWU6c2VjcmV0");
    let (host, proxied) = received("http://model.invalid/v1");
    assert_eq!(
        [&host, &proxied.target],
        ["model.invalid", "http://model.invalid/v1/chat/completions"]
    );
    for other in [with_login, proxied] {
        assert_eq!(
            (&other.headers, &other.body),
            (&direct.headers, &direct.body)
        );
    }
}
