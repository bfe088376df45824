//! Shows an answer as it arrives, holding back whatever may turn out to be markup.

use super::thinking::{self, LONE_CLOSER, TAGS};
use crate::data::ui::{Event, Ui};
use crate::llm::dialect::{Offer, Syntax, may_start};

#[derive(Default)]
pub struct Live {
    state: State,
    /// The answer's part of the text that has been shown is `start..done`.
    start: usize,
    done: usize,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    BeforeAnswer,
    Thinking {
        closer: &'static str,
    },
    Answering,
}

impl Live {
    /// `text` is all that has arrived so far.
    pub fn advance(&mut self, text: &str, syntax: &dyn Syntax, offer: &Offer, ui: &dyn Ui) {
        loop {
            let rest = &text[self.done..];
            match self.state {
                State::BeforeAnswer => {
                    let rest = rest.trim_start();
                    self.done = text.len() - rest.len();
                    // Space before an answer is part of it; space after reasoning is not.
                    if self.start > 0 {
                        self.start = self.done;
                    }
                    if let Some((open, closer)) = TAGS.iter().find(|tag| rest.starts_with(tag.0)) {
                        self.state = State::Thinking { closer };
                        self.done += open.len();
                        self.start = self.done;
                    } else if may_start(rest, &TAGS.map(|(open, _)| open)) {
                        return;
                    } else {
                        self.state = State::Answering;
                        self.done = self.start;
                    }
                }
                State::Thinking { closer } => {
                    let thought = safe_part(rest, |rest| may_start(rest, &[closer]));
                    self.done += thought.len();
                    self.start = self.done;
                    if !thought.is_empty() {
                        ui.show(Event::Reasoning);
                    }
                    if !self.close(text, closer) {
                        return;
                    }
                }
                State::Answering => {
                    let tags = [TAGS[0].0, TAGS[1].0, LONE_CLOSER];
                    let said = safe_part(rest, |rest| {
                        may_start(rest, &tags) || syntax.may_open(rest, offer)
                    });
                    self.done += said.len();
                    if !said.is_empty() {
                        ui.show(Event::Text(said));
                    }
                    let had_shown = self.done > 0;
                    let may_close = self.start == 0 && !thinking::is_quote(&text[..self.done]);
                    if !may_close || !self.close(text, LONE_CLOSER) {
                        return;
                    }
                    if had_shown {
                        ui.show(Event::Text("\n\n"));
                    }
                }
            }
        }
    }

    fn close(&mut self, text: &str, closer: &str) -> bool {
        let closes = text[self.done..].starts_with(closer);
        if closes {
            self.state = State::BeforeAnswer;
            self.done += closer.len();
            self.start = self.done;
        }
        closes
    }

    /// Shows what was held back and proved to be part of `answer`.
    pub fn finish(&self, text: &str, answer: &str, ui: &dyn Ui) {
        let shown = match self.state {
            State::Answering => text[self.start..self.done].trim_start(),
            _ => "",
        };
        let answer = answer.trim_start();
        match answer.strip_prefix(shown) {
            Some("") => {}
            Some(rest) => ui.show(Event::Text(rest)),
            None if shown.starts_with(answer) => {}
            None => ui.show(Event::Text(&format!("\n{answer}"))),
        }
    }
}

/// `text` up to the first place where `may_open` holds.
fn safe_part(text: &str, may_open: impl Fn(&str) -> bool) -> &str {
    let mut starts = text.match_indices(['<', '[', '{', '`']);
    let held = starts.find(|(at, _)| may_open(&text[*at..]));
    &text[..held.map_or(text.len(), |(at, _)| at)]
}
