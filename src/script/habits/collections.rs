//! Arrays and maps: their literals, spreads and comprehensions.

use super::bindings::Binding;
use super::draft::BREAK;
use super::lexer::Class;
use super::reader::{Expr, Kind, Reader, TIGHT};
use super::table::QUOTED_KEYS;

/// A comprehension with one of these names may go through a text, as only a loop can.
const CHARACTERS: [&str; 5] = ["c", "ch", "char", "letter", "digit"];

enum Entry {
    /// An item, or a field whose key is written out.
    Plain(Expr),
    Spread(Expr),
    /// A field's key, which is computed, and its value.
    Computed(Expr, Expr),
    /// A comprehension, which is the whole collection.
    Whole(Expr),
}

struct Loop {
    binding: Binding,
    /// As `loop_header` gives it.
    header: String,
    items: Expr,
    tests: Vec<Expr>,
}

impl Reader<'_> {
    pub fn array(&mut self) -> Option<Expr> {
        let start = self.bump().start;
        let entries = self.list("]", |reader| {
            if reader.eat("...") || reader.eat("*") {
                return reader.expression().map(Entry::Spread);
            }
            let item = reader.expression()?;
            match reader.is("for") {
                true => reader.comprehension(item, None).map(Entry::Whole),
                false => Some(Entry::Plain(item)),
            }
        })?;
        Some(self.assemble(start, &entries, Kind::Array))
    }

    /// Whether the `{` that comes next opens a map or a set, and not a block.
    pub fn is_map(&self, is_value: bool) -> bool {
        let first = self.peek();
        let second = self.lexer.after(first);
        let is_foreign = self.is_foreign(first.start) && !self.context.parses;
        match (first.class, first.text, second.text) {
            (_, "}", _) => is_value,
            (_, "..." | "**", _) => true,
            (_, "[", _) => is_value && is_foreign,
            (Class::Word | Class::Quoted | Class::Number, _, ":" | ",") => true,
            (Class::Word, _, "}") => is_value && is_foreign,
            _ => is_value && self.lexer.is_python,
        }
    }

    pub fn map(&mut self) -> Option<Expr> {
        let open = self.bump();
        let mut is_set = false;
        let entries = self.list("}", |reader| reader.field(open.text == "#{", &mut is_set))?;
        if is_set && let [Entry::Whole(items)] = entries[..] {
            let text = format!("{}.unique()", self.operand(items, TIGHT));
            self.draft.replace(open.start, self.end, text);
            return Some(self.since(open.start, Kind::Array, TIGHT));
        } else if is_set {
            self.rewrite(
                open.start,
                open.end,
                "[",
                "an array takes the place of a set",
            );
            self.draft.replace(self.end - 1, self.end, "]");
            return Some(self.since(open.start, Kind::Array, TIGHT));
        } else if open.text == "{" {
            self.rewrite(open.start, open.end, "#{", "a map begins with `#{`");
        }
        Some(self.assemble(open.start, &entries, Kind::Map))
    }

    fn field(&mut self, is_rhai: bool, is_set: &mut bool) -> Option<Entry> {
        if self.eat("...") || self.eat("**") {
            return self.expression().map(Entry::Spread);
        }
        let (first, next) = (self.token, self.peek().text);
        // To Python, a bare key is a variable.
        let is_python = self.lexer.is_python && !is_rhai;
        let is_word = first.class == Class::Word;
        if is_word && matches!(next, "," | "}") && !is_python {
            self.learned.fields.insert(first.text.to_owned());
            let value = self.expression()?;
            let text = format!("{}: {}", first.text, self.text(value));
            self.rewrite(
                first.start,
                first.end,
                text,
                "a field is written `name: value`",
            );
            return Some(Entry::Plain(value));
        }
        let is_written_out =
            next == ":" && !(is_word && is_python && self.find(first.text).is_some());
        let key = if is_written_out && first.class != Class::Quoted {
            self.bump();
            if !is_word || QUOTED_KEYS.contains(&first.text) && !self.context.parses {
                let reason = format!("the key `{}` needs quotes", first.text);
                self.rewrite(
                    first.start,
                    first.end,
                    format!("\"{}\"", first.text),
                    reason,
                );
            }
            self.since(first.start, Kind::Text, TIGHT)
        } else if self.eat("[") {
            let key = self.expression()?;
            self.expect("]").map(|_| key)?
        } else {
            self.key()?
        };
        if !self.eat(":") {
            *is_set = true;
            return match self.is("for") {
                true => self.comprehension(key, None).map(Entry::Whole),
                false => Some(Entry::Plain(key)),
            };
        }
        let value = self.expression()?;
        if self.is("for") {
            return self.comprehension(key, Some(value)).map(Entry::Whole);
        } else if !is_written_out || first.text.starts_with("f\"") {
            return Some(Entry::Computed(key, value));
        }
        // A field that holds data is not what a method of that name would call.
        if matches!(value.kind, Kind::Closure | Kind::Unknown) && !self.lexer.is_python
            || matches!(first.text, "length" | "size")
        {
            self.learned.fields.insert(first.text.to_owned());
        }
        Some(Entry::Plain(self.since(first.start, Kind::Unknown, TIGHT)))
    }

    /// Writes a collection that is more than plain entries as the sum of its parts.
    fn assemble(&mut self, start: usize, entries: &[Entry], kind: Kind) -> Expr {
        let is_plain = |entry: &Entry| matches!(entry, Entry::Plain(_));
        if entries.iter().all(is_plain) {
            return self.since(start, kind, TIGHT);
        }
        let (mut parts, mut level) = (Vec::new(), 150);
        for run in entries.chunk_by(|a, b| is_plain(a) && is_plain(b)) {
            let part = match (&run[0], &run[run.len() - 1]) {
                (Entry::Plain(first), Entry::Plain(last)) => {
                    let inside = self.draft.text(first.start, last.end);
                    match kind {
                        Kind::Map => format!("#{{ {inside} }}"),
                        _ => format!("[{inside}]"),
                    }
                }
                (Entry::Spread(items), _) => {
                    self.note(items.start, "`+` takes the place of a spread");
                    level = if entries.len() == 1 && items.level == TIGHT {
                        TIGHT
                    } else {
                        150
                    };
                    match kind {
                        Kind::Map => self.operand(*items, 151),
                        _ => self.as_array(*items, 151),
                    }
                }
                (Entry::Computed(key, value), _) => {
                    self.note(
                        key.start,
                        "a key that is computed is set by `map[key] = value`",
                    );
                    let (map, [key, value]) = (
                        self.unused_name("map"),
                        [key, value].map(|it| self.text(*it)),
                    );
                    format!("({{ let {map} = #{{}}; {map}[{key}] = {value}; {map} }})")
                }
                (Entry::Whole(whole), _) => {
                    level = whole.level;
                    self.text(*whole)
                }
                (Entry::Plain(_), _) => unreachable!("a run that begins plainly ends so"),
            };
            parts.push(part);
        }
        self.draft.replace(start, self.end, parts.join(" + "));
        self.since(start, kind, level)
    }

    /// Reads the `for`s and `if`s that may follow an item, or a key and its `value`.
    pub fn comprehension(&mut self, item: Expr, value: Option<Expr>) -> Option<Expr> {
        if !self.is("for") {
            return Some(item);
        }
        let outer = self.variables.len();
        let mut loops = Vec::new();
        while self.eat("for") {
            let binding = self.bindings()?;
            self.expect("in")?;
            let items = self.binary(0)?;
            let header = self.loop_header(&binding, items);
            let mut tests = Vec::new();
            while self.eat("if") {
                tests.push(self.test()?);
            }
            loops.push(Loop {
                binding,
                header,
                items,
                tests,
            });
        }
        self.variables.truncate(outer);
        let (text, level) = match (&loops[..], value) {
            ([only], None)
                if only.items.kind != Kind::Range && !CHARACTERS.contains(&&*only.binding.name) =>
            {
                (self.as_chain(only, item), TIGHT)
            }
            _ => (self.as_loops(&loops, item, value), 0),
        };
        self.rewrite(item.start, self.end, text, "Rhai has no comprehensions");
        Some(self.since(item.start, value.map_or(Kind::Array, |_| Kind::Map), level))
    }

    fn as_chain(&self, each: &Loop, item: Expr) -> String {
        let (name, unpacking) = (&each.binding.name, each.binding.unpacking());
        let closure = |body: Expr| match unpacking.is_empty() {
            true => format!("|{name}| {}", self.text(body)),
            false => format!("|{name}| {{{unpacking} {} }}", self.text(body)),
        };
        let mut chain = self.as_array(each.items, TIGHT);
        for test in &each.tests {
            chain += &format!(".filter({})", closure(*test));
        }
        if self.text(item) != *name {
            chain += &format!(".map({})", closure(item));
        }
        chain
    }

    fn as_loops(&self, loops: &[Loop], item: Expr, value: Option<Expr>) -> String {
        let (made, item) = (self.unused_name("made"), self.text(item));
        let (empty, mut text) = match value {
            Some(value) => ("#{}", format!("{made}[{item}] = {};", self.text(value))),
            None => ("[]", format!("{made}.push({item});")),
        };
        for each in loops.iter().rev() {
            for test in each.tests.iter().rev() {
                text = format!("if {} {{ {text} }}", self.text(*test));
            }
            text = format!("for {} {text} }}", each.header.replacen(BREAK, " {", 1));
        }
        format!("{{ let {made} = {empty}; {text} {made} }}")
    }
}
