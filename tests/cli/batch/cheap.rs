//! `--cheap`. A row is a number, and its right choice follows from it. The sample is random, so these
//! tests leave wide margins. The bound itself is simulated in `src/modes/batch/cheap/audit.rs`.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{batch, numbered_lines, question, records, values};
use crate::models::decide::{completion, document};
use crate::support::docs::blocks;
use crate::support::model::{Answer, MockModel, http_error};
use crate::support::{Project, wait_for_minutes};

const ROWS: usize = 200;
const DECIDES: &str = r#"llm.decide(input, ["early", "late"]).choice"#;
const CHEAP: [&str; 4] = ["--cheap", "small", "--agree", "0.9"];

/// The input is sorted by its right choice.
fn right(number: usize) -> &'static str {
    if number <= ROWS / 2 { "early" } else { "late" }
}

fn other(choice: &str) -> &'static str {
    if choice == "early" { "late" } else { "early" }
}

fn says(choice: &str, probability: f64) -> Answer {
    let named = [(choice, probability), (other(choice), 1.0 - probability)];
    completion(&[&named, &[("\"}", 1.0)]])
}

fn number_in(text: &str) -> usize {
    text.split(' ').next().unwrap().parse().unwrap()
}

/// A coin that is the same each time for a number.
fn coin(number: usize) -> &'static str {
    ["early", "late"][usize::from(fastrand::Rng::with_seed(number as u64 * 7919).bool())]
}

/// `small` is wrong, and unsure, in the last three tenths. `embedder` tells the halves apart.
fn models(dear: impl Fn(usize) -> Answer + Send + Sync + 'static) -> MockModel {
    MockModel::with(move |request| match request["model"].as_str() {
        Some("mock") => dear(number_in(question(request))),
        Some("small") => match number_in(question(request)) {
            hard @ 141..=ROWS => says(other(right(hard)), 0.6),
            easy => says(right(easy), 0.99),
        },
        Some("embedder") => {
            let number = number_in(request["input"][0].as_str().unwrap());
            let vector = [
                f64::from(right(number) == "late"),
                (number % 7) as f64 / 30.0,
                1.0,
            ];
            document(json!({ "data": [{ "embedding": vector }] }))
        }
        _ => document(json!({})),
    })
}

fn honest() -> MockModel {
    models(|number| says(right(number), 1.0))
}

fn project(script: &str, model: &MockModel) -> Project {
    let priced = |input| json!({ "price": { "input": input, "output": 0 } });
    let config = json!({
        "models": { "mock": priced(100), "small": priced(1) },
        "embedding_model": "embedder",
        "allow": { "net": [model.address()] },
    });
    let script = script.replace("URL", &model.url());
    let project = Project::script(&script).model(model).config(config);
    project.file("rows.txt", numbered_lines(ROWS))
}

/// The texts that the model of that name has been given, in order.
fn asked(model: &MockModel, name: &str) -> Vec<String> {
    let requests = model.requests();
    let its = requests.iter().filter(|request| request["model"] == name);
    its.map(|request| question(request).to_owned()).collect()
}

#[track_caller]
fn assert_each_once(texts: &[String]) {
    assert_eq!(HashSet::<_>::from_iter(texts).len(), texts.len());
}

fn wrong(output: &str) -> usize {
    let is_wrong =
        |record: &&Value| record["value"] != right(record["row"].as_u64().unwrap() as usize);
    records(output).iter().filter(is_wrong).count()
}

#[test]
fn the_cheap_model_keeps_what_it_is_sure_of_and_later_starts_leave_nothing_stale() {
    let model = honest();
    let project = project(DECIDES, &model);
    let ran = project.run(&batch("rows.txt", &CHEAP)).exits(0);
    let dear = asked(&model, "mock");
    assert!(dear.len() < 130 && wrong(&ran.stdout) < 45, "{ran}");
    let sampled_early = dear[..50].iter().filter(|text| number_in(text) <= ROWS / 2);
    assert!((10..=40).contains(&sampled_early.count()));
    let cheap = ROWS - dear.len();
    let ran = ran
        .stderr_has(&format!("--cheap small made {cheap} of 200 decisions"))
        .stderr_has(&format!("saved about ${:.2}", cheap as f64 * 0.01 - 0.02))
        .stderr_has("with 95% confidence, at least 90.0% of the 200");

    // An edit runs each row again, and the journal has who made its decision.
    project.write("main.rhai", format!("let edited = 1;\n{DECIDES}"));
    let calls = model.requests().len();
    let again = project.run(&batch("rows.txt", &CHEAP)).exits(0);
    assert_eq!(values(&again.stdout), values(&ran.stdout));
    again.stderr_has(&format!("made {cheap} of 200"));
    assert_eq!(model.requests().len(), calls);

    let higher = project.run(&batch("rows.txt", &["--cheap", "small", "--agree", "97%"]));
    higher.exits(0).stderr_has("at least 97.0% of the 200");
    let plain = project.run(&batch("rows.txt", &[])).exits(0);
    assert_eq!(
        (wrong(&plain.stdout), asked(&model, "mock").len()),
        (0, ROWS)
    );
    assert_each_once(&asked(&model, "small"));
    assert_eq!(
        wrong(&project.run(&batch("rows.txt", &CHEAP)).exits(0).stdout),
        0
    );
}

#[test]
fn a_classifier_learns_what_can_be_learned_and_saves_nothing_on_a_coin() {
    let learned = ["--cheap", "learned", "--agree", "0.9"];
    let model = honest();
    let script = r#"let made = llm.decide(input, ["early", "late"]);
        if made.probabilities[made.choice] != made.probability || made.probability < 0.5 { throw made; }
        made.choice"#;
    let ran = project(script, &model)
        .run(&batch("rows.txt", &learned))
        .exits(0);
    assert!(
        asked(&model, "mock").len() < 100 && wrong(&ran.stdout) == 0,
        "{ran}"
    );

    // A coin passes for a classifier about once in a hundred batches.
    let saves_nothing = |_| {
        let model = models(|number| says(coin(number), 1.0));
        let ran = project(DECIDES, &model)
            .run(&batch("rows.txt", &learned))
            .exits(0);
        ran.stderr
            .contains("--cheap learned saved nothing: no cut-off was safe")
            && asked(&model, "mock").len() == ROWS
    };
    assert!((0..3).any(saves_nothing));
}

#[test]
fn every_decision_of_a_row_is_counted_whatever_it_asks() {
    wait_for_minutes();
    let script = r#"let both = parallel(["a", "b"], |it| llm.decide(`${input} ${it}`, ["early", "late"]).choice);
        llm.decide(`${input} after ${both}`, ["late", "early"], #{ question: "And now?" }).choice"#;
    let model = honest();
    let ran = project(script, &model)
        .run(&batch("rows.txt", &CHEAP))
        .exits(0);
    let dear = asked(&model, "mock");
    assert_each_once(&dear);
    assert!(dear.len() < 400 && wrong(&ran.stdout) < 45, "{ran}");
    ran.stderr_has("of 400 decisions, which sets")
        .stderr_has("of 200 decisions, which sets")
        .stderr_has(&format!("made {} of 600 decisions", 600 - dear.len()));
}

#[test]
fn a_kill_in_the_sample_or_after_it_and_a_spent_budget_lose_nothing() {
    let script =
        format!(r#"http.post("URL/before", #{{ id: input }}); let choice = {DECIDES}; choice"#);
    let (count, hangs_from) = (
        Arc::new(AtomicUsize::new(0)),
        Arc::new(AtomicUsize::new(usize::MAX)),
    );
    let (counted, limit) = (count.clone(), hangs_from.clone());
    let model = models(move |number| {
        match counted.fetch_add(1, Ordering::SeqCst) >= limit.load(Ordering::SeqCst) {
            true => says(right(number), 1.0).hang_after(0),
            false => says(right(number), 1.0),
        }
    });
    let project = project(&script, &model);
    let command = batch("rows.txt", &[&CHEAP[..], &["-j", "1"]].concat());
    let ran = project.run(&batch(
        "rows.txt",
        &[&CHEAP[..], &["--max-cost", "0.1"]].concat(),
    ));
    ran.exits(3)
        .stderr_has("200 not run")
        .stderr_has("--max-cost 0.1 is spent");
    // The sample has 58.
    for calls in [30, 70] {
        hangs_from.store(calls, Ordering::SeqCst);
        let mut running = project.spawn(&command);
        crate::support::wait_until("a call hangs", || count.load(Ordering::SeqCst) > calls);
        running.signal(Signal::SIGKILL);
        running.wait();
    }
    hangs_from.store(usize::MAX, Ordering::SeqCst);
    let ran = project.run(&command).exits(0);
    assert!(!ran.stderr.contains("sets the cut-off"), "{ran}");
    let dear = asked(&model, "mock");
    assert_eq!(HashSet::<_>::from_iter(&dear).len() + 2, dear.len());
    assert!(dear.len() < 132, "{ran}");
    assert_eq!(asked(&model, "small").len(), ROWS);
    assert_eq!(
        model
            .requests()
            .iter()
            .filter(|it| it["id"].is_string())
            .count(),
        ROWS
    );
}

#[test]
fn under_a_plan_no_row_writes_until_it_is_applied_and_then_once() {
    let script = format!(
        r#"let choice = {DECIDES}; http.post("URL/sent", #{{ id: input, choice: choice }}); choice"#
    );
    let model = honest();
    let project = project(&script, &model);
    let sent = || {
        model
            .requests()
            .iter()
            .filter(|it| it["id"].is_string())
            .count()
    };
    let flags = [&CHEAP[..], &["--plan", "plan.csv", "-o", "out.jsonl"]].concat();
    project.run(&batch("rows.txt", &flags)).exits(3);
    assert_eq!(
        (sent(), project.read("plan.csv").lines().count()),
        (0, ROWS + 1)
    );
    let calls = model.requests().len();
    project.run(&["apply", "plan.csv"]).exits(0);
    assert_eq!((sent(), model.requests().len()), (ROWS, calls + ROWS));
}

#[test]
fn piped_rows_work_and_rows_that_come_later_change_no_earlier_decision() {
    let model = honest();
    let project = project(DECIDES, &model);
    let command = batch("-", &CHEAP);
    let first = project.pipe(numbered_lines(ROWS), &command).exits(0).stdout;
    let dear = asked(&model, "mock").len();
    let ran = project.pipe(numbered_lines(ROWS + 5), &command).exits(0);
    assert!(ran.stdout.starts_with(&first));
    assert_eq!(asked(&model, "mock").len(), dear + 5);
    let ran = project.pipe(numbered_lines(2 * ROWS), &command).exits(0);
    assert!(ran.stdout.starts_with(&first) && asked(&model, "mock").len() < dear + 100);
    ran.stderr_has("of 195 decisions, which sets")
        .stderr_has("% of the 400 are");

    let calls = model.requests().len();
    let ran = project.pipe(numbered_lines(40), &command).exits(0);
    assert!(first.starts_with(&ran.stdout) && model.requests().len() == calls);
    ran.stderr_has("have left the input");
}

#[test]
fn a_failure_in_the_sample_is_told_and_an_outage_settles_nothing() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let model = models(
        move |number| match down.load(Ordering::SeqCst) || number % 4 == 0 {
            true => http_error(400, json!({ "error": { "message": "out of order" } })),
            false => says(right(number), 1.0),
        },
    );
    let project = project(DECIDES, &model);
    let ran = project.run(&batch("rows.txt", &CHEAP)).exits(1);
    ran.stderr_has("failed on 58 of 58 decisions")
        .stderr_has("out of order");
    assert_eq!(asked(&model, "mock").len(), 58);
    // A quarter still fail, among the easy ones too, and so nearly every guess is beyond the cut-off.
    is_down.store(false, Ordering::SeqCst);
    let ran = project.run(&batch("rows.txt", &CHEAP)).exits(1);
    assert!(asked(&model, "mock").len() > 58 + 120, "{ran}");
    ran.stderr_has("each of which counts as a disagreement");
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_paid() {
    let model = honest();
    let project = project(DECIDES, &model).file("few.txt", numbered_lines(99));
    for (file, flags, cause) in [
        (
            "few.txt",
            "--cheap small",
            "99 rows are too few for --cheap small at --agree 0.95, which needs 100",
        ),
        (
            "rows.txt",
            "--cheap learned --agree 0.99",
            "200 rows are too few",
        ),
        (
            "rows.txt",
            "--cheap small --limit 10",
            "try the script without --cheap",
        ),
        ("rows.txt", "--cheap mock", "is the script's own model"),
        ("rows.txt", "--cheap small --agree 95", "such as 0.95"),
        ("rows.txt", "--cheap small --agree 1", "leave out --cheap"),
        ("rows.txt", "--agree 0.9", "--cheap <MODEL>"),
        (
            "rows.txt",
            "--cheap small --deferred",
            "cannot be used with '--deferred'",
        ),
        (
            "rows.txt",
            "--cheap small --temporal 127.0.0.1:1",
            "cannot be used with '--temporal",
        ),
        (
            "rows.txt",
            "--cheap small --no-journal",
            "cannot be used with '--no-journal'",
        ),
    ] {
        let flags = Vec::from_iter(flags.split(' '));
        project.run(&batch(file, &flags)).exits(2).stderr_has(cause);
    }
    project.write("main.rhai", "llm.chat(input).content");
    project
        .run(&batch("rows.txt", &CHEAP))
        .exits(2)
        .stderr_has("main.rhai has none");
    assert!(model.requests().is_empty());
}

#[test]
fn the_manuals_examples_run() {
    const PAGE: &str = "docs/decisions.md";
    let model = MockModel::site(|request| match &*request.target {
        "/v1/embeddings" => document(json!({ "data": [{ "embedding": [1.0, 0.0] }] })),
        "/v1/decisions" => {
            let probabilities = json!([{ "value": "billing", "probability": 1 }]);
            document(
                json!({ "answers": [{ "type": "choice", "choice": "billing", "probabilities": probabilities }] }),
            )
        }
        _ => completion(&[&[("billing\"}", 1.0)]]),
    });
    let messages = format!("message\n{}", numbered_lines(ROWS));
    let project = Project::new().model(&model).file("messages.csv", messages);
    project.write("route.rhai", &blocks(PAGE, "rhai")[0]);
    let mut config: Value = serde_json::from_str(&blocks(PAGE, "json")[0]).unwrap();
    config["embedding_model"] = "embedder".into();
    let project = project.config(config);
    for command in blocks(PAGE, "sh") {
        project.shell(&command).exits(0);
    }
    assert_eq!(project.read("routed.csv").matches("billing").count(), ROWS);
    assert!(asked(&model, "mock").len() < ROWS);
    let command = ["route.rhai", "--model", "judge", r#"{"message": "Hello"}"#];
    project.run(&command).exits(0);
    assert_eq!(model.received().pop().unwrap().target, "/v1/decisions");
}
