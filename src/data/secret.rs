//! Configured secrets, and their placeholders in anything that is shown or stored.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use parking_lot::RwLock;

/// Shorter values would match ordinary text.
const MIN_LENGTH: usize = 6;
/// As it is, and as JSON text escapes it, which may itself be put into JSON again and again.
const FORMS: usize = 6;
const PLACEHOLDER_START: &str = "[secret:";
const ESCAPED_START: &str = "[secret:]";
const FINGERPRINT_START: char = '#';

pub type Rewrite = fn(&str) -> Cow<'_, str>;

struct Secret {
    value: String,
    placeholder: String,
    /// It also says how often the value was escaped.
    exact_placeholder: String,
}

struct Registry {
    secrets: Vec<Secret>,
    finder: Option<AhoCorasick>,
}

// Process-wide, because tokens arrive at any time and every writer of text must know them.
static REGISTRY: RwLock<Registry> = RwLock::new(Registry {
    secrets: Vec::new(),
    finder: None,
});

/// Hides `value` from now on. `name` says where it is configured, and must be the same from one
/// process to the next, since a replayed result gets the secret back by that name.
pub fn register(name: &str, value: &str) {
    if value.len() < MIN_LENGTH {
        return;
    }
    let name: String = name
        .chars()
        .filter(|c| c.is_alphanumeric() || "_-.".contains(*c))
        .collect();
    let escape = |text: &String| {
        let quoted = serde_json::Value::from(text.as_str()).to_string();
        Some(quoted[1..quoted.len() - 1].to_owned())
    };
    let forms = std::iter::successors(Some(value.to_owned()), escape).take(FORMS);
    let mut registry = REGISTRY.write();
    for (depth, value) in forms.enumerate() {
        let form = ":json".repeat(depth);
        if registry.secrets.iter().all(|known| known.value != value) {
            registry.secrets.push(Secret {
                value,
                placeholder: format!("{PLACEHOLDER_START}{name}]"),
                exact_placeholder: format!("{PLACEHOLDER_START}{name}{form}]"),
            });
        }
    }
    let finder = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(registry.secrets.iter().map(|secret| &secret.value));
    registry.finder = Some(finder.expect("secrets are far smaller than the automaton's limit"));
}

/// `text` with a placeholder for each secret.
pub fn redact(text: &str) -> Cow<'_, str> {
    replace(text, |secret| &secret.placeholder)
}

fn replace(text: &str, placeholder: fn(&Secret) -> &String) -> Cow<'_, str> {
    let registry = REGISTRY.read();
    let Some(finder) = registry.finder.as_ref().filter(|f| f.is_match(text)) else {
        return Cow::Borrowed(text);
    };
    let mut redacted = String::with_capacity(text.len());
    finder.replace_all_with(text, &mut redacted, |found, _, out| {
        out.push_str(placeholder(&registry.secrets[found.pattern()]));
        true
    });
    Cow::Owned(redacted)
}

/// [`redact`], for text that [`restore`] will read. A placeholder that was in the text already is
/// escaped, or a server could have a secret put into its result by naming it.
pub fn hide(text: &str) -> Cow<'_, str> {
    let exact: fn(&Secret) -> &String = |secret| &secret.exact_placeholder;
    if !has_placeholder(text) {
        return replace(text, exact);
    }
    Cow::Owned(replace(&text.replace(PLACEHOLDER_START, ESCAPED_START), exact).into_owned())
}

/// Undoes [`hide`], with the latest value of each secret that is still configured.
pub fn restore(text: &str) -> Cow<'_, str> {
    if !has_placeholder(text) {
        return Cow::Borrowed(text);
    }
    let registry = REGISTRY.read();
    let latest_first = registry.secrets.iter().rev();
    let restored = latest_first.fold(text.to_owned(), |text, secret| {
        text.replace(&secret.exact_placeholder, &secret.value)
    });
    Cow::Owned(restored.replace(ESCAPED_START, PLACEHOLDER_START))
}

/// Whether the rest of a secret may follow `text`, which a stream must then hold back.
pub fn ends_midway(text: &str) -> bool {
    REGISTRY.read().secrets.iter().any(|secret| {
        let value = secret.value.as_bytes();
        (1..value.len()).any(|length| text.as_bytes().ends_with(&value[..length]))
    })
}

/// Whether [`hide`] would change `text`, or any string in it if it is JSON.
pub fn needs_hiding(text: &str) -> bool {
    has_placeholder(text)
        || REGISTRY
            .read()
            .finder
            .as_ref()
            .is_some_and(|finder| finder.is_match(text))
}

pub fn has_placeholder(text: &str) -> bool {
    text.contains(PLACEHOLDER_START)
}

/// The name of a secret that [`restore`] could not put back into `value`.
pub fn missing(value: &serde_json::Value) -> Option<&str> {
    use serde_json::Value;
    fn in_text(text: &str) -> Option<&str> {
        text.split(PLACEHOLDER_START).skip(1).find_map(|rest| {
            let (name, _) = rest.split_once(']')?.0.split_once(FINGERPRINT_START)?;
            Some(name.split_once(':').map_or(name, |(name, _)| name))
        })
    }
    match value {
        Value::String(text) => in_text(text),
        Value::Array(items) => items.iter().find_map(missing),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, field)| in_text(key).or_else(|| missing(field))),
        _ => None,
    }
}

/// Applies [`redact`] or [`restore`] to every string and key in `value`.
pub fn rewrite(value: &mut serde_json::Value, change: Rewrite) {
    use serde_json::Value;
    match value {
        Value::String(text) => {
            if let Cow::Owned(changed) = change(text) {
                *text = changed;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(fields) => {
            if fields.keys().any(|key| change(key) != key.as_str()) {
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(key, field)| (change(&key).into_owned(), field))
                    .collect();
            }
            fields.values_mut().for_each(|field| rewrite(field, change));
        }
        _ => {}
    }
}
