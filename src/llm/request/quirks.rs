//! What an endpoint refuses, and how a request gets round it. Quirks are learnt from refusals.

use crate::data::error::{Error, Kind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    MaxCompletionTokens,
    NoStreamOptions,
    NoStream,
    NoTemperature,
    NoResponseFormat,
    /// It takes `response_format`, and its answers show that the model never saw the schema.
    SchemaInPrompt,
    NoToolImages,
    NoSystemRole,
    NoNamedChoice,
    /// Every assistant message needs a `reasoning_content`.
    AlwaysReasoning,
    NoReasoning,
}

/// A refusal that has one of these phrases points to that quirk. The first match wins.
const SIGNS: [(Quirk, &[&str]); 10] = [
    (
        Quirk::MaxCompletionTokens,
        &[
            "max_completion_tokens",
            "unsupported_parameter max_tokens",
            "unsupported parameter: 'max_tokens'",
        ],
    ),
    (Quirk::NoStreamOptions, &["stream_options", "include_usage"]),
    (
        Quirk::NoResponseFormat,
        &[
            "response_format",
            "response format",
            "json_schema",
            "structured output",
            "json mode",
        ],
    ),
    (
        Quirk::NoTemperature,
        &[
            "unsupported_value temperature",
            "unsupported_parameter temperature",
            "'temperature' does not support",
            "'temperature' is not supported",
            "`temperature` is deprecated",
        ],
    ),
    (
        Quirk::NoStream,
        &[
            "unsupported_value stream",
            "verified to stream",
            "not support stream",
            "streaming is not supported",
            "tools with stream",
        ],
    ),
    (Quirk::NoNamedChoice, &["tool_choice"]),
    (
        Quirk::AlwaysReasoning,
        &[
            "must be passed back",
            "missing `reasoning_content`",
            "reasoning_content is missing",
        ],
    ),
    (Quirk::NoReasoning, &["reasoning_content"]),
    (
        Quirk::NoSystemRole,
        &[
            "system role",
            "support 'system'",
            "developer instruction is not enabled",
        ],
    ),
    (
        Quirk::NoToolImages,
        &[
            "image",
            "vision",
            "multimodal",
            "multi-modal",
            "must be a string",
            "expected a string",
        ],
    ),
];

impl Quirk {
    /// What the user should know, where getting round it changes the request's meaning.
    pub fn warning(self) -> Option<&'static str> {
        match self {
            Self::NoTemperature => Some("takes no temperature, so it is left out"),
            Self::NoToolImages => Some("takes no images, so it is only told of those from tools"),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Quirks(u16);

impl Quirks {
    /// Those that a provider is known to have.
    pub fn of_provider(provider: &str) -> Self {
        let known: &[Quirk] = match provider {
            "openai" => &[Quirk::MaxCompletionTokens],
            "anthropic" | "deepseek" => &[Quirk::NoResponseFormat],
            "mistral" => &[Quirk::NoStreamOptions],
            "lmstudio" => &[Quirk::NoNamedChoice],
            "local" => &[Quirk::NoNamedChoice, Quirk::NoToolImages],
            _ => &[],
        };
        known
            .iter()
            .fold(Self::default(), |all, one| all.with(*one))
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & (1 << quirk as u16) != 0
    }

    #[must_use]
    pub fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | (1 << quirk as u16))
    }

    /// Whether it is new.
    pub fn insert(&mut self, quirk: Quirk) -> bool {
        !std::mem::replace(self, self.with(quirk)).has(quirk)
    }

    /// The quirks, beyond these, that `refusal` may point to.
    pub fn suspects(self, refusal: &Error) -> impl Iterator<Item = Quirk> + use<> {
        // llama.cpp refuses with 500, and OpenRouter with 404.
        let is_about_the_request = refusal.kind == Kind::Model
            && matches!(refusal.status, Some(400 | 404 | 415 | 422 | 500 | 501));
        let code = |key| refusal.data.as_ref().and_then(|data| data[key].as_str());
        let (code, param) = (code("code").unwrap_or(""), code("param").unwrap_or(""));
        let said = format!("{} {code} {param}", refusal.message).to_lowercase();
        SIGNS
            .iter()
            .filter(move |(quirk, _)| is_about_the_request && !self.has(*quirk))
            .filter(move |(_, signs)| signs.iter().any(|sign| said.contains(sign)))
            .map(|(quirk, _)| *quirk)
    }
}
