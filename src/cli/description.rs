//! What is stored with a job, so that `resume` runs it in the same way.
//!
//! The names of these fields, and of those of the options in them, are the store's format. A flag may
//! be renamed, and its field may not. A new field needs a default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::batch;
use super::flags::Flags;
use crate::config::Config;
use crate::data::error::Result;
use crate::data::request::Dialect;
use crate::modes::eval;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    pub flags: Flags,
    /// When the budget in `flags` was still whole. `resume` takes off what has been spent since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_since: Option<i64>,
    /// The default model, whether a flag, the environment or a file named it.
    pub model: Option<DefaultModel>,
    /// A single run's `--record`.
    pub record: Option<PathBuf>,
    pub batch: Option<batch::Args>,
    pub eval: Option<eval::Options>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub up: Option<crate::modes::up::Options>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DefaultModel {
    name: Option<String>,
    provider: String,
    /// Without credentials. `None` for the local model.
    base_url: Option<String>,
    dialect: Dialect,
}

impl DefaultModel {
    /// `None` if it is configured wrongly.
    pub fn of(config: &Config) -> Option<Self> {
        let choice = config.models.choose(None).ok()?;
        let url = choice.remote.map(|remote| remote.base_url);
        Some(Self {
            name: choice.model,
            provider: choice.provider.to_owned(),
            base_url: url.map(|url| url.origin().ascii_serialization() + url.path()),
            dialect: choice.dialect,
        })
    }

    /// The same model, at the endpoint of `other` if there is one.
    pub fn moved_to(mut self, other: Option<&Self>) -> Self {
        if let Some(other) = other {
            self.base_url.clone_from(&other.base_url);
        }
        self
    }

    /// `flags`, with as few changes as make this the default model again. `None` if none do.
    pub fn restore(&self, flags: &Flags) -> Result<Option<Flags>> {
        let config = Config::load(&flags.options())?;
        let name = self.name.as_deref().unwrap_or_default();
        let blocks = config.models.names().map(str::to_owned);
        let names = blocks.chain([name.to_owned(), format!("{}:{name}", self.provider)]);
        let names = Vec::from_iter(std::iter::once(flags.model.clone()).chain(names.map(Some)));
        for base_url in [&flags.base_url, &self.base_url] {
            for model in &names {
                let mut changed = Flags {
                    model: model.clone(),
                    base_url: base_url.clone(),
                    ..flags.clone()
                };
                let found = Config::load(&changed.options()).ok();
                let Some(found) = found.as_ref().and_then(Self::of) else {
                    continue;
                };
                if (&found.name, &found.base_url) == (&self.name, &self.base_url) {
                    if found.dialect != self.dialect {
                        changed.dialect = Some(self.dialect);
                    }
                    return Ok(Some(changed));
                }
            }
        }
        Ok(None)
    }
}

impl std::fmt::Display for DefaultModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.name.as_deref().unwrap_or("the default");
        write!(
            f,
            "{name} at {}",
            self.base_url.as_deref().unwrap_or("local")
        )
    }
}
