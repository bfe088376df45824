//! goose's `extensions`.

use serde_json::Value;

use super::{BUILT_IN, fields, items, shared_keys};
use crate::config::fields::Fields;
use crate::data::message::JsonMap;

pub fn entries(root: Fields<'_>) -> JsonMap {
    let extensions = fields(root.value("extensions")).filter(|(_, theirs)| {
        ["type", "cmd", "uri"]
            .iter()
            .any(|key| theirs[key].is_string())
    });
    extensions
        .filter_map(|(name, theirs)| Some((name.clone(), entry(theirs)?)))
        .collect()
}

fn entry(theirs: &Value) -> Option<Value> {
    if theirs["cmd"].is_null() && theirs["uri"].is_null() {
        return (theirs["enabled"] != false).then_some(BUILT_IN);
    }
    let mut env = JsonMap::from_iter(
        fields(&theirs["envs"]).map(|(name, value)| (name.clone(), value.clone())),
    );
    // goose has these in the system's keyring, or in the environment.
    for name in items(&theirs["env_keys"]).filter_map(Value::as_str) {
        env.entry(name).or_insert(format!("${{env:{name}}}").into());
    }
    let filled = |text: &Value| {
        let fill = |text: String, (name, value): (&String, &Value)| {
            let value = crate::data::effect::plain(value);
            text.replace(&format!("${name}"), &value)
                .replace(&format!("${{{name}}}"), &value)
        };
        Value::from(
            env.iter()
                .fold(text.as_str().unwrap_or_default().to_owned(), fill),
        )
    };
    let mut ours = shared_keys(theirs);
    if theirs["uri"].is_null() {
        (ours["command"], ours["env"]) = (theirs["cmd"].clone(), env.into());
    } else {
        ours["url"] = filled(&theirs["uri"]);
        ours["headers"] = fields(&theirs["headers"])
            .map(|(name, value)| (name.clone(), filled(value)))
            .collect();
    }
    if items(&theirs["available_tools"]).next().is_some() {
        ours["includeTools"] = theirs["available_tools"].clone();
    }
    Some(ours)
}
