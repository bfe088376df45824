//! An error's cause, place, chain of calls and hint, laid out for a person.

use console::StyledObject;

use super::text::{paint, safe, width};
use crate::data::error::{Error, Kind, Location};

/// How much of a long source line is shown on each side of the caret, in characters.
const CONTEXT: usize = 100;

pub fn error(error: &Error) -> String {
    match error.kind {
        Kind::Halted => layout(paint("halted:").yellow(), error),
        Kind::Interrupted => {
            let cause = paint(safe(&error.message)).yellow();
            format!("{cause}{}", hint(error))
        }
        _ => layout(paint("error:").red(), error),
    }
}

pub fn warning(finding: &Error) -> String {
    layout(paint("warning:").yellow(), finding)
}

fn layout(label: StyledObject<&str>, error: &Error) -> String {
    let place = error.location.as_ref().map(place).unwrap_or_default();
    let cause = indent(&error.message);
    let call = |line: &String| format!("\n  {}", paint(indent(line)).dim());
    let calls = String::from_iter(error.calls.iter().map(call));
    format!("{} {cause}{place}{calls}{}", label.bold(), hint(error))
}

fn hint(error: &Error) -> String {
    let line = |hint| format!("\n{} {}", paint("hint:").cyan().bold(), indent(hint));
    error.hint.as_deref().map(line).unwrap_or_default()
}

/// So that no line of a server's text can pass for one of ours.
fn indent(text: &str) -> String {
    safe(text.trim_end()).replace('\n', "\n  ")
}

fn place(at: &Location) -> String {
    let number = at.line.to_string();
    let margin = " ".repeat(number.len());
    let (arrow, bar) = (paint("-->").blue(), paint("|").blue());
    let heading = format!(
        "\n{margin}{arrow} {}:{number}:{}",
        safe(&at.file),
        at.column
    );
    if at.source.trim().is_empty() {
        return heading;
    }
    let (source, caret) = excerpt(&at.source, at.column);
    let (gap, caret) = (" ".repeat(caret), paint("^").red().bold());
    let number = paint(number).blue();
    format!("{heading}\n{number} {bar} {source}\n{margin} {bar} {gap}{caret}")
}

/// The line as it is shown, and how many terminal columns come before the caret.
fn excerpt(source: &str, column: usize) -> (String, usize) {
    let show = |text: &str| safe(text).replace('\t', "    ");
    let before: String = source.chars().take(column.saturating_sub(1)).collect();
    let caret = show(&before).chars().count();
    let line: Vec<char> = show(source.trim_end()).chars().collect();
    let caret = caret.min(line.len());
    let (start, end) = (
        caret.saturating_sub(CONTEXT),
        line.len().min(caret + CONTEXT),
    );
    let mut shown = String::from(if start > 0 { "…" } else { "" });
    shown.extend(&line[start..caret]);
    let columns = width(&shown);
    shown.extend(&line[caret..end]);
    if end < line.len() {
        shown.push('…');
    }
    (shown, columns)
}
