//! The stub `files`: a folder in memory, or a closure that answers each call of `fs`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use globset::{GlobBuilder, GlobSetBuilder};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::stub::misfit;
use super::{DEFAULT_NOW, Response, Stubs};
use crate::data::effect::plain;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::tool::ToolResult;
use crate::system::{content, paths};

const FILE: &str = "a file as its text, or as #{ text, pages, attachments, no_text }";

pub struct Files {
    /// By path, each file's text or document, or a closure that answers the calls on that path.
    folder: Mutex<BTreeMap<String, Response>>,
    /// Answers the calls on every path.
    closure: Option<Response>,
}

impl Stubs {
    pub(super) async fn use_file(&self, action: &str, arguments: Value) -> Result<ToolResult> {
        let name = format!("fs.{action}");
        let files = self.require_files(&name, subject(&arguments))?;
        files.apply(action, self.note(&name, arguments)).await
    }

    pub(super) fn require_files(&self, call: &str, path: &str) -> Result<&Files> {
        let example = r#"files: #{ "PATH": "text" }, or files: #{} for an empty folder"#;
        self.require(self.files.as_ref(), &format!("{call}({path:?})"), example)
    }
}

impl Files {
    pub fn folder(files: impl IntoIterator<Item = (String, Response)>) -> Self {
        let files = files.into_iter().map(|(path, file)| (tidy(&path), file));
        Self {
            folder: Mutex::new(files.collect()),
            closure: None,
        }
    }

    pub fn answered_by(closure: Response) -> Self {
        Self {
            folder: Mutex::default(),
            closure: Some(closure),
        }
    }

    /// What is in the folder now, by path.
    pub fn contents(&self) -> Value {
        let folder = self.folder.lock();
        let files = folder.iter().filter_map(|(path, file)| match file {
            Response::Value(file) => Some((path, file.clone())),
            Response::Closure(_) => None,
        });
        files.collect()
    }

    pub(super) async fn apply(&self, action: &str, mut call: Value) -> Result<ToolResult> {
        let path = tidy(subject(&call));
        call["action"] = action.into();
        let source = (self.closure.clone()).or_else(|| self.folder.lock().get(&path).cloned());
        let file = match &source {
            Some(source) => source.to(call.clone(), Kind::File).await?,
            None => Value::Null,
        };
        let is_closure = matches!(source, Some(Response::Closure(_)));
        let data = match action {
            "list" if self.closure.is_some() => match Vec::<String>::deserialize(&file) {
                Ok(_) => file,
                Err(_) => return Err(misfit("files", "`fs.list` an array of paths", &file)),
            },
            "list" => self.list(&path)?,
            "exists" => (!file.is_null() && file != false || self.is_folder(&path)).into(),
            "stat" if self.is_folder(&path) => stat("folder", 0),
            "write" | "append" | "edit" | "move" | "remove" => {
                if !is_closure {
                    self.change(action, &path, file, &call)?;
                }
                return Ok(ToolResult::from_text("Saved."));
            }
            _ => return read(action, &path, &file, call["partial"] == true),
        };
        Ok(ToolResult::from_data(data))
    }

    fn change(&self, action: &str, path: &str, file: Value, call: &Value) -> Result<()> {
        let given = |field: &str| call[field].as_str().unwrap_or_default();
        let refusal = |why: String| Err(Error::new(Kind::File, why));
        let mut folder = self.folder.lock();
        let text = match action {
            "write" => given("text").to_owned(),
            "append" if file.is_null() => given("text").to_owned(),
            "append" => text_of(path, &file)?.to_owned() + given("text"),
            "edit" => {
                let whole = text_of(path, &file)?;
                match whole.matches(given("old_text")).count() {
                    1 => whole.replacen(given("old_text"), given("new_text"), 1),
                    count => {
                        return refusal(format!(
                            "old_text is in {path} {count} times, and must be there once"
                        ));
                    }
                }
            }
            _ if file.is_null() => return Err(missing(path)),
            _ => {
                if let Some(to) = call["to"].as_str().map(tidy) {
                    if folder.contains_key(&to) {
                        return refusal(format!("cannot move {path} to {to}: that exists already"));
                    }
                    folder.insert(to, Response::Value(file));
                }
                folder.remove(path);
                return Ok(());
            }
        };
        folder.insert(path.to_owned(), Response::Value(text.into()));
        Ok(())
    }

    fn is_folder(&self, path: &str) -> bool {
        let is_inside = |file: &String| file != path && Path::new(file).starts_with(path);
        self.folder.lock().keys().any(is_inside)
    }

    fn list(&self, pattern: &str) -> Result<Value> {
        let pattern = match self.is_folder(pattern) {
            true if pattern.is_empty() => "*".to_owned(),
            true => format!("{}/*", globset::escape(pattern)),
            false => pattern.to_owned(),
        };
        let glob = GlobBuilder::new(&pattern)
            .literal_separator(true)
            .empty_alternates(true)
            .build();
        let matcher = glob.and_then(|glob| GlobSetBuilder::new().add(glob).build());
        let matcher = matcher.context(Kind::File, || "cannot read the pattern".into())?;
        let has_hidden = |path: &Path| path.components().any(paths::is_hidden);
        let wants_hidden = has_hidden(Path::new(&pattern));
        let folder = self.folder.lock();
        let entries = folder.keys().flat_map(|file| Path::new(file).ancestors());
        let found = entries
            .filter(|path| path.file_name().is_some() && matcher.is_match(path))
            .filter(|path| wants_hidden || !has_hidden(path));
        let found = BTreeSet::from_iter(found.map(Path::to_string_lossy));
        Ok(found.into_iter().collect())
    }
}

/// The path or the pattern that a call is about.
fn subject(call: &Value) -> &str {
    let fields = ["path", "from", "glob"].into_iter();
    let mut given = fields.filter_map(|field| call[field].as_str());
    given.next().unwrap_or_default()
}

/// One spelling for each path, with no `.`, `..` or doubled `/` in it.
fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    let root = if path.starts_with('/') { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

fn missing(path: &str) -> Error {
    Error::new(Kind::File, format!("there is no file {path}"))
        .with_hint("a test has only the files of its stub `files`")
}

fn text_of<'a>(path: &str, file: &'a Value) -> Result<&'a str> {
    match file {
        Value::String(text) => Ok(text),
        Value::Null => Err(missing(path)),
        Value::Object(_) => Err(Error::new(Kind::File, format!("{path} is not UTF-8 text"))),
        _ => Err(misfit("files", FILE, file)),
    }
}

fn stat(kind: &str, size: usize) -> Value {
    let modified = jiff::Timestamp::from_second(DEFAULT_NOW as i64).unwrap_or_default();
    json!({ "kind": kind, "size": size, "modified": modified.to_string() })
}

fn read(action: &str, path: &str, file: &Value, partial: bool) -> Result<ToolResult> {
    if action == "read" {
        return text_of(path, file).map(ToolResult::from_text);
    }
    let mut document = json!({ "text": null, "pages": [], "attachments": [] });
    match file.as_object() {
        Some(fields) => {
            for (key, value) in fields {
                document[key] = value.clone();
            }
        }
        None => document["text"] = text_of(path, file)?.into(),
    }
    let text = document["text"].as_str().unwrap_or_default().to_owned();
    Ok(ToolResult::from_data(match action {
        "stat" => stat("file", text.len()),
        "sha256" => {
            let hash = content::sha256(plain(file).as_bytes());
            return Ok(ToolResult::from_text(&hash.unwrap_or_default()));
        }
        "attach" => match document["attachments"].get(0) {
            Some(attachment) => attachment.clone(),
            None => json!({ "type": "text", "name": path, "text": text }),
        },
        _ if partial => {
            document["text"] = text.into();
            let pages = document["pages"].as_array_mut().into_iter().flatten();
            (pages.filter(|page| page.is_null())).for_each(|page| *page = "".into());
            document
        }
        _ => {
            if document["no_text"].is_string() {
                document["text"] = Value::Null;
            }
            document
        }
    }))
}
