//! Statements that have no block, and what ends them.

use super::bindings::Part;
use super::draft::BREAK;
use super::lexer::{Class, quote_of};
use super::reader::{Expr, Kind, Reader};

#[rustfmt::skip]
const ASSIGNMENTS: [&str; 14] = [
    "=", "+=", "-=", "*=", "/=", "%=", "**=", "|=", "&=", "^=", "<<=", ">>=", "??=", "||=",
];
/// A script has these without declaring them.
const GIVEN: [&str; 5] = ["input", "attachments", "state", "vars", "this"];

impl Reader<'_> {
    /// Reads up to a `}`, or with `indentation` up to a line that is indented no further than that.
    pub fn statements(&mut self, indentation: Option<usize>) {
        while self.token.class != Class::End && !self.is("}") {
            let own = self.draft.indentation(self.token.start).len();
            if self.token.starts_line && indentation.is_some_and(|outer| own <= outer) {
                return;
            }
            let start = self.token.start;
            if self.statement(indentation.is_some()).is_none() {
                self.skip_statement(start);
            }
        }
    }

    /// Goes on at the first line, after where the reading failed, that is in none of the statement's brackets.
    fn skip_statement(&mut self, start: usize) {
        let (mut token, mut depth) = (self.lexer.token(start, &mut |_| ()), 0);
        loop {
            depth += match token.text {
                "(" | "[" | "?[" | "{" | "#{" => 1,
                ")" | "]" | "}" => -1,
                _ => 0,
            };
            let next = self.lexer.after(token);
            let is_over = depth <= 0 && (next.starts_line || next.text == "}" || token.text == ";");
            if next.class == Class::End || is_over && token.end >= self.end {
                return self.seek(token.end.max(self.end));
            }
            token = next;
        }
    }

    pub fn statement(&mut self, is_indented: bool) -> Option<()> {
        let start = self.token.start;
        self.learned.statements += 1;
        let hoisted = self
            .known
            .hoisted
            .range((start, String::new())..(start + 1, String::new()));
        let mut declarations = String::new();
        for (_, name) in hoisted {
            self.declare(name, start, Kind::Unknown, true);
            declarations += &format!("let {name};{BREAK}{}", self.draft.indentation(start));
            self.note(start, format!("`{name}` would end with its block"));
        }
        let of_outer = std::mem::take(&mut self.to_put_back);
        let read = self.nested(|reader| {
            (reader.statement, reader.in_brackets, reader.in_condition) = (start, false, false);
            match reader.whole_statement()? {
                true => Some(()),
                false => {
                    reader.simple()?;
                    reader.semicolon(is_indented).map(|()| reader.put_back())
                }
            }
        });
        self.to_put_back = of_outer;
        if !declarations.is_empty() {
            self.draft.prepend(start, &declarations);
        }
        read
    }

    /// Reads a statement that takes no semicolon, if one comes next.
    fn whole_statement(&mut self) -> Option<bool> {
        let (first, next) = (self.token, self.peek());
        let is_named = next.class == Class::Word && !next.starts_line;
        let is_name = ASSIGNMENTS.contains(&next.text) || self.find(first.text).is_some();
        match first.text {
            _ if first.class == Class::Word && is_name => return Some(false),
            ";" => _ = self.bump(),
            "{" if self.is_map(false) => return Some(false),
            "{" | "if" | "switch" | "while" | "loop" | "for" | "try" | "with" => self.compound()?,
            "fn" | "function" | "def" if is_named || next.class == Class::Quoted => {
                self.function()?
            }
            "async" if is_named => {
                self.leave_out();
                return self.nested(Self::whole_statement);
            }
            "export" if matches!(next.text, "function" | "async" | "default" | "fn") => {
                self.leave_out();
                if self.is("default") {
                    self.leave_out();
                }
                return self.nested(Self::whole_statement);
            }
            "private" | "export" if matches!(next.text, "fn" | "let" | "const") => {
                self.bump();
                return self.nested(Self::whole_statement);
            }
            "pass" if !self.context.parses && (next.starts_line || next.class == Class::End) => {
                self.leave_out()
            }
            "class" if is_named => {
                self.note(
                    first.start,
                    "Rhai has no classes: keep data in maps, and write functions",
                );
                return None;
            }
            "global" | "nonlocal" if is_named => {
                self.note(
                    first.start,
                    "a function cannot change a variable outside it: return the new value",
                );
                return None;
            }
            "\"use strict\"" | "'use strict'" => self.leave_out_import(),
            "from" | "import" if self.is_foreign_import() => self.leave_out_import(),
            "const" | "let" | "var" if self.is_foreign_import() => self.leave_out_import(),
            _ if first.class == Class::Quoted
                && quote_of(first.text).len() == 3
                && next.class != Class::End
                && next.starts_line =>
            {
                let text = first.text.get(3..first.text.len() - 3)?;
                let text = text.replace(
                    '\n',
                    &format!("\n{}//", self.draft.indentation(first.start)),
                );
                self.rewrite(
                    first.start,
                    first.end,
                    format!("// {text}"),
                    "a comment begins with `//`",
                );
                self.bump();
            }
            _ => return Some(false),
        }
        Some(true)
    }

    fn is_foreign_import(&self) -> bool {
        let next = self.peek();
        match self.token.text {
            _ if self.context.parses => false,
            "from" => next.class == Class::Word,
            "import" => next.class != Class::Quoted && self.find(next.text).is_none(),
            _ => {
                let line = &self.source[self.token.start..self.draft.end_of_line(self.token.start)];
                line.split_once('=')
                    .is_some_and(|(_, value)| value.trim_start().starts_with("require("))
            }
        }
    }

    fn leave_out_import(&mut self) {
        let start = self.token.start;
        self.skip_statement(start);
        let text = &self.source[start..self.end];
        match text.contains("\"./") || text.contains("'./") {
            true => self.note(
                start,
                "a module is imported by `import \"file\" as name;`, and called by `name::f()`",
            ),
            false => self.rewrite(
                start,
                self.end,
                "",
                "all that a script can call is there with no import",
            ),
        }
    }

    fn semicolon(&mut self, is_indented: bool) -> Option<()> {
        let is_last = self.token.class == Class::End || self.is("}");
        if self.eat(";") || is_last && !is_indented || self.is("else") && !self.token.starts_line {
            return Some(());
        } else if !is_last && !self.token.starts_line || self.context.parses {
            return None;
        }
        self.draft.append(self.end, ";");
        // Those who write Rhai forget it too, so it is not counted as a habit.
        self.draft
            .note(self.end, "a statement ends with `;`".to_owned());
        Some(())
    }

    /// A statement that has no block, without its semicolon.
    pub fn simple(&mut self) -> Option<()> {
        let (first, next) = (self.token, self.peek());
        let has_value = next.class != Class::End
            && !matches!(next.text, ";" | "}" | "," | ")")
            && (!next.starts_line || self.context.parses);
        let is_name = ASSIGNMENTS.contains(&next.text) || self.find(first.text).is_some();
        match first.text {
            "let" | "const" => self.declaration(),
            _ if is_name => self.assignment(),
            "var" => self.declaration(),
            "import" | "export" => {
                self.bump();
                self.expression()?;
                if self.eat("as") {
                    self.word()?;
                }
                Some(())
            }
            "return" | "throw" | "break" | "continue" | "raise"
                if first.text != "raise" || !self.context.parses =>
            {
                match first.text {
                    "raise" => self.respell("throw"),
                    _ => _ = self.bump(),
                }
                if has_value {
                    self.expressions()?;
                }
                Some(())
            }
            "assert" if has_value && next.text != "(" => {
                self.bump();
                let mut arguments = self.test().map(|test| self.text(test))?;
                if self.eat(",") {
                    arguments += &self
                        .expression()
                        .map(|message| format!(", {}", self.text(message)))?;
                }
                self.rewrite(
                    first.start,
                    self.end,
                    format!("assert({arguments})"),
                    "`assert` is a function",
                );
                Some(())
            }
            "del" | "delete" if has_value && next.class == Class::Word => {
                self.bump();
                let field = self.expression()?;
                self.learn_change(field);
                let path = self.text(field);
                let text = match path.strip_suffix(']') {
                    Some(path) => path
                        .rsplit_once('[')
                        .map(|(map, key)| format!("{map}.remove({key})")),
                    None => path
                        .rsplit_once('.')
                        .map(|(map, key)| format!("{map}.remove(\"{key}\")")),
                };
                self.rewrite(
                    first.start,
                    self.end,
                    text?,
                    "a key is taken out by `remove`",
                );
                Some(())
            }
            _ => self.assignment(),
        }
    }

    /// An assignment that may declare its variables, as Python's do, or any other expression.
    fn assignment(&mut self) -> Option<()> {
        let (first, mut next) = (self.token, self.peek());
        let is_typed = next.text == ":" && !self.context.parses;
        let is_whole = next.text == "=" || is_typed;
        while !is_whole
            && (next.class == Class::Word || matches!(next.text, "," | "*"))
            && !next.starts_line
        {
            next = self.lexer.after(next);
        }
        let is_several = !is_whole && next.text == "=" && self.peek().text == ",";
        if first.class != Class::Word || !(is_several || is_whole && self.is_undeclared(first.text))
        {
            return self.change_or_value();
        }
        let binding = self.bindings()?;
        if is_typed {
            self.leave_out_type(&["="]);
        }
        self.expect("=")?;
        let value = self.value_of(&binding)?;
        self.learned.python_signs += 1;
        if is_several {
            let keyword = |reader: &Self, part: &Part| {
                if reader.is_undeclared(&part.written) {
                    "let "
                } else {
                    ""
                }
            };
            self.unpack(first.start, &binding, value, keyword);
        } else {
            let is_shared = self.known.shared.contains(first.text) && self.outside == 0;
            let is_constant = !self.known.changed.contains(&first.start)
                && !self.changes_within(first.start)
                && (is_shared
                    || first.text.ends_with("_SCHEMA")
                    || matches!(first.text, "TRIGGER" | "ANNOTATIONS"));
            let keyword = if is_constant { "const" } else { "let" };
            let end = first.end;
            let text = format!("{keyword} {}", binding.name);
            self.rewrite(
                first.start,
                end,
                text,
                format!("a new variable needs `{keyword}`"),
            );
        }
        for part in &binding.parts {
            if self.is_undeclared(&part.written) {
                self.declare(
                    &part.written,
                    part.at,
                    if is_several {
                        Kind::Unknown
                    } else {
                        value.kind
                    },
                    true,
                );
            }
        }
        if !is_several {
            self.learn_copy(first.text, value);
        }
        Some(())
    }

    /// Whether assigning to `name` is meant to make a variable, and is not a misspelling.
    fn is_undeclared(&self, name: &str) -> bool {
        let is_new = self.known.lets == 0
            || self.lexer.is_python
            || self.known.read.contains(name) && !self.known.declared.contains(name);
        is_new && !GIVEN.contains(&name) && self.find(name).is_none_or(|index| index < self.outside)
    }

    /// An expression, and the assignment to it if one follows.
    pub fn change_or_value(&mut self) -> Option<()> {
        let before = (self.is("++") || self.is("--")).then(|| self.bump());
        let was_read = self.learned.read.contains(self.token.text);
        let first = self.token;
        let target = self.expression()?;
        let is_step = (self.is("++") || self.is("--")) && !self.token.starts_line;
        if let Some(step) = before.or_else(|| is_step.then(|| self.bump())) {
            let text = format!("{} {}= 1", self.text(target), &step.text[1..]);
            self.draft
                .replace(step.start.min(target.start), self.end, text);
            self.note(step.start, format!("Rhai has no `{}`", step.text));
            self.learn_assignment(target, Kind::Number, false);
        } else if ASSIGNMENTS.contains(&self.token.text) {
            if !was_read && self.is("=") && target.end == first.end {
                self.learned.read.remove(first.text);
            }
            self.assignment_to(target)?;
        }
        Some(())
    }

    /// Reads an assignment from its operator on.
    pub fn assignment_to(&mut self, target: Expr) -> Option<()> {
        let name = &self.source[target.start..target.end];
        let operator = self.bump();
        let value = self.expressions()?;
        if matches!(operator.text, "??=" | "||=") {
            let text = format!("= {} ??", self.text(target));
            self.rewrite(
                operator.start,
                operator.end,
                text,
                format!("Rhai has no `{}`", operator.text),
            );
            self.bind(value, 135);
        }
        self.learn_assignment(target, value.kind, operator.text == "=");
        if operator.text == "=" && self.find(name).is_some() {
            self.learn_copy(name, value);
        }
        Some(())
    }

    fn learn_assignment(&mut self, target: Expr, kind: Kind, replaces: bool) {
        let path = &self.source[target.start..target.end];
        let variable = self.find(path);
        match variable {
            Some(index) => _ = self.learned.changed.insert(self.variables[index].at),
            // Rhai lets a script set a field of a constant.
            None if self.context.parses => {}
            None => self.learn_change(target),
        }
        if let Some((_, field)) = path.rsplit_once('.') {
            self.learned.fields.insert(field.to_owned());
        }
        let Some(variable) = variable.map(|index| &mut self.variables[index]) else {
            return;
        };
        variable.kind = match (variable.kind, kind) {
            (before, now) if before == now => now,
            (Kind::Number | Kind::Float, Kind::Number | Kind::Float) => Kind::Number,
            (before, _) if !replaces => before,
            (Kind::Bool, _) | (_, Kind::Bool) => Kind::Unknown,
            (Kind::Optional, _) if !self.context.parses => Kind::Optional,
            _ => Kind::Unknown,
        };
        self.learned.kinds.insert(variable.at, variable.kind);
    }
}
