//! A call that needs approval, with every argument in full: an edit as a diff, and long text as text.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::text::{explicit, paint};
use crate::data::grant::as_flags;
use crate::data::message::JsonMap;
use crate::data::secret::redact;
use crate::data::ui::Proposal;
use crate::system::content;

/// What tools call the two sides of an edit.
const EDITS: [(&str, &str); 4] = [
    ("old_text", "new_text"),
    ("oldText", "newText"),
    ("old_string", "new_string"),
    ("old_str", "new_str"),
];
const LONG_TEXT: usize = 100;

/// The name comes again last, since the arguments may scroll it off the screen.
pub fn describe(proposal: Proposal) -> String {
    let name = paint(explicit(proposal.name)).bold();
    let mut lines = vec![match (proposal.server, proposal.lacks) {
        ("", []) => format!("{name} needs your approval"),
        ("", lacks) => format!("{name} needs {}", explicit(&as_flags(lacks))),
        (server, _) => format!(
            "{name}, of the server {}, needs your approval",
            explicit(server)
        ),
    }];
    let old = proposal
        .replaces
        .map(|path| content::read_file("", path).unwrap_or_default());
    let old = old.as_deref().map(String::from_utf8_lossy);
    fields(proposal.arguments, old.as_deref(), "    ", &mut lines);
    format!("{}\n  Run {name}?", lines.join("\n"))
}

/// `old_file` is what the argument `text` replaces.
fn fields(arguments: &JsonMap, old_file: Option<&str>, indent: &str, lines: &mut Vec<String>) {
    let text = |key: &str| arguments.get(key).and_then(Value::as_str);
    let edit = EDITS
        .into_iter()
        .find(|(old, new)| text(old).is_some() && text(new).is_some());
    for (key, value) in arguments
        .iter()
        .filter(|(key, _)| edit.is_none_or(|(old, _)| old != *key))
    {
        let heading = format!(
            "{indent}{}:",
            paint(explicit(&Value::from(&**key).to_string())).cyan()
        );
        let old = match edit {
            Some((old, new)) if new == key => text(old),
            _ => old_file.filter(|_| key == "text"),
        };
        match (value, old) {
            (Value::String(new), Some(old)) => {
                lines.push(heading);
                diff(old, new, indent, lines);
            }
            (Value::String(text), None) if text.len() > LONG_TEXT || text.contains('\n') => {
                lines.push(heading);
                // The bar keeps a line from passing for another argument.
                lines.extend(
                    redact(text)
                        .split('\n')
                        .map(|line| format!("{indent}  │ {}", one(line))),
                );
            }
            (Value::Array(items), _) if !items.is_empty() && items.iter().all(Value::is_object) => {
                for item in items.iter().filter_map(Value::as_object) {
                    lines.push(heading.clone());
                    fields(item, None, &format!("{indent}  "), lines);
                }
            }
            _ => lines.push(format!("{heading} {}", explicit(&value.to_string()))),
        }
    }
}

fn diff(old: &str, new: &str, indent: &str, lines: &mut Vec<String>) {
    // Before they are cut into lines, since a secret may have several.
    let (old, new) = (redact(old), redact(new));
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(&*old, &*new);
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(format!("{indent}  {}", paint(hunk.header()).dim()));
        lines.extend(hunk.iter_changes().map(|change| {
            let text = change.value().strip_suffix('\n').unwrap_or(change.value());
            let line = paint(format!("{indent}  {}{}", change.tag(), one(text)));
            match change.tag() {
                ChangeTag::Delete => line.red().to_string(),
                ChangeTag::Insert => line.green().to_string(),
                ChangeTag::Equal => line.to_string(),
            }
        }));
    }
    if old == new {
        lines.push(format!("{indent}  (no change)"));
    }
}

fn one(line: &str) -> String {
    Vec::from_iter(line.split('\t').map(explicit)).join("\t")
}
