//! Embeddings in the process.

use std::fs;

use serde_json::{Value, json};

use super::hub::{Hub, MODEL};
use super::tiny::{self, Files};
use super::tiny_encoder::{self, LONGEST_TEXT};
use crate::support::{Project, repository};

const EMBEDS: &str = r#"
let texts = parse_json(fs.read("texts.json"));
[llm.embed(texts), parallel(texts, |text| llm.embed([text])[0]), llm.embed([texts[1], texts[0]])[1]]
"#;

fn with_model(project: Project, files: Files) -> Project {
    for (name, contents) in files {
        project.write(&format!("encoder/{name}"), contents);
    }
    project.config(json!({ "embedding_model": "local:encoder" }))
}

fn tiny_project(script: &str) -> Project {
    with_model(Project::script(script), tiny_encoder::files())
}

/// `bench/local/vectors.py` wrote the vectors, with sentence-transformers.
pub fn agrees_with_sentence_transformers(project: &Project, model: &str) {
    let recorded = fs::read_to_string(repository("tests/cli/local/vectors.json")).unwrap();
    let recorded: Value = serde_json::from_str(&recorded).unwrap();
    let cases: Vec<(String, Vec<f64>)> = serde_json::from_value(recorded[model].clone()).unwrap();
    project.write(
        "texts.json",
        Value::from_iter(cases.iter().map(|it| it.0.as_str())).to_string(),
    );
    project.write("embeds.rhai", EMBEDS);
    let found = project
        .shell("mcp-run embeds.rhai --allow read=. --json")
        .json();
    let (together, apart, first): (Vec<Vec<f64>>, Vec<Vec<f64>>, Vec<f64>) =
        serde_json::from_value(found).unwrap();
    assert!(
        together == apart && first == apart[0],
        "a vector depends on its company"
    );
    assert!(cases.len() > 5 && together.len() == cases.len());
    for ((text, expected), found) in cases.iter().zip(together) {
        let squares = expected.iter().zip(&found).map(|(a, b)| (a - b).powi(2));
        // That is a cosine of 0.9999995, and the recorded vectors are rounded to less.
        let distance = squares.sum::<f64>().sqrt();
        assert!(
            found.len() == expected.len() && distance < 1e-3,
            "{distance}: {text}"
        );
    }
}

#[test]
fn a_tiny_model_agrees_with_sentence_transformers() {
    // `vectors.py` reads this copy.
    for (name, contents) in tiny_encoder::files() {
        let path = repository("target/tmp/tiny-encoder").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    agrees_with_sentence_transformers(&tiny_project(""), "tiny");
}

#[test]
fn a_text_that_is_too_long_is_refused_and_not_cut() {
    let project = tiny_project(r#"llm.embed(["short", input]).len()"#);
    let longest = "ab ".repeat(LONGEST_TEXT / 2);
    project.run(&["main.rhai", &longest]).prints("2\n");
    for text in [format!("{longest}c"), "字".repeat(79), "a, ".repeat(30_000)] {
        let ran = project.run(&["main.rhai", &text]).exits(1);
        ran.stderr_has("reads at most 80 tokens")
            .stderr_has("`chunks`");
    }
}

#[test]
fn rank_reads_all_of_a_long_text_and_of_a_long_query() {
    let needle = "the one part that matters is at the very end of this long text";
    let script = format!(
        r#"let texts = ["a short one", input + "\n\n{needle}"];
        let best = rank("{needle}", texts)[0];
        [best.index, best.passage, best.score > 0.99999, rank(input, texts).len()]"#
    );
    let project = tiny_project(&script);
    for filler in [
        "Some words. ".repeat(30),
        "字".repeat(200),
        "x,".repeat(200),
    ] {
        let found = project.run(&["main.rhai", &filler, "--json"]).json();
        assert_eq!(found, json!([1, needle, true, 2]));
    }
}

#[test]
fn rank_keeps_vectors_until_the_folder_has_another_model() {
    let project = tiny_project(r#"rank("a query", ["some text"])[0].score"#);
    let score = || project.run(&["main.rhai", "--json"]).json();
    let by_mean = score();
    assert_eq!(score(), by_mean);
    let runs = project.run(&["runs", "--json"]).json();
    assert!(runs[0]["tokens"] == 0 && runs[1]["tokens"] != 0, "{runs}");
    project.write(
        "encoder/1_Pooling/config.json",
        r#"{ "pooling_mode_cls_token": true }"#,
    );
    assert_ne!(score(), by_mean);
}

#[test]
fn a_model_is_downloaded_once() {
    let hub = Hub::start(tiny_encoder::files(), &[]);
    let project = Project::script(&format!(
        r#"llm.embed(["a"], #{{ model: "local:{MODEL}" }})[0].len()"#
    ));
    let project = project.env("HF_ENDPOINT", &hub.url);
    project.run(&["main.rhai"]).prints("64\n");
    project
        .env("HF_HUB_OFFLINE", "1")
        .run(&["main.rhai"])
        .prints("64\n");
}

#[test]
fn a_plain_local_is_the_default_embedding_model() {
    for (name, script, flags) in [
        (json!("local"), r#"llm.embed("a")"#, ""),
        (json!({ "provider": "local" }), r#"rank("a", ["b"])"#, ""),
        (json!(null), r#"llm.embed("a", #{ model: "local" })"#, ""),
        (
            json!("local"),
            r#"llm.embed("a")"#,
            "--base-url http://127.0.0.1:1/v1",
        ),
    ] {
        let project = Project::script(script).config(json!({ "embedding_model": name }));
        let ran = project.shell(&format!("HF_HUB_OFFLINE=1 mcp-run main.rhai {flags}"));
        ran.exits(2)
            .stderr_has("all-MiniLM-L6-v2 has not been downloaded")
            .stderr_has("`embedding_model`");
    }
}

#[test]
fn a_model_that_would_give_other_vectors_is_refused() {
    let changed = |name: &'static str, from: &str, to: &str| {
        let mut files = tiny_encoder::files();
        let text = String::from_utf8(files[name].clone()).unwrap();
        files.insert(name, text.replace(from, to).into());
        files
    };
    for (files, cause) in [
        (tiny::files(), "its model_type is llama"),
        (
            changed("modules.json", "models.Pooling", "models.Dense"),
            "Dense",
        ),
        (
            changed("1_Pooling/config.json", "mean_tokens", "max_tokens"),
            "it pools by neither",
        ),
        (
            changed("config.json", "heads\":2", "heads\":0"),
            "its heads",
        ),
        (
            changed("config.json", "layers\":2", "layers\":3"),
            "is missing",
        ),
    ] {
        let project = with_model(Project::script(r#"llm.embed("a")"#), files);
        project.run(&["main.rhai"]).exits(2).stderr_has(cause);
    }
}
