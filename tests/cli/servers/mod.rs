//! The MCP client: real servers, a scripted one for faults, and logins.

mod cases;
mod login;
mod manual;
mod processes;
mod proof;
mod sdks;
mod terminal;
mod time;

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::servers::{self, Listening};

/// `attempt(tool)` gives a call's text, or its error.
const PRELUDE: &str =
    "fn attempt(tool) { try { return mcp.call(tool, #{}).text; } catch (error) { return error; } }";

/// A project whose server `s` is the one that a case describes (see `cases.rs`).
struct Stage {
    project: Project,
    listening: Option<Listening>,
}

impl Stage {
    fn new(transport: &str, case: &Value) -> Self {
        let script = case["script"].as_str().unwrap_or(r#"attempt("send")"#);
        let plan = case.get("plan").map_or("{}".to_owned(), Value::to_string);
        let project = Project::script(&format!("{PRELUDE}\n{script}")).file("plan.json", plan);
        let (plan, log) = (project.path("plan.json"), project.path("log.jsonl"));
        let usual_path = if transport == "sse" { "/sse" } else { "/mcp" };
        let path = case["path"].as_str().unwrap_or(usual_path);
        let listening = match (case["server"].as_str(), transport) {
            (_, "stdio") => None,
            (None, _) => Some(servers::scripted_on(transport, &plan, &log, path)),
            (Some("everything"), "http") => Some(servers::everything_on_http()),
            (Some("everything"), "sse") => Some(servers::everything_on_sse()),
            (Some("python_sdk"), "http") => Some(servers::python_sdk_on_http()),
            unknown => panic!("no such server: {unknown:?}"),
        };
        let mut entry = match (&listening, case["server"].as_str()) {
            (Some(listening), _) => json!({ "url": listening.url }),
            (None, None) => servers::scripted(&plan, &log),
            (None, Some("everything")) => servers::everything(),
            (None, Some("filesystem")) => servers::filesystem(project.path("")),
            (None, Some("python_sdk")) => servers::python_sdk(),
            (None, Some(unknown)) => panic!("no such server: {unknown}"),
        };
        for (key, value) in fields(&case["entry"]) {
            entry[key] = value.clone();
        }
        let mut entries = json!({ "s": entry });
        for (name, other) in fields(&case["others"]) {
            let plan = format!("{name}.json");
            project.write(&plan, other["plan"].to_string());
            entries[name] = match other.get("plan") {
                Some(_) => servers::scripted(&project.path(&plan), &project.path(name)),
                None => other.clone(),
            };
        }
        let project = project.config(json!({ "mcpServers": entries }));
        Self { project, listening }
    }

    fn log(&self) -> Vec<Value> {
        servers::logged(self.project.path("log.jsonl"))
    }

    /// What the scripted server has logged under that method.
    fn received(&self, method: &str) -> Vec<Value> {
        let log = self.log().into_iter();
        log.filter(|entry| entry["method"] == method).collect()
    }

    fn url(&self) -> &str {
        &self.listening.as_ref().unwrap().url
    }
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
