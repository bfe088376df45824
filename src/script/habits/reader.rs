//! The parser's place in the file, the variables in sight there, and what a reading learns.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Context;
use super::copies::Origin;
use super::draft::Draft;
use super::lexer::{Class, Lexer, Token};

const MAX_DEPTH: usize = 100;
/// The level of what binds as closely as a name does.
pub const TIGHT: u8 = u8::MAX;

/// What an expression gives, as far as its form shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unknown,
    Bool,
    Number,
    Float,
    Text,
    Array,
    Map,
    /// A map whose missing keys have this value, as Python's `defaultdict`.
    Defaults(&'static str),
    /// A map's keys and values, in pairs.
    Entries,
    /// An array's indexes and items, in pairs.
    Numbered,
    Range,
    Closure,
    /// `()`, or something other than true and false.
    Optional,
    Regex,
    /// A pattern with JavaScript's flag `g`.
    GlobalRegex,
    /// What a model, a tool, a site or a program answers.
    Answer,
    Caught,
    /// The path of a file that Python would have opened.
    File,
}

#[derive(Clone, Copy)]
pub struct Expr {
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
    /// How closely it binds, once it is Rhai.
    pub level: u8,
    /// It is a variable, or a field or an item of one.
    pub is_path: bool,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub default: Option<String>,
    /// It takes all further arguments.
    pub is_rest: bool,
}

/// What the first reading tells the second. A variable is known by where it is declared.
#[derive(Default)]
pub struct Facts {
    pub functions: HashMap<String, Vec<Parameter>>,
    pub declared: HashSet<String>,
    pub fields: HashSet<String>,
    pub read: HashSet<String>,
    /// The variables that a function reads from outside itself.
    pub shared: HashSet<String>,
    pub changed: HashSet<usize>,
    /// Those that are changed in place, if only through a copy of a part of them.
    pub changed_within: HashSet<usize>,
    /// Of the variables that are assigned to after they are declared.
    pub kinds: HashMap<usize, Kind>,
    /// Variables that outlive the statement which sets them, by where that begins.
    pub hoisted: BTreeSet<(usize, String)>,
    pub lets: usize,
    pub python_signs: usize,
    pub has_single_quotes: bool,
    pub lines_with_habits: HashSet<usize>,
    pub statements: usize,
}

pub struct Variable {
    pub name: String,
    pub at: usize,
    pub kind: Kind,
    /// It had no `let`, and so was meant to last as long as its function.
    pub is_implicit: bool,
    /// The start of the statement with which it has ended.
    pub ended_with: Option<usize>,
    pub origin: Option<Origin>,
}

pub struct Reader<'a> {
    pub source: &'a str,
    pub context: &'a Context<'a>,
    pub lexer: Lexer<'a>,
    pub known: &'a Facts,
    pub learned: Facts,
    pub draft: Draft<'a>,
    pub token: Token<'a>,
    /// Of the token before.
    pub end: usize,
    pub variables: Vec<Variable>,
    /// How many of those are outside the named function that is being read.
    pub outside: usize,
    /// Where the innermost statement begins.
    pub statement: usize,
    /// Then a line break ends nothing.
    pub in_brackets: bool,
    pub in_condition: bool,
    /// Then `=>` ends a case of a `switch`, and begins no closure.
    pub in_case: bool,
    /// The last expression in parentheses, with and without them.
    pub group: Option<(Expr, Expr)>,
    /// The items of the last tuple.
    pub tuple: Vec<Expr>,
    /// What the last call in the table was given, such as the map of `Object.entries`.
    pub subjects: Vec<String>,
    /// The end of the last call that gives a map's entry, and that entry's path.
    pub entry: Option<(usize, String)>,
    /// The statements that must follow the current one, since it changes copies.
    pub to_put_back: Vec<String>,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn read(source: &'a str, context: &'a Context, known: &'a Facts) -> (Facts, Draft<'a>) {
        let lexer = Lexer {
            source,
            is_python: known.python_signs > known.lets && !context.parses,
            is_rhai: context.parses,
        };
        let mut reader = Self {
            source,
            context,
            lexer,
            known,
            learned: Facts::default(),
            draft: Draft::new(source),
            token: lexer.token(0, &mut |_| ()),
            end: 0,
            variables: Vec::new(),
            outside: 0,
            statement: 0,
            in_brackets: false,
            in_condition: false,
            in_case: false,
            group: None,
            tuple: Vec::new(),
            subjects: Vec::new(),
            entry: None,
            to_put_back: Vec::new(),
            depth: 0,
        };
        reader.seek(0);
        while reader.token.class != Class::End {
            reader.statements(None);
            reader.eat("}");
        }
        (reader.learned, reader.draft)
    }

    /// Goes on from `at`, as if a token had ended there.
    pub fn seek(&mut self, at: usize) {
        let mut marks = Vec::new();
        (self.end, self.token) = (at, self.lexer.token(at, &mut |mark| marks.push(mark)));
        for mark in marks {
            match &self.source[mark..=mark] {
                "#" => self.rewrite(mark, mark + 1, "//", "a comment begins with `//`"),
                _ => self.rewrite(mark, mark + 1, "", "a line goes on with no `\\`"),
            }
        }
    }

    pub fn bump(&mut self) -> Token<'a> {
        let token = self.token;
        self.seek(token.end);
        token
    }

    pub fn is(&self, text: &str) -> bool {
        self.token.text == text
    }

    pub fn peek(&self) -> Token<'a> {
        self.lexer.after(self.token)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.expect(text).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Option<Token<'a>> {
        self.is(text).then(|| self.bump())
    }

    pub fn word(&mut self) -> Option<Token<'a>> {
        (self.token.class == Class::Word).then(|| self.bump())
    }

    /// Whether a token that could also begin a statement belongs to the one before.
    pub fn continues(&self) -> bool {
        !self.token.starts_line || self.in_brackets || self.context.parses
    }

    /// Reads a part of what is being read, unless that is nested too deeply.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = (self.in_brackets, self.in_condition, self.statement);
        self.depth += 1;
        let read = (self.depth < MAX_DEPTH).then(|| read(self)).flatten();
        self.depth -= 1;
        (self.in_brackets, self.in_condition, self.statement) = before;
        read
    }

    pub fn bracketed<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.nested(|reader| {
            (reader.in_brackets, reader.in_condition) = (true, false);
            read(reader)
        })
    }

    /// Reads items and their commas, and the bracket that closes them.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        self.bracketed(|reader| {
            let mut items = Vec::new();
            while !reader.is(close) {
                items.push(item(reader)?);
                if !reader.eat(",") {
                    break;
                }
            }
            reader.expect(close).map(|_| items)
        })
    }

    /// What has been read since `start`.
    pub fn since(&self, start: usize, kind: Kind, level: u8) -> Expr {
        Expr {
            start,
            end: self.end,
            kind,
            level,
            is_path: false,
        }
    }

    pub fn text(&self, expr: Expr) -> String {
        self.draft.text(expr.start, expr.end)
    }

    /// In parentheses, if it binds less closely than `level`.
    pub fn operand(&self, expr: Expr, level: u8) -> String {
        match expr.level < level {
            true => format!("({})", self.text(expr)),
            false => self.text(expr),
        }
    }

    pub fn bind(&mut self, expr: Expr, level: u8) {
        if expr.level < level {
            self.draft
                .replace(expr.start, expr.end, self.operand(expr, level));
        }
    }

    pub fn note(&mut self, at: usize, reason: impl Into<String>) {
        self.learned
            .lines_with_habits
            .insert(self.draft.line_of(at));
        self.draft.note(at, reason.into());
    }

    pub fn rewrite(
        &mut self,
        start: usize,
        end: usize,
        text: impl Into<String>,
        reason: impl Into<String>,
    ) {
        self.draft.replace(start, end, text);
        self.note(start, reason);
    }

    /// Passes the token, and puts Rhai's word for it in its place.
    pub fn respell(&mut self, rhai: &str) {
        let token = self.bump();
        let reason = format!("`{}` is written `{rhai}`", token.text);
        self.rewrite(token.start, token.end, rhai, reason);
    }

    /// Passes the token, and takes it out with the spaces after it.
    pub fn leave_out(&mut self) {
        let token = self.bump();
        let end = self.source.len() - self.source[token.end..].trim_start_matches(' ').len();
        self.rewrite(
            token.start,
            end,
            "",
            format!("Rhai needs no `{}`", token.text),
        );
    }

    /// Whether the line at that place, or much of the file, has habits. There, what is Rhai but
    /// means something else in the other languages is taken in their sense.
    pub fn is_foreign(&self, at: usize) -> bool {
        self.known
            .lines_with_habits
            .contains(&self.draft.line_of(at))
            || self.is_foreign_file()
    }

    pub fn is_foreign_file(&self) -> bool {
        let lines = self.known.lines_with_habits.len();
        lines > 1 && lines * 4 >= self.known.statements && !self.context.parses
    }

    /// Whether that line itself has habits, or has a condition as JavaScript writes it among others.
    pub fn is_foreign_line(&self, at: usize) -> bool {
        let line = self.draft.line_of(at);
        let text = self.draft.line(line);
        self.known.lines_with_habits.contains(&line)
            || self.is_foreign(at) && (text.contains("if (") || text.contains("while ("))
    }

    pub fn declare(&mut self, name: &str, at: usize, kind: Kind, is_implicit: bool) {
        if !is_implicit {
            self.learned.declared.insert(name.to_owned());
        }
        self.variables.push(Variable {
            name: name.to_owned(),
            at,
            kind: self.known.kinds.get(&at).copied().unwrap_or(kind),
            is_implicit,
            ended_with: None,
            origin: None,
        });
    }

    /// The index of the variable of that name which is in sight.
    pub fn find(&self, name: &str) -> Option<usize> {
        let is_it = |known: &Variable| known.name == name && known.ended_with.is_none();
        self.variables.iter().rposition(is_it)
    }

    /// Reads a block of the current statement, and ends the variables that it declares.
    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let outer = self.variables.len();
        let read = self.nested(read);
        for mut variable in self.variables.split_off(outer) {
            variable.ended_with = Some(self.statement);
            let is_earlier = |it: &Variable| it.name == variable.name && it.ended_with.is_some();
            if variable.is_implicit && !self.variables[self.outside..].iter().any(is_earlier) {
                self.variables.push(variable);
            }
        }
        read
    }

    /// A name for a variable that a rewrite needs.
    pub fn unused_name(&self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.known.read.contains(&name) {
            name.push('_');
        }
        name
    }
}
