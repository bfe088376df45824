//! Parsing, with the tokens that we rename: `null`, reserved words as fields, and the globals' methods.

use std::cell::RefCell;
use std::sync::Arc;

use rhai::{AST, ASTNode, Module, ParseError, Position, ScriptFuncDef, Stmt, Token};

use super::catalog::{Catalog, unique_name};
use super::tokens::Tokens;

/// Reserved words that mean something, and so cannot be the name of a field.
pub const SPECIAL: [&str; 10] = [
    "call",
    "curry",
    "debug",
    "Fn",
    "is_def_fn",
    "is_def_var",
    "is_shared",
    "print",
    "this",
    "type_of",
];

#[derive(Default)]
struct Lexing {
    after: After,
    /// Globals whose name was used without a dot, as when a variable takes it.
    maybe_shadowed: Vec<&'static str>,
    renames: Vec<Rename>,
    tokens: Tokens,
}

#[derive(Clone, Copy, Default)]
enum After {
    #[default]
    Other,
    Global(&'static str),
    Dot(Option<&'static str>),
    MapStart,
    Comma,
}

thread_local! {
    static LEXING: RefCell<Lexing> = RefCell::default();
}

/// The place of a name, and what is added to it.
pub type Rename = (Position, &'static str);

pub struct Parsed {
    pub ast: AST,
    pub functions: Vec<Function>,
    pub tokens: Tokens,
}

/// Compiles `text` as if `lines_before` empty lines came first.
pub fn parse(
    rhai: &rhai::Engine,
    text: &str,
    lines_before: usize,
    renames: Vec<Rename>,
) -> Result<Parsed, ParseError> {
    let mut padding = "\n".repeat(lines_before);
    if text.starts_with("#!") {
        padding.push_str("//");
    }
    LEXING.set(Lexing {
        renames,
        ..Lexing::default()
    });
    let ast = rhai.compile(format!("{padding}{text}"))?;
    let lexed = LEXING.take();
    Ok(Parsed {
        functions: ast.iter_fn_def().map(Function::new).collect(),
        tokens: lexed.tokens,
        ast,
    })
}

/// A script's function or closure.
pub struct Function {
    pub definition: Arc<ScriptFuncDef>,
    pub body: Vec<Stmt>,
}

impl Function {
    pub fn is_closure(&self) -> bool {
        !rhai::is_valid_identifier(&self.definition.name)
    }

    pub fn is(&self, name: &str, parameters: usize) -> bool {
        self.definition.params.len() == parameters && self.definition.name == name
    }

    /// Rhai shows a function's statements only to a walk.
    fn new(definition: &Arc<ScriptFuncDef>) -> Self {
        let mut module = Module::new();
        module.set_script_fn(definition.clone());
        let mut body = Vec::new();
        AST::new_from_module(module).walk(&mut |path| {
            if let [ASTNode::Stmt(statement)] = path {
                body.push((*statement).clone());
            }
            true
        });
        let definition = definition.clone();
        Self { definition, body }
    }
}

pub fn map_token(catalog: &Catalog, token: Token, at: Position) -> Token {
    LEXING.with_borrow_mut(|lexing| {
        let token = lexing.rename(catalog, token);
        lexing.tokens.push(&token, at);
        let is_dot = matches!(token, Token::Period | Token::Elvis);
        if let After::Global(global) = lexing.after
            && !is_dot
            && !lexing.maybe_shadowed.contains(&global)
        {
            lexing.maybe_shadowed.push(global);
        }
        lexing.after = match (&token, lexing.after) {
            (_, After::Global(global)) if is_dot => After::Dot(Some(global)),
            _ if is_dot => After::Dot(None),
            (Token::Identifier(_), After::Dot(_)) => After::Other,
            (Token::Identifier(name), _) => {
                catalog.global(name).map_or(After::Other, After::Global)
            }
            (Token::MapStart, _) => After::MapStart,
            (Token::Comma, _) => After::Comma,
            _ => After::Other,
        };
        match (token, lexing.renames.iter().find(|(place, _)| *place == at)) {
            (Token::Identifier(name), Some((_, suffix))) => identifier(&format!("{name}{suffix}")),
            (token, _) => token,
        }
    })
}

fn identifier(name: &str) -> Token {
    Token::Identifier(Box::new(name.into()))
}

impl Lexing {
    fn rename(&self, catalog: &Catalog, token: Token) -> Token {
        let word = match &token {
            Token::Identifier(word) | Token::Reserved(word) => word.as_str(),
            keyword if keyword.is_standard_keyword() => keyword.literal_syntax(),
            _ => return token,
        };
        let is_reserved = matches!(token, Token::Reserved(_));
        let is_free = rhai::is_valid_identifier(word) && !SPECIAL.contains(&word);
        match self.after {
            // Under its plain name, a script's own `fn search` would take over `memory.search`.
            After::Dot(Some(global))
                if catalog.has_method(global, word)
                    && (word == "call" || !self.maybe_shadowed.contains(&global)) =>
            {
                identifier(&unique_name(global, word))
            }
            After::Dot(_) | After::MapStart if is_free => identifier(word),
            _ if is_reserved && word == "null" => Token::Unit,
            After::Comma if is_reserved && is_free => identifier(word),
            _ => token,
        }
    }
}
