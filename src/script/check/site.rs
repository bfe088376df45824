//! What surrounds one place in a file. It goes by tokens, since text that is being typed seldom parses.

use std::collections::HashMap;

use crate::script::api::{self, CATALOG};
use crate::script::habits::{Class, Lexer, Token, word_length};
use crate::script::signature::Signature;

/// How far back a chain such as `a.b().c` is followed.
const MAX_STEPS: usize = 64;

pub struct Variable<'a> {
    pub name: Token<'a>,
    /// As a signature names it, such as `reply`.
    pub holds: Option<&'static str>,
    is_constant: bool,
}

/// A bracket that is open at the place.
#[derive(Default)]
struct Level<'a> {
    opener: usize,
    commas: usize,
    variables: Vec<Variable<'a>>,
    /// They are in sight from the next `{` or `;` on, as a loop's and a `let`'s are.
    coming: Vec<Variable<'a>>,
    /// It is the body of a `fn`, or with `coming` the next block is.
    is_function: bool,
    awaits_function: bool,
}

/// The call whose arguments the place is among.
pub struct Call<'a> {
    pub global: Option<&'a str>,
    pub name: &'a str,
    pub argument: usize,
    /// Its first arguments, as far as they are strings.
    pub strings: Vec<&'a str>,
}

pub struct Site<'a> {
    /// The name at the place, or what is inside its string. It may be empty.
    pub word: &'a str,
    pub start: usize,
    pub in_string: bool,
    /// Those before the word.
    tokens: Vec<Token<'a>>,
    /// By the index of each closing bracket.
    openers: HashMap<usize, usize>,
    levels: Vec<Level<'a>>,
}

pub fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let lexer = Lexer::of_rhai(source);
    let all = std::iter::successors(Some(lexer.token(0, &mut |_| ())), move |it| {
        Some(lexer.after(*it))
    });
    all.take_while(|token| token.class != Class::End)
}

impl<'a> Site<'a> {
    /// `None` in a comment, or in the plain text between backticks.
    pub fn at(source: &'a str, at: usize) -> Option<Self> {
        let mut site = Self {
            word: "",
            start: at,
            in_string: false,
            tokens: Vec::new(),
            openers: HashMap::new(),
            levels: vec![Level::default()],
        };
        let (lexer, mut from) = (Lexer::of_rhai(source), 0);
        loop {
            let token = lexer.token(from, &mut |_| ());
            if token.start > at || token.class == Class::End {
                let gap = source.get(from..at)?;
                let in_line_comment = gap.rsplit('\n').next()?.contains("//");
                return (!in_line_comment && gap.rfind("/*") <= gap.rfind("*/")).then_some(site);
            }
            let is_open = token.text.len() == 1 || !token.text.ends_with(['"', '`']);
            let is_inside = at > token.start && (at < token.end || at == token.end && is_open);
            from = token.end;
            match token.class {
                Class::Word if at <= token.end => {
                    (site.word, site.start) = (token.text, token.start)
                }
                Class::Quoted if is_inside && token.text.starts_with('"') => {
                    // A string that is not closed yet has taken the rest of its line.
                    let end = if is_open { at } else { token.end - 1 };
                    (site.word, site.start) = (&source[token.start + 1..end], token.start + 1);
                    site.in_string = true;
                }
                Class::Quoted if is_inside => {
                    let hole = source[token.start..at].rfind("${")? + token.start + 2;
                    from = (!source[hole..at].contains('}')).then_some(hole)?;
                    continue;
                }
                _ if token.start < at => {
                    site.push(token, lexer);
                    continue;
                }
                _ => {}
            }
            return Some(site);
        }
    }

    fn push(&mut self, token: Token<'a>, lexer: Lexer<'a>) {
        let index = self.tokens.len();
        let holds = matches!(token.text, ";" | "{")
            .then(|| self.type_before(index, 0))
            .flatten();
        let before = self.tokens.last().map_or("", |it| it.text);
        self.tokens.push(token);
        let is_nested = self.levels.len() > 1;
        let Some(level) = self.levels.last_mut() else {
            return;
        };
        // The names after the token, up to the first that is not in a list of them.
        let names = |skipped: usize| {
            let following =
                std::iter::successors(Some(token), |it| Some(lexer.after(*it))).skip(1 + skipped);
            let listed = following.take_while(|it| {
                it.class == Class::Word && it.text != "in" || matches!(it.text, "(" | ",")
            });
            listed
                .filter(|it| it.class == Class::Word)
                .map(|name| Variable {
                    name,
                    holds: None,
                    is_constant: token.text == "const",
                })
                .collect::<Vec<_>>()
        };
        match token.text {
            "let" | "const" => level.coming = names(0).into_iter().take(1).collect(),
            "for" | "catch" => level.coming = names(0),
            "fn" => (level.coming, level.awaits_function) = (names(1), true),
            "|" if matches!(before, "(" | "," | "=" | ":") => level.variables.extend(names(0)),
            "," => level.commas += 1,
            ";" => {
                let declared = level.coming.drain(..).map(|it| Variable { holds, ..it });
                level.variables.extend(declared);
            }
            "(" | "[" | "?[" | "#{" | "{" => {
                let mut inner = Level {
                    opener: index,
                    ..Level::default()
                };
                let keyword =
                    |it: &Variable| lexer.source[..it.name.start].trim_end_matches(['(', ' ']);
                let is_let = |it: &Variable| keyword(it).ends_with("let") || it.is_constant;
                if token.text == "{" && !level.coming.iter().any(is_let) {
                    inner.is_function = std::mem::take(&mut level.awaits_function);
                    inner.variables = std::mem::take(&mut level.coming);
                    if let Some(first) = inner.variables.first_mut().filter(|_| !inner.is_function)
                    {
                        let is_caught = keyword(first).ends_with("catch");
                        first.holds = if is_caught {
                            Some("error")
                        } else {
                            holds.and_then(item)
                        };
                    }
                }
                self.levels.push(inner);
            }
            ")" | "]" | "}" if is_nested => {
                self.openers.insert(index, level.opener);
                self.levels.pop();
            }
            _ => {}
        }
    }

    /// The text of the token that many before the word.
    pub fn before(&self, back: usize) -> &'a str {
        self.text(self.tokens.len().checked_sub(back))
    }

    fn text(&self, index: Option<usize>) -> &'a str {
        index
            .and_then(|index| self.tokens.get(index))
            .map_or("", |token| token.text)
    }

    pub fn in_function(&self) -> bool {
        self.levels.iter().any(|level| level.is_function)
    }

    /// Those that are in sight, the innermost first.
    pub fn variables(&self) -> impl Iterator<Item = &Variable<'a>> {
        let function = self
            .levels
            .iter()
            .position(|level| level.is_function)
            .unwrap_or(0);
        self.levels
            .iter()
            .enumerate()
            .rev()
            .flat_map(move |(depth, level)| {
                level
                    .variables
                    .iter()
                    .rev()
                    .filter(move |it| depth >= function || it.is_constant)
            })
    }

    /// The global, or the type of the value, that the dot before the word follows.
    pub fn owner(&self) -> Option<&'static str> {
        self.type_before(self.tokens.len().checked_sub(1)?, 0)
    }

    /// Of the expression that ends before the token with that index.
    fn type_before(&self, index: usize, steps: usize) -> Option<&'static str> {
        let last = index.checked_sub(1).filter(|_| steps < MAX_STEPS)?;
        let owner_of = |name: usize| {
            let is_member = matches!(self.text(name.checked_sub(1)), "." | "?.");
            is_member.then(|| self.type_before(name - 1, steps + 1))
        };
        match self.tokens[last].text {
            "]" => item(self.type_before(*self.openers.get(&last)?, steps + 1)?),
            ")" => {
                let name = self.openers.get(&last)?.checked_sub(1)?;
                let global = owner_of(name).flatten().and_then(|it| CATALOG.global(it));
                let is_it = |form: &&Signature| form.name == self.tokens[name].text;
                Some(CATALOG.signatures(global).find(is_it)?.gives)
            }
            word => match owner_of(last) {
                Some(owner) => Some(
                    api::shape(owner?)?
                        .fields
                        .iter()
                        .find(|(name, _)| *name == word)?
                        .1,
                ),
                None => match self.variables().find(|variable| variable.name.text == word) {
                    Some(variable) => variable.holds,
                    None => CATALOG.global(word),
                },
            },
        }
    }

    /// Whether the word is where a map's key goes.
    pub fn is_key(&self) -> bool {
        let opener = self.levels[1..].last().map(|level| level.opener);
        self.text(opener) == "#{" && matches!(self.before(1), "#{" | ",")
    }

    /// The call that has the word as an argument, or with `outward` 1 the map that the word is in.
    pub fn call(&self, outward: usize) -> Option<Call<'a>> {
        let level = self.levels[1..].iter().rev().nth(outward)?;
        let back = |count: usize| self.text(level.opener.checked_sub(count));
        let arguments = self.tokens[level.opener + 1..].chunks_exact(2);
        let strings = arguments.map_while(|pair| {
            let string = pair[0].text.strip_prefix('"')?.strip_suffix('"');
            string.filter(|_| pair[1].text == ",")
        });
        (back(0) == "(").then(|| Call {
            global: (back(2) == ".")
                .then(|| back(3))
                .and_then(|name| CATALOG.global(name)),
            name: back(1),
            argument: level.commas,
            strings: strings.collect(),
        })
    }
}

fn item(array: &'static str) -> Option<&'static str> {
    array.strip_prefix('[')?.strip_suffix(']')
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && word_length(text) == text.len()
}
