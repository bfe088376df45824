//! The words and calls of JavaScript and Python, each with its Rhai.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::reader::Kind::{self, *};

/// As it is written, as Rhai has it, and how closely that binds.
#[rustfmt::skip]
pub const OPERATORS: &[(&str, &str, u8)] = &[
    ("||", "||", 30), ("or", "||", 30), ("|", "|", 30), ("^", "^", 30),
    ("&&", "&&", 60), ("and", "&&", 60), ("&", "&", 60),
    ("==", "==", 90), ("===", "==", 90), ("is", "==", 90), ("!=", "!=", 90), ("!==", "!=", 90), ("is not", "!=", 90),
    ("in", "in", 110), ("!in", "!in", 110), ("not in", "!in", 110),
    ("<", "<", 130), ("<=", "<=", 130), (">", ">", 130), (">=", ">=", 130),
    ("??", "??", 135), ("..", "..", 140), ("..=", "..=", 140), ("+", "+", 150), ("-", "-", 150),
    ("*", "*", 180), ("/", "/", 180), ("//", "/", 180), ("%", "%", 180), ("**", "**", 190), ("<<", "<<", 210), (">>", ">>", 210),
];

/// The kind of a left operand and of the result, an operator that Rhai lacks for it, and the Rhai.
#[rustfmt::skip]
pub const OPERATIONS: &[(Kind, &str, &str)] = &[
    (Text, "*", "{ let text = \"\"; for _n in 0..$1 { text += $0; } text }"),
    (Array, "*", "{ let all = []; for _n in 0..$1 { all += $0; } all }"),
    (Array, "-", "$0.filter(|item| item !in $1)"),
    (Array, "&", "$0.filter(|item| item in $1)"),
    (Array, "|", "($0 + $1).unique()"),
    (Map, "|", "$0 + $1"),
];

/// What JavaScript's `typeof` gives, and `type_of` for the same values.
pub const TYPES: &[(&str, &str)] = &[
    ("undefined", r#"["()"]"#),
    ("boolean", r#"["bool"]"#),
    ("number", r#"["i64", "f64"]"#),
    ("object", r#"["map", "array"]"#),
    ("function", r#"["Fn"]"#),
];

/// No variable or function can have these names.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "as", "async", "await", "call", "case", "catch", "const", "curry", "debug", "default", "do", "eval", "export", "fn",
    "go", "goto", "import", "in", "is", "let", "loop", "match", "module", "new", "nil", "package", "print", "private",
    "protected", "public", "shared", "spawn", "static", "super", "switch", "sync", "this", "thread", "throw", "until",
    "use", "var", "void", "with", "yield",
];

/// As a map's key, these need quotes.
#[rustfmt::skip]
pub const QUOTED_KEYS: &[&str] = &[
    "as", "break", "call", "catch", "const", "continue", "curry", "debug", "do", "else", "export", "false", "fn", "for",
    "if", "import", "in", "let", "loop", "print", "private", "return", "switch", "this", "throw", "true", "try", "until",
    "while",
];

/// Methods that change what they are called on.
#[rustfmt::skip]
pub const CHANGING: &[&str] = &[
    "add", "append", "clear", "delete", "discard", "extend", "insert", "pop", "push", "reverse", "set", "shift", "sort", "splice",
    "unshift", "update",
];

/// What Rhai's functions and ours give.
#[rustfmt::skip]
pub const RESULTS: &[(&[&str], Kind)] = &[
    (&["bool", "is_match", "contains", "is_empty", "starts_with", "ends_with", "some", "all", "fs.exists", "user.confirm"], Bool),
    (&["len", "index_of", "parse_int", "to_int", "sum"], Number),
    (&["parse_float", "to_float"], Float),
    (&["trim", "replace", "join", "to_lower", "to_upper", "to_string", "to_json", "fs.read", "user.ask", "prompt.render"], Text),
    (&["map", "filter", "split", "lines", "keys", "values", "unique", "parallel", "parse_csv", "chunks", "fs.list", "sql.query", "mcp.list_tools"], Array),
    (&["find", "captures", "env"], Optional),
    (&["llm.chat", "mcp.call", "http.get", "http.post", "http.request", "process.run"], Answer),
    (&["range"], Range),
    (&["regex"], Regex),
];

/// The forms of a habit, with ` | ` between them; the Rhai for it; and what that gives.
///
/// In a form, `_` is any value, `<text>` one of that kind, `key=` a keyword argument, `..._` a spread
/// one, and `..` any further ones. Anything else stands for itself. The first form that fits is taken.
/// In the Rhai, `$0` is what a method is called on, and `$1` the first argument. Keyword arguments come
/// last, by name. `@1` is `$1` as an array to go through, and `$*` is all the arguments as one text.
type Habit = (&'static str, &'static str, Kind);

/// These never work in Rhai.
#[rustfmt::skip]
const FOREIGN: &[Habit] = &[
    ("None | undefined | nil", "()", Optional),
    ("True", "true", Bool),
    ("False", "false", Bool),
    ("Infinity | math.inf | float(\"inf\")", "1e308", Float),
    ("len", "|item| item.len()", Closure),
    ("Boolean", "|item| bool(item)", Closure),
    ("Number", "|item| { let n = parse_float(item); if n == n.to_int() { n.to_int() } else { n } }", Closure),
    ("int", "|item| parse_float(item).to_int()", Closure),
    ("float", "|item| parse_float(item)", Closure),
    ("String | str", "|item| item.to_string()", Closure),
    ("console.log(..) | console.info(..) | logging.info(_) | println(..) | print(_, _, ..) | print()", "print($*)", Unknown),
    ("console.error(<text>) | console.warn(<text>) | console.error(_, _, ..) | console.warn(_, _, ..) | logging.warning(<text>)", "user.warn($*)", Unknown),
    ("console.error(_) | console.warn(_)", "user.warn($1.to_string())", Unknown),
    ("print(_, end=) | print(_, flush=)", "print($1)", Unknown),
    ("print(<text>, file=)", "user.warn($1)", Unknown),
    ("sys.exit() | sys.exit(0) | process.exit() | process.exit(0)", "exit()", Unknown),
    ("sys.exit(<text>)", "throw $1", Unknown),
    ("sys.exit(_) | process.exit(_)", "throw \"the script failed\"", Unknown),
    ("JSON.stringify(_, ..) | json.dumps(_, ..)", "to_json($1)", Text),
    ("JSON.parse(_) | json.loads(_)", "parse_json($1)", Unknown),
    ("yaml.safe_load(<text>)", "parse_yaml($1)", Unknown),
    ("Promise.all(_) | Promise.resolve(_) | asyncio.run(_) | structuredClone(_) | copy.deepcopy(_) | dict(<map>) | dict(<unknown>)", "$1", Unknown),
    ("asyncio.gather(..._)", "$1", Array),
    ("Error(_) | TypeError(_) | RangeError(_) | Exception(_) | ValueError(_) | RuntimeError(_) | KeyError(_)", "$1", Text),
    ("time.sleep(_) | asyncio.sleep(_)", "sleep($1)", Unknown),
    ("time.time()", "now()", Float),
    ("Date.now()", "(now() * 1000).to_int()", Number),
    ("Date() | datetime.now() | datetime.datetime.now() | datetime.utcnow()", "date(now())", Unknown),
    ("date.today() | datetime.date.today()", "date(date(now()).format(\"%F\"))", Unknown),
    ("Date(<text>) | datetime.fromisoformat(_) | date.fromisoformat(_)", "date($1)", Unknown),
    ("datetime.strptime(_, _)", "date($1, #{ format: $2 })", Unknown),
    (".strftime(_)", "$0.format($1)", Text),
    (".getFullYear()", "$0.year", Number),
    (".getDate()", "$0.day", Number),
    (".toISOString() | .isoformat() | .toString()", "$0.to_string()", Text),
    ("Math.random() | random.random()", "random()", Float),
    ("crypto.randomUUID() | uuid.uuid4()", "uuid()", Text),
    ("os.getenv(_) | os.environ.get(_)", "env($1)", Optional),
    ("os.getenv(_, _) | os.environ.get(_, _)", "env($1) ?? $2", Unknown),
    // Types.
    ("str(<caught>) | String(<caught>)", "$1.message", Text),
    ("str(_) | String(_)", "$1.to_string()", Text),
    ("int(<text>) | parseInt(<text>) | parseInt(<text>, 10)", "parse_int($1)", Number),
    ("parseInt(_) | parseInt(_, 10) | Math.trunc(_)", "parse_float($1).to_int()", Number),
    ("float(_) | parseFloat(_)", "parse_float($1)", Float),
    ("Number(_)", "{ let n = parse_float($1); if n == n.to_int() { n.to_int() } else { n } }", Number),
    ("Boolean(_)", "bool($1)", Bool),
    ("isinstance(_, str)", "type_of($1) == \"string\"", Bool),
    ("isinstance(_, list) | Array.isArray(_)", "type_of($1) == \"array\"", Bool),
    ("isinstance(_, dict)", "type_of($1) == \"map\"", Bool),
    ("isinstance(_, int) | Number.isInteger(_)", "type_of($1) == \"i64\"", Bool),
    // Numbers.
    ("Math.round(_)", "round($1).to_int()", Number),
    ("Math.floor(_) | math.floor(_)", "floor(parse_float($1)).to_int()", Number),
    ("Math.ceil(_) | math.ceil(_)", "ceiling(parse_float($1)).to_int()", Number),
    ("Math.sqrt(_) | math.sqrt(_)", "sqrt(parse_float($1))", Float),
    ("Math.abs(_)", "abs($1)", Number),
    ("Math.pow(_, _) | pow(_, _)", "$1 ** $2", Number),
    ("Math.max(_, _)", "max($1, $2)", Number),
    ("Math.min(_, _)", "min($1, $2)", Number),
    ("Math.max(..._) | max(_)", "@1.reduce(|most, next| max(most ?? next, next))", Unknown),
    ("Math.min(..._) | min(_)", "@1.reduce(|least, next| min(least ?? next, next))", Unknown),
    ("max(_, default=)", "@1.reduce(|most, next| max(most ?? next, next)) ?? $2", Unknown),
    ("min(_, default=)", "@1.reduce(|least, next| min(least ?? next, next)) ?? $2", Unknown),
    ("max(_, key=)", "{ let copy = @1; copy.reverse(); copy.sort($2); copy[-1] }", Unknown),
    ("min(_, key=)", "{ let copy = @1; copy.sort($2); copy[0] }", Unknown),
    ("statistics.mean(_) | mean(_)", "parse_float($1.sum()) / $1.len()", Float),
    (".toFixed(_)", "format_number($0, $1).replace(\",\", \"\")", Text),
    (".toLocaleString()", "format_number($0)", Text),
    // Text.
    (".toUpperCase() | .upper() | .to_uppercase()", "$0.to_upper()", Text),
    (".toLowerCase() | .lower() | .casefold() | .to_lowercase()", "$0.to_lower()", Text),
    (".capitalize()", "$0[..1].to_upper() + $0[1..].to_lower()", Text),
    (".title()", "$0.split(\" \").map(|word| word[..1].to_upper() + word[1..].to_lower()).join(\" \")", Text),
    (".strip()", "$0.trim()", Text),
    (".lstrip() | .trimStart()", "regex(`^\\s+`).replace($0, \"\")", Text),
    (".rstrip() | .trimEnd()", "regex(`\\s+$`).replace($0, \"\")", Text),
    (".strip(_)", "{ let text = $0; while text != \"\" && text[0] in $1 { text = text[1..]; } while text != \"\" && text[-1] in $1 { text = text[..-1]; } text }", Text),
    (".lstrip(_)", "{ let text = $0; while text != \"\" && text[0] in $1 { text = text[1..]; } text }", Text),
    (".rstrip(_)", "{ let text = $0; while text != \"\" && text[-1] in $1 { text = text[..-1]; } text }", Text),
    (".startsWith(_) | .startswith(_)", "$0.starts_with($1)", Bool),
    (".endsWith(_) | .endswith(_)", "$0.ends_with($1)", Bool),
    (".splitlines()", "$0.lines()", Array),
    (".isdigit()", "regex(`^\\d+$`).is_match($0.to_string())", Bool),
    (".charAt(_)", "$0.sub_string($1, 1)", Text),
    (".substr(_, _)", "$0.sub_string($1, $2)", Text),
    (".repeat(_)", "{ let text = \"\"; for _n in 0..$1 { text += $0; } text }", Text),
    (".padEnd(_) | .ljust(_)", "{ let text = $0; text.pad($1, \" \"); text }", Text),
    (".padStart(_) | .rjust(_)", "{ let gap = \"\"; gap.pad($1 - $0.len(), \" \"); gap + $0 }", Text),
    (".padStart(_, _) | .rjust(_, _)", "{ let gap = \"\"; gap.pad($1 - $0.len(), $2); gap + $0 }", Text),
    (".zfill(_)", "{ let gap = \"\"; gap.pad($1 - $0.len(), \"0\"); gap + $0 }", Text),
    (".localeCompare(_)", "if $0 < $1 { -1 } else if $0 > $1 { 1 } else { 0 }", Number),
    ("<text>.join(_)", "@1.join($0)", Text),
    ("encodeURIComponent(_) | urllib.parse.quote(_)", "url_encode($1)", Text),
    // Patterns.
    ("RegExp(_) | re.compile(_)", "regex($1)", Regex),
    (".replace(<regex>, _) | .replaceAll(<regex>, _)", "$1.replace($0, $2)", Text),
    (".replaceAll(_, _)", "$0.replace($1, $2)", Text),
    (".split(<regex>)", "$1.split($0)", Array),
    (".match(<global>)", "$1.find_all($0)", Array),
    (".match(<regex>)", "$1.captures($0)", Optional),
    ("<regex>.test(_)", "$0.is_match($1)", Bool),
    ("<regex>.exec(_) | <regex>.search(_)", "$0.captures($1)", Optional),
    ("<regex>.match(_)", "{ let found = $0.captures($1); if found != () && $1.starts_with(found[0]) { found } }", Optional),
    ("<regex>.sub(<plain>, _)", "$0.replace($2, $1)", Text),
    ("re.search(_, _)", "regex($1).captures($2)", Optional),
    ("re.match(_, _)", "regex(\"^(?:\" + $1 + \")\").captures($2)", Optional),
    ("re.fullmatch(_, _)", "regex(\"^(?:\" + $1 + \")$\").captures($2)", Optional),
    ("re.findall(<ungrouped>, _)", "regex($1).find_all($2)", Array),
    ("re.sub(_, <plain>, _)", "regex($1).replace($3, $2)", Text),
    ("re.split(_, _)", "regex($1).split($2)", Array),
    (".group()", "$0[0]", Text),
    (".group(_)", "$0[$1]", Text),
    // Arrays.
    ("<text>.length | <array>.length | <array>.size", "$0.len()", Number),
    ("<array>.append(<item>) | <unknown>.append(<map>)", "$0.push($1)", Unknown),
    (".extend(_) | .push(..._)", "$0.append($1)", Unknown),
    (".unshift(_)", "$0.insert(0, $1)", Unknown),
    (".pop(_) | .splice(_, 1)", "$0.remove($1)", Unknown),
    (".pop(_, _)", "$0.remove($1) ?? $2", Unknown),
    ("<array>.remove(<text>)", "$0.remove($0.index_of($1))", Unknown),
    (".concat(_)", "$0 + $1", Unknown),
    (".includes(_) | .has(_) | .has_key(_) | .hasOwnProperty(_)", "$0.contains($1)", Bool),
    (".indexOf(_) | .findIndex(_) | .index(_) | <text>.find(<text>)", "$0.index_of($1)", Number),
    (".at(_)", "$0[$1]", Unknown),
    (".slice() | .copy()", "$0", Unknown),
    (".slice(_) | .substring(_)", "$0[$1..]", Unknown),
    (".slice(_, _) | .substring(_, _)", "$0[$1..$2]", Unknown),
    (".forEach(_)", "$0.map($1)", Unknown),
    (".every(_)", "$0.all($1)", Bool),
    (".flat()", "$0.reduce(|all, part| all + part, [])", Array),
    (".flatMap(_)", "$0.map($1).reduce(|all, part| all + part, [])", Array),
    ("<array>.count(_)", "$0.filter(|item| item == $1).len()", Number),
    ("<text>.count(_)", "$0.split($1).len() - 1", Number),
    ("map(<closure>, _)", "@2.map($1)", Array),
    ("filter(<closure>, _)", "@2.filter($1)", Array),
    ("any(_)", "$1.some(|item| bool(item))", Bool),
    ("all(_)", "$1.all(|item| bool(item))", Bool),
    ("next(<array>)", "$1[0]", Unknown),
    ("next(<array>, _)", "$1.get(0) ?? $2", Optional),
    ("range(_)", "0..$1", Range),
    ("enumerate(_)", "@1.map(|item, index| [index, item])", Numbered),
    ("enumerate(_, _) | enumerate(_, start=)", "@1.map(|item, index| [index + $2, item])", Numbered),
    ("<array>.entries() | <unknown>.entries() | .enumerate()", "$0.map(|item, index| [index, item])", Numbered),
    ("zip(_, _)", "@1.zip(@2, |left, right| [left, right])", Array),
    ("list() | set() | Set() | Array()", "[]", Array),
    ("list(_) | tuple(_) | Array.from(_)", "@1", Array),
    ("set(_) | Set(_)", "@1.unique()", Array),
    ("<array>.add(_)", "if $1 !in $0 { $0.push($1); }", Unknown),
    ("<array>.update(_)", "$0 = ($0 + @1).unique()", Unknown),
    ("<array>.delete(_) | .discard(_)", "$0.retain(|item| item != $1)", Unknown),
    ("reversed(_)", "{ let copy = @1; copy.reverse(); copy }", Array),
    ("sorted(_)", "{ let copy = @1; copy.sort(); copy }", Array),
    ("sorted(_, key=)", "{ let copy = @1; copy.sort($2); copy }", Array),
    ("sorted(_, reverse=true)", "{ let copy = @1; copy.sort(); copy.reverse(); copy }", Array),
    ("sorted(_, key=, reverse=true)", "{ let copy = @1; copy.reverse(); copy.sort($2); copy.reverse(); copy }", Array),
    (".toSorted(_)", "{ let copy = $0; copy.sort($1); copy }", Array),
    (".sort(key=)", "$0.sort($1)", Unknown),
    (".sort(reverse=true)", "{ $0.sort(); $0.reverse(); }", Unknown),
    (".sort(key=, reverse=true)", "{ $0.reverse(); $0.sort($1); $0.reverse(); }", Unknown),
    // Maps.
    ("dict() | Map()", "#{}", Map),
    ("defaultdict(int) | defaultdict(float) | Counter()", "#{}", Defaults("0")),
    ("defaultdict(list) | defaultdict(set)", "#{}", Defaults("[]")),
    ("Counter(_)", "{ let counts = #{}; for key in $1 { counts[key] = (counts[key] ?? 0) + 1; } counts }", Defaults("0")),
    (".most_common()", "{ let pairs = $0.keys().zip($0.values(), |key, count| [key, count]); pairs.sort(|pair| -pair[1]); pairs }", Array),
    (".most_common(_)", "{ let pairs = $0.keys().zip($0.values(), |key, count| [key, count]); pairs.sort(|pair| -pair[1]); pairs[..$1] }", Array),
    ("<map>.size", "$0.len()", Number),
    (".get(_, _)", "$0.get($1) ?? $2", Unknown),
    (".delete(_)", "$0.remove($1)", Unknown),
    (".update(_)", "$0.mixin($1)", Unknown),
    ("Object.keys(_)", "$1.keys()", Array),
    ("Object.values(_)", "$1.values()", Array),
    ("Object.entries(_)", "$1.keys().zip($1.values(), |key, value| [key, value])", Entries),
    (".items() | .entries()", "$0.keys().zip($0.values(), |key, value| [key, value])", Entries),
    ("Object.fromEntries(_) | Map(_) | dict(<array>)", "{ let map = #{}; for pair in $1 { map[pair[0]] = pair[1]; } map }", Map),
    ("Object.groupBy(_, _)", "$1.group_by($2)", Map),
    ("Object.assign(#{}, _, _)", "$2 + $3", Map),
    // Files and the web.
    ("fs.readFileSync(_, ..) | fs.readFile(_, ..) | fs.promises.readFile(_, ..)", "fs.read($1)", Text),
    ("fs.writeFileSync(_, _, ..) | fs.writeFile(_, _, ..) | fs.promises.writeFile(_, _, ..)", "fs.write($1, $2)", Unknown),
    ("fs.appendFileSync(_, _, ..) | fs.appendFile(_, _, ..)", "fs.append($1, $2)", Unknown),
    ("fs.existsSync(_) | os.path.exists(_)", "fs.exists($1)", Bool),
    ("glob.glob(_, ..)", "fs.list($1)", Array),
    ("os.path.join(_, _) | path.join(_, _)", "$1 + \"/\" + $2", Text),
    ("os.path.basename(_) | path.basename(_)", "$1.split(\"/\")[-1]", Text),
    ("open(_, \"w\", ..)", "{ fs.write($1, \"\"); $1 }", File),
    ("open(_) | open(_, encoding=) | open(_, newline=) | open(_, \"r\", ..) | open(_, \"a\", ..) | Path(_)", "$1", File),
    ("<file>.read() | <file>.read_text(..)", "fs.read($0)", Text),
    ("<file>.write(_)", "fs.append($0, $1)", Unknown),
    ("<file>.write_text(_, ..)", "fs.write($0, $1)", Unknown),
    ("json.load(<file>)", "parse_json(fs.read($1))", Unknown),
    ("json.dump(_, <file>, ..)", "fs.append($2, to_json($1))", Unknown),
    ("csv.DictReader(<file>)", "parse_csv(fs.read($1))", Array),
    ("fetch(_) | requests.get(_) | axios.get(_)", "http.get($1)", Answer),
    ("requests.get(_, params=)", "http.get($1, #{ query: $2 })", Answer),
    ("requests.post(_, json=) | axios.post(_, _) | http.post(_, json=)", "http.post($1, $2)", Answer),
    (".json()", "$0.data", Unknown),
    ("<answer>.text()", "$0.text", Text),
    ("<answer>.ok", "$0.status < 400", Bool),
    ("<answer>.status_code", "$0.status", Number),
];

/// These may be good Rhai, so they count only among other habits.
#[rustfmt::skip]
const AMBIGUOUS: &[Habit] = &[
    (".length", "$0.len()", Number),
    ("<array>.append(_) | <unknown>.append(_)", "$0.push($1)", Unknown),
    (".split(_, <cuts>)", "$0.split($1, $2 + 1)", Array),
    (".reduce(_)", "$0[1..].reduce($1, $0[0])", Unknown),
    ("int(_)", "parse_float($1).to_int()", Number),
    ("round(_)", "round($1).to_int()", Number),
    ("<used>.sort()", "{ let copy = $0; copy.sort(); copy }", Array),
    ("<used>.sort(_)", "{ let copy = $0; copy.sort($1); copy }", Array),
    ("<used>.reverse()", "{ let copy = $0; copy.reverse(); copy }", Array),
];

pub struct Form {
    /// What comes before the last dot, if there is one.
    pub owner: Option<&'static str>,
    /// `None` if it is not a call.
    pub arguments: Option<Vec<&'static str>>,
    pub rhai: &'static str,
    pub gives: Kind,
    pub is_ambiguous: bool,
}

static FORMS: LazyLock<HashMap<&str, Vec<Form>>> = LazyLock::new(|| {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    for (index, (forms, rhai, gives)) in FOREIGN.iter().chain(AMBIGUOUS).enumerate() {
        for form in forms.split(" | ") {
            let call = form.strip_suffix(')').and_then(|call| call.split_once('('));
            let path = call.map_or(form, |(path, _)| path);
            let method = path.rsplit_once('.');
            let name = method.map_or(path, |(_, name)| name);
            by_name.entry(name).or_default().push(Form {
                owner: method.map(|(owner, _)| owner),
                arguments: call.map(|(_, list)| list.split_terminator(", ").collect()),
                rhai,
                gives: *gives,
                is_ambiguous: index >= FOREIGN.len(),
            });
        }
    }
    by_name
});

pub fn forms_of(name: &str) -> &'static [Form] {
    FORMS.get(name).map_or(&[], Vec::as_slice)
}

/// The Rhai for a function or method of that name, for where its line cannot be rewritten.
pub fn instead_of(name: &str) -> Option<String> {
    let mut calls = forms_of(name).iter().filter(|it| it.arguments.is_some());
    let is_general = |form: &&Form| {
        let mut arguments = form.arguments.iter().flatten();
        matches!(form.owner, None | Some("")) && arguments.all(|it| matches!(*it, "_" | ".."))
    };
    let mut rhai = calls.find(is_general)?.rhai.replace('@', "$");
    for (place, shown) in [("$0", "x"), ("$1", "a"), ("$2", "b"), ("$*", "a")] {
        rhai = rhai.replace(place, shown);
    }
    Some(format!("`{rhai}`"))
}
