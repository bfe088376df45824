//! The examples in docs/always-on.md, and the bundled scripts that it names.

use serde_json::json;

use super::webhooks::from_github;
use super::{SECRET, TOKEN_HOOK, Up, exchange, status};
use crate::support::docs::blocks;
use crate::support::model::{MockModel, body, text};
use crate::support::{Project, wait_until};

const PAGE: &str = "docs/always-on.md";

/// `site` stands in for GitHub and for the chat.
fn project(model: &MockModel, site: &MockModel) -> Project {
    let variables = format!(
        "HOOK_SECRET={SECRET}\nGITHUB_TOKEN=github-token\nCHAT_WEBHOOK=http://{}/chat\n",
        site.address()
    );
    Project::new()
        .with_bundled_scripts()
        .model(model)
        .file(".env", variables)
}

fn calls(site: &MockModel) -> Vec<String> {
    Vec::from_iter(
        site.received()
            .iter()
            .map(|it| format!("{} {}", it.method, it.target)),
    )
}

#[test]
fn an_issue_is_labelled_and_closed_after_a_click() {
    let model = MockModel::with(|_| text(r#"{"label":"spam"}"#));
    let site = MockModel::site(|_| body(200, "application/json", "{}"));
    let (project, commands) = (project(&model, &site), blocks(PAGE, "sh"));
    assert!(
        project
            .read("scripts/triage_issues.rhai")
            .contains(&blocks(PAGE, "rhai")[0])
    );
    let command = commands[0]
        .replace("8080", "0")
        .replace("api.github.com", &site.address());
    let mut up = Up::of(project.spawn_shell(&format!("exec {command}")));
    let issue = json!({ "title": "<!here> pills", "body": null, "url": format!("http://{}/7", site.address()), "html_url": "https://example.com/7" });
    let event = json!({ "action": "opened", "issue": issue }).to_string();
    let headers = from_github("issues", "1", SECRET, &event);
    for _ in 0..2 {
        assert_eq!(
            status(&exchange(
                &up.address,
                "POST /hooks/triage_issues",
                &headers,
                event.as_bytes()
            )),
            200
        );
    }
    site.wait_for_requests(2);
    let notice = site.requests()[1]["text"].as_str().unwrap().to_owned();
    assert!(
        notice.contains("&lt;!here&gt; pills") && notice.contains(&up.inbox),
        "{notice}"
    );
    up.press("approve");
    assert_eq!(up.values(1), ["closed"]);
    assert_eq!(calls(&site), ["POST /7/labels", "POST /chat", "PATCH /7"]);
    assert_eq!(model.requests().len(), 1);
    project.shell(&commands[2]).exits(0).stdout_has("1 done");
}

#[test]
fn curl_delivers_an_order() {
    let project = Project::new()
        .env("HOOK_SECRET", SECRET)
        .file("orders.rhai", format!("{TOKEN_HOOK} input.data.id"));
    let mut up = Up::start(&project, &["orders.rhai"]);
    project
        .shell(&blocks(PAGE, "sh")[1].replace("127.0.0.1:8080", &up.address))
        .exits(0);
    assert_eq!(up.values(1), [7]);
}

#[test]
fn the_service_answers_under_the_name_that_its_proxy_has() {
    let (unit, proxy) = (&blocks(PAGE, "ini")[0], &blocks(PAGE, "caddyfile")[0]);
    let command = unit
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/"))
        .unwrap();
    assert!(command.contains("--http 8080") && proxy.contains("reverse_proxy 127.0.0.1:8080"));
    let model = json!({ "model": "mock", "base_url": "http://127.0.0.1:1/v1", "price": { "input": 1, "output": 1 } });
    let project = Project::new()
        .with_bundled_scripts()
        .env("HOOK_SECRET", SECRET)
        .config(json!({ "llm": model }));
    let up = Up::of(project.spawn_shell(&format!("exec {}", command.replace("8080", "0"))));
    let host = format!("Host: {}\r\n", proxy.split(' ').next().unwrap());
    for path in ["/health", &up.inbox] {
        assert_eq!(
            status(&exchange(&up.address, &format!("GET {path}"), &host, b"")),
            200
        );
    }
    assert!(unit.contains("SuccessExitStatus=143"));
    up.stop()
        .stderr_has("https://hooks.example.com/hooks/triage_issues");
}

#[test]
fn documents_are_filed_once() {
    let model = MockModel::with(|_| text(r#"{"kind":"invoice","summary":"A bill"}"#));
    let project = Project::new().with_bundled_scripts().model(&model);
    let project = project
        .file("inbox/a.txt", "Pay 10")
        .file("inbox/b.html", "<p>Pay <b>20</b></p>");
    for _ in 0..2 {
        project.shell(&blocks(PAGE, "sh")[3]).exits(0);
    }
    project
        .shell("ls inbox; ls filed/invoice | cut -c 10-")
        .prints("a.txt\nb.html\n");
    assert_eq!(project.read("filed/index.jsonl").lines().count(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn each_digest_begins_where_the_last_one_did() {
    let model = MockModel::with(|_| text("One issue."));
    let site = MockModel::site(|_| {
        body(
            200,
            "application/json",
            r#"[{"number":1,"state":"open","title":"Slow"}]"#,
        )
    });
    let (project, clock) =
        super::clock::Clock::install(project(&model, &site), "2030-01-03T06:00:00Z");
    let command = format!(
        "mcp-run up scripts/morning_digest.rhai --once --set repo=acme/shop --set api=http://{0} \
         --allow net={0} --allow env=GITHUB_TOKEN --allow env=CHAT_WEBHOOK",
        site.address()
    );
    for time in ["03T06", "03T08", "05T08"] {
        clock.set(&format!("2030-01-{time}:00:00Z"));
        project.shell(&command).exits(0);
    }
    wait_until("both are posted", || calls(&site).len() == 4);
    let calls = calls(&site);
    assert!(
        calls[0].contains("since=2030-01-02T08") && calls[2].contains("since=2030-01-03T07"),
        "{calls:?}"
    );
    assert_eq!(site.requests()[3]["text"], "One issue.");
}
