//! `--deferred`, against `tests/servers/batch_api`.

mod rounds;
mod stops;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{batch, values};
use crate::support::docs::blocks;
use crate::support::model::{MockModel, http_error, text};
use crate::support::servers::{installed, ledger, logged};
use crate::support::{Project, Ran, Running, repository, wait_until};

const WIRES: [&str; 3] = ["chat", "responses", "messages"];
/// One for each API.
const APIS: [&str; 2] = ["chat", "messages"];
const ASKS: &str = "llm.chat(input).content";
const AGENT: &str = r#"
    let messages = [#{ role: "user", content: input }];
    loop {
        let reply = llm.chat(messages, #{ tools: mcp.list_tools() });
        if reply.tool_calls.is_empty() { return reply.content; }
        messages.push(reply);
        messages += mcp.dispatch(reply.tool_calls);
    }"#;

/// A project, and the provider that it uses. A call costs 2 cents live.
struct Trial {
    project: Project,
    provider: Child,
    url: String,
}

impl Trial {
    fn new(wire: &str, script: &str, rows: &str) -> Self {
        let project = Project::script(script).file("rows.txt", rows.replace(' ', "\n"));
        let mut provider = Command::new("python3");
        provider
            .arg("-BS")
            .arg(repository("tests/servers/batch_api"))
            .arg(project.path(""));
        let mut provider = provider
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(provider.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let price = json!({ "input": 1000, "output": 2000 });
        let llm = json!({ "base_url": url, "model": "mock", "api_key": "test-key", "wire": wire, "price": price });
        let servers = json!({ "ledger": ledger(project.path("ledger.log")) });
        let project = project.config(json!({ "llm": llm, "mcpServers": servers }));
        Self {
            project,
            provider,
            url,
        }
    }

    fn plan(&self, plan: Value) {
        self.project.write("next-plan.json", plan.to_string());
        std::fs::rename(
            self.project.path("next-plan.json"),
            self.project.path("plan.json"),
        )
        .unwrap();
    }

    fn start(&self, flags: &[&str]) -> Running {
        self.project
            .spawn(&batch("rows.txt", &[&["--deferred"], flags].concat()))
    }

    #[track_caller]
    fn run(&self, flags: &[&str]) -> Ran {
        self.start(flags).wait()
    }

    /// Kills a command at the request that `fault` names, before or after the provider has acted on it.
    fn kill_at(&self, fault: &str, when: &str) {
        self.plan(json!({ "faults": { fault: when } }));
        let _killed = self.start(&[]);
        wait_until("the provider holds the request", || {
            self.project.path("held").exists()
        });
    }

    /// The questions that were billed in that way, sorted.
    fn billed(&self, how: &str) -> String {
        let bills = logged(self.project.path("bills.log"));
        let bills = bills.iter().filter(|bill| bill["how"] == how);
        let mut questions = Vec::from_iter(bills.map(|bill| bill["question"].as_str().unwrap()));
        questions.sort_unstable();
        questions.join(" ")
    }

    fn calls(&self) -> Vec<Value> {
        logged(self.project.path("calls.log"))
    }

    fn submissions(&self) -> usize {
        let creates = |call: &&Value| {
            call["call"]
                .as_str()
                .is_some_and(|it| it.starts_with("POST") && it.ends_with("/batches"))
        };
        self.calls().iter().filter(creates).count()
    }

    #[track_caller]
    fn assert_nothing_is_kept(&self) {
        assert_eq!(
            self.calls().last().unwrap()["kept"],
            0,
            "{:#?}",
            self.calls()
        );
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.provider.stdin.take();
        self.provider.wait().unwrap();
    }
}

#[test]
fn the_official_packages_work_against_the_mock() {
    let trial = Trial::new("chat", ASKS, "");
    let mut python = trial
        .project
        .program(installed("venv/bin/python").to_str().unwrap());
    python
        .arg("-B")
        .arg(repository("tests/cli/batch/deferred/official.py"))
        .args([&trial.url, "plan.json"]);
    Running::start(python).wait().exits(0);
}

#[test]
fn a_decision_is_deferred_unless_its_endpoint_has_no_batch_api() {
    let script = r#"llm.decide(to_json(#{ choice: input }), ["a", "b"]).choice"#;
    let trial = Trial::new("responses", script, "b a");
    assert_eq!(
        super::values(&trial.run(&[]).exits(0).stdout),
        json!(["b", "a"])
    );
    let billed = r#"{"choice":"a"} {"choice":"b"}"#;
    assert_eq!(trial.billed("batch"), billed);

    let mut config: Value = serde_json::from_str(&trial.project.read("mcp.json")).unwrap();
    config["llm"]["decisions"] = "openai".into();
    trial.project.write("mcp.json", config.to_string());
    trial.run(&[]).exits(1).stderr_has("leave out --deferred");
    assert_eq!(trial.billed("batch"), billed);
}

#[test]
fn the_manuals_commands() {
    let trial = Trial::new("responses", ASKS, "");
    let (project, page) = (&trial.project, blocks("docs/deferred.md", "sh"));
    project.write("classify.rhai", &blocks("docs/deferred.md", "rhai")[0]);
    project.shell(&page[0]).exits(0);
    assert!(project.read("labels.csv").contains("\n2,Love it,LOVE IT,"));
    project
        .shell(&page[1])
        .exits(0)
        .stderr_has("has nothing with a provider");
    assert_eq!(
        (trial.submissions(), trial.billed("live")),
        (1, String::new())
    );

    let model = MockModel::replies([text("ok")]);
    let flex = Project::script(ASKS).file("mcp.json", &blocks("docs/deferred.md", "json")[0]);
    let flex = flex
        .env("OPENAI_BASE_URL", model.url())
        .env("OPENAI_API_KEY", "test-key");
    flex.run(&["main.rhai", "hello"]).prints("ok\n");
    assert_eq!(model.requests()[0]["service_tier"], "flex");
}

#[test]
fn a_provider_without_the_api_is_refused_before_anything_runs() {
    let script =
        r#"mcp.call("send", #{ id: input }); llm.chat(input, #{ model: "other" }).content"#;
    let lacking = MockModel::with(|_| http_error(404, "{}"));
    for other in [
        json!("local"),
        json!({ "base_url": lacking.url(), "model": "mock" }),
    ] {
        let trial = Trial::new("chat", script, "a");
        let mut config: Value = serde_json::from_str(&trial.project.read("mcp.json")).unwrap();
        config["models"] = json!({ "other": other });
        trial.project.write("mcp.json", config.to_string());
        trial.run(&[]).exits(2).stderr_has("has no Batch API");
        assert_eq!(super::sent(&trial.project), "");

        // A name that is computed is known only at its call, and still nothing is submitted.
        trial.project.write("main.rhai", r#"parallel([(), "other"], |name| try_chat(input, name)); fn try_chat(text, name) { try { llm.chat(text, #{ model: name }); } catch {} }"#);
        trial.run(&[]).exits(3).stderr_has("has no Batch API");
        assert_eq!(trial.submissions(), 0);
    }
    let trial = Trial::new("chat", ASKS, "a");
    trial.run(&["--no-journal"]).exits(2);
}

#[test]
fn an_estimate_shows_both_prices() {
    let trial = Trial::new("chat", ASKS, "a b c d e");
    trial.run(&["--limit", "1"]).exits(0).stderr_has("$0.01");
    let estimate = trial.run(&["--estimate", "--json"]).json();
    assert_eq!(
        (&estimate["cost"], &estimate["deferred_cost"]),
        (&json!(0.08), &json!(0.04))
    );
    trial
        .run(&["--estimate"])
        .stdout_has("With --deferred, where the provider has a Batch API: $0.0400");
    assert_eq!(trial.billed("batch"), "a");
}

#[test]
fn a_budget_is_kept_before_a_submission() {
    // Each request is counted at over 2 cents, and costs 1.
    let trial = Trial::new(
        "chat",
        "llm.chat(input, #{ max_tokens: 10 }).content",
        "a b c d e f g h",
    );
    trial
        .run(&["--max-cost", "0.01"])
        .exits(3)
        .stderr_has("has no room for another request");
    assert_eq!(trial.submissions(), 0);
    let ran = trial.run(&["--max-cost", "0.06", "-j", "1"]).exits(3);
    assert_eq!(trial.billed("batch"), "a b c d");
    assert_eq!(
        values(&ran.stdout),
        json!(["A", "B", "C", "D", null, null, null, null])
    );
    trial.run(&[]).exits(0);
    assert_eq!(trial.billed("batch"), "a b c d e f g h");
}
