//! A model with random weights and a token for each byte. It loads at once and writes noise, so
//! whatever is well formed in its replies is the grammar's work.

use std::collections::BTreeMap;

use half::bf16;
use serde_json::{Map, Value, json};

use crate::support::Project;

pub type Files = BTreeMap<&'static str, Vec<u8>>;

pub const WEIGHTS: &str = "model.safetensors";
pub const CONTEXT: usize = 4096;
const WIDTH: usize = 64;
const MARKERS: [&str; 3] = ["<|end|>", "<tool_call>", "</tool_call>"];
const TOKENS: usize = 256 + MARKERS.len();
const TEMPLATE: &str = "{% if tools %}Use <tool_call> for {{ tools | tojson }}{% endif %}\
    {% for message in messages %}{{ message.content }}<|end|>{% endfor %}";

pub fn config() -> Value {
    json!({
        "model_type": "llama",
        "vocab_size": TOKENS,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "max_position_embeddings": CONTEXT,
        "rms_norm_eps": 1e-5,
    })
}

pub fn files() -> Files {
    let settings = json!({ "eos_token": MARKERS[0] });
    Files::from([
        ("config.json", config().to_string().into()),
        ("tokenizer.json", tokenizer().to_string().into()),
        ("tokenizer_config.json", settings.to_string().into()),
        ("chat_template.jinja", TEMPLATE.into()),
        (WEIGHTS, weights()),
    ])
}

/// A project whose `main.rhai` is `source`, and whose model is in its folder `tiny`.
pub fn project(source: &str) -> Project {
    let project = Project::script(source).env("MODEL", "local:tiny");
    for (name, contents) in files() {
        project.write(&format!("tiny/{name}"), contents);
    }
    project
}

fn tokenizer() -> Value {
    let alphabet = tokenizers::pre_tokenizers::byte_level::ByteLevel::alphabet();
    let mut letters = Vec::from_iter(alphabet);
    letters.sort_unstable();
    let vocabulary: BTreeMap<_, _> = letters.iter().map(char::to_string).zip(0..).collect();
    let added = MARKERS.iter().zip(256..).map(|(text, id)| {
        json!({
            "id": id, "content": text, "special": id == 256,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
    json!({
        "added_tokens": Vec::from_iter(added),
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": { "type": "BPE", "vocab": vocabulary, "merges": [] },
    })
}

fn weights() -> Vec<u8> {
    let mut shapes = vec![
        ("embed_tokens".to_owned(), vec![TOKENS, WIDTH]),
        ("norm".to_owned(), vec![WIDTH]),
    ];
    for norm in ["input", "post_attention"] {
        shapes.push((format!("layers.0.{norm}_layernorm"), vec![WIDTH]));
    }
    let attention = ["q", "k", "v", "o"].map(|part| ("self_attn", part));
    let feed = ["gate", "up", "down"].map(|part| ("mlp", part));
    for (block, part) in attention.into_iter().chain(feed) {
        shapes.push((format!("layers.0.{block}.{part}_proj"), vec![WIDTH, WIDTH]));
    }

    let named = shapes
        .into_iter()
        .map(|(name, shape)| (format!("model.{name}.weight"), shape));
    random_tensors(named, "BF16", |number| bf16::from_f32(number).to_le_bytes())
}

/// A safetensors file. `store` gives the bytes for a random number from -0.5 to 0.5.
pub fn random_tensors<const N: usize>(
    shapes: impl IntoIterator<Item = (String, Vec<usize>)>,
    dtype: &str,
    store: fn(f32) -> [u8; N],
) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, shape) in shapes {
        let start = data.len();
        for _ in 0..shape.iter().product() {
            data.extend(store(random.f32() - 0.5));
        }
        let entry = json!({ "dtype": dtype, "shape": shape, "data_offsets": [start, data.len()] });
        header.insert(name, entry);
    }
    let header = Value::from(header).to_string().into_bytes();
    [(header.len() as u64).to_le_bytes().into(), header, data].concat()
}
