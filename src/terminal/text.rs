//! Text from outside, made fit to show.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::Duration;

pub use console::measure_text_width as width;

use crate::data::message::Usage;
use crate::data::secret::redact;

/// Styles only if stderr is a terminal that wants colour.
pub fn paint<T>(text: T) -> console::StyledObject<T> {
    console::style(text).for_stderr()
}

/// `text` without secrets, and with control characters made visible.
pub fn safe(text: &str) -> Cow<'_, str> {
    let text = redact(text);
    if text.contains(drives_terminal) {
        Cow::Owned(escape(&text.replace("\r\n", "\n"), drives_terminal))
    } else {
        text
    }
}

/// As [`safe`], and nothing in it is invisible or starts a line: for what a person approves.
pub fn explicit(text: &str) -> String {
    escape(&redact(text), |c| {
        c.is_control() || drives_terminal(c) || is_invisible(c)
    })
}

/// The start of `text`, safe, on one line of at most `columns`.
pub fn one_line(text: &str, columns: usize) -> String {
    // Secrets go first: one that is cut in two would not be recognised.
    let text = redact(text);
    let start: String = text
        .split_whitespace()
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1)
        .take(2 * columns + 1)
        .collect();
    console::truncate_str(&escape(&start, drives_terminal), columns.max(1), "…").into_owned()
}

/// Controls, and the marks that reorder or break a line.
fn drives_terminal(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}'
            | '\u{34f}'
            | '\u{61c}'
            | '\u{180e}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2060}'..='\u{206f}'
            | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{feff}'
            | '\u{e0000}'..='\u{e0fff}'
    )
}

/// Uses JSON's escapes, so that JSON stays JSON.
fn escape(text: &str, must: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if must(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Such as "1,204 tokens, $0.0031".
pub fn describe_usage(usage: Usage) -> String {
    let tokens = indicatif::HumanCount(usage.total_tokens());
    let Some(cost) = usage.cost.filter(|cost| *cost > 0.0).map(describe_cost) else {
        return format!("{tokens} tokens");
    };
    match usage.is_partial {
        true => format!("{tokens} tokens, {cost} (partial: some calls have no price)"),
        false => format!("{tokens} tokens, {cost}"),
    }
}

pub fn describe_cost(dollars: f64) -> String {
    match dollars {
        1.0.. => format!("${dollars:.2}"),
        0.0001.. => format!("${dollars:.4}"),
        ..=0.0 => "$0".to_owned(),
        _ => "under $0.0001".to_owned(),
    }
}

pub fn describe_time(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{} ms", time.as_millis()),
        1..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
