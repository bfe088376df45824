//! Strings and patterns: their quotes, escapes and holes.

use super::lexer::{Class, quote_of, word_length};
use super::reader::{Expr, Kind, Reader, TIGHT};

impl Reader<'_> {
    /// A string, or several side by side, which Python joins.
    pub fn strings(&mut self) -> Option<Expr> {
        let mut all = self.string(false)?;
        while self.token.class == Class::Quoted && self.in_brackets && self.lexer.is_python {
            self.draft.append(self.end, " +");
            self.note(self.end, "strings are joined by `+`");
            self.string(false)?;
            all = self.since(all.start, Kind::Text, 150);
        }
        Some(all)
    }

    /// An index or a key, where one character between single quotes is meant as a string.
    pub fn key(&mut self) -> Option<Expr> {
        match self.token.class == Class::Quoted && matches!(self.peek().text, ":" | "]") {
            true => self.string(true),
            false => self.expression(),
        }
    }

    fn string(&mut self, is_key: bool) -> Option<Expr> {
        let token = self.token;
        let (prefix, quoted) = token.text.split_at(word_length(token.text));
        let quote = quote_of(quoted);
        let inside = match quote {
            "#" => "",
            _ => quoted[quote.len()..].strip_suffix(quote)?,
        };
        let start = token.end - quote.len() - inside.len();
        let is_character = inside.strip_prefix('\\').unwrap_or(inside).chars().count() == 1;
        let is_character = is_character || self.context.parses;
        match (prefix, quote) {
            (_, "#") => {}
            ("", "`") => self.backticks(start, inside)?,
            ("", "\"") if self.context.parses => {}
            ("", "'")
                if is_character
                    && !is_key
                    && !self.known.has_single_quotes
                    && !self.is_foreign_file() => {}
            ("r", _) => self.rewrite(
                token.start,
                token.end,
                raw(inside),
                "a raw string goes between backticks",
            ),
            _ => {
                let is_template = prefix.contains('f') || quote.len() == 3;
                let text = self.requoted(start, inside, prefix, is_template)?;
                let reason = match quote {
                    _ if prefix.contains('f') => "values go into text between backticks",
                    "'" => "a string takes double quotes",
                    "\"" => "Rhai does not know this escape",
                    _ => "text of several lines goes between backticks",
                };
                self.learned.has_single_quotes |= quote == "'" && !is_character;
                if text != token.text {
                    self.rewrite(token.start, token.end, text, reason);
                }
            }
        }
        self.seek(token.end);
        Some(self.since(token.start, Kind::Text, TIGHT))
    }

    fn backticks(&mut self, start: usize, inside: &str) -> Option<()> {
        let mut at = start;
        while let Some(found) = self.source.get(at..start + inside.len())?.find(['$', '\\']) {
            at += found;
            let rest = &self.source[at..];
            let escape = rest
                .get(..2)
                .filter(|_| self.is_foreign(at) && !self.context.parses);
            at += match escape {
                _ if rest.starts_with("${") => {
                    let value = self.hole(at + 2)?;
                    self.is("}").then_some(())?;
                    if let Some(text) = self.made_text(value) {
                        self.rewrite(
                            value.start,
                            value.end,
                            text,
                            "a map does not go into text as it is",
                        );
                    }
                    self.token.end - at
                }
                Some(escape @ ("\\n" | "\\t" | "\\`")) => {
                    let text = if escape == "\\`" {
                        "``".into()
                    } else {
                        format!("${{\"{escape}\"}}")
                    };
                    self.rewrite(at, at + 2, text, "backticks take no escapes");
                    2
                }
                Some("\\\\") => 2,
                _ => 1,
            };
        }
        Some(())
    }

    fn hole(&mut self, at: usize) -> Option<Expr> {
        self.seek(at);
        self.bracketed(Self::expression)
    }

    /// `value` as text, if it cannot go into a string as it is.
    pub fn made_text(&self, value: Expr) -> Option<String> {
        let rhai = match value.kind {
            Kind::Caught if self.is_foreign(value.start) && !self.context.parses => "$0.message",
            Kind::Map | Kind::Defaults(_) if self.is_foreign(value.start) => "to_json($0)",
            _ => return None,
        };
        Some(self.fill(rhai, Some(value), &[]))
    }

    /// The string that has `inside` at `start`, between double quotes or as a template.
    fn requoted(
        &mut self,
        start: usize,
        inside: &str,
        prefix: &str,
        is_template: bool,
    ) -> Option<String> {
        let is_formatted = prefix.contains('f');
        let (mut text, mut at) = (String::new(), 0);
        while let Some(next) = inside.get(at..)?.chars().next() {
            at += next.len_utf8();
            let following = inside[at..].chars().next();
            match (next, following) {
                ('{', Some('{')) | ('}', Some('}')) if is_formatted => {
                    text.push(next);
                    at += 1;
                }
                ('$', Some('{')) if is_template => {
                    text += if is_formatted { "$" } else { "${\"$\"}" }
                }
                ('{', _) if is_formatted => {
                    let value = self.hole(start + at)?;
                    let format = self.source[self.token.start..].split('}').next()?;
                    at = self.token.start + format.len() + 1 - start;
                    text += &self.formatted(value, format)?;
                }
                ('\\', Some(escaped)) if !prefix.contains('r') => {
                    at += escaped.len_utf8();
                    text += &match (escaped, is_template) {
                        ('\'', _) | ('"' | '\\', true) => escaped.to_string(),
                        ('n' | 't' | 'r', true) => format!("${{\"\\{escaped}\"}}"),
                        ('\n', true) => String::new(),
                        ('u' | 'x', true) => {
                            let code = inside.get(at..at + if escaped == 'u' { 4 } else { 2 })?;
                            at += code.len();
                            format!("${{\"\\{escaped}{code}\"}}")
                        }
                        ('n' | 't' | 'r' | 'u' | 'U' | 'x' | '"' | '\\' | '\n', false)
                        | (_, true) => {
                            format!("\\{escaped}")
                        }
                        _ => format!("\\\\{escaped}"),
                    };
                }
                ('`', _) if is_template => text += "``",
                ('"', _) if !is_template => text += "\\\"",
                _ => text.push(next),
            }
        }
        let quote = if is_template { '`' } else { '"' };
        Some(format!("{quote}{text}{quote}"))
    }

    /// The values with a space between them, as `print` shows several.
    pub fn as_one_text(&self, values: &[Expr]) -> String {
        if let [only] = values {
            return self.text(*only);
        }
        let piece = |value: &Expr| {
            let text = self.made_text(*value).unwrap_or_else(|| self.text(*value));
            let inside = text.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
            let inside = inside.filter(|it| !it.contains(['"', '\\', '`', '$']));
            let template = text.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
            let inside = inside.or(template.filter(|it| !it.contains('`')));
            inside.map_or_else(|| format!("${{{text}}}"), str::to_owned)
        };
        format!("`{}`", Vec::from_iter(values.iter().map(piece)).join(" "))
    }

    /// JavaScript's `/pattern/flags`.
    pub fn regex(&mut self) -> Option<Expr> {
        let start = self.token.start;
        let line = &self.source[start + 1..self.draft.end_of_line(start)];
        let (mut is_escaped, mut in_class) = (false, false);
        let length = line.find(|c| {
            let is_plain = !is_escaped;
            is_escaped = is_plain && c == '\\';
            in_class = if is_plain && matches!(c, '[' | ']') {
                c == '['
            } else {
                in_class
            };
            is_plain && !in_class && c == '/'
        })?;
        let flags = &line[length + 1..][..word_length(&line[length + 1..])];
        let modes = match flags.replace(['g', 'u', 'y'], "") {
            modes if modes.is_empty() => modes,
            modes => format!("(?{modes})"),
        };
        let end = start + length + 2 + flags.len();
        let text = format!(
            "regex({})",
            raw(&(modes + line[..length].replace("\\/", "/").as_str()))
        );
        self.rewrite(start, end, text, "a pattern is made by `regex`");
        self.seek(end);
        let kind = if flags.contains('g') {
            Kind::GlobalRegex
        } else {
            Kind::Regex
        };
        Some(self.since(start, kind, TIGHT))
    }
}

/// A string that holds exactly `text`.
fn raw(text: &str) -> String {
    match text.contains('`') || text.contains("${") || text.contains("\\n") {
        true => format!("#\"{text}\"#"),
        false => format!("`{text}`"),
    }
}
