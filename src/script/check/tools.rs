//! The servers and tools that a script names, and their arguments against a tool's schema.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::data::error::{Error, Kind, Location, Result, nearest};
use crate::data::tool::Tool;
use crate::schema::{Validator, describe, signature};

/// A server, a tool, or both, each named by a literal.
pub struct NamedTool {
    pub server: Option<(String, Location)>,
    pub tool: Option<(String, Location)>,
    /// `None` unless they are a map literal.
    pub(super) arguments: Option<Vec<Argument>>,
}

pub(super) struct Argument {
    pub name: String,
    /// `None` if it is computed.
    pub value: Option<Value>,
    pub location: Option<Location>,
}

impl NamedTool {
    pub(super) fn locations(&mut self) -> impl Iterator<Item = &mut Location> {
        let names = self.server.iter_mut().chain(&mut self.tool);
        let arguments = self.arguments.iter_mut().flatten();
        let arguments = arguments.filter_map(|argument| argument.location.as_mut());
        names.map(|(_, at)| at).chain(arguments)
    }

    /// What is wrong with it, given what the servers say of its server, and then of its tool.
    pub fn findings(&self, server: Result<()>, tool: Option<Result<Arc<Tool>>>) -> Vec<Error> {
        let (mut finding, named) = match (server, tool) {
            (Err(unknown), _) => (unknown, &self.server),
            (_, Some(Err(unknown))) => (unknown, &self.tool),
            (_, Some(Ok(tool))) => return self.misfits(&tool),
            (_, None) => return Vec::new(),
        };
        finding.location = named.as_ref().map(|(_, at)| at.clone());
        vec![finding]
    }

    /// What is wrong with the arguments, as far as they are known.
    fn misfits(&self, tool: &Tool) -> Vec<Error> {
        let (Some(arguments), Some((name, place))) = (&self.arguments, &self.tool) else {
            return Vec::new();
        };
        let schema = &tool.input_schema;
        let misfit = |message: String, at: Option<&Location>| {
            let mut finding = Error::new(Kind::Arguments, message);
            finding.location = at.or(Some(place)).cloned();
            finding
        };
        let argument = |name: &str| arguments.iter().find(|argument| argument.name == name);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let left_out = properties.map(|(name, _)| name.as_str());
        let left_out = left_out.filter(|name| argument(name).is_none());

        let mut findings = Vec::new();
        let mut misspelt = Vec::new();
        let is_closed = schema["additionalProperties"] == false;
        let is_closed = is_closed && schema.get("patternProperties").is_none();
        let is_unknown = |given: &&Argument| schema["properties"].get(&given.name).is_none();
        for given in arguments.iter().filter(is_unknown) {
            let meant = nearest(&given.name, left_out.clone());
            if meant.is_some() || is_closed {
                let message = format!("`{name}` has no argument `{}`", given.name);
                let mut finding = misfit(message, given.location.as_ref());
                finding.hint = meant.map(|meant| format!("did you mean `{meant}`?"));
                findings.push(finding);
                misspelt.extend(meant);
            }
        }
        let required = schema["required"].as_array().into_iter().flatten();
        for needed in required.filter_map(Value::as_str) {
            if argument(needed).is_none() && !misspelt.contains(&needed) {
                findings.push(misfit(
                    format!("`{name}` needs the argument `{needed}`"),
                    None,
                ));
            }
        }
        for (field, fault) in faults_of_literals(arguments, schema) {
            let at = argument(&field).and_then(|given| given.location.as_ref());
            findings.push(misfit(
                format!("the arguments do not fit `{name}`: {fault}"),
                at,
            ));
        }
        for finding in &mut findings {
            let takes = || format!("it takes {}", signature(tool));
            finding.hint.get_or_insert_with(takes);
        }
        findings
    }
}

/// Each with the argument that it is in. Rules that span arguments are left to the server.
fn faults_of_literals(arguments: &[Argument], schema: &Value) -> Vec<(String, String)> {
    let literals = arguments.iter();
    let literals = literals.filter_map(|given| Some((given.name.clone(), given.value.clone()?)));
    let literals = Value::Object(literals.collect());
    let mut each_alone = json!({});
    for keyword in ["$schema", "$defs", "definitions", "properties"] {
        if let Some(value) = schema.get(keyword) {
            each_alone[keyword] = value.clone();
        }
    }
    let Ok(validator) = Validator::new(&each_alone, jsonschema::options()) else {
        return Vec::new();
    };
    let of_field = |(field, literal): (&String, &Value)| {
        let faults = validator.faults(&json!({ field: literal }), describe);
        Vec::from_iter(faults.into_iter().map(|fault| (field.clone(), fault)))
    };
    literals
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(of_field)
        .collect()
}
