//! The files in a model's folder, as Hugging Face publishes them.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::data::error::{Context, Kind, Result};

pub const CONFIG: &str = "config.json";
pub const GENERATION_CONFIG: &str = "generation_config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub const CHAT_TEMPLATE: &str = "chat_template.jinja";
pub const WEIGHTS_INDEX: &str = "model.safetensors.index.json";
pub const MODULES: &str = "modules.json";
pub const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
pub const POOLING: &str = "1_Pooling/config.json";
const WEIGHTS: &str = "model.safetensors";

/// What a model is wanted for, which decides the files that it needs.
#[derive(Clone, Copy)]
pub enum Purpose {
    Chat,
    Embeddings,
}

impl Purpose {
    /// The hint for a model that cannot be had.
    pub fn other_models(self) -> &'static str {
        match self {
            Self::Chat => {
                "name another model with --model, or a folder that holds one with --model local:FOLDER"
            }
            Self::Embeddings => {
                "name another model in `embedding_model`, or a folder that holds one as local:FOLDER"
            }
        }
    }
}

pub fn read_text(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    let text = std::fs::read_to_string(&path)
        .context(Kind::Config, || format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn read_json(folder: &Path, name: &str) -> Result<Value> {
    serde_json::from_str(&read_text(folder, name)?).context(Kind::Config, || {
        format!("{} is not JSON", folder.join(name).display())
    })
}

/// Null if there is no such file.
pub fn read_optional_json(folder: &Path, name: &str) -> Result<Value> {
    if folder.join(name).exists() {
        read_json(folder, name)
    } else {
        Ok(Value::Null)
    }
}

/// The names of the files that hold the weights.
pub fn weights(folder: &Path) -> Result<BTreeSet<String>> {
    let index = read_optional_json(folder, WEIGHTS_INDEX)?;
    let Some(shards) = index["weight_map"].as_object() else {
        return Ok([WEIGHTS.to_owned()].into());
    };
    let names = shards.values().filter_map(Value::as_str);
    Ok(names.map(str::to_owned).collect())
}

/// Whether all that is needed is there. Another program may have fetched only a part.
pub fn is_complete(folder: &Path, purpose: Purpose) -> bool {
    let has = |name: &str| folder.join(name).exists();
    let has_template = || {
        has(CHAT_TEMPLATE)
            || read_json(folder, TOKENIZER_CONFIG).is_ok_and(|it| !it["chat_template"].is_null())
    };
    let has_own_files = match purpose {
        Purpose::Chat => has(TOKENIZER_CONFIG) && has_template(),
        Purpose::Embeddings => [MODULES, SENTENCE_CONFIG, POOLING].into_iter().all(has),
    };
    has_own_files
        && has(CONFIG)
        && has(TOKENIZER)
        && weights(folder).is_ok_and(|names| names.iter().all(|name| has(name)))
}
