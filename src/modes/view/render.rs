//! Templates, and the filters that they use.

use std::time::Duration;

use include_dir::{Dir, include_dir};
use indicatif::HumanCount;
use minijinja::Environment;
use serde_json::Value;

use crate::data::effect::{excerpt, json_of, plain};
use crate::data::secret;
use crate::terminal::{describe_cost, describe_time, local_time};

static PAGES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/modes/view/pages");

/// A file that is served as it is, with its type.
pub fn asset(name: &str) -> Option<(&'static str, &'static str)> {
    let kind = match name {
        "view.css" => "text/css; charset=utf-8",
        "view.js" => "text/javascript; charset=utf-8",
        _ => return None,
    };
    Some((kind, PAGES.get_file(name)?.contents_utf8()?))
}

pub struct Renderer(Environment<'static>);

impl Renderer {
    pub fn new() -> Self {
        let mut environment = Environment::new();
        environment.set_loader(|name| {
            Ok(PAGES
                .get_file(name)
                .and_then(|file| file.contents_utf8())
                .map(str::to_owned))
        });
        environment.add_filter("gist", |value: minijinja::Value, characters: usize| {
            excerpt(&plain(&json_of(&value)), characters)
        });
        environment.add_filter("whole", |value: minijinja::Value| match json_of(&value) {
            Value::String(text) => text,
            other => format!("{other:#}"),
        });
        environment.add_filter("when", |milliseconds: i64| {
            local_time(milliseconds, "%Y-%m-%d %H:%M:%S")
        });
        environment.add_filter("took", |milliseconds: f64| {
            describe_time(Duration::from_millis(milliseconds as u64))
        });
        environment.add_filter("grouped", |count: u64| HumanCount(count).to_string());
        environment.add_filter("dollars", |cost: Option<f64>| {
            cost.map(describe_cost).unwrap_or_default()
        });
        environment.add_filter("score", |score: f64| format!("{score:.3}"));
        environment.add_filter("quoted", |word: &str| shell_words::quote(word).into_owned());
        environment.add_filter("for_url", |text: &str| {
            String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()))
        });
        Self(environment)
    }

    /// No secret gets past here, nor the fingerprint in a stored placeholder.
    pub fn render(&self, template: &str, mut values: Value) -> Result<String, minijinja::Error> {
        secret::rewrite(&mut values, secret::redact);
        secret::rewrite(&mut values, secret::forget_missing);
        self.0
            .get_template(template)?
            .render(minijinja::value::Serde(&values))
    }
}
