//! Rhai, set up once for all the runs of a command.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rhai::packages::{Package, StandardPackage};
use rhai::{Dynamic, EvalAltResult, EvalContext, Module, OptimizationLevel, Position};

use super::check::{self, Report};
use super::files::Files;
use super::program::Program;
use super::{Script, api, borrowing, errors, fiber, imports, limits, syntax};
use crate::data::error::Result;
use crate::host::Function;

#[derive(Clone)]
pub struct Engine(Arc<Engines>);

struct Engines {
    standard: Arc<Module>,
    embedded: Vec<String>,
    for_scripts: Arc<rhai::Engine>,
    for_sandboxes: OnceLock<Arc<rhai::Engine>>,
}

impl Engine {
    pub fn new(functions: &[Function]) -> Self {
        let standard = StandardPackage::new().as_shared_module();
        let mut rhai = bare_engine(&standard);
        rhai.set_module_resolver(imports::Resolver);
        api::register(&mut rhai, api::TOPICS, functions);
        api::register_embedded(&mut rhai, functions);
        Self(Arc::new(Engines {
            standard,
            embedded: functions.iter().map(|it| it.name.clone()).collect(),
            for_scripts: Arc::new(rhai),
            for_sandboxes: OnceLock::new(),
        }))
    }

    pub fn load(&self, path: &Path) -> Result<Script> {
        self.load_from(path, Files::on_disk())
    }

    /// A script from files in memory, by relative path. It never reads the disk.
    pub fn load_bundled(&self, main: &str, files: Vec<(String, String)>) -> Result<Script> {
        self.load_from(Path::new(main), Files::in_memory(files))
    }

    pub(super) fn load_from(&self, path: &Path, files: Arc<Files>) -> Result<Script> {
        let (program, problems) = Program::load(self, self.for_scripts(), path, files)?;
        if let Some(problem) = problems.into_iter().next() {
            return Err(problem);
        }
        let mut report = check::check(&program);
        report.sort();
        Ok(Script {
            warnings: report.findings.into(),
            program: Arc::new(program),
        })
    }

    /// All that is wrong with a script, whether or not it loads.
    pub fn check(&self, path: &Path) -> Report {
        let (program, problems) =
            match Program::load(self, self.for_scripts(), path, Files::on_disk()) {
                Ok(loaded) => loaded,
                Err(problem) => {
                    return Report {
                        findings: vec![problem],
                        ..Report::default()
                    };
                }
            };
        let mut report = check::check(&program);
        report.findings.extend(problems);
        report.findings.extend(program.declared.faults_of_schemas());
        report
    }

    pub(super) fn is_embedded(&self, name: &str) -> bool {
        self.0.embedded.iter().any(|own| own == name)
    }

    pub(super) fn for_scripts(&self) -> Arc<rhai::Engine> {
        self.0.for_scripts.clone()
    }

    /// What sandboxed code may not do is not registered at all.
    pub(super) fn for_sandboxes(&self) -> Arc<rhai::Engine> {
        let build = || {
            let mut rhai = bare_engine(&self.0.standard);
            rhai.disable_symbol("import");
            api::register(&mut rhai, api::SANDBOX_TOPICS, &[]);
            api::Sandbox::withhold_the_clock(&mut rhai);
            Arc::new(rhai)
        };
        self.0.for_sandboxes.get_or_init(build).clone()
    }
}

/// It has no string interner, which would hash every string that a script assigns.
#[expect(deprecated, reason = "Rhai marks its volatile hooks so")]
fn bare_engine(standard: &Arc<Module>) -> rhai::Engine {
    let mut rhai = rhai::Engine::new_raw();
    rhai.register_global_module(standard.clone())
        // The checks read the tree as it was written.
        .set_optimization_level(OptimizationLevel::None)
        .set_max_call_levels(limits::CALL_DEPTH)
        .set_max_expr_depths(limits::EXPRESSION_DEPTH, limits::EXPRESSION_DEPTH)
        .disable_symbol("eval")
        .on_parse_token(|token, position, _| syntax::map_token(token, position))
        .on_var(resolve)
        .on_progress(|_| (!fiber::with_task(|task| task.may_go_on())).then_some(Dynamic::UNIT))
        .on_print(|text| fiber::with_task(|task| task.print(text)))
        .on_debug(|text, _, _| fiber::with_task(|task| task.print(text)));
    rhai
}

fn resolve(
    name: &str,
    index: usize,
    context: EvalContext,
) -> Result<Option<Dynamic>, Box<EvalAltResult>> {
    let Some(owner) = borrowing::owner(name) else {
        return Ok(resolve_variable(name, index, context));
    };
    if let Some(value) = context.scope().get(owner) {
        let borrowed = fiber::with_task(|task| borrowing::borrow(name, value, &task.program));
        return Ok(Some(borrowed));
    }
    let unknown = || EvalAltResult::ErrorVariableNotFound(owner.into(), Position::NONE).into();
    resolve_variable(owner, 0, context)
        .map(Some)
        .ok_or_else(unknown)
}

/// Makes the globals and top-level constants visible everywhere. `None` leaves a name to Rhai.
fn resolve_variable(name: &str, index: usize, mut context: EvalContext) -> Option<Dynamic> {
    fiber::with_task(|task| {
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
            _ if api::YIELDING_GLOBALS.contains(&name) && task.program.has_function(name) => {
                rhai::FnPtr::new(name).ok().map(Dynamic::from)
            }
            (None, _) => api::global(api::TOPICS, name),
            (Some(_), _) => api::global(api::SANDBOX_TOPICS, name),
        })
    })
}
