//! The stubs of what servers offer: `tools`, `resources` and `prompts`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Stub, Stubs};
use crate::data::effect::{json_of, plain};
use crate::data::error::{Kind, Result};
use crate::data::message::{JsonMap, Message, Role};
use crate::data::tool::{Prompt, Resource, Tool, ToolResult};
use crate::schema;

/// The server of whatever a test offers without naming one. It answers to any server's name.
const ANY_SERVER: &str = "stub";

const TOOLS: &str = "tools: #{ NAME: |arguments| … }, or tools: #{} for none";
const RESOURCES: &str = r#"resources: #{ "URI": "text" }, or resources: #{} for none"#;
const PROMPTS: &str = r#"prompts: #{ NAME: |arguments| "…" }, or prompts: #{} for none"#;

fn is_on(tool: &Tool, server: Option<&str>) -> bool {
    server.is_none_or(|server| tool.server == server || tool.server == ANY_SERVER)
}

impl Stubs {
    /// A tool as a server would list it. `about` may have its `description`, `input_schema`,
    /// `annotations`, `server` and `own_name`.
    pub fn describe_tool(name: &str, about: JsonMap) -> serde_json::Result<Tool> {
        let mut fields = json!({
            "name": name,
            "own_name": name,
            "server": ANY_SERVER,
            "input_schema": { "type": "object" },
        });
        for (key, value) in about {
            fields[key] = value;
        }
        Tool::deserialize(fields)
    }

    pub(in crate::host) fn tool(
        &self,
        server: Option<&str>,
        name: &str,
    ) -> Result<&(Arc<Tool>, Stub)> {
        let mut tools = self.tools.iter().flatten();
        let found = tools.find(|(tool, _)| {
            is_on(tool, server) && (tool.name == name || server.is_some() && tool.own_name == name)
        });
        let example = format!("tools: #{{ {name:?}: |arguments| … }}");
        self.require(found, &format!("the tool `{name}`"), &example)
    }

    pub(super) fn list_tools(&self, server: Option<&str>) -> Result<Value> {
        let tools = self.require(self.tools.as_ref(), "mcp.list_tools", TOOLS)?;
        let listed = tools.iter().filter(|(tool, _)| is_on(tool, server));
        Ok(listed.map(|(tool, _)| json_of(tool)).collect())
    }

    pub(super) async fn call_tool(
        &self,
        server: &str,
        name: &str,
        arguments: &JsonMap,
    ) -> Result<Value> {
        let (tool, stub) = self.tool(Some(server), name)?;
        let call = json!({ "name": name, "arguments": arguments, "server": server });
        self.calls.lock().push(call);
        let arguments = schema::prepare_arguments(tool, arguments.clone())?;
        match stub.respond(arguments.into(), Kind::Tool).await {
            Ok(given) => Ok(json_of(&result(given))),
            Err(mut thrown) if thrown.kind == Kind::Tool => {
                let result = ToolResult {
                    is_error: true,
                    ..ToolResult::from_text(&thrown.message)
                };
                thrown.data = Some(json_of(&result));
                thrown.message = format!("{name} failed: {}", thrown.message);
                Err(thrown)
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn list_resources(&self, server: Option<&str>) -> Result<Value> {
        let resources = self.require(self.resources.as_ref(), "mcp.list_resources", RESOURCES)?;
        let listed = resources.iter().map(|(uri, _)| Resource {
            server: server.unwrap_or(ANY_SERVER).into(),
            name: uri.clone(),
            uri: uri.clone(),
            template: uri.contains('{'),
            ..Resource::default()
        });
        Ok(json_of(&Vec::from_iter(listed)))
    }

    pub(super) async fn read_resource(&self, uri: &str) -> Result<Value> {
        let example = format!(r#"resources: #{{ {uri:?}: "text" }}"#);
        let call = format!("the resource {uri}");
        let stub = self.require(named(&self.resources, uri), &call, &example)?;
        self.note("mcp.read_resource", json!({ "uri": uri }));
        let given = stub.respond(uri.into(), Kind::Server).await?;
        Ok(json_of(&result(given)))
    }

    pub(super) fn list_prompts(&self, server: Option<&str>) -> Result<Value> {
        let prompts = self.require(self.prompts.as_ref(), "mcp.list_prompts", PROMPTS)?;
        let listed = prompts.iter().map(|(name, _)| Prompt {
            server: server.unwrap_or(ANY_SERVER).into(),
            name: name.clone(),
            ..Prompt::default()
        });
        Ok(json_of(&Vec::from_iter(listed)))
    }

    pub(super) async fn get_prompt(&self, name: &str, arguments: &JsonMap) -> Result<Value> {
        let example = format!(r#"prompts: #{{ {name:?}: |arguments| "…" }}"#);
        let call = format!("the prompt `{name}`");
        let stub = self.require(named(&self.prompts, name), &call, &example)?;
        let asked = json!({ "name": name, "arguments": arguments });
        self.note("mcp.get_prompt", asked);
        // A server gets each of a prompt's arguments as text.
        let texts = arguments.iter().map(|(key, value)| (key, plain(value)));
        let messages = match stub.respond(texts.collect(), Kind::Server).await? {
            Value::String(text) => vec![Message::new(Role::User, text)],
            given => Vec::deserialize(&given)
                .map_err(|_| stub.misfit("text, or an array of messages", &given))?,
        };
        Ok(json_of(&messages))
    }
}

fn named<'a>(stubs: &'a Option<Vec<(String, Stub)>>, name: &str) -> Option<&'a Stub> {
    let found = stubs.iter().flatten().find(|(known, _)| known == name);
    found.map(|(_, stub)| stub)
}

/// A stub's value, as a server would send it.
fn result(value: Value) -> ToolResult {
    match value {
        Value::Null => ToolResult::default(),
        value => ToolResult {
            structured: value.is_object().then(|| value.clone()),
            ..ToolResult::from_text(&plain(&value))
        },
    }
}
