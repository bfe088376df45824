//! Fields, indexes and methods: `reply.tool_calls[0].name.trim()`.

use rhai::{Expr, FnCallExpr, Position};

use super::Checker;
use super::types::Type;
use crate::script::api::{self, CATALOG};
use crate::script::chain::{self, Step};
use crate::script::in_place::{self, GIVE_NOTHING};
use crate::script::{edits, hints};

/// They may change what they are called on, and are often called for something else.
const MAY_CHANGE: &[&str] = &[
    "call", "drain", "for_each", "pop", "remove", "retain", "shift",
];
/// Their closure's first parameter is an item.
#[rustfmt::skip]
const VISIT_ITEMS: &[&str] = &[
    "all", "drain", "filter", "find", "find_map", "index_of", "map", "retain", "some", "sort",
];
/// The properties that strings and arrays have.
#[rustfmt::skip]
const PROPERTIES: &[&str] = &["bytes", "chars", "is_empty", "kind", "len", "message", "tag"];

pub fn changes_in_place(method: &str) -> bool {
    GIVE_NOTHING.contains(&method) || method.ends_with(in_place::SUFFIX)
}

impl<'a> Checker<'a, '_> {
    pub fn chain(&mut self, expr: &'a Expr, is_used: bool) -> Type<'a> {
        let Some((root, steps)) = chain::split(expr) else {
            return Type::Any;
        };
        let methods = steps.iter().enumerate();
        let methods = methods.filter_map(|(index, step)| match step {
            Step::Method(call, at) => Some((*call, *at, is_used || index + 1 < steps.len())),
            _ => None,
        });
        let first_method = methods.clone().next().map(|(call, ..)| call);
        let changes_root = first_method.is_some_and(|call| self.is_rhais(call, changes_in_place));
        let findings = self.report.findings.len();
        let mut value = match changes_root {
            true => self.peek(root),
            false => self.value(root),
        };
        // Nothing can be said of the methods of a variable that does not exist.
        if chain::variable(root).is_some() && self.report.findings.len() > findings {
            methods.for_each(|(call, ..)| _ = self.arguments(call, Type::Any));
            return Type::Any;
        }
        self.hidden_global(root, value, &steps[0]);
        for step in &steps {
            value = self.step(value, step);
        }
        for (call, at, is_used) in methods {
            if is_used && self.is_rhais(call, |name| GIVE_NOTHING.contains(&name)) {
                let message = format!("`{}` changes its value in place, and gives `()`", call.name);
                let hint = "call it as a statement of its own, and then use the variable";
                self.flag_silent(at, message, hint.to_owned());
                self.value(root);
                return Type::Any;
            }
        }
        match first_method {
            Some(_) if changes_root => self.change(root, Type::changed),
            Some(call) if call.name == "type_of" || !self.is_rhais(call, |_| true) => {
                self.widen(root, |_| Type::Any);
            }
            Some(call) if MAY_CHANGE.contains(&call.name.as_str()) => {
                self.widen(root, Type::changed);
            }
            _ => {}
        }
        value
    }

    /// Whether `call` is to such a method, and not to the script's own of that name.
    fn is_rhais(&self, call: &FnCallExpr, is_such: impl Fn(&str) -> bool) -> bool {
        let is_own = self.script_function(&call.name, call.args.len()).is_some();
        is_such(&call.name) && !is_own && !self.names.may_hold_function(&call.name)
    }

    /// After `let prompt = "…"`, there is no `prompt.render`.
    fn hidden_global(&mut self, root: &'a Expr, value: Type<'a>, first: &Step) {
        if let (Some(name), Step::Method(call, _)) = (chain::variable(root), first)
            && CATALOG.global(name).is_some()
            && value.basic().is_some_and(|basic| basic != "map")
            && CATALOG.has_method(name, CATALOG.written_name(&call.name))
        {
            let message = format!("`{name}` is the script's own variable here, not the global");
            let hint = "give the variable another name".to_owned();
            self.flag(root.position(), message, hint);
        }
    }

    pub fn step(&mut self, owner: Type<'a>, step: &Step<'a>) -> Type<'a> {
        match *step {
            Step::Field(name, at) => self.field(owner, name, at),
            Step::Method(call, at) => self.method(owner, call, at),
            Step::Index(key) => {
                let index = self.value(key);
                match (chain::string_literal(key), owner) {
                    (Some(name), _) => self.field(owner, name, key.position()),
                    (None, Type::Named(_)) if index.basic() == Some("range") => owner.changed(),
                    (None, _) => owner.item(),
                }
            }
        }
    }

    fn field(&mut self, owner: Type<'a>, name: &str, at: Position) -> Type<'a> {
        let names = self.names;
        let is_assigned = names.assigned.contains(name);
        let known: Vec<&str> = match owner {
            Type::Nothing => return Type::Nothing,
            Type::Global(global) => {
                let name = CATALOG.written_name(name);
                let hint = CATALOG
                    .has_method(global, name)
                    .then(|| format!("call it: `{name}(…)`"));
                self.flag(at, format!("`{global}` has no field `{name}`"), hint);
                return Type::Any;
            }
            // `--set` gives text, whatever it looks like.
            Type::Vars => return Type::Named("string"),
            Type::Named(shape) if api::shape(shape).is_some() && !is_assigned => {
                return self.field_of_shape(shape, name, at);
            }
            Type::Literal(Expr::Map(map, _)) | Type::Changed(Expr::Map(map, _)) => {
                map.0.iter().map(|(key, _)| key.name.as_str()).collect()
            }
            Type::State => names.assigned.iter().map(|name| name.as_str()).collect(),
            Type::Caught => api::field_names("error").collect(),
            Type::Input => self.program.declared.input_fields().collect(),
            _ => return self.property(owner, name, at),
        };
        // Such a map may have more fields than are known, so only a near miss counts.
        if !known.contains(&name)
            && !names.is_field(name)
            && let Some(meant) = known.iter().find(|known| is_typo(name, known))
        {
            let message = format!("nothing sets the field `{name}`, so it is `()`");
            let hint = format!("did you mean `{meant}`? If not, write `.get(\"{name}\")`");
            self.flag_silent(at, message, hint);
        }
        Type::Any
    }

    fn field_of_shape(&mut self, shape: &'static str, name: &str, at: Position) -> Type<'a> {
        let mut fields = api::shape(shape).into_iter().flat_map(|shape| shape.fields);
        if let Some((_, kind)) = fields.find(|(field, _)| *field == name) {
            return Type::named(kind);
        }
        let known: Vec<_> = api::field_names(shape).collect();
        let hint = hints::did_you_mean(name, known.iter().copied())
            .unwrap_or_else(|| format!("it has {}", known.join(", ")));
        self.flag_silent(at, format!("this {shape} has no field `{name}`"), hint);
        Type::Any
    }

    fn property(&mut self, owner: Type<'a>, name: &str, at: Position) -> Type<'a> {
        let Some(basic @ ("string" | "array")) = owner.basic() else {
            return Type::Any;
        };
        if !PROPERTIES.contains(&name) {
            let hint = match basic {
                _ if ["length", "size", "count"].contains(&name) => "use `len()`",
                "string" => "if it holds JSON, read it with `parse_json(text)` first",
                _ => "take one of its items first, as in `items[0]`",
            };
            let message = format!("{} has no field `{name}`", owner.describe());
            self.flag(at, message, hint.to_owned());
        }
        Type::Any
    }

    fn method(&mut self, owner: Type<'a>, call: &'a FnCallExpr, at: Position) -> Type<'a> {
        let name = call.name.as_str();
        let item = match VISIT_ITEMS.contains(&name) {
            true => owner.item(),
            false => Type::Any,
        };
        let arguments = self.arguments(call, item);
        if let Type::Global(global) = owner
            && name != "type_of"
            && self.script_function(name, arguments.len()).is_none()
        {
            return self.host_call(Some(global), call, &arguments, at);
        }
        if let Some(value) = self.script_call(name, &arguments) {
            return value;
        } else if self.names.may_hold_function(name) {
            return Type::Any;
        }
        self.registered_call(call, arguments.len() + 1, at);
        match (name, owner) {
            (_, Type::Nothing) => Type::Nothing,
            ("filter" | "extract" | edits::SLICE, Type::Named(_)) => owner,
            ("find" | "pop" | "shift" | "get", _) => owner.item(),
            ("split", _) if owner.basic() == Some("string") => Type::Named("[string]"),
            _ => super::calls::result_of(name),
        }
    }
}

fn is_typo(name: &str, of: &str) -> bool {
    let slips = match of.len() {
        0..4 => 0,
        4..10 => 1,
        _ => 2,
    };
    strsim::damerau_levenshtein(&name.to_lowercase(), &of.to_lowercase()) <= slips
}
