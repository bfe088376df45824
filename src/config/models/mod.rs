//! Which model a name means, where it is, and which key it may be sent.

mod block;
mod key;
mod options;
mod place;
pub mod prices;
mod providers;
#[cfg(test)]
mod tests;
mod wire;

use std::time::Duration;

use url::Url;

use block::{Block, Field, then};
use key::{AZURE_KEY, CUSTOM_KEYS, Key};
use place::Prefix;
use prices::{Price, Rates};
use providers::PROVIDERS;
pub use providers::Provider;
pub use wire::Wire;

use super::fields::Fields;
use super::{Environment, Options};
use crate::data::decision::DecisionApi;
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::request::{Dialect, Reasoning};
use crate::data::secret;

/// The key that names the default of `llm.embed`, and the entry that it becomes if it is a block.
const EMBEDDING_MODEL: &str = "embedding_model";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// Headers that only say who is calling.
const LABELS: [&str; 3] = ["http-referer", "x-title", "user-agent"];

pub struct Models {
    /// The key variables that are set.
    keys: Vec<Key>,
    /// `OPENAI_BASE_URL`, even if a flag overrides it.
    openai_url: Option<Url>,
    /// Whether that variable is set, if only to something that is no URL.
    openai_is_moved: bool,
    /// These four are what a flag or the environment says.
    model: Option<(String, Source)>,
    base_url: Field<(Url, Source)>,
    dialect: Field<Dialect>,
    wire: Option<Wire>,
    llm: Block,
    named: Vec<(String, Block)>,
    embedding_model: Field<String>,
}

/// The variables that a configuration may use.
struct Variables<'a> {
    /// The first of some that is set.
    first: &'a dyn Fn(&[&str]) -> Option<String>,
    /// Whether `BASE_URL` is set in `.env` alone.
    base_url_is_in_dotenv: bool,
}

/// The model that a name means, and its place.
struct Found<'a> {
    model: Option<String>,
    prefix: Option<Prefix>,
    entry: Option<&'a Block>,
    /// `None` for `local`.
    base_url: Option<Url>,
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
    /// The provider whose own URL it is at, or else the one that was named with it.
    pub served_by: Option<&'static str>,
    /// `None` for `local`.
    pub remote: Option<Remote>,
    pub wire: Wire,
    pub wire_is_named: bool,
    pub decisions: Option<DecisionApi>,
    pub dialect: Dialect,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub reasoning: Option<Reasoning>,
    pub extra: JsonMap,
    /// Otherwise its settings are those of `llm`.
    pub has_own_block: bool,
    pub price: Option<Price>,
    /// In tokens, from the built-in table.
    pub context: Option<u64>,
    pub longest_reply: Option<u64>,
    pub timeout: Duration,
}

pub struct Remote {
    pub base_url: Url,
    /// A missing key is an error only once a request is sent, so that a replay needs none.
    pub key: Field<Key>,
    pub headers: Result<Vec<(String, String)>>,
}

impl Remote {
    /// A hash of the headers that may change an answer, as a gateway's route or a beta does. A
    /// secret is left out, so that it can be rotated.
    pub fn steering_headers(&self) -> Option<Digest> {
        let headers = self.headers.iter().flatten();
        let steering: JsonMap = headers
            .map(|(name, value)| (name.to_lowercase(), value))
            .filter(|(name, value)| !LABELS.contains(&&**name) && !secret::needs_hiding(value))
            .map(|(name, value)| (name, value.as_str().into()))
            .collect();
        (!steering.is_empty()).then(|| Digest::of_content(&steering.into()))
    }
}

/// The variables that may hold a model's key.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    let provider_keys = PROVIDERS.iter().flat_map(|provider| provider.keys);
    provider_keys
        .chain(&CUSTOM_KEYS)
        .chain([&AZURE_KEY])
        .copied()
}

impl Models {
    /// `root` is all of mcp.json. `expand` expands `${VAR}` and its kin in one string.
    /// Registers every key as a secret.
    pub(super) fn new(
        options: &Options,
        environment: &Environment,
        root: Fields,
        expand: &dyn Fn(&str) -> Result<String>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let variables = Variables {
            first: &|names| environment.first(names),
            base_url_is_in_dotenv: std::env::var("BASE_URL").unwrap_or_default().is_empty(),
        };
        Self::read(options, &variables, root, expand, warnings)
    }

    fn read(
        options: &Options,
        variables: &Variables,
        root: Fields,
        expand: &dyn Fn(&str) -> Result<String>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let variable = variables.first;
        let keys = key_variables().filter_map(|place| {
            let value = variable(&[place])?.trim().to_owned();
            block::hide_key(place, &value);
            Some(Key { value, place })
        });
        let setting = |flag: &Option<String>, variables: &[&str]| {
            let flag = flag.clone().map(|value| (value, Source::Flag));
            flag.or_else(|| Some((variable(variables)?, Source::Environment)))
        };
        let llm = Block::read("llm", root.value("llm"), expand, warnings);
        let openai_url = variable(&["OPENAI_BASE_URL"]);
        let mut base_url = setting(&options.base_url, &["OPENAI_BASE_URL", "BASE_URL"]);
        // A web app's `.env` has a BASE_URL of its own, which must not get the prompt and the key.
        if let (Some((url, Source::Environment)), Ok(Some(own))) = (&base_url, &llm.base_url)
            && openai_url.is_none()
            && variables.base_url_is_in_dotenv
            && llm.api_key != Ok(None)
        {
            if url.trim_end_matches('/') != own.as_str().trim_end_matches('/') {
                warnings.push(
                    "BASE_URL in .env is ignored, since the `llm` block has its own `base_url` and \
                     `api_key`; to move the model, use --base-url"
                        .into(),
                );
            }
            base_url = None;
        }
        let mut named: Vec<_> = (root.value("models").as_object().into_iter().flatten())
            .map(|(name, block)| {
                let block = Block::read(&format!("models.{name}"), block, expand, warnings);
                (name.clone(), block)
            })
            .collect();
        let embedding = root.0.get(EMBEDDING_MODEL);
        let embedding = embedding.unwrap_or(&root.value("llm")[EMBEDDING_MODEL]);
        let block = Block::read(EMBEDDING_MODEL, embedding, expand, warnings);
        let embedding_model = match embedding.is_object() {
            true => {
                named.push((EMBEDDING_MODEL.into(), block));
                Ok(Some(EMBEDDING_MODEL.into()))
            }
            false => block.model,
        };
        Self {
            keys: keys.collect(),
            openai_url: openai_url.as_ref().and_then(|url| url.trim().parse().ok()),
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
                    block::one_of(&Dialect::NAMES, "MCP_RUN_DIALECT", &name)
                }),
                flag => Ok(flag),
            },
            wire: options.wire,
            llm,
            named,
            embedding_model,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.named.iter().map(|(name, _)| name.as_str())
    }

    /// What a flag or the environment names as the default.
    pub fn default_name(&self) -> Option<&str> {
        self.model.as_ref().map(|(name, _)| name.as_str())
    }

    pub fn has_embedding_model(&self) -> bool {
        self.embedding_model != Ok(None)
    }

    /// The name of the model that `llm.embed` uses when the script names none.
    pub fn embedding_model(&self) -> Result<String> {
        self.embedding_model.clone()?.ok_or_else(|| {
            Error::new(Kind::Config, "`llm.embed` has no model").with_hint(
                "add \"embedding_model\": \"local\", or a provider's model, to \
                 mcp.json, or give the option `model`",
            )
        })
    }

    fn find(&self, name: Option<&str>) -> Result<Found<'_>> {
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
        let entry = entry.map(|(_, block)| block);
        let own_url = entry.map_or(Ok(None), |block| block.base_url.clone())?;
        Ok(Found {
            base_url: self.locate(prefix, own_url, source, model.as_deref())?,
            model,
            prefix,
            entry,
        })
    }

    /// The model that `name` means, or the default.
    pub fn choose(&self, name: Option<&str>) -> Result<Choice> {
        let Found {
            model,
            prefix,
            entry,
            base_url,
        } = self.find(name)?;
        let block = entry.unwrap_or(&self.llm);
        block.mistake.clone().map_or(Ok(()), Err)?;
        let mut choice = Choice {
            model,
            provider: "local",
            served_by: None,
            remote: None,
            wire: Wire::Chat,
            wire_is_named: false,
            decisions: None,
            dialect: match self.dialect.clone()? {
                Some(dialect) => dialect,
                None => block.dialect.clone()?.unwrap_or_default(),
            },
            temperature: block.temperature.clone()?,
            max_tokens: block.max_tokens.clone()?,
            reasoning: block.reasoning.clone()?,
            extra: JsonMap::new(),
            has_own_block: false,
            price: Some(Rates::default().into()),
            context: None,
            longest_reply: None,
            timeout: block.timeout.clone()?.unwrap_or(DEFAULT_TIMEOUT),
        };
        let is_described = base_url.as_ref().map_or_else(
            || self.home(block).is_ok_and(|home| home.base_url.is_none()),
            |url| self.llm_describes(url),
        );
        choice.has_own_block = entry.is_some();
        if entry.is_some() || is_described {
            choice.extra = block.extra.clone()?.unwrap_or_default();
            choice.decisions = block.decisions.clone()?;
        }
        let Some(mut base_url) = base_url else {
            return Ok(choice);
        };
        let provider = Provider::at(&base_url);
        if let Some(provider) = provider.filter(|_| choice.model.is_none() && prefix.is_some()) {
            return Err(provider.needs_a_model());
        }
        let served_by = provider.or(match prefix {
            Some(Prefix::Row(named)) => Some(named),
            _ => None,
        });
        choice.provider = provider.map_or("custom", |provider| provider.name);
        choice.served_by = served_by.map(|provider| provider.name);

        let listing = options::listing(served_by, choice.model.as_deref());
        choice.price = self.price(block, &choice.model, &base_url, listing.as_ref())?;
        if let Some(listing) = listing {
            (choice.context, choice.longest_reply) = (listing.context, listing.longest_reply);
        }

        let is_default = name.is_none() || name == self.default_name();
        let named_wire = self.named_wire(entry, &base_url, is_default)?;
        choice.wire_is_named = named_wire.is_some();
        choice.wire = named_wire
            .or(provider.map(Provider::wire))
            .unwrap_or_default();
        let headers = self.headers(entry, &base_url, &choice.model);
        let own_headers = headers.as_deref().unwrap_or_default();
        let key = self.key(entry, &base_url, &choice.model, own_headers);
        let path = base_url.path().trim_end_matches(choice.wire.path());
        base_url.set_path(&String::from(path));
        choice.remote = Some(Remote {
            base_url,
            key,
            headers,
        });
        Ok(choice)
    }
}
