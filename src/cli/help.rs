//! `--help`. Every command accepts the shared flags, and its help shows those that it uses.

use std::ffi::OsString;

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::Cli;

const SERVERS: &str = "config server";
const MODEL: &str = "model base-url dialect wire";
/// For a command that runs scripts.
const RUNS: &str = "set max-tokens max-cost max-time yes allow quiet verbose";
/// For one that goes on from the journal.
const REPLAY: &str = "repeat-writes refresh same-servers json";

/// A command, the shared flags that it uses, and an example.
#[rustfmt::skip]
const COMMANDS: &[(&str, &[&str], &str)] = &[
    ("batch", &[SERVERS, MODEL, RUNS, REPLAY, "plan estimate fresh no-journal"], "batch triage.rhai tickets.csv -o triaged.csv --max-cost 5"),
    ("eval", &[SERVERS, MODEL, RUNS, REPLAY, "fresh"], "eval triage.rhai labelled.csv --expect category"),
    ("up", &[SERVERS, MODEL, RUNS, "same-servers"], "up jobs --http 8080 --max-cost 5/day"),
    ("tools", &[SERVERS, "json verbose"], "tools --server https://example.com/mcp"),
    ("call", &[SERVERS, "max-time yes json quiet verbose"], r#"call add '{"a": 1, "b": 2}'"#),
    ("check", &[SERVERS, "allow json quiet verbose"], "check scripts"),
    ("test", &[SERVERS, MODEL, "max-tokens max-cost yes allow json quiet verbose"], "test scripts"),
    ("runs", &["config json verbose"], "runs batch-3 -o triaged.xlsx"),
    ("view", &["config"], "view --approve"),
    ("resume", &[SERVERS, MODEL, RUNS, REPLAY, "plan estimate fresh"], "resume --answer yes"),
    ("cancel", &["config quiet verbose"], "cancel batch-3"),
    ("apply", &[SERVERS, MODEL, RUNS, REPLAY], "apply plan.csv"),
    ("serve", &[SERVERS, MODEL, RUNS, "no-journal"], "serve scripts --http 8080"),
    ("login", &[SERVERS, "verbose"], "login tickets --no-browser"),
    ("worker", &[SERVERS, MODEL, "allow quiet verbose"], "worker --temporal localhost:7233 -j 32"),
    ("lsp", &[SERVERS], "lsp --config mcp.json"),
    ("init", &["config"], "init my-project"),
    ("completions", &[], "completions bash"),
];
const EXAMPLE: &str = r#"scripts/agent.rhai "What is 12 times 34?""#;

/// Prints the help or the error that parsing the command line ended with.
pub fn exit(error: &clap::Error, words: &[OsString]) -> ! {
    use ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand};
    if matches!(
        error.kind(),
        DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand
    ) && let Err(help) = for_help().try_get_matches_from(words)
    {
        help.exit();
    }
    error.exit()
}

fn for_help() -> clap::Command {
    let parser = Cli::command();
    let shared = Vec::from_iter(
        parser
            .get_arguments()
            .filter(|flag| flag.is_global_set())
            .cloned(),
    );
    let closing = parser
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let parser = parser.after_help(format!("{}\n\n{closing}", example(EXAMPLE)));
    parser.mut_subcommands(|command| {
        let Some((_, used, line)) = COMMANDS
            .iter()
            .find(|(name, ..)| *name == command.get_name())
        else {
            return command;
        };
        let used = Vec::from_iter(used.iter().flat_map(|flags| flags.split(' ')));
        // A command's own flag takes the place of the shared one of that name.
        let unused = shared
            .iter()
            .filter(|flag| !used.contains(&flag.get_long().unwrap_or_default()));
        let hidden = Vec::from_iter(unused.map(|flag| flag.clone().global(false).hide(true)));
        command.args(hidden).after_help(example(line))
    })
}

fn example(line: &str) -> String {
    format!("Example:\n  mcp-run {line}")
}
