//! What people who misspell a name, or who know another language, probably meant.

use rhai::{ParseError, ParseErrorType};

use super::{captures, in_place};
use crate::data::error::{Error, Kind, Location, nearest};

/// Functions of Python and JavaScript that `check` cannot always rewrite, with what does their job here.
#[rustfmt::skip]
pub const FOREIGN_FUNCTIONS: &[(&[&str], &str)] = &[
    (&["length", "size"], "`len()`"),
    (&["count"], "`len()`, after `filter(…)` to count only some"),
    (&["read_file", "readFile", "readFileSync", "read_text", "read_to_string", "open", "read"], "`fs.read(path)`"),
    (&["write_file", "writeFile", "writeFileSync", "write_text", "write", "save"], "`fs.write(path, text)`"),
    (&["append_file", "appendFile", "appendFileSync"], "`fs.append(path, text)`"),
    (&["glob", "listdir", "list_dir", "list_files", "readdir", "readdirSync", "read_dir", "walk", "ls"], "`fs.list(glob)`"),
    (&["exists", "file_exists", "existsSync", "is_file", "isfile"], "`fs.exists(path)`"),
    (&["mkdir", "mkdirSync", "makedirs", "create_dir"], "`fs.write(path, text)`, which makes the folder"),
    (&["fetch", "http_get", "urlopen", "curl", "download"], "`http.get(url)` or `http.post(url, body)`"),
    (&["post", "http_post"], "`http.post(url, body)`"),
    (&["put", "patch", "request"], "`http.request(method, url)`"),
    (&["exec", "execSync", "system", "shell", "sh", "run", "spawn", "popen", "run_command"], "`process.run([program, argument])`"),
    (&["getenv", "get_env"], "`env(name)`"),
    (&["log", "echo"], "`print(…)`"),
    (&["to_fixed"], "`format_number(x, digits)` or `round(x, digits)`"),
    (&["match", "matches", "matchAll", "search", "test", "findall", "sub", "regex_match"], "`regex(pattern)`, and its `is_match`, `find_all` or `replace`"),
    (&["strptime", "parse_date", "Date", "today"], "`date(text)` or `date(now())`, and its `format`"),
    (&["timedelta"], "a date's `add(\"3 days\")` or `since(earlier, \"days\")`"),
    (&["setTimeout"], "`sleep(seconds)`"),
    (&["then"], "the call's value as it is, since every call waits by itself"),
    (&["distinct", "uniq"], "`unique()`"),
    (&["groupBy", "groupby"], "`group_by(key)`"),
    (&["ceil"], "`ceiling()`"),
    (&["rand", "randint"], "`random()`"),
    (&["uuid4", "randomUUID"], "`uuid()`"),
    (&["loads", "parse", "from_json"], "`parse_json(text)`"),
    (&["dumps", "stringify"], "`to_json(value)`"),
];

pub const FOREIGN_VARIABLES: &[(&[&str], &str)] = &[
    (
        &["None", "undefined", "nil", "NaN"],
        "write `()` for no value",
    ),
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
    (
        &["sys"],
        "a script has `input` and `vars`, and fails by `throw`",
    ),
    (
        &["Array", "Object"],
        "arrays and maps have methods, such as `keys()`",
    ),
    (&["Promise", "asyncio"], "use `parallel(items, |item| …)`"),
    (&["re"], "use `regex(pattern)`"),
    (&["datetime", "Date"], "use `date(text)` or `date(now())`"),
    (&["JSON", "json"], "use `to_json(…)` and `parse_json(…)`"),
    (
        &["Math", "math"],
        "numbers have methods, such as `x.sqrt()`",
    ),
];

/// What Rhai's parser may complain of where `check` has no rewrite, and what to write.
#[rustfmt::skip]
const SYNTAX: &[(&str, &str)] = &[
    ("'eval'", "use `sandbox(code)` to run code from a string"),
    ("'++'", "write `x += 1;` as a statement of its own"),
    ("'--'", "write `x -= 1;` as a statement of its own"),
    ("':='", "write `let x = …;` as a statement of its own"),
    ("'match'", "write `switch value { 1 => a, _ => b }`"),
    ("'“'", "a string takes plain double quotes"),
];

pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let name = nearest(word, known.into_iter().filter(|name| *name != word))?;
    Some(format!("did you mean `{name}`?"))
}

pub fn look_up(table: &[(&[&str], &'static str)], name: &str) -> Option<&'static str> {
    Some(table.iter().find(|(names, _)| names.contains(&name))?.1)
}

/// One of Rhai's messages, in the style of ours.
pub fn plain(message: &str) -> String {
    let message = message.replace("&str | ImmutableString | String", "string");
    let message = message.replace("i64", "int").replace("f64", "float");
    let message = message
        .replace(in_place::SUFFIX, "")
        .replace(captures::COPY, "");
    let mut characters = message.chars();
    let first = characters.next().into_iter().flat_map(char::to_lowercase);
    first.chain(characters).collect()
}

pub fn syntax_error(cause: &ParseError, location: Option<Location>) -> Error {
    let message = match cause.err_type() {
        ParseErrorType::ExprTooDeep => "the expression is nested too deeply".to_owned(),
        cause => plain(&cause.to_string()),
    };
    let mut error = Error::new(Kind::Syntax, message);
    let known = SYNTAX.iter().find(|(sign, _)| error.message.contains(sign));
    error.hint = known.map(|(_, hint)| (*hint).to_owned());
    error.location = location;
    error
}
