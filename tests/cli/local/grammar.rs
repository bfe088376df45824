//! Even a model that writes noise gives answers and calls that parse and fit.

use serde_json::{Value, json};

use super::tiny;
use crate::support::wait_for_minutes;

/// Asks once for each seed, with the options in the input.
const SAMPLE: &str = r#"
    let replies = [];
    for seed in 0..25 {
        let options = #{ partial: true } + parse_json(input) + #{ temperature: 1.0, extra: #{ seed: seed } };
        replies.push(llm.chat("Go on", options));
    }
    replies
"#;

/// Every value is bounded, since noise would not end it.
fn booking() -> Value {
    json!({
        "type": "object",
        "properties": {
            "city": { "type": "string", "maxLength": 6 },
            "code": { "type": "string", "pattern": "^[A-Z]{2}-[0-9]{3}$" },
            "nights": { "type": "integer", "minimum": -3, "maximum": 40 },
            "rooms": { "type": "array", "items": { "$ref": "#/$defs/room" }, "maxItems": 2 },
            "paid": { "type": ["boolean", "null"] },
        },
        "required": ["city", "nights", "rooms"],
        "$defs": { "room": { "enum": ["single", "双人", "a \"suite\"", 7] } },
    })
}

fn tools() -> Value {
    let sure = json!({ "type": "object", "properties": { "sure": { "type": "boolean" } } });
    json!([
        { "name": "book", "description": "Books a stay", "input_schema": booking() },
        { "name": "book_again", "description": "Repeats a booking", "input_schema": sure },
    ])
}

fn sample(options: Value) -> Vec<Value> {
    // Noise needs no layers, which are slow without optimisation.
    let mut config = tiny::config();
    config["num_hidden_layers"] = json!(0);
    let project = tiny::project(SAMPLE).file("tiny/config.json", config.to_string());
    let ran = project.run(&["main.rhai", "--json", &options.to_string()]);
    serde_json::from_value(ran.json()).unwrap()
}

fn calls(replies: &[Value]) -> Vec<&Value> {
    let lists = replies.iter().map(|reply| reply["tool_calls"].as_array());
    lists.flat_map(Option::unwrap).collect()
}

#[track_caller]
fn assert_fit(calls: &[&Value]) {
    let tools = tools();
    for call in calls {
        let mut tools = tools.as_array().unwrap().iter();
        let tool = tools.find(|tool| tool["name"] == call["name"]).unwrap();
        let fits = jsonschema::is_valid(&tool["input_schema"], &call["arguments"]);
        assert!(fits, "{call}");
    }
}

#[test]
fn an_answer_fits_its_schema() {
    let scalars = [
        json!({ "enum": ["yes", "no", 1, 12] }),
        json!({ "type": "boolean" }),
    ];
    for schema in scalars.into_iter().chain([booking()]) {
        let replies = sample(json!({ "schema": schema }));
        for reply in &replies {
            let answer = serde_json::from_str(reply["content"].as_str().unwrap()).unwrap();
            assert!(jsonschema::is_valid(&schema, &answer), "{answer}");
            assert_eq!(reply["finish_reason"], "stop");
        }
        assert!(replies.iter().any(|it| it["data"] != replies[0]["data"]));
    }
}

#[test]
fn a_call_names_a_tool_and_fits_its_schema() {
    let replies = sample(json!({ "tools": tools(), "tool_choice": "required" }));
    assert!(replies.iter().all(|reply| reply["tool_calls"] != json!([])));
    let calls = calls(&replies);
    assert_fit(&calls);
    for name in ["book", "book_again"] {
        assert!(calls.iter().any(|call| call["name"] == name));
    }
}

#[test]
fn a_call_in_the_middle_of_text_fits_too() {
    wait_for_minutes();
    let replies = sample(json!({ "tools": tools() }));
    assert!(!calls(&replies).is_empty());
    assert_fit(&calls(&replies));
}

#[test]
fn tool_choice_is_obeyed() {
    let replies = sample(json!({ "tools": tools(), "tool_choice": "book" }));
    assert!(calls(&replies).len() >= replies.len());
    assert!(calls(&replies).iter().all(|call| call["name"] == "book"));

    for reply in sample(json!({ "tools": tools(), "tool_choice": "none", "max_tokens": 200 })) {
        assert_eq!(reply["tool_calls"], json!([]));
        assert!(!reply["content"].to_string().contains("tool_call"));
    }
}

#[test]
fn max_tokens_never_leaves_half_a_call() {
    let options =
        json!({ "tools": tools(), "tool_choice": "book", "max_tokens": 40, "partial": false });
    let ran = tiny::project(SAMPLE).run(&["main.rhai", &options.to_string()]);
    ran.exits(1).stderr_has("before any text or call");
}

#[test]
fn a_schema_that_nothing_fits_is_an_error() {
    let schema = json!({ "type": "integer", "minimum": 5, "maximum": 4 });
    let options = json!({ "schema": schema }).to_string();
    let ran = tiny::project(SAMPLE).run(&["main.rhai", &options]);
    ran.exits(1).stderr_has("cannot follow this schema");
}
