//! Tools' names and calls' ids on the wire.

use std::borrow::Cow;
use std::sync::Arc;

use crate::data::digest::Digest;
use crate::data::tool::Tool;

/// `name` as every provider accepts it. Servers' tools already have such names; a script's own
/// tools, and calls that a model made up, may not.
pub fn on_wire(name: &str) -> Cow<'_, str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well && name.len() <= 64 && name.chars().all(allowed) {
        return Cow::Borrowed(name);
    }
    let kept = name.chars().map(|c| if allowed(c) { c } else { '_' });
    let kept: String = kept.take(50).collect();
    let lead = if starts_well { "" } else { "tool_" };
    let hash = Digest::of(name.as_bytes()).to_string();
    Cow::Owned(format!("{lead}{kept}_{hash:.8}"))
}

/// The offered tool that a model means by `name`.
pub fn meant<'a>(name: &str, tools: &'a [Arc<Tool>]) -> Option<&'a Tool> {
    let bare = name.strip_prefix("functions.").unwrap_or(name);
    let found = tools.iter().find(|tool| tool.name == name);
    let found = found.or_else(|| tools.iter().find(|tool| on_wire(&tool.name) == bare));
    let found = found.or_else(|| {
        let mut owners = tools.iter().filter(|tool| tool.own_name == name);
        owners
            .next()
            .filter(|_| !name.is_empty() && owners.next().is_none())
    });
    found.map(|tool| &**tool)
}

/// A call id that every provider accepts. Mistral takes exactly nine letters and digits.
pub fn short_id(from: Digest) -> String {
    from.to_string()[..9].to_owned()
}
