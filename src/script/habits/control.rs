//! Statements that have blocks: `if`, the loops, `try`, `with` and `switch`.

use super::bindings::Binding;
use super::draft::BREAK;
use super::lexer::Class;
use super::reader::{Expr, Kind, Reader, TIGHT};

const BRACES: &str = "a block goes between braces";
const INDEXES: [&str; 4] = ["i", "j", "idx", "index"];
const LOOP: &str = "a loop is written `for item in items`";

impl Reader<'_> {
    pub fn compound(&mut self) -> Option<()> {
        (self.in_brackets, self.in_condition) = (false, false);
        match self.token.text {
            "{" => self.last_body(""),
            "if" => self.conditional(),
            "for" => self.scoped(Self::for_loop),
            "try" => self.try_catch(),
            "with" => self.scoped(Self::with),
            "switch" => self.switch(),
            "do" => {
                self.bump();
                self.last_body("")?;
                self.word()?;
                self.test().map(drop)
            }
            _ => {
                if self.bump().text == "while" {
                    self.test()?;
                }
                self.last_body("")
            }
        }
    }

    /// Reads a block, and puts `opening` at its start. True if it is Python's, and not yet closed.
    fn body(&mut self, opening: &str) -> Option<bool> {
        let indentation = self.draft.indentation(self.statement).len();
        self.scoped(|reader| {
            let first = reader.token;
            if reader.eat(":") {
                reader.learned.python_signs += 1;
                reader.rewrite(first.start, first.end, format!(" {{{opening}"), BRACES);
                reader.statements(Some(indentation));
                return Some(true);
            } else if reader.eat("{") {
                if !opening.is_empty() {
                    reader.draft.append(first.end, opening);
                }
                reader.statements(None);
                return reader.expect("}").map(|_| false);
            }
            // Only a head that ends in a parenthesis, or an `else`, is JavaScript's.
            let head = &reader.source[..reader.end];
            (head.ends_with(')') || head.ends_with("else")).then_some(())?;
            let end = reader.end;
            reader.statement(false)?;
            reader.draft.append(end, &format!(" {{{opening}"));
            reader.draft.append(reader.end, " }");
            reader.note(end, BRACES);
            reader.note(reader.end, BRACES);
            Some(false)
        })
    }

    /// Closes one of Python's blocks, unless one of `clauses` goes on with its statement. True if one does.
    fn goes_on(&mut self, is_open: bool, clauses: &[&str]) -> bool {
        let indentation = self.draft.indentation(self.statement);
        let is_aligned = self.draft.indentation(self.token.start) == indentation;
        let goes_on = clauses.contains(&self.token.text) && (is_aligned || !is_open);
        if is_open && goes_on {
            self.draft.prepend(self.token.start, "} ");
        } else if is_open {
            let end = self.draft.end_of_line(self.end);
            self.draft.append(end, &format!("{BREAK}{indentation}}}"));
            self.note(end, BRACES);
        }
        goes_on
    }

    pub fn last_body(&mut self, opening: &str) -> Option<()> {
        let is_open = self.body(opening)?;
        self.goes_on(is_open, &[]);
        Some(())
    }

    fn conditional(&mut self) -> Option<()> {
        self.bump();
        loop {
            let test = self.test()?;
            if self.source[test.start..].starts_with("__name__") {
                self.rewrite(
                    test.start,
                    test.end,
                    "true",
                    "a script is always the main program",
                );
            }
            let is_open = self.body("")?;
            if !self.goes_on(is_open, &["else", "elif"]) {
                return Some(());
            } else if self.is("elif") {
                self.respell("else if");
            } else if self.eat("else") && !self.eat("if") {
                return self.last_body("");
            }
        }
    }

    fn for_loop(&mut self) -> Option<()> {
        self.bump();
        if self.is("await") {
            self.leave_out();
        }
        let start = self.token.start;
        let inner = self.peek();
        let is_declared = matches!(inner.text, "let" | "const" | "var");
        let is_javascript = self.is("(")
            && (is_declared || matches!(self.lexer.after(inner).text, "of" | "in" | "="));
        if is_javascript {
            self.seek(if is_declared {
                inner.end
            } else {
                self.token.end
            });
        }
        let is_in_parentheses = self.is("(");
        let binding = self.bindings()?;
        let header = if is_javascript && self.eat("=") {
            self.counting_header(&binding)?
        } else {
            let word = self
                .word()
                .filter(|word| matches!(word.text, "in" | "of"))?;
            let mut items = self.nested(|reader| {
                reader.in_brackets = is_javascript;
                reader.expression()
            })?;
            if is_javascript && word.text == "in" && items.kind == Kind::Unknown {
                items.kind = Kind::Map;
            } else if is_javascript && word.text == "of" && items.kind == Kind::Map {
                self.note(items.start, "a loop cannot go over a map: use `keys()`");
            }
            // Rhai's own `for (item, index) in items`.
            let is_map = self.fits_kind("<map>", items);
            let is_pair = is_in_parentheses && self.is("{") && !self.fits_pairs(items) && !is_map;
            let is_plain = !binding.is_pattern() && word.text == "in";
            let is_kept = !self.is_foreign(start) || !(is_map || items.kind == Kind::File);
            if !is_javascript
                && (is_pair || is_plain && is_kept && !self.changes_within(binding.start))
            {
                self.declare_all(&binding, Kind::Unknown);
                if items.kind != Kind::Range {
                    self.bind(items, 1);
                }
                // This is only to learn what changes. An item that does goes through `loop_header`.
                if items.is_path && is_plain {
                    self.learn_origin(&binding.name, String::new(), items.start);
                }
                return self.last_body("");
            }
            self.loop_header(&binding, items)
        };
        if is_javascript {
            self.expect(")")?;
        }
        // The body's own brace, or what stands for it, comes between the two.
        let (head, opening) = header.split_once(BREAK).unwrap_or((&header, ""));
        let space = if self.source[..start].ends_with(' ') {
            ""
        } else {
            " "
        };
        self.rewrite(start, self.end, format!("{space}{head}"), LOOP);
        self.last_body(opening)
    }

    fn fits_pairs(&self, items: Expr) -> bool {
        matches!(items.kind, Kind::Entries | Kind::Numbered) && !items.is_path
    }

    /// What follows `for`, then a `BREAK` for the brace, then what unpacks the item. Declares the names.
    pub fn loop_header(&mut self, binding: &Binding, items: Expr) -> String {
        self.declare_all(binding, Kind::Unknown);
        let pair = match &binding.parts[..] {
            [first, second] if first.access == "[0]" && second.access == "[1]" => {
                Some((&first.name, &second.name))
            }
            _ => None,
        };
        // Two names with no pairs to take apart mean a map's keys and values, or the index and the item.
        let is_indexed =
            pair.is_some_and(|(first, _)| INDEXES.contains(&first.as_str())) && self.is("{");
        let is_bare = !self.source[items.start..].starts_with('(');
        let (kind, subjects) = match items.kind {
            kind if self.fits_pairs(items) && is_bare => (kind, self.subjects.clone()),
            Kind::Map | Kind::Defaults(_) => (Kind::Entries, vec![self.operand(items, TIGHT)]),
            _ if is_indexed => (Kind::Numbered, vec![self.text(items)]),
            _ => (Kind::Unknown, Vec::new()),
        };
        let source = self.source;
        let path_in = |subject: &String| {
            let found = source[items.start..items.end].find(subject.split(['.', '[']).next()?);
            Some(items.start + found.filter(|_| !subject.contains('('))?)
        };
        if items.is_path && !binding.is_pattern() && kind == Kind::Unknown {
            let (item, index, path) = (
                &binding.name,
                self.unused_name(&format!("{}_index", binding.name)),
                self.text(items),
            );
            self.learn_origin(item, format!("{path}[{index}]"), items.start);
            if self.changes_within(binding.start) {
                return format!("({item}, {index}) in {path}{BREAK}");
            }
        }
        match (pair, kind, &subjects[..]) {
            (Some((key, value)), Kind::Entries, [map]) => {
                if let Some(at) = path_in(map) {
                    self.learn_origin(value, format!("{map}[{key}]"), at);
                }
                format!("{key} in {map}.keys(){BREAK} let {value} = {map}[{key}];")
            }
            (Some((index, item)), Kind::Numbered, [items]) => {
                if let Some(at) = path_in(items) {
                    self.learn_origin(item, format!("{items}[{index}]"), at);
                }
                format!("({item}, {index}) in {items}{BREAK}")
            }
            (Some((index, item)), Kind::Numbered, [items, first]) => {
                format!("({item}, {index}) in {items}{BREAK} let {index} = {index} + {first};")
            }
            _ => {
                let items = if items.kind == Kind::Range {
                    self.text(items)
                } else {
                    self.as_array(items, 1)
                };
                format!("{} in {items}{BREAK}{}", binding.name, binding.unpacking())
            }
        }
    }

    /// The rest of `for (let i = 0; i < n; i++)`.
    fn counting_header(&mut self, binding: &Binding) -> Option<String> {
        self.declare_all(binding, Kind::Number);
        let name = &binding.name;
        let header = self.bracketed(|reader| {
            let first = reader.expression()?;
            (reader.eat(";") && reader.eat(name)).then_some(())?;
            let comparison = reader.bump().text;
            let bound = reader.binary(140)?;
            reader.expect(";")?;
            let tokens = [reader.bump().text, reader.bump().text];
            let operator = *tokens.iter().find(|token| *token != name)?;
            let step = match operator {
                "++" | "--" => "1".to_owned(),
                "+=" | "-=" => reader.expression().map(|step| reader.operand(step, 180))?,
                _ => return None,
            };
            let (first, bound) = (reader.operand(first, 150), reader.operand(bound, 150));
            Some(match (comparison, operator) {
                ("<", "++") => format!("{first}..{bound}"),
                ("<=", "++") => format!("{first}..={bound}"),
                ("<", "+=") => format!("range({first}, {bound}, {step})"),
                ("<=", "+=") => format!("range({first}, {bound} + 1, {step})"),
                (">", "--" | "-=") => format!("range({first}, {bound}, -{step})"),
                (">=", "--" | "-=") => format!("range({first}, {bound} - 1, -{step})"),
                _ => return None,
            })
        });
        if header.is_none() {
            self.note(
                binding.start,
                "a loop counts with `for i in 0..n`, or tests with `while`",
            );
        }
        Some(format!("{name} in {}", header?))
    }

    fn try_catch(&mut self) -> Option<()> {
        self.bump();
        let mut is_open = self.body("")?;
        let mut has_caught = false;
        while self.goes_on(is_open, &["catch", "except", "finally"]) {
            let (keyword, outer) = (self.bump(), self.variables.len());
            let mut name = None;
            if keyword.text == "except" {
                while !self.is(":") && !self.is("{") && self.token.class != Class::End {
                    name = if self.bump().text == "as" {
                        Some(self.token)
                    } else {
                        name
                    };
                }
                let text = name.map_or("catch".to_owned(), |name| format!("catch ({})", name.text));
                self.rewrite(
                    keyword.start,
                    self.end,
                    text,
                    "`except` is written `catch`, and takes every error",
                );
            } else if self.eat("(") {
                name = self.word();
                self.expect(")")?;
            }
            if keyword.text == "finally" {
                self.note(keyword.start, "Rhai has no `finally`: do this after the `try`, and before any `throw` in its `catch`");
            } else if std::mem::replace(&mut has_caught, true) {
                self.note(
                    keyword.start,
                    "a `try` has one `catch`: tell errors apart by their `kind`",
                );
            }
            if let Some(name) = name {
                self.declare(name.text, name.start, Kind::Caught, false);
            }
            is_open = self.body("")?;
            if name.is_some() {
                self.variables.remove(outer);
            }
        }
        Some(())
    }

    /// `with open(path) as file:`
    fn with(&mut self) -> Option<()> {
        let start = self.bump().start;
        let value = self.expression()?;
        self.expect("as")?;
        let name = self.word()?;
        self.declare(name.text, name.start, value.kind, false);
        let text = format!("let {} = {};", name.text, self.text(value));
        self.rewrite(start, self.end, text, "Rhai has no `with`");
        self.last_body("")
    }

    fn switch(&mut self) -> Option<()> {
        self.bump();
        self.expression()?;
        self.expect("{")?;
        while self.is("case") || self.is("default") {
            self.scoped(Self::javascript_case)?;
        }
        while !self.eat("}") {
            self.in_case = true;
            let case = self.binary(0).and_then(|case| {
                if self.eat("if") {
                    self.binary(0)
                } else {
                    Some(case)
                }
            });
            self.in_case = false;
            case.and(self.expect("=>"))?;
            self.nested(|reader| {
                reader.in_brackets = true;
                match reader.is("{") && !reader.is_map(false) {
                    true => reader.last_body(""),
                    false => reader.simple(),
                }
            })?;
            self.eat(",");
        }
        Some(())
    }

    fn javascript_case(&mut self) -> Option<()> {
        let (start, mut values) = (self.token.start, Vec::new());
        while self.is("case") || self.is("default") {
            values.push(match self.bump().text {
                "case" => self.key().map(|value| self.text(value))?,
                _ => "_".to_owned(),
            });
            self.expect(":")?;
        }
        let cases = if values.iter().any(|value| value == "_") {
            "_".to_owned()
        } else {
            values.join(" | ")
        };
        let reason = "a case is written `value => { … }`, with no `break`";
        self.rewrite(start, self.end, format!("{cases} => {{"), reason);
        let mut last = "";
        while !matches!(self.token.text, "case" | "default" | "}") {
            let first = self.token;
            self.statement(false)?;
            if first.text == "break" {
                self.rewrite(first.start, self.end, "", reason);
            }
            last = first.text;
        }
        if !self.is("}") && !matches!(last, "break" | "return" | "throw" | "continue") {
            self.note(
                self.end,
                "a case does not go on into the next: repeat what they share",
            );
        }
        self.draft.append(self.end, " }");
        self.note(self.end, reason);
        Some(())
    }
}
