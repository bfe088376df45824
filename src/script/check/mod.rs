//! Finds mistakes without running anything.
//!
//! A false alarm teaches people to ignore the true ones, so where a type or a name is in doubt,
//! nothing is reported.

mod calls;
mod chains;
mod examine;
mod expressions;
mod host_calls;
mod names;
mod needs;
mod scope;
mod site;
mod statements;
mod tools;
mod types;
mod workspace;

use std::path::PathBuf;

use rhai::Position;

pub use examine::{examine, load, with_further_in_hint, without_modules};
pub use needs::stands_for_unknown;
pub use tools::NamedTool;
pub use workspace::{Meaning, Sort, Workspace};

use super::declared::DeclaredTrigger;
use super::program::Program;
use super::unit::Unit;
use crate::data::error::{Error, Kind};
use crate::data::grant::Grant;
use names::Names;
use scope::Scope;
use types::Facts;

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Error>,
    /// The first of those that names a variable or a function which does not exist.
    pub first_undefined: Option<Error>,
    /// The first of those that would give a wrong value, and no error, if the script ran.
    pub first_silent: Option<Error>,
    /// What only the servers can confirm.
    pub tools: Vec<NamedTool>,
    /// The grants that it asks for. A word in capitals stands for what is known only as it runs.
    pub needs: Vec<Grant>,
    /// The files that it imports, directly or not.
    pub modules: Vec<PathBuf>,
    /// What only `up` can read.
    pub trigger: Option<DeclaredTrigger>,
}

/// One walk over one file.
struct Checker<'a, 'b> {
    program: &'a Program,
    units: &'a [&'a Unit],
    unit: &'a Unit,
    names: &'b Names,
    facts: &'b mut Facts<'a>,
    report: &'b mut Report,
    scope: Scope<'a>,
    /// The function that is being walked, unless it is a closure.
    function: Option<types::FunctionId<'a>>,
}

pub fn check(program: &Program) -> Report {
    let units = program.units();
    let units: Vec<&Unit> = units.iter().map(|unit| &**unit).collect();
    let names = Names::of(program, &units);
    let mut facts = Facts::default();
    // What one walk learns of a variable holds before that line too, so only the last walk counts.
    loop {
        let mut report = Report::default();
        for unit in &units {
            let mut checker = Checker {
                program,
                units: &units,
                unit,
                names: &names,
                facts: &mut facts,
                report: &mut report,
                scope: Scope::default(),
                function: None,
            };
            checker.file();
        }
        if facts.settle() {
            return report;
        }
    }
}

impl Report {
    /// Puts the findings in the order of their places, each once.
    pub fn sort(&mut self) {
        let place = |finding: &Error| {
            let at = finding.location.as_ref();
            at.map(|at| (at.file.clone(), at.line, at.column))
        };
        self.findings.sort_by_cached_key(place);
        self.findings.dedup();
    }
}

impl Checker<'_, '_> {
    fn found(&mut self, finding: Error, at: Position) {
        self.report.findings.push(self.program.place(finding, at));
    }

    fn undefined(&mut self, finding: Error, at: Position) {
        self.found(finding, at);
        let Report {
            first_undefined,
            findings,
            ..
        } = self.report;
        *first_undefined = first_undefined.take().or(findings.last().cloned());
    }

    fn flag(&mut self, at: Position, message: String, hint: impl Into<Option<String>>) {
        let mut finding = Error::new(Kind::Script, message);
        finding.hint = hint.into();
        self.found(finding, at);
    }

    /// As `flag`, for a mistake that running the script would not show.
    fn flag_silent(&mut self, at: Position, message: String, hint: String) {
        self.flag(at, message, hint);
        if self.report.first_silent.is_none() {
            self.report.first_silent = self.report.findings.last().cloned();
        }
    }

    fn is_main(&self) -> bool {
        std::ptr::eq(self.unit, &*self.program.main)
    }
}
