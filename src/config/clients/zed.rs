//! Zed's `context_servers`, under the agent profile that is its default.

use serde_json::Value;

use super::{BUILT_IN, add_tool, disable, fields, shared_keys};
use crate::config::fields::Fields;
use crate::data::message::JsonMap;

pub fn entries(root: Fields<'_>) -> JsonMap {
    let agent = root.value("agent");
    let profile = &agent["profiles"][agent["default_profile"].as_str().unwrap_or("write")];
    let servers = fields(root.value("context_servers"));
    servers
        .filter_map(|(name, theirs)| Some((name.clone(), entry(name, theirs, profile)?)))
        .collect()
}

fn entry(name: &str, theirs: &Value, profile: &Value) -> Option<Value> {
    if theirs["command"].is_null() && theirs["url"].is_null() {
        return (theirs["enabled"] != false).then_some(BUILT_IN);
    }
    let mut ours = shared_keys(theirs);
    if let nested @ Value::Object(_) = &theirs["command"] {
        (ours["command"], ours["args"], ours["env"]) = (
            nested["path"].clone(),
            nested["args"].clone(),
            nested["env"].clone(),
        );
    }
    let only_these = profile["enable_all_context_servers"] == false;
    for (tool, is_on) in fields(&profile["context_servers"][name]["tools"]) {
        match is_on.as_bool() {
            Some(false) => add_tool(&mut ours, "excludeTools", tool),
            _ if only_these => add_tool(&mut ours, "includeTools", tool),
            _ => {}
        }
    }
    if only_these && ours["includeTools"].is_null() {
        disable(&mut ours);
    }
    Some(ours)
}
