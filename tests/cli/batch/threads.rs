//! Rows on several threads, and work that leaves a row's thread.

use serde_json::{Value, json};

use crate::support::Project;

fn rows(count: usize) -> String {
    (0..count).map(|id| format!("{{\"id\":{id}}}\n")).collect()
}

fn threads_for_runs(process: &str) -> usize {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let name = |thread: std::fs::DirEntry| std::fs::read_to_string(thread.path().join("comm"));
    let names = threads.flatten().flat_map(name);
    names.filter(|name| name == "runs\n").count()
}

#[test]
fn a_batch_takes_a_thread_for_each_core_and_a_single_run_takes_none() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let project =
        Project::script(r#"print("began"); sleep(50);"#).file("rows.jsonl", rows(2 * cores));
    let jobs = (2 * cores).to_string();
    for (words, wanted) in [
        (vec!["batch", "main.rhai", "rows.jsonl", "-j", &jobs], cores),
        (vec!["main.rhai"], 0),
    ] {
        let running = project.spawn(&words);
        let runs = if wanted == 0 { 1 } else { 2 * cores };
        let began = || {
            (running.stdout() + &running.stderr())
                .matches("began")
                .count()
        };
        crate::support::wait_until("every run has begun", || began() == runs);
        assert_eq!(threads_for_runs(&running.id().to_string()), wanted);
    }
}

#[test]
fn lines_that_rows_print_at_once_stay_whole() {
    let script = r#"let line = ""; line.pad(9000, `${input.id}`); for n in 0..40 { print(line); }"#;
    let project = Project::script(script).file("rows.jsonl", rows(8));
    let ran = project.shell("mcp-run batch main.rhai rows.jsonl -q 2>&1 >/dev/null | cat");
    let stdout = ran.exits(0).stdout;
    let lines = Vec::from_iter(
        stdout
            .lines()
            .filter(|line| line.starts_with(|c: char| c.is_ascii_digit()) && line.len() > 200),
    );
    assert_eq!(lines.len(), 8 * 40);
    assert!(lines.iter().all(|line| **line == line[..1].repeat(9000)));
}

#[test]
fn large_values_give_the_results_of_small_ones() {
    let script = r#"
        let count = parse_int(input);
        let rows = [];
        for id in 0..count { rows.push(#{ id: `${id}`, name: "Ada Lovelace" }); }
        let csv = to_csv(rows);
        let names = regex(`(\w+) (\w+)`);
        [
            parse_csv(csv) == rows,
            parse_yaml(to_json(rows)) == rows,
            from_base64(to_base64(csv)) == csv,
            names.find_all(csv).len() == count,
            names.replace(csv, "$2") == csv.replace("Ada ", ""),
            csv.lines().len() == count + 1,
            prompt.render("{% for row in rows %}{{ row.name[0] }}{% endfor %}", #{ rows: rows }).len() == count,
            prompt.render("{% for n in range(count * 10) %}.{% endfor %}", #{ count: count }).len() == count * 10,
        ]"#;
    for count in ["3", "5000"] {
        let value = Project::script(script).run(&["main.rhai", count]).json();
        assert_eq!(value, json!(vec![Value::Bool(true); 8]), "{count}");
    }
}
