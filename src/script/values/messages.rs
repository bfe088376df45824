//! Conversations, as scripts see them. OpenAI's shapes are read too.

use rhai::{Array, Dynamic, ImmutableString, Map};
use serde_json::Value;

use super::{
    array, as_array, as_map, field, from_fields, from_json, from_plain, map, mismatch,
    string_field, to_fields, to_json, to_text,
};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Attachment, JsonMap, Message, Reply, Role, ToolCall};

pub fn from_attachments(attachments: &[Attachment]) -> Dynamic {
    array(attachments, from_plain)
}

pub fn from_message(message: &Message) -> Dynamic {
    Dynamic::from_map(message_fields(message))
}

fn message_fields(message: &Message) -> Map {
    let mut fields = Map::new();
    let mut set = |key: &str, value: Dynamic| drop(fields.insert(key.into(), value));
    let role = match message.role {
        Role::System => "system",
        Role::User => "user",
        Role::Assistant => "assistant",
        Role::Tool => "tool",
    };
    set("role", role.into());
    set("content", message.content.as_str().into());
    match message.role {
        Role::Assistant => set("tool_calls", array(&message.tool_calls, from_call)),
        Role::Tool => set("is_error", message.is_error.into()),
        Role::System | Role::User => {}
    }
    if !message.attachments.is_empty() {
        set("attachments", from_attachments(&message.attachments));
    }
    for (key, text) in [
        ("tool_call_id", &message.tool_call_id),
        ("name", &message.name),
        ("reasoning", &message.reasoning),
    ] {
        if let Some(text) = text {
            set(key, text.as_str().into());
        }
    }
    if let Some(echo) = &message.echo {
        set("echo", from_json(echo));
    }
    fields
}

fn from_call(call: &ToolCall) -> Dynamic {
    let always = [
        ("id", call.id.as_str().into()),
        ("name", call.name.as_str().into()),
        ("arguments", from_fields(&call.arguments)),
    ];
    let error = call.error.as_deref().map(|why| ("error", why.into()));
    map(always.into_iter().chain(error))
}

pub fn from_reply(reply: &Reply) -> Dynamic {
    let count = |tokens: u64| from_json(&tokens.into());
    let always = [
        ("prompt_tokens", count(reply.usage.prompt_tokens)),
        ("completion_tokens", count(reply.usage.completion_tokens)),
        ("total_tokens", count(reply.usage.total_tokens())),
        ("cost", from_json(&reply.usage.cost.into())),
    ];
    let parts = [
        ("cached_tokens", reply.usage.cached_tokens),
        ("reasoning_tokens", reply.usage.reasoning_tokens),
    ];
    let parts = parts
        .into_iter()
        .filter_map(|(name, tokens)| Some((name, count(tokens?))));
    let usage = map(always.into_iter().chain(parts));
    let data = reply.data.as_ref().map_or(Dynamic::UNIT, from_json);
    let mut fields = message_fields(&reply.message);
    fields.entry("reasoning".into()).or_default();
    fields.insert("data".into(), data);
    fields.insert("usage".into(), usage);
    fields.insert("finish_reason".into(), reply.finish_reason.as_str().into());
    Dynamic::from_map(fields)
}

/// From a text, a message, or an array of those.
pub fn to_messages(value: &Dynamic) -> Result<Vec<Message>> {
    let Some(items) = value.read_lock::<Array>() else {
        return Ok(vec![to_message(value)?]);
    };
    let mut messages = Vec::with_capacity(items.len());
    for (index, item) in items.iter().enumerate() {
        // `messages.push(mcp.dispatch(calls))` leaves an array among the messages.
        let group = item.read_lock::<Array>();
        for item in group.as_deref().map_or(std::slice::from_ref(item), |g| g) {
            messages.push(to_message(item).map_err(|mut error| {
                error.message = format!("messages[{index}]: {}", error.message);
                error
            })?);
        }
    }
    Ok(messages)
}

fn to_message(value: &Dynamic) -> Result<Message> {
    if value.is_string() {
        return Ok(Message::new(Role::User, to_text(value)?));
    }
    let fields = as_map(value, "a message")?;
    if !fields.contains_key("content") && !fields.contains_key("tool_calls") {
        return Err(Error::new(Kind::Script, "a message needs `content`")
            .with_hint("to send a map as JSON, write `#{ role: \"user\", content: the_map }`"));
    }
    let mut message = Message {
        role: field(&fields, "role").map_or(Ok(Role::User), to_role)?,
        ..Message::default()
    };
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_unit()) {
        match key.as_str() {
            "content" => read_content(value, &mut message)?,
            "attachments" => {
                for attachment in as_array(value, "`attachments`")?.iter() {
                    message.attachments.push(to_attachment(attachment)?);
                }
            }
            "tool_calls" => message.tool_calls = to_calls(value)?,
            "tool_call_id" => message.tool_call_id = string_field(&fields, key)?,
            "name" => message.name = string_field(&fields, key)?,
            "reasoning" => message.reasoning = string_field(&fields, key)?,
            "is_error" => message.is_error = value.as_bool() == Ok(true),
            "echo" => message.echo = Some(to_json(value)?),
            _ => {}
        }
    }
    let is_prompt = matches!(message.role, Role::User | Role::System);
    if is_prompt && field(&fields, "content").is_none() && message.attachments.is_empty() {
        return Err(Error::new(Kind::Script, "the message's `content` is `()`")
            .with_hint("a field may be missing or misspelt"));
    }
    Ok(message)
}

fn to_role(role: &Dynamic) -> Result<Role> {
    let name = role.read_lock::<ImmutableString>();
    match name.as_ref().map(|name| name.as_str()) {
        Some("system" | "developer") => Ok(Role::System),
        Some("user") => Ok(Role::User),
        Some("assistant") => Ok(Role::Assistant),
        Some("tool") => Ok(Role::Tool),
        _ => Err(Error::new(Kind::Script, format!("{role:?} is not a role"))
            .with_hint("the roles are system, user, assistant and tool")),
    }
}

fn read_content(content: &Dynamic, message: &mut Message) -> Result<()> {
    message.content = match to_json(content)? {
        Value::String(text) => text,
        Value::Array(parts) if !parts.is_empty() && parts.iter().all(is_part) => {
            let (texts, others): (Vec<_>, _) = parts.iter().partition(|part| is_text(part));
            for part in others {
                message.attachments.push(read_attachment(part)?);
            }
            let texts: Vec<_> = texts.iter().flat_map(|p| p["text"].as_str()).collect();
            texts.join("\n")
        }
        other => other.to_string(),
    };
    Ok(())
}

fn is_text(part: &Value) -> bool {
    let kind = part["type"].as_str();
    matches!(kind, Some("text" | "input_text" | "output_text")) && part["text"].is_string()
}

/// Whether it is a content part of some provider's, and not data that happens to have a `type`.
fn is_part(part: &Value) -> bool {
    match part["type"].as_str().unwrap_or_default() {
        "image" | "image_url" | "input_image" | "input_file" | "input_audio" => true,
        "audio_url" | "video_url" | "document_url" => true,
        "file" => ["file_data", "file_id"]
            .iter()
            .any(|key| part["file"][key].is_string()),
        "document" => part["source"]["type"].is_string(),
        "pdf" | "audio" => part["data"].is_string(),
        _ => is_text(part),
    }
}

fn to_attachment(value: &Dynamic) -> Result<Attachment> {
    read_attachment(&to_json(value)?)
}

/// From our own shape, an MCP image block, or a part of OpenAI's or Anthropic's.
fn read_attachment(part: &Value) -> Result<Attachment> {
    let attachment = (serde::Deserialize::deserialize(part).ok())
        .or_else(|| crate::data::tool::block_image(part))
        .or_else(|| from_provider_part(part));
    attachment.ok_or_else(|| {
        Error::new(
            Kind::Script,
            "an attachment must hold its text, image or PDF",
        )
        .with_hint(
            "write #{ type: \"text\", text }, #{ type: \"image\", mime_type, data } or \
             #{ type: \"pdf\", data }; an `image_url` or a `file_data` must be a data: URL",
        )
    })
}

fn from_provider_part(part: &Value) -> Option<Attachment> {
    let file = part.get("file").unwrap_or(part);
    let image = part["image_url"].get("url").or(part.get("image_url"));
    let given = image.or(file.get("file_data")).or(part.get("document_url"));
    let (mime_type, data) = match given.and_then(Value::as_str) {
        // The base64 of "%PDF".
        Some(bare) if bare.starts_with("JVBER") => ("application/pdf", bare),
        Some(url) => url.strip_prefix("data:")?.split_once(";base64,")?,
        None => (
            part["source"]["media_type"].as_str()?,
            part["source"]["data"].as_str()?,
        ),
    };
    let name = file["filename"].as_str().unwrap_or_default().to_owned();
    let data = data.to_owned();
    if mime_type == "application/pdf" {
        return Some(Attachment::Pdf { name, data });
    }
    let is_image = image.is_some() || mime_type.starts_with("image/");
    let mime_type = mime_type.to_owned();
    is_image.then_some(Attachment::Image {
        name,
        mime_type,
        data,
    })
}

/// From a call, or an array of them.
pub fn to_calls(value: &Dynamic) -> Result<Vec<ToolCall>> {
    let several = value.read_lock::<Array>();
    let given = several
        .as_deref()
        .map_or(std::slice::from_ref(value), |it| it);
    let mut calls = Vec::with_capacity(given.len());
    for call in given {
        calls.push(to_call(call)?);
    }
    Ok(calls)
}

fn to_call(value: &Dynamic) -> Result<ToolCall> {
    let call = as_map(value, "a tool call")?;
    let function = as_map(field(&call, "function").unwrap_or(value), "`function`")?;
    let name = string_field(&function, "name")?.ok_or_else(|| {
        Error::new(Kind::Script, "a tool call needs `name`")
            .with_hint("a reply's calls are in `reply.tool_calls`")
    })?;
    Ok(ToolCall {
        id: string_field(&call, "id")?.unwrap_or_default(),
        name,
        arguments: field(&function, "arguments").map_or(Ok(JsonMap::new()), to_arguments)?,
        error: string_field(&call, "error")?,
    })
}

fn to_arguments(value: &Dynamic) -> Result<JsonMap> {
    if let Some(fields) = value.read_lock::<Map>() {
        return to_fields(&fields);
    }
    let text = value.read_lock::<ImmutableString>();
    text.and_then(|text| serde_json::from_str(&text).ok())
        .ok_or_else(|| mismatch("`arguments`", "a map, or one as JSON text", value))
}
