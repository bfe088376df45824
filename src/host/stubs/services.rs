//! The stubs `http`, `process`, `sql`, `answers`, `memory` and `env`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Stubs;
use crate::data::effect::{excerpt, json_of, plain};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::tool::ToolResult;
use crate::data::ui::yes_or_no;
use crate::store::Store;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HttpResponse {
    status: Option<u16>,
    headers: JsonMap,
    #[serde(alias = "data", alias = "body")]
    text: Value,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Output {
    code: i64,
    stdout: String,
    stderr: String,
}

impl Stubs {
    pub(super) async fn built_in(&self, tool: &str, arguments: &JsonMap) -> Result<ToolResult> {
        let arguments = Value::from(arguments.clone());
        match tool.split_once('_').unwrap_or_default() {
            ("fs", action) => self.use_file(action, arguments).await,
            ("http", _) => self.request(arguments).await,
            ("sql", action) => self.statement(action, arguments).await,
            _ => self.run_program(arguments).await,
        }
    }

    async fn request(&self, mut request: Value) -> Result<ToolResult> {
        let method = request["method"].as_str().unwrap_or("GET").to_uppercase();
        request["method"] = method.as_str().into();
        let (url, download) = (plain(&request["url"]), request.get("path").map(plain));
        let name = match download {
            Some(_) => "http.download".to_owned(),
            None => format!("http.{}", method.to_lowercase()),
        };
        let example = "http: |request| #{ status: 200, data: … }";
        let stub = self.require(self.http.as_ref(), &format!("{method} {url}"), example)?;
        let given = (stub.respond(self.note(&name, request), Kind::Connection)).await?;

        let is_response = ["status", "headers", "text", "data"].map(|key| given.get(key).is_some());
        let wanted = "text, or #{ status, headers } with its `text` or its `data`";
        let response = match is_response.contains(&true) {
            true => HttpResponse::deserialize(&given).map_err(|_| stub.misfit(wanted, &given))?,
            false => HttpResponse {
                text: given.clone(),
                ..HttpResponse::default()
            },
        };
        let text = match &response.text {
            Value::Null => String::new(),
            data if given.get("data").is_some() => data.to_string(),
            text => plain(text),
        };
        let status = response.status.unwrap_or(200);
        let headers = response.headers.iter();
        let headers = headers.map(|(name, value)| (name.to_lowercase(), plain(value)));
        let mut about = json!({ "status": status, "headers": Value::from_iter(headers) });
        if status >= 400 {
            let message = format!("{method} {url} got HTTP {status}: {}", excerpt(&text, 300));
            let mut error = Error::new(Kind::Http, message.trim_end_matches([':', ' ']));
            about["data"] = serde_json::from_str(&text).unwrap_or_default();
            about["text"] = text.into();
            (error.status, error.data) = (Some(status), Some(about));
            return Err(error);
        }
        let text = match download {
            Some(path) => {
                let writing = json!({ "path": path, "text": text });
                let files = self.require_files(&name, &path)?;
                files.apply("write", writing).await?;
                String::new()
            }
            None => text,
        };
        Ok(ToolResult {
            structured: Some(about),
            ..ToolResult::from_text(&text)
        })
    }

    async fn run_program(&self, request: Value) -> Result<ToolResult> {
        let call = format!("process.run {}", request["command"]);
        let example = r#"process: |request| #{ code: 0, stdout: "…" }"#;
        let stub = self.require(self.process.as_ref(), &call, example)?;
        let request = self.note("process.run", request);
        let given = stub.respond(request, Kind::Program).await?;
        let output = match given.as_str() {
            Some(stdout) => Output {
                stdout: stdout.into(),
                ..Output::default()
            },
            None => Output::deserialize(&given)
                .map_err(|_| stub.misfit("text, or #{ code, stdout, stderr }", &given))?,
        };
        Ok(ToolResult::from_data(json_of(&output)))
    }

    async fn statement(&self, action: &str, request: Value) -> Result<ToolResult> {
        let (name, is_query) = (format!("sql.{action}"), action == "query");
        let (example, wanted) = match is_query {
            true => ("sql: |request| [#{ id: 7 }]", "a query an array of maps"),
            false => ("sql: |request| 1", "`sql.execute` a count of rows"),
        };
        let stub = self.require(self.sql.as_ref(), &name, example)?;
        let given = stub.respond(self.note(&name, request), Kind::File).await?;
        let fits = match &given {
            Value::Array(rows) => is_query && rows.iter().all(Value::is_object),
            count => !is_query && count.is_u64(),
        };
        match fits {
            true => Ok(ToolResult::from_data(given)),
            false => Err(stub.misfit(wanted, &given)),
        }
    }

    pub(super) async fn ask(&self, question: &str) -> Result<Value> {
        let stub = self.require(self.answers.as_ref(), "user.ask", r#"answers: ["…"]"#)?;
        self.note("user.ask", json!({ "question": question }));
        match stub.respond(question.into(), Kind::Refused).await? {
            text @ Value::String(_) => Ok(text),
            given => Err(stub.misfit("`user.ask` text", &given)),
        }
    }

    pub(super) async fn confirm(&self, question: &str) -> Result<Value> {
        let stub = self.require(self.answers.as_ref(), "user.confirm", "answers: [true]")?;
        self.note("user.confirm", json!({ "question": question }));
        let given = stub.respond(question.into(), Kind::Refused).await?;
        match given.as_bool().or(given.as_str().and_then(yes_or_no)) {
            Some(answer) => Ok(answer.into()),
            None => Err(stub.misfit("`user.confirm` true or false", &given)),
        }
    }

    pub(super) async fn save_note(&self, text: &str) -> Result<Value> {
        let notes = self.notes("memory.save").await?;
        self.note("memory.save", json!({ "text": text }));
        notes.save_memory(text).await.map(|()| Value::Null)
    }

    pub(super) async fn search_notes(&self, query: &str, count: usize) -> Result<Value> {
        let notes = self.notes("memory.search").await?;
        self.note("memory.search", json!({ "query": query }));
        notes.search_memory(query, count).await.map(Value::from)
    }

    /// A store in memory, so that notes are found as they are in a real run.
    async fn notes(&self, call: &str) -> Result<&Store> {
        let example = r#"memory: ["a note"], or memory: [] for none"#;
        let given = self.require(self.memory.as_ref(), call, example)?;
        let fill = || async {
            let store = Store::new(None);
            for note in given {
                store.save_memory(note).await?;
            }
            Ok::<_, Error>(store)
        };
        self.notes.get_or_try_init(fill).await
    }

    pub(super) fn variable(&self, name: &str) -> Result<Value> {
        let example = format!(r#"env: #{{ {name}: "…" }}, or env: #{{}} if it is not set"#);
        let variables = self.require(self.env.as_ref(), &format!("env({name:?})"), &example)?;
        let value = variables.get(name).filter(|value| !value.is_null());
        Ok(value.map(plain).into())
    }
}
