//! A script and its modules, compiled.
//!
//! Rhai's positions name no file, and it loses track of the file in closures. So each file is
//! compiled as if it began on the line after the last one, and a position alone tells the file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use rhai::{AST, Module, ParseError, Position};
use serde_json::Value;

use super::declared::Declared;
use super::files::{self, Files};
use super::outline::Outline;
use super::slices::Rewritten;
use super::templates::Templates;
use super::uses::Uses;
use super::{Engine, borrowing, errors, limits, standard, syntax};
use crate::data::error::{Error, Kind, Location, Result};

pub struct Program {
    pub engine: Engine,
    pub rhai: Arc<rhai::Engine>,
    pub files: Arc<Files>,
    pub main: Arc<Unit>,
    pub description: String,
    pub declared: Declared,
    pub templates: Templates,
    /// The main file, then the modules, in the order of their lines.
    units: RwLock<Vec<Arc<Unit>>>,
}

/// One file of Rhai.
pub struct Unit {
    pub path: PathBuf,
    /// As it was written, for the checks.
    pub ast: AST,
    pub runnable: AST,
    pub functions: Vec<syntax::Function>,
    pub outline: Outline,
    pub uses: Uses,
    /// Its value as a module, if that is the same in every run.
    pub constant_module: OnceLock<Arc<Module>>,
    text: Arc<str>,
    slices: Rewritten,
    lines_before: usize,
}

impl Program {
    /// Fails if the main file does not parse. Other problems are listed, so that all can be shown.
    pub fn load(
        engine: &Engine,
        rhai: Arc<rhai::Engine>,
        path: &Path,
        files: Arc<Files>,
    ) -> Result<(Self, Vec<Error>)> {
        let text = read(&files, path, "script", Kind::Usage)?;
        let main = Arc::new(Unit::compile(&rhai, path, text, 0)?);
        let mut problems = Vec::new();
        let program = Self {
            engine: engine.clone(),
            rhai,
            templates: Templates::new(files.clone()),
            files,
            description: description(&main.text),
            declared: Declared::of(&main, &mut problems),
            units: RwLock::new(vec![main.clone()]),
            main,
        };
        program.read_named_files(&mut problems);
        Ok((program, problems))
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
        let mut units = self.units.write();
        if let Some(unit) = units.iter().find(|unit| unit.path == path) {
            return Ok(unit.clone());
        }
        let text = read(&self.files, &path, "module", Kind::Syntax)?;
        let lines_before = units.last().map_or(0, |last| last.end());
        let unit = Arc::new(Unit::compile(&self.rhai, &path, text, lines_before)?);
        units.push(unit.clone());
        Ok(unit)
    }

    pub fn units(&self) -> Vec<Arc<Unit>> {
        self.units.read().clone()
    }

    pub fn unit_at(&self, at: Position) -> Arc<Unit> {
        let line = at.line().unwrap_or(0);
        let units = self.units.read();
        let unit = units.iter().rfind(|unit| unit.lines_before < line);
        unit.unwrap_or(&self.main).clone()
    }

    /// Gives `error` that position, unless it has a more exact one.
    pub fn place(&self, mut error: Error, at: Position) -> Error {
        if error.location.is_none() && error.kind != Kind::Interrupted {
            error.location = self.unit_at(at).locate(at);
        }
        error
    }

    pub fn has_function(&self, name: &str) -> bool {
        let units = self.units.read();
        let mut functions = units.iter().flat_map(|unit| &unit.functions);
        functions.any(|function| function.definition.name == name)
    }

    /// Whether a closure leaves the variable that it captured at that index as it is.
    pub fn only_reads(&self, closure: &str, index: usize) -> bool {
        let units = self.units.read();
        let names_this = units.iter().any(|unit| unit.uses.names_this);
        let only_reads = |unit: &Arc<Unit>| {
            let definition = unit
                .runnable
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
        self.units
            .read()
            .iter()
            .any(|unit| unit.uses.shares_variables)
            || self.unit_at(call).uses.reads_data_of(call)
    }

    /// Whether some `catch` has a variable of that name.
    pub fn catches_into(&self, name: &str) -> bool {
        let units = self.units.read();
        let mut names = units.iter().flat_map(|unit| &unit.outline.catch_variables);
        names.any(|known| known == name)
    }

    /// Puts the keys of each map in `value` in the order of a map literal that has those keys.
    pub fn order_as_written(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|v| self.order_as_written(v)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|v| self.order_as_written(v));
                let units = self.units.read();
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

impl Unit {
    fn compile(
        rhai: &rhai::Engine,
        path: &Path,
        text: Arc<str>,
        lines_before: usize,
    ) -> Result<Self> {
        let mut unit = Self {
            path: path.to_owned(),
            ast: AST::empty(),
            runnable: AST::empty(),
            functions: Vec::new(),
            outline: Outline::default(),
            uses: Uses::default(),
            constant_module: OnceLock::new(),
            text,
            slices: Rewritten::default(),
            lines_before,
        };
        if unit.end() > limits::LINES {
            let (path, limit) = (path.display(), limits::LINES);
            let message = format!("{path}: a script and its modules may have {limit} lines");
            return Err(Error::new(Kind::Limit, message));
        }
        let mut source = Arc::clone(&unit.text);
        let mut parsed =
            syntax::compile(rhai, &source, lines_before).map_err(|it| unit.explain(&it))?;
        if !parsed.slices.is_empty() {
            let (slices, rewritten) = Rewritten::of(&source, lines_before, &parsed.slices);
            (unit.slices, source) = (slices, rewritten.into());
            parsed =
                syntax::compile(rhai, &source, lines_before).map_err(|it| unit.explain(&it))?;
        }
        let borrowed = borrowing::renames(&parsed);
        let runnable = parsed.renamed(rhai, &source, lines_before, borrowed);
        unit.runnable = runnable.map_err(|it| unit.explain(&it))?;
        (unit.ast, unit.functions) = (parsed.ast, parsed.functions);
        unit.outline = Outline::of(&unit.ast);
        unit.uses = Uses::of(&unit.ast, &unit.functions);
        Ok(unit)
    }

    fn explain(&self, error: &ParseError) -> Error {
        errors::syntax(error, self.locate(error.position()))
    }

    fn end(&self) -> usize {
        self.lines_before + self.text.lines().count() + 1
    }

    pub fn locate(&self, at: Position) -> Option<Location> {
        let line = at.line()?.checked_sub(self.lines_before + 1)?;
        // The end of the file is shown as the end of its last line.
        let lines = self.text.trim_end().lines().enumerate();
        let (index, source) = lines.take(line + 1).last()?;
        let column = match self.slices.column(at) {
            _ if index < line => source.chars().count() + 1,
            column => column.unwrap_or(1),
        };
        Some(Location {
            file: self.path.display().to_string(),
            line: index + 1,
            column,
            source: source.to_owned(),
        })
    }
}

pub fn read(files: &Files, path: &Path, what: &str, kind: Kind) -> Result<Arc<str>> {
    files.read(path).map_err(|cause| {
        let shown = path.display();
        if cause.kind() != std::io::ErrorKind::NotFound {
            return Error::new(kind, format!("cannot read the {what} {shown}: {cause}"));
        }
        let mut error = Error::new(kind, format!("there is no {what} {shown}"));
        error.hint = match files.is_on_disk() {
            true => files::suggest(path),
            false => Some("a file whose name is computed reaches a worker by --send".into()),
        };
        error
    })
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
