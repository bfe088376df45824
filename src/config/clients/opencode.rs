//! opencode's `mcp`, with its `tools` and `permission` rules.

use std::path::Path;

use serde_json::Value;

use super::{add_tool, disable, fields, shared_keys};
use crate::config::fields::Fields;
use crate::data::message::JsonMap;

pub fn entries(root: Fields<'_>, file: &Path) -> JsonMap {
    let is_server = |(_, theirs): &(_, &Value)| {
        theirs["type"].is_string() || theirs["url"].is_string() || theirs["command"].is_array()
    };
    let entry = |(name, theirs): (&String, &Value)| {
        let mut ours = shared_keys(theirs);
        if let Some(environment) = theirs.get("environment") {
            ours["env"] = environment.clone();
        }
        if let Some(milliseconds) = theirs["timeout"].as_u64() {
            ours["timeout"] = format!("{milliseconds}ms").into();
        }
        rewrite_references(&mut ours, file.parent().unwrap_or(file));
        apply_rules(name, &mut ours, root);
        (name.clone(), ours)
    };
    fields(root.value("mcp"))
        .filter(is_server)
        .map(entry)
        .collect()
}

/// `{env:NAME}` and `{file:path}`, whose path starts from the file's folder.
fn rewrite_references(value: &mut Value, folder: &Path) {
    match value {
        Value::String(text) => {
            let mut parts = text.split("{file:");
            let start = parts.next().unwrap_or_default().to_owned();
            let with_files = parts.fold(start, |so_far, rest| match rest.starts_with('~') {
                true => format!("{so_far}${{file:{rest}"),
                false => format!("{so_far}${{file:{}", folder.join(rest).display()),
            });
            *text = with_files.replace("{env:", "${env:").replace("$${", "${");
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| rewrite_references(item, folder)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| rewrite_references(field, folder)),
        _ => {}
    }
}

/// A rule's pattern is for `SERVER_TOOL`, and the last rule that fits holds.
fn apply_rules(server: &str, entry: &mut Value, root: Fields<'_>) {
    let prefix = format!(
        "{}_",
        server.replace(
            |c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c),
            "_"
        )
    );
    let every_tool = root
        .value("permission")
        .as_str()
        .map(|_| ("*", root.value("permission")));
    let rules = fields(root.value("tools")).chain(fields(root.value("permission")));
    let (mut excluded, mut included, mut confirmed) = (Vec::new(), None::<Vec<&str>>, Vec::new());
    for (pattern, rule) in rules
        .map(|(pattern, rule)| (pattern.as_str(), rule))
        .chain(every_tool)
    {
        let tools = match (pattern.strip_prefix(&prefix), pattern.split_once('*')) {
            (Some(tools), _) => tools,
            (_, Some((start, _))) if prefix.starts_with(start) => &pattern[start.len()..],
            _ => continue,
        };
        let tools = tools.strip_prefix("*_").unwrap_or(tools);
        let rule = rule.get("*").unwrap_or(rule);
        let is_off = *rule == false || rule == "deny";
        excluded.retain(|earlier| *earlier != tools && tools != "*");
        confirmed.retain(|earlier| *earlier != tools && tools != "*");
        confirmed.extend((rule == "ask").then_some(tools));
        match (tools, is_off) {
            ("*", _) => included = is_off.then(Vec::new),
            (_, true) => excluded.push(tools),
            (_, false) => included
                .iter_mut()
                .for_each(|included| included.push(tools)),
        }
    }
    if included.as_ref().is_some_and(Vec::is_empty) {
        disable(entry);
    }
    for (list, tools) in [
        ("excludeTools", excluded),
        ("includeTools", included.unwrap_or_default()),
        ("requires_confirmation", confirmed),
    ] {
        tools
            .into_iter()
            .for_each(|tool| add_tool(entry, list, tool));
    }
}
