//! A text with edits, and the reasons for them. It keeps one line for each of the source's.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeInclusive};

/// A line break that the source does not have.
pub const BREAK: char = '\u{1}';
/// Comes before a line break that only the source has.
const JOINED: char = '\u{2}';
pub const MARKS: [char; 2] = [BREAK, JOINED];

/// What is wrong with one or more lines, and what to write in their place.
pub struct Rewrite {
    /// Counted from 1.
    pub lines: RangeInclusive<usize>,
    /// In the first line. Counted from 1, in characters.
    pub column: usize,
    pub reasons: Vec<String>,
    /// `None` if the reasons have to say it.
    pub text: Option<String>,
}

struct Note {
    at: usize,
    reason: String,
}

pub struct Draft<'a> {
    source: &'a str,
    line_starts: Vec<usize>,
    /// By the bytes that each replaces. They do not overlap.
    edits: BTreeMap<(usize, usize), String>,
    notes: Vec<Note>,
}

impl<'a> Draft<'a> {
    pub fn new(source: &'a str) -> Self {
        let later = source.match_indices('\n').map(|(at, _)| at + 1);
        Self {
            source,
            line_starts: std::iter::once(0).chain(later).collect(),
            edits: BTreeMap::new(),
            notes: Vec::new(),
        }
    }

    /// Counted from 0.
    pub fn line_of(&self, at: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= at) - 1
    }

    pub fn end_of_line(&self, at: usize) -> usize {
        let next = self.line_starts.get(self.line_of(at) + 1);
        next.map_or(self.source.len(), |start| start - 1)
    }

    pub fn line(&self, index: usize) -> &'a str {
        let start = self.line_starts[index];
        &self.source[start..self.end_of_line(start)]
    }

    pub fn indentation(&self, at: usize) -> &'a str {
        let line = self.line(self.line_of(at));
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// What is inserted at `end` belongs to that stretch, and what is inserted at `start` does not.
    fn within(&self, start: usize, end: usize) -> impl Iterator<Item = (&(usize, usize), &String)> {
        let bounds = (Bound::Excluded((start, start)), Bound::Included((end, end)));
        self.edits.range(bounds)
    }

    /// That stretch of the source, as it is edited so far.
    pub fn text(&self, start: usize, end: usize) -> String {
        let (mut text, mut at) = (String::new(), start);
        for ((from, to), edit) in self.within(start, end) {
            text += &self.source[at.min(*from)..*from];
            text += edit;
            at = at.max(*to);
        }
        text + &self.source[at.min(end)..end]
    }

    pub fn replace(&mut self, start: usize, end: usize, text: impl Into<String>) {
        let (mut text, breaks) = (text.into(), self.line_of(end) - self.line_of(start));
        if text.matches('\n').count() != breaks {
            let joined = format!("{JOINED}\n");
            text = joined.repeat(breaks) + unbroken(&text).as_str();
        }
        let covered = Vec::from_iter(self.within(start, end).map(|(place, _)| *place));
        for place in covered {
            self.edits.remove(&place);
        }
        self.edits.insert((start, end), text);
    }

    /// Puts `text` after whatever else is inserted there.
    pub fn append(&mut self, at: usize, text: &str) {
        *self.edits.entry((at, at)).or_default() += &unbroken(text);
    }

    pub fn prepend(&mut self, at: usize, text: &str) {
        let inserted = self.edits.entry((at, at)).or_default();
        inserted.insert_str(0, &unbroken(text));
    }

    pub fn note(&mut self, at: usize, reason: String) {
        self.notes.push(Note { at, reason });
    }

    /// Takes back the latest note at that place.
    pub fn forget_note(&mut self, at: usize) {
        let since = self.notes.iter().rev().take_while(|note| note.at >= at);
        let index = self.notes.len() - since.count();
        if self.notes.get(index).is_some_and(|note| note.at == at) {
            self.notes.remove(index);
        }
    }

    pub fn rewrites(mut self) -> Vec<Rewrite> {
        let first = self.edits.get(&(0, 0)).cloned().unwrap_or_default();
        let edited = first + self.text(0, self.source.len()).as_str();
        self.notes.sort_by_key(|note| note.at);
        let mut notes = self.notes.iter().peekable();
        let mut lines = self.source.split('\n').zip(edited.split('\n')).enumerate();
        let mut rewrites = Vec::new();
        while let Some((first, (written, text))) = lines.next() {
            let (mut last, mut text) = (first, text.to_owned());
            while text.ends_with(JOINED)
                && let Some((line, (_, more))) = lines.next()
            {
                text.pop();
                text += more;
                last = line;
            }
            let mut own: Vec<&Note> = Vec::new();
            while let Some(note) = notes.next_if(|note| self.line_of(note.at) <= last) {
                if own.iter().all(|known| known.reason != note.reason) {
                    own.push(note);
                }
            }
            let is_changed = last > first || text != written;
            if !is_changed && own.is_empty() {
                continue;
            }
            let start = self.line_starts[first];
            let before = own.first().and_then(|note| written.get(..note.at - start));
            let before = before.unwrap_or(self.indentation(start));
            let text = text
                .trim_start_matches([' ', '\t'])
                .strip_prefix(BREAK)
                .unwrap_or(&text);
            rewrites.push(Rewrite {
                lines: first + 1..=last + 1,
                column: before.chars().count() + 1,
                reasons: own.iter().map(|note| note.reason.clone()).collect(),
                text: is_changed.then(|| text.replace(BREAK, "\n")),
            });
        }
        rewrites
    }
}

/// `text` with line breaks that count as none of the source's.
fn unbroken(text: &str) -> String {
    let text = text.replace(&format!("{JOINED}\n"), "");
    text.replace('\n', &BREAK.to_string())
}
