//! The scripts that lead a small model, on a mock that says exactly what each case needs.

use serde_json::{Value, json};

use crate::support::model::{MockModel, text};
use crate::support::{Project, Ran};

const DISCOUNT: &str = "scripts/math_discount.rhai";
const STEPS: &str = "scripts/math_steps.rhai";

/// Runs `script` on a model that gives `replies`, which must all be asked for.
#[track_caller]
fn run(script: &str, input: &str, replies: &[&str]) -> (Ran, Vec<Value>) {
    let model = MockModel::replies(replies.iter().map(|reply| text(reply)));
    let project = Project::new().with_bundled_scripts().model(&model);
    let ran = project.run(&[script, input]);
    assert_eq!(model.requests().len(), replies.len(), "{ran}");
    (ran, model.requests())
}

#[test]
fn each_step_of_a_discount_chooses_among_the_figures_that_are_left() {
    let replies = [
        r#"{"unit_price": 2.5}"#,
        r#"{"quantity": 1200}"#,
        r#"{"kind": "discount"}"#,
        r#"{"kind": "tax"}"#,
    ];
    let (ran, requests) = run(
        DISCOUNT,
        "Order 77: 1,200 at $2.50, 10% off, 5% tax.",
        &replies,
    );
    ran.prints("2.5 × 1200 = 3000\n10% off gives 2700\n5% tax gives 2835\nNot used: 77\n");
    let fields = &requests[1]["response_format"]["json_schema"]["schema"]["properties"];
    assert_eq!(fields["quantity"]["enum"], json!([77, 1200]));
    let question = requests[3]["messages"].as_array().unwrap().last().unwrap();
    assert_eq!(question["content"], "5% tax");
}

#[test]
fn a_discount_needs_an_order() {
    let (ran, _) = run(DISCOUNT, "Five hats, please", &[]);
    ran.exits(1).stderr_has("in digits");
    let (ran, _) = run(DISCOUNT, "2% off", &[]);
    ran.exits(1).stderr_has("a unit price and a quantity");
    let replies = [
        r#"{"unit_price": 4}"#,
        r#"{"quantity": 3}"#,
        r#"{"kind": "discount"}"#,
    ];
    let (ran, _) = run(DISCOUNT, "3 at 4, 200% off", &replies);
    ran.exits(1).stderr_has("more than the whole price");
}

#[test]
fn the_tools_redo_each_step_and_carry_the_correction_on() {
    for (working, answer) in [
        (
            "Step 1: 90 boxes × 6 eggs = 520 eggs.\nStep 2: 520 - 4 = 516.\nSo 516 eggs are left.",
            536.0,
        ),
        (
            r"\[ \frac{9,000}{6} = \$1,400 \] The answer is $\boxed{1400}$.",
            1500.0,
        ),
        ("Left = 90 - (6 + 4) = 90 - 10 = 70", 80.0),
        ("90 (Monday) + 6 (Tuesday) = 97 in all", 96.0),
        ("90 / 4 = 22 full boxes, so 22.", 22.0),
        ("2x + 6 = 90, so x = 42", 42.0),
        ("total - 6 + 4 = 88", 88.0),
        ("2(38) + 6 = 82", 82.0),
    ] {
        let (ran, _) = run(
            STEPS,
            "Take 90, 6 and 4.",
            &[working, &format!("answer = {answer}")],
        );
        ran.prints(&format!("{answer}\n"));
    }
}

#[test]
fn a_working_that_stops_at_a_sum_is_finished() {
    for (working, answer) in [
        ("Total = (90 * $6.5) + (6 * $4)", "609"),
        ("90 × 6 = 520\nLeft = 520 - 4.", "536"),
        ("90 boxes * 6 eggs = ?\nThat is the total.", "540"),
        (r"The answer is $\boxed{\frac{6}{4}}$.", "1.5"),
        ("So 90 - 6 is 84.", "84"),
    ] {
        let code = format!("answer = {answer}");
        let (ran, _) = run(STEPS, "Take 90, 6 and 4.", &[working, &code]);
        ran.prints(&format!("{answer}\n"));
    }
}

#[test]
fn code_is_read_as_arithmetic() {
    for (code, answer) in [
        ("answer = 90 - 6 * 4", "66"),
        ("answer = 90 / 6 / 4", "3.75"),
        ("answer = -(6 - 90) * 4", "336"),
        ("answer = 90 * 0.06 + 4", "9.4"),
        ("```\nx_1 = $90 + 6 # 95\ny = x_1 * 4 = 380\n```", "384"),
    ] {
        let (ran, _) = run(STEPS, "Take 90, 6 and 4.", &[answer, code]);
        ran.prints(&format!("{answer}\n"));
    }
}

#[test]
fn it_asks_until_one_result_leads_by_two_and_at_most_seven_times() {
    run(STEPS, "?", &["1", "x = 2", "2", "2"]).0.prints("2\n");
    run(STEPS, "?", &["1", "x = y", "no idea", "1"])
        .0
        .prints("1\n");
    run(STEPS, "?", &["0.5", "x = -1", "3", "4", "5", "x = 6", "7"])
        .0
        .prints("3\n");
    run(STEPS, "?", &["none"; 7])
        .0
        .exits(1)
        .stderr_has("no attempt gave a number");
}
