//! One file of a program, compiled.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhai::{AST, Module, Position};
use thread_local::ThreadLocal;

use super::edits::Edits;
use super::outline::Outline;
use super::syntax::{self, Parsed, Rename};
use super::tokens::is_exact;
use super::uses::Uses;
use super::{captures, hints, in_place, limits};
use crate::data::error::{Error, Kind, Location, Result};

pub struct Unit {
    pub path: PathBuf,
    /// As it was written, for the checks.
    pub ast: AST,
    /// Each thread runs a tree of its own. Running one counts references in it, which cores would contend for.
    runnable: ThreadLocal<AST>,
    /// What that tree is parsed from.
    rewritten: (String, Vec<Rename>),
    pub functions: Vec<syntax::Function>,
    pub outline: Outline,
    pub uses: Uses,
    /// Its value as a module, if that is the same in every run.
    pub constant_module: ThreadLocal<Arc<Module>>,
    pub text: Arc<str>,
    edits: Edits,
    pub lines_before: usize,
}

impl Unit {
    pub fn compile(
        rhai: &rhai::Engine,
        path: &Path,
        text: Arc<str>,
        lines_before: usize,
    ) -> Result<Self> {
        let mut unit = Self {
            path: path.to_owned(),
            ast: AST::empty(),
            runnable: ThreadLocal::new(),
            rewritten: Default::default(),
            functions: Vec::new(),
            outline: Outline::default(),
            uses: Uses::default(),
            constant_module: ThreadLocal::new(),
            text: text.clone(),
            edits: Edits::default(),
            lines_before,
        };
        if unit.end() > limits::LINES {
            let (path, limit) = (path.display(), limits::LINES);
            let message = format!("{path}: a script and its modules may have {limit} lines");
            return Err(Error::new(Kind::Limit, message));
        }
        let mut source = Cow::Borrowed(&*text);
        let mut parsed = unit.parse(rhai, &source, &[])?;
        let edits = Edits::of(&parsed);
        unit.require_exact(edits.places())?;
        if edits.places().next().is_some() {
            source = edits.apply(&text, lines_before).into();
            unit.edits = edits;
            parsed = unit.parse(rhai, &source, &[])?;
        }
        let calls = in_place::calls(&parsed);
        unit.require_exact(calls.iter().copied())?;
        let mut renames = Vec::from_iter(calls.into_iter().map(|at| (at, in_place::SUFFIX)));
        if !renames.is_empty() {
            parsed = unit.parse(rhai, &source, &renames)?;
        }
        let copies = captures::renames(&parsed);
        let runnable = if copies.is_empty() {
            parsed.ast.clone()
        } else {
            renames.extend(copies);
            unit.parse(rhai, &source, &renames)?.ast
        };
        unit.runnable.get_or(|| runnable);
        unit.rewritten = (source.into_owned(), renames);
        (unit.ast, unit.functions) = (parsed.ast, parsed.functions);
        unit.outline = Outline::of(&unit.ast);
        unit.uses = Uses::of(&unit.ast, &unit.functions);
        Ok(unit)
    }

    pub fn runnable(&self, rhai: &rhai::Engine) -> &AST {
        let (source, renames) = &self.rewritten;
        let parse = || self.parse(rhai, source, renames);
        (self.runnable).get_or(|| parse().expect("it has been parsed before").ast)
    }

    fn parse(&self, rhai: &rhai::Engine, source: &str, renames: &[Rename]) -> Result<Parsed> {
        let parsed = syntax::parse(rhai, source, self.lines_before, renames.to_vec());
        parsed.map_err(|error| hints::syntax_error(&error, self.locate(error.position())))
    }

    /// Fails if something must be changed at a place that Rhai cannot tell from others.
    fn require_exact(&self, mut places: impl Iterator<Item = Position>) -> Result<()> {
        let Some(line) = places.find(|at| !is_exact(*at)).and_then(Position::line) else {
            return Ok(());
        };
        let (path, line) = (self.path.display(), line - self.lines_before);
        let message = format!("{path}:{line}: the line has code past column {}", u16::MAX);
        Err(Error::new(Kind::Limit, message).with_hint("break the line"))
    }

    pub fn end(&self) -> usize {
        self.lines_before + self.text.lines().count() + 1
    }

    pub fn locate(&self, at: Position) -> Option<Location> {
        let line = at.line()?.checked_sub(self.lines_before + 1)?;
        // The end of the file is shown as the end of its last line.
        let lines = self.text.trim_end().lines().enumerate();
        let (index, source) = lines.take(line + 1).last()?;
        let column = match self.edits.written_column(at) {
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
