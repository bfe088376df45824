//! A file's tokens, for what Rhai's tree does not keep: brackets, semicolons and a switch's cases.

use rhai::{Position, Token};

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// `(`, `[`, `{`, or `?` for `?[`.
    Open(char),
    Close,
    Semicolon,
    Comma,
    Pipe,
    Switch,
    Arrow,
    /// `if`, `..` or `..=`, which may follow a case's literal.
    Qualifier,
    Literal(Literal),
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Literal {
    Integer,
    Float,
    Text,
}

#[derive(Default)]
pub struct Tokens(pub Vec<(Position, Mark)>);

impl Tokens {
    pub fn push(&mut self, token: &Token, at: Position) {
        let mark = match token {
            Token::LeftParen => Mark::Open('('),
            Token::LeftBracket => Mark::Open('['),
            Token::QuestionBracket => Mark::Open('?'),
            Token::LeftBrace | Token::MapStart => Mark::Open('{'),
            Token::RightParen | Token::RightBracket | Token::RightBrace => Mark::Close,
            Token::SemiColon => Mark::Semicolon,
            Token::Comma => Mark::Comma,
            Token::Pipe => Mark::Pipe,
            Token::Switch => Mark::Switch,
            Token::DoubleArrow => Mark::Arrow,
            Token::If | Token::ExclusiveRange | Token::InclusiveRange => Mark::Qualifier,
            Token::IntegerConstant(_) => Mark::Literal(Literal::Integer),
            Token::FloatConstant(_) => Mark::Literal(Literal::Float),
            Token::StringConstant(_) => Mark::Literal(Literal::Text),
            _ => Mark::Other,
        };
        self.0.push((at, mark));
    }

    /// The index of the token at that place.
    pub fn index(&self, at: Position) -> usize {
        self.0.partition_point(|(place, _)| *place < at)
    }

    pub fn mark(&self, index: usize) -> Mark {
        self.0.get(index).map_or(Mark::Other, |(_, mark)| *mark)
    }

    /// The indexes from `start` on that are in no further brackets. The last is the bracket that
    /// closes their level, if one does.
    pub fn level(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut depth = 0;
        let depths = (start..self.0.len()).map_while(move |index| {
            let before = depth;
            depth += match self.mark(index) {
                Mark::Open(_) => 1,
                Mark::Close => -1,
                _ => 0,
            };
            (before >= 0).then_some((index, before))
        });
        depths.filter_map(|(index, depth)| (depth == 0).then_some(index))
    }

    /// The square brackets around the token at `inner`.
    pub fn square_brackets(&self, inner: usize) -> Option<(usize, usize)> {
        let mut closed = 0;
        let open = (0..inner).rfind(|index| {
            match self.mark(*index) {
                Mark::Close => closed += 1,
                Mark::Open(_) if closed > 0 => closed -= 1,
                Mark::Open('[' | '?') => return true,
                _ => {}
            }
            false
        })?;
        Some((open, self.level(open + 1).last()?))
    }
}

/// Rhai counts columns in 16 bits, so all tokens past that share one place.
pub fn is_exact(at: Position) -> bool {
    at.position() < Some(u16::MAX.into())
}
