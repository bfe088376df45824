//! What a model was sent, from the journal's record of the call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::message::{JsonMap, Message};
use crate::data::request::ChatRequest;
use crate::data::tool::Tool;
use crate::{builtin, llm};

#[derive(Serialize)]
pub struct Sent {
    /// The model, the temperature and the like.
    pub settings: JsonMap,
    /// One that the script defined has only its name, since the journal keeps no more of it.
    pub tools: Vec<Arc<Tool>>,
    pub messages: Vec<Message>,
}

impl Sent {
    /// `None` for any other effect. A request names its tools, and the run has `listed` them.
    pub fn of(request: &Value, listed: &[Value]) -> Option<Self> {
        let mut chat = ChatRequest::deserialize(request)
            .ok()
            .filter(|_| request["effect"] == "chat")?;
        let built_in = Vec::from_iter(
            ["fs", "http", "process"]
                .into_iter()
                .flat_map(builtin::offered),
        );
        let tool = |label: &str| {
            let name = label.rsplit_once('#').map_or(label, |(name, _)| name);
            let namesakes = listed.iter().filter(|tool| tool["name"] == name);
            let mut known = namesakes
                .flat_map(Tool::deserialize)
                .map(Arc::new)
                .chain(built_in.iter().cloned());
            let by_name = || {
                Arc::new(Tool {
                    name: name.to_owned(),
                    ..Tool::default()
                })
            };
            known
                .find(|tool| tool.label() == label)
                .unwrap_or_else(by_name)
        };
        chat.tools = request["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(tool)
            .collect();
        let is_setting = |(name, _): &(&String, &Value)| {
            !["effect", "system", "messages", "tools", "resources"].contains(&name.as_str())
        };
        let settings = request.as_object()?.iter().filter(is_setting);
        Some(Self {
            settings: settings
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
            messages: llm::worded(&chat),
            tools: chat.tools,
        })
    }
}
