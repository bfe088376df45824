//! The language server: `check` and the reference, for an editor. It starts no server and no program.

mod places;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, json};

use crate::config::{self, Config};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::secret;
use crate::data::ui::Ui;
use crate::mcp::Pool;
use crate::modes::up::describe_trigger;
use crate::script::{self, Engine, Meaning, Sort, Workspace};

/// A file that the editor has open.
struct Document {
    uri: String,
    /// With plain line ends.
    text: String,
}

pub struct Server {
    engine: Engine,
    options: config::Options,
    ui: Arc<dyn Ui>,
    documents: BTreeMap<PathBuf, Document>,
    /// By file, the findings that the editor is showing.
    shown: BTreeMap<PathBuf, Vec<Error>>,
    /// A text has changed since then.
    is_stale: bool,
}

impl Server {
    pub fn new(engine: Engine, options: config::Options, ui: Arc<dyn Ui>) -> Self {
        Self {
            engine,
            options,
            ui,
            documents: BTreeMap::new(),
            shown: BTreeMap::new(),
            is_stale: false,
        }
    }

    /// Speaks on stdio until the editor leaves. The exit code is 1 if it did not say `shutdown` first.
    pub fn serve(mut self) -> Result<u8> {
        let (connection, threads) = Connection::stdio();
        let capabilities = json!({
            "textDocumentSync": { "openClose": true, "change": 1, "save": true },
            "hoverProvider": true,
            "definitionProvider": true,
            "codeActionProvider": true,
            "completionProvider": { "triggerCharacters": [".", ":", "\"", "{"] },
        });
        let failed = || "cannot talk with the editor".to_owned();
        connection
            .initialize(capabilities)
            .context(Kind::Usage, failed)?;
        // If the editor is gone, the next read ends the loop.
        let send = |message: Message| _ = connection.sender.send(message);
        let mut code = 1;
        for message in &connection.receiver {
            match message {
                Message::Request(request) if request.method == "shutdown" => {
                    code = 0;
                    send(Response::new_ok(request.id, ()).into());
                }
                Message::Request(request) => {
                    if request.method == "textDocument/codeAction" {
                        self.refresh().into_iter().for_each(send);
                    }
                    send(self.answer(request).into());
                }
                Message::Notification(notification) => self.take_note(&notification),
                Message::Response(_) => {}
            }
            // Of a burst of keys, only the last needs its findings.
            if connection.receiver.is_empty() {
                self.refresh().into_iter().for_each(send);
            }
        }
        drop(connection);
        threads.join().context(Kind::Usage, failed).map(|()| code)
    }

    fn take_note(&mut self, Notification { method, params }: &Notification) {
        let uri = params["textDocument"]["uri"].as_str().unwrap_or_default();
        let changes = params["contentChanges"].as_array();
        let latest = changes
            .and_then(|all| all.last())
            .unwrap_or(&params["textDocument"]);
        match (method.as_str(), latest["text"].as_str()) {
            ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => {
                let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
                self.documents.insert(
                    places::path(uri),
                    Document {
                        uri: uri.to_owned(),
                        text,
                    },
                );
            }
            ("textDocument/didClose", _) => _ = self.documents.remove(&places::path(uri)),
            ("textDocument/didSave", _) => {}
            _ => return,
        }
        self.is_stale = true;
    }

    fn workspace(&self) -> Workspace {
        let texts = self
            .documents
            .iter()
            .map(|(path, open)| (path.clone(), open.text.clone()));
        self.engine.workspace(texts.collect())
    }

    /// The servers of the nearest `mcp.json` above the script. They are never started.
    fn servers_of(&self, script: &Path) -> Option<Pool> {
        let mut options = self.options.clone();
        let mut above = script
            .ancestors()
            .flat_map(|folder| [folder.join("mcp.json"), folder.join(".mcp.json")]);
        options.config = options.config.or_else(|| above.find(|file| file.is_file()));
        let config = Config::load(&options).ok()?;
        Some(Pool::new(config.servers, self.ui.clone()))
    }

    /// The messages that bring the editor's findings up to date.
    fn refresh(&mut self) -> Vec<Message> {
        if !std::mem::take(&mut self.is_stale) {
            return Vec::new();
        }
        let workspace = self.workspace();
        let reports = self
            .documents
            .keys()
            .map(|path| (path.clone(), workspace.check(path)));
        let mut found =
            BTreeMap::from_iter(self.documents.keys().map(|path| (path.clone(), Vec::new())));
        for (path, mut report) in script::without_modules(reports.collect()) {
            if !report.tools.is_empty()
                && let Some(pool) = self.servers_of(&path)
            {
                let listed = pool.last_listed();
                for named in &report.tools {
                    let server = named
                        .server
                        .as_ref()
                        .map(|(name, _)| pool.server(name))
                        .transpose();
                    let key = server
                        .as_ref()
                        .ok()
                        .and_then(|it| it.map(|server| server.name.as_str()));
                    let tool = named
                        .tool
                        .as_ref()
                        .and_then(|(name, _)| listed.find(key, name));
                    report
                        .findings
                        .extend(named.findings(server.map(drop), tool));
                }
            }
            let trigger = report
                .trigger
                .and_then(|it| describe_trigger(&path, &it).err());
            for mut finding in report.findings.into_iter().chain(trigger) {
                let file = finding.location.as_ref().map(|at| PathBuf::from(&at.file));
                if file
                    .as_ref()
                    .is_some_and(|file| *file != path && !file.is_absolute())
                {
                    finding.location = None;
                }
                let file = file.filter(|_| finding.location.is_some());
                let known: &mut Vec<Error> = found.entry(file.unwrap_or(path.clone())).or_default();
                if !known.contains(&finding) {
                    known.push(finding);
                }
            }
        }
        let before = std::mem::replace(&mut self.shown, found);
        let cleared = before.keys().filter(|path| !self.shown.contains_key(*path));
        let publish = |path: &PathBuf| -> Message {
            let diagnostics =
                Vec::from_iter(self.shown.get(path).into_iter().flatten().map(diagnostic));
            let params = json!({ "uri": self.uri(path), "diagnostics": diagnostics });
            Notification::new("textDocument/publishDiagnostics".into(), params).into()
        };
        self.shown.keys().chain(cleared).map(publish).collect()
    }

    fn uri(&self, path: &Path) -> String {
        let open = self.documents.get(path);
        open.map_or_else(|| places::uri(path), |open| open.uri.clone())
    }

    fn answer(&self, Request { id, method, params }: Request) -> Response {
        let path = places::path(params["textDocument"]["uri"].as_str().unwrap_or_default());
        let at = &params["position"];
        let result = match method.as_str() {
            "textDocument/completion" => self.complete(&path, at),
            "textDocument/hover" => self.meaning(&path, at).map(|meaning| {
                let text = format!("```rhai\n{}\n```\n\n{}", meaning.form, meaning.doc);
                json!({ "contents": { "kind": "markdown", "value": text.trim_end() } })
            }),
            "textDocument/definition" => self.meaning(&path, at).and_then(|it| it.defined_at).map(
                |at| json!({ "uri": self.uri(Path::new(&at.file)), "range": places::word(&at) }),
            ),
            "textDocument/codeAction" => self.rewrite(&path),
            _ => {
                let message = format!("there is no method {method}");
                return Response::new_err(id, ErrorCode::MethodNotFound as i32, message);
            }
        };
        Response::new_ok(id, result)
    }

    /// The file's text, the bytes of the name at that position, and all that could stand there.
    fn meanings(
        &self,
        path: &Path,
        at: &Value,
    ) -> Option<(&str, std::ops::Range<usize>, Vec<Meaning>)> {
        let text = &self.documents.get(path)?.text;
        let tools = || {
            self.servers_of(path)
                .map(|pool| pool.last_listed().tools())
                .unwrap_or_default()
        };
        let (name, meanings) =
            self.workspace()
                .meanings(path, places::offset(text, at)?, &tools)?;
        Some((text, name, meanings))
    }

    fn meaning(&self, path: &Path, at: &Value) -> Option<Meaning> {
        let (text, name, meanings) = self.meanings(path, at)?;
        meanings
            .into_iter()
            .find(|meaning| meaning.name == text[name.clone()])
    }

    fn complete(&self, path: &Path, at: &Value) -> Option<Value> {
        let (text, name, mut meanings) = self.meanings(path, at)?;
        let range = json!({ "start": places::position(text, name.start), "end": at });
        meanings.sort_by(|a, b| a.name.cmp(&b.name));
        meanings.dedup_by(|a, b| a.name == b.name);
        let item = |meaning: Meaning| {
            let kind = match meaning.sort {
                Sort::Function => 3,
                Sort::Field => 5,
                Sort::Variable => 6,
                Sort::Module => 9,
            };
            json!({
                "label": meaning.name,
                "kind": kind,
                "detail": meaning.form.lines().next(),
                "documentation": { "kind": "markdown", "value": meaning.doc },
                "textEdit": { "range": range, "newText": meaning.name },
            })
        };
        Some(meanings.into_iter().map(item).collect())
    }

    /// One action for all of a file's habits, since a line's braces and names depend on other lines'.
    fn rewrite(&self, path: &Path) -> Option<Value> {
        let lines = Vec::from_iter(self.documents.get(path)?.text.split('\n'));
        let edits = Vec::from_iter(self.shown.get(path)?.iter().filter_map(|finding| {
            let (at, fix) = (finding.location.as_ref()?, finding.data.as_ref()?);
            let last = usize::try_from(fix["last_line"].as_u64()?).ok()? - 1;
            let end = json!({ "line": last, "character": lines.get(last)?.encode_utf16().count() });
            let range = json!({ "start": { "line": at.line - 1, "character": 0 }, "end": end });
            Some(json!({ "range": range, "newText": fix["text"] }))
        }));
        (!edits.is_empty()).then(|| {
            let edit = json!({ "changes": { self.uri(path): edits } });
            json!([{ "title": "Rewrite as Rhai", "kind": "quickfix", "edit": edit }])
        })
    }
}

fn diagnostic(finding: &Error) -> Value {
    let start = json!({ "line": 0, "character": 0 });
    let range = finding.location.as_ref().map(places::word);
    let hint = finding.hint.as_ref().map(|hint| format!("\n{hint}"));
    json!({
        "range": range.unwrap_or(json!({ "start": start, "end": start })),
        "severity": 1,
        "source": "mcp-run",
        "message": secret::redact(&format!("{}{}", finding.message, hint.unwrap_or_default())),
    })
}
