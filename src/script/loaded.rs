//! A script that has loaded, and one run of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhai::{Dynamic, Scope, ScriptFuncDef};
use serde_json::Value;

use super::program::Program;
use super::task::Task;
use super::test_file::is_test_file;
use super::{evaluation, values};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Attachment;
use crate::host::Branch;

/// A script with its modules and templates, each frozen as it was first read. Cheap to clone.
#[derive(Clone)]
pub struct Script {
    pub(super) program: Arc<Program>,
    pub(super) warnings: Arc<[Error]>,
}

pub struct Inputs {
    pub input: Value,
    pub attachments: Vec<Attachment>,
    /// A map, or null for an empty one.
    pub state: Value,
    pub vars: Arc<Value>,
    /// Without it, the state that the script leaves is not converted.
    pub keep_state: bool,
}

pub struct Finished {
    pub value: Value,
    pub state: Value,
}

impl Script {
    /// As it was given to `load`.
    pub fn path(&self) -> &Path {
        &self.program.main.path
    }

    pub fn description(&self) -> &str {
        &self.program.description
    }

    pub fn input_schema(&self) -> Option<&Value> {
        Some(&self.program.declared.input_schema.as_ref()?.schema)
    }

    /// `const OUTPUT_SCHEMA`.
    pub fn output_schema(&self) -> Option<&Value> {
        Some(&self.program.declared.output_schema.as_ref()?.schema)
    }

    /// `const ANNOTATIONS`: the hints that it has as a tool.
    pub fn annotations(&self) -> Option<&Value> {
        self.program.declared.annotations.as_ref()
    }

    /// Checks an input against `INPUT_SCHEMA`, before unwrapping. Fails with `Kind::Input`.
    pub fn validate(&self, input: &Value) -> Result<()> {
        match &self.program.declared.input_schema {
            Some(schema) => schema.validate(input, "the input", Kind::Input),
            None => Ok(()),
        }
    }

    /// The input as the script sees it, if it fits `INPUT_SCHEMA`. Typed text may stand for a map or an
    /// array as its JSON, or for a map as its only field `input`.
    fn checked_input(&self, input: Value) -> Result<Value> {
        let mut input = match (self.validate(&input), input) {
            (Ok(()), input) => input,
            (Err(misfit), Value::String(text)) => match serde_json::from_str(&text) {
                Ok(parsed @ Value::Object(_)) => self.validate(&parsed).map(|()| parsed)?,
                Ok(parsed @ Value::Array(_)) if self.validate(&parsed).is_ok() => parsed,
                _ => {
                    let wrapped = serde_json::json!({ "input": text });
                    let hint = "give the input as JSON that fits the script's INPUT_SCHEMA";
                    self.validate(&wrapped)
                        .map_err(|_| misfit.with_hint(hint))?;
                    wrapped
                }
            },
            (Err(misfit), _) => return Err(misfit),
        };
        let only_field = input.as_object_mut().filter(|fields| fields.len() == 1);
        Ok(only_field
            .and_then(|fields| fields.remove("input"))
            .unwrap_or(input))
    }

    /// Checks a run's value against `OUTPUT_SCHEMA`.
    pub fn validate_output(&self, value: &Value) -> Result<()> {
        match &self.program.declared.output_schema {
            Some(schema) => schema.validate(value, "the script's value", Kind::Script),
            None => Ok(()),
        }
    }

    /// Its functions whose names start with `test_`.
    pub(super) fn tests(&self) -> impl Iterator<Item = &ScriptFuncDef> {
        let functions = self.program.main.functions.iter();
        let definitions = functions.map(|function| &*function.definition);
        definitions.filter(|function| function.name.starts_with("test_"))
    }

    /// Refuses a file of tests, which as a script would do nothing and succeed.
    pub(super) fn unless_tests(self) -> Result<Self> {
        if !is_test_file(self.path()) || self.tests().next().is_none() {
            return Ok(self);
        }
        let path = self.path().display();
        let message = format!("{path} holds tests, and is not a script");
        Err(Error::new(Kind::Usage, message).with_hint(format!("`mcp-run test {path}` runs them")))
    }

    pub fn names_input(&self) -> bool {
        self.program.main.outline.names_input
    }

    /// The models that it and its modules name by a literal.
    pub fn named_models(&self) -> Vec<String> {
        self.program
            .units()
            .iter()
            .flat_map(|unit| unit.outline.models.clone())
            .collect()
    }

    /// Whether it or one of its modules calls `llm.decide`.
    pub fn decides(&self) -> bool {
        let units = self.program.units();
        units.iter().any(|unit| unit.outline.decides)
    }

    /// Whether it or one of its modules calls `llm.chat` or `llm.decide`.
    pub fn asks_a_model(&self) -> bool {
        self.decides() || self.program.units().iter().any(|unit| unit.outline.chats)
    }

    pub fn names_attachments(&self) -> bool {
        self.program.main.outline.names_attachments
    }

    /// Fails if `INPUT_SCHEMA` or `OUTPUT_SCHEMA` is not a JSON Schema.
    pub fn check_schemas(&self) -> Result<()> {
        let mut faults = self.program.declared.faults_of_schemas();
        faults.next().map_or(Ok(()), Err)
    }

    /// What the cheap checks found.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// Every file read so far, with `Digest::of` its bytes: those named by a literal, from loading on.
    pub fn files(&self) -> Vec<(PathBuf, Digest)> {
        self.program.files.digests()
    }

    /// Every path on the disk that it has asked for, whether or not a file is there.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.program.files.paths()
    }

    /// Checks the input, and runs the script. The future is not `Send`, and dropping it stops the script.
    pub fn run(
        &self,
        branch: Branch,
        inputs: Inputs,
    ) -> impl Future<Output = Result<Finished>> + use<> {
        let task = Task::new(self.program.clone(), branch, inputs.vars.clone());
        let fiber = self.checked_input(inputs.input).and_then(|input| {
            let inputs = Inputs { input, ..inputs };
            task.spawn(move |task| run_body(task, inputs))
        });
        async { fiber?.await }
    }
}

fn run_body(task: &Task, mut inputs: Inputs) -> Result<Finished> {
    if let Some(schema) = &task.program.declared.input_schema {
        schema.type_numbers(&mut inputs.input);
    }
    if let Some(reason) = inputs.input["no_text"].as_str() {
        task.note_missing_text(reason);
    }
    let state = match &inputs.state {
        Value::Null => Dynamic::from_map(rhai::Map::new()),
        state => values::from_json(state),
    };
    let attachments = values::messages::from_attachments(&inputs.attachments);
    let mut scope = Scope::new();
    scope.push_dynamic("state", state);
    scope.push_dynamic("input", values::from_json(&inputs.input));
    scope.push_dynamic("attachments", attachments);
    let keep_state = inputs.keep_state;
    drop(inputs);

    let value = evaluation::evaluate(task, &mut scope);
    let mut variables = scope.into_iter().map(|(_, value, _)| value);
    // A script's own `let state` is another variable.
    let state = variables.next().filter(|_| keep_state);
    variables.for_each(|value| task.discard(value));
    let value = values::to_json(&value?).map_err(|error| about("the script's value", error))?;
    let state = match state {
        Some(state) => values::to_json(&state).map_err(|error| about("`state`", error))?,
        None => Value::Null,
    };
    if !state.is_object() && !state.is_null() {
        return Err(Error::new(Kind::Script, "`state` must stay a map")
            .with_hint("keep things in its fields, such as `state.messages = messages`"));
    }
    Ok(Finished { value, state })
}

fn about(what: &str, mut error: Error) -> Error {
    error.message = format!("{what}: {}", error.message);
    error
}
