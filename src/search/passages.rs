//! Long texts in pieces, cut at headings, paragraphs or sentences.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use text_splitter::{ChunkConfig, ChunkSizer, MarkdownSplitter};

/// Small embedding models take 512 tokens. In any script, a token is seldom under three bytes.
const PASSAGE_BYTES: usize = 1500;
const SMALLEST_PASSAGE: usize = 8;
const PIECES_IN_A_WINDOW: usize = 32;
const SMALLEST_WINDOW: usize = 4096;

/// Pieces of at most `size` characters. `None` unless `overlap` is less than that.
pub fn chunks(text: &str, size: usize, overlap: usize) -> Option<Vec<&str>> {
    let config = ChunkConfig::new(size).with_overlap(overlap).ok()?;
    let pieces = split(&MarkdownSplitter::new(config), size, text);
    Some(pieces.into_iter().map(|piece| &text[piece]).collect())
}

/// The library's time grows with the square of the paragraphs, so it gets a window of the text at a
/// time. The next window starts at the last piece, which the window's end may have cut short.
fn split(
    splitter: &MarkdownSplitter<impl ChunkSizer>,
    size: usize,
    text: &str,
) -> Vec<Range<usize>> {
    let window = size.saturating_mul(PIECES_IN_A_WINDOW).max(SMALLEST_WINDOW);
    let (mut pieces, mut start) = (Vec::<Range<usize>>::new(), 0);
    while start < text.len() {
        let end = text.floor_char_boundary(start.saturating_add(window));
        let found = splitter.chunk_indices(&text[start..end]);
        pieces.extend(found.map(|(at, piece)| start + at..start + at + piece.len()));
        let last = pieces.pop_if(|last| end < text.len() && last.start > start);
        start = last.map_or(end, |last| last.start);
    }
    pieces
}

/// A text's place and score, and the bytes of its best passage unless that is all of it.
#[derive(Serialize, Deserialize)]
pub struct Hit(
    pub usize,
    pub f64,
    #[serde(default, skip_serializing_if = "Option::is_none")] pub Option<Range<usize>>,
);

/// Each is a text's place, and a range unless it is all of that text. A blank text has none.
pub struct Passages(Vec<(usize, Option<Range<usize>>)>);

struct Bytes;

impl ChunkSizer for Bytes {
    fn size(&self, chunk: &str) -> usize {
        chunk.len()
    }
}

/// Each piece repeats up to a tenth of the one before.
fn fitting_pieces(text: &str, size: usize, fits: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
    let config = ChunkConfig::new(size.max(SMALLEST_PASSAGE)).with_overlap(size / 10);
    let config = config.expect("the overlap is less than the size");
    let mut pieces = Vec::new();
    for piece in split(&MarkdownSplitter::new(config.with_sizer(Bytes)), size, text) {
        let own = &text[piece.clone()];
        if size <= SMALLEST_PASSAGE || fits(own) {
            pieces.push(piece);
        } else {
            let smaller = fitting_pieces(own, own.len().min(size) * 2 / 3, fits).into_iter();
            pieces.extend(smaller.map(|it| piece.start + it.start..piece.start + it.end));
        }
    }
    pieces
}

impl Passages {
    pub fn of(texts: &[String]) -> Self {
        Self::fitting(texts, PASSAGE_BYTES, &|_| true)
    }

    /// A long text is cut into pieces of `size` bytes at most, and one that `fits` refuses is cut again.
    pub fn fitting(texts: &[String], size: usize, fits: &dyn Fn(&str) -> bool) -> Self {
        let mut passages = Vec::new();
        for (place, text) in texts.iter().enumerate() {
            if text.len() > PASSAGE_BYTES || !fits(text) {
                let pieces = fitting_pieces(text, size.min(PASSAGE_BYTES), fits).into_iter();
                passages.extend(pieces.map(|piece| (place, Some(piece))));
            } else if !text.trim().is_empty() {
                passages.push((place, None));
            }
        }
        Self(passages)
    }

    /// The place of each passage's text.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|(place, _)| *place)
    }

    pub fn texts<'a>(&'a self, whole: &'a [String]) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|(place, range)| match range {
            Some(range) => &whole[*place][range.clone()],
            None => &whole[*place],
        })
    }

    /// The `count` best texts, each by its best passage. The `scores` are in the passages' order.
    pub fn best(&self, scores: impl Iterator<Item = (usize, f64)>, count: usize) -> Vec<Hit> {
        let mut best_of_each: Vec<(usize, f64)> = Vec::with_capacity(self.0.len());
        for (passage, score) in scores {
            match best_of_each.last_mut() {
                Some(best) if self.0[best.0].0 == self.0[passage].0 => {
                    if score > best.1 {
                        *best = (passage, score);
                    }
                }
                _ => best_of_each.push((passage, score)),
            }
        }
        let hits = super::best(best_of_each.into_iter(), count).into_iter();
        hits.map(|(passage, score)| Hit(self.0[passage].0, score, self.0[passage].1.clone()))
            .collect()
    }
}
