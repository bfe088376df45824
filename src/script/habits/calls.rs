//! Names, fields and calls: what the table has of them, and their arguments.

use super::lexer::{Class, Token};
use super::reader::{Expr, Kind, Parameter, Reader, TIGHT};
use super::table::{self, CHANGING, Form, KEYWORDS, RESULTS};

/// Their closure gives true or false.
const TESTING: [&str; 5] = ["filter", "find", "findIndex", "some", "every"];

pub struct Argument<'a> {
    keyword: Option<&'a str>,
    is_spread: bool,
    value: Expr,
}

/// A use of a name: as a variable, a field, a function or a method.
struct Use<'a> {
    owner: Option<Expr>,
    name: Token<'a>,
    arguments: Option<Vec<Argument<'a>>>,
}

impl<'a> Reader<'a> {
    pub fn name(&mut self) -> Option<Expr> {
        let name = self.word()?;
        let variable = self.read_variable(name.text);
        let is_own = variable.is_some() || self.known.functions.contains_key(name.text);
        if is_own {
            self.rename_keyword(name);
        }
        if self.is("!") && self.peek().text == "(" {
            self.bump();
        }
        let used = Use {
            owner: None,
            name,
            arguments: self.arguments(false)?,
        };
        let Some(arguments) = &used.arguments else {
            let is_declared = is_own || self.known.declared.contains(name.text);
            let habit = (!is_declared).then(|| self.habit(&used)).flatten();
            return habit.or(Some(Expr {
                is_path: true,
                ..self.since(name.start, variable.unwrap_or(Kind::Unknown), TIGHT)
            }));
        };
        let may_be_closure = variable == Some(Kind::Unknown)
            && !self.context.parses
            && !self.known.functions.contains_key(name.text)
            && table::forms_of(name.text).is_empty()
            && self.is_foreign_file();
        if (variable == Some(Kind::Closure) || may_be_closure) && !self.is_function(name.text) {
            self.draft.append(name.end, ".call");
            self.note(name.start, "a closure is called with `.call`");
        }
        if let Some(parameters) = self.known.functions.get(name.text) {
            self.fill_in(name, arguments, parameters);
            return Some(self.since(name.start, Kind::Unknown, TIGHT));
        }
        Some(self.habit(&used).unwrap_or_else(|| self.plain_call(&used)))
    }

    /// Whether there is a `fn` of that name, which a call prefers to a variable.
    fn is_function(&self, name: &str) -> bool {
        self.context.parses && (self.context.is_defined)(name) || result_of(name).is_some()
    }

    fn read_variable(&mut self, name: &str) -> Option<Kind> {
        self.learned.read.insert(name.to_owned());
        let found = self.find(name);
        if self.outside > 0 && found.is_none_or(|index| index < self.outside) {
            self.learned.shared.insert(name.to_owned());
        }
        let mut own = self.variables[self.outside..].iter();
        if found.is_none()
            && let Some(ended) = own.find(|variable| variable.name == name)
        {
            let hoisted = ended.ended_with.map(|at| (at, name.to_owned()));
            self.learned.hoisted.extend(hoisted);
        }
        Some(self.variables[found?].kind)
    }

    /// Gives the name that a variable or a function has in Rhai.
    pub fn rename_keyword(&mut self, name: Token) -> String {
        if self.context.parses || !KEYWORDS.contains(&name.text) {
            return name.text.to_owned();
        }
        let renamed = format!("{}_", name.text);
        let reason = format!("`{}` is a keyword, and cannot be a name", name.text);
        self.rewrite(name.start, name.end, &renamed, reason);
        renamed
    }

    /// Reads what follows the dot after `owner`.
    pub fn member(&mut self, mut owner: Expr) -> Option<Expr> {
        // `get` gives a copy, so `map.get(key).push(x)` would change nothing.
        let is_changed = CHANGING.contains(&self.token.text) && owner.start == self.statement;
        let is_got = self.source[..owner.end].ends_with(')') && self.is_foreign_file();
        if let Some((_, path)) = self
            .entry
            .take_if(|(end, _)| *end == owner.end && is_changed && is_got)
        {
            self.rewrite(owner.start, owner.end, path, "`get` gives a copy");
            owner.is_path = true;
        }
        let name = self.word()?;
        let used = Use {
            owner: Some(owner),
            name,
            arguments: self.arguments(TESTING.contains(&name.text))?,
        };
        if used.arguments.is_some() && CHANGING.contains(&name.text) {
            self.learn_change(owner);
        }
        let variable = self.find(&self.source[owner.start..owner.end]);
        if let Some(index) =
            variable.filter(|_| owner.kind == Kind::Unknown && !self.context.parses)
            && matches!(
                (name.text, used.arguments.as_deref()),
                ("items" | "keys" | "values", Some([]))
            )
        {
            self.learned
                .kinds
                .insert(self.variables[index].at, Kind::Map);
        }
        if let ("get", Some([key]), true) = (name.text, used.arguments.as_deref(), owner.is_path) {
            self.entry = Some((
                self.end,
                format!("{}[{}]", self.text(owner), self.text(key.value)),
            ));
        }
        if let Some(habit) = self
            .special_member(owner, &used)
            .or_else(|| self.habit(&used))
        {
            return Some(habit);
        }
        self.bind(owner, TIGHT);
        if used.arguments.is_some() {
            return Some(self.plain_call(&used));
        }
        let kind = match (owner.kind, name.text) {
            (Kind::Answer, "text" | "stdout" | "stderr") | (Kind::Caught, "message") => Kind::Text,
            (Kind::Answer, "content") if self.text(owner).starts_with("llm") => Kind::Text,
            (Kind::Answer, "content") => Kind::Optional,
            (Kind::Answer, "tool_calls") => Kind::Array,
            _ if self.is_global(owner, "vars") => Kind::Optional,
            _ => Kind::Unknown,
        };
        Some(Expr {
            is_path: owner.is_path,
            ..self.since(owner.start, kind, TIGHT)
        })
    }

    /// The habits whose Rhai the table cannot spell.
    fn special_member(&mut self, owner: Expr, used: &Use) -> Option<Expr> {
        let (name, is_map) = (used.name.text, self.fits_kind("<map>", owner));
        let (text, kind, level) = match used.arguments.as_deref() {
            None if self.is_global(owner, "process.env") => {
                (format!("env(\"{name}\")"), Kind::Optional, TIGHT)
            }
            None if name == "get" && is_map && self.lexer.is_python => {
                (format!("|key| {}[key]", self.text(owner)), Kind::Closure, 0)
            }
            Some([key, value]) if name == "setdefault" && owner.start == self.statement => {
                let item = format!("{}[{}]", self.text(owner), self.text(key.value));
                let text = format!("{item} = {item} ?? {}; {item}", self.text(value.value));
                (text, value.value.kind, TIGHT)
            }
            Some([key, value])
                if name == "setdefault" && self.source[..owner.start].trim_end().ends_with('=') =>
            {
                let item = format!("{}[{}]", self.text(owner), self.text(key.value));
                let text = format!(
                    "{{ {item} = {item} ?? {}; {item} }}",
                    self.text(value.value)
                );
                self.entry = Some((self.end, item));
                (text, value.value.kind, 0)
            }
            Some(given @ [_, _, ..]) if name == "push" && !self.context.parses => {
                let part = |it: &Argument| match it.is_spread {
                    true => self.operand(it.value, 151),
                    false => format!("[{}]", self.text(it.value)),
                };
                let items = Vec::from_iter(given.iter().map(part)).join(" + ");
                (
                    format!("{}.append({items})", self.text(owner)),
                    Kind::Unknown,
                    TIGHT,
                )
            }
            Some(given) if name == "format" && self.source[..owner.end].ends_with(['"', '\'']) => {
                let values = Vec::from_iter(given.iter().map(|it| (it.keyword, it.value)));
                return Some(self.fill_template(owner, '{', &values));
            }
            _ => return None,
        };
        self.rewrite(
            owner.start,
            self.end,
            text,
            format!("Rhai has no `.{name}` here"),
        );
        if name == "setdefault" {
            self.learn_change(owner);
        }
        Some(self.since(owner.start, kind, level))
    }

    /// Whether `expr` is that path, and not a variable of the script's own.
    pub fn is_global(&self, expr: Expr, path: &str) -> bool {
        let root = path.split('.').next().unwrap_or(path);
        &self.source[expr.start..expr.end] == path && self.find(root).is_none()
    }

    /// `None` inside, if no call follows.
    pub fn arguments(&mut self, are_tests: bool) -> Option<Option<Vec<Argument<'a>>>> {
        if !self.is("(") || !self.continues() {
            return Some(None);
        }
        self.bump();
        let mut arguments = self.list(")", |reader| {
            let has_keyword = reader.token.class == Class::Word && reader.peek().text == "=";
            let keyword = has_keyword.then(|| [reader.bump(), reader.bump()][0].text);
            let is_spread = reader.eat("...") || reader.eat("*") || reader.eat("**");
            reader.in_condition = are_tests && reader.is_arrow();
            let value = reader.expression()?;
            Some(Argument {
                keyword,
                is_spread,
                value: reader.comprehension(value, None)?,
            })
        })?;
        arguments.sort_by_key(|argument| argument.keyword);
        Some(Some(arguments))
    }

    /// Rewrites what has just been read, if the table has it.
    fn habit(&mut self, used: &Use) -> Option<Expr> {
        let name = used.name.text;
        let forms = table::forms_of(name);
        let form = forms.iter().find(|form| self.fits(form, used))?;
        let is_method = form
            .owner
            .is_some_and(|it| it.is_empty() || it.starts_with('<'));
        // A map may have a field of that name, and the script a function.
        let is_field = used
            .owner
            .is_some_and(|it| matches!(it.kind, Kind::Unknown | Kind::Map | Kind::Optional));
        let is_defined = self.known.functions.contains_key(name)
            && (is_method || form.owner.is_none())
            || is_method && is_field && self.known.fields.contains(name)
            || (is_method || form.owner.is_none()) && (self.context.is_defined)(name);
        if is_defined {
            return None;
        }
        let arguments = used.arguments.iter().flatten().map(|given| given.value);
        let values = Vec::from_iter(arguments);
        let owner = used.owner.filter(|_| is_method);
        let subjects = owner.iter().chain(&values);
        self.subjects = subjects.map(|it| self.operand(*it, TIGHT)).collect();

        let start = used.owner.map_or(used.name.start, |owner| owner.start);
        let shown = match used.owner {
            Some(_) if is_method => format!(".{name}"),
            _ => self.source[start..used.name.end].to_owned(),
        };
        // A chain keeps its line breaks, and its `?.`, if only the end of it is replaced.
        let ending = form
            .rhai
            .strip_prefix("$0.")
            .filter(|it| !it.contains("$0"));
        let text = self.fill(ending.unwrap_or(form.rhai), owner, &values);
        match ending.and(owner) {
            Some(owner) => {
                self.bind(owner, TIGHT);
                self.draft.replace(used.name.start, self.end, text);
            }
            None => self.draft.replace(start, self.end, text),
        }
        let reason = match used.arguments.is_none() && used.owner.is_none() {
            true => format!("Rhai has no `{shown}`"),
            false => format!("`{shown}` has another form in Rhai"),
        };
        self.note(if is_method { used.name.start } else { start }, reason);
        let (kind, level) = match (form.rhai, owner, &values[..]) {
            ("$1" | "@1", _, [first, ..]) if form.gives == Kind::Unknown => {
                (first.kind, first.level)
            }
            ("$1" | "@1", _, [first, ..]) => (form.gives, first.level),
            (rhai, Some(owner), _) if rhai.starts_with("$0[$1..") => (owner.kind, TIGHT),
            (rhai, _, [_, default]) if rhai.ends_with("?? $2") && form.gives == Kind::Unknown => {
                (default.kind, 0)
            }
            (rhai, ..) => (form.gives, level_of(rhai)),
        };
        Some(self.since(start, kind, level))
    }

    fn fits(&self, form: &Form, used: &Use) -> bool {
        let fits_owner = match (form.owner, used.owner) {
            (None, None) => true,
            (Some(wanted), Some(owner)) if wanted.is_empty() || wanted.starts_with('<') => {
                let is_ours = |global: &&str| self.is_global(owner, global);
                !self.context.globals.iter().any(is_ours) && self.fits_kind(wanted, owner)
            }
            (Some(path), Some(owner)) => self.is_global(owner, path),
            _ => false,
        };
        let fits_arguments = match (form.arguments.as_deref(), &used.arguments) {
            (None, None) => !self.is("="),
            (Some(wanted), Some(given)) => {
                let named = wanted.strip_suffix(&[".."]).unwrap_or(wanted);
                let has_more = named.len() < wanted.len() && given.len() > named.len();
                let mut pairs = named.iter().zip(given);
                (has_more || given.len() == named.len())
                    && pairs.all(|(wanted, given)| self.fits_argument(wanted, given))
            }
            _ => false,
        };
        fits_owner && fits_arguments && (!form.is_ambiguous || self.is_foreign(used.name.start))
    }

    fn fits_argument(&self, wanted: &str, given: &Argument) -> bool {
        let (keyword, wanted) = wanted
            .split_once('=')
            .map_or((None, wanted), |(k, v)| (Some(k), v));
        let value = wanted.trim_start_matches("...");
        let is_as_written = || {
            let written = &self.source[given.value.start..given.value.end];
            written == value
                || self.text(given.value) == value
                || written.replace('\'', "\"") == value
        };
        keyword == given.keyword
            && given.is_spread == (value != wanted)
            && (self.fits_kind(value, given.value) || is_as_written())
    }

    pub fn fits_kind(&self, wanted: &str, expr: Expr) -> bool {
        use Kind::*;
        match (wanted, expr.kind) {
            ("" | "_", _)
            | ("<text>", Text)
            | ("<array>", Array | Entries | Numbered)
            | ("<map>", Map | Defaults(_))
            | ("<item>", Text | Number | Float | Bool | Map | Answer)
            | ("<regex>", Regex | GlobalRegex)
            | ("<global>", GlobalRegex)
            | ("<answer>", Answer)
            | ("<caught>", Caught)
            | ("<closure>", Closure)
            | ("<file>", File)
            | ("<unknown>", Unknown) => true,
            // Python counts the cuts of a split, and Rhai the pieces.
            ("<cuts>", Number) => self.lexer.is_python && self.text(expr).parse::<u8>().is_ok(),
            ("<plain>", Text) => !self.text(expr).contains(['\\', '$']),
            ("<ungrouped>", Text) => !self
                .text(expr)
                .replace("(?:", "")
                .replace("\\(", "")
                .contains('('),
            // The call's value is taken, and so is more than its change in place.
            ("<used>", _) => expr.start != self.statement || !expr.is_path || self.is("."),
            _ => false,
        }
    }

    /// `rhai` with its places filled in, each in parentheses where its neighbours need that.
    pub fn fill(&self, rhai: &str, owner: Option<Expr>, values: &[Expr]) -> String {
        let (mut text, mut done) = (String::new(), 0);
        for (at, sign) in rhai.match_indices(['$', '@']) {
            let expr = match rhai.as_bytes().get(at + 1) {
                Some(b'*') => None,
                Some(b'0') => owner,
                Some(digit @ b'1'..=b'9') => Some(values[usize::from(digit - b'1')]),
                _ => continue,
            };
            let (before, after) = (&rhai[..at], &rhai[at + 2..]);
            let is_closed = after.is_empty() || after.starts_with([')', ',', ';', ']', '}']);
            let is_opened =
                before.is_empty() || before.trim_end().ends_with(['(', ',', '=', '[', ':', ';']);
            let level = match after.starts_with(['.', '[']) && !after.starts_with("..") {
                _ if is_closed && is_opened => 0,
                false if !after.starts_with(" *") && !before.ends_with("* ") => 150,
                _ => TIGHT,
            };
            text += &rhai[done..at];
            text += &match expr {
                Some(expr) if sign == "@" => self.as_array(expr, level),
                Some(expr) => self.operand(expr, level),
                None => self.as_one_text(values),
            };
            done = at + 2;
        }
        text + &rhai[done..]
    }

    pub fn as_array(&self, expr: Expr, level: u8) -> String {
        let rhai = match expr.kind {
            Kind::Map | Kind::Defaults(_) => "$0.keys()",
            Kind::Text => "$0.to_chars()",
            Kind::File => "fs.read($0).lines()",
            Kind::Range => "({ let all = []; for n in $0 { all.push(n); } all })",
            _ => return self.operand(expr, level),
        };
        self.fill(rhai, Some(expr), &[])
    }

    /// A call of Rhai's or ours, where keyword arguments are a last map.
    fn plain_call(&mut self, used: &Use) -> Expr {
        let start = used.owner.map_or(used.name.start, |owner| owner.start);
        let arguments = used.arguments.as_deref().unwrap_or_default();
        self.refuse_spread(arguments);
        // Python's clients of models name what ours takes first.
        let is_plain = |it: &&Argument| matches!(it.keyword, None | Some("messages"));
        let (plain, named): (Vec<_>, Vec<_>) = arguments.iter().partition(is_plain);
        if arguments.iter().any(|it| it.keyword.is_some()) {
            let field =
                |it: &&Argument| format!("{}: {}", it.keyword.unwrap_or(""), self.text(it.value));
            let options = format!(
                "#{{ {} }}",
                Vec::from_iter(named.iter().map(field)).join(", ")
            );
            let all = Vec::from_iter(
                plain
                    .iter()
                    .map(|it| self.text(it.value))
                    .chain((!named.is_empty()).then_some(options)),
            );
            self.draft
                .replace(used.name.end, self.end, format!("({})", all.join(", ")));
            self.note(used.name.start, "named arguments go in a map");
        }
        let name = used.name.text;
        let is_ours = |owner| {
            self.context
                .globals
                .iter()
                .any(|it| self.is_global(owner, it))
        };
        let gives = match used.owner.is_some_and(is_ours) {
            true => result_of(&self.source[start..used.name.end]),
            false
                if self.known.functions.contains_key(name) || self.known.fields.contains(name) =>
            {
                None
            }
            false => result_of(name),
        };
        self.since(start, gives.unwrap_or(Kind::Unknown), TIGHT)
    }

    fn refuse_spread(&mut self, arguments: &[Argument]) {
        if let Some(spread) = arguments.iter().find(|argument| argument.is_spread) {
            self.note(
                spread.value.start,
                "arguments cannot be spread: give each by itself",
            );
        }
    }

    /// Gives a call of the script's own function an argument for each parameter, in order.
    fn fill_in(&mut self, name: Token, arguments: &[Argument], parameters: &[Parameter]) {
        self.refuse_spread(arguments);
        let plain = &arguments[..arguments.partition_point(|it| it.keyword.is_none())];
        let is_plain = |parameter: &Parameter| parameter.default.is_none() && !parameter.is_rest;
        let is_whole = plain.len() == parameters.len() && !parameters.iter().any(|it| it.is_rest);
        if plain.len() == arguments.len() && (is_whole || parameters.iter().all(is_plain)) {
            return;
        }
        let value = |(index, parameter): (usize, &Parameter)| {
            if parameter.is_rest {
                let rest = plain.iter().skip(index).map(|it| self.text(it.value));
                return Some(format!("[{}]", Vec::from_iter(rest).join(", ")));
            }
            let by_name = || {
                arguments
                    .iter()
                    .find(|it| it.keyword == Some(&parameter.name))
            };
            let given = plain.get(index).or_else(by_name);
            given
                .map(|it| self.text(it.value))
                .or(parameter.default.clone())
        };
        let all: Option<Vec<_>> = parameters.iter().enumerate().map(value).collect();
        if let Some(all) = all {
            let open = self.lexer.after(name).start;
            self.draft
                .replace(open, self.end, format!("({})", all.join(", ")));
        }
        self.note(name.start, "a call gives every argument, in order");
    }
}

fn result_of(function: &str) -> Option<Kind> {
    let mut results = RESULTS.iter();
    Some(results.find(|(names, _)| names.contains(&function))?.1)
}

/// How closely one of the table's expressions binds.
pub fn level_of(rhai: &str) -> u8 {
    let mut depth = 0;
    let is_loose = rhai.chars().any(|c| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        depth == 0 && c == ' '
    });
    match is_loose || rhai.starts_with(['{', '!']) || rhai.starts_with("0..") {
        true => 0,
        false => TIGHT,
    }
}
