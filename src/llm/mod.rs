//! All that knows the model's wire.

mod arguments;
mod dialect;
mod echo;
mod endpoint;
mod failure;
#[cfg(test)]
mod invariants;
mod json;
mod model;
mod names;
#[cfg(test)]
mod properties;
mod reply;
mod request;
mod response;
mod schema;
mod simplify;

use std::sync::Arc;

use parking_lot::Mutex;

pub use model::Model;
pub use schema::structured;

use crate::config::models::Models;
use crate::data::error::Result;

/// The models that have been used, with their shared connections and what was learnt about them.
pub struct Clients {
    models: Models,
    used: Mutex<Vec<(Option<String>, Arc<Model>)>>,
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
        if let Some((_, model)) = used.iter().find(|(known, _)| known.as_deref() == name) {
            return Ok(model.clone());
        }
        let model = Arc::new(Model::new(self.models.choose(name)?));
        used.push((name.map(str::to_owned), model.clone()));
        Ok(model)
    }

    /// The names in the configuration's `models`.
    pub fn names(&self) -> Vec<String> {
        self.models.names().map(str::to_owned).collect()
    }
}
