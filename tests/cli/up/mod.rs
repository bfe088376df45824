//! `mcp-run up`

#[cfg(target_os = "linux")]
mod clock;
mod files;
mod manual;
#[cfg(target_os = "linux")]
mod random_use;
mod running;
#[cfg(target_os = "linux")]
mod schedules;
pub mod stored;
mod webhooks;

use std::io::{Read, Write};
use std::net::TcpStream;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::batch::with_ledger;
use crate::support::servers::logged;
use crate::support::{Project, Ran, Running, wait_until};

const SECRET: &str = "a-long-s3cret";
const TOKEN_HOOK: &str = r#"const TRIGGER = #{ webhook: "token", secret: "HOOK_SECRET" };"#;
const SENDS: &str = r#"mcp.call("send", #{ id: input.data.id }).data.id"#;

/// A project whose `hook.rhai` takes a token, and then runs `body`.
fn hook(body: &str) -> Project {
    let project = with_ledger(Project::new()).env("HOOK_SECRET", SECRET);
    project.file("hook.rhai", format!("{TOKEN_HOOK}\n{body}"))
}

/// The `id` of each call that the ledger has had, sorted.
fn sent(project: &Project) -> Vec<String> {
    let calls = logged(project.path("ledger.log"));
    let mut ids = Vec::from_iter(
        calls
            .iter()
            .map(|call| call["arguments"]["id"].as_str().unwrap().to_owned()),
    );
    ids.sort();
    ids
}

/// How many of a trigger's events have each outcome.
fn counts(project: &Project, name: &str) -> Value {
    project.run(&["runs", name, "--json"]).json()["input"].take()
}

/// A request, and all of the answer. It is empty if the server is not there, or dies first.
fn exchange(address: &str, line: &str, headers: &str, body: &[u8]) -> String {
    let mut answer = String::new();
    if let Ok(mut stream) = TcpStream::connect(address) {
        let host = if headers.contains("Host:") {
            String::new()
        } else {
            format!("Host: {address}\r\n")
        };
        let head = format!(
            "{line} HTTP/1.1\r\n{host}{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
            body.len()
        );
        let _ = stream.write_all(&[head.as_bytes(), body].concat());
        let _ = stream.read_to_string(&mut answer);
    }
    answer
}

fn status(answer: &str) -> u16 {
    answer.get(9..12).map_or(0, |code| code.parse().unwrap())
}

/// Gives `hook.rhai` an event whose key is its `id`.
fn deliver(address: &str, data: &Value) -> u16 {
    let headers = format!(
        "Authorization: Bearer {SECRET}\r\nIdempotency-Key: {}\r\n",
        data["id"]
    );
    status(&exchange(
        address,
        "POST /hooks/hook",
        &headers,
        data.to_string().as_bytes(),
    ))
}

/// An `up` that listens.
struct Up {
    running: Running,
    address: String,
    /// The path of the inbox.
    inbox: String,
}

impl Up {
    fn start(project: &Project, args: &[&str]) -> Self {
        Self::of(project.spawn(&[&["up", "--http", "0"], args].concat()))
    }

    fn of(mut running: Running) -> Self {
        running.wait_for("/inbox\n");
        let said = running.stderr();
        let (_, rest) = said.split_once("listening at http://").unwrap();
        let (address, rest) = rest.split_once(", with the inbox at ").unwrap();
        let inbox = url::Url::parse(rest.lines().next().unwrap()).unwrap();
        Self {
            running,
            address: address.to_owned(),
            inbox: inbox.path().to_owned(),
        }
    }

    fn deliver(&self, id: &str) -> u16 {
        deliver(&self.address, &json!({ "id": id }))
    }

    /// Waits until this many events have finished, and gives their values.
    #[track_caller]
    fn values(&mut self, count: usize) -> Vec<Value> {
        values(&mut self.running, count)
    }

    /// Presses a button on the first item of the inbox, once there is one.
    fn press(&self, button: &str) {
        let mut item = None;
        wait_until("the inbox has an item", || {
            let page = exchange(&self.address, &format!("GET {}", self.inbox), "", b"");
            let rest = page.split(r#"class="card item" id=""#).nth(1);
            item = rest.map(|rest| rest[..rest.find('"').unwrap()].to_owned());
            item.is_some()
        });
        let form = format!("who=Ann&button={button}+{}", item.unwrap());
        let origin = format!("Origin: http://{}\r\n", self.address);
        let answer = exchange(
            &self.address,
            &format!("POST {}", self.inbox),
            &origin,
            form.as_bytes(),
        );
        assert!(answer.contains("taken=1"), "{answer}");
    }

    fn stop(mut self) -> Ran {
        self.running.signal(Signal::SIGTERM);
        self.running.wait().exits(143)
    }
}

#[track_caller]
fn values(running: &mut Running, count: usize) -> Vec<Value> {
    wait_until(&format!("{count} events have finished"), || {
        assert!(!running.has_exited(), "{}", running.stderr());
        running.stdout().matches('\n').count() >= count
    });
    let value = |line: &str| serde_json::from_str::<Value>(line).unwrap()["value"].take();
    Vec::from_iter(running.stdout().lines().take(count).map(value))
}
