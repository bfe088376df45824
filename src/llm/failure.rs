//! What a provider's error means.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{json, names};
use crate::data::error::{Error, Kind};
use crate::data::message::JsonMap;
use crate::data::tool::Tool;

pub const MAX_BODY: usize = 64 << 10;

const SPENT: [&str; 12] = [
    "hour allocated quota",
    "week allocated quota",
    "month allocated quota",
    "free allocated quota",
    "insufficient_quota",
    "insufficient balance",
    "insufficient credits",
    "credit balance is too low",
    "billing_hard_limit",
    "arrearage",
    "perday",
    "per day",
];
const TOO_LONG: [&str; 12] = [
    "context_length",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "input token count",
    "range of input length",
    "reduce the length of the messages",
    "maximum model length",
    "request_too_large",
];
const BAD_KEY: [&str; 5] = [
    "invalid_api_key",
    "api_key_invalid",
    "api key not valid",
    "pass a valid api key",
    "authentication_error",
];
const NO_TOOLS: [&str; 5] = [
    "not support tool",
    "not support function",
    "support tool use",
    "--enable-auto-tool-choice",
    "--jinja",
];

/// An answer whose status is not a success.
pub fn refusal(status: u16, body: &str) -> Error {
    let mut error = classify(Some(status), body);
    error.message = format!("HTTP {status}: {}", error.message);
    error
}

/// An error inside an answer whose status was a success.
pub fn in_reply(body: &str) -> Error {
    classify(None, &body[..body.floor_char_boundary(MAX_BODY)])
}

fn classify(status: Option<u16>, body: &str) -> Error {
    let parsed = json::parse(body).unwrap_or_default();
    let outer = parsed.get(0).unwrap_or(&parsed);
    let inner = outer.get("error").unwrap_or(outer);
    let status = status.or_else(|| {
        let code = ["code", "status", "status_code"].iter().find_map(|key| {
            let field = &inner[key];
            field.as_u64().or_else(|| field.as_str()?.parse().ok())
        });
        code.filter(|code| (400..600).contains(code))
            .map(|c| c as u16)
    });
    let lower = body.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let (kind, transient) = match status {
        Some(401) => (Kind::Auth, false),
        // OpenRouter's cap on what may be spent at once frees up by itself.
        Some(402) if says(&["in_flight_budget"]) => (Kind::RateLimit, true),
        Some(402) => (Kind::Quota, false),
        // DashScope words its limit on tokens a minute as OpenAI words an empty account.
        Some(429)
            if says(&["\"allocated quota", "#token-limit"]) && !says(&[" allocated quota"]) =>
        {
            (Kind::RateLimit, true)
        }
        _ if says(&SPENT) => (Kind::Quota, false),
        Some(429) => (Kind::RateLimit, true),
        Some(413) => (Kind::ContextLength, false),
        _ if says(&TOO_LONG) => (Kind::ContextLength, false),
        _ if says(&BAD_KEY) => (Kind::Auth, false),
        Some(403) if !says(&["moderation", "flagged", "guardrail"]) => (Kind::Auth, false),
        None if says(&["rate_limit", "rate limit"]) => (Kind::RateLimit, true),
        _ if says(&NO_TOOLS) => (Kind::Model, false),
        Some(408 | 504) => (Kind::Timeout, true),
        // Groq's word for a call that the model wrote badly, which it may not do twice.
        _ if says(&["tool_use_failed"]) => (Kind::Model, true),
        Some(status) => (Kind::Model, matches!(status, 409 | 425 | 498 | 500 | 502..)),
        None => (
            Kind::Model,
            !says(&["invalid_request"]) && !lower.contains("<html"),
        ),
    };
    let mut error = Error::new(kind, message(inner, body));
    (error.status, error.transient) = (status, transient);
    error.retry_after = delay_in_body(inner);
    let codes: JsonMap = ["code", "type", "param"]
        .into_iter()
        .filter_map(|key| Some((key.to_owned(), inner[key].as_str()?.into())))
        .collect();
    error.data = (!codes.is_empty()).then(|| codes.into());
    error.hint = match kind {
        Kind::Quota => Some("add credit or wait for the quota to renew, then run `mcp-run resume`"),
        Kind::ContextLength => Some("send fewer messages or tools, or name a larger model"),
        Kind::Model if says(&NO_TOOLS) => Some("try `--dialect xml` or `--dialect json`"),
        Kind::Model if matches!(status, Some(404 | 405)) || lower.contains("<html") => {
            Some("check the model's name and the base URL, which usually ends in /v1")
        }
        _ => None,
    }
    .map(str::to_owned);
    error
}

fn message(error: &Value, body: &str) -> String {
    let fields = ["message", "detail", "msg"].into_iter();
    let text = error
        .as_str()
        .or(fields.filter_map(|key| error[key].as_str()).next());
    let mut message = match text.filter(|text| !text.is_empty()) {
        Some(text) => text.to_owned(),
        None if body.trim_start().starts_with('<') => page_text(body),
        None if body.trim().is_empty() => "the answer is empty".to_owned(),
        None => body.to_owned(),
    };
    // OpenRouter's own message is only "Provider returned error".
    if let Some(cause) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {cause}");
    }
    json::excerpt(&message, 1000)
}

/// The words of a proxy's error page.
fn page_text(html: &str) -> String {
    let mut texts: Vec<&str> = (html.split('<'))
        .filter_map(|element| element.split_once('>'))
        .filter(|(tag, _)| !tag.starts_with("style") && !tag.starts_with("script"))
        .map(|(_, text)| text.trim())
        .filter(|text| !text.is_empty())
        .collect();
    texts.dedup();
    json::excerpt(&texts.join(" "), 300)
}

/// Gemini says how long to wait here, not in a header.
fn delay_in_body(error: &Value) -> Option<Duration> {
    let mut details = error["details"].as_array()?.iter();
    let delay = details.find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// Names the tool that a refusal points to, by its place in `tools` or by its name.
pub fn blame_tool(error: &mut Error, tools: &[Arc<Tool>]) {
    if error.kind != Kind::Model || !matches!(error.status, Some(400 | 422)) {
        return;
    }
    let param = error.data.as_ref().and_then(|data| data["param"].as_str());
    let said = format!("{} {}", error.message, param.unwrap_or_default());
    let lists = [
        "function_declarations[",
        "tools[",
        "tools.",
        "tools/",
        "\"tools\",",
    ];
    let by_place = lists.iter().find_map(|list| {
        let after = said.split_once(list)?.1.trim_start();
        let digits = after.split(|c: char| !c.is_ascii_digit()).next()?;
        tools.get(digits.parse::<usize>().ok()?)
    });
    let is_named = |tool: &&Arc<Tool>| {
        let name = names::on_wire(&tool.name);
        said.contains("schema") && said.contains(&format!("'{name}'"))
    };
    if let Some(tool) = by_place.or_else(|| tools.iter().find(is_named)) {
        error.message += &format!(" (this is the tool `{}`)", tool.name);
        if !tool.server.is_empty() {
            let (name, server) = (&tool.own_name, &tool.server);
            error.hint = Some(format!(
                "list `{name}` in `exclude_tools` of the server `{server}`"
            ));
        }
    }
}
