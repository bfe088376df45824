//! The settings of a sentence-transformers model, and whether it is one that we can run.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::data::error::{Error, Kind, Result};
use crate::local::files;
use crate::local::network::kernels::{BLOCK, SPAN};

#[derive(Deserialize)]
pub struct EncoderConfig {
    pub vocab_size: usize,
    pub(super) type_vocab_size: usize,
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) num_attention_heads: usize,
    pub(super) max_position_embeddings: usize,
    pub(super) layer_norm_eps: f32,
    /// The most tokens in a text, with the markers at its ends.
    #[serde(skip)]
    pub longest_text: usize,
    #[serde(skip)]
    pub wants_lower_case: bool,
    /// A text's vector is its first token's. Otherwise it is the mean of all its tokens'.
    #[serde(skip)]
    pub(super) pools_first: bool,
}

impl EncoderConfig {
    pub fn read(folder: &Path) -> Result<Self> {
        let optional = |name| files::read_optional_json(folder, name);
        let parsed = Self::parse(
            &files::read_json(folder, files::CONFIG)?,
            &optional(files::MODULES)?,
            &optional(files::SENTENCE_CONFIG)?,
            &optional(files::POOLING)?,
        );
        parsed.map_err(|why| {
            let message = format!("cannot embed with the model in {}: {why}", folder.display());
            Error::new(Kind::Config, message).with_hint(
                "the provider `local` embeds with sentence-transformers' BERT models, and \
                 \"embedding_model\": \"local\" names one; serve others with Ollama or llama.cpp",
            )
        })
    }

    fn parse(
        json: &Value,
        modules: &Value,
        sentence: &Value,
        pooling: &Value,
    ) -> Result<Self, String> {
        let usual = [
            ("model_type", "bert"),
            ("hidden_act", "gelu"),
            ("position_embedding_type", "absolute"),
        ];
        for (key, usual) in usual {
            if let Some(own) = json[key].as_str().filter(|own| *own != usual) {
                return Err(format!("its {key} is {own}, and not {usual}"));
            }
        }
        let needed = [
            (files::MODULES, modules),
            (files::SENTENCE_CONFIG, sentence),
            (files::POOLING, pooling),
        ];
        if let Some((name, _)) = needed.iter().find(|(_, json)| json.is_null()) {
            return Err(format!("it has no {name}"));
        }
        for module in modules.as_array().into_iter().flatten() {
            let kind = module["type"].as_str().unwrap_or_default();
            if !matches!(
                kind.rsplit('.').next(),
                Some("Transformer" | "Pooling" | "Normalize")
            ) {
                return Err(format!("it has a module of the type {kind}"));
            }
        }
        let mut config = Self::deserialize(json).map_err(|cause| cause.to_string())?;
        let switches = pooling.as_object().into_iter().flatten();
        let modes = switches
            .filter_map(|(key, is_on)| key.strip_prefix("pooling_mode_").filter(|_| is_on == true));
        config.pools_first = match Vec::from_iter(modes.chain(pooling["pooling_mode"].as_str()))[..]
        {
            ["mean_tokens" | "mean"] => false,
            ["cls_token" | "cls"] => true,
            _ => return Err("it pools by neither the mean nor the first token".into()),
        };
        let longest = sentence["max_seq_length"]
            .as_u64()
            .map_or(usize::MAX, |it| it as usize);
        config.longest_text = longest.min(config.max_position_embeddings);
        config.wants_lower_case = sentence["do_lower_case"] == true;
        let divides = |part: usize, whole: usize| whole > 0 && whole.is_multiple_of(part);
        let fits = divides(
            config.num_attention_heads.saturating_mul(BLOCK),
            config.hidden_size,
        ) && divides(SPAN, config.hidden_size)
            && divides(SPAN, config.intermediate_size)
            && config.type_vocab_size > 0;
        if !fits {
            return Err(format!(
                "its heads are not a multiple of {BLOCK} wide, or its layers of {SPAN}"
            ));
        }
        Ok(config)
    }
}
