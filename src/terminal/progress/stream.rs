//! An answer as it arrives. Whole lines are written for good; the last is redrawn as it grows.

use crate::data::secret::{ends_midway, redact};
use crate::terminal::markdown::{MAX_LINE, Markdown};
use crate::terminal::screen;
use crate::terminal::text::{safe, width};

/// For the spinner, a blank line and the cursor.
const SPARE_ROWS: usize = 4;

#[derive(Default)]
pub struct Stream {
    received: String,
    /// How much of `received` has gone on. The rest may be the start of a secret.
    released: usize,
    /// The line that is growing, without secrets.
    line: String,
    markdown: Markdown,
    /// Whether lines stay on the screen.
    keep: bool,
    /// Blank lines wait for text to follow them. `None` before the first text.
    blanks: Option<usize>,
}

impl Stream {
    pub fn push(&mut self, text: &str, keep: bool) {
        self.keep = keep;
        self.received.push_str(text);
        if !ends_midway(&self.received[self.released..]) {
            self.release();
        }
    }

    /// The last rows of the growing line, in less than a screen, since only that can be redrawn.
    pub fn preview(&self) -> String {
        let start = self.line.len().saturating_sub(MAX_LINE);
        let line = self.line[self.line.ceil_char_boundary(start)..].trim_end();
        if line.is_empty() {
            return String::new();
        }
        let gap = if self.keep && self.blanks > Some(0) {
            " \n"
        } else {
            ""
        };
        let columns = screen::columns();
        let shown = self.markdown.preview(&safe(line), columns);
        let room = screen::rows().saturating_sub(SPARE_ROWS);
        format!("{gap}{}", last_rows(&shown, room, columns))
    }

    /// Writes what is left of a whole answer, and gives all the text that stays on the screen.
    pub fn finish(&mut self) -> String {
        self.release();
        self.abandon()
    }

    /// As `finish`, for an answer that broke off, perhaps in the middle of a secret.
    pub fn abandon(&mut self) -> String {
        if self.keep {
            let line = std::mem::take(&mut self.line);
            self.write(&line);
            let rows = self.markdown.finish(screen::columns());
            rows.iter().for_each(|row| screen::write_line(row));
        }
        let ended = std::mem::take(self);
        if ended.keep {
            ended.received
        } else {
            String::new()
        }
    }

    fn release(&mut self) {
        let text = redact(&self.received[self.released..]).into_owned();
        self.released = self.received.len();
        for piece in text.split_inclusive('\n') {
            self.line.push_str(piece);
            if piece.ends_with('\n') {
                let line = std::mem::take(&mut self.line);
                self.write(&line);
            }
        }
    }

    fn write(&mut self, line: &str) {
        let line = line.trim_end();
        if !self.keep {
            return;
        }
        if line.is_empty() {
            self.blanks = self.blanks.map(|blanks| blanks + 1);
            return;
        }
        let columns = screen::columns();
        let blanks = std::iter::repeat_n("", self.blanks.replace(0).unwrap_or(0));
        let line = safe(line);
        let lines = blanks.chain([&*line]);
        let rows: Vec<_> = lines
            .flat_map(|line| self.markdown.line(line, columns))
            .collect();
        if !rows.is_empty() {
            screen::write_line(&rows.join("\n"));
        }
    }
}

/// Whole rows leave at the top, so that the words which stay do not move.
fn last_rows(text: &str, room: usize, columns: usize) -> String {
    let mut height = 0;
    let fits = |row: &&str| {
        height += width(row).div_ceil(columns.max(1));
        height <= room
    };
    let mut rows: Vec<_> = text.lines().rev().take_while(fits).collect();
    rows.reverse();
    rows.join("\n")
}
