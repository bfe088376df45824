//! A script and its modules, compiled.
//!
//! Rhai's positions name no file, and it loses track of the file in closures. So each file is
//! compiled as if it began on the line after the last one, and a position alone tells the file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rhai::Position;
use serde_json::Value;

use super::catalog::Catalog;
use super::declared::Declared;
use super::engines::Engines;
use super::files::{self, Files};
use super::standard;
use super::templates::Templates;
use super::unit::Unit;
use crate::data::error::{Error, Kind, Result};

/// What a program is compiled and run with. Scripts share one, and sandboxed code has another.
pub struct Language {
    pub engines: Engines,
    pub catalog: &'static Catalog,
    /// Compiles and checks the code that a script gives to `sandbox`.
    pub load_sandboxed: fn(&str) -> Result<Program>,
}

pub struct Program {
    pub language: Arc<Language>,
    pub files: Arc<Files>,
    pub main: Arc<Unit>,
    pub description: String,
    pub declared: Declared,
    pub templates: Templates,
    /// The main file, then the modules, in the order of their lines.
    units: UnitList,
    /// Held while a module is compiled and added.
    adding: Mutex<()>,
}

/// It only grows, so it is read with no lock. Each use of a variable reads it, on every thread.
struct UnitList {
    unit: Arc<Unit>,
    next: OnceLock<Box<UnitList>>,
}

impl UnitList {
    fn of(unit: Arc<Unit>) -> Self {
        let next = OnceLock::new();
        Self { unit, next }
    }

    fn tails(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |list| list.next.get().map(Box::as_ref))
    }

    fn iter(&self) -> impl Iterator<Item = &Arc<Unit>> {
        self.tails().map(|list| &list.unit)
    }
}

impl Program {
    /// Fails if the main file does not parse. Other problems are listed, so that all can be shown.
    pub fn load(
        language: &Arc<Language>,
        path: &Path,
        files: Arc<Files>,
    ) -> Result<(Self, Vec<Error>)> {
        let text = files.require(path, "script", Kind::Usage)?;
        let main = Arc::new(Unit::compile(language.engines.own(), path, text, 0)?);
        let mut problems = Vec::new();
        let program = Self {
            language: language.clone(),
            templates: Templates::new(files.clone()),
            files,
            description: description(&main.text),
            declared: Declared::of(&main, &mut problems),
            units: UnitList::of(main.clone()),
            adding: Mutex::default(),
            main,
        };
        program.read_named_files(&mut problems);
        Ok((program, problems))
    }

    pub fn rhai(&self) -> &rhai::Engine {
        self.language.engines.own()
    }

    pub fn catalog(&self) -> &'static Catalog {
        self.language.catalog
    }

    fn read_named_files(&self, problems: &mut Vec<Error>) {
        let mut done = 0;
        while let Some(unit) = self.units().get(done) {
            done += 1;
            let imports = unit.outline.imports.iter();
            let modules = imports.map(|(name, at)| (self.module(name, *at).err(), at));
            // A module that is checked alone may use templates that are beside its importer.
            let renders = unit.outline.templates.iter();
            let renders = renders.filter(|_| !self.main.outline.only_declares);
            let templates = renders.map(|(name, at)| {
                let prepared = self.templates.prepare(name, &[&unit.path, &self.main.path]);
                (prepared.err(), at)
            });
            for (problem, at) in modules.chain(templates) {
                let problem = problem.map(|problem| self.place(problem, *at));
                problems.extend(problem.filter(|problem| !problems.contains(problem)));
            }
        }
    }

    /// The module that an `import` at that position names.
    pub fn module(&self, name: &str, at: Position) -> Result<Arc<Unit>> {
        let file = format!("{}.rhai", name.strip_suffix(".rhai").unwrap_or(name));
        let mut path = files::beside(&self.unit_at(at).path, &file);
        if let Some(built_in) = standard::path(&file) {
            let is_there = |path: &PathBuf| self.files.exists(path);
            let mut own = [path, files::beside(&self.main.path, &file)].into_iter();
            path = own.find(is_there).unwrap_or(built_in);
        }
        let _alone = self.adding.lock();
        if let Some(unit) = self.units.iter().find(|unit| unit.path == path) {
            return Ok(unit.clone());
        }
        let text = self.files.require(&path, "module", Kind::Syntax)?;
        let last = self.units.tails().last().unwrap_or(&self.units);
        let lines_before = last.unit.end();
        let unit = Arc::new(Unit::compile(self.rhai(), &path, text, lines_before)?);
        last.next
            .get_or_init(|| Box::new(UnitList::of(unit.clone())));
        Ok(unit)
    }

    pub fn units(&self) -> Vec<Arc<Unit>> {
        self.units.iter().cloned().collect()
    }

    pub fn unit_at(&self, at: Position) -> &Unit {
        let line = at.line().unwrap_or(0);
        let begun = self
            .units
            .iter()
            .take_while(|unit| unit.lines_before < line);
        begun.last().unwrap_or(&self.main)
    }

    /// Gives `error` that position, unless it has a more exact one.
    pub fn place(&self, mut error: Error, at: Position) -> Error {
        if error.location.is_none() && error.kind != Kind::Interrupted {
            error.location = self.unit_at(at).locate(at);
        }
        error
    }

    /// Whether a closure leaves the variable that it captured at that index as it is.
    pub fn only_reads(&self, closure: &str, index: usize) -> bool {
        let units = &self.units;
        let names_this = units.iter().any(|unit| unit.uses.names_this);
        let only_reads = |unit: &Arc<Unit>| {
            let definition = unit
                .runnable(self.rhai())
                .iter_fn_def()
                .find(|function| function.name == closure)?;
            Some(
                !unit
                    .uses
                    .closures_may_change(definition.params.get(index)?, names_this),
            )
        };
        let is_plain = !rhai::is_valid_identifier(closure)
            && units.iter().all(|unit| !unit.uses.shares_variables);
        is_plain && units.iter().find_map(only_reads) == Some(true)
    }

    /// Whether the script may read `data` in the result of the method that it calls there.
    pub fn reads_data_of(&self, call: Position) -> bool {
        self.units.iter().any(|unit| unit.uses.shares_variables)
            || self.unit_at(call).uses.reads_data_of(call)
    }

    /// Whether some `catch` has a variable of that name.
    pub fn catches_into(&self, name: &str) -> bool {
        let units = &self.units;
        let mut names = units.iter().flat_map(|unit| &unit.outline.catch_variables);
        names.any(|known| known == name)
    }

    /// Puts the keys of each map in `value` in the order of a map literal that has those keys.
    pub fn order_as_written(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|v| self.order_as_written(v)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|v| self.order_as_written(v));
                let units = &self.units;
                let mut orders = units.iter().flat_map(|unit| &unit.outline.key_orders);
                let written = orders.find(|keys| {
                    keys.len() == fields.len() && keys.iter().all(|k| fields.contains_key(&**k))
                });
                if let Some(keys) = written {
                    let ordered = keys.iter().filter_map(|key| fields.remove_entry(&**key));
                    *fields = ordered.collect();
                }
            }
            _ => {}
        }
    }
}

/// The leading `//!` lines.
fn description(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .skip_while(|line| line.is_empty() || line.starts_with("#!"))
        .map_while(|line| line.strip_prefix("//!"))
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .collect();
    lines.join("\n").trim().to_owned()
}
