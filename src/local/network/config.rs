//! A model's `config.json`, and whether it describes a network that we can run.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::kernels::{BLOCK, SPAN};
use crate::data::error::{Error, Kind, Result};
use crate::local::files;

const ARCHITECTURES: [&str; 5] = ["granitemoehybrid", "granite", "llama", "qwen2", "qwen3"];
/// Past this, a CPU takes too long and the cache too much memory, whatever the model allows.
pub const LONGEST_CONTEXT: usize = 32_768;

#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    intermediate_size: usize,
    shared_intermediate_size: Option<usize>,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    #[serde(skip)]
    pub rope_theta: f64,
    attention_multiplier: Option<f32>,
    #[serde(default = "one")]
    pub embedding_multiplier: f32,
    #[serde(default = "one")]
    pub residual_multiplier: f32,
    #[serde(default = "one")]
    pub logits_scaling: f32,
}

fn one() -> f32 {
    1.0
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        Self::parse(&files::read_json(folder, files::CONFIG)?).map_err(|why| {
            let message = format!("cannot run the model in {}: {why}", folder.display());
            Error::new(Kind::Config, message).with_hint(
                "the provider `local` runs dense Granite, Llama and Qwen models; \
                 serve others with Ollama or llama.cpp, and name that with --model or --base-url",
            )
        })
    }

    fn parse(json: &Value) -> Result<Self, String> {
        let architecture = json["model_type"].as_str().unwrap_or("unnamed");
        if !ARCHITECTURES.contains(&architecture) {
            return Err(format!(
                "its architecture, {architecture}, is not supported"
            ));
        }
        if let Some(feature) = unsupported_feature(json) {
            return Err(format!("it uses {feature}"));
        }
        let mut config = Self::deserialize(json).map_err(|cause| cause.to_string())?;
        let theta = json["rope_theta"].as_f64();
        config.rope_theta = theta
            .or(json["rope_parameters"]["rope_theta"].as_f64())
            .unwrap_or(1e4);
        let divides = |part: usize, whole: usize| whole > 0 && whole.is_multiple_of(part);
        let fits = divides(config.shared_heads(), config.num_attention_heads)
            && divides(SPAN, config.head_size())
            && divides(BLOCK, config.hidden_size)
            && divides(BLOCK, config.inner_size());
        if !fits {
            return Err(format!(
                "its heads are not a multiple of {SPAN} wide, or its layers of {BLOCK}"
            ));
        }
        Ok(config)
    }

    pub fn context(&self) -> usize {
        self.max_position_embeddings.min(LONGEST_CONTEXT)
    }

    /// The number of heads of keys and values, each shared by several heads of queries.
    pub fn shared_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim
            .unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    pub fn inner_size(&self) -> usize {
        self.shared_intermediate_size
            .unwrap_or(self.intermediate_size)
    }

    pub fn attention_scale(&self) -> f32 {
        self.attention_multiplier
            .unwrap_or((self.head_size() as f32).powf(-0.5))
    }
}

fn unsupported_feature(json: &Value) -> Option<&'static str> {
    let differs = |value: &Value, usual: &str| !value.is_null() && value != usual;
    let mut layers = json["layer_types"].as_array().into_iter().flatten();
    let features = [
        (
            layers.any(|it| it != "attention" && it != "full_attention"),
            "layers other than full attention",
        ),
        (
            json["num_local_experts"].as_u64() > Some(0),
            "a mixture of experts",
        ),
        (json["use_sliding_window"] == true, "a sliding window"),
        (!json["quantization_config"].is_null(), "quantized weights"),
        (
            differs(&json["hidden_act"], "silu"),
            "an activation other than SiLU",
        ),
        (
            !json["rope_scaling"].is_null()
                || differs(&json["rope_parameters"]["rope_type"], "default")
                || differs(&json["position_embedding_type"], "rope"),
            "positions other than plain RoPE",
        ),
    ];
    features
        .into_iter()
        .find_map(|(used, name)| used.then_some(name))
}
