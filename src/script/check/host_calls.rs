//! Calls of `llm.chat` and the rest of ours: their arguments, options, templates and tools.

use rhai::{Expr, FnCallExpr, Position};

use super::Checker;
use super::calls::count;
use super::tools::{Argument, NamedTool};
use super::types::Type;
use crate::data::error::{Error, Kind};
use crate::script::api::{self, CATALOG};
use crate::script::signature::Signature;
use crate::script::{chain, declared, errors};

impl<'a> Checker<'a, '_> {
    pub fn host_call(
        &mut self,
        global: Option<&str>,
        call: &'a FnCallExpr,
        arguments: &[Type<'a>],
        at: Position,
    ) -> Type<'a> {
        let name = CATALOG.written_name(&call.name);
        let mut forms = CATALOG.signatures(global).filter(|form| form.name == name);
        let Some(form) = forms.find(|form| fits(form, arguments)) else {
            let types: Option<Vec<_>> = arguments.iter().map(|given| given.basic()).collect();
            let given = match types.filter(|types| !types.is_empty()) {
                Some(types) => format!("({})", types.join(", ")),
                None => count(arguments.len()),
            };
            self.found(errors::no_function(self.program, global, name, &given), at);
            return Type::Any;
        };
        let given = |parameter: &str| {
            let index = form.parameters.iter().position(|p| p.name == parameter)?;
            Some((*arguments.get(index)?, call.args[index].start_position()))
        };
        let options = given("options").map(|(options, _)| options);
        if options.is_some() {
            self.options(options, api::options_of(global, name), name == "chat");
        }
        self.note_needs(global, name, call, arguments);
        match (global, name) {
            (None, "regex") => {
                if let Some(Err(cause)) = arguments[0].text().map(regex::Regex::new) {
                    self.flag(at, format!("cannot read the pattern: {cause}"), None);
                }
            }
            (None, "sandbox") => {
                self.sandbox_tools(options.and_then(Type::fields).unwrap_or_default());
            }
            (Some("prompt"), _) => self.template(arguments, at),
            (Some("mcp"), _) => {
                self.named_tool(given("server"), given("tool"), given("arguments"));
            }
            _ => {}
        }
        Type::named(form.gives)
    }

    pub fn options(&mut self, options: Option<Type<'a>>, known: &[&str], is_chat: bool) {
        let Some(Type::Literal(Expr::Map(map, _)) | Type::Changed(Expr::Map(map, _))) = options
        else {
            return;
        };
        for (key, value) in &map.0 {
            if !known.contains(&key.name.as_str()) {
                self.found(api::unknown_option(&key.name, known), key.pos);
            } else if let Some(value) = value.get_literal_value(None).filter(|v| !v.is_unit())
                && is_chat
                && let Err(fault) = api::try_chat_option(&key.name, value, self.program)
            {
                self.found(fault, key.pos);
            }
        }
    }

    fn template(&mut self, arguments: &[Type<'a>], at: Position) {
        let fields = arguments.get(1).map_or(Some(&[][..]), |map| map.fields());
        let (Some(template), Some(fields)) = (arguments[0].text(), fields) else {
            return;
        };
        let callers = [&*self.unit.path, &self.program.main.path];
        let needed = self.program.templates.required_names(template, &callers);
        let given = fields.iter().map(|(key, _)| key.name.as_str());
        let unused = given.clone().filter(|key| !needed.iter().any(|n| n == key));
        for name in needed
            .iter()
            .filter(|n| !given.clone().any(|key| key == *n))
        {
            let hint = match crate::data::error::nearest(name, unused.clone()) {
                Some(near) => format!("it is given `{near}`: is one of them misspelt?"),
                None => format!("add it to the values: `#{{ {name}: … }}`"),
            };
            let message = format!("the template uses `{name}`, which it is not given");
            self.found(Error::new(Kind::Template, message).with_hint(hint), at);
        }
    }

    fn named_tool(
        &mut self,
        server: Option<(Type<'a>, Position)>,
        tool: Option<(Type<'a>, Position)>,
        arguments: Option<(Type<'a>, Position)>,
    ) {
        let literal = |(name, at): (Type, _)| Some((name.text()?.to_owned(), self.locate(at)?));
        let (named_server, named_tool) = (server.and_then(literal), tool.and_then(literal));
        if named_server.is_none() && (server.is_some() || named_tool.is_none()) {
            return;
        }
        let fields = arguments.map_or(Some(&[][..]), |(map, _)| map.fields());
        let argument = |(key, value): &(rhai::Ident, Expr)| Argument {
            name: key.name.to_string(),
            value: declared::literal(value),
            location: self.locate(key.pos),
        };
        let arguments = fields.map(|fields| fields.iter().map(argument).collect());
        self.report.tools.push(NamedTool {
            server: named_server,
            tool: named_tool,
            arguments,
        });
    }

    fn sandbox_tools(&mut self, options: &'a [(rhai::Ident, Expr)]) {
        let lists = options.iter().filter_map(|(_, tools)| match tools {
            Expr::Array(tools, _) => Some(tools),
            _ => None,
        });
        for tool in lists
            .flatten()
            .filter(|t| chain::string_literal(t).is_some())
        {
            let any_arguments = Some((Type::Any, Position::NONE));
            self.named_tool(
                None,
                Some((Type::Literal(tool), tool.position())),
                any_arguments,
            );
        }
    }

    fn locate(&self, at: Position) -> Option<crate::data::error::Location> {
        self.program.unit_at(at).locate(at)
    }
}

fn fits(form: &Signature, arguments: &[Type]) -> bool {
    let takes = |types: &[&str], given: &Type| match given.basic() {
        // Arithmetic is not followed closely enough to tell integers from floats.
        Some("int" | "float") => types.iter().any(|t| ["int", "float"].contains(t)),
        Some(basic) => types.contains(&basic),
        None => true,
    };
    let mut pairs = form.parameters.iter().zip(arguments);
    form.arities().contains(&arguments.len())
        && pairs.all(|(wanted, given)| wanted.types == ["any"] || takes(&wanted.types, given))
}
