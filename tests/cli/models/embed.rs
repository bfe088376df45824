//! `llm.embed`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::model::{Answer, MockModel, body, http_error};

/// Each text's vector is its length and 0.5. They come last first, and the first has no index.
pub fn vectors(request: &Value) -> Answer {
    let texts = request["input"].as_array().unwrap();
    let item = |(index, text): (usize, &Value)| {
        let vector = [text.as_str().unwrap().len() as f64, 0.5];
        json!({ "index": (index > 0).then_some(index), "embedding": vector })
    };
    let data: Vec<_> = texts.iter().enumerate().rev().map(item).collect();
    let usage = json!({ "prompt_tokens": 1000 * texts.len() });
    body(
        200,
        "application/json",
        json!({ "data": data, "usage": usage }),
    )
}

fn project(script: &str, model: &MockModel) -> Project {
    let config = json!({ "embedding_model": "text-embedding-3-small" });
    let project = Project::script(script).config(config).model(model);
    project.env("MODEL", "gpt-6-luna")
}

#[test]
fn a_text_gives_a_vector_and_a_list_gives_one_each() {
    let model = MockModel::with(vectors);
    let script =
        r#"[llm.embed("one"), llm.embed(["a", "bb"], #{ model: "other" }), llm.embed([])]"#;
    let value = project(script, &model).run(&["main.rhai"]).json();
    assert_eq!(value, json!([[3.0, 0.5], [[1.0, 0.5], [2.0, 0.5]], []]));
    let received = model.received();
    assert_eq!(received[0].target, "/v1/embeddings");
    assert_eq!(
        received[0].body,
        json!({ "input": ["one"], "model": "text-embedding-3-small" })
    );
    assert_eq!(
        (received.len(), &received[1].body["model"]),
        (2, &json!("other"))
    );
}

#[test]
fn a_long_list_goes_in_parts_that_are_each_paid_for_once() {
    let model = MockModel::with(vectors);
    let script = r#"let texts = []; for n in 0..250 { texts.push(`text ${n}`); } llm.embed(texts).map(|v| v[0])"#;
    let project = project(script, &model);
    project
        .run(&["main.rhai", "--max-cost", "0.003"])
        .exits(3)
        .stderr_has("$0.0040");
    let lengths: Vec<_> = (0..250).map(|n| format!("text {n}").len() as f64).collect();
    assert_eq!(
        project.run(&["resume", "--max-cost", "1"]).json(),
        json!(lengths)
    );
    let sizes = model
        .requests()
        .into_iter()
        .map(|it| it["input"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(sizes), [100, 100, 50]);
}

#[test]
fn a_recording_plays_with_no_model() {
    let model = MockModel::with(vectors);
    let project = project(r#"llm.embed("one")"#, &model);
    project.run(&["main.rhai", "--record", "one.json"]).exits(0);
    project.write("mcp.json", "{}");
    project.run(&["test", "one.json"]).exits(0);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_block_gives_its_own_extra() {
    let model = MockModel::with(vectors);
    let block = json!({ "base_url": model.url(), "model": "e", "extra": { "dimensions": 2 } });
    let config = json!({ "llm": { "extra": { "top_p": 1 } }, "embedding_model": block });
    let project = Project::script(r#"llm.embed("a")"#).config(config);
    project.run(&["main.rhai"]).exits(0);
    assert_eq!(
        model.requests(),
        [json!({ "input": ["a"], "model": "e", "dimensions": 2 })]
    );
}

#[test]
fn mistakes_and_faults_are_named() {
    let one = || vectors(&json!({ "input": ["a"] }));
    let model = MockModel::replies([http_error(500, "{}"), one(), one()]);
    let run = |script| project(script, &model).run(&["main.rhai"]);
    run(r#"llm.embed("a")"#).exits(0);
    run(r#"llm.embed(["a", "b"])"#)
        .exits(1)
        .stderr_has("one vector for each of the 2 texts");
    run(r#"llm.embed(["a", " "])"#)
        .exits(1)
        .stderr_has("texts[1] is empty");
    let unset = Project::script(r#"llm.embed("a")"#).model(&model);
    unset
        .run(&["main.rhai"])
        .exits(2)
        .stderr_has("embedding_model");
    assert_eq!(model.requests().len(), 3);
}

const MANY: &str = r#"let texts = []; for n in 0..250 { texts.push(`text ${n}`); }
    if input == "long" { texts[170].pad(900, "!"); }
    llm.embed(texts).map(|vector| vector[0])"#;

#[test]
fn a_refused_request_is_halved_and_each_text_is_paid_for_once() {
    for (most, status) in [(10, 400), (32, 413), (1, 422)] {
        let paid = Arc::new(AtomicUsize::new(0));
        let (counted, was_busy) = (paid.clone(), AtomicBool::new(false));
        let model =
            MockModel::with(
                move |request| match request["input"].as_array().unwrap().len() {
                    count if count > most => http_error(status, "batch size is invalid"),
                    _ if counted.load(SeqCst) > 20 && !was_busy.swap(true, SeqCst) => {
                        http_error(429, "{}").header("retry-after", "0")
                    }
                    count => {
                        counted.fetch_add(count, SeqCst);
                        vectors(request)
                    }
                },
            );
        let lengths: Vec<_> = (0..250).map(|n| format!("text {n}").len() as f64).collect();
        assert_eq!(
            project(MANY, &model).run(&["main.rhai", "short"]).json(),
            json!(lengths)
        );
        assert_eq!(paid.load(SeqCst), 250);
        let is_refused = |it: &&Value| it["input"].as_array().unwrap().len() > most;
        assert!(model.requests().iter().filter(is_refused).count() <= 7);
    }
}

#[test]
fn a_text_that_is_refused_alone_is_named() {
    let model = MockModel::with(|request| match request.to_string().contains("!!!") {
        true => http_error(400, "maximum context length is 512 tokens"),
        false => vectors(request),
    });
    let ran = project(MANY, &model).run(&["main.rhai", "long"]);
    ran.exits(1)
        .stderr_has("900 characters that starts `text 170!");
}
