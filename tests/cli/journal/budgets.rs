//! `--max-tokens`, `--max-cost` and `--max-time`.

use serde_json::json;

use super::{asked, parrot, project, received};
use crate::batch::{batch, numbered_lines};
use crate::support::model::{Gate, MockModel, text};
use crate::support::pty::Pty;
use crate::support::{Project, wait_for_minutes};

const FOUR_CALLS: &str = r#"for n in 0..4 { try { llm.chat(`${n}`) } catch {} } "all""#;

#[test]
fn spent_tokens_halt_and_resume_pays_for_the_rest() {
    let model = parrot();
    let project = project(FOUR_CALLS, &model);
    let ran = project.run(&["main.rhai", "--max-tokens", "30"]);
    ran.exits(3)
        .stderr_has("--max-tokens 30 is spent")
        .stderr_has("mcp-run resume 1");
    assert_eq!(asked(&model), ["0", "1"]);
    project.run(&["resume", "--max-tokens", "1"]).exits(3);
    project
        .run(&["resume"])
        .exits(3)
        .stderr_has("give --max-tokens again");
    assert_eq!(asked(&model), ["0", "1", "2"]);
    project
        .run(&["resume", "--max-tokens", "99"])
        .prints("all\n");
    assert_eq!(asked(&model), ["0", "1", "2", "3"]);
}

#[test]
fn a_resumed_run_keeps_its_budget_and_what_it_has_spent() {
    let script = r#"llm.chat("a"); user.ask("?"); llm.chat("b"); user.ask("?"); for n in 0..9 { llm.chat(`${n}`); }"#;
    let price = json!({ "llm": { "price": { "input": 1000, "output": 1000 } } });
    // Each budget pays for four calls.
    for budget in [["--max-tokens", "60"], ["--max-cost", "0.06"]] {
        for start in [vec!["main.rhai"], batch("rows.txt", &[])] {
            let model = parrot();
            let project = Project::script(script).config(price.clone()).model(&model);
            project.write("rows.txt", "x");
            project.run(&[&start[..], &budget].concat()).exits(3);
            project.run(&["resume", "--answer", "x"]).exits(3);
            project
                .run(&["resume", "--answer", "y"])
                .exits(3)
                .stderr_has("is spent");
            project.run(&["resume"]).exits(3).stderr_has("is spent");
            assert_eq!(asked(&model), ["a", "b", "0", "1"], "{start:?} {budget:?}");
        }
    }
}

#[test]
fn failed_calls_use_up_a_budget_over_many_resumes() {
    let model = MockModel::with(|_| text(""));
    let project = Project::script(r#"llm.chat("a")"#).model(&model);
    project.run(&["main.rhai", "--max-tokens", "45"]).exits(1);
    for code in [1, 1, 3, 3] {
        project.run(&["resume"]).exits(code);
    }
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn cost_comes_from_the_price_or_from_the_provider() {
    let price = json!({ "llm": { "price": { "input": 1, "output": 2 } } });
    for (answer, calls) in [
        (text("a").usage(500_000, 250_000), 2),
        (text("a").cost(0.6), 3),
    ] {
        let model = MockModel::with(move |_| answer.clone());
        let project = Project::script(FOUR_CALLS)
            .config(price.clone())
            .model(&model);
        project
            .run(&["main.rhai", "--max-cost", "1.5"])
            .exits(3)
            .stderr_has("--max-cost 1.5");
        assert_eq!(model.requests().len(), calls);
    }
}

#[test]
fn a_cost_that_cannot_be_known_is_refused_before_any_call() {
    let model = parrot();
    let ran = project(FOUR_CALLS, &model).run(&["main.rhai", "--max-cost", "1"]);
    ran.exits(2).stderr_has("\"price\"");
    assert!(model.requests().is_empty());
}

#[test]
fn time_ends_a_loop_a_sleep_and_a_silent_model() {
    let model = MockModel::with(|_| text("a b").hang_after(1));
    for script in ["loop {}", "sleep(9999)", r#"llm.chat("hi")"#] {
        let ran = project(script, &model).run(&["main.rhai", "--max-time", "0.3"]);
        ran.exits(3).stderr_has("--max-time 300ms is spent");
    }
}

#[test]
fn time_leaves_no_write_in_doubt() {
    let model = parrot();
    let project = project(
        r#"mcp.call("send", #{ id: 1, sleep_ms: 3000 }); llm.chat("hi").content"#,
        &model,
    );
    project.run(&["main.rhai", "--max-time", "2s"]).exits(3);
    project
        .run(&["resume", "--max-time", "5m"])
        .prints("re hi\n");
    assert_eq!(received(&project), ["send 1"]);
}

#[test]
fn a_terminal_is_told_what_the_run_cost() {
    let model = MockModel::with(|_| text("a").cost(0.25));
    let project = project(FOUR_CALLS, &model);
    let mut pty = Pty::start(project.command(&["main.rhai"]));
    assert_eq!(pty.expect("60 tokens").expect("$1.00").wait(), Some(0));
}

#[test]
fn calls_in_flight_do_not_pass_a_budget() {
    wait_for_minutes();
    let price = json!({ "llm": { "price": { "input": 1, "output": 1 } } });
    let rows = "llm.chat(input).content";
    let bounded = "llm.chat(input, #{ max_tokens: 5 }).content";
    let branches = "parallel(0..50, |n| llm.chat(`${input}${n}`).content, #{ limit: 50 })";
    // Each budget pays for 30 calls.
    for (script, (prompt, reply), budget) in [
        (rows, (10, 5), ["--max-tokens", "450"]),
        (bounded, (10, 5), ["--max-tokens", "450"]),
        (branches, (10, 5), ["--max-tokens", "450"]),
        (rows, (10, 7990), ["--max-tokens", "240000"]),
        (rows, (10, 7990), ["--max-cost", "0.24"]),
    ] {
        let model = MockModel::with(move |_| text("a").usage(prompt, reply));
        let project = Project::script(script).config(price.clone()).model(&model);
        project.write("rows.txt", numbered_lines(300));
        let ran = project.run(&batch("rows.txt", &["-j", "300", budget[0], budget[1]]));
        ran.exits(3).stderr_has("is spent");
        let calls = model.requests().len();
        assert!((30..=31).contains(&calls), "{calls}: {script} {budget:?}");
    }
}

#[test]
fn a_wide_budget_lets_calls_go_together() {
    let gate = Gate::default();
    let held = text("a b").hold_after(1, &gate);
    let model = MockModel::with(move |_| held.clone());
    let project = Project::script("llm.chat(input).content").model(&model);
    project.write("rows.txt", numbered_lines(20));
    let running = project.spawn(&batch("rows.txt", &["-j", "20", "--max-tokens", "1000000"]));
    model.wait_for_requests(20);
    gate.open();
    running.wait().exits(0);
}
