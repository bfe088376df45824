//! `parallel`.

use std::sync::Barrier;

use serde_json::json;

use super::{value_in, value_of, with_ledger};
use crate::support::model::{MockModel, text};
use crate::support::servers::logged;
use crate::support::{Project, wait_for_minutes};

#[test]
fn results_are_in_the_items_order() {
    let script = "
        fn double(n) { 2 * n }
        [
            parallel([0.03, 0.0, 0.01], |seconds, index| { sleep(seconds); index }),
            parallel(1..=3, double),
            parallel([], |n| n),
            parallel([1, 2], |a| parallel([10, 20], |b| a * b)),
        ]";
    assert_eq!(
        value_of(script),
        json!([[0, 1, 2], [2, 4, 6], [], [[10, 20], [20, 40]]])
    );
}

#[test]
fn branches_wait_side_by_side() {
    let all_asked = Barrier::new(20);
    let model = MockModel::with(move |request| {
        all_asked.wait();
        text(request["messages"][0]["content"].as_str().unwrap())
    });
    let script = "parallel(0..20, |n| parse_int(llm.chat(`${n}`).content), #{ limit: 20 })";
    let value = value_in(&Project::script(script).model(&model));
    assert_eq!(value, json!((0..20).collect::<Vec<_>>()));
}

#[test]
fn no_more_than_the_limit_are_under_way() {
    let script =
        r#"parallel(0..12, |n| { print("+"); sleep(0.002); print("-"); }, #{ limit: 3 }); ()"#;
    let printed = Project::script(script).run(&["main.rhai"]).exits(0).stdout;
    let under_way = printed.lines().scan(0, |count, line| {
        *count += if line == "+" { 1 } else { -1 };
        Some(*count)
    });
    assert!(matches!(under_way.max(), Some(2..=3)), "{printed}");
}

#[test]
fn each_branch_has_its_own_copies() {
    let script = "
        let seen = [0];
        let note = |n| { seen.push(n); seen.len() };
        let lengths = parallel([1, 2, 3], |n| { sleep(0.001); note.call(n); seen });
        [lengths, seen]";
    assert_eq!(value_of(script), json!([[[0, 1], [0, 2], [0, 3]], [0]]));
}

#[test]
fn a_failure_lets_running_branches_finish_and_starts_no_more() {
    let script = r#"
        try {
            parallel(0..10, |n| {
                if n == 1 { throw "second"; }
                mcp.call("send", #{ n: n });
                throw "first";
            }, #{ limit: 2 });
        } catch (error) {
            return error;
        }"#;
    let project = with_ledger(script);
    assert_eq!(value_in(&project), "first");
    assert_eq!(logged(project.path("log")).len(), 1);
}

#[test]
fn ten_thousand_branches_wait_at_once() {
    wait_for_minutes();
    let script =
        "parallel(0..10000, |n| { sleep(0.2); n }, #{ limit: 10000 }).reduce(|a, n| a + n, 0)";
    assert_eq!(value_of(script), json!(49_995_000));
}

#[test]
fn a_change_in_one_branch_never_reaches_a_later_one() {
    for (before, change) in [
        ("", "docs[0].n = 5"),
        ("", "docs[0].n += 1"),
        ("", "docs = [#{ n: 5 }]"),
        ("", "docs.insert(0, #{ n: 5 })"),
        ("", "docs[0].clear()"),
        ("", "docs.for_each(|| this.n = 5)"),
        ("", "docs.map(|| this.n = 5)"),
        ("", "[1].map(|x| docs[0].n = 5)"),
        ("", "loop { break docs.pop(); }"),
        ("", "switch i { _ => docs.clear() }"),
        ("fn len() { this[0].n = 5; }", "docs.len()"),
        ("fn spoil() { docs[0].n = 5; }", "spoil!()"),
        ("let spoil = || docs[0].n = 5;", "spoil.call()"),
        (
            "let all = [|| docs[0].n = 5];",
            "let spoil = all[0]; spoil.call()",
        ),
    ] {
        let script = format!(
            "let docs = [#{{ n: 1 }}]; {before}
             let seen = parallel(0..3, |i| {{ let n = docs[0].n; {change}; docs; n }}, #{{ limit: 1 }});
             seen + [docs[0].n]"
        );
        let value = Project::script(&script).run(&["main.rhai"]).json();
        assert_eq!(value, json!([1, 1, 1, 1]), "{change}");
    }
}

#[test]
fn branches_that_only_read_a_list_can_each_wait_inside_it() {
    let script =
        "let docs = [1, 2]; parallel(0..20, |i| docs.map(|n| { sleep(0.001); n + i }).sum())[19]";
    Project::script(script).run(&["main.rhai"]).prints("41\n");
}

#[test]
fn among_a_thousand_branches_one_that_asks_a_model_keeps_its_variables() {
    let script = r#"
        fn sum_to(n) { if n == 0 { 0 } else { n + sum_to(n - 1) } }
        fn ask_at(depth) {
            let own = sum_to(60) + depth;
            let inner = if depth == 0 { 0 } else { ask_at(depth - 1) };
            inner + parse_int(llm.chat(`${depth}`).content) + own + sum_to(60)
        }
        let ask_last = |n| if n < 1100 { sleep(2); 0 } else { ask_at(9) };
        parallel(0..=1100, ask_last, #{ limit: 1101 }).sum()"#;
    let model = MockModel::with(|_| text("1000"));
    let project = Project::script(script).model(&model);
    project.run(&["main.rhai"]).prints("46645\n");
}
