//! The modules under `std/`, which are built into the binary.
//!
//! Their prompts are part of journal keys: to reword one would make halted runs pay again.

use std::path::{Path, PathBuf};

/// Stands for their folder in paths.
pub const FOLDER: &str = "<std>";
/// What `/compact` runs in a chat.
pub const COMPACT: &str = "<std>/compact.rhai";

const MODULES: [&str; 4] = ["agent.rhai", "history.rhai", "skills.rhai", "turn.rhai"];

/// The path of the module that `import "std/NAME"` means, if there is one.
pub fn path(file: &str) -> Option<PathBuf> {
    let name = file
        .strip_prefix("std/")
        .filter(|name| MODULES.contains(name))?;
    Some(Path::new(FOLDER).join(name))
}

pub fn text(name: &Path) -> Option<&'static str> {
    Some(match name.to_str()? {
        "agent.rhai" => include_str!("agent.rhai"),
        "skills.rhai" => include_str!("skills.rhai"),
        "skills.md" => include_str!("skills.md"),
        "compact.rhai" => include_str!("compact.rhai"),
        "history.rhai" => include_str!("../../../scripts/lib/history.rhai"),
        "summarise.md" => include_str!("../../../scripts/lib/summarise.md"),
        "turn.rhai" => include_str!("../../../scripts/lib/turn.rhai"),
        "failed_turn.md" => include_str!("../../../scripts/lib/failed_turn.md"),
        _ => return None,
    })
}
