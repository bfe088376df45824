//! All that knows Jinja.

mod nothing;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, Output, State, UndefinedBehavior};
use serde_json::Value;
use thread_local::ThreadLocal;

use super::files::{self, Files};
use super::limits;
use crate::data::error::{Error, Kind, Location, Result, nearest};

const EXTENSIONS: [&str; 4] = ["md", "txt", "j2", "jinja"];
/// The file name of a template that is given as text.
const INLINE: &str = "<template>";
/// These take a few milliseconds.
const FEW_STEPS: u64 = 50_000;

/// Whether `name` ends as that of a template's file does.
pub fn has_extension(name: &str) -> bool {
    let (_, ending) = name.rsplit_once('.').unwrap_or_default();
    EXTENSIONS.iter().any(|e| e.eq_ignore_ascii_case(ending))
}

/// How far a render may go before it fails with `Kind::Limit`.
#[derive(Clone, Copy)]
pub enum Steps {
    Few,
    All,
}

/// The templates of one version of a script.
pub struct Templates {
    files: Arc<Files>,
    /// One for each of `Steps`, and for each thread, since a render counts references in it.
    environments: [ThreadLocal<Environment<'static>>; 2],
}

impl Templates {
    pub fn new(files: Arc<Files>) -> Self {
        Self {
            files,
            environments: Default::default(),
        }
    }

    /// Renders a file or a text. A file is looked for beside each of `callers` in turn.
    pub fn render(
        &self,
        template: &str,
        callers: &[&Path],
        values: &Value,
        steps: Steps,
    ) -> Result<String> {
        self.with(template, callers, steps, |template| {
            render(template, values)
        })
    }

    /// Reads and parses a template, and those that it includes.
    pub fn prepare(&self, template: &str, callers: &[&Path]) -> Result<()> {
        let mut names = self.with(template, callers, Steps::Few, |template| {
            Ok(included(template))
        })?;
        let mut done = 0;
        while let Some(name) = names.get(done) {
            done += 1;
            let more = match self.environment(Steps::Few).get_template(name) {
                Ok(template) => included(&template),
                // It may be included with `ignore missing`.
                Err(error) if error.kind() == ErrorKind::TemplateNotFound => continue,
                Err(error) => return Err(explain(&error, &Value::Null)),
            };
            for name in more {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        Ok(())
    }

    /// The names that a template cannot do without.
    pub fn required_names(&self, template: &str, callers: &[&Path]) -> Vec<String> {
        let required = self.with(template, callers, Steps::Few, |template| {
            let mut names = names(self.environment(Steps::Few), template);
            names.retain(|name| !is_optional(name, template.source()));
            Ok(names)
        });
        required.unwrap_or_default()
    }

    fn with<T>(
        &self,
        template: &str,
        callers: &[&Path],
        steps: Steps,
        use_it: impl FnOnce(&minijinja::Template) -> Result<T>,
    ) -> Result<T> {
        let file = self.find_file(template, callers)?;
        let inline = || files::beside(callers[0], INLINE);
        let name = file.clone().unwrap_or_else(inline).display().to_string();
        let parsed = match file {
            Some(_) => self.environment(steps).get_template(&name),
            None => self
                .environment(steps)
                .template_from_named_str(&name, template),
        };
        use_it(&parsed.map_err(|error| explain(&error, &Value::Null))?)
    }

    fn find_file(&self, template: &str, callers: &[&Path]) -> Result<Option<PathBuf>> {
        if !has_extension(template) || template.contains(['\n', '{']) {
            return Ok(None);
        }
        let mut paths = callers.iter().map(|caller| files::beside(caller, template));
        if let Some(path) = paths.find(|path| self.files.read(path).is_ok()) {
            return Ok(Some(path));
        }
        // "Summarise notes.md" is a sentence, not a missing file.
        if template.contains(' ') {
            return Ok(None);
        }
        let path = files::beside(callers[0], template);
        self.files
            .require(&path, "template", Kind::Template)
            .map(|_| Some(path))
    }

    fn environment(&self, steps: Steps) -> &Environment<'static> {
        self.environments[steps as usize].get_or(|| {
            let mut environment = environment();
            if let Steps::Few = steps {
                environment.set_fuel(Some(FEW_STEPS));
            }
            let files = self.files.clone();
            environment.set_loader(move |name| match files.read(Path::new(name)) {
                Ok(text) => Ok(Some(text.to_string())),
                Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
                Err(cause) => Err(minijinja::Error::new(
                    ErrorKind::BadInclude,
                    format!("cannot read {name}: {cause}"),
                )),
            });
            environment.set_path_join_callback(|name, parent| join(name, parent).into());
            environment
        })
    }
}

/// A Jinja template given as text, as `--input` takes it.
pub struct Template(Environment<'static>);

impl Template {
    pub fn new(text: &str) -> Result<Self> {
        let mut environment = environment();
        // A row's null is an empty cell, and a column that it lacks is still an error.
        environment.set_formatter(|out, state, value| match value.is_none() {
            true => Ok(()),
            false => write_value(out, state, value),
        });
        let added = environment.add_template_owned(INLINE, text.to_owned());
        added.map_err(|error| explain(&error, &Value::Null))?;
        Ok(Self(environment))
    }

    /// The names that it needs.
    pub fn names(&self) -> Vec<String> {
        let template = self.parsed();
        let mut names = names(&self.0, &template);
        names.retain(|name| !is_optional(name, template.source()));
        names
    }

    pub fn render(&self, values: &Value) -> Result<String> {
        render(&self.parsed(), values)
    }

    fn parsed(&self) -> minijinja::Template<'_, '_> {
        self.0.get_template(INLINE).expect("`new` added it")
    }
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_debug(true);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(limits::TEMPLATE_STEPS));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_formatter(write_value);
    nothing::register(&mut environment);
    environment
}

fn write_value(
    out: &mut Output,
    state: &mut State,
    value: &minijinja::Value,
) -> Result<(), minijinja::Error> {
    match value.kind() {
        ValueKind::None => nothing::require_value(value),
        // A stand-in for `()` gets here only by a branch that `()` did not take, as after `name != none`.
        ValueKind::Plain if nothing::is_nothing(value) => Ok(()),
        // A model should read JSON, and not Python's spelling of it.
        ValueKind::Bool | ValueKind::Seq | ValueKind::Map => {
            let json = serde_json::to_string(value).unwrap_or_else(|_| value.to_string());
            Ok(out.write_str(&json)?)
        }
        _ => minijinja::escape_formatter(out, state, value),
    }
}

fn render(template: &minijinja::Template, values: &Value) -> Result<String> {
    let rendered = template.render(Serde(values));
    let text = rendered.map_err(|error| explain(&error, values))?;
    match nothing::joined_into(&text, template, values) {
        Some(span) => {
            let file = Some(span.name()).filter(|name| !name.ends_with(INLINE));
            let file = file.unwrap_or("its text");
            let place = format!("in line {} of {file}", span.line());
            Err(would_write_nothing(&place))
        }
        None => Ok(text),
    }
}

fn would_write_nothing(place: &str) -> Error {
    let message = format!("the template would write `()` {place}");
    Error::new(Kind::Template, message)
        .with_hint("a field may be missing or misspelt; if it may be empty, add `| default(\"\")`")
}

fn join(name: &str, parent: &str) -> String {
    files::beside(Path::new(parent), name).display().to_string()
}

fn names(environment: &Environment, template: &minijinja::Template) -> Vec<String> {
    let mut names: Vec<_> = template.undeclared_variables(false).into_iter().collect();
    names.retain(|name| environment.globals().all(|(global, _)| global != name));
    names.sort();
    names
}

/// Whether the template tests `name`, or gives it a default.
fn is_optional(name: &str, source: &str) -> bool {
    let guards = [
        "isdefined",
        "isnotdefined",
        "isundefined",
        "|default",
        "|d(",
    ];
    let source: String = source.split_whitespace().collect();
    let guarded = |guard| source.contains(&format!("{name}{guard}"));
    guards.into_iter().any(guarded)
}

/// The files that a template names with a literal.
fn included(template: &minijinja::Template) -> Vec<String> {
    let literal = |tag: &str| {
        let (keyword, rest) = tag.trim_start_matches(['-', '+', ' ']).split_once(' ')?;
        let (name, _) = (rest.trim_start().strip_prefix(['"', '\'']))?.split_once(['"', '\''])?;
        let reads_file = ["include", "extends", "import", "from"].contains(&keyword);
        reads_file.then(|| join(name, template.name()))
    };
    let tags = template.source().split("{%").skip(1);
    tags.filter_map(literal).collect()
}

fn explain(mut cause: &minijinja::Error, values: &Value) -> Error {
    while let Some(inner) = std::error::Error::source(cause).and_then(|e| e.downcast_ref()) {
        cause = inner;
    }
    let source = cause.template_source().unwrap_or_default();
    let range = cause.range().unwrap_or_default();
    let culprit = source.get(range.clone()).unwrap_or_default();
    let mut error = match (cause.kind(), cause.detail()) {
        (ErrorKind::UndefinedError, _) => undefined(culprit, values),
        (_, Some(nothing::NO_VALUE)) => would_write_nothing(&format!("at `{culprit}`")),
        (ErrorKind::OutOfFuel, _) => {
            let steps = limits::TEMPLATE_STEPS;
            let message = format!("the template takes more than {steps} steps");
            Error::new(Kind::Limit, message)
        }
        (kind, Some(detail)) => Error::new(Kind::Template, format!("template: {kind}: {detail}")),
        (kind, None) => Error::new(Kind::Template, format!("template: {kind}")),
    };
    if let (Some(file), Some(line)) = (cause.name(), cause.line())
        && !file.ends_with(INLINE)
    {
        let before = source.get(..range.start).unwrap_or_default();
        error.location = Some(Location {
            file: file.to_owned(),
            line,
            column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
            source: (source.lines().nth(line.saturating_sub(1)).unwrap_or("")).to_owned(),
        });
    }
    error
}

fn undefined(culprit: &str, values: &Value) -> Error {
    let given = values.as_object().into_iter().flat_map(|map| map.keys());
    let given: Vec<_> = given.map(String::as_str).collect();
    let hint = match nearest(culprit, given.iter().copied()) {
        Some(name) if !culprit.starts_with(name) => format!("did you mean `{name}`?"),
        _ if given.is_empty() => "it was given no values".to_owned(),
        _ => format!("it was given: {}", given.join(", ")),
    };
    let message = format!("the template uses `{culprit}`, which is not defined");
    Error::new(Kind::Template, message).with_hint(hint)
}
