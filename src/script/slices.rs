//! `items[1..]`. Rhai's index takes no range on an array, and has no hook for one, so such an index
//! is rewritten as a call before the script is compiled.

use rhai::{Position, Token};

pub const METHOD: &str = "__slice";
/// How much longer `.__slice(` is than `[`.
const ADDED: usize = METHOD.len() + 1;

/// Finds the indexes that hold a range, from the tokens as they pass.
#[derive(Default)]
pub struct Finder {
    /// For each open bracket of any kind: its place if it starts an index, and whether it holds a range.
    open: Vec<(Option<Position>, bool)>,
    follows_value: bool,
    has_just_closed: bool,
    pub found: Vec<(Position, Position)>,
}

impl Finder {
    pub fn see(&mut self, token: &Token, at: Position) {
        // Rhai can assign to a range of a string, and that stays as it is.
        if std::mem::take(&mut self.has_just_closed)
            && (*token == Token::Equals || token.is_op_assignment())
        {
            self.found.pop();
        }
        match token {
            Token::LeftBracket => self.open.push((self.follows_value.then_some(at), false)),
            Token::LeftParen | Token::QuestionBracket => self.open.push((None, false)),
            Token::ExclusiveRange | Token::InclusiveRange => {
                self.open
                    .last_mut()
                    .into_iter()
                    .for_each(|(_, has_range)| *has_range = true);
            }
            Token::RightBracket | Token::RightParen => {
                if let Some((Some(start), true)) = self.open.pop() {
                    self.found.push((start, at));
                    self.has_just_closed = true;
                }
            }
            _ => {}
        }
        self.follows_value = matches!(
            token,
            Token::Identifier(_) | Token::RightBracket | Token::RightParen | Token::Unit
        ) || matches!(token, Token::Reserved(word) if **word == "this");
    }
}

/// The places of the indexes that were rewritten, as they were written.
#[derive(Default)]
pub struct Rewritten(Vec<Position>);

impl Rewritten {
    /// `text` with the indexes in `found` as calls. Its first line is the one after `lines_before`.
    pub fn of(text: &str, lines_before: usize, found: &[(Position, Position)]) -> (Self, String) {
        let mut rewritten = String::with_capacity(text.len());
        for (line, number) in text.split_inclusive('\n').zip(lines_before + 1..) {
            for (character, column) in line.chars().zip(1..) {
                let is_here =
                    |at: &Position| at.line() == Some(number) && at.position() == Some(column);
                match character {
                    '[' if found.iter().any(|(start, _)| is_here(start)) => {
                        rewritten += &format!(".{METHOD}(")
                    }
                    ']' if found.iter().any(|(_, end)| is_here(end)) => rewritten.push(')'),
                    _ => rewritten.push(character),
                }
            }
        }
        let mut starts = Vec::from_iter(found.iter().map(|(start, _)| *start));
        starts.sort();
        (Self(starts), rewritten)
    }

    /// The column of `at` in the text as it was written.
    pub fn column(&self, at: Position) -> Option<usize> {
        let starts = self.0.iter().filter(|start| start.line() == at.line());
        let undo = |column: usize, start: usize| match column > start {
            true => column.saturating_sub(ADDED).max(start),
            false => column,
        };
        Some(
            starts
                .filter_map(|start| start.position())
                .fold(at.position()?, undo),
        )
    }
}
