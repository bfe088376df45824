//! A provider's rate limits: what its answers report of them, and what a request asks of them.

use std::time::Duration;

use reqwest::header::HeaderMap;

use super::simplify::tool_bytes;
use super::wire::MEDIA_AS_TEXT;
use crate::data::digest::Digest;
use crate::data::effect::Json;
use crate::data::message::{Attachment, Message, Role};
use crate::data::request::ChatRequest;

const BYTES_A_TOKEN: usize = 4;
/// For the tokens that mark a message and its role.
const MESSAGE_FRAME: usize = 32;
/// A rough guess, since most of a PDF is fonts and pictures.
const PDF_BYTES_A_TEXT_BYTE: usize = 10;
/// What a reply is taken to use, until the provider's counts show better.
const USUAL_REPLY_TOKENS: f64 = 500.0;
/// Providers cache little that is shorter than 1,024 tokens.
const CACHED_PREFIX_BYTES: usize = 1024 * BYTES_A_TOKEN;

/// A figure for each kind of limit: requests, all tokens, input tokens and output tokens.
pub type ByLimit<T> = [T; 4];
pub const OUTPUT_TOKENS: usize = 3;

/// The headers for a limit, for what remains of it, and for the time until it is full again.
#[rustfmt::skip]
const HEADERS: [(usize, [&str; 2], Option<&str>); 6] = [
    (0, ["x-ratelimit-limit-requests", "x-ratelimit-remaining-requests"], Some("x-ratelimit-reset-requests")),
    (1, ["x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens"], Some("x-ratelimit-reset-tokens")),
    (0, ["anthropic-ratelimit-requests-limit", "anthropic-ratelimit-requests-remaining"], None),
    (1, ["anthropic-ratelimit-tokens-limit", "anthropic-ratelimit-tokens-remaining"], None),
    (2, ["anthropic-ratelimit-input-tokens-limit", "anthropic-ratelimit-input-tokens-remaining"], None),
    (3, ["anthropic-ratelimit-output-tokens-limit", "anthropic-ratelimit-output-tokens-remaining"], None),
];
/// Anthropic rounds what remains of tokens to this.
const ROUNDING: f64 = 1000.0;

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub size: f64,
    /// At least this much. It is below 0 where rounding may hide that nothing remains.
    pub remaining: f64,
    pub full_in: Option<Duration>,
}

/// Follows one request.
pub trait Observer: Sync {
    /// Its status and headers have come.
    fn answered(&self, is_accepted: bool, limits: ByLimit<Option<Limit>>);
    /// The model has begun to write, so it has read the prompt.
    fn began(&self);
}

pub fn reported(headers: &HeaderMap) -> ByLimit<Option<Limit>> {
    let mut limits = ByLimit::default();
    if !headers
        .keys()
        .any(|name| name.as_str().contains("ratelimit"))
    {
        return limits;
    }
    let text = |name| headers.get(name)?.to_str().ok();
    let number = |name| {
        text(name)?
            .trim()
            .parse::<u64>()
            .ok()
            .map(|number| number as f64)
    };
    for (kind, [size, remaining], reset) in HEADERS {
        if let (Some(size @ 1.0..), Some(remaining)) = (number(size), number(remaining)) {
            let is_rounded = kind > 0 && reset.is_none() && remaining % ROUNDING == 0.0;
            limits[kind] = Some(Limit {
                size,
                remaining: remaining.min(size) - if is_rounded { ROUNDING / 2.0 } else { 0.0 },
                full_in: reset
                    .and_then(text)
                    .and_then(|time| humantime::parse_duration(time).ok()),
            });
        }
    }
    limits
}

/// What a request is likely to take of each limit, and the start that other requests may share.
#[derive(Clone, Copy)]
pub struct Demand {
    pub amounts: ByLimit<f64>,
    pub prefix: Option<Digest>,
}

impl Demand {
    pub fn of_chat(request: &ChatRequest) -> Self {
        let input = prompt_bytes(request).div_ceil(BYTES_A_TOKEN) as f64;
        let output = request.max_tokens.map(|tokens| tokens as f64);
        Self {
            amounts: [
                1.0,
                input + output.unwrap_or(0.0),
                input,
                output.unwrap_or(f64::MAX).min(USUAL_REPLY_TOKENS),
            ],
            prefix: prefix(request),
        }
    }

    pub fn of_embedding(bytes: usize) -> Self {
        let input = bytes.div_ceil(BYTES_A_TOKEN) as f64;
        Self {
            amounts: [1.0, input, input, 0.0],
            prefix: None,
        }
    }
}

/// The size of all that the model reads, had each image been text of as many tokens.
pub fn prompt_bytes(request: &ChatRequest) -> usize {
    let attached = |attachment: &Attachment| match attachment {
        Attachment::Text { text, .. } => text.len(),
        Attachment::Image { .. } => MEDIA_AS_TEXT,
        Attachment::Pdf { data, .. } => MEDIA_AS_TEXT.max(data.len() / PDF_BYTES_A_TEXT_BYTE),
    };
    let message = |message: &Message| {
        let calls = message
            .tool_calls
            .iter()
            .map(|call| Json::of(call).text().len());
        let attachments = message.attachments.iter().map(attached);
        MESSAGE_FRAME + message.content.len() + calls.chain(attachments).sum::<usize>()
    };
    let system = request.system.as_ref().map_or(0, String::len);
    let schema = request.schema.as_ref().map_or(0, |it| it.to_string().len());
    system
        + schema
        + tool_bytes(&request.tools)
        + request.messages.iter().map(message).sum::<usize>()
}

/// The tools and the system prompt, with as much of the first question as makes them long enough to cache.
fn prefix(request: &ChatRequest) -> Option<Digest> {
    let is_system = |message: &&Message| message.role == Role::System;
    let leading = request
        .messages
        .iter()
        .take_while(is_system)
        .map(|message| message.content.as_str());
    let system = || request.system.as_deref().into_iter().chain(leading.clone());
    let missing = CACHED_PREFIX_BYTES
        .saturating_sub(tool_bytes(&request.tools) + system().map(str::len).sum::<usize>());
    let question = request
        .messages
        .iter()
        .find(|message| !is_system(message))?;
    let start = Digest::of(question.content.as_bytes().get(..missing)?);
    let texts = request
        .tools
        .iter()
        .map(|tool| tool.label())
        .chain(system());
    Some(texts.fold(start, |digest, text| digest.and(text.as_bytes())))
}
