//! Values cross between JSON and Rhai without loss.

use serde_json::{Value, json};

use super::{failure_of, value_in, value_of, with_ledger};
use crate::support::Project;
use crate::support::model::{MockModel, text};
use crate::support::servers::logged;

fn awkward() -> Value {
    json!({
        "floats": [231233214.56153098, 0.1, 1.0, -0.0, 5e-324, 1.7976931348623157e308, 1e21],
        "integers": [0, i64::MIN, i64::MAX, 9007199254740993_i64, u64::MAX],
        "nothing": [null, {}, [], ""],
        "text": "\u{0}\u{1b}\u{200b}\u{2028}\u{feff} \"quoted\" \\ ${x} {{ y }} 天气 👩‍🔬\r\n",
        "": { "a b": true, "default": false, "键": [[[1]]] },
    })
}

fn random(rng: &mut fastrand::Rng, depth: usize) -> Value {
    let text = |rng: &mut fastrand::Rng| (0..rng.usize(..9)).map(|_| rng.char(..)).collect();
    match rng.usize(..if depth == 0 { 6 } else { 8 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i64(..).into(),
        3 => rng.u64(..).into(),
        4 => f64::from_bits(rng.u64(..)).into(),
        5 => Value::String(text(rng)),
        6 => (0..rng.usize(..5))
            .map(|_| random(rng, depth - 1))
            .collect(),
        _ => {
            let fields = (0..rng.usize(..5)).map(|_| (text(rng), random(rng, depth - 1)));
            Value::Object(fields.collect())
        }
    }
}

#[test]
fn any_json_comes_back_as_it_was() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut values: Vec<_> = (0..2000).map(|_| random(&mut rng, 4)).collect();
    values.push(awkward());
    let project = Project::script("parse_json(to_json(parse_json(input)))");
    let ran = project.pipe(json!(values).to_string(), &["main.rhai", "--json"]);
    assert_eq!(ran.json(), json!(values));
}

#[test]
fn a_tool_gets_and_gives_exact_values() {
    let project = with_ledger(r#"mcp.call("read", parse_json(input)).data"#);
    let ran = project.pipe(awkward().to_string(), &["main.rhai", "--json"]);
    assert_eq!(ran.json(), awkward());
    assert_eq!(logged(project.path("log"))[0]["arguments"], awkward());
}

#[test]
fn state_keeps_exact_values_between_chats() {
    let project = Project::script("state.kept = state.kept ?? parse_json(input); state.kept");
    let arguments = ["main.rhai", "--chat", "--json", "--session", "one"];
    project
        .pipe(format!("{}\n", awkward()), &arguments)
        .exits(0);
    assert_eq!(project.pipe("again\n", &arguments).json(), awkward());
}

#[test]
fn numbers_are_written_as_they_were_meant() {
    let script = "[1034.32423 * 235326 * 0.95, 1.0, -0.0, 9007199254740993, 'x']";
    let ran = Project::script(script).run(&["main.rhai"]);
    ran.prints("[231233214.56153098,1.0,-0.0,9007199254740993,\"x\"]\n");
}

#[test]
fn the_largest_integers_can_be_compared_and_shown() {
    let script = r#"
        let id = parse_json("18446744073709551615");
        [`${id}`, id > 0, id == 5, -1 < id, id == id]"#;
    assert_eq!(
        value_of(script),
        json!(["18446744073709551615", true, false, true, true])
    );
}

#[test]
fn what_json_cannot_hold_is_an_error() {
    failure_of("[0.0 / 0.0]").stderr_has("JSON cannot hold the number NaN");
    failure_of("#{ f: || 1 }").stderr_has("JSON cannot hold a function");
    failure_of("to_json(1..3)").stderr_has("JSON cannot hold a range");
}

#[test]
fn a_request_is_the_same_however_its_history_and_tools_are_given() {
    let model = MockModel::with(|_| text("Yes."));
    let script = r#"
        const FIXED = ["Hello"];
        fn ask(history) { llm.chat(history, #{ tools: mcp.list_tools() }) }
        fn ask_fixed() { llm.chat(FIXED, #{ tools: mcp.list_tools("ledger") }) }
        let unread = mcp.list_tools();
        let read = mcp.list_tools();
        let history = [];
        let later = || llm.chat(history, #{ tools: read });
        history.push("Hello");
        let options = #{ tools: read };
        llm.chat(history + [], options);
        llm.chat(history, #{ tools: unread });
        llm.chat(history, #{ tools: read });
        later.call();
        ask(history);
        ask_fixed();
        history.push(llm.chat(history, #{ tools: unread }));
        [history.len(), read[0].name]"#;
    assert_eq!(
        value_in(&with_ledger(script).model(&model)),
        json!([2, "read"])
    );
    let requests: Vec<_> = model.requests().iter().map(Value::to_string).collect();
    assert!(requests[0].contains("Hello") && requests[0].contains("Sends something"));
    assert_eq!(requests, vec![requests[0].clone(); 7]);
}

#[test]
fn a_schema_reaches_the_model_in_the_order_written() {
    let model = MockModel::replies([text(r#"{"why": "so", "answer": 1}"#)]);
    let script = r#"
        let properties = #{ why: #{ type: "string" }, answer: #{ type: "integer" } };
        llm.chat("?", #{ schema: #{ type: "object", properties: properties } }).data"#;
    let value = value_in(&Project::script(script).model(&model));
    assert_eq!(value, json!({ "why": "so", "answer": 1 }));
    let sent = model.requests()[0]["response_format"].to_string();
    assert!(sent.find("why") < sent.find("answer\":{"), "{sent}");
}

#[test]
fn a_results_data_is_there_however_the_script_comes_to_it() {
    for script in [
        "CALL.data.n",
        "let r = CALL; r.text; r.data.n",
        r#"let r = CALL; r.text; r["da" + "ta"].n"#,
        "let r = CALL; r.text; let s = r; s.data.n",
        "let r = CALL; r.text; [1].map(|x| r.data.n)[0]",
        "let r = CALL; r.text; parse_json(to_json(r)).data.n",
        "let r = CALL; r.text; r.values()[1].n",
        "fn n(r) { r.data.n } let result = CALL; result.text; n(result)",
        "fn n() { r.data.n } let r = CALL; r.text; n!()",
        "let r = CALL; r.text; loop { break r.data.n; }",
        "let r = CALL; r.text; r?.data.n",
    ] {
        let script = script.replace("CALL", r#"mcp.call("read", #{ n: 7 })"#);
        let project = crate::batch::with_ledger(Project::script(&script));
        assert_eq!(project.run(&["main.rhai"]).stdout, "7\n", "{script}");
    }
}
