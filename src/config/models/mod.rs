//! Which model a name means, where it is, and which key it may be sent.

mod block;
mod key;
mod place;
mod providers;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde_json::Value;
use url::Url;

pub use block::Price;
use block::{Block, Field, then};
use key::{CUSTOM_KEYS, Key};
use place::Prefix;
use providers::PROVIDERS;
pub use providers::Provider;

use super::{Environment, Options};
use crate::data::error::Result;
use crate::data::message::Dialect;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Models {
    /// The key variables that are set.
    keys: Vec<Key>,
    /// Whether `base_url` is `OPENAI_BASE_URL`, or overrides it.
    openai_is_moved: bool,
    /// These three are what a flag or the environment says.
    model: Option<(String, Source)>,
    base_url: Field<(Url, Source)>,
    dialect: Field<Dialect>,
    llm: Block,
    named: Vec<(String, Block)>,
}

/// Where a setting comes from, weakest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Source {
    Config,
    Environment,
    Flag,
    Script,
}

/// All that is needed to talk to one model.
pub struct Choice {
    /// `None` leaves it to an endpoint that serves one model, or to `local`.
    pub model: Option<String>,
    /// A row of the provider table, `local` or `custom`.
    pub provider: &'static str,
    /// `None` for `local`.
    pub remote: Option<Remote>,
    pub dialect: Dialect,
    pub temperature: Option<f64>,
    pub price: Option<Price>,
    pub timeout: Duration,
}

pub struct Remote {
    pub base_url: Url,
    /// A missing key is an error only once a request is sent, so that a replay needs none.
    pub key: Field<Key>,
}

impl Models {
    /// `llm` and `models` are those blocks of mcp.json, or null. `expand` expands `${VAR}` and its
    /// kin in one string. Registers every key as a secret.
    pub fn new(
        options: &Options,
        environment: &Environment,
        llm: &Value,
        models: &Value,
        expand: &dyn Fn(&str) -> Result<String>,
    ) -> Result<Self> {
        Ok(Self::read(
            options,
            &|names| environment.first(names),
            llm,
            models,
            expand,
        ))
    }

    /// `variable` gives the first of some environment variables that is set.
    fn read(
        options: &Options,
        variable: &dyn Fn(&[&str]) -> Option<String>,
        llm: &Value,
        models: &Value,
        expand: &dyn Fn(&str) -> Result<String>,
    ) -> Self {
        let provider_keys = PROVIDERS.iter().flat_map(|provider| provider.keys);
        let keys = provider_keys.chain(&CUSTOM_KEYS).filter_map(|&place| {
            let value = variable(&[place])?.trim().to_owned();
            block::hide_key(place, &value);
            Some(Key { value, place })
        });
        let setting = |flag: &Option<String>, variables: &[&str]| {
            let flag = flag.clone().map(|value| (value, Source::Flag));
            flag.or_else(|| Some((variable(variables)?, Source::Environment)))
        };
        let base_url = setting(&options.base_url, &["OPENAI_BASE_URL", "BASE_URL"]);
        let openai_url = variable(&["OPENAI_BASE_URL"]);
        let named = models.as_object().into_iter().flatten();
        Self {
            keys: keys.collect(),
            openai_is_moved: openai_url.is_some(),
            model: setting(&options.model, &["MODEL", "MODEL_NAME"]),
            base_url: then(Ok(base_url), |(url, source)| {
                let place = match source {
                    Source::Flag => "--base-url",
                    _ if openai_url.as_ref() == Some(&url) => "OPENAI_BASE_URL",
                    _ => "BASE_URL",
                };
                Ok((block::base_url(place, &url)?, source))
            }),
            dialect: match options.dialect {
                None => then(Ok(variable(&["MCP_RUN_DIALECT"])), |name| {
                    block::dialect("MCP_RUN_DIALECT", &name)
                }),
                flag => Ok(flag),
            },
            llm: Block::read("llm", llm, expand),
            named: named
                .map(|(name, block)| {
                    let block = Block::read(&format!("models.{name}"), block, expand);
                    (name.clone(), block)
                })
                .collect(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.named.iter().map(|(name, _)| name.as_str())
    }

    /// The model that `name` means, or the default.
    pub fn choose(&self, name: Option<&str>) -> Result<Choice> {
        let (name, source) = match (name, &self.model) {
            (Some(name), Some((default, source))) if name == default => {
                (Some(default.clone()), *source)
            }
            (Some(name), _) => (Some(name.to_owned()), Source::Script),
            (None, Some((name, source))) => (Some(name.clone()), *source),
            (None, None) => (self.llm.model.clone()?, Source::Config),
        };
        let name = name.as_deref().map(str::trim);
        let entry = self.named.iter().find(|(known, _)| Some(&**known) == name);
        let block = entry.map_or(&self.llm, |(_, block)| block);
        let (prefix, model) = match (entry, name) {
            (None, Some(name)) if source > Source::Config => self.split(name),
            _ => {
                let (prefix, model) = self.spelt_in(block)?;
                let entry_name = entry.map(|(name, _)| name.clone());
                let is_local = prefix == Some(Prefix::Local);
                (prefix, model.or(entry_name.filter(|_| !is_local)))
            }
        };
        let mut choice = Choice {
            model,
            provider: "local",
            remote: None,
            dialect: match self.dialect.clone()? {
                Some(dialect) => dialect,
                None => block.dialect.clone()?.unwrap_or_default(),
            },
            temperature: block.temperature.clone()?,
            price: Some(Price::default()),
            timeout: block.timeout.clone()?.unwrap_or(DEFAULT_TIMEOUT),
        };
        let own_url = entry.map_or(Ok(None), |(_, block)| block.base_url.clone())?;
        let Some(base_url) = self.locate(prefix, own_url, source, choice.model.as_deref())? else {
            return Ok(choice);
        };
        let provider = Provider::at(&base_url);
        if let Some(provider) = provider.filter(|_| choice.model.is_none() && prefix.is_some()) {
            return Err(provider.needs_a_model());
        }
        let priced = self.spelt_in(block).ok().and_then(|(_, model)| model);
        let price = match priced {
            Some(priced) if Some(&priced) != choice.model.as_ref() => None,
            _ => block.price.clone()?,
        };
        let is_free = provider.is_some_and(|provider| !provider.is_hosted());
        choice.price = price.or(is_free.then(Price::default));
        choice.provider = provider.map_or("custom", |provider| provider.name);
        let key = self.key(entry.map(|(_, block)| block), &base_url, &choice.model);
        choice.remote = Some(Remote { base_url, key });
        Ok(choice)
    }
}
