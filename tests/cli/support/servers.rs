//! Real MCP servers, and a scripted one for faults. Most functions give an entry for mcp.json.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Once;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpSocket;

use super::{repository, wait_until};

const TOOLS: &str = "target/test-tools";

/// A path under `target/test-tools`, once `tests/setup` has filled that folder.
pub fn installed(path: &str) -> PathBuf {
    static SETUP: Once = Once::new();
    SETUP.call_once(|| set_up(&[]));
    repository(TOOLS).join(path)
}

/// Runs `tests/setup`, with the optional tools that are `wanted`.
pub fn set_up(wanted: &[&str]) {
    let folder = repository(TOOLS);
    fs::create_dir_all(&folder).unwrap();
    // Some test runners start a process for each test.
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    let status = Command::new(repository("tests/setup"))
        .args(wanted)
        .status();
    assert!(status.unwrap().success(), "tests/setup {wanted:?} failed");
}

fn npm_server(name: &str) -> PathBuf {
    installed(&format!(
        "node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    ))
}

pub fn everything() -> Value {
    json!({ "command": "node", "args": [npm_server("everything"), "stdio"] })
}

pub fn filesystem(folder: impl AsRef<Path>) -> Value {
    json!({ "command": "node", "args": [npm_server("filesystem"), folder.as_ref()] })
}

/// `tests/servers/python_sdk.py`, on the Python `mcp` package.
pub fn python_sdk() -> Value {
    let script = repository("tests/servers/python_sdk.py");
    json!({ "command": installed("venv/bin/python"), "args": [script] })
}

/// `tests/servers/typescript_sdk.cjs`, whose tool appends to `log`.
pub fn typescript_sdk(log: &str) -> Value {
    let script = repository("tests/servers/typescript_sdk.cjs");
    let env = json!({ "NODE_PATH": installed("node_modules") });
    json!({ "command": "node", "args": [script, log], "env": env })
}

/// `tests/servers/typescript_sdk2.cjs`
pub fn typescript_sdk2() -> Value {
    let script = repository("tests/servers/typescript_sdk2.cjs");
    json!({ "command": "node", "args": [script], "env": { "NODE_PATH": installed("node_modules") } })
}

/// `tests/servers/fastmcp_server.py`
pub fn fastmcp() -> Value {
    let script = repository("tests/servers/fastmcp_server.py");
    json!({ "command": installed("venv/bin/python"), "args": [script], "env": { "FASTMCP_CHECK_FOR_UPDATES": "off" } })
}

fn plain_python(script: &str, args: &[Value]) -> Value {
    let script = repository("tests/servers").join(script);
    let args = [&[json!("-BS"), json!("-Xutf8"), json!(script)], args].concat();
    json!({ "command": "python3", "args": args })
}

/// `read` (read-only), `put` (idempotent) and `send` (no hint). Each answers with its arguments and
/// obeys `sleep_ms`, `fail` and `die`. A call is appended to `log` when it arrives.
pub fn ledger(log: impl AsRef<Path>) -> Value {
    plain_python("ledger.py", &[json!(log.as_ref())])
}

/// The whole lines of a server's log: for a ledger, `{ "tool": …, "arguments": … }` each.
pub fn logged(log: impl AsRef<Path>) -> Vec<Value> {
    let text = fs::read_to_string(log).unwrap_or_default();
    let lines = text.split_inclusive('\n').filter(|l| l.ends_with('\n'));
    lines.map(|l| serde_json::from_str(l).unwrap()).collect()
}

/// Read-only tools named as `get_invoice_0` is: ten verbs, ten nouns, and a region for each hundred.
pub fn many_tools(count: usize) -> Value {
    plain_python("ledger.py", &[json!("--many"), json!(count.to_string())])
}

/// `tests/servers/scripted` on stdio, following the plan in that file.
pub fn scripted(plan: &Path, log: &Path) -> Value {
    plain_python("scripted", &[json!("stdio"), json!(plan), json!(log)])
}

/// The same on `http`, `json` or `sse`. `path` follows the port in its URL.
pub fn scripted_on(transport: &str, plan: &Path, log: &Path, path: &str) -> Listening {
    let mut python = Command::new("python3");
    python.arg("-BS").arg(repository("tests/servers/scripted"));
    Listening::start(python.arg(transport).args([plan, log]), path)
}

/// A loopback port for a server that cannot pick its own. It is below those that the system picks,
/// since one of them may be given out again before the server has started, or while it restarts.
pub fn free_port() -> u16 {
    static TRIED: AtomicU16 = AtomicU16::new(0);
    // Keeps two runs of the tests apart.
    let first = 10_000 + (std::process::id() % 200) as u16 * 100;
    loop {
        let port = first + TRIED.fetch_add(1, Ordering::Relaxed);
        // It does not listen: a child that another test is starting would hold the port for a moment.
        let probe = TcpSocket::new_v4().unwrap();
        probe.set_reuseaddr(true).unwrap();
        match probe.bind(([127, 0, 0, 1], port).into()) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            bound => return bound.map(|()| port).unwrap(),
        }
    }
}

/// A server on a loopback port, stopped when this is dropped.
pub struct Listening {
    child: Child,
    pub port: u16,
    pub url: String,
}

impl Listening {
    /// Starts a program that prints `port N` once it listens.
    pub fn start(command: &mut Command, path: &str) -> Self {
        let output = NamedTempFile::new().unwrap();
        let mut child = command
            .stdin(Stdio::null())
            .stdout(output.as_file().try_clone().unwrap())
            .stderr(output.as_file().try_clone().unwrap())
            .spawn()
            .unwrap();
        let mut port = None;
        wait_until("the server listens", || {
            let text = fs::read_to_string(&output).unwrap();
            assert!(child.try_wait().unwrap().is_none(), "it exited: {text}");
            let mut lines = text.split_inclusive('\n');
            port = lines.find_map(|l| l.strip_prefix("port ")?.strip_suffix('\n')?.parse().ok());
            port.is_some()
        });
        let port = port.unwrap();
        let url = format!("http://127.0.0.1:{port}{path}");
        Self { child, port, url }
    }

    fn everything(mode: &str, path: &str) -> Self {
        let mut node = Command::new("node");
        node.arg("--require")
            .arg(repository("tests/servers/loopback.cjs"))
            .arg(npm_server("everything"));
        Self::start(node.arg(mode), path)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }
}

pub fn everything_on_http() -> Listening {
    Listening::everything("streamableHttp", "/mcp")
}

pub fn everything_on_sse() -> Listening {
    Listening::everything("sse", "/sse")
}

pub fn python_sdk_on_http() -> Listening {
    let mut python = Command::new(installed("venv/bin/python"));
    python.arg(repository("tests/servers/python_sdk.py"));
    Listening::start(python.arg("http"), "/mcp")
}
