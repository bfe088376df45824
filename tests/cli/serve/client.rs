//! A client on stdio that shows the messages as they are.

use serde_json::{Value, json};

use crate::support::{Project, Ran, Running, wait_until};

pub struct Client {
    pub server: Running,
    last_id: u64,
}

pub fn greeting(revision: &str, capabilities: Value) -> Value {
    let identity = json!({ "name": "test", "version": "1" });
    json!({ "protocolVersion": revision, "capabilities": capabilities, "clientInfo": identity })
}

impl Client {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        Self::greet(project, args, greeting("2025-11-25", json!({})))
    }

    /// For 2026-07-28, which has no handshake.
    pub fn ungreeted(project: &Project, args: &[&str]) -> Self {
        let server = project.spawn(&[&["serve"], args].concat());
        Self { server, last_id: 0 }
    }

    pub fn greet(project: &Project, args: &[&str], greeting: Value) -> Self {
        let mut client = Self::ungreeted(project, args);
        client.request("initialize", greeting);
        client.send(json!({ "method": "notifications/initialized" }));
        client
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.server.send(format!("{message}\n"));
    }

    /// Sends a request, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        )
    }

    /// Every whole line of stdout so far. Each must be a message.
    pub fn received(&self) -> Vec<Value> {
        let text = self.server.stdout();
        let lines = text.split_inclusive('\n').filter(|l| l.ends_with('\n'));
        lines.map(|l| serde_json::from_str(l).unwrap()).collect()
    }

    pub fn sent_by_server(&self, method: &str) -> Vec<Value> {
        let all = self.received().into_iter();
        all.filter(|message| message["method"] == method).collect()
    }

    #[track_caller]
    pub fn wait_for(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        let mut found = None;
        wait_until("the message comes", || {
            let exited = self.server.has_exited();
            found = self.received().into_iter().find(&is_it);
            assert!(found.is_some() || !exited, "{}", self.server.stderr());
            found.is_some()
        });
        found.unwrap()
    }

    /// The response's result, or else its error.
    #[track_caller]
    pub fn answer(&mut self, id: u64) -> Value {
        let response = self.wait_for(|m| m["id"] == id && m["method"].is_null());
        response.get("result").unwrap_or(&response["error"]).clone()
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.answer(id)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments);
        self.answer(id)
    }

    #[track_caller]
    pub fn tools(&mut self) -> Vec<Value> {
        serde_json::from_value(self.request("tools/list", json!({}))["tools"].take()).unwrap()
    }

    #[track_caller]
    pub fn names(&mut self) -> Vec<Value> {
        self.tools().iter().map(|t| t["name"].clone()).collect()
    }

    /// Closes stdin, which ends the server.
    #[track_caller]
    pub fn finish(self) -> Ran {
        self.server.wait().exits(0)
    }
}

#[track_caller]
pub fn text_of(result: Value) -> String {
    assert_eq!(result["isError"], false, "{result}");
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn assert_fails(result: Value, cause: &str) {
    assert_eq!(result["isError"], true, "{result}");
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(text.contains(cause), "no {cause:?} in: {text}");
}
