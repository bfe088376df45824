//! Rhai, set up once for all the runs of a command.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rhai::packages::{Package, StandardPackage};
use rhai::{Dynamic, EvalAltResult, EvalContext, OptimizationLevel, Position};

use super::check::{self, Report, Workspace};
use super::engines::Engines;
use super::files::Files;
use super::loaded::Script;
use super::program::{Language, Program};
use super::task::with_task;
use super::{api, captures, errors, imports, limits, standard, syntax};
use crate::data::error::{Error, Kind, Result};
use crate::host::Function;

/// The file name of sandboxed code.
const SANDBOXED: &str = "code";

/// What sandboxed code may not do is not registered at all.
static FOR_SANDBOXES: LazyLock<Arc<Language>> = LazyLock::new(|| {
    language(|rhai| {
        rhai.disable_symbol("import");
        api::register(rhai, api::SANDBOX_TOPICS);
        api::withhold_the_clock(rhai);
    })
});

static FOR_COMMANDS: LazyLock<Engine> = LazyLock::new(|| Engine::new(&[]));

#[derive(Clone)]
pub struct Engine {
    language: Arc<Language>,
    /// An embedding program's function that has the name of one of ours, which would be called in its place.
    hidden_function: Option<String>,
}

impl Engine {
    pub fn new(functions: &[Function]) -> Self {
        Self::extended(functions, |_| ())
    }

    /// The one that has no functions of an embedding program.
    pub fn plain() -> &'static Self {
        &FOR_COMMANDS
    }

    pub(super) fn extended(
        functions: &[Function],
        extend: impl Fn(&mut rhai::Engine) + Send + Sync + 'static,
    ) -> Self {
        let is_ours = |name: &String| api::CATALOG.signatures(None).any(|ours| ours.name == name);
        let hidden_function = functions.iter().map(|it| it.name.clone()).find(is_ours);
        let functions = functions.to_vec();
        let language = language(move |rhai| {
            extend(rhai);
            rhai.set_module_resolver(imports::Resolver);
            api::register(rhai, api::TOPICS);
            api::register_elapsed(rhai);
            api::register_embedded(rhai, &functions);
        });
        Self {
            language,
            hidden_function,
        }
    }

    pub fn load(&self, path: &Path) -> Result<Script> {
        self.load_from(path, Files::on_disk())?.unless_tests()
    }

    /// A script from files in memory, by relative path. It never reads the disk.
    pub fn load_bundled(&self, main: &str, files: Vec<(String, String)>) -> Result<Script> {
        self.load_from(Path::new(main), Files::in_memory(files))
    }

    pub(super) fn load_from(&self, path: &Path, files: Arc<Files>) -> Result<Script> {
        if let Some(name) = &self.hidden_function {
            let message = format!("scripts already have a function `{name}`");
            let hint = "give your function another name, in the program and in its scripts";
            return Err(Error::new(Kind::Config, message).with_hint(hint));
        }
        let program = check::load(&self.language, path, &files)?;
        let mut report = check::check(&program);
        if let Some(mut mistake) = report.first_silent {
            // It is the script that is wrong, and not a run that failed.
            mistake.kind = Kind::Syntax;
            return Err(mistake);
        }
        report.sort();
        Ok(Script {
            warnings: report.findings.into(),
            program: Arc::new(program),
        })
    }

    /// All that is wrong with a script, whether or not it loads.
    pub fn check(&self, path: &Path) -> Report {
        check::examine(&self.language, path, &Files::on_disk())
    }

    /// For an editor, which has these texts in place of those files.
    pub fn workspace(&self, unsaved: Vec<(PathBuf, String)>) -> Workspace {
        Workspace::new(self.language.clone(), Files::on_disk().with_texts(unsaved))
    }
}

impl Script {
    /// A script that replaces `state.messages` with a summary.
    pub fn compactor(&self) -> Result<Self> {
        let engine = Engine {
            language: self.program.language.clone(),
            hidden_function: None,
        };
        engine.load_bundled(standard::COMPACT, Vec::new())
    }
}

fn language(register: impl Fn(&mut rhai::Engine) + Send + Sync + 'static) -> Arc<Language> {
    let build = move || {
        let mut rhai = bare_engine();
        register(&mut rhai);
        rhai
    };
    Arc::new(Language {
        engines: Engines::new(build),
        catalog: &api::CATALOG,
        load_sandboxed,
    })
}

fn load_sandboxed(code: &str) -> Result<Program> {
    let files = Files::in_memory(vec![(SANDBOXED.to_owned(), code.to_owned())]);
    let loaded = check::load(&FOR_SANDBOXES, Path::new(SANDBOXED), &files);
    let program = loaded.map_err(check::with_further_in_hint)?;
    // Code that fails halfway is written again, and would make its earlier calls again.
    let report = check::check(&program);
    report
        .first_undefined
        .or(report.first_silent)
        .map_or(Ok(program), Err)
}

/// It has no string interner, which would hash every string that a script assigns.
#[expect(deprecated, reason = "Rhai marks its volatile hooks so")]
fn bare_engine() -> rhai::Engine {
    let mut rhai = rhai::Engine::new_raw();
    rhai.register_global_module(StandardPackage::new().as_shared_module())
        // The checks read the tree as it was written.
        .set_optimization_level(OptimizationLevel::None)
        .set_max_call_levels(limits::CALL_DEPTH)
        .set_max_expr_depths(limits::EXPRESSION_DEPTH, limits::EXPRESSION_DEPTH)
        .disable_symbol("eval")
        .on_parse_token(|token, position, _| syntax::map_token(&api::CATALOG, token, position))
        .on_var(resolve)
        .on_progress(|_| (!with_task(|task| task.may_go_on())).then_some(Dynamic::UNIT))
        .on_print(|text| with_task(|task| task.print(text)))
        .on_debug(|text, _, _| with_task(|task| task.print(text)));
    rhai
}

fn resolve(
    name: &str,
    index: usize,
    context: EvalContext,
) -> Result<Option<Dynamic>, Box<EvalAltResult>> {
    let Some(owner) = name.strip_suffix(captures::COPY) else {
        return Ok(resolve_variable(name, index, context));
    };
    if let Some(value) = context.scope().get(owner) {
        return Ok(Some(value.flatten_clone()));
    }
    let unknown = || EvalAltResult::ErrorVariableNotFound(owner.into(), Position::NONE).into();
    resolve_variable(owner, 0, context)
        .map(Some)
        .ok_or_else(unknown)
}

/// Makes the globals and top-level constants visible everywhere. `None` leaves a name to Rhai.
fn resolve_variable(name: &str, index: usize, mut context: EvalContext) -> Option<Dynamic> {
    with_task(|task| {
        task.check_nesting(context.scope(), context.this_ptr());
        if index > 0 || context.scope().contains(name) {
            if task.program.catches_into(name)
                && let Some(caught) = context.scope_mut().get_mut(name)
            {
                errors::standardise(task, caught);
            }
            return None;
        }
        let constants = context.global_runtime_state().constants.as_ref();
        let constant = constants.and_then(|all| rhai::locked_read(all)?.get(name).cloned());
        constant.or_else(|| match (&task.sandbox, name) {
            (None, "vars") => Some(task.vars()),
            (None, _) => api::global(api::TOPICS, name),
            (Some(_), _) => api::global(api::SANDBOX_TOPICS, name),
        })
    })
}
