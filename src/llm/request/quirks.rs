//! What an endpoint refuses of any request, and how a request gets round it.

use crate::config::models::Wire;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    MaxCompletionTokens,
    NoStreamOptions,
    NoStream,
    NoTemperature,
    NoSchemaField,
    /// It takes a schema in its field, and its answers show that the model never saw it.
    SchemaInPrompt,
    NoToolImages,
    NoSystemRole,
    NoNamedChoice,
    NoForcedChoice,
    /// Every assistant message needs a `reasoning_content`.
    AlwaysReasoning,
    /// It does not take its reasoning back.
    NoReasoning,
    /// Its reasoning cannot be turned off.
    AlwaysThinks,
    /// Its thinking is set by a number of tokens, not by an effort.
    ThinkingBudget,
    /// Its reasoning cannot be set at all.
    NoEffort,
    NoEncryptedReasoning,
    /// Call ids must be nine letters and digits.
    ShortIds,
    /// Every turn of calls needs a signature, as Gemini's does.
    SignedCalls,
    /// A signature in this history no longer holds. It is not remembered for other requests.
    StaleSignatures,
    /// Cache marks must be on blocks, not on the request.
    NoRequestCacheMark,
    NoCacheMarks,
    /// It lists at most five tokens' log-probabilities at each place.
    FewLogprobs,
    NoLogprobs,
}

/// A refusal that has one of these phrases points to that quirk. They are tried in this order.
#[rustfmt::skip]
pub const SIGNS: &[(Quirk, &[&str])] = &[
    (Quirk::MaxCompletionTokens, &["max_completion_tokens", "unsupported_parameter max_tokens", "unsupported parameter: 'max_tokens'"]),
    (Quirk::FewLogprobs, &["top_logprobs"]),
    (Quirk::NoLogprobs, &["logprob", "log prob"]),
    (Quirk::NoStreamOptions, &["stream_options", "include_usage"]),
    (Quirk::NoTemperature, &[
        "unsupported_value temperature", "unsupported_parameter temperature", "'temperature' does not support",
        "'temperature' is not supported", "`temperature` is deprecated", "`temperature` is not supported",
        "`temperature` may only be set", "temperature: extra inputs",
    ]),
    (Quirk::NoStream, &["unsupported_value stream", "verified to stream", "not support stream", "streaming is not supported", "tools with stream"]),
    (Quirk::NoNamedChoice, &["tool_choice", "tool choice"]),
    (Quirk::NoForcedChoice, &["tool_choice", "tool choice", "forced tool"]),
    (Quirk::SignedCalls, &["missing a thought_signature", "missing a thought signature", "missing a `thought_signature`"]),
    (Quirk::NoEncryptedReasoning, &["encrypted content is not supported", "reasoning.encrypted_content"]),
    (Quirk::StaleSignatures, &["signature", "encrypted_content", "encrypted content", "cannot be modified", "item with id", "without its required"]),
    (Quirk::AlwaysReasoning, &["must be passed back", "missing `reasoning_content`", "reasoning_content is missing"]),
    (Quirk::ThinkingBudget, &["adaptive", "effort"]),
    (Quirk::AlwaysThinks, EFFORT),
    (Quirk::NoEffort, EFFORT),
    (Quirk::NoReasoning, &["reasoning", "thinking"]),
    (Quirk::ShortIds, &["tool call id", "tool_call_id", "call_id", "tool_call.id", "].id", "call id"]),
    (Quirk::NoRequestCacheMark, &["cache_control"]),
    (Quirk::NoCacheMarks, &["cache_control", "prompt_cache_breakpoint", "prompt_cache_options"]),
    (Quirk::NoSystemRole, &["system role", "support 'system'", "developer instruction is not enabled", "system messages are not allowed"]),
];

const EFFORT: &[&str] = &[
    "effort",
    "thinking.type",
    "support thinking",
    "thinking cannot",
    "reasoning is mandatory",
];

impl Quirk {
    /// What the user should know, where getting round it changes the request's meaning.
    pub fn warning(self) -> Option<&'static str> {
        match self {
            Self::NoTemperature => Some("takes no temperature, so it is left out"),
            Self::AlwaysThinks => Some("cannot stop reasoning, so `none` is sent as `low`"),
            Self::NoEffort => Some("takes no `reasoning`, so it is left out"),
            Self::NoCacheMarks => Some("takes no cache marks, so its prompts may not be cached"),
            Self::StaleSignatures => Some("refused its earlier reasoning, so that is left out"),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Quirks(u32);

impl Quirks {
    /// Those that a provider is known to have.
    pub fn of_provider(provider: &str, wire: Wire) -> Self {
        let known: &[Quirk] = match provider {
            _ if wire != Wire::Chat => &[],
            "openai" => &[Quirk::MaxCompletionTokens],
            "anthropic" | "deepseek" => &[Quirk::NoSchemaField],
            "gemini" => &[Quirk::SignedCalls],
            "mistral" => &[Quirk::NoStreamOptions, Quirk::ShortIds],
            "lmstudio" => &[Quirk::NoNamedChoice],
            "local" => &[Quirk::NoNamedChoice, Quirk::NoToolImages],
            _ => &[],
        };
        known
            .iter()
            .fold(Self::default(), |all, one| all.with(*one))
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & (1 << quirk as u32) != 0
    }

    #[must_use]
    pub fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | (1 << quirk as u32))
    }

    /// Whether it is new.
    pub fn insert(&mut self, quirk: Quirk) -> bool {
        !std::mem::replace(self, self.with(quirk)).has(quirk)
    }
}
