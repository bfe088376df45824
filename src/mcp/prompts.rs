//! Listing and getting prompts.

use std::collections::HashSet;

use serde_json::Value;

use super::content::messages;
use super::slot::Slot;
use super::{Pool, call};
use crate::data::error::{Error, Kind, Result, nearest};
use crate::data::message::{JsonMap, Message};
use crate::data::tool::Prompt;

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
