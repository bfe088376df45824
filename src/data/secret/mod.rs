//! Configured secrets, and their placeholders in anything that is shown or stored.

mod encodings;
mod stored;

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use parking_lot::RwLock;

pub use stored::{fill_in, forget_missing, hide, missing, missing_in, needs_hiding, restore};

/// Shorter values would match ordinary text.
const MIN_LENGTH: usize = 6;
/// As it is, and as JSON text escapes it, which may itself be put into JSON again and again.
const FORMS: usize = 6;
const PLACEHOLDER_START: &str = "[secret:";
const FINGERPRINT_START: char = '#';
const FINGERPRINT_DIGITS: usize = 8;
const MIN_LINE_LENGTH: usize = 8;

pub type Rewrite = fn(&str) -> Cow<'_, str>;

/// Where a configured value is replaced by a placeholder.
#[derive(Clone, Copy)]
struct Reach {
    /// In all that is shown or stored.
    hidden: bool,
    /// In journal keys and recordings.
    masked: bool,
    /// It is an encoding or a part of a configured value. It never gives its name to an equal value
    /// that is configured, whose placeholder is in keys.
    derived: bool,
}

impl Reach {
    const SECRET: Self = Self {
        hidden: true,
        masked: true,
        derived: false,
    };
    const LINE: Self = Self {
        masked: false,
        ..Self::SECRET
    };
    const DERIVED: Self = Self {
        derived: true,
        ..Self::LINE
    };
    const SETTING: Self = Self {
        hidden: false,
        ..Self::SECRET
    };
}

struct Secret {
    value: String,
    reach: Reach,
    name: String,
    /// The name, and how often the value was escaped.
    exact_name: String,
    /// Tells the value from others that have had its name.
    fingerprint: String,
}

/// Finds some of the registry's values.
struct Finder {
    automaton: AhoCorasick,
    /// By pattern, the index in the registry.
    secrets: Vec<usize>,
}

struct Registry {
    secrets: Vec<Secret>,
    hidden: Option<Finder>,
    masked: Option<Finder>,
}

// Process-wide, because tokens arrive at any time and every writer of text must know them.
static REGISTRY: RwLock<Registry> = RwLock::new(Registry {
    secrets: Vec::new(),
    hidden: None,
    masked: None,
});

/// Hides `value` from now on. `name` says where it is configured.
pub fn register(name: &str, value: &str) {
    REGISTRY
        .write()
        .add_secret(name, value, Reach::SECRET, Reach::LINE);
}

/// Hides a secret that is inside a configured value, such as a token in JSON.
pub fn register_part(name: &str, value: &str) {
    REGISTRY
        .write()
        .add_secret(name, value, Reach::DERIVED, Reach::DERIVED);
}

/// For a configured value that is no secret, such as a time zone. It is shown and stored as it is.
/// But keys and recordings have a placeholder for it, and so has the text in stores of formats 1
/// and 2.
pub fn register_setting(name: &str, value: &str) {
    let mut registry = REGISTRY.write();
    if registry.add(name, value, Reach::SETTING) {
        registry.masked = Some(registry.finder(|reach| reach.masked));
    }
}

impl Registry {
    fn add_secret(&mut self, name: &str, value: &str, reach: Reach, reach_of_lines: Reach) {
        let mut is_new = self.add(name, value, reach);
        // A log is read a line at a time. In a variable, line breaks are often spelt out.
        for line in value.lines().flat_map(|line| line.split("\\n")) {
            let line = line.trim();
            if line.len() >= MIN_LINE_LENGTH && !line.starts_with("-----") {
                is_new |= self.add(name, line, reach_of_lines);
            }
        }
        if !is_new {
            return;
        }
        for form in encodings::of(value) {
            self.add(name, &form, Reach::DERIVED);
        }
        self.hidden = Some(self.finder(|reach| reach.hidden));
        self.masked = Some(self.finder(|reach| reach.masked));
    }

    /// Gives whether anything changed.
    fn add(&mut self, name: &str, value: &str, reach: Reach) -> bool {
        let covers = |known: &Secret| {
            known.value == value
                && known.reach.hidden >= reach.hidden
                && known.reach.masked >= reach.masked
                && known.reach.derived <= reach.derived
        };
        if value.len() < MIN_LENGTH || self.secrets.iter().any(covers) {
            return false;
        }
        let name: String = name
            .chars()
            .filter(|c| c.is_alphanumeric() || "_-.".contains(*c))
            .collect();
        let escape = |text: &String| {
            let quoted = serde_json::Value::from(text.as_str()).to_string();
            Some(quoted[1..quoted.len() - 1].to_owned()).filter(|escaped| escaped != text)
        };
        let forms = std::iter::successors(Some(value.to_owned()), escape).take(FORMS);
        for (depth, value) in forms.enumerate() {
            let is_it =
                |known: &&mut Secret| known.value == value && known.reach.derived == reach.derived;
            let part = if reach.derived { ":part" } else { "" };
            match self.secrets.iter_mut().find(is_it) {
                Some(known) => {
                    known.reach.hidden |= reach.hidden;
                    known.reach.masked |= reach.masked;
                }
                None => self.secrets.push(Secret {
                    fingerprint: blake3::hash(value.as_bytes()).to_hex()[..FINGERPRINT_DIGITS]
                        .into(),
                    exact_name: format!("{name}{part}{}", ":json".repeat(depth)),
                    name: name.clone(),
                    value,
                    reach,
                }),
            }
        }
        true
    }

    fn finder(&self, wanted: fn(Reach) -> bool) -> Finder {
        let all = 0..self.secrets.len();
        let secrets: Vec<_> = all
            .filter(|index| wanted(self.secrets[*index].reach))
            .collect();
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(secrets.iter().map(|index| &self.secrets[*index].value))
            .expect("secrets are far smaller than the automaton's limit");
        Finder { automaton, secrets }
    }

    fn replace<'a>(
        &self,
        finder: &Option<Finder>,
        text: &'a str,
        label: fn(&Secret) -> Option<String>,
    ) -> Cow<'a, str> {
        let Some(finder) = finder.as_ref().filter(|it| it.automaton.is_match(text)) else {
            return Cow::Borrowed(text);
        };
        let mut replaced = String::with_capacity(text.len());
        finder
            .automaton
            .replace_all_with(text, &mut replaced, |found, _, out| {
                let secret = &self.secrets[finder.secrets[found.pattern()]];
                match label(secret) {
                    Some(label) => out.extend([PLACEHOLDER_START, &label, "]"]),
                    None => out.push_str(&secret.value),
                }
                true
            });
        Cow::Owned(replaced)
    }
}

/// `text` with a placeholder for each secret.
pub fn redact(text: &str) -> Cow<'_, str> {
    let registry = REGISTRY.read();
    registry.replace(&registry.hidden, text, |secret| Some(secret.name.clone()))
}

/// `text` with a placeholder for each configured value. Keys are hashes of this, so it is frozen.
pub fn mask(text: &str) -> Cow<'_, str> {
    let registry = REGISTRY.read();
    registry.replace(&registry.masked, text, |secret| Some(secret.name.clone()))
}

/// `text` as a recording has it: with placeholders for secrets, and for settings that may be private.
/// A setting that is a plain word, such as the password `postgres`, is in ordinary text too, and stays.
pub fn for_recording(text: &str) -> Cow<'_, str> {
    let registry = REGISTRY.read();
    let masked = registry.replace(&registry.masked, text, |secret| {
        let is_word = secret.value.bytes().all(|byte| byte.is_ascii_lowercase());
        (secret.reach.hidden || !is_word).then(|| secret.name.clone())
    });
    let hidden = registry.replace(&registry.hidden, &masked, |secret| {
        Some(secret.name.clone())
    });
    match hidden {
        Cow::Owned(changed) => changed.into(),
        Cow::Borrowed(_) => masked,
    }
}

/// Whether `now` is `recorded`, with any text in place of each placeholder. A recording is played
/// with no configuration, so what a placeholder stood for is not known.
pub fn fits_recorded(recorded: &serde_json::Value, now: &serde_json::Value) -> bool {
    use serde_json::Value;
    match (recorded, now) {
        (Value::String(recorded), Value::String(now)) => text_fits(recorded, now),
        (Value::Array(recorded), Value::Array(now)) => {
            recorded.len() == now.len()
                && recorded.iter().zip(now).all(|(a, b)| fits_recorded(a, b))
        }
        (Value::Object(recorded), Value::Object(now)) => {
            let is_in_now = |(key, a): (&String, &Value)| match now.get(key) {
                Some(b) => fits_recorded(a, b),
                None => now
                    .iter()
                    .any(|(own, b)| text_fits(key, own) && fits_recorded(a, b)),
            };
            recorded.len() == now.len() && recorded.iter().all(is_in_now)
        }
        _ => recorded == now,
    }
}

fn text_fits(recorded: &str, now: &str) -> bool {
    // Unicode keeps this one for a program's own use, so no text has it.
    const GAP: char = '\u{fdd0}';
    if recorded == now || !has_placeholder(recorded) {
        return recorded == now;
    }
    let pattern = replace_placeholders(recorded, |_| Some(GAP.to_string()));
    let mut parts = pattern.split(GAP);
    let (start, end) = (parts.next().unwrap_or_default(), parts.next_back());
    let middle = now
        .strip_prefix(start)
        .zip(end)
        .and_then(|(rest, end)| rest.strip_suffix(end));
    middle
        .and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

/// What a placeholder says of its secret.
#[derive(Clone, Copy)]
struct Label<'a> {
    name: &'a str,
    fingerprint: Option<&'a str>,
}

/// The label of the placeholder that `rest` is the rest of, and the text after it.
fn parse_placeholder(rest: &str) -> Option<(Label<'_>, &str)> {
    let (inside, after) = rest.split_once(']')?;
    let is_label = |c: char| c.is_alphanumeric() || "_-.:#".contains(c);
    if inside.is_empty() || !inside.chars().all(is_label) {
        return None;
    }
    let (name, fingerprint) = match inside.split_once(FINGERPRINT_START) {
        Some((name, fingerprint)) => (name, Some(fingerprint)),
        None => (inside, None),
    };
    Some((Label { name, fingerprint }, after))
}

/// A placeholder for which `with` gives nothing stays.
fn replace_placeholders(text: &str, with: impl Fn(Label) -> Option<String>) -> Cow<'_, str> {
    if !has_placeholder(text) {
        return Cow::Borrowed(text);
    }
    let mut parts = text.split(PLACEHOLDER_START);
    let mut replaced = parts.next().unwrap_or_default().to_owned();
    for rest in parts {
        match parse_placeholder(rest).and_then(|(label, after)| Some((with(label)?, after))) {
            Some((new, after)) => replaced.extend([&new, after]),
            None => replaced.extend([PLACEHOLDER_START, rest]),
        }
    }
    Cow::Owned(replaced)
}

/// Whether the rest of a secret may follow `text`, which a stream must then hold back.
pub fn ends_midway(text: &str) -> bool {
    let registry = REGISTRY.read();
    registry
        .secrets
        .iter()
        .filter(|it| it.reach.hidden)
        .any(|secret| {
            let value = secret.value.as_bytes();
            (1..value.len()).any(|length| text.as_bytes().ends_with(&value[..length]))
        })
}

pub fn has_placeholder(text: &str) -> bool {
    text.contains(PLACEHOLDER_START)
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
