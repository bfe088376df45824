//! What Claude Code's user has switched off. It keeps that apart from the project's `.mcp.json`.

use std::path::Path;

use serde_json::Value;

use super::{add_tool, disable, items};
use crate::config::fields::Fields;
use crate::config::file;
use crate::data::message::JsonMap;

pub fn switch_off(entries: &mut JsonMap, root: Fields<'_>, path: &Path, project: &Path) {
    let own_part =
        |user: &JsonMap| Fields(user).value("projects")[&*project.to_string_lossy()].clone();
    let lists =
        ["disabledMcpServers", "disabledMcpjsonServers"].map(|key| (key, root.value(key).clone()));
    let mut settings = vec![own_part(root.0), Value::from_iter(lists)];
    if path.ends_with(".mcp.json") || path.ends_with(".claude.json") {
        // Claude Code cannot use a file that is broken either.
        let read = |path: &Path| file::read(path).unwrap_or_default();
        let home = dirs::home_dir().unwrap_or_default();
        settings.push(own_part(&read(&home.join(".claude.json"))));
        let files = [
            home.join(".claude/settings.json"),
            project.join(".claude/settings.json"),
            project.join(".claude/settings.local.json"),
        ];
        settings.extend(files.map(|path| Value::from(read(&path))));
    }
    for settings in &settings {
        for (name, entry) in entries.iter_mut() {
            let denied = items(&settings["permissions"]["deny"]).filter_map(|rule| {
                rule.as_str()?
                    .strip_prefix("mcp__")?
                    .strip_prefix(name.as_str())
            });
            for rest in denied {
                match rest.strip_prefix("__") {
                    None if !rest.is_empty() => {}
                    None | Some("*") => disable(entry),
                    Some(tool) => add_tool(entry, "excludeTools", tool),
                }
            }
            if items(&settings["disabledMcpServers"])
                .chain(items(&settings["disabledMcpjsonServers"]))
                .any(|it| it == name)
            {
                disable(entry);
            }
        }
    }
}
