//! Reads a JSON object as people write it: keys in any case style, values of a neighbouring type.

use serde_json::Value;

use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::ui::yes_or_no;

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a JsonMap);

/// `text` in lower case, without `_` and `-`, so that `envFile` and `env_file` are one key.
pub fn plain(text: &str) -> String {
    letters(text).map(char::from).collect()
}

fn letters(text: &str) -> impl Iterator<Item = u8> {
    text.bytes()
        .filter(|byte| !b"_-".contains(byte))
        .map(|byte| byte.to_ascii_lowercase())
}

pub fn must_be(key: &str, what: &str) -> Error {
    Error::new(Kind::Config, format!("`{key}` must be {what}"))
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn as_flag(value: &Value) -> Option<bool> {
    match as_text(value)?.as_str() {
        "1" => Some(true),
        "0" => Some(false),
        word => yes_or_no(word),
    }
}

impl<'a> Fields<'a> {
    /// The first of `keys` that is present, as it is spelt. Null and `""` count as absent.
    pub fn find(self, keys: &[&str]) -> Option<(&'a str, &'a Value)> {
        keys.iter().find_map(|key| {
            self.0
                .iter()
                .filter(|(_, value)| !value.is_null() && *value != "")
                .find(|(spelt, _)| letters(spelt).eq(letters(key)))
                .map(|(spelt, value)| (spelt.as_str(), value))
        })
    }

    pub fn value(self, key: &str) -> &'a Value {
        self.find(&[key]).map_or(&Value::Null, |(_, value)| value)
    }

    fn read<T>(
        self,
        keys: &[&str],
        what: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        self.find(keys)
            .map(|(key, value)| convert(value).ok_or_else(|| must_be(key, what)))
            .transpose()
    }

    pub fn text(self, keys: &[&str]) -> Result<Option<String>> {
        self.read(keys, "text", as_text)
    }

    pub fn flag(self, keys: &[&str]) -> Result<Option<bool>> {
        self.read(keys, "true or false", as_flag)
    }

    pub fn object(self, keys: &[&str]) -> Result<Option<Fields<'a>>> {
        self.read(keys, "an object", |value| value.as_object().map(Fields))
    }

    /// A list of texts. A single text is taken apart by `split`.
    pub fn list(
        self,
        keys: &[&str],
        split: fn(&str) -> Option<Vec<String>>,
    ) -> Result<Option<Vec<String>>> {
        self.read(keys, "a list of texts", |value| match value {
            Value::Array(items) => items.iter().map(as_text).collect(),
            single => split(&as_text(single)?),
        })
    }

    /// A list of names, or a text that holds them between commas or spaces.
    pub fn names(self, keys: &[&str]) -> Result<Option<Vec<String>>> {
        self.list(keys, |text| {
            let names = text.split([',', ' ']).filter(|name| !name.is_empty());
            Some(names.map(str::to_owned).collect())
        })
    }

    /// An object of texts, or a list of texts with `separator` between name and value.
    /// A null value is `None`.
    pub fn pairs(self, key: &str, separator: char) -> Result<Vec<(String, Option<String>)>> {
        let pairs = self.read(&[key], "an object of texts", |value| match value {
            Value::Object(fields) => fields
                .iter()
                .map(|(name, value)| match value {
                    Value::Null => Some((name.clone(), None)),
                    // Some servers take JSON in a variable.
                    _ => Some((
                        name.clone(),
                        Some(as_text(value).unwrap_or_else(|| value.to_string())),
                    )),
                })
                .collect(),
            Value::Array(items) => items
                .iter()
                .map(|item| {
                    let (name, value) = item.as_str()?.split_once(separator)?;
                    Some((name.trim().to_owned(), Some(value.trim().to_owned())))
                })
                .collect(),
            _ => None,
        })?;
        Ok(pairs.unwrap_or_default())
    }
}
