//! Text to tokens and back.

use std::collections::HashSet;
use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::{anyhow, ensure};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use serde_json::Value;
use tokenizers::Tokenizer;

use super::files;
use crate::data::error::{Context, Kind, Result};

pub type Token = u32;

/// A Unicode noncharacter. No token is made across it, and it is not itself encoded.
const SEAM: char = '\u{fdd0}';

/// The tokenizer of a `tokenizer.json`, which neither pads nor cuts, whatever that file says.
pub fn tokenizer(json: &str) -> anyhow::Result<Tokenizer> {
    let mut tokenizer = json.parse::<Tokenizer>().map_err(|cause| anyhow!(cause))?;
    let uncut = tokenizer.with_padding(None).with_truncation(None);
    uncut.map_err(|cause| anyhow!(cause))?;
    Ok(tokenizer)
}

pub struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    /// Finds the spelling of a token that marks a turn, a call or a result.
    markers: AhoCorasick,
    /// The tokens that end the model's turn.
    pub ends: Vec<Token>,
    /// `<tool_call>` and `</tool_call>`.
    pub call_markers: Option<(Token, Token)>,
}

impl Vocabulary {
    /// `size` is the number of tokens that the network scores.
    pub fn load(folder: &Path, size: usize, eos_token: Option<&str>) -> Result<Self> {
        let json = files::read_text(folder, files::TOKENIZER)?;
        let mut ends = Vec::new();
        for name in [files::GENERATION_CONFIG, files::CONFIG] {
            let ids = &files::read_optional_json(folder, name)?["eos_token_id"];
            let ids = ids
                .as_array()
                .map_or(std::slice::from_ref(ids), Vec::as_slice);
            ends.extend(ids.iter().filter_map(Value::as_u64).map(|id| id as Token));
        }
        Self::parse(&json, size, ends, eos_token).context(Kind::Config, || {
            format!("cannot use {}", folder.join(files::TOKENIZER).display())
        })
    }

    fn parse(
        json: &str,
        size: usize,
        mut ends: Vec<Token>,
        eos_token: Option<&str>,
    ) -> anyhow::Result<Self> {
        let (tokenizer, spellings) = rayon::join(
            || tokenizer(json),
            || llguidance::token_bytes_from_tokenizer_json(&serde_json::from_str(json)?),
        );
        let (tokenizer, mut spellings) = (tokenizer?, spellings?);
        ensure!(spellings.len() <= size, "it has more tokens than the model");
        spellings.resize(size, Vec::new());
        ends.extend(eos_token.and_then(|text| tokenizer.token_to_id(text)));
        let mut seen = HashSet::new();
        ends.retain(|&end| (end as usize) < size && seen.insert(end));
        ensure!(!ends.is_empty(), "no token ends a turn");

        let added = tokenizer.get_added_tokens_decoder().into_values();
        let markers = added.filter(|token| token.special || token.content.contains("tool_"));
        let id = |text| tokenizer.token_to_id(text);
        Ok(Self {
            trie: TokTrie::from(&TokRxInfo::new(size as u32, ends[0]), &spellings),
            markers: AhoCorasick::new(markers.map(|token| token.content))?,
            call_markers: id("<tool_call>").zip(id("</tool_call>")),
            ends,
            tokenizer,
        })
    }

    /// Keeps text as text: a tool's result that spells out `<|end_of_text|>` does not end a turn.
    pub fn defuse(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.markers.is_match(text.as_str()) => {
                let mut defused = String::new();
                self.markers
                    .replace_all_with(text, &mut defused, |_, marker, out| {
                        let mut letters = marker.chars();
                        out.extend(letters.next().into_iter().chain([SEAM]).chain(letters));
                        true
                    });
                *text = defused;
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.defuse(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.defuse(field)),
            _ => {}
        }
    }

    pub fn encode(&self, text: &str) -> Vec<Token> {
        let encode = |piece: &str| match self.tokenizer.encode_fast(piece, false) {
            Ok(encoding) => encoding.get_ids().to_vec(),
            Err(_) => self.trie.greedy_tokenize(piece.as_bytes()),
        };
        text.split(SEAM).flat_map(encode).collect()
    }

    /// A control token has none. They may end inside a character.
    pub fn bytes(&self, token: Token) -> &[u8] {
        if self.trie.is_special_token(token) {
            &[]
        } else {
            self.trie.token(token)
        }
    }

    pub fn longest_token(&self) -> usize {
        self.trie.max_token_len()
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<Token> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            let mut text = Value::from(text);
            self.defuse(&mut text);
            self.encode(text.as_str().unwrap_or_default())
        })
    }
}
