//! A model call is found by its content and occurrence, whatever the branch.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::last_said;
use crate::support::Project;
use crate::support::model::{MockModel, text};

/// Gives the scripts' values, each script going on from the journal of the one before.
fn values_of(scripts: &[&str], paid: usize) -> Vec<Value> {
    let count = AtomicUsize::new(0);
    let model = MockModel::with(move |request| {
        let number = count.fetch_add(1, Ordering::Relaxed);
        text(&format!("{} {number}", last_said(request)))
    });
    let project = Project::new().model(&model);
    let values = scripts.iter().enumerate().map(|(index, script)| {
        project.write("main.rhai", script);
        let command: &[&str] = if index == 0 {
            &["main.rhai"]
        } else {
            &["resume", "1"]
        };
        project.run(command).json()
    });
    let values = values.collect();
    assert_eq!(model.requests().len(), paid);
    values
}

#[test]
fn a_loop_and_parallel_share_their_replies() {
    let looped = r#"["a", "b", "c"].map(|item| llm.chat(item).content)"#;
    let forked = r#"parallel(["a", "b", "c"], |item| llm.chat(item).content)"#;
    let values = values_of(&[looped, forked, looped], 3);
    assert!(
        values
            .iter()
            .all(|value| *value == json!(["a 0", "b 1", "c 2"]))
    );
}

#[test]
fn items_in_another_order_pay_nothing() {
    let script =
        |items| format!("let items = {items}; parallel(0..3, |at| llm.chat(items[at]).content)");
    let values = values_of(
        &[&script(r#"["a", "b", "c"]"#), &script(r#"["b", "c", "a"]"#)],
        3,
    );
    assert_eq!(values[1], json!([values[0][1], values[0][2], values[0][0]]));
}

#[test]
fn five_samples_stay_five_samples() {
    let looped = r#"[1, 2, 3, 4, 5].map(|n| llm.chat("s").content)"#;
    let forked = r#"parallel(0..6, |n| llm.chat("s").content)"#;
    let values = values_of(&[looped, forked, forked], 6);
    let mut samples: Vec<String> = serde_json::from_value(values[1].clone()).unwrap();
    samples.sort();
    assert_eq!(samples, ["s 0", "s 1", "s 2", "s 3", "s 4", "s 5"]);
    assert_eq!(values[2], values[1]);
}
