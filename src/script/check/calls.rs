//! Calls of the script's own functions, its modules' and Rhai's.

use rhai::{FnAccess, FnCallExpr, Namespace, Position, Stmt};

use super::Checker;
use super::chains::changes_in_place;
use super::types::{Slot, Type};
use crate::script::api::CATALOG;
use crate::script::syntax::{self, Function};
use crate::script::unit::Unit;
use crate::script::{errors, hints, test_file};

/// What the commonest of Rhai's functions give.
pub fn result_of<'a>(function: &str) -> Type<'a> {
    Type::named(match function {
        "len" | "index_of" | "parse_int" | "to_int" => "int",
        "parse_float" | "to_float" => "float",
        "to_string" | "to_json" | "trim" | "replace" | "join" | "sub_string" => "string",
        "keys" | "lines" | "find_all" => "[string]",
        "map" | "values" => "array",
        _ => "any",
    })
}

impl<'a> Checker<'a, '_> {
    pub fn call(&mut self, call: &'a FnCallExpr, at: Position) -> Type<'a> {
        let name = call.name.as_str();
        if !rhai::is_valid_identifier(name) {
            return self.operator(call, at);
        }
        let arguments = self.arguments(call, Type::Any);
        if call.is_qualified() {
            self.module_call(call, &arguments, at);
            return Type::Any;
        }
        if let Some(value) = self.script_call(name, &arguments) {
            return value;
        }
        match (name, call.args.first()) {
            // A script that asks for a type is ready for several.
            ("type_of", Some(asked)) => self.widen(asked, |_| Type::Any),
            (_, Some(first)) if changes_in_place(name) => self.widen(first, Type::changed),
            _ => {}
        }
        let is_ours = CATALOG
            .signatures(None)
            .any(|signature| signature.name == name);
        if self.registered_call(call, arguments.len(), at) && is_ours {
            return self.host_call(None, call, &arguments, at);
        }
        result_of(name)
    }

    /// `item` is what a closure among them is called with.
    pub fn arguments(&mut self, call: &'a FnCallExpr, item: Type<'a>) -> Vec<Type<'a>> {
        let in_branch = call.name == "parallel";
        let mut types: Vec<Type> = Vec::new();
        for argument in &call.args {
            let items = types.first().filter(|_| in_branch);
            let item = items.map_or(item, |items| items.item());
            types.push(match self.closure(argument, item, in_branch) {
                true => Type::Named("Fn"),
                false => self.value(argument),
            });
        }
        types
    }

    /// Those of this file, and those of the main one, which a module's functions see too.
    pub fn script_functions(&self) -> impl Iterator<Item = &'a Function> + use<'a> {
        let main: &'a [Function] = match self.is_main() {
            true => &[],
            false => &self.program.main.functions,
        };
        self.unit.functions.iter().chain(main)
    }

    pub fn script_function(&self, name: &str, parameters: usize) -> Option<&'a Function> {
        self.script_functions().find(|f| f.is(name, parameters))
    }

    /// `None` if the script has no such function.
    pub fn script_call(&mut self, name: &'a str, arguments: &[Type<'a>]) -> Option<Type<'a>> {
        self.script_function(name, arguments.len())?;
        let id = (name, arguments.len());
        for (index, argument) in arguments.iter().enumerate() {
            self.facts.add(Slot::Parameter(id, index), *argument);
        }
        Some(match self.is_main() {
            true => self.facts.get(Slot::Result(id)),
            false => Type::Any,
        })
    }

    /// False if nothing answers the call. A method's `parameters` count its receiver.
    pub fn registered_call(&mut self, call: &FnCallExpr, parameters: usize, at: Position) -> bool {
        let name = call.name.as_str();
        if self.names.is_registered(&call.name, parameters)
            || syntax::SPECIAL.contains(&name)
            || self.names.called.contains("is_def_fn")
        {
            return true;
        }
        let mut finding = errors::no_function(self.program, None, name, &count(call.args.len()));
        let mut imports = self.names.imports.iter();
        let home = imports.find(|import| {
            let module = self.module(&import.alias);
            module.is_some_and(|module| public(module).any(|f| f.definition.name == name))
        });
        if self.scope.find(name).is_some() {
            finding.hint = Some(format!("a closure is called as `{name}.call(…)`"));
        } else if self.script_function(name, parameters).is_some() {
            finding.message = format!("`{name}` is not a method");
            finding.hint = Some(format!("write `{name}(value, …)`; a method uses `this`"));
        } else if let Some(import) = home {
            finding.message = format!("there is no function `{name}` in this file");
            finding.hint = Some(format!("did you mean `{}::{name}`?", import.alias));
        }
        self.undefined(finding, at);
        false
    }

    /// The module that has that alias, if there is no doubt which it is.
    fn module(&self, alias: &str) -> Option<&'a Unit> {
        let imports = self.names.imports.iter();
        let mut modules = imports
            .filter(|import| import.alias == alias)
            .map(|import| {
                let loaded = self
                    .program
                    .module(import.module.as_ref()?, import.at)
                    .ok()?;
                let mut units = self.units.iter().copied();
                units.find(|unit| unit.path == loaded.path)
            });
        let first = modules.next()??;
        let is_the_same = |other: Option<&Unit>| other.is_some_and(|o| o.path == first.path);
        modules.all(is_the_same).then_some(first)
    }

    fn named_module(&mut self, namespace: &Namespace) -> Option<&'a Unit> {
        let alias = namespace.root();
        let aliases = self.names.imports.iter().map(|i| i.alias.as_str());
        if alias != "global" && !aliases.clone().any(|known| known == alias) {
            let hint = hints::did_you_mean(alias, aliases)
                .unwrap_or_else(|| format!("write `import \"{alias}\" as {alias};` first"));
            let message = format!("no module is imported as `{alias}`");
            self.flag(namespace.position(), message, hint);
        }
        self.module(alias).filter(|_| namespace.path.len() == 1)
    }

    fn module_call(&mut self, call: &FnCallExpr, arguments: &[Type<'a>], at: Position) {
        let is_imported = |alias| self.names.imports.iter().any(|it| it.alias == alias);
        if call.namespace.root() == "test" && !is_imported("test") {
            if call.name != "run" || !(1..=2).contains(&call.args.len()) {
                let message = format!(
                    "there is no `test::{}` with {}",
                    call.name,
                    count(call.args.len())
                );
                self.flag(at, message, "it is test::run(script, options?)".to_owned());
            }
            return self.options(arguments.get(1).copied(), test_file::OPTIONS, false);
        }
        let Some(module) = self.named_module(&call.namespace) else {
            return;
        };
        let (name, given) = (call.name.as_str(), call.args.len());
        if public(module).any(|function| function.is(name, given)) {
            return;
        }
        let shown = format!("{}::{name}", call.namespace.root());
        let namesakes = public(module).filter(|function| function.definition.name == name);
        match namesakes.map(|f| f.definition.to_string()).min() {
            Some(form) => {
                let message = format!("`{shown}` does not take {}", count(given));
                self.flag(at, message, format!("it is {form}"));
            }
            None => {
                let names = public(module).map(|function| function.definition.name.as_str());
                let hint = hints::did_you_mean(name, names);
                self.flag(at, format!("there is no function `{shown}`"), hint);
            }
        }
    }

    pub fn module_variable(&mut self, namespace: &Namespace, name: &str) -> Type<'a> {
        let Some(module) = self.named_module(namespace) else {
            return Type::Any;
        };
        let statements = module.ast.statements().iter();
        let exports = statements.filter_map(|statement| match statement {
            Stmt::Export(export, _) if export.1.name.is_empty() => Some(export.0.name.as_str()),
            Stmt::Export(export, _) => Some(export.1.name.as_str()),
            Stmt::Var(variable, flags, _) if flags.contains(rhai::ASTFlags::EXPORTED) => {
                Some(variable.0.name.as_str())
            }
            _ => None,
        });
        if !exports.clone().any(|export| export == name) {
            let hint = hints::did_you_mean(name, exports)
                .unwrap_or_else(|| format!("write `export const {name} = …;` there"));
            let message = format!("{} does not export `{name}`", module.path.display());
            self.flag(namespace.position(), message, hint);
        }
        Type::Any
    }
}

fn public(module: &Unit) -> impl Iterator<Item = &Function> {
    let functions = module.functions.iter();
    functions.filter(|f| f.definition.access == FnAccess::Public && !f.is_closure())
}

pub fn count(arguments: usize) -> String {
    match arguments {
        1 => "1 argument".to_owned(),
        _ => format!("{arguments} arguments"),
    }
}
