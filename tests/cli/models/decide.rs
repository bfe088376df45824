//! `llm.decide`, at the endpoints for decisions and by log-probabilities.

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::model::{Answer, MockModel, body, http_error, text};

const CARDS: &str = r#"llm.decide("It is gone.", ["card", "card_lost", "card_late", "refund"])"#;
const TEAMS: &str =
    r#"llm.decide("Charged twice", #{ billing: "money", other: () }, #{ question: "Who?" })"#;

/// A token that was written, and its probability, followed by the others that are listed with it.
type Place<'a> = &'a [(&'a str, f64)];

/// The text and the log-probabilities of `{"choice":"…"}`, whose name and end are `places`.
fn tokens(places: &[Place]) -> (String, Vec<Value>) {
    let token = |(text, p): &(&str, f64)| json!({ "token": text, "bytes": text.as_bytes(), "logprob": p.ln() });
    let start: [Place; 1] = [&[(r#"{"choice":""#, 1.0)]];
    let places = || start.iter().chain(places);
    let tokens = places().map(|place| {
        let mut written = token(&place[0]);
        written["top_logprobs"] = place.iter().map(token).collect();
        written
    });
    (places().map(|place| place[0].0).collect(), tokens.collect())
}

pub fn completion(places: &[Place]) -> Answer {
    let (content, tokens) = tokens(places);
    let choice = json!({ "message": { "content": content }, "logprobs": { "content": tokens }, "finish_reason": "stop" });
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 5 });
    document(json!({ "choices": [choice], "usage": usage }))
}

pub fn document(json: Value) -> Answer {
    body(200, "application/json", json)
}

fn decided(script: &str, model: &MockModel, flags: &[&str]) -> Value {
    let arguments = [&["main.rhai", "--json"], flags].concat();
    Project::script(script).model(model).run(&arguments).json()
}

#[track_caller]
fn assert_close(decision: &Value, choice: &str, expected: &[(&str, f64)]) {
    assert_eq!(decision["choice"], choice);
    assert_eq!(decision["probability"], decision["probabilities"][choice]);
    for (name, probability) in expected {
        let found = decision["probabilities"][name].as_f64().unwrap();
        assert!((found - probability).abs() < 1e-9, "{name}: {decision}");
    }
    let all = decision["probabilities"].as_object().unwrap().values();
    let total: f64 = all.map(|it| it.as_f64().unwrap()).sum();
    assert!((total - 1.0).abs() < 1e-9, "{decision}");
}

#[test]
fn choices_that_share_their_first_token_are_told_apart_on_both_wires() {
    // What begins no choice is left out, as the schema would leave it out.
    let places: [Place; 3] = [
        &[("card", 0.6), ("ref", 0.2), ("I", 0.2)],
        &[("_lost", 0.5), ("_late", 0.3), ("\"}", 0.2)],
        &[("\"}", 1.0)],
    ];
    let (content, logprobs) = tokens(&places);
    let part = json!({ "type": "output_text", "text": content, "logprobs": logprobs });
    let response =
        json!({ "status": "completed", "output": [{ "type": "message", "content": [part] }] });
    let model = MockModel::replies([completion(&places), document(response)]);
    let expected = [
        ("card_lost", 0.375),
        ("card_late", 0.225),
        ("card", 0.15),
        ("refund", 0.25),
    ];
    for wire in ["chat", "responses"] {
        assert_close(
            &decided(CARDS, &model, &["--wire", wire]),
            "card_lost",
            &expected,
        );
    }
    let [chat, responses] = &model.requests()[..] else {
        panic!()
    };
    assert_eq!(
        (&chat["logprobs"], &chat["top_logprobs"]),
        (&json!(true), &json!(20))
    );
    let schema = &chat["response_format"]["json_schema"]["schema"];
    assert_eq!(schema["properties"]["choice"]["enum"][3], "refund");
    assert_eq!(responses["include"][1], "message.output_text.logprobs");
    assert_eq!(responses["text"]["format"]["strict"], true);
}

#[test]
fn a_name_that_begins_others_and_odd_names_get_their_own_probabilities() {
    let model = MockModel::replies([
        completion(&[&[("card", 1.0)], &[("\"}", 0.7), ("_l", 0.3)]]),
        completion(&[&[("5\\\"", 0.9), ("日本", 0.1)], &[(" nail\"}", 1.0)]]),
        completion(&[&[("choice", 0.8), ("no", 0.2)], &[("\"}", 1.0)]]),
    ]);
    let expected = [("card", 0.7), ("card_lost", 0.15), ("card_late", 0.15)];
    assert_close(&decided(CARDS, &model, &[]), "card", &expected);
    let odd = r#"llm.decide("?", ["5\" nail", "日本語"])"#;
    assert_close(&decided(odd, &model, &[]), "5\" nail", &[("日本語", 0.1)]);
    let same_as_the_field = r#"llm.decide("?", ["choice", "no"])"#;
    assert_close(
        &decided(same_as_the_field, &model, &[]),
        "choice",
        &[("no", 0.2)],
    );
}

#[test]
fn choices_that_are_not_among_the_twenty_listed_keep_what_is_left() {
    let names = Vec::from_iter((100..400).map(|number| number.to_string()));
    let listed = Vec::from_iter(names[..20].iter().map(|name| (&**name, 0.02)));
    let model = MockModel::replies([completion(&[&listed, &[("\"}", 1.0)]])]);
    let script = format!("llm.decide(\"?\", {})", json!(names));
    let expected = [("100", 0.02), ("119", 0.02), ("399", 0.6 / 280.0)];
    assert_close(&decided(&script, &model, &[]), "100", &expected);
}

#[test]
fn a_provider_that_has_few_or_no_log_probabilities_still_decides() {
    let unsure = json!({ "choice": "refund", "probability": null, "probabilities": null });
    let twice = format!("{CARDS}; {CARDS}");
    let silent = MockModel::with(|_| text(r#"{"choice": "refund"}"#));
    assert_eq!(decided(CARDS, &silent, &[]), unsure);
    for (status, message) in [
        (
            403,
            "You are not allowed to request logprobs from this model",
        ),
        (400, "Logprobs is not enabled for this model"),
        (400, "Unknown parameter: 'top_logprobs'"),
    ] {
        let model = MockModel::with(move |request| match request.get("logprobs") {
            Some(_) => http_error(status, json!({ "error": { "message": message } })),
            None => text(r#"{"choice": "refund"}"#),
        });
        assert_eq!(decided(&twice, &model, &[]), unsure, "{message}");
        let requests = model.requests();
        assert!(requests[requests.len() - 2].get("logprobs").is_none());
    }
    let few = MockModel::with(|request| match request["top_logprobs"] == 5 {
        true => completion(&[&[("refund\"}", 0.9), ("card", 0.1)]]),
        false => http_error(
            400,
            json!({ "error": { "message": "top_logprobs must be <= 5" } }),
        ),
    });
    assert_close(&decided(CARDS, &few, &[]), "refund", &[("refund", 0.9)]);
}

#[test]
fn an_answer_that_is_no_choice_is_asked_for_again_and_a_refusal_throws() {
    let model = MockModel::replies([
        text(r#"{"choice": "cards"}"#),
        text(r#"{"choice": "card"}"#),
    ]);
    assert_eq!(decided(CARDS, &model, &[])["choice"], "card");
    let stubborn = MockModel::with(|_| text("It depends."));
    let ran = Project::script(CARDS).model(&stubborn).run(&["main.rhai"]);
    ran.exits(1).stderr_has("mock named none of the choices");
    let refusal =
        json!({ "choices": [{ "message": { "refusal": "No." }, "finish_reason": "stop" }] });
    let refusing = MockModel::replies([document(refusal)]);
    let ran = Project::script(CARDS).model(&refusing).run(&["main.rhai"]);
    ran.exits(1).stderr_has("the model refused: No.");
}

fn at_endpoint(api: &str, model: &MockModel) -> Project {
    let price = json!({ "input": 2, "output": 0 });
    let block =
        json!({ "model": "judge", "base_url": model.url(), "decisions": api, "price": price });
    Project::script(TEAMS).config(json!({ "llm": block }))
}

/// `answer` in the envelope of that API.
fn answered(api: &str, answer: Value) -> Answer {
    let answers = match api {
        "openai" => json!([answer]),
        _ => json!({ "decision": answer }),
    };
    let usage = json!({ "input_tokens": 500, "output_tokens": 0 });
    document(json!({ "model": "judge", "answers": answers, "usage": usage }))
}

#[test]
fn each_endpoint_for_decisions_is_asked_in_its_own_shape_and_paid_once() {
    let openai = (
        "openai",
        "/v1/decisions",
        json!({ "model": "judge", "input": "Charged twice", "questions": [{
            "type": "choice", "instructions": "Who?",
            "choices": [{ "value": "billing", "description": "money" }, { "value": "other" }],
        }] }),
        json!([{ "value": "other", "probability": 0.25 }, { "value": "billing", "probability": 0.75 }]),
    );
    let systemone = (
        "systemone",
        "/v1/systemone",
        json!({ "model": "judge", "state": "Charged twice", "questions": { "decision": {
            "type": "choice", "instructions": "Who?", "criteria": { "billing": "money", "other": null },
        } } }),
        json!({ "other": 0.25, "billing": 0.75 }),
    );
    for (api, path, request, probabilities) in [openai, systemone] {
        let answer = json!({ "type": "choice", "choice": "billing", "confidence": 0.5, "probabilities": probabilities });
        let busy = http_error(503, "busy").header("retry-after", "0");
        let model = MockModel::replies([busy, answered(api, answer)]);
        let project = at_endpoint(api, &model).file("rows.txt", "one\n");
        let command = ["batch", "main.rhai", "rows.txt", "--details"];
        let record = project.run(&command).json();
        assert_close(&record["value"], "billing", &[("billing", 0.75)]);
        assert_eq!(
            (&record["tokens"], &record["cost"]),
            (&json!(500), &json!(0.001))
        );

        project.write("main.rhai", format!("{TEAMS}.choice"));
        assert_eq!(project.run(&command).json()["value"], "billing");
        let [_, sent] = &model.received()[..] else {
            panic!()
        };
        assert_eq!((&*sent.target, &sent.body), (path, &request));
        project
            .run(&["runs", &record["run"].to_string()])
            .stdout_has("llm.decide judge");
    }
}

#[test]
fn an_endpoints_refusal_or_strange_answer_is_an_error() {
    let choice = |name: Value, p: f64| json!({ "type": "choice", "choice": name, "probabilities": { "billing": p, "sales": p } });
    for (api, answer, cause) in [
        (
            "openai",
            json!({ "type": "refusal", "name": null }),
            "the model refused",
        ),
        (
            "openai",
            json!({ "type": "predicate", "probability": 1 }),
            "not one of the choices",
        ),
        (
            "systemone",
            choice(json!("sales"), 0.5),
            "not one of the choices",
        ),
        (
            "systemone",
            choice(json!(true), 0.5),
            "not one of the choices",
        ),
        (
            "systemone",
            choice(json!("billing"), 75.0),
            "not one of the choices",
        ),
    ] {
        let model = MockModel::replies([answered(api, answer)]);
        at_endpoint(api, &model)
            .run(&["main.rhai"])
            .exits(1)
            .stderr_has(cause);
    }
    let none = MockModel::with(|_| http_error(404, "no such page"));
    let ran = at_endpoint("systemone", &none).run(&["main.rhai"]);
    ran.exits(1).stderr_has("take `decisions` out of its block");
    let ran = at_endpoint("open_ai", &none).run(&["main.rhai"]);
    ran.exits(2)
        .stderr_has("`llm.decisions` must be openai or systemone");
}

#[test]
fn mistakes_in_the_call_cost_nothing() {
    let model = MockModel::replies([]);
    for (arguments, cause) in [
        (r#""a", []"#, "no choices"),
        (r#""a", ["x", "y", "x"]"#, "the choice `x` twice"),
        (r#""a", ["x", " "]"#, "an empty name"),
        (r#""a", ["x", 2]"#, "choices[1]"),
        (r#""a", #{ x: 1, y: 2 }"#, "the meaning of `x`"),
        (r#"" ", ["x", "y"]"#, "the text is empty"),
    ] {
        let project = Project::script(&format!("llm.decide({arguments})")).model(&model);
        project.run(&["main.rhai"]).exits(1).stderr_has(cause);
    }
    assert_close(
        &decided(r#"llm.decide("a", ["only"])"#, &model, &[]),
        "only",
        &[],
    );
    assert!(model.requests().is_empty());

    let slips = Project::script(r#"llm.decide("a", ["x", "y"], #{ questoin: "?" }).choise"#);
    let ran = slips.run(&["check", "main.rhai"]);
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert!(
        said.contains("`question`") && said.contains("`choice`"),
        "{ran}"
    );
}

#[test]
fn a_recording_replays_a_decision_with_no_model() {
    let model = MockModel::replies([completion(&[&[("refund\"}", 0.9), ("card", 0.1)]])]);
    let project = Project::script(CARDS);
    let record = [
        "main.rhai",
        "--record",
        "cards.json",
        "--model",
        "mock",
        "--base-url",
        &model.url(),
    ];
    project.run(&record).exits(0);
    assert!(project.read("cards.json").contains(r#""effect": "decide""#));
    project.run(&["test", "cards.json"]).exits(0);
    project.write("main.rhai", CARDS.replace("card_late", "card_slow"));
    project.run(&["test", "cards.json"]).exits(1);
}
