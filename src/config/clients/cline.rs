//! Cline nests how to reach a server under `transport`, and keeps its own login in the entry.

use serde_json::Value;

use crate::data::message::JsonMap;

const LOGIN_KEYS: [&str; 5] = [
    "tokens",
    "clientInformation",
    "codeVerifier",
    "discoveryState",
    "lastAuthenticatedAt",
];

pub fn adapt(entry: &mut JsonMap) {
    if let Some(Value::Object(transport)) = entry.get("transport").cloned() {
        entry.shift_remove("transport");
        entry.extend(transport);
    }
    if entry
        .get("oauth")
        .is_some_and(|oauth| LOGIN_KEYS.iter().any(|key| oauth.get(key).is_some()))
    {
        entry.shift_remove("oauth");
    }
    if let Some(client) = entry.shift_remove("oauthClient") {
        entry.insert("oauth".into(), client);
    }
}
