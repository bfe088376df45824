//! One `llm` block, or one entry of `models`.

use std::time::Duration;

use clap::ValueEnum;
use serde_json::Value;
use url::Url;

use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Dialect, Usage};
use crate::data::secret;

/// What servers that need no key tell people to put. Hiding these would garble ordinary text.
const DUMMY_KEYS: [&str; 5] = ["ollama", "lmstudio", "lm-studio", "not-needed", "no-key"];

/// A field's fault is kept, so that it fails only a run that needs that field.
pub type Field<T> = Result<Option<T>>;

pub struct Block {
    pub provider: Field<String>,
    pub model: Field<String>,
    pub base_url: Field<Url>,
    pub api_key: Field<String>,
    pub temperature: Field<f64>,
    pub dialect: Field<Dialect>,
    pub price: Field<Price>,
    pub timeout: Field<Duration>,
}

/// Dollars a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
}

impl Price {
    pub fn of(self, usage: Usage) -> f64 {
        (usage.prompt_tokens as f64 * self.input + usage.completion_tokens as f64 * self.output)
            / 1e6
    }
}

impl Block {
    /// `place` is where the block is in the file. Text alone stands for its `model`.
    pub fn read(place: &str, block: &Value, expand: &dyn Fn(&str) -> Result<String>) -> Self {
        let wrong = |key: &str, expected: &str| {
            Error::new(Kind::Config, format!("`{place}.{key}` must be {expected}"))
        };
        let as_text = |key: &str, value: &Value| match value {
            Value::Null => Ok(None),
            Value::Number(number) => Ok(Some(number.to_string())),
            Value::String(text) => match expand(text) {
                Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
                Err(mut error) => {
                    error.message = format!("`{place}.{key}`: {}", error.message);
                    Err(error)
                }
            },
            _ => Err(wrong(key, "text or a number")),
        };
        let as_number = |key: &str, value: &Value| {
            then(as_text(key, value), |text| {
                let number = text.parse().ok();
                number
                    .filter(|number: &f64| number.is_finite() && *number >= 0.0)
                    .ok_or_else(|| wrong(key, "a number, 0 or more"))
            })
        };
        let text = |key: &str| as_text(key, &block[key]);
        let spelt = |key: &str, other: &str| as_text(key, block.get(key).unwrap_or(&block[other]));
        let price = |price: &Value| {
            let input = as_number("price.input", &price["input"])?;
            let output = as_number("price.output", &price["output"])?;
            let shape = r#"{ "input": X, "output": Y }, in dollars a million tokens"#;
            let (input, output) = input.zip(output).ok_or_else(|| wrong("price", shape))?;
            Ok(Price { input, output })
        };
        let given_price = block.get("price").filter(|price| !price.is_null());
        Self {
            provider: text("provider"),
            model: match block {
                Value::Object(_) => text("model"),
                other => as_text("model", other),
            },
            base_url: then(spelt("base_url", "baseUrl"), |url| {
                base_url(&format!("{place}.base_url"), &url)
            }),
            api_key: then(spelt("api_key", "apiKey"), |key| {
                hide_key(&format!("{place}.api_key"), &key);
                Ok(key)
            }),
            temperature: as_number("temperature", &block["temperature"]),
            dialect: then(text("dialect"), |name| {
                dialect(&format!("{place}.dialect"), &name)
            }),
            price: given_price.map(price).transpose(),
            timeout: then(as_number("timeout", &block["timeout"]), |number| {
                // As for a server, a number this large was meant as milliseconds.
                let seconds = if number > 3600.0 {
                    number / 1e3
                } else {
                    number
                };
                let timeout = Duration::try_from_secs_f64(seconds.min(86_400.0)).ok();
                timeout
                    .filter(|timeout| !timeout.is_zero())
                    .ok_or_else(|| wrong("timeout", "more than 0 seconds"))
            }),
        }
    }
}

pub fn then<T, U>(field: Field<T>, read: impl FnOnce(T) -> Result<U>) -> Field<U> {
    field?.map(read).transpose()
}

pub fn hide_key(place: &str, key: &str) {
    if !DUMMY_KEYS.contains(&key) {
        secret::register(place, key);
    }
}

pub fn dialect(place: &str, name: &str) -> Result<Dialect> {
    Dialect::from_str(name, true).map_err(|_| {
        let message = format!("`{place}` must be native, xml or json, not `{name}`");
        Error::new(Kind::Config, message)
    })
}

/// Reads a base URL, and hides its password and query from now on.
pub fn base_url(place: &str, text: &str) -> Result<Url> {
    let parsed = Url::parse(text.trim()).ok();
    let Some(mut url) = parsed.filter(|url| matches!(url.scheme(), "http" | "https")) else {
        let message = format!("`{place}` is not a URL that starts with http:// or https://");
        return Err(Error::new(Kind::Config, message)
            .with_hint("a base URL looks like http://localhost:8080/v1"));
    };
    secret::register(&format!("{place}.password"), url.password().unwrap_or(""));
    secret::register(&format!("{place}.query"), url.query().unwrap_or(""));
    // Azure's version is a date, which ordinary text may hold too.
    for (name, value) in url.query_pairs().filter(|(name, _)| name != "api-version") {
        secret::register(&format!("{place}.{name}"), &value);
    }
    let path = url.path().trim_end_matches('/');
    let path = path.trim_end_matches("/chat/completions").to_owned();
    url.set_path(&path);
    url.set_fragment(None);
    Ok(url)
}
