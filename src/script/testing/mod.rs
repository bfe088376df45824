//! Files of tests. They are run by an engine that also has `test::run`, while the scripts that they
//! test are loaded as every other command loads them.

mod options;
mod run;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rhai::{ASTNode, Dynamic, Expr, Position, Scope};
use serde_json::Value;

use super::engine::Engine;
use super::files::Files;
use super::loaded::Script;
use super::task::Task;
use super::test_file::is_test_file;
use super::{errors, outline};
use crate::data::error::{Error, Kind, Result};
use crate::host::Branch;
use run::Runner;

pub struct TestEngine {
    engine: Engine,
    runner: Arc<Runner>,
}

pub struct TestFailure {
    pub error: Error,
    /// The error of the test's last `test::run`, which is often why it failed.
    pub run_error: Option<Error>,
}

impl TestEngine {
    pub fn new(scripts: &Engine) -> Self {
        let runner = Arc::new(Runner::new(scripts.clone()));
        let shared = Arc::clone(&runner);
        let add_module = move |rhai: &mut rhai::Engine| {
            rhai.register_static_module("test", shared.module().into());
        };
        Self {
            engine: Engine::extended(&[], add_module),
            runner,
        }
    }

    /// The file, and the names of its tests in the order in which they are written.
    pub fn load(&self, path: &Path) -> Result<(Script, Vec<String>)> {
        if !is_test_file(path) {
            let message = format!("{} is not a file of tests", path.display());
            let hint = "the tests of NAME.rhai go in NAME_test.rhai, each as `fn test_…()`";
            return Err(Error::new(Kind::Usage, message).with_hint(hint));
        }
        let file = self.engine.load_from(path, Files::on_disk())?;
        let mut tests = Vec::from_iter(file.tests());
        tests.sort_by_key(|test| test.body.start_position());
        if let Some(test) = tests.iter().find(|test| !test.params.is_empty()) {
            let message = format!("a test takes no parameters, and `{}` does", test.name);
            let hint = "if it is a helper, give it a name that does not start with `test_`";
            let error = Error::new(Kind::Syntax, message).with_hint(hint);
            return Err(file.program.place(error, test.body.start_position()));
        }
        if tests.is_empty() {
            let message = format!("{} has no test", path.display());
            let hint = "write `fn test_…() { … }` in it. If it is a script, give it a name that \
                        does not end in _test.rhai";
            return Err(Error::new(Kind::Syntax, message).with_hint(hint));
        }
        let names = tests.iter().map(|test| test.name.to_string()).collect();
        Ok((file, names))
    }

    /// Runs the file's top level and then that test.
    pub async fn run(
        &self,
        file: &Script,
        name: &str,
        branch: Branch,
        vars: Arc<Value>,
    ) -> Result<(), TestFailure> {
        (self.runner.reads_errors).store(reads_errors(file, name), Ordering::Relaxed);
        let name = name.to_owned();
        let task = Task::new(file.program.clone(), branch, vars);
        let result = async { task.spawn(move |task| call_test(task, &name))?.await }.await;
        let run_error = self.runner.take_last_error();
        result.map_err(|mut error| {
            // A missing stub is a halt only so that no script catches it.
            if error.kind == Kind::Halted {
                error.kind = Kind::Script;
            }
            TestFailure { error, run_error }
        })
    }
}

/// Whether that test, or any code that is not another test, names a field `error`.
fn reads_errors(file: &Script, test: &str) -> bool {
    let others = Vec::from_iter(file.tests().filter(|other| other.name != test));
    let is_in_another = |at: Position| {
        let mut bodies = others.iter().map(|other| &other.body);
        bodies.any(|body| (body.start_position()..=body.end_position()).contains(&at))
    };
    let mut is_read = false;
    let mut note = |node: ASTNode| {
        let (name, at) = match node {
            ASTNode::Expr(Expr::Property(property, at)) => (&property.2, at),
            ASTNode::Expr(Expr::StringConstant(text, at)) => (text, at),
            _ => return,
        };
        is_read |= name == "error" && !is_in_another(*at);
    };
    for unit in file.program.units() {
        outline::walk(&unit.ast, &mut note);
    }
    is_read
}

fn call_test(task: &Task, name: &str) -> Result<()> {
    let rhai = task.program.rhai();
    let file = task.program.main.runnable(rhai);
    let value = match rhai.call_fn::<Dynamic>(&mut Scope::new(), file, name, ()) {
        Ok(value) => value,
        Err(error) => return Err(errors::uncaught(task, &error)),
    };
    // As where a test ends with a bare `run.value == 7`.
    if value.as_bool() == Ok(false) {
        let error = Error::new(Kind::Script, format!("`{name}` gave false"));
        return Err(error.with_hint("`assert` and `assert_eq` say where and why a test fails"));
    }
    task.fatal().cloned().map_or(Ok(()), Err)
}
