//! The tools that Gemini CLI's settings exclude for all servers at once.

use super::{add_tool, items};
use crate::config::fields::Fields;
use crate::data::message::JsonMap;

pub fn switch_off(entries: &mut JsonMap, root: Fields<'_>) {
    let excluded = items(&root.value("tools")["exclude"]).chain(items(root.value("excludeTools")));
    for name in excluded.filter_map(|name| name.as_str()) {
        for (server, entry) in entries.iter_mut() {
            let qualified = [format!("{server}__"), format!("mcp_{server}_")];
            let tool = qualified
                .iter()
                .find_map(|prefix| name.strip_prefix(prefix));
            add_tool(
                entry,
                "excludeTools",
                if name == "mcp_*" {
                    "*"
                } else {
                    tool.unwrap_or(name)
                },
            );
        }
    }
}
