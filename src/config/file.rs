//! Finding and reading the configuration's files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::JsonMap;

const MAX_BYTES: u64 = 16 << 20;
const PROJECT_FILES: [&str; 2] = ["mcp.json", ".mcp.json"];
/// Where other clients keep a project's file.
const CLIENT_FOLDERS: [&str; 6] = [".vscode", ".cursor", ".gemini", ".roo", ".codex", ".zed"];

/// The file to use when the command line names none.
pub fn find() -> Option<PathBuf> {
    usual_places().find(|path| path.exists())
}

pub fn usual_places() -> impl Iterator<Item = PathBuf> {
    let users = std::iter::once_with(|| Some(dirs::config_dir()?.join("mcp-run/mcp.json")));
    PROJECT_FILES
        .into_iter()
        .map(PathBuf::from)
        .chain(users.flatten())
}

/// The project that `file` belongs to. A file for all of a user's projects has none.
pub fn project_of(file: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    let folder = file.parent()?;
    if CLIENT_FOLDERS.iter().any(|name| folder.ends_with(name)) {
        let project = folder.parent()?.to_owned();
        return (Some(&project) != dirs::home_dir().as_ref()).then_some(project);
    }
    let is_users = dirs::config_dir().is_some_and(|users| folder.starts_with(users));
    (!is_users && PROJECT_FILES.iter().any(|name| file.ends_with(name))).then(|| folder.to_owned())
}

pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .context(Kind::Config, || format!("cannot read {}", path.display()))?;
    let refuse = |why: &str| Error::new(Kind::Config, format!("{} {why}", path.display()));
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse(&format!("is larger than {} MiB", MAX_BYTES >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(refuse("is not UTF-8 text").with_hint("save it as UTF-8")),
    }
}

pub fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// TOML or YAML if its name says so, and otherwise JSON that may hold comments and trailing commas. An
/// empty file is an empty object.
pub fn read(path: &Path) -> Result<JsonMap> {
    let text = read_text(path)?;
    // A missing comma between two strings of `args` is more likely a misplaced quote.
    let syntax = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        ..Default::default()
    };
    // The line's text is left out of each error: it may hold a secret that is not yet known as one.
    let invalid = |format: &str, cause: String| {
        Error::new(
            Kind::Config,
            format!("{} is not valid {format}: {cause}", path.display()),
        )
    };
    let parsed = match (
        jsonc_parser::parse_to_serde_value(&text, &syntax),
        &*extension(path),
    ) {
        (Ok(parsed), _) => parsed,
        (_, "toml") => toml::from_str(&text).map_err(|cause| {
            let line = text
                .bytes()
                .take(cause.span().map_or(0, |span| span.start))
                .filter(|byte| *byte == b'\n')
                .count()
                + 1;
            invalid("TOML", format!("{} on line {line}", cause.message()))
        })?,
        (_, "yaml" | "yml") => serde_saphyr::from_str(&text)
            .map_err(|cause| invalid("YAML", cause.without_snippet().to_string()))?,
        (Err(cause), _) => return Err(invalid("JSON", cause.to_string())),
    };
    match parsed {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(JsonMap::new()),
        _ => Err(Error::new(
            Kind::Config,
            format!("{} must hold a JSON object", path.display()),
        )
        .with_hint(r#"write {"mcpServers": {"NAME": {"command": "…"}}}"#)),
    }
}
