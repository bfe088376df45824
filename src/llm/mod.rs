//! All that knows how to talk to a model.

mod arguments;
mod batch_api;
mod checks;
mod connections;
mod decide;
mod deferred;
mod dialect;
mod echo;
mod embed;
mod endpoint;
mod exchange;
mod failure;
mod in_process;
#[cfg(test)]
mod invariants;
mod json;
mod likely;
mod limits;
mod logprobs;
mod model;
mod names;
mod pdf;
#[cfg(test)]
mod properties;
mod reply;
mod request;
mod response;
mod schema;
mod simplify;
mod wire;

use std::sync::Arc;

use parking_lot::Mutex;

pub use batch_api::{BatchApi, Status as BatchStatus};
pub use deferred::{Answer, Deferred};
pub use embed::in_requests;
pub use likely::SHORT_REPLY_TOKENS;
pub use limits::{ByLimit, Demand, Limit, OUTPUT_TOKENS, Observer, prompt_bytes};
pub use model::Model;
pub use request::worded;
pub use schema::{fill_data, structured};

use crate::config::models::Models;
use crate::data::error::{Error, Kind, Result};

/// The models that have been used, with their shared connections and what was learnt about them.
pub struct Clients {
    models: Models,
    used: Mutex<Vec<Arc<Model>>>,
}

impl Clients {
    pub fn new(models: Models) -> Self {
        Self {
            models,
            used: Mutex::default(),
        }
    }

    /// The model that `--model` would take `name` for, or the default. Cached; sends nothing.
    pub fn get(&self, name: Option<&str>) -> Result<Arc<Model>> {
        let mut used = self.used.lock();
        if let Some(model) = used.iter().find(|model| model.asked_as.as_deref() == name) {
            return Ok(model.clone());
        }
        // A server that holds one model would answer to any name.
        if let Some(name) = name.or(self.models.default_name())
            && let Some(meant) = self.misspelt(name)
        {
            let hint = format!(
                "did you mean `{meant}`? If `{name}` is a model of its own, add it to `models`"
            );
            return Err(
                Error::new(Kind::Config, format!("`models` has no `{name}`")).with_hint(hint),
            );
        }
        let model = Arc::new(Model::new(self.models.choose(name)?, name));
        used.push(model.clone());
        Ok(model)
    }

    pub fn has_embedding_model(&self) -> bool {
        self.models.has_embedding_model()
    }

    /// The name of the model that `llm.embed` uses when the script names none.
    pub fn embedding_model(&self) -> Result<String> {
        self.models.embedding_model()
    }

    /// The name in `models` that `name` is a likely slip for.
    pub fn misspelt(&self, name: &str) -> Option<&str> {
        self.models.misspelt(name)
    }

    /// The names in the configuration's `models`.
    pub fn names(&self) -> Vec<String> {
        self.models.names().map(str::to_owned).collect()
    }
}
