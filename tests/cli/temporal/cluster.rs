//! A real Temporal server on loopback, and the machines around it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Once;

use base64::Engine;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::servers::{free_port, installed, ledger, logged, set_up};
use crate::support::{Project, Running, repository, wait_until};

pub struct Cluster {
    /// Holds the server's database and the ledger's log.
    folder: TempDir,
    server: Option<Running>,
    port: u16,
    pub address: String,
}

fn program() -> PathBuf {
    static SETUP: Once = Once::new();
    SETUP.call_once(|| set_up(&["temporal"]));
    crate::support::wait_for_minutes();
    installed("temporal")
}

impl Cluster {
    pub fn start() -> Self {
        let port = free_port();
        let mut cluster = Self {
            folder: TempDir::new().unwrap(),
            server: None,
            port,
            address: format!("127.0.0.1:{port}"),
        };
        cluster.start_server();
        cluster
    }

    fn temporal(&self) -> Command {
        let mut command = Command::new(program());
        command.env_clear().env("HOME", self.folder.path());
        command.env("USER", "test").current_dir(self.folder.path());
        // Or the server would ask its makers for a newer version.
        command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        command
    }

    pub fn start_server(&mut self) {
        let mut server = self.temporal();
        server.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        server.args([
            "--db-filename",
            "temporal.db",
            "--port",
            &self.port.to_string(),
        ]);
        // It outlives a kill just as well, and is twice as fast.
        for pragma in ["journal_mode=WAL", "synchronous=NORMAL"] {
            server.args(["--sqlite-pragma", pragma]);
        }
        // The banner's label, "Server:", is also in the error of a start that failed.
        let banner = format!("localhost:{}\n", self.port);
        self.server.insert(Running::start(server)).wait_for(&banner);
    }

    pub fn kill_server(&mut self) {
        self.server = None;
    }

    /// The development server has no command for this.
    pub fn make_namespace_global(&mut self) {
        self.kill_server();
        let database = rusqlite::Connection::open(self.folder.path().join("temporal.db"));
        let sql = "UPDATE namespaces SET is_global = 1 WHERE name = 'default'";
        database.unwrap().execute(sql, []).unwrap();
        self.start_server();
    }

    /// A process that passes connections on to the server, and its address. `tls` is a certificate
    /// and its key, or nothing.
    pub fn relay(&self, tls: &[PathBuf]) -> (Running, String) {
        let port = free_port();
        let mut relay = Command::new("python3");
        relay.arg(repository("tests/servers/relay.py"));
        relay.args([port, self.port].map(|port| port.to_string()));
        relay.args(tls);
        let mut relay = Running::start(relay);
        relay.wait_for("listening");
        (relay, format!("127.0.0.1:{port}"))
    }

    /// What a command of Temporal's own prints.
    pub fn ask(&self, args: &[&str]) -> String {
        let mut command = self.temporal();
        command.args(args).args(["--address", &self.address]);
        Running::start(command).wait().exits(0).stdout
    }

    pub fn knows(&self, workflow: &str) -> bool {
        let mut command = self.temporal();
        command.args(["workflow", "describe", "--workflow-id", workflow]);
        command.args(["--address", &self.address]);
        Running::start(command).wait().code == Some(0)
    }

    /// The ids of the workflows of one type, once there are `count` of them.
    pub fn workflows(&self, kind: &str, count: usize) -> Vec<String> {
        let (query, mut ids) = (format!("WorkflowType = '{kind}'"), Vec::new());
        wait_until("the workflows are listed", || {
            let listed = self.ask(&["workflow", "list", "-o", "json", "--query", &query]);
            let listed: Vec<Value> = serde_json::from_str(&listed).unwrap_or_default();
            let id = |workflow: &Value| {
                workflow["execution"]["workflowId"]
                    .as_str()
                    .map(str::to_owned)
            };
            ids = listed.iter().filter_map(id).collect();
            ids.len() >= count
        });
        ids
    }

    /// All the text in a workflow's history.
    pub fn history(&self, id: &str) -> String {
        let history = self.ask(&["workflow", "show", "--workflow-id", id, "-o", "json"]);
        texts(&serde_json::from_str(&history).unwrap())
    }

    /// A machine with no script, whose ledger writes to the cluster's one log.
    pub fn machine(&self) -> Project {
        Project::new().config(json!({ "mcpServers": { "ledger": self.ledger() } }))
    }

    pub fn ledger(&self) -> Value {
        ledger(self.folder.path().join("ledger.log"))
    }

    /// The arguments of each `send` that any worker's ledger has received.
    pub fn sent(&self) -> Vec<Value> {
        let calls = logged(self.folder.path().join("ledger.log")).into_iter();
        let sends = calls.filter(|call| call["tool"] == "send");
        sends.map(|call| call["arguments"].clone()).collect()
    }

    /// Cheap enough to ask again and again.
    pub fn calls_so_far(&self) -> usize {
        let log = std::fs::read_to_string(self.folder.path().join("ledger.log"));
        log.unwrap_or_default().lines().count()
    }

    pub fn worker(&self, machine: &Project, jobs: &str) -> Running {
        let mut worker = machine.spawn(&["worker", "--temporal", &self.address, "-j", jobs]);
        worker.wait_for("taking rows");
        worker
    }

    /// The arguments that submit `main.rhai` over `rows.txt`.
    pub fn batch<'a>(&'a self, flags: &[&'a str]) -> Vec<&'a str> {
        let batch = [
            "batch",
            "main.rhai",
            "rows.txt",
            "--temporal",
            &self.address,
        ];
        [&batch[..], flags].concat()
    }
}

/// Each string in `value`, and what it is the base64 of.
fn texts(value: &Value) -> String {
    match value {
        Value::String(text) => {
            let decoded = base64::engine::general_purpose::STANDARD.decode(text);
            format!(
                "{text} {}",
                String::from_utf8_lossy(&decoded.unwrap_or_default())
            )
        }
        Value::Array(items) => items.iter().map(texts).collect(),
        Value::Object(fields) => fields.values().map(texts).collect(),
        _ => String::new(),
    }
}
