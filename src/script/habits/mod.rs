//! Finds the habits of JavaScript and Python in a file, and writes the lines that have them in Rhai.
//!
//! The `reader` parses the three languages as one, and edits a `draft` of the text wherever it is
//! not Rhai. It passes over a statement that it cannot parse. The file is read twice, so that a line
//! can depend on later ones, as a `const` does on whether anything changes it.

mod bindings;
mod calls;
mod collections;
mod control;
mod copies;
mod draft;
mod expressions;
mod formats;
mod lexer;
mod reader;
mod statements;
mod strings;
mod table;

pub use draft::Rewrite;
pub use lexer::{Class, Lexer, Token, word_length};
pub use table::instead_of;

use reader::{Facts, Reader};

pub struct Context<'a> {
    /// Whether Rhai can parse the file as it is.
    pub parses: bool,
    /// `llm` and the rest.
    pub globals: &'a [&'a str],
    /// Whether another of the program's files has a function or a field of that name.
    pub is_defined: &'a dyn Fn(&str) -> bool,
}

/// In the order of their lines, which do not overlap.
pub fn rewrites(source: &str, context: &Context) -> Vec<Rewrite> {
    if source.contains(draft::MARKS) {
        return Vec::new();
    }
    let (facts, _) = Reader::read(source, context, &Facts::default());
    let (_, draft) = Reader::read(source, context, &facts);
    draft.rewrites()
}
