//! What gives names: declarations, the patterns that unpack a value, functions and closures.

use super::lexer::Class;
use super::reader::{Expr, Kind, Parameter, Reader, TIGHT};

const UNPACKING: &str = "values are taken out one at a time";

/// A name, or a pattern of them.
pub struct Binding {
    pub start: usize,
    /// In Rhai. For a pattern, that of a variable to hold the whole.
    pub name: String,
    pub parts: Vec<Part>,
}

pub struct Part {
    pub written: String,
    pub at: usize,
    pub name: String,
    /// What follows the whole to give this part, such as `[0]` or `.id ?? 1`.
    pub access: String,
}

impl Binding {
    pub fn is_pattern(&self) -> bool {
        self.parts.iter().any(|part| !part.access.is_empty())
    }

    /// The statements that declare a pattern's names, each after a space.
    pub fn unpacking(&self) -> String {
        let parts = self.parts.iter().filter(|part| !part.access.is_empty());
        let lets = parts.map(|part| format!(" let {} = {}{};", part.name, self.name, part.access));
        lets.collect()
    }
}

impl Reader<'_> {
    fn binding(&mut self) -> Option<Binding> {
        let (start, mut parts) = (self.token.start, Vec::new());
        if let Some(word) = self.word() {
            // Rhai wants a letter in each name.
            let name = match word.text == "_" && !self.context.parses {
                true => {
                    self.rewrite(start, word.end, "_unused", "a name needs a letter");
                    "_unused".to_owned()
                }
                false => self.rename_keyword(word),
            };
            parts.push(Part {
                written: word.text.to_owned(),
                at: start,
                name: name.clone(),
                access: String::new(),
            });
            return Some(Binding { start, name, parts });
        }
        let close = match self.token.text {
            "[" => "]",
            "(" => ")",
            "{" => "}",
            _ => return None,
        };
        self.bump();
        let mut index = 0;
        self.list(close, |reader| {
            index += 1;
            if reader.is(",") {
                return Some(());
            }
            let is_rest = close != "}" && (reader.eat("...") || reader.eat("*"));
            let access = match close {
                "}" => format!(".{}", reader.token.text),
                _ => format!("[{}{}]", index - 1, if is_rest { ".." } else { "" }),
            };
            if close == "}" && reader.peek().text == ":" {
                reader.bump();
                reader.bump();
            }
            let inner = reader.binding()?;
            let default = match reader.eat("=") {
                true => reader
                    .expression()
                    .map(|it| format!(" ?? {}", reader.operand(it, 140)))?,
                false => String::new(),
            };
            parts.extend(within(inner, &access, &default));
            Some(())
        })?;
        Some(self.pattern(start, parts))
    }

    /// A binding, or several with commas between them, as Python has.
    pub fn bindings(&mut self) -> Option<Binding> {
        let first = self.binding()?;
        if !self.is(",") {
            return Some(first);
        }
        let (start, mut index) = (first.start, 0);
        let mut parts = Vec::from_iter(within(first, "[0]", ""));
        while self.eat(",") {
            index += 1;
            let access = format!("[{index}{}]", if self.eat("*") { ".." } else { "" });
            parts.extend(within(self.binding()?, &access, ""));
        }
        Some(self.pattern(start, parts))
    }

    fn pattern(&mut self, start: usize, parts: Vec<Part>) -> Binding {
        let wanted = if self.source[start..].starts_with('{') {
            "fields"
        } else {
            "parts"
        };
        // Two patterns in one list of parameters need a name each.
        let mut name = self.unused_name(wanted);
        while self.find(&name).is_some() {
            name.push('2');
        }
        Binding { start, name, parts }
    }

    pub fn declare_all(&mut self, binding: &Binding, kind: Kind) {
        let kind = if binding.is_pattern() {
            Kind::Unknown
        } else {
            kind
        };
        for part in &binding.parts {
            self.declare(&part.written, part.at, kind, false);
        }
    }

    /// Takes out a type, such as `: list[str]` or `-> dict`, which goes up to one of `ends`.
    pub fn leave_out_type(&mut self, ends: &[&str]) {
        let (start, mut depth) = (self.end, 0);
        self.bump();
        while self.token.class != Class::End
            && (depth > 0 || !self.token.starts_line && !ends.contains(&self.token.text))
        {
            depth += match self.bump().text {
                "[" | "(" | "<" | "{" => 1,
                "]" | ")" | ">" | "}" => -1,
                ">>" => -2,
                _ => 0,
            };
        }
        self.rewrite(start, self.end, "", "Rhai has no types to declare");
    }

    /// `let`, `const` or `var`.
    pub fn declaration(&mut self) -> Option<()> {
        let keyword = self.token;
        match keyword.text {
            "var" => self.respell("let"),
            _ => _ = self.bump(),
        }
        self.learned.lets += 1;
        if self.is("mut") && self.peek().class == Class::Word {
            self.leave_out();
        }
        let binding = self.binding()?;
        self.learned.declared.insert(binding.name.clone());
        if self.is(":") {
            self.leave_out_type(&["=", ";"]);
        }
        let value = match self.eat("=") {
            true => Some(self.value_of(&binding)?),
            false => None,
        };
        if let Some(value) = value.filter(|_| binding.is_pattern()) {
            self.unpack(keyword.start, &binding, value, |_, _| "let ");
        } else if keyword.text == "const"
            && (self.known.changed.contains(&binding.start) || self.changes_within(binding.start))
        {
            self.rewrite(
                keyword.start,
                keyword.end,
                "let",
                "nothing in a `const` can change",
            );
        }
        self.declare_all(&binding, value.map_or(Kind::Optional, |value| value.kind));
        if let Some(value) = value.filter(|_| !binding.is_pattern()) {
            self.learn_copy(&binding.name, value);
        }
        if self.is(",") && !self.in_brackets {
            self.rewrite(
                self.token.start,
                self.token.end,
                "; let",
                "each variable has its own `let`",
            );
            return self.nested(Self::declaration);
        }
        Some(())
    }

    /// Reads what is given to a name. A closure's parameters are noted under that name.
    pub fn value_of(&mut self, binding: &Binding) -> Option<Expr> {
        let value = self.expressions()?;
        let parameters = self.learned.functions.remove("");
        if let Some(parameters) = parameters.filter(|_| value.kind == Kind::Closure)
            && parameters
                .iter()
                .any(|it| it.default.is_some() || it.is_rest)
        {
            self.learned
                .functions
                .insert(binding.name.clone(), parameters);
        }
        Some(value)
    }

    /// Writes the statement from `start` as one for each part. `keyword` says what each begins with.
    pub fn unpack(
        &mut self,
        start: usize,
        binding: &Binding,
        value: Expr,
        keyword: impl Fn(&Self, &Part) -> &'static str,
    ) {
        let (mut whole, mut statements) = (self.text(value), Vec::new());
        if !value.is_path
            || binding
                .parts
                .iter()
                .any(|part| whole.starts_with(&part.name))
        {
            statements.push(format!("let {} = {whole}", binding.name));
            whole.clone_from(&binding.name);
        }
        let each = |part: &Part| {
            format!(
                "{}{} = {whole}{}",
                keyword(self, part),
                part.name,
                part.access
            )
        };
        statements.extend(binding.parts.iter().map(each));
        self.rewrite(start, self.end, statements.join("; "), UNPACKING);
    }

    /// Reads and declares parameters, up to `close`. Gives their names, and what unpacks patterns.
    fn parameters(&mut self, close: &str) -> Option<(Vec<Parameter>, String)> {
        let mut unpacking = String::new();
        let parameters = self.list(close, |reader| {
            let start = reader.token.start;
            let is_rest = reader.eat("...") || reader.eat("*");
            let binding = reader.binding()?;
            if is_rest {
                reader.rewrite(
                    start,
                    reader.end,
                    &binding.name,
                    "further arguments come as one array",
                );
            } else if binding.is_pattern() {
                reader.rewrite(start, reader.end, &binding.name, UNPACKING);
                reader.declare(&binding.name, start, Kind::Unknown, false);
                unpacking += &binding.unpacking();
            }
            let mut kind = if is_rest { Kind::Array } else { Kind::Unknown };
            if reader.is(":") && close != ":" {
                kind = match reader.peek().text {
                    "str" | "string" => Kind::Text,
                    "list" => Kind::Array,
                    "dict" => Kind::Map,
                    _ => kind,
                };
                reader.leave_out_type(&[",", "=", close]);
            }
            let (end, mut default) = (reader.end, None);
            if reader.eat("=") {
                default = Some(reader.binary(31).map(|value| reader.text(value))?);
                reader.rewrite(
                    end,
                    reader.end,
                    "",
                    "a parameter has no default: each call gives it",
                );
            }
            reader.declare_all(&binding, kind);
            Some(Parameter {
                name: binding.name,
                default,
                is_rest,
            })
        })?;
        Some((parameters, unpacking))
    }

    /// `fn`, `function` or `def`, with a name.
    pub fn function(&mut self) -> Option<()> {
        match self.is("fn") {
            true => _ = self.bump(),
            false => self.respell("fn"),
        }
        let mut name = self.bump();
        if self.eat(".") {
            name = self.word()?;
        }
        self.rename_keyword(name);
        self.expect("(")?;
        // So that `outside` is above 0 in every function.
        self.declare("", name.start, Kind::Unknown, false);
        let (outer, outside) = (self.variables.len(), self.outside);
        self.outside = outer;
        let read = self.parameters(")").and_then(|(parameters, unpacking)| {
            self.learned
                .functions
                .insert(name.text.to_owned(), parameters);
            if self.is("->") {
                self.leave_out_type(&[":", "{"]);
            } else if self.is(":") && self.source[..self.draft.end_of_line(self.end)].ends_with('{')
            {
                self.leave_out_type(&["{"]);
            }
            self.last_body(&unpacking)
        });
        self.variables.truncate(outer - 1);
        self.outside = outside;
        read
    }

    /// Whether the parameters of an arrow function come next.
    pub fn is_arrow(&self) -> bool {
        let mut last = self.token;
        if self.context.parses || !matches!((last.class, last.text), (Class::Word, _) | (_, "(")) {
            return false;
        }
        let mut depth = i32::from(last.text == "(");
        // Parameters are short, and the search must not go through the file at each parenthesis.
        for _ in 0..60 {
            if depth == 0 {
                return !self.in_case && self.lexer.after(last).text == "=>";
            }
            last = self.lexer.after(last);
            depth += i32::from(last.text == "(") - i32::from(last.text == ")");
        }
        false
    }

    pub fn closure(&mut self) -> Option<Expr> {
        let (outer, is_test) = (self.variables.len(), self.in_condition);
        let read = self.nested(|reader| {
            let start = reader.token.start;
            let (parameters, unpacking) = reader.closure_head()?;
            let is_rhai = reader.source[start..].starts_with('|');
            if !is_rhai && is_test && parameters.len() > 2 {
                reader.note(
                    start,
                    "this closure gets only the item and its index: name the array instead",
                );
            }
            if !is_rhai {
                let names = Vec::from_iter(parameters.iter().map(|it| it.name.as_str()));
                let (text, reason) = (
                    format!("|{}|", names.join(", ")),
                    "a closure is written `|x| …`",
                );
                reader.rewrite(start, reader.end, text, reason);
            }
            if reader.is("{") && !reader.is_map(reader.lexer.is_python) {
                reader.last_body(&unpacking)?;
            } else {
                reader.in_brackets = reader.in_brackets || reader.lexer.is_python;
                let body = reader.token.start;
                match is_test && !is_rhai {
                    true => _ = reader.expression().map(|test| reader.truth(test, true))?,
                    false => reader.change_or_value()?,
                }
                if !unpacking.is_empty() {
                    let text = format!("{{{unpacking} {} }}", reader.draft.text(body, reader.end));
                    reader.draft.replace(body, reader.end, text);
                }
            }
            reader.learned.functions.insert(String::new(), parameters);
            Some(reader.since(start, Kind::Closure, if is_rhai { TIGHT } else { 0 }))
        });
        self.variables.truncate(outer);
        read
    }

    fn closure_head(&mut self) -> Option<(Vec<Parameter>, String)> {
        let first = self.bump();
        let head = match first.text {
            "||" => return Some(Default::default()),
            "|" => return self.parameters("|"),
            "lambda" => return self.parameters(":"),
            "function" => return self.expect("(").and_then(|_| self.parameters(")")),
            "(" => self.parameters(")")?,
            _ => {
                self.seek(first.start);
                return self.parameters("=>");
            }
        };
        self.expect("=>").map(|_| head)
    }
}

/// The parts of `inner`, as parts of the pattern that has it at `access`.
fn within(inner: Binding, access: &str, default: &str) -> impl Iterator<Item = Part> {
    let parts = inner.parts.into_iter().filter(|part| part.written != "_");
    parts.map(move |part| Part {
        access: format!("{access}{}{default}", part.access),
        ..part
    })
}
