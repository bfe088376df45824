//! One `llm` block, or one entry of `models`.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::Wire;
use super::prices::Rates;
use crate::config::secrets::Secrets;
use crate::data::decision::DecisionApi;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{JsonMap, variant};
use crate::data::request::{Dialect, Reasoning};
use crate::data::secret;

/// What servers that need no key tell people to put. Hiding these would garble ordinary text.
const DUMMY_KEYS: [&str; 5] = ["ollama", "lmstudio", "lm-studio", "not-needed", "no-key"];

#[rustfmt::skip]
const KEYS: [&str; 17] = [
    "provider", "model", "base_url", "baseUrl", "api_key", "apiKey", "temperature", "dialect",
    "price", "timeout", "wire", "headers", "extra", "reasoning", "max_tokens", "embedding_model",
    "decisions",
];
const PRICE_KEYS: [&str; 4] = ["input", "output", "cached_input", "cache_write"];
#[rustfmt::skip]
const REQUEST_FIELDS: [&str; 13] = [
    "top_p", "top_k", "seed", "stop", "frequency_penalty", "presence_penalty", "reasoning_effort",
    "thinking", "max_completion_tokens", "max_output_tokens", "response_format", "service_tier",
    "dimensions",
];

/// A field's fault is kept, so that it fails only a run that needs that field.
pub type Field<T> = Result<Option<T>>;

pub struct Block {
    /// A key that was meant as a setting and is none. The block cannot be used with it.
    pub mistake: Option<Error>,
    pub provider: Field<String>,
    pub model: Field<String>,
    pub base_url: Field<Url>,
    pub api_key: Field<String>,
    pub temperature: Field<f64>,
    pub max_tokens: Field<u64>,
    pub dialect: Field<Dialect>,
    pub price: Field<Rates>,
    pub timeout: Field<Duration>,
    pub wire: Field<Wire>,
    pub decisions: Field<DecisionApi>,
    pub headers: Field<Vec<(String, String)>>,
    pub extra: Field<JsonMap>,
    pub reasoning: Field<Reasoning>,
}

impl Block {
    /// `place` is where the block is in the file. Text alone stands for its `model`.
    pub fn read(
        place: &str,
        block: &Value,
        expand: &dyn Fn(&str) -> Result<String>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mistake = mistaken_key(place, block, &KEYS, warnings).or(mistaken_key(
            &format!("{place}.price"),
            &block["price"],
            &PRICE_KEYS,
            warnings,
        ));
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
        let object = |key: &str| match &block[key] {
            Value::Null => Ok(None),
            Value::Object(fields) => Ok(Some(fields)),
            _ => Err(wrong(key, "an object")),
        };
        let spelt = |key: &str, other: &str| as_text(key, block.get(key).unwrap_or(&block[other]));
        let price = |price: &Value| {
            let input = as_number("price.input", &price["input"])?;
            let output = as_number("price.output", &price["output"])?;
            let shape = r#"{ "input": X, "output": Y }, in dollars a million tokens"#;
            let (input, output) = input.zip(output).ok_or_else(|| wrong("price", shape))?;
            let cached_input = as_number("price.cached_input", &price["cached_input"])?;
            let cache_write = as_number("price.cache_write", &price["cache_write"])?;
            Ok(Rates {
                input,
                cached_input: cached_input.unwrap_or(input),
                cache_write: cache_write.unwrap_or(input),
                long_write: input * 2.0,
                output,
                reasoning: output,
            })
        };
        let header = |(name, written): (&String, &Value)| {
            let value = as_text(&format!("headers.{name}"), written);
            let value = then(value, |value| {
                hide_header(place, name, &value);
                Ok((name.clone(), value))
            });
            value.transpose()
        };
        let given_price = block.get("price").filter(|price| !price.is_null());
        Self {
            mistake,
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
            max_tokens: then(text("max_tokens"), |count| {
                let count = count.parse().ok().filter(|count| *count > 0);
                count.ok_or_else(|| wrong("max_tokens", "a whole number above 0"))
            }),
            dialect: then(text("dialect"), |name| {
                one_of(&Dialect::NAMES, &format!("{place}.dialect"), &name)
            }),
            wire: then(text("wire"), |name| {
                one_of(&Wire::NAMES, &format!("{place}.wire"), &name)
            }),
            decisions: then(text("decisions"), |name| {
                one_of(&DecisionApi::NAMES, &format!("{place}.decisions"), &name)
            }),
            reasoning: then(text("reasoning"), |name| {
                one_of(&Reasoning::NAMES, &format!("{place}.reasoning"), &name)
            }),
            headers: then(object("headers"), |all| {
                all.iter().filter_map(header).collect()
            }),
            extra: then(object("extra"), |all| expand_fields(all, expand)),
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

fn hide_header(place: &str, name: &str, value: &str) {
    let mut secrets = Secrets::default();
    secrets.setting("headers", name, value);
    secrets.register(place);
}

/// Reads one of `names`.
pub fn one_of<T: DeserializeOwned>(names: &[&str], place: &str, name: &str) -> Result<T> {
    variant(name).ok_or_else(|| {
        let (last, others) = names.split_last().unwrap_or((&"", &[]));
        let others = others.join(", ");
        let message = format!("`{place}` must be {others} or {last}, not `{name}`");
        Error::new(Kind::Config, message)
    })
}

fn expand_fields(fields: &JsonMap, expand: &dyn Fn(&str) -> Result<String>) -> Result<JsonMap> {
    let expanded = |value: &Value| match value {
        Value::String(text) => expand(text).map(Value::from),
        Value::Object(inner) => expand_fields(inner, expand).map(Value::from),
        other => Ok(other.clone()),
    };
    (fields.iter())
        .map(|(key, value)| Ok((key.clone(), expanded(value)?)))
        .collect()
}

/// Finds a misspelt key, or a field of a request outside `extra`. Any other unknown key is taken for
/// that of another program which shares the file, and gets a warning.
fn mistaken_key(
    place: &str,
    block: &Value,
    known: &[&str],
    warnings: &mut Vec<String>,
) -> Option<Error> {
    let keys = block.as_object().into_iter().flat_map(JsonMap::keys);
    for key in keys.filter(|key| !known.contains(&key.as_str())) {
        let message = format!("`{place}.{key}` is not a known key");
        let spelling = |name: &str| name.to_lowercase().replace(['_', '-'], "");
        let slips = |name: &&&str| strsim::damerau_levenshtein(&spelling(key), &spelling(name));
        let is_near = |name: &&&str| slips(name) <= name.len() / 5;
        let hint = if let Some(meant) = known.iter().filter(is_near).min_by_key(slips) {
            format!("did you mean `{meant}`?")
        } else if let Some(field) = REQUEST_FIELDS.iter().find(is_near) {
            format!("a field of the request goes in `extra`, as \"extra\": {{ \"{field}\": … }}")
        } else {
            warnings.push(format!("{message}, and is ignored"));
            continue;
        };
        return Some(Error::new(Kind::Config, message).with_hint(hint));
    }
    None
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
