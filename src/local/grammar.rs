//! The grammars that keep a structured answer and a tool call well formed.

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{InferenceCapabilities, TokEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Map, Value, json};

use super::bad_request;
use super::vocabulary::Vocabulary;
use crate::data::error::{Context, Kind, Result};

/// What a call starts with, on either side of the tool's name.
pub const BEFORE_NAME: &str = "\n{\"name\": \"";
pub const AFTER_NAME: &str = "\", \"arguments\":";
/// What a call ends with, after its arguments.
pub const AFTER_ARGUMENTS: &str = "}\n";

pub struct Grammars(ParserFactory);

impl Grammars {
    pub fn new(vocabulary: Arc<Vocabulary>) -> Result<Self> {
        let vocabulary: TokEnv = vocabulary;
        let mut factory = ParserFactory::new(&vocabulary, InferenceCapabilities::default(), &[])
            .context(Kind::Model, || {
                "cannot index the local model's tokens".into()
            })?;
        factory.quiet();
        Ok(Self(factory))
    }

    pub fn answer(&self, schema: &Value) -> Result<Matcher> {
        self.compile(format!("start: %json {}", tightened(schema.clone())))
    }

    /// A call, up to its arguments. So only the schema of the tool that is chosen gets compiled.
    pub fn call_head<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<Matcher> {
        let heads = names.map(|name| json!(format!("{BEFORE_NAME}{name}{AFTER_NAME}")).to_string());
        let heads = heads.collect::<Vec<_>>().join(" | ");
        self.compile(format!("start: HEAD\nHEAD: {heads}"))
    }

    /// The rest of a call. A tool whose schema has no grammar can still be sent any object.
    pub fn call_arguments(&self, parameters: &Value) -> Result<Matcher> {
        let compile = |schema| {
            let (schema, end) = (tightened(schema), json!(AFTER_ARGUMENTS));
            self.compile(format!(
                "start: \" \" arguments {end}\narguments: %json {schema}"
            ))
        };
        let mut schema = parameters.as_object().cloned().unwrap_or_default();
        schema.insert("type".into(), "object".into());
        compile(schema.into()).or_else(|_| compile(json!({"type": "object"})))
    }

    fn compile(&self, lark: String) -> Result<Matcher> {
        match self.0.create_parser(TopLevelGrammar::from_lark(lark)) {
            Ok(parser) => Ok(Matcher::new(Ok(parser))),
            Err(cause) => {
                let cause = cause.to_string();
                let cause = cause.lines().next().unwrap_or_default();
                let message = format!("the local model cannot follow this schema: {cause}");
                Err(bad_request(Kind::Model, message))
            }
        }
    }
}

/// Leaves the model no choice of layout and no fields to make up, so that more tokens are forced.
fn tightened(schema: Value) -> Value {
    let mut schema = match schema {
        Value::Object(_) => schema,
        other => json!({"allOf": [other]}),
    };
    each_object(&mut schema, &|object| {
        let Some(Value::Object(properties)) = object.get("properties") else {
            return;
        };
        let is_listed = |name: &Value| name.as_str().is_some_and(|it| properties.contains_key(it));
        let required = object.get("required").and_then(Value::as_array);
        let may_need_others = ["allOf", "anyOf", "oneOf", "$ref", "minProperties"]
            .iter()
            .any(|key| object.contains_key(*key));
        if !properties.is_empty()
            && !may_need_others
            && required.into_iter().flatten().all(is_listed)
        {
            object.entry("additionalProperties").or_insert(false.into());
        }
    });
    schema["x-guidance"] = json!({
        "item_separator": ", ",
        "key_separator": ": ",
        "whitespace_flexible": false,
        "coerce_one_of": true,
        "lenient": true,
    });
    schema
}

/// Visits a schema and those of its fields and items.
fn each_object(schema: &mut Value, visit: &impl Fn(&mut Map<String, Value>)) {
    let Value::Object(object) = schema else {
        return;
    };
    visit(object);
    if let Some(Value::Object(properties)) = object.get_mut("properties") {
        properties
            .values_mut()
            .for_each(|field| each_object(field, visit));
    }
    if let Some(items) = object.get_mut("items") {
        each_object(items, visit);
    }
}
