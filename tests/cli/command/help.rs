//! `--help`.

use crate::support::Project;

fn help(project: &Project, words: &[&str]) -> String {
    project.run(words).exits(0).stdout
}

#[test]
fn each_command_has_an_example_that_it_accepts_and_whose_flags_it_shows() {
    let project = Project::new();
    let whole = help(&project, &["--help"]);
    let listed = whole
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap();
    let names = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = Vec::from_iter(names.filter(|name| !["", "help"].contains(name)));
    assert!(names.contains(&"lsp") && names.len() > 15, "{names:?}");
    for name in names {
        let page = help(&project, &[name, "--help"]);
        let (flags, example) = page
            .split_once("Example:\n")
            .unwrap_or_else(|| panic!("{page}"));
        let words = shell_words::split(example).unwrap();
        assert_eq!(words[..2], ["mcp-run", name]);
        for flag in words.iter().filter(|word| word.starts_with("--")) {
            assert!(flags.contains(flag), "{name} {flag}");
        }
        // This is refused only once the whole line has parsed, and before the command does anything.
        let mut words = Vec::from_iter(words[1..].iter().map(String::as_str));
        words.push("--estimate");
        let ran = project.run(&words);
        assert!(
            !ran.stderr.contains("Usage:") && !ran.stderr.contains("--help"),
            "{ran}"
        );
    }
}

#[test]
fn the_first_example_runs() {
    let project = Project::new().with_bundled_scripts();
    let page = help(&project, &["--help"]);
    let example = page
        .split("Example:\n")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();
    let model = crate::support::model::MockModel::with(|_| crate::support::model::text("408"));
    project.model(&model).shell(example).prints("408\n");
}

#[test]
fn a_commands_help_leaves_out_the_flags_that_it_does_not_use() {
    let project = Project::new();
    for words in [
        &["check", "--help"][..],
        &["check", "-h"],
        &["help", "check"],
        &["-q", "check", "-h"],
    ] {
        let page = help(&project, words);
        assert!(
            page.contains("--offline") && page.contains("--config"),
            "{page}"
        );
        assert!(
            !page.contains("--model") && !page.contains("--plan"),
            "{page}"
        );
    }
    assert!(!help(&project, &["completions", "--help"]).contains("--config"));
    assert!(!help(&project, &["worker", "--help"]).contains("--max-cost"));

    let (of_script, of_batch) = (help(&project, &["-h"]), help(&project, &["batch", "-h"]));
    let shared = of_script
        .split("Servers and model:")
        .nth(1)
        .unwrap()
        .split_whitespace();
    for flag in shared.filter(|word| word.starts_with("--")) {
        assert!(of_batch.contains(flag), "{flag}");
    }
}

#[test]
fn a_flag_that_help_leaves_out_is_still_accepted_on_either_side() {
    let project = Project::script("1");
    project
        .run(&["--model", "m", "--json", "check", "main.rhai"])
        .prints("[]\n");
    project
        .run(&["check", "main.rhai", "--max-cost", "1", "--json"])
        .prints("[]\n");
}
