//! `const INPUT_SCHEMA` and its like, which are read without running the script.

use std::sync::OnceLock;

use rhai::{ASTFlags, ASTNode, Expr, Stmt};
use serde_json::Value;

use super::unit::Unit;
use super::{Script, chain, outline, values};
use crate::data::error::{Error, Kind, Location, Result};
use crate::schema::{Validator, describe, numbers};

/// Constants that are built from constants could otherwise double with each line.
const MAX_VALUES: usize = 100_000;

pub struct Schema {
    /// The constant's.
    name: &'static str,
    pub schema: Value,
    location: Option<Location>,
    validator: OnceLock<Result<Validator>>,
}

/// What a script says about itself. Keys stay in the order in which they were written.
pub struct Declared {
    pub input_schema: Option<Schema>,
    pub output_schema: Option<Schema>,
    pub annotations: Option<Value>,
    pub trigger: Option<DeclaredTrigger>,
}

/// `const TRIGGER`, if that is written as a map, and its place. It is null unless it is all literals.
pub type DeclaredTrigger = (Value, Option<Location>);

impl Script {
    pub fn trigger(&self) -> Option<&DeclaredTrigger> {
        self.program.declared.trigger.as_ref()
    }

    pub fn names_state(&self) -> bool {
        let mut found = false;
        outline::walk(&self.program.main.ast, &mut |node| {
            found |= matches!(node, ASTNode::Expr(expr) if chain::variable(expr) == Some("state"));
        });
        found
    }
}

impl Declared {
    pub fn of(unit: &Unit, problems: &mut Vec<Error>) -> Self {
        let mut read = |name| {
            let (earlier, expr) = constant(unit.ast.statements(), name)?;
            let location = unit.locate(expr.start_position());
            if let Some(map @ Value::Object(_)) = evaluate(expr, earlier, &mut { MAX_VALUES }) {
                return Some((map, location));
            }
            let mut error = Error::new(Kind::Syntax, format!("{name} must be a literal map"));
            error.location = location;
            let hint = "it is read without running the script: use only literals and constants";
            problems.push(error.with_hint(hint));
            None
        };
        let [input_schema, output_schema] = ["INPUT_SCHEMA", "OUTPUT_SCHEMA"].map(|name| {
            read(name).map(|(schema, location)| Schema {
                name,
                schema,
                location,
                validator: OnceLock::new(),
            })
        });
        let trigger = constant(unit.ast.statements(), "TRIGGER");
        let trigger = trigger.filter(|(_, expr)| matches!(expr, Expr::Map(..)));
        Self {
            trigger: trigger.map(|(earlier, expr)| {
                let value = evaluate(expr, earlier, &mut { MAX_VALUES });
                (
                    value.unwrap_or_default(),
                    unit.locate(expr.start_position()),
                )
            }),
            input_schema,
            output_schema,
            annotations: read("ANNOTATIONS").map(|(hints, _)| hints),
        }
    }

    /// Compiling a schema takes a while, so loading does not look for these.
    pub fn faults_of_schemas(&self) -> impl Iterator<Item = Error> {
        let schemas = self.input_schema.iter().chain(&self.output_schema);
        schemas.filter_map(|schema| schema.validator().err())
    }

    pub fn input_fields(&self) -> impl Iterator<Item = &str> {
        let declared = self.input_schema.iter();
        let properties = declared.filter_map(|input| input.schema["properties"].as_object());
        properties.flat_map(|fields| fields.keys().map(String::as_str))
    }
}

impl Schema {
    fn validator(&self) -> Result<&Validator> {
        let compiled = self.validator.get_or_init(|| {
            Validator::new(&self.schema, jsonschema::options()).map_err(|fault| {
                let message = format!("{} is not a JSON Schema: {}", self.name, describe(&fault));
                let mut error = Error::new(Kind::Syntax, message);
                error.location = self.location.clone();
                error
            })
        });
        compiled.as_ref().map_err(Error::clone)
    }

    /// For an input, which may have been unwrapped from a map whose only field is `input`.
    pub fn type_numbers(&self, input: &mut Value) {
        let is_whole = || self.validator().is_ok_and(|it| it.is_valid(input));
        let unwrapped = self.schema["properties"]
            .get("input")
            .filter(|_| !is_whole());
        numbers::give_declared_types(input, unwrapped.unwrap_or(&self.schema), &self.schema);
    }

    /// `what` is how a failure of that kind speaks of the value.
    pub fn validate(&self, value: &Value, what: &str, kind: Kind) -> Result<()> {
        let faults = self.validator()?.faults(value, describe);
        if faults.is_empty() {
            return Ok(());
        }
        let message = format!("{what} does not fit {}: {}", self.name, faults.join("; "));
        Err(Error::new(kind, message))
    }
}

/// The last constant of that name, and the statements before it.
fn constant<'a>(statements: &'a [Stmt], name: &str) -> Option<(&'a [Stmt], &'a Expr)> {
    let mut latest_first = statements.iter().enumerate().rev();
    latest_first.find_map(|(index, statement)| match statement {
        Stmt::Var(var, flags, _) if flags.contains(ASTFlags::CONSTANT) && var.0.name == name => {
            Some((&statements[..index], &var.1))
        }
        _ => None,
    })
}

/// The value of an expression that is made of literals alone.
pub fn literal(expr: &Expr) -> Option<Value> {
    evaluate(expr, &[], &mut { MAX_VALUES })
}

fn evaluate(expr: &Expr, earlier: &[Stmt], budget: &mut usize) -> Option<Value> {
    *budget = budget.checked_sub(1)?;
    let mut part = |expr| evaluate(expr, earlier, budget);
    match expr {
        Expr::Map(map, _) => {
            let fields = map.0.iter();
            let fields = fields.map(|(key, value)| Some((key.name.to_string(), part(value)?)));
            fields.collect::<Option<_>>().map(Value::Object)
        }
        Expr::Array(items, _) => items.iter().map(part).collect(),
        Expr::FnCall(call, _) if call.name == "+" => {
            let pieces = call.args.iter();
            let text: Option<String> = pieces
                .map(|p| Some(part(p)?.as_str()?.to_owned()))
                .collect();
            text.map(Value::String)
        }
        Expr::Variable(..) => {
            let (earlier, expr) = constant(earlier, chain::variable(expr)?)?;
            evaluate(expr, earlier, budget)
        }
        _ => values::to_json(&expr.get_literal_value(None)?).ok(),
    }
}
