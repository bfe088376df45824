//! The names by which scripts and models know tools.

use std::collections::HashMap;
use std::sync::Arc;

use super::slot::Listing;
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result, nearest};
use crate::data::tool::{Tool, Tools};

/// The longest name that every provider accepts.
const MAX_NAME_LENGTH: usize = 64;
const HASH_LENGTH: usize = 8;

/// The tools of the servers that have been listed, each with a name of its own.
#[derive(Default)]
pub struct Catalog {
    /// By server, what it was made from.
    pub sources: Vec<Option<Arc<Listing>>>,
    pub all: Tools,
    pub by_server: Vec<Tools>,
    by_name: HashMap<String, Arc<Tool>>,
    by_own_name: HashMap<String, Vec<Arc<Tool>>>,
}

impl Catalog {
    pub fn new(sources: Vec<Option<Arc<Listing>>>) -> Self {
        let listed = || sources.iter().flatten().flat_map(|listing| &listing.tools);
        let mut own_names: HashMap<&str, usize> = HashMap::new();
        let mut plain_aliases: HashMap<String, usize> = HashMap::new();
        for tool in listed() {
            *own_names.entry(&tool.own_name).or_default() += 1;
            *plain_aliases.entry(plain_alias(tool)).or_default() += 1;
        }
        // No name depends on the order of servers or tools, only on which there are.
        let name = |tool: &Tool| {
            if is_portable(&tool.own_name) && own_names[&*tool.own_name] == 1 {
                return tool.own_name.clone();
            }
            let alias = plain_alias(tool);
            let is_free = plain_aliases[&alias] == 1 && !own_names.contains_key(&*alias);
            match is_free && is_portable(&alias) && tool.own_name.is_ascii() {
                true => alias,
                false => hashed_alias(tool),
            }
        };
        let named = |tool: &Tool| {
            let name = name(tool);
            Arc::new(Tool {
                name,
                ..tool.clone()
            })
        };
        let by_server: Vec<Tools> = (sources.iter())
            .map(|listing| listing.iter().flat_map(|l| &l.tools).map(named).collect())
            .collect();

        let all: Tools = by_server.iter().flat_map(|t| t.iter().cloned()).collect();
        let mut catalog = Self::default();
        for tool in all.iter() {
            catalog.by_name.insert(tool.name.clone(), tool.clone());
            let namesakes = catalog.by_own_name.entry(tool.own_name.clone());
            namesakes.or_default().push(tool.clone());
        }
        Self {
            sources,
            all,
            by_server,
            ..catalog
        }
    }

    /// `server` is the key of its entry. `Ok(None)` if there is no such tool.
    pub fn find(&self, server: Option<&str>, name: &str) -> Result<Option<Arc<Tool>>> {
        let is_there = |tool: &&Arc<Tool>| server.is_none_or(|server| tool.server == server);
        if let Some(tool) = self.by_name.get(name).filter(is_there) {
            return Ok(Some(tool.clone()));
        }
        let namesakes = self.by_own_name.get(name).into_iter().flatten();
        let mut found: Vec<_> = namesakes.filter(is_there).collect();
        if found.is_empty() {
            // An alias still works while the other server with that tool name is down.
            let was_called = |t: &&Arc<Tool>| plain_alias(t) == name || hashed_alias(t) == name;
            found.extend(self.all.iter().filter(is_there).filter(was_called));
        }
        if found.len() < 2 {
            return Ok(found.pop().cloned());
        }
        let choices = found
            .iter()
            .map(|t| format!("`{}` on `{}`", t.name, t.server));
        let choices = choices.collect::<Vec<_>>().join(", ");
        let message = format!("several servers have a tool `{name}`: {choices}");
        Err(Error::new(Kind::UnknownTool, message).with_hint("use one of those names"))
    }

    pub fn unknown(&self, server: Option<&str>, name: &str) -> Error {
        let tools = self.all.iter();
        let tools = tools.filter(|tool| server.is_none_or(|server| tool.server == server));
        let message = match server {
            Some(server) => format!("the server `{server}` has no tool `{name}`"),
            None => format!("no server has a tool `{name}`"),
        };
        let hint = match nearest(name, tools.map(|tool| tool.name.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`mcp-run tools` lists them".to_owned(),
        };
        Error::new(Kind::UnknownTool, message).with_hint(hint)
    }
}

fn is_portable_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn starts_well(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

fn is_portable(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH && starts_well(name) && name.chars().all(is_portable_char)
}

fn portable(text: &str) -> String {
    let text = text.replace(|c| !is_portable_char(c), "_");
    match starts_well(&text) {
        true => text,
        false => format!("_{text}"),
    }
}

fn plain_alias(tool: &Tool) -> String {
    portable(&format!("{}__{}", tool.server, tool.own_name))
}

/// The tool's own name tells a model most, so the server's is cut first.
fn hashed_alias(tool: &Tool) -> String {
    let hash = Digest::of(tool.server.as_bytes()).and(tool.own_name.as_bytes());
    let stem = portable(&format!("{:.12}__{}", tool.server, tool.own_name));
    let room = MAX_NAME_LENGTH - HASH_LENGTH - 1;
    format!("{stem:.room$}_{:.HASH_LENGTH$}", hash.to_string())
}
