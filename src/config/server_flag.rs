//! `--server X`: the entry that a URL, a script's path or a command line stands for.

use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use super::{expand, program};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const LAUNCHERS: [&str; 11] = [
    "npx", "uvx", "bunx", "uv", "run", "node", "deno", "python", "python3", "mcp-run", "serve",
];

/// The server that there is when nothing is configured.
pub fn math() -> (String, Value) {
    let entry = json!({ "command": program::SELF, "args": ["serve", "--math"] });
    ("math".to_owned(), entry)
}

/// A name and an entry.
pub fn parse(flag: &str) -> Result<(String, Value)> {
    let flag = flag.trim();
    if flag == "math" {
        return Ok(math());
    }
    let url = Url::parse(flag).ok();
    if let Some(host) = url.as_ref().and_then(Url::host_str) {
        let name = host.replace(|c: char| !c.is_alphanumeric(), "_");
        return Ok((name, json!({ "url": flag })));
    }
    let refuse = |why| {
        Error::new(Kind::Usage, format!("--server {why}"))
            .with_hint("give a URL, a .py or .js file, or a command line")
    };
    if is_address(flag) {
        return Err(refuse("needs http:// or https:// before an address"));
    }
    let mut words = if Path::new(flag).is_file() {
        vec![flag.to_owned()]
    } else {
        program::split(flag).ok_or_else(|| refuse("has a quote that is never closed"))?
    };
    let mut env = JsonMap::new();
    while let Some((name, value)) = words.first().and_then(|word| word.split_once('='))
        && expand::is_name(name)
    {
        env.insert(name.to_owned(), value.into());
        words.remove(0);
    }
    let first = words.first().ok_or_else(|| refuse("names no command"))?;
    let interpreter: &[&str] = match Path::new(first).extension().and_then(|e| e.to_str()) {
        Some("py") => &[PYTHON],
        Some("js" | "mjs" | "cjs") => &["node"],
        Some("rhai") => &[program::SELF, "serve"],
        _ => &[],
    };
    let name = name_of(&words);
    words.splice(0..0, interpreter.iter().map(|&word| word.to_owned()));
    let cwd = "${cwd}";
    Ok((name, json!({ "command": words, "env": env, "cwd": cwd })))
}

/// Such as `localhost:8000/mcp`.
fn is_address(flag: &str) -> bool {
    let start = flag.split(['/', ' ']).next().unwrap_or_default();
    let port = start.rsplit_once(':').map(|(_, port)| port);
    !start.contains('=') && port.is_some_and(|port| port.parse::<u16>().is_ok())
}

/// The first word that says what is run, and not how: `files` in `npx -y @scope/files@2 .`.
fn name_of(words: &[String]) -> String {
    let stems = words.iter().filter(|word| !word.starts_with('-'));
    stems
        .filter_map(|word| {
            Path::new(word)
                .file_name()?
                .to_str()?
                .split(['.', '@'])
                .next()
        })
        .find(|stem| !stem.is_empty() && !LAUNCHERS.contains(stem))
        .unwrap_or("server")
        .to_owned()
}
