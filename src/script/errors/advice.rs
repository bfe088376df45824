//! Says what Rhai's errors mean, and what people who know other languages probably meant.

use rhai::{ASTNode, EvalAltResult, ImmutableString, Position, Stmt};

use crate::data::error::{Error, Kind, Location, nearest};
use crate::script::program::{Program, Unit};
use crate::script::task::Task;
use crate::script::{api, outline, syntax};

/// Functions of Python and JavaScript, with what does their job here.
#[rustfmt::skip]
const FOREIGN_FUNCTIONS: &[(&[&str], &str)] = &[
    (&["length", "size", "count"], "`len()`"),
    (&["includes", "has", "has_key"], "`contains(…)`"),
    (&["strip", "lstrip", "rstrip"], "`trim()`"),
    (&["lower", "toLowerCase", "to_lowercase"], "`to_lower()`"),
    (&["upper", "toUpperCase", "to_uppercase"], "`to_upper()`"),
    (&["str", "String", "toString"], "`to_string()`"),
    (&["parseInt"], "`parse_int(text)`"),
    (&["float", "parseFloat", "Number"], "`parse_float(text)`"),
    (&["slice", "substring"], "`items[1..3]` or `sub_string(…)`"),
    (&["items", "entries"], "`for key in map.keys()`"),
    (&["enumerate"], "`for (item, index) in items`"),
    (&["any"], "`some(…)`"),
    (&["extend", "concat"], "`+=`"),
    (&["println", "log", "echo"], "`print(…)`"),
    (&["read_file", "readFile", "readFileSync", "read_text", "read_to_string", "open", "read"], "`fs.read(path)`"),
    (&["write_file", "writeFile", "writeFileSync", "write_text", "write", "save"], "`fs.write(path, text)`"),
    (&["append_file", "appendFile", "appendFileSync"], "`fs.append(path, text)`"),
    (&["glob", "listdir", "list_dir", "list_files", "readdir", "read_dir", "walk", "ls"], "`fs.list(glob)`"),
    (&["exists", "file_exists", "existsSync", "is_file", "isfile"], "`fs.exists(path)`"),
    (&["mkdir", "makedirs", "create_dir"], "`fs.write(path, text)`, which makes the folder"),
    (&["fetch", "http_get", "urlopen", "curl", "download"], "`http.get(url)`"),
    (&["post", "http_post"], "`http.post(url, body)`"),
    (&["put", "patch", "request"], "`http.request(method, url)`"),
    (&["exec", "execSync", "system", "shell", "sh", "run", "spawn", "popen", "run_command"], "`process.run([program, argument])`"),
    (&["getenv", "get_env"], "`env(name)`"),
    (&["to_fixed", "toFixed", "toLocaleString"], "`format_number(x, digits)` or `round(x, digits)`"),
    (&["match", "matches", "search", "test", "findall", "sub", "regex_match"], "`regex(pattern)`, and its `is_match`, `find_all` or `replace`"),
    (&["strftime", "strptime", "parse_date", "Date", "today"], "`date(text)` or `date(now())`, and its `format`"),
    (&["splitlines"], "`lines()`"),
    (&["sorted"], "`sort(|item| key)`"),
    (&["distinct", "uniq"], "`unique()`"),
    (&["groupBy", "groupby"], "`group_by(key)`"),
    (&["startswith", "startsWith"], "`starts_with(…)`"),
    (&["endswith", "endsWith"], "`ends_with(…)`"),
    (&["ceil"], "`ceiling()`"),
    (&["rand", "randint"], "`random()`"),
    (&["uuid4", "randomUUID"], "`uuid()`"),
    (&["loads", "parse", "from_json"], "`parse_json(text)`"),
    (&["dumps", "stringify"], "`to_json(value)`"),
];

const FOREIGN_VARIABLES: &[(&[&str], &str)] = &[
    (&["None", "undefined", "nil"], "write `()` for no value"),
    (&["True", "False"], "write `true` and `false`"),
    (&["console"], "use `print(…)`"),
    (
        &["requests", "axios", "urllib"],
        "use `http.get(url)` and `http.post(url, body)`",
    ),
    (
        &["os", "subprocess", "Path"],
        "use `fs`, `process.run([…])` and `env(name)`",
    ),
    (&["re"], "use `regex(pattern)`"),
    (&["datetime", "Date"], "use `date(text)` or `date(now())`"),
    (&["JSON", "json"], "use `to_json(…)` and `parse_json(…)`"),
    (
        &["Math", "math"],
        "numbers have methods, such as `x.sqrt()`",
    ),
];

/// What may be on a line that does not parse.
const FOREIGN_SYNTAX: &[(&str, &str)] = &[
    ("eval(", "use `sandbox(code)` to run code from a string"),
    ("await ", "leave out `await`: every call waits by itself"),
    ("var ", "declare a variable with `let`"),
    ("function ", "a function is written `fn name(a, b) { … }`"),
    ("def ", "a function is written `fn name(a, b) { … }`"),
    ("elif ", "write `else if`"),
    (") =>", "a closure is written `|x| x + 1`"),
    ("lambda ", "a closure is written `|x| x + 1`"),
    ("for (let ", "a loop is written `for i in 0..n { … }`"),
    ("for (const ", "a loop is written `for item in items { … }`"),
    (" not in ", "write `!in`"),
    (" not ", "write `!`"),
    (" is ", "write `==` or `!=`, and `()` for no value"),
    ("let (", "take one value at a time: `let x = pair[0];`"),
    ("let [", "take one value at a time: `let x = pair[0];`"),
    ("let {", "take one value at a time: `let x = map.x;`"),
    ("= {", "a map is written `#{ key: value }`"),
    (", {", "a map is written `#{ key: value }`"),
    ("({", "a map is written `#{ key: value }`"),
    (": {", "a map is written `#{ key: value }`"),
    ("return {", "a map is written `#{ key: value }`"),
    ("[{", "a map is written `#{ key: value }`"),
    ("++", "write `+= 1`"),
    (" ? ", "write `if condition { a } else { b }`"),
    (" and ", "write `&&`"),
    (" or ", "write `||`"),
    ("'", "a string takes double quotes; 'x' is one character"),
    ("# ", "a comment begins with `//`"),
];

pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let name = nearest(word, known.into_iter().filter(|name| *name != word))?;
    Some(format!("did you mean `{name}`?"))
}

fn look_up(table: &[(&[&str], &'static str)], name: &str) -> Option<&'static str> {
    Some(table.iter().find(|(names, _)| names.contains(&name))?.1)
}

/// One of Rhai's messages, in the style of ours.
pub fn plain(message: &str) -> String {
    let message = message.replace("&str | ImmutableString | String", "string");
    let message = message.replace("i64", "int").replace("f64", "float");
    let mut characters = message.chars();
    let first = characters.next().into_iter().flat_map(char::to_lowercase);
    first.chain(characters).collect()
}

pub fn for_syntax(location: &Location) -> Option<String> {
    // What is in a string says nothing about the code.
    let code: String = location.source.split('"').step_by(2).collect();
    let found = FOREIGN_SYNTAX.iter().find(|(sign, _)| code.contains(sign));
    let at_colon = location.source.chars().nth(location.column - 1) == Some(':');
    let in_brackets = code
        .split('[')
        .skip(1)
        .any(|rest| rest.split(']').next().is_some_and(|it| it.contains(':')));
    let hint = match found {
        Some((_, hint)) => *hint,
        None if at_colon && in_brackets => "a slice is written `items[1..3]`",
        None if at_colon => "a map is written `#{ key: value }`",
        None => return None,
    };
    Some(hint.to_owned())
}

/// For a name that is not in sight in `unit`. Those in `known` are.
pub fn no_variable<'a>(unit: &Unit, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let globals = api::TOPICS.iter().filter(|topic| topic.global.is_some());
    let globals = globals.map(|topic| topic.name).chain(["vars"]);
    let globals = globals.map(|name| -> &'a str { name });
    let mut error = Error::new(Kind::Script, format!("there is no variable `{name}`"));
    error.hint = match look_up(FOREIGN_VARIABLES, name) {
        _ if declared_in(unit).iter().any(|known| known == name) => Some(
            "it is declared elsewhere: a variable ends with its block, and functions do not see it"
                .to_owned(),
        ),
        Some(hint) => Some(hint.to_owned()),
        None if api::BODY_VARIABLES.contains(&name) => Some(format!(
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
    let name = api::written_name(name);
    let name = name.strip_suffix(syntax::IN_PLACE_SUFFIX).unwrap_or(name);
    let shown = global.map_or_else(|| name.to_owned(), |global| format!("{global}.{name}"));
    let name_of = |function: rhai::FuncInfo| Some(function.metadata.name.to_string());
    let registered = program.rhai.collect_fn_metadata(None, name_of, true);
    // A sandbox has only some of ours.
    let methods = api::value_methods().filter(|_| global.is_none());
    let ours = api::signatures(global)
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
    let is_hidden = |name: &str| name.contains("__") || name.ends_with(syntax::IN_PLACE_SUFFIX);
    names.retain(|name| rhai::is_valid_identifier(name) && !is_hidden(name));
    // Without its global, the method of one is no function.
    let is_method = |name: &str| {
        api::TOPICS
            .iter()
            .any(|topic| api::has_method(topic.name, name))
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
        if name == "append" {
            return error.with_hint("`push(item)` adds one item, and `append(items)` an array");
        }
        error.hint = (!forms.is_empty()).then(|| format!("it is {}", forms.join(", or ")));
        return error;
    }
    let mut error = Error::new(Kind::Script, format!("there is no function `{shown}`"));
    names.dedup();
    error.hint = look_up(FOREIGN_FUNCTIONS, name)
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
        EvalAltResult::ErrorMismatchDataType(wanted, ..) if wanted == "bool" => {
            Some("a condition must be true or false: compare, as in `x != ()`")
        }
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
        return Error::new(Kind::Script, format!("`{name}` does not work on {types}"));
    }
    if name.starts_with("anon$") {
        return Error::new(Kind::Script, format!("the closure does not take ({types}), or cannot be called from here"))
.with_hint("a closure that a module gives out works only inside that module; export a function instead");
    }
    let (first, rest) = types.split_once(", ").unwrap_or((types, ""));
    match api::topic(first) {
        Some(topic) => no_function(program, Some(topic.name), name, &format!("({rest})")),
        None => no_function(program, None, name, &format!("({types})")),
    }
}

fn unknown_variable(task: &Task, name: &str, at: Position) -> Error {
    let is_withheld =
        api::topic(name).is_some() || name == "vars" || api::BODY_VARIABLES.contains(&name);
    if task.sandbox.is_some() && is_withheld {
        return Error::new(Kind::Script, format!("sandboxed code has no `{name}`"))
            .with_hint("it can only compute, and call tools with `mcp.call(name, arguments)`");
    }
    let unit = task.program.unit_at(at);
    let declared = declared_in(&unit);
    let known = declared.iter().map(|known| known.as_str());
    no_variable(&unit, name, known.chain(api::BODY_VARIABLES))
}
