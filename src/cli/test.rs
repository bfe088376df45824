//! `mcp-run test`

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Command;
use crate::data::error::{Error, Kind, Result};
use crate::modes::test::{Tester, find};
use crate::script::{TestEngine, TestFailure};
use crate::terminal::{safe, write_stdout};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// Files of tests, recordings, or folders to search for both
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the tests that have this in their name or their file's
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Make the recordings again, with real reads and model calls. No write that they have is sent again
    #[arg(long)]
    update: bool,
}

pub async fn run(args: Args, command: &Command) -> Result<u8> {
    let host = match args.update {
        true => command.host()?,
        false => command.bare_host()?,
    };
    let tester = Tester {
        host,
        engine: command.engine(),
    };
    let test_engine = TestEngine::new(command.engine());
    let mut report = Report {
        command,
        results: Vec::new(),
    };
    let is_wanted = |name: &str| (args.only.as_ref()).is_none_or(|part| name.contains(part));
    for file in find(&args.paths)? {
        let is_recording = file.extension().is_none_or(|ending| ending != "rhai");
        if is_recording && is_wanted(&file.to_string_lossy()) {
            let result = match args.update {
                true => tester.update(&file).await,
                false => tester.replay(&file).await.map_err(offer_update),
            };
            report.add_recording(&file, result)?;
        }
        if is_recording || args.update {
            continue;
        }
        match test_engine.load(&file) {
            Ok((script, names)) => {
                for name in names.iter().filter(|name| is_wanted(&title(&file, name))) {
                    let (result, printed) = tester.run_test(&test_engine, &script, name).await;
                    report.add_test(&file, name, result, &printed)?;
                }
            }
            Err(error) => {
                let fields = json!({ "file": file.to_string_lossy() });
                report.add(&file.to_string_lossy(), fields, Some(&error))?;
            }
        }
    }
    if report.results.is_empty() {
        return Err(nothing_to_run(&args));
    }
    report.finish(if args.update { "updated" } else { "passed" })
}

fn title(file: &Path, test: &str) -> String {
    format!("{}::{test}", file.display())
}

fn offer_update(mut error: Error) -> Error {
    if error.exit_code() != 2 {
        let accept = "if the change is meant, `mcp-run test --update` records it again";
        error.hint.get_or_insert_with(|| accept.into());
    }
    error
}

fn nothing_to_run(args: &Args) -> Error {
    let record = "`mcp-run SCRIPT TEXT --record NAME.json`";
    match &args.only {
        Some(part) => Error::new(Kind::Usage, format!("no test has `{part}` in its name")),
        None if args.update => Error::new(Kind::Usage, "there are no recordings here")
            .with_hint(format!("{record} makes one")),
        None => Error::new(Kind::Usage, "there are no recordings here, and no tests").with_hint(
            format!("write `fn test_…()` in a file NAME_test.rhai, or record a run with {record}"),
        ),
    }
}

struct Report<'a> {
    command: &'a Command,
    /// What `--json` gives.
    results: Vec<Value>,
}

impl Report<'_> {
    fn add_recording(&mut self, file: &Path, result: Result<()>) -> Result<()> {
        let name = file.to_string_lossy();
        self.add(&name, json!({ "recording": name }), result.as_ref().err())
    }

    fn add_test(
        &mut self,
        file: &Path,
        name: &str,
        result: Result<(), TestFailure>,
        printed: &[String],
    ) -> Result<()> {
        let (terminal, flags) = (&self.command.terminal, &self.command.flags);
        let failure = result.err();
        let error = failure.as_ref().map(|failure| &failure.error);
        let hint = error.and_then(|error| error.hint.as_ref());
        let fields = json!({ "file": file.to_string_lossy(), "test": name, "hint": hint });
        self.add(&title(file, name), fields, error)?;
        if flags.json {
            return Ok(());
        }
        for line in printed.iter().filter(|_| error.is_some() || flags.verbose) {
            write_stdout(&format!("printed: {}\n", safe(line)))?;
        }
        if let Some(mut cause) = failure.and_then(|failure| failure.run_error) {
            cause.message = format!("the test's last run had failed: {}", cause.message);
            terminal.error(&cause);
        }
        Ok(())
    }

    fn add(&mut self, title: &str, mut fields: Value, error: Option<&Error>) -> Result<()> {
        fields["passed"] = error.is_none().into();
        fields["error"] = error.map(Error::to_string).into();
        self.results.push(fields);
        if !self.command.flags.json {
            let terminal = &self.command.terminal;
            terminal.settle();
            let verdict = if error.is_none() { "ok" } else { "FAILED" };
            write_stdout(&format!("{} ... {verdict}\n", safe(title)))?;
            error.inspect(|error| terminal.error(error));
        }
        Ok(())
    }

    fn finish(self, passed_word: &str) -> Result<u8> {
        let passed = (self.results.iter()).filter(|result| result["passed"] == true);
        let passed = passed.count();
        let failed = self.results.len() - passed;
        match self.command.flags.json {
            true => self.command.terminal.value(&self.results.into())?,
            false => write_stdout(&format!("\n{passed} {passed_word}, {failed} failed\n"))?,
        }
        Ok(u8::from(failed > 0))
    }
}
