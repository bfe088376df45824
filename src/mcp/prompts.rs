//! Listing prompts, and turning MCP's messages into ours.

use std::collections::HashSet;

use serde_json::Value;

use super::slot::Slot;
use super::{Pool, call};
use crate::data::error::{Error, Kind, Result, nearest};
use crate::data::message::{JsonMap, Message, Role};
use crate::data::tool::{Prompt, block_image, block_text};

impl Pool {
    pub async fn prompts(&self, server: Option<&str>) -> Result<Vec<Prompt>> {
        Ok(self.on_servers(server, list).await?.concat())
    }

    pub async fn get_prompt(
        &self,
        server: Option<&str>,
        name: &str,
        arguments: &JsonMap,
    ) -> Result<Vec<Message>> {
        let slot = match server {
            Some(server) => self.slot(server)?,
            None => self.slot(&owner(&self.prompts(None).await?, name)?)?,
        };
        let as_text = |(name, value): (&String, &Value)| {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            (name.clone(), Value::String(text))
        };
        let params = || {
            let arguments = Value::Object(arguments.iter().map(as_text).collect());
            JsonMap::from_iter([
                ("name".into(), name.into()),
                ("arguments".into(), arguments),
            ])
        };
        let result = call::request(slot, "prompts/get", params, None, None).await?;
        Ok(messages(&result["messages"]))
    }
}

fn owner(prompts: &[Prompt], name: &str) -> Result<String> {
    let named = prompts.iter().filter(|prompt| prompt.name == name);
    let servers: Vec<_> = named.map(|prompt| prompt.server.as_str()).collect();
    let (message, hint) = match servers[..] {
        [server] => return Ok(server.to_owned()),
        [] => (
            format!("no server has a prompt `{name}`"),
            match nearest(name, prompts.iter().map(|prompt| prompt.name.as_str())) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`mcp-run tools` lists them".to_owned(),
            },
        ),
        _ => (
            format!(
                "several servers have a prompt `{name}`: {}",
                servers.join(", ")
            ),
            "name one, as in mcp.get_prompt(server, name, arguments)".to_owned(),
        ),
    };
    Err(Error::new(Kind::UnknownTool, message).with_hint(hint))
}

async fn list(slot: &Slot) -> Result<Vec<Prompt>> {
    let listed = slot.with_connection(None, async |connection| {
        match connection.may_offer("prompts") {
            true => connection.list("prompts/list", "prompts").await,
            false => Ok(Vec::new()),
        }
    });
    let listed = listed.await?;
    let read = |sent: &Value| {
        Some(Prompt {
            server: slot.server().name.clone(),
            name: sent["name"].as_str()?.to_owned(),
            description: sent["description"].as_str().unwrap_or_default().to_owned(),
            arguments: sent["arguments"].as_array().cloned().unwrap_or_default(),
        })
    };
    let mut seen = HashSet::new();
    let prompts = listed.iter().filter_map(read);
    Ok(prompts.filter(|p| seen.insert(p.name.clone())).collect())
}

/// The messages of a prompt or of a sampling request.
pub fn messages(sent: &Value) -> Vec<Message> {
    sent.as_array().into_iter().flatten().map(message).collect()
}

fn message(sent: &Value) -> Message {
    let role = match sent["role"].as_str() {
        Some("assistant") => Role::Assistant,
        Some("system") => Role::System,
        _ => Role::User,
    };
    let blocks = match &sent["content"] {
        Value::Array(blocks) => blocks,
        block => std::slice::from_ref(block),
    };
    let (mut texts, mut attachments) = (Vec::new(), Vec::new());
    for block in blocks {
        match (block.as_str().or(block_text(block)), block_image(block)) {
            (Some(text), _) => texts.push(text.to_owned()),
            (None, Some(image)) => attachments.push(image),
            (None, None) => texts.extend(describe(block)),
        }
    }
    Message {
        attachments,
        ..Message::new(role, texts.join("\n"))
    }
}

/// A note in place of a block that is neither text nor an image.
pub fn describe(block: &Value) -> Option<String> {
    let inner = block.get("resource").unwrap_or(block);
    let kind = block["type"].as_str()?.replace('_', " ");
    let details = ["name", "uri", "mimeType", "description"].map(|key| inner[key].as_str());
    let details: Vec<_> = details.into_iter().flatten().collect();
    Some(format!("[{kind}: {}]", details.join(", ")))
}
