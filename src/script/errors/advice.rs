//! Says what Rhai's errors mean, and what to write instead.

use rhai::{ASTNode, EvalAltResult, ImmutableString, Position, Stmt};

use crate::data::error::{Error, Kind};
use crate::script::catalog::BODY_VARIABLES;
use crate::script::hints::{FOREIGN_FUNCTIONS, FOREIGN_VARIABLES, did_you_mean, look_up, plain};
use crate::script::program::Program;
use crate::script::task::Task;
use crate::script::unit::Unit;
use crate::script::{edits, habits, in_place, outline};

const CONDITION: &str =
    "a condition must be true or false: compare, as in `x != ()`, or write `bool(x)`";

/// For a name that is not in sight in `unit`. Those in `known` are.
pub fn no_variable<'a>(
    program: &Program,
    unit: &Unit,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Error {
    let globals = program.catalog().globals.iter().copied().chain(["vars"]);
    let globals = globals.map(|name| -> &'a str { name });
    let mut error = Error::new(Kind::Script, format!("there is no variable `{name}`"));
    error.hint = match look_up(FOREIGN_VARIABLES, name) {
        _ if declared_in(unit).iter().any(|known| known == name) => Some(
            "it is declared elsewhere: a variable ends with its block, and functions do not see it"
                .to_owned(),
        ),
        Some(hint) => Some(hint.to_owned()),
        None if BODY_VARIABLES.contains(&name) => Some(format!(
            "only the script's body sees `{name}`: pass it as an argument"
        )),
        None => did_you_mean(name, known.into_iter().chain(globals)),
    };
    error
}

fn declared_in(unit: &Unit) -> Vec<ImmutableString> {
    let mut declared = Vec::new();
    outline::walk(&unit.ast, &mut |node| {
        if let ASTNode::Stmt(Stmt::Var(variable, ..)) = node {
            declared.push(variable.0.name.clone());
        }
    });
    declared
}

pub fn text_beside_number(operator: &str) -> Error {
    Error::new(
        Kind::Script,
        format!("`{operator}` compares a string with a number"),
    )
    .with_hint("make the text a number first, with `parse_int(text)` or `parse_float(text)`")
}

/// For a call that nothing answers. `arguments` describes what it was given.
pub fn no_function(program: &Program, global: Option<&str>, name: &str, arguments: &str) -> Error {
    let catalog = program.catalog();
    let name = catalog.written_name(name);
    let name = name.strip_suffix(in_place::SUFFIX).unwrap_or(name);
    let shown = global.map_or_else(|| name.to_owned(), |global| format!("{global}.{name}"));
    let name_of = |function: rhai::FuncInfo| Some(function.metadata.name.to_string());
    let registered = program.rhai().collect_fn_metadata(None, name_of, true);
    // A sandbox has only some of ours.
    let methods = catalog.value_methods().filter(|_| global.is_none());
    let ours = catalog
        .signatures(global)
        .chain(methods)
        .filter(|form| registered.iter().any(|n| n == form.name));
    let ours = ours.map(|form| (form.name.to_owned(), form.text.to_owned()));
    let mut forms: Vec<_> = ours.collect();
    let mut names = Vec::new();
    if global.is_none() {
        for unit in program.units() {
            let written = unit.ast.iter_functions();
            forms.extend(written.map(|form| (form.name.to_owned(), form.to_string())));
        }
        names = registered;
    }
    names.extend(forms.iter().map(|(name, _)| name.clone()));
    let is_hidden = |name: &str| name.contains("__") || name.ends_with(in_place::SUFFIX);
    names.retain(|name| rhai::is_valid_identifier(name) && !is_hidden(name));
    // Without its global, the method of one is no function.
    let is_method = |name| {
        catalog
            .globals
            .iter()
            .any(|global| catalog.has_method(global, name))
    };
    if global.is_none() && look_up(FOREIGN_FUNCTIONS, name).is_some() && is_method(name) {
        names.retain(|known| known != name || forms.iter().any(|(own, _)| own == name));
    }
    names.sort();
    forms.retain(|(known, _)| known == name);
    forms.sort();

    if names.iter().any(|known| known == name) {
        let mut error = Error::new(Kind::Script, format!("`{shown}` does not take {arguments}"));
        let forms: Vec<_> = forms.into_iter().map(|(_, text)| text).collect();
        if name == "join" && arguments.starts_with("(string") {
            return error.with_hint("write `items.join(separator)`");
        } else if name == "append" {
            return error.with_hint("`push(item)` adds one item, and `append(items)` an array");
        }
        error.hint = (!forms.is_empty()).then(|| format!("it is {}", forms.join(", or ")));
        return error;
    }
    let mut error = Error::new(Kind::Script, format!("there is no function `{shown}`"));
    names.dedup();
    error.hint = look_up(FOREIGN_FUNCTIONS, name)
        .map(str::to_owned)
        .or_else(|| habits::instead_of(name).filter(|_| global.is_none()))
        .map(|instead| format!("use {instead}"))
        .or_else(|| did_you_mean(name, names.iter().map(String::as_str)))
        .or_else(|| global.map(|global| format!("`{global}` has {}", names.join(", "))));
    error
}

pub fn explain(task: &Task, cause: &EvalAltResult, at: Position) -> Error {
    const NO_VALUE: &str = "`()` is no value: a field may be missing or misspelt";
    let message = match cause {
        EvalAltResult::ErrorVariableNotFound(name, _) => return unknown_variable(task, name, at),
        EvalAltResult::ErrorFunctionNotFound(signature, _) => {
            let signature = signature.replace("&str | ImmutableString | String", "string");
            let (name, types) = signature.split_once(" (").unwrap_or((&signature, ")"));
            let types = plain(types.strip_suffix(')').unwrap_or(types));
            let mut error = unknown_function(&task.program, name, &types);
            if types.contains("()") && error.hint.is_none() {
                error.hint = Some(NO_VALUE.to_owned());
            }
            return error;
        }
        EvalAltResult::ErrorDataRace(..) => {
            let message = "a closure uses the variable whose method is calling it";
            return Error::new(Kind::Script, message)
                .with_hint("give the closure a copy, made with `let copy = …;`");
        }
        EvalAltResult::ErrorMismatchDataType(wanted, given, _) => {
            plain(&format!("expected {wanted}, not {given}"))
        }
        EvalAltResult::ErrorDotExpr(text, _) if text.starts_with("Unknown property") => {
            let quoted: Vec<_> = text.split('\'').skip(1).step_by(2).collect();
            let (field, owner) = (quoted.first().unwrap_or(&""), quoted.last().unwrap_or(&""));
            format!("{} has no field `{field}`", plain(owner))
        }
        cause => plain(cause.to_string().split(" (line ").next().unwrap_or("")),
    };
    let hint = match cause {
        EvalAltResult::ErrorMismatchDataType(wanted, ..) if wanted == "bool" => Some(CONDITION),
        EvalAltResult::ErrorFor(_) => Some("for a map, write `for key in map.keys()`"),
        _ if message.contains("()") => Some(NO_VALUE),
        _ if message.ends_with("`length`") => Some("use `len()`"),
        _ if message.starts_with("string has no field") => {
            Some("if it holds JSON, read it with `parse_json(text)` first")
        }
        _ => None,
    };
    let mut error = Error::new(Kind::Script, message);
    error.hint = hint.map(str::to_owned);
    error
}

fn unknown_function(program: &Program, name: &str, types: &str) -> Error {
    if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        let types = types.replace(", ", " and ");
        let mut error = Error::new(Kind::Script, format!("`{name}` does not work on {types}"));
        error.hint = (name == "!").then(|| CONDITION.to_owned());
        return error;
    }
    if name.starts_with("anon$") {
        return Error::new(Kind::Script, format!("the closure does not take ({types}), or cannot be called from here"))
.with_hint("a closure that a module gives out works only inside that module; export a function instead");
    }
    let (first, rest) = types.split_once(", ").unwrap_or((types, ""));
    if name == edits::SLICE {
        return Error::new(Kind::Script, format!("{first} has no slices"));
    }
    match program.catalog().global(first) {
        Some(global) => no_function(program, Some(global), name, &format!("({rest})")),
        None => no_function(program, None, name, &format!("({types})")),
    }
}

fn unknown_variable(task: &Task, name: &str, at: Position) -> Error {
    let is_withheld = task.program.catalog().global(name).is_some()
        || name == "vars"
        || BODY_VARIABLES.contains(&name);
    if task.sandbox.is_some() && is_withheld {
        return Error::new(Kind::Script, format!("sandboxed code has no `{name}`"))
            .with_hint("it can only compute, and call tools with `mcp.call(name, arguments)`");
    }
    let unit = task.program.unit_at(at);
    let declared = declared_in(unit);
    let known = declared.iter().map(|known| known.as_str());
    no_variable(&task.program, unit, name, known.chain(BODY_VARIABLES))
}
