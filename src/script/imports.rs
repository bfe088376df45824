//! `import`. A module's top level runs once in a run, however often it is imported.

use std::sync::Arc;

use rhai::{EvalAltResult, GlobalRuntimeState, Module, ModuleResolver, Position, Scope};

use super::errors::{self, Failure};
use super::task::{Task, with_task};
use crate::data::error::{Error, Kind};

pub struct Resolver;

impl ModuleResolver for Resolver {
    fn resolve(
        &self,
        engine: &rhai::Engine,
        _source: Option<&str>,
        name: &str,
        at: Position,
    ) -> Result<Arc<Module>, Box<EvalAltResult>> {
        let global = &mut engine.new_global_runtime_state();
        self.resolve_raw(engine, global, &mut Scope::new(), name, at)
    }

    fn resolve_raw(
        &self,
        _engine: &rhai::Engine,
        global: &mut GlobalRuntimeState,
        _scope: &mut Scope,
        name: &str,
        at: Position,
    ) -> Result<Arc<Module>, Box<EvalAltResult>> {
        with_task(|task| {
            import(task, global, name, at).map_err(|failure| errors::throw(task, failure, at))
        })
    }
}

fn import(
    task: &Task,
    global: &mut GlobalRuntimeState,
    name: &str,
    at: Position,
) -> Result<Arc<Module>, Failure> {
    let unit = task.program.module(name, at)?;
    if let Some(module) = unit.constant_module.get() {
        return Ok(module.clone());
    }
    if let Some((_, module)) = task.modules.borrow().iter().find(|m| m.0 == unit.path) {
        return module.clone().ok_or_else(|| {
            let message = format!("{} is imported by itself", unit.path.display());
            let hint = "move what the modules share into another module";
            Error::new(Kind::Script, message).with_hint(hint).into()
        });
    }

    task.modules.borrow_mut().push((unit.path.clone(), None));
    // Rhai keeps only the constants of level 0, and an import may be deep inside a function.
    let level = std::mem::take(&mut global.scope_level);
    let rhai = task.program.rhai();
    let module = Module::eval_ast_as_new_raw(rhai, &mut Scope::new(), global, unit.runnable(rhai));
    global.scope_level = level;
    let mut modules = task.modules.borrow_mut();
    modules.retain(|(path, _)| *path != unit.path);

    let imported_here = |error| Box::new(EvalAltResult::ErrorInModule(name.into(), error, at));
    let module = Arc::new(module.map_err(imported_here)?);
    if unit.outline.only_declares {
        unit.constant_module.get_or(|| module.clone());
    } else {
        modules.push((unit.path.clone(), Some(module.clone())));
    }
    Ok(module)
}
