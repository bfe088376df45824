//! All that is wrong with a script at once.
//!
//! Each file's habits are found, and the other checks then run on the files as they would be with
//! those mended. So a script that does not parse still has its names, options and tools checked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::names::Names;
use super::{Report, check};
use crate::data::error::{Error, Kind, Location, Result};
use crate::script::files::Files;
use crate::script::habits::{self, Rewrite};
use crate::script::program::{Language, Program};
use crate::script::{standard, syntax, test_file};

/// A file, and what it would be with its habits mended.
struct Mended {
    path: PathBuf,
    written: Arc<str>,
    parses: bool,
    rewrites: Vec<Rewrite>,
}

/// A program that has all its files. If one does not parse, the error has the `further` findings.
pub fn load(language: &Arc<Language>, path: &Path, files: &Arc<Files>) -> Result<Program> {
    let problem = match Program::load(language, path, files.clone()) {
        Ok((program, problems)) => match problems.into_iter().next() {
            None => return Ok(program),
            Some(problem) => problem,
        },
        Err(problem) => problem,
    };
    if problem.kind != Kind::Syntax {
        return Err(problem);
    }
    let mut findings = examine(language, path, files).findings.into_iter();
    let mut first = findings.next().unwrap_or(problem);
    (first.kind, first.data, first.further) = (Kind::Syntax, None, findings.collect());
    Err(first)
}

/// For a reader who gets only one message, as a model does.
pub fn with_further_in_hint(mut error: Error) -> Error {
    for finding in std::mem::take(&mut error.further) {
        let line = finding.location.as_ref().map_or(0, |at| at.line);
        let more = [
            Some(format!("line {line}: {}", finding.message)),
            finding.hint.clone(),
        ];
        let all = Vec::from_iter(
            error
                .hint
                .take()
                .into_iter()
                .chain(more.into_iter().flatten()),
        );
        error.hint = Some(all.join("\n"));
    }
    error
}

pub fn examine(language: &Arc<Language>, path: &Path, files: &Arc<Files>) -> Report {
    let (mut current, mut mended) = (files.clone(), Vec::<Mended>::new());
    // A file's imports are known only once it parses, so each round may show further files.
    let loaded = loop {
        let loaded = Program::load(language, path, current.clone());
        let is_script =
            |file: &PathBuf| file == path || file.extension().is_some_and(|it| it == "rhai");
        let mut new = Vec::from_iter(current.digests().into_iter().map(|(file, _)| file));
        new.retain(|file| is_script(file) && !file.starts_with(standard::FOLDER));
        new.retain(|file| mended.iter().all(|known| known.path != *file));
        let known = mended.len();
        let program = loaded.as_ref().ok().map(|(program, _)| program);
        mended.extend(mend(language, program, &current, new));
        let changed = mended[known..]
            .iter()
            .filter(|file| !file.rewrites.is_empty());
        let texts = Vec::from_iter(changed.map(|file| (file.path.clone(), file.text())));
        if texts.is_empty() {
            break loaded;
        }
        current = current.with_texts(texts);
    };
    let mut report = match loaded {
        Ok((program, problems)) => {
            let mut report = check(&program);
            report.findings.extend(problems);
            report.findings.extend(program.declared.faults_of_schemas());
            report.trigger = program.declared.trigger;
            report
        }
        Err(problem) => Report {
            findings: vec![problem],
            ..Report::default()
        },
    };
    // Nothing in a test is live.
    if test_file::is_test_file(path) {
        (report.tools, report.needs, report.trigger) = Default::default();
    }
    for file in mended.iter().filter(|file| !file.rewrites.is_empty()) {
        file.add_to(&mut report);
    }
    report.modules = mended
        .into_iter()
        .map(|file| file.path)
        .filter(|file| file != path)
        .collect();
    report.sort();
    report
}

/// Leaves out each file that a script imports. It was checked there, with its importer's functions in sight.
pub fn without_modules(mut reports: Vec<(PathBuf, Report)>) -> Vec<(PathBuf, Report)> {
    // One at a time, so that of files which import each other one stays.
    for index in (0..reports.len()).rev() {
        if reports.iter().any(|(path, other)| {
            !test_file::is_test_file(path) && other.modules.contains(&reports[index].0)
        }) {
            reports.remove(index);
        }
    }
    reports
}

fn mend(
    language: &Language,
    program: Option<&Program>,
    files: &Files,
    paths: Vec<PathBuf>,
) -> Vec<Mended> {
    if paths.is_empty() {
        return Vec::new();
    }
    let units = program.map(Program::units).unwrap_or_default();
    let names = program
        .map(|program| Names::of(program, &Vec::from_iter(units.iter().map(|unit| &**unit))));
    let is_defined = |name: &str| {
        let mut functions = units.iter().flat_map(|unit| &unit.functions);
        functions.any(|function| function.definition.name == name)
            || names
                .as_ref()
                .is_some_and(|names| names.may_hold_function(name))
    };
    let mend_one = |path: PathBuf| {
        let written = files.read(&path).ok()?;
        let parses = units.iter().any(|unit| unit.path == path)
            || syntax::parse(language.engines.own(), &written, 0, Vec::new()).is_ok();
        let context = habits::Context {
            parses,
            globals: &language.catalog.globals,
            is_defined: &is_defined,
        };
        Some(Mended {
            rewrites: habits::rewrites(&written, &context),
            path,
            written,
            parses,
        })
    };
    paths.into_iter().filter_map(mend_one).collect()
}

impl Mended {
    /// Each line of the mended text, with the number of the written line that it comes from.
    fn lines(&self) -> Vec<(usize, &str)> {
        let mut rewrites = self.rewrites.iter().peekable();
        let (mut lines, mut done) = (Vec::new(), 0);
        for (number, line) in (1..).zip(self.written.split('\n')) {
            let rewrite = rewrites.next_if(|rewrite| *rewrite.lines.start() == number);
            if let Some(Rewrite {
                lines: replaced,
                text: Some(text),
                ..
            }) = rewrite
            {
                done = *replaced.end();
                lines.extend(
                    (number..)
                        .zip(text.split('\n'))
                        .map(|(from, line)| (from.min(done), line)),
                );
            } else if number > done {
                lines.push((number, line));
            }
        }
        lines
    }

    fn text(&self) -> String {
        Vec::from_iter(self.lines().into_iter().map(|(_, line)| line)).join("\n")
    }

    /// Moves the places in the mended text to the written one, and adds the habits.
    fn add_to(&self, report: &mut Report) {
        let file = self.path.display().to_string();
        let (mended, written) = (self.lines(), Vec::from_iter(self.written.split('\n')));
        let places = report
            .findings
            .iter_mut()
            .filter_map(|finding| finding.location.as_mut());
        let of_tools = report.tools.iter_mut().flat_map(|tool| tool.locations());
        for at in places.chain(of_tools).filter(|at| at.file == file) {
            at.line = mended[at.line.min(mended.len()) - 1].0;
            let source = written[at.line - 1];
            if source != at.source {
                let rest = at
                    .source
                    .chars()
                    .skip(at.column - 1)
                    .skip_while(|c| *c == '"');
                let word = String::from_iter(rest.take_while(|c| c.is_alphanumeric() || *c == '_'));
                let found = source.find(&word).filter(|_| !word.is_empty());
                let start = found.unwrap_or(source.len() - source.trim_start().len());
                (at.column, at.source) = (source[..start].chars().count() + 1, source.to_owned());
            }
        }
        // Rhai's own complaint adds nothing about a line that only the user can rewrite.
        let is_explained = |at: &Location| {
            at.file == file
                && self
                    .rewrites
                    .iter()
                    .any(|it| it.text.is_none() && it.lines.contains(&at.line))
        };
        report.findings.retain(|it| {
            it.kind != Kind::Syntax || !it.location.as_ref().is_some_and(is_explained)
        });
        report.findings.extend(self.rewrites.iter().map(|rewrite| {
            let line = *rewrite.lines.start();
            let mut finding = self.finding(rewrite);
            finding.location = Some(Location {
                file: file.clone(),
                line,
                column: rewrite.column,
                source: written[line - 1].to_owned(),
            });
            finding
        }));
    }

    /// Its `data` is the rewrite, for programs.
    fn finding(&self, rewrite: &Rewrite) -> Error {
        let message = match rewrite.reasons.is_empty() {
            true => "this line changes with the one before it".to_owned(),
            false => rewrite.reasons.join("; "),
        };
        let mut finding = Error::new(
            if self.parses {
                Kind::Script
            } else {
                Kind::Syntax
            },
            message,
        );
        let (first, last) = (rewrite.lines.start(), rewrite.lines.end());
        if let Some(text) = &rewrite.text {
            let lines = if first == last {
                "this line".to_owned()
            } else {
                format!("lines {first} to {last}")
            };
            finding.hint = Some(match text.trim() {
                "" => format!("delete {lines}"),
                _ => format!("write {lines} as\n{text}"),
            });
            finding.data = Some(json!({ "last_line": last, "text": text }));
        }
        finding
    }
}
