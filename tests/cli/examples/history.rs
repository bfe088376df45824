use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{AGENT, bundled, said};
use crate::support::Project;
use crate::support::model::{Answer, MockModel, call, http_error, text};
use crate::support::servers::ledger;

fn too_long() -> Answer {
    let error = json!({ "code": "context_length_exceeded", "message": "maximum context length" });
    http_error(400, json!({ "error": error }))
}

fn is_summary(request: &Value) -> bool {
    said(request, "system").concat().starts_with("Summarise")
}

#[test]
fn one_long_turn_goes_on_after_each_refusal() {
    let steps = AtomicUsize::new(0);
    let model = MockModel::with(move |request| {
        if is_summary(request) {
            text("Some reads were made.")
        } else if said(request, "tool").len() > 3 {
            too_long()
        } else {
            match steps.fetch_add(1, Ordering::SeqCst) {
                step @ 0..12 => call("read", json!({ "step": step })),
                _ => text("done"),
            }
        }
    });
    bundled(&model, ledger("log"))
        .run(&[AGENT, "the task"])
        .prints("done\n");
    let (summaries, steps): (Vec<_>, Vec<_>) = model.requests().into_iter().partition(is_summary);
    assert!(summaries.len() > 1);
    for request in steps {
        assert_eq!(said(&request, "user").last().unwrap(), "the task");
    }
}

#[test]
fn a_question_that_can_never_fit_fails() {
    let model = MockModel::with(|request| match said(request, "user").last() {
        Some(last) if last == "huge" => too_long(),
        _ => text("fine"),
    });
    let ran = bundled(&model, ledger("log")).pipe("a\nb\nhuge\nc\n", &[AGENT, "--chat"]);
    assert_eq!(
        ran.exits(1).stderr_has("maximum context length").stdout,
        "fine\nfine\nfine\n"
    );
    assert!(model.requests().len() < 12);
}

/// Letters for roles: a question, an answer, or a call with its results.
fn random_history(random: &mut fastrand::Rng) -> String {
    let mut roles = String::new();
    for _ in 0..random.usize(1..5) {
        roles += if roles.is_empty() { "u" } else { "au" };
        for _ in 0..random.usize(0..4) {
            roles += &format!("c{}", "t".repeat(random.usize(1..4)));
        }
    }
    roles
}

#[test]
fn shortening_ends_keeps_the_question_and_never_parts_a_call_from_its_results() {
    let mut random = fastrand::Rng::with_seed(7);
    let histories: Vec<_> = (0..40).map(|_| random_history(&mut random)).collect();
    let script = r#"
        import "scripts/lib/history" as history;
        let roles = #{ u: "user", a: "assistant", c: "assistant", t: "tool" };
        let all = [];
        for letters in parse_json(input) {
            let messages = [];
            for (letter, index) in letters.chars() {
                messages.push(#{ role: roles[`${letter}`], content: `${letter}${index}` });
            }
            let stages = [];
            while messages != () && stages.len() < 50 {
                stages.push(messages.map(|message| message.content));
                messages = history::shorten(messages);
            }
            all.push(stages);
        }
        all
    "#;
    let model = MockModel::with(|_| text("gist"));
    let project = Project::script(script).with_bundled_scripts().model(&model);
    let all = project
        .run(&["main.rhai", &json!(histories).to_string()])
        .json();
    let all: Vec<Vec<Vec<String>>> = serde_json::from_value(all).unwrap();
    for (roles, stages) in histories.iter().zip(all) {
        let question = format!("u{}", roles.rfind('u').unwrap());
        assert!(stages.last().unwrap().len() <= 3, "{roles}: {stages:?}");
        for stage in &stages[1..] {
            let kept = &stage[2..];
            assert_eq!(
                kept.iter().filter(|m| **m == question).count(),
                1,
                "{roles}"
            );
            assert!(kept[0].starts_with('u'), "{roles}: {stage:?}");
            assert!(stages[0].ends_with(&kept[1..]), "{roles}: {stage:?}");
            assert!(
                !kept.get(1).is_some_and(|m| m.starts_with('t')),
                "{roles}: {stage:?}"
            );
        }
    }
}
