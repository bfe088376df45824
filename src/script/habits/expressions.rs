//! Operators, conditions and indexes.

use super::calls::level_of;
use super::lexer::Class;
use super::reader::{Expr, Kind, Reader, TIGHT};
use super::table::{OPERATIONS, OPERATORS, TYPES};

const UNARY: u8 = 220;
const COMPARISON: u8 = 90;

impl Reader<'_> {
    pub fn expression(&mut self) -> Option<Expr> {
        self.nested(|reader| {
            let first = reader.binary(0)?;
            let (test, then) = if reader.eat("?") {
                let test = reader.truth(first, true);
                let then = reader.bracketed(|reader| reader.branch(first))?;
                reader.expect(":")?;
                (test, then)
            } else if reader.is("if") && reader.continues() && !reader.context.parses {
                reader.bump();
                let test = reader.test()?;
                reader.expect("else")?;
                (test, first)
            } else {
                return Some(first);
            };
            reader.in_condition = false;
            let otherwise = reader.branch(first)?;
            let [test, yes, no] = [test, then, otherwise].map(|it| reader.text(it));
            let text = match no.starts_with("if ") && otherwise.level == 1 {
                true => format!("if {test} {{ {yes} }} else {no}"),
                false => format!("if {test} {{ {yes} }} else {{ {no} }}"),
            };
            let reason = "a choice is written `if … { a } else { b }`";
            reader.rewrite(first.start, reader.end, text, reason);
            let kind = if then.kind == otherwise.kind {
                then.kind
            } else {
                Kind::Unknown
            };
            Some(reader.since(first.start, kind, 1))
        })
    }

    /// A branch of the choice that begins with `first`. If that is a statement, the branch may be one too.
    fn branch(&mut self, first: Expr) -> Option<Expr> {
        let start = self.token.start;
        match first.start == self.statement {
            true => self
                .change_or_value()
                .map(|()| self.since(start, Kind::Unknown, TIGHT)),
            false => self.expression(),
        }
    }

    /// An expression that must be true or false, up to an `if` or a `?`.
    pub fn test(&mut self) -> Option<Expr> {
        self.nested(|reader| {
            reader.in_condition = true;
            let test = reader.binary(0)?;
            Some(reader.truth(test, true))
        })
    }

    /// Makes `expr` say whether it counts as true in the other languages, or else as false.
    pub fn truth(&mut self, expr: Expr, wanted: bool) -> Expr {
        let whole = |(group, _): &(Expr, Expr)| (group.start, group.end) == (expr.start, expr.end);
        if let Some((_, inner)) = self.group.filter(whole).filter(|_| wanted) {
            let kind = self.truth(inner, true).kind;
            return Expr { kind, ..expr };
        }
        if !self.is_foreign(expr.start) {
            return expr;
        }
        let [yes, no] = match expr.kind {
            Kind::Bool => return expr,
            Kind::Number | Kind::Float => ["$0 != 0", "$0 == 0"],
            Kind::Text => ["$0 != \"\"", "$0 == \"\""],
            Kind::Array | Kind::Map | Kind::Defaults(_) if self.lexer.is_python => {
                ["bool($0)", "!bool($0)"]
            }
            Kind::Unknown if self.is_foreign_line(expr.start) => ["bool($0)", "!bool($0)"],
            Kind::Unknown => return expr,
            _ => ["$0 != ()", "$0 == ()"],
        };
        let rhai = if wanted { yes } else { no };
        let text = self.fill(rhai, Some(expr), &[]);
        self.rewrite(
            expr.start,
            expr.end,
            text,
            "a condition must be true or false",
        );
        Expr {
            kind: Kind::Bool,
            level: level_of(rhai).max(COMPARISON),
            is_path: false,
            ..expr
        }
    }

    /// Operands, and the operators between them that bind at least as closely as `least`.
    pub fn binary(&mut self, least: u8) -> Option<Expr> {
        let mut left = self.nested(Self::unary)?;
        let mut compared = None;
        loop {
            let written = match (self.token.text, self.token.class == Class::Word) {
                ("not", true) if self.peek().text == "in" => "not in",
                ("is", true) if self.peek().text == "not" => "is not",
                (written, _) => written,
            };
            let found = OPERATORS
                .iter()
                .find(|(it, _, level)| *it == written && *level >= least);
            let Some(&(_, operator, level)) = found else {
                return Some(left);
            };
            let start = self.token.start;
            written.split(' ').for_each(|_| _ = self.bump());
            let place = (start, self.end);
            if written != operator {
                self.rewrite(
                    start,
                    self.end,
                    operator,
                    format!("`{written}` is written `{operator}`"),
                );
            }
            if operator == ".." && (self.is("]") || self.is(")")) {
                return Some(self.since(left.start, Kind::Range, level));
            }
            // Whether `a || b || "c"` chooses a value shows only at its end.
            let tighter = level + u8::from(operator != "||");
            let right = self.nested(|reader| reader.binary(tighter))?;
            let is_order = level == 130;
            if let Some(middle) = compared.filter(|_| is_order) {
                let text = format!("&& {} {operator}", self.text(middle));
                self.rewrite(place.0, place.1, text, "comparisons are joined by `&&`");
                left = self.since(left.start, Kind::Bool, 60);
            } else {
                left = self.combine(left, (written, operator, level), place, right);
            }
            compared = is_order.then_some(right);
        }
    }

    fn combine(
        &mut self,
        mut left: Expr,
        (written, operator, mut level): (&str, &str, u8),
        (start, end): (usize, usize),
        mut right: Expr,
    ) -> Expr {
        let is_it = |(kind, sign, _): &&(Kind, &str, &str)| (*kind, *sign) == (left.kind, operator);
        if let Some((kind, _, rhai)) = OPERATIONS.iter().find(is_it) {
            let text = self.fill(rhai, Some(left), &[right]);
            self.rewrite(
                left.start,
                self.end,
                text,
                format!("Rhai's `{operator}` does not do this"),
            );
            return self.since(left.start, *kind, level_of(rhai));
        }
        let has = |kind| left.kind == kind || right.kind == kind;
        let is_value = |expr: Expr| !matches!(expr.kind, Kind::Bool | Kind::Unknown);
        let is_default =
            !self.in_condition && !has(Kind::Bool) && (is_value(left) || is_value(right));
        let kind = match operator {
            "||" if is_default && self.may_be_empty(left, right) => {
                let rhai = match self.text(left).replace(".get(", "").contains('(') {
                    true => "{ let found = $0; if bool(found) { found } else { $1 } }",
                    false => "if bool($0) { $0 } else { $1 }",
                };
                let text = self.fill(rhai, Some(left), &[right]);
                self.draft.forget_note(start);
                self.rewrite(
                    left.start,
                    self.end,
                    text,
                    "`||` gives only true or false, and `??` would keep an empty value",
                );
                return self.since(left.start, right.kind, 0);
            }
            "||" if is_default => {
                let reason = "a default is written `??`, and takes the place of `()` alone";
                self.draft.forget_note(start);
                self.rewrite(start, end, "??", reason);
                level = 135;
                right.kind
            }
            "||" | "&&" => {
                (left, right) = (self.truth(left, true), self.truth(right, true));
                Kind::Bool
            }
            "==" | "!=" if self.source[left.start..].starts_with("typeof ") => {
                let name = self.source[right.start..right.end].trim_matches(['"', '\'']);
                let types = TYPES.iter().find(|(known, _)| *known == name);
                if let Some((_, types)) = types {
                    self.draft
                        .replace(start, end, if operator == "==" { "in" } else { "!in" });
                    self.draft.replace(right.start, right.end, *types);
                }
                Kind::Bool
            }
            "%" if left.kind == Kind::Text => {
                let is_tuple =
                    right.kind == Kind::Array && self.source[right.start..].starts_with('(');
                let values = if is_tuple {
                    std::mem::take(&mut self.tuple)
                } else {
                    vec![right]
                };
                return self.fill_template(
                    left,
                    '%',
                    &Vec::from_iter(values.into_iter().map(|it| (None, it))),
                );
            }
            "/" if written == "/" && !has(Kind::Float) && self.is_foreign(start) => {
                self.rewrite(
                    start,
                    end,
                    "* 1.0 /",
                    "dividing two integers drops the fraction",
                );
                Kind::Float
            }
            "??" => right.kind,
            ".." | "..=" => Kind::Range,
            "+" if has(Kind::Text) => Kind::Text,
            "+" if has(Kind::Array) => Kind::Array,
            _ if (COMPARISON..=130).contains(&level) => Kind::Bool,
            _ if level >= 150 && has(Kind::Float) => Kind::Float,
            _ if level >= 150 && left.kind == Kind::Number && right.kind == Kind::Number => {
                Kind::Number
            }
            _ => Kind::Unknown,
        };
        self.bind(left, level);
        self.bind(right, level + u8::from(level >= 150));
        self.since(left.start, kind, level)
    }

    /// Whether `value || default` differs from `value ?? default`.
    fn may_be_empty(&self, value: Expr, default: Expr) -> bool {
        let is_empty = matches!(
            &*self.text(default),
            "0" | "0.0" | "\"\"" | "[]" | "#{}" | "()" | "null"
        );
        !is_empty && value.kind != Kind::Optional
    }

    fn unary(&mut self) -> Option<Expr> {
        let sign = self.token;
        let is_prefix =
            sign.class == Class::Symbol || self.find(sign.text).is_none() && !self.context.parses;
        match sign.text {
            "!" | "not" if is_prefix => {
                self.bump();
                self.in_condition = true;
                let operand = self.binary(if sign.text == "!" { UNARY } else { COMPARISON })?;
                let negated = self.truth(operand, false);
                let (text, level) = match negated.kind != operand.kind {
                    true => (self.text(negated), negated.level),
                    false if sign.text == "!" && operand.level >= UNARY => {
                        return Some(self.since(sign.start, Kind::Bool, UNARY));
                    }
                    false => (format!("!{}", self.operand(operand, UNARY)), UNARY),
                };
                self.draft.replace(sign.start, self.end, text);
                if sign.text == "not" {
                    self.note(sign.start, "`not` is written `!`");
                }
                Some(self.since(sign.start, Kind::Bool, level))
            }
            "-" | "+" | ".." | "..=" => {
                self.bump();
                if self.is("]") {
                    return Some(self.since(sign.start, Kind::Range, TIGHT));
                }
                let operand = self.nested(Self::unary)?;
                self.bind(operand, UNARY);
                Some(self.since(sign.start, operand.kind, UNARY))
            }
            "await" | "async" | "new"
                if is_prefix && (self.peek().class == Class::Word || self.peek().text == "(") =>
            {
                self.leave_out();
                let operand = self.nested(Self::unary)?;
                Some(self.since(sign.start, operand.kind, operand.level))
            }
            "typeof" if is_prefix => {
                self.bump();
                let operand = self.nested(Self::unary)?;
                let reason = "`typeof x` is written `type_of(x)`";
                self.rewrite(
                    sign.start,
                    self.end,
                    format!("type_of({})", self.text(operand)),
                    reason,
                );
                Some(self.since(sign.start, Kind::Text, TIGHT))
            }
            _ => self.postfix(),
        }
    }

    fn postfix(&mut self) -> Option<Expr> {
        let mut expr = self.primary()?;
        loop {
            expr = match self.token.text {
                "?." if self.peek().text == "[" => {
                    self.respell("?");
                    self.index(expr)?
                }
                "." | "?." => {
                    self.bump();
                    self.member(expr)?
                }
                "[" | "?[" if self.continues() => self.index(expr)?,
                "::" if self.peek().class == Class::Word => {
                    self.bump();
                    self.bump();
                    self.arguments(false)?;
                    self.since(expr.start, Kind::Unknown, TIGHT)
                }
                "(" if self.continues() && expr.kind == Kind::Closure => {
                    self.draft.append(expr.end, ".call");
                    self.note(expr.end, "a closure is called with `.call`");
                    self.arguments(false)?;
                    self.since(expr.start, Kind::Unknown, TIGHT)
                }
                "instanceof" => {
                    let word = self.bump();
                    self.note(
                        word.start,
                        "there are no classes: ask `type_of(x)`, or `error.kind`",
                    );
                    self.word()?;
                    self.since(expr.start, Kind::Bool, TIGHT)
                }
                _ => return Some(expr),
            };
        }
    }

    fn index(&mut self, owner: Expr) -> Option<Expr> {
        let open = self.bump();
        let parts = self.bracketed(|reader| {
            let mut parts = vec![None];
            while !reader.eat("]") {
                if reader.is(":") || reader.is("::") {
                    parts.extend(reader.bump().text.chars().map(|_| None));
                } else if parts.pop()?.is_none() {
                    parts.push(Some(reader.key()?));
                } else {
                    return None;
                }
            }
            Some(parts)
        })?;
        self.bind(owner, TIGHT);
        let owner = Expr {
            level: TIGHT,
            ..owner
        };
        let bound = |part: Option<Expr>| part.map(|it| self.operand(it, 150)).unwrap_or_default();
        let reason = "a slice is written `items[1..3]`";
        match parts[..] {
            [Some(key)] => return Some(self.item(owner, key)),
            [None, None] => self.rewrite(open.start, self.end, "", "every value is a copy already"),
            [from, to] => {
                let text = format!("{}{}..{}]", open.text, bound(from), bound(to));
                self.rewrite(open.start, self.end, text, reason);
            }
            [None, None, step] if bound(step) == "-1" && owner.kind != Kind::Text => {
                let text = self.fill(
                    "({ let copy = $0; copy.reverse(); copy })",
                    Some(owner),
                    &[],
                );
                self.rewrite(owner.start, self.end, text, "a slice has no step");
            }
            [_, _, _] => self.note(
                open.start,
                "a slice has no step: use `range(from, to, step)`",
            ),
            _ => return None,
        }
        Some(self.since(owner.start, owner.kind, TIGHT))
    }

    fn item(&mut self, owner: Expr, key: Expr) -> Expr {
        let mut item = Expr {
            is_path: owner.is_path,
            ..self.since(owner.start, Kind::Unknown, TIGHT)
        };
        if self.is_global(owner, "os.environ") || self.is_global(owner, "process.env") {
            let text = format!("env({})", self.text(key));
            self.rewrite(owner.start, self.end, text, "a variable is read with `env`");
            item.kind = Kind::Optional;
        } else if let Kind::Defaults(default) = owner.kind
            && !self.is("=")
        {
            let path = self.text(item);
            let text = match owner.start == self.statement {
                true => format!("{path} = {path} ?? {default}; {path}"),
                false => format!("({path} ?? {default})"),
            };
            self.rewrite(owner.start, self.end, text, "a missing key gives `()`");
            self.entry = Some((self.end, path));
            item.kind = if default == "0" {
                Kind::Number
            } else {
                Kind::Array
            };
        }
        item
    }

    fn primary(&mut self) -> Option<Expr> {
        let token = self.token;
        let is_variable = token.class == Class::Word && self.find(token.text).is_some();
        let kind = match (token.class, token.text) {
            _ if self.is_arrow() => return self.closure(),
            _ if is_variable => return self.name(),
            (Class::Quoted, _) => return self.strings(),
            (_, "|" | "||" | "lambda" | "function") => return self.closure(),
            (_, "(") => return self.parenthesised(),
            (_, "[") => return self.array(),
            (_, "#{") => return self.map(),
            (_, "{") if self.is_map(true) => return self.map(),
            (_, "/") => return self.regex(),
            (_, "{" | "if" | "switch" | "while" | "loop" | "for" | "do") => {
                self.nested(Self::compound)?;
                Kind::Unknown
            }
            (_, "throw" | "return" | "break" | "continue") => {
                self.simple()?;
                Kind::Unknown
            }
            (_, "true" | "false" | "null") => {
                self.bump();
                if token.text == "null" {
                    Kind::Optional
                } else {
                    Kind::Bool
                }
            }
            (Class::Number, text) => {
                match text.starts_with('.') {
                    true => self.respell(&format!("0{text}")),
                    false => _ = self.bump(),
                }
                if text.contains('.') {
                    Kind::Float
                } else {
                    Kind::Number
                }
            }
            _ => return self.name(),
        };
        Some(self.since(token.start, kind, TIGHT))
    }

    fn parenthesised(&mut self) -> Option<Expr> {
        let (open, in_condition) = (self.bump(), self.in_condition);
        let (mut has_comma, mut assigned) = (false, None);
        let items = self.list(")", |reader| {
            reader.in_condition = in_condition;
            let item = reader.expression()?;
            if open.start == reader.statement && matches!(reader.token.text, "=" | "||=" | "??=") {
                assigned = Some(reader.text(item));
                reader.assignment_to(item)?;
            }
            has_comma |= reader.is(",");
            reader.comprehension(item, None)
        })?;
        if let Some(target) = assigned {
            let text = format!("{}; {target}", self.draft.text(open.end, self.end - 1));
            self.rewrite(open.start, self.end, text, "an assignment has no value");
            return Some(self.since(open.start, Kind::Unknown, TIGHT));
        }
        match items[..] {
            [] => Some(self.since(open.start, Kind::Optional, TIGHT)),
            [only] if !has_comma => {
                let group = self.since(open.start, only.kind, TIGHT);
                self.group = Some((group, only));
                Some(group)
            }
            _ => {
                self.rewrite(
                    open.start,
                    open.end,
                    "[",
                    "an array takes the place of a tuple",
                );
                self.draft.replace(self.end - 1, self.end, "]");
                self.tuple = items;
                Some(self.since(open.start, Kind::Array, TIGHT))
            }
        }
    }

    /// An expression, or several with commas between them, as Python has after `=` and `return`.
    pub fn expressions(&mut self) -> Option<Expr> {
        let first = self.expression()?;
        if !self.is(",") || !self.lexer.is_python || self.in_brackets {
            return Some(first);
        }
        while self.eat(",") {
            self.expression()?;
        }
        let text = format!("[{}]", self.draft.text(first.start, self.end));
        self.rewrite(
            first.start,
            self.end,
            text,
            "an array takes the place of a tuple",
        );
        Some(self.since(first.start, Kind::Array, TIGHT))
    }
}
