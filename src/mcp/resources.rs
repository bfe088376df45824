//! Listing and reading resources.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::slot::Slot;
use super::{Pool, call};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::tool::{Resource, ToolResult};

impl Pool {
    pub async fn resources(&self, server: Option<&str>) -> Result<Vec<Resource>> {
        Ok(self.on_servers(server, list).await?.concat())
    }

    /// The contents, as `{ "type": "resource", "resource": … }` blocks.
    pub async fn read_resource(&self, server: Option<&str>, uri: &str) -> Result<ToolResult> {
        let mut first_failure = None;
        for slot in self.likely_owners(server, uri).await? {
            match read(slot, uri).await {
                Ok(contents) => return Ok(contents),
                Err(error) => first_failure.get_or_insert(error),
            };
        }
        let unknown = || Error::new(Kind::UnknownTool, format!("no server has `{uri}`"));
        Err(first_failure.unwrap_or_else(unknown))
    }

    /// A server need not list what it can read, as with the links in a tool's result.
    async fn likely_owners(&self, server: Option<&str>, uri: &str) -> Result<Vec<&Slot>> {
        let offering = self.on_servers(server, offering_resources).await?;
        let offering: Vec<_> = offering.into_iter().flatten().collect();
        if offering.len() < 2 {
            return Ok(offering);
        }
        let listed = self.resources(None).await?;
        let owners = |fits: &dyn Fn(&Resource) -> bool| -> Vec<&Slot> {
            let owns =
                |slot: &&Slot| (listed.iter()).any(|r| r.server == slot.server().name && fits(r));
            offering.iter().copied().filter(owns).collect()
        };
        let exact = owners(&|resource| resource.uri == uri);
        if exact.len() > 1 {
            let names: Vec<_> = exact.iter().map(|slot| &*slot.server().name).collect();
            let message = format!("several servers have `{uri}`: {}", names.join(", "));
            let hint = "name one, as in mcp.read_resource(server, uri)";
            return Err(Error::new(Kind::UnknownTool, message).with_hint(hint));
        }
        let by_template = owners(&|resource| {
            let start = resource.uri.split_once('{');
            resource.template && start.is_some_and(|(start, _)| uri.starts_with(start))
        });
        let likeliest = [exact, by_template].into_iter().find(|o| !o.is_empty());
        Ok(likeliest.unwrap_or(offering))
    }
}

async fn offering_resources(slot: &Slot) -> Result<Option<&Slot>> {
    let offers = slot.with_connection(None, async |c| Ok(c.may_offer("resources")));
    Ok(offers.await?.then_some(slot))
}

async fn list(slot: &Slot) -> Result<Vec<Resource>> {
    let (plain, templates) = slot
        .with_connection(None, async |connection| {
            if !connection.may_offer("resources") {
                return Ok(Default::default());
            }
            let plain = connection.list("resources/list", "resources");
            let templates = connection.list("resources/templates/list", "resourceTemplates");
            futures::try_join!(plain, templates)
        })
        .await?;
    let read = |sent: &Value| {
        let text = |key: &str| sent[key].as_str().map(str::to_owned);
        Some(Resource {
            server: slot.server().name.clone(),
            name: text("name").unwrap_or_default(),
            uri: text("uriTemplate").or_else(|| text("uri"))?,
            template: sent.get("uriTemplate").is_some(),
            description: text("description").unwrap_or_default(),
            mime_type: text("mimeType"),
        })
    };
    let mut seen = HashSet::new();
    let resources = plain.iter().chain(&templates).filter_map(read);
    Ok(resources.filter(|r| seen.insert(r.uri.clone())).collect())
}

async fn read(slot: &Slot, uri: &str) -> Result<ToolResult> {
    let params = || JsonMap::from_iter([("uri".to_owned(), uri.into())]);
    let result = call::request(slot, "resources/read", params, None, None).await?;
    let contents = result["contents"].as_array().into_iter().flatten();
    let block = |resource| json!({ "type": "resource", "resource": resource });
    Ok(ToolResult {
        content: contents.map(block).collect(),
        ..ToolResult::default()
    })
}
