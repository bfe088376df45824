//! The tokens of Rhai, JavaScript and Python together.

#[rustfmt::skip]
const SYMBOLS: [&str; 36] = [
    "===", "!==", "...", "..=", "**=", "??=", "||=", "<<=", ">>=", "#{", "=>", "->", "==", "!=", "<=", ">=",
    "&&", "||", "??", "?.", "?[", "::", "..", "**", "++", "--", "+=", "-=", "*=", "/=", "%=", "|=", "&=", "^=",
    "<<", ">>",
];
/// Of strings within the holes of strings.
const MAX_NESTING: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Word,
    Number,
    /// A whole string, with its prefix and its holes.
    Quoted,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
    pub end: usize,
    pub starts_line: bool,
}

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    pub source: &'a str,
    /// Then `//` may be a division.
    pub is_python: bool,
    /// Then a backslash does not escape a backtick.
    pub is_rhai: bool,
}

impl<'a> Lexer<'a> {
    pub fn of_rhai(source: &'a str) -> Self {
        Self {
            source,
            is_python: false,
            is_rhai: true,
        }
    }

    /// The first token from `from` on. `on_python` is given the place of each `#` that begins a
    /// comment before it, and of each `\` that continues a line.
    pub fn token(self, from: usize, on_python: &mut dyn FnMut(usize)) -> Token<'a> {
        let (start, starts_line) = self.skip_blank(from, on_python);
        let (class, length) = self.measure(&self.source[start..], 0);
        Token {
            class,
            text: &self.source[start..start + length],
            start,
            end: start + length,
            starts_line,
        }
    }

    pub fn after(self, token: Token) -> Token<'a> {
        self.token(token.end, &mut |_| ())
    }

    fn skip_blank(self, from: usize, on_python: &mut dyn FnMut(usize)) -> (usize, bool) {
        let (mut at, mut starts_line) = (from, from == 0);
        loop {
            let rest = &self.source[at..];
            let line = || rest.find('\n').unwrap_or(rest.len());
            at += match rest.chars().next() {
                Some(blank) if blank.is_whitespace() => {
                    starts_line |= blank == '\n';
                    blank.len_utf8()
                }
                Some('#') if at == 0 && rest.starts_with("#!") => line(),
                Some('#') if !rest.starts_with("#{") && raw_length(rest).is_none() => {
                    on_python(at);
                    line()
                }
                Some('\\') if rest.starts_with("\\\n") => {
                    on_python(at);
                    2
                }
                Some('/') if rest.starts_with("/*") => comment_length(rest),
                Some('/') if rest.starts_with("//") => {
                    if self.is_python && !starts_line && is_divisor(&rest[2..line()]) {
                        return (at, false);
                    }
                    line()
                }
                _ => return (at, starts_line),
            };
        }
    }

    fn measure(self, rest: &str, nesting: usize) -> (Class, usize) {
        let Some(first) = rest.chars().next() else {
            return (Class::End, 0);
        };
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        if starts_with_digit(rest) || first == '.' && starts_with_digit(&rest[1..]) {
            let whole = word_length(rest);
            let fraction = rest[whole..].strip_prefix('.');
            let fraction = fraction.filter(|after| starts_with_digit(after));
            let fraction = fraction.map_or(0, |digits| 1 + word_length(digits));
            return (Class::Number, whole + fraction);
        }
        let word = word_length(rest);
        let is_prefix = matches!(&rest[..word], "" | "f" | "r" | "b" | "rf" | "fr");
        if is_prefix && rest[word..].starts_with(['"', '\'']) || first == '`' {
            return (Class::Quoted, self.string_length(rest, word, nesting));
        } else if word > 0 {
            return (Class::Word, word);
        } else if let Some(length) = raw_length(rest) {
            return (Class::Quoted, length);
        } else if rest.starts_with("//") {
            return (Class::Symbol, 2);
        } else if rest.starts_with("!in") && word_length(&rest[1..]) == 2 {
            return (Class::Symbol, 3);
        }
        let symbol = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
        (Class::Symbol, symbol.map_or(first.len_utf8(), |s| s.len()))
    }

    /// A string that is not closed ends with its line.
    fn string_length(self, text: &str, prefix: usize, nesting: usize) -> usize {
        let quote = quote_of(&text[prefix..]);
        let (is_backtick, is_formatted) = (quote == "`", text[..prefix].contains('f'));
        let mut at = prefix + quote.len();
        while let Some(next) = text[at..].chars().next() {
            let rest = &text[at..];
            let opens_hole = is_backtick && rest.starts_with("${") || is_formatted && next == '{';
            at += match next {
                '`' if is_backtick && rest.starts_with("``") => 2,
                '{' if is_formatted && rest.starts_with("{{") => 2,
                _ if rest.starts_with(quote) => return at + quote.len(),
                '\n' if quote.len() == 1 && !is_backtick => return at,
                '\\' if !(is_backtick && self.is_rhai) => {
                    1 + rest[1..].chars().next().map_or(0, char::len_utf8)
                }
                _ if opens_hole && nesting < MAX_NESTING => self.hole_length(rest, nesting + 1),
                _ => next.len_utf8(),
            };
        }
        at
    }

    fn hole_length(self, text: &str, nesting: usize) -> usize {
        let (mut at, mut depth) = (0, 0);
        loop {
            let (class, length) = self.measure(&text[at..], nesting);
            let token = &text[at..at + length];
            at += length;
            depth += i32::from(matches!(token, "{" | "#{")) - i32::from(token == "}");
            if class == Class::End || token == "}" && depth == 0 {
                return at;
            }
        }
    }
}

/// What opens the string that `text` begins with.
pub fn quote_of(text: &str) -> &str {
    let is_triple = text.starts_with("\"\"\"") || text.starts_with("'''");
    &text[..if is_triple { 3 } else { 1 }]
}

pub fn word_length(text: &str) -> usize {
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    end.unwrap_or(text.len())
}

/// Of Rhai's raw string, `#"…"#`.
fn raw_length(text: &str) -> Option<usize> {
    let hashes = text.len() - text.trim_start_matches('#').len();
    let inside = text[hashes..].strip_prefix('"').filter(|_| hashes > 0)?;
    Some(inside.find(&format!("\"{}", &text[..hashes]))? + 2 * hashes + 2)
}

/// Rhai's block comments nest.
fn comment_length(text: &str) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        let change = match text.as_bytes()[at..] {
            [b'/', b'*', ..] => 1,
            [b'*', b'/', ..] => -1,
            _ => 0,
        };
        depth += change;
        at += if change == 0 { 1 } else { 2 };
    }
    at
}

/// Whether what follows `//` reads as code, and not as the words of a comment.
fn is_divisor(text: &str) -> bool {
    let text = text.trim_start();
    let (word, rest) = text.split_at(word_length(text));
    let next = &rest.trim_start()[..word_length(rest.trim_start())];
    (!word.is_empty() || text.starts_with('(')) && matches!(next, "" | "if" | "for")
}
