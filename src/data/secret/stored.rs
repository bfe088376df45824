//! Takes secrets out of a text that is stored, and puts them back when it is read.

use std::borrow::Cow;
use std::collections::BTreeSet;

use parking_lot::RwLock;
use serde_json::Value;

use super::{
    FINGERPRINT_START, Label, PLACEHOLDER_START, REGISTRY, Secret, has_placeholder,
    parse_placeholder, replace_placeholders,
};

const ESCAPED_START: &str = "[secret:]";

/// The placeholders that [`restore`] has had to leave. Whatever else looks like one is only text.
static MISSING: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

impl Label<'_> {
    /// What [`restore`] leaves if the secret is not configured.
    fn placeholder(self) -> String {
        let (name, fingerprint) = (self.name, self.fingerprint.unwrap_or_default());
        format!("{PLACEHOLDER_START}{name}{FINGERPRINT_START}{fingerprint}]")
    }

    fn is_missing(self) -> bool {
        self.fingerprint.is_some() && MISSING.read().contains(&self.placeholder())
    }

    /// The secret, under any name. Stores of formats 1 and 2 have no fingerprints, so their
    /// placeholders get the latest value of that name.
    fn value(self) -> Option<String> {
        let is_it = |secret: &&Secret| match self.fingerprint {
            Some("") | None => secret.exact_name == self.name,
            Some(fingerprint) => secret.fingerprint == fingerprint,
        };
        Some(REGISTRY.read().secrets.iter().rfind(is_it)?.value.clone())
    }
}

/// `text` with a placeholder for each secret, for [`restore`] to read. Text that only looks like a
/// placeholder is escaped, or a server could have a secret put into its result by naming it.
pub fn hide(text: &str) -> Cow<'_, str> {
    let label = |secret: &Secret| {
        Some(format!(
            "{}{FINGERPRINT_START}{}",
            secret.name, secret.fingerprint
        ))
    };
    let registry = REGISTRY.read();
    if !has_placeholder(text) {
        return registry.replace(&registry.hidden, text, label);
    }
    let mut parts = text.split(PLACEHOLDER_START);
    let mut escaped = parts.next().unwrap_or_default().to_owned();
    for rest in parts {
        match missing_label(rest) {
            Some(_) => escaped.extend([PLACEHOLDER_START, rest]),
            None => escaped.extend([ESCAPED_START, rest]),
        }
    }
    let hidden = registry.replace(&registry.hidden, &escaped, label);
    Cow::Owned(hidden.into_owned())
}

/// Whether [`hide`] may change `text`, or any string in it if it is JSON.
pub fn needs_hiding(text: &str) -> bool {
    has_placeholder(text)
        || (REGISTRY.read().hidden.as_ref()).is_some_and(|finder| finder.automaton.is_match(text))
}

/// Undoes [`hide`]. The placeholder of a secret that is not configured stays, for [`missing`] to find.
pub fn restore(hidden: &str) -> Cow<'_, str> {
    let restored = replace_placeholders(hidden, |label| {
        label.value().or_else(|| {
            MISSING.write().insert(label.placeholder());
            Some(label.placeholder())
        })
    });
    match restored {
        Cow::Owned(restored) => restored.replace(ESCAPED_START, PLACEHOLDER_START).into(),
        unchanged => unchanged,
    }
}

/// Puts back the secrets that have been configured since [`restore`] gave `text`.
pub fn fill_in(text: &str) -> Cow<'_, str> {
    replace_placeholders(text, |label| label.value().filter(|_| label.is_missing()))
}

/// Gives up on the secrets that [`restore`] could not put back, and leaves plain placeholders.
pub fn forget_missing(text: &str) -> Cow<'_, str> {
    replace_placeholders(text, |label| {
        (label.is_missing()).then(|| format!("{PLACEHOLDER_START}{}]", label.name))
    })
}

/// The name of a secret that [`restore`] could not put back into `value`.
pub fn missing(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => missing_in(text),
        Value::Array(items) => items.iter().find_map(missing),
        Value::Object(fields) => {
            (fields.iter()).find_map(|(key, field)| missing_in(key).or_else(|| missing(field)))
        }
        _ => None,
    }
}

/// As [`missing`], for one text.
pub fn missing_in(text: &str) -> Option<&str> {
    let mut rests = text.split(PLACEHOLDER_START).skip(1);
    rests.find_map(missing_label)?.name.split(':').next()
}

/// The label that `rest` starts with, if it is that of a missing secret.
fn missing_label(rest: &str) -> Option<Label<'_>> {
    Some(parse_placeholder(rest)?.0).filter(|label| label.is_missing())
}
