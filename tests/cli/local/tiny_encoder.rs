//! An embedding model with random weights, and a token for each letter.

use std::collections::BTreeMap;

use serde_json::json;

use super::tiny::{Files, WEIGHTS, random_tensors};

/// In letters, which leaves room for the two markers.
pub const LONGEST_TEXT: usize = 78;
const WIDTH: usize = 64;
const INNER: usize = 128;
const LAYERS: usize = 2;
const POSITIONS: usize = 100;

pub fn files() -> Files {
    let markers = ["[UNK]", "[CLS]", "[SEP]", "[PAD]"].map(str::to_owned);
    let letters = ('a'..='z').flat_map(|letter| [letter.to_string(), format!("##{letter}")]);
    let vocabulary: BTreeMap<String, usize> = markers.into_iter().chain(letters).zip(0..).collect();
    let config = json!({
        "model_type": "bert", "vocab_size": vocabulary.len(), "type_vocab_size": 2, "hidden_size": WIDTH,
        "intermediate_size": INNER, "num_hidden_layers": LAYERS, "num_attention_heads": 2,
        "max_position_embeddings": POSITIONS, "layer_norm_eps": 1e-12,
    });
    let tokenizer = json!({
        "added_tokens": [],
        // As in the default model's file, this is not the model's own limit.
        "truncation": { "max_length": 8, "strategy": "LongestFirst", "stride": 0 },
        "normalizer": { "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": { "type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2] },
        "model": {
            "type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]",
            "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
        },
    });
    let modules = json!([
        { "idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer" },
        { "idx": 1, "name": "1", "path": "1_Pooling", "type": "sentence_transformers.models.Pooling" },
    ]);
    let settings = [
        ("config.json", config),
        ("tokenizer.json", tokenizer),
        (
            "tokenizer_config.json",
            json!({ "tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]" }),
        ),
        ("modules.json", modules),
        (
            "sentence_bert_config.json",
            json!({ "max_seq_length": LONGEST_TEXT + 2 }),
        ),
        (
            "1_Pooling/config.json",
            json!({ "word_embedding_dimension": WIDTH, "pooling_mode_mean_tokens": true }),
        ),
    ];
    let settings = settings.map(|(name, json)| (name, json.to_string().into_bytes()));
    settings
        .into_iter()
        .chain([(WEIGHTS, weights(vocabulary.len()))])
        .collect()
}

fn weights(tokens: usize) -> Vec<u8> {
    let tables = [("word", tokens), ("position", POSITIONS), ("token_type", 2)];
    let mut shapes = Vec::from(tables.map(|(name, rows)| {
        (
            format!("embeddings.{name}_embeddings.weight"),
            vec![rows, WIDTH],
        )
    }));
    let mut add = |name: String, shape: &[usize]| {
        shapes.push((format!("{name}.weight"), shape.to_vec()));
        shapes.push((format!("{name}.bias"), vec![shape[0]]));
    };
    add("embeddings.LayerNorm".into(), &[WIDTH]);
    for layer in 0..LAYERS {
        let name = |part: &str| format!("encoder.layer.{layer}.{part}");
        for part in ["self.query", "self.key", "self.value", "output.dense"] {
            add(name(&format!("attention.{part}")), &[WIDTH, WIDTH]);
        }
        add(name("attention.output.LayerNorm"), &[WIDTH]);
        add(name("intermediate.dense"), &[INNER, WIDTH]);
        add(name("output.dense"), &[WIDTH, INNER]);
        add(name("output.LayerNorm"), &[WIDTH]);
    }
    random_tensors(shapes, "F32", |number| (2.0 * number).to_le_bytes())
}
