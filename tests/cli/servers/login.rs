//! OAuth, against the scripted server's authority. The conformance suite has discovery's variants.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use reqwest::redirect::Policy;
use serde_json::{Value, json};

use super::Stage;
use crate::support::{Ran, Running};

fn guarded(authority: Value, entry: Value) -> Stage {
    Stage::new(
        "http",
        &json!({ "plan": { "oauth": authority }, "entry": entry }),
    )
}

/// Fetches an address, and gives its status and where it redirects to.
fn visit(address: &str) -> (u16, String) {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let client = client.redirect(Policy::none()).build().unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let response = runtime.block_on(async { client.get(address).send().await.unwrap() });
    let location = response.headers().get("location");
    let location = location.map_or("", |location| location.to_str().unwrap());
    (response.status().as_u16(), location.to_owned())
}

/// Goes as far as the address that the provider sends the browser back to.
fn consent(mut login: Running) -> (Running, String) {
    login.wait_for("Paste that page's address");
    let stderr = login.stderr();
    let address = stderr.lines().find(|line| line.starts_with("http"));
    let back = visit(address.unwrap()).1;
    (login, back)
}

pub fn finish_in_a_browser(login: Running) -> Ran {
    let (login, back) = consent(login);
    assert_eq!(visit(&back).0, 200);
    login.wait()
}

impl Stage {
    fn start_login(&self) -> Running {
        self.project.spawn(&["login", "s", "--no-browser"])
    }

    fn log_in(&self) -> Ran {
        finish_in_a_browser(self.start_login())
    }

    fn call(&self) -> Ran {
        self.project.run(&["call", "send"])
    }

    fn revoke(&self, what: &str) {
        visit(&self.url().replace("/mcp", &format!("/revoke/{what}")));
    }

    fn token_file(&self) -> PathBuf {
        let files = std::fs::read_dir(self.project.path("home/tokens")).unwrap();
        let mut paths = files.map(|file| file.unwrap().path());
        paths
            .find(|path| path.extension().unwrap() == "json")
            .unwrap()
    }
}

#[test]
fn a_401_names_the_command_and_that_command_works() {
    for transport in ["http", "sse"] {
        let stage = Stage::new(transport, &json!({ "plan": { "oauth": {} } }));
        stage.call().exits(1).stderr_has("`mcp-run login s`");
        stage.log_in().exits(0).stderr_has("logged in to `s`");
        stage.call().prints("send ran\n");
        assert_eq!(stage.received("register")[0]["application_type"], "native");
        assert_eq!(stage.received("authorize")[0]["scope"], "read");

        stage.project.run(&["login", "s", "--logout"]).exits(0);
        stage.call().exits(1).stderr_has("`mcp-run login s`");
    }
}

#[test]
fn a_server_from_the_command_line_can_be_logged_in_to() {
    let stage = guarded(json!({}), json!({}));
    let call = || {
        stage
            .project
            .run(&["call", "send", "--server", stage.url()])
    };
    call().exits(1).stderr_has("the same --server");
    let login = ["login", "--no-browser", "--server", stage.url()];
    finish_in_a_browser(stage.project.spawn(&login)).exits(0);
    call().prints("send ran\n");
}

#[test]
fn with_no_browser_the_address_is_pasted() {
    let stage = guarded(json!({}), json!({}));
    let (mut login, back) = consent(stage.start_login());
    let of_another_login = back.replace("state=", "state=x");
    assert_eq!(visit(&of_another_login).0, 400);
    login.send(format!("{of_another_login}\n"));
    login.wait_for("not from this login");
    login.send(format!("  {back}\n"));
    login.wait().exits(0);
    stage.call().prints("send ran\n");
}

#[test]
fn tokens_are_private_and_never_shown() {
    let stage = guarded(json!({}), json!({}));
    stage.log_in().exits(0);
    let mode = |path: PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(stage.token_file()), 0o600);
    assert_eq!(mode(stage.project.path("home/tokens")), 0o700);

    stage.call().exits(0);
    let header = stage.received("tools/call")[0]["headers"]["authorization"].clone();
    let token = header.as_str().unwrap().strip_prefix("Bearer ").unwrap();
    let ran = stage.project.run(&["call", token, "--verbose"]).exits(1);
    assert!(!ran.stderr_has("[secret:").stderr.contains(token));
}

#[test]
fn a_token_stays_with_its_url() {
    let (stage, other) = (
        guarded(json!({}), json!({})),
        Stage::new("http", &json!({})),
    );
    stage.log_in().exits(0);
    stage
        .project
        .write("mcp.json", other.project.read("mcp.json"));
    stage.call().prints("send ran\n");
    assert!(
        other
            .log()
            .iter()
            .all(|e| e["headers"]["authorization"].is_null())
    );
}

#[test]
fn a_configured_client_and_scopes_are_used() {
    let block = json!({ "client_id": "ours", "client_secret": "of-our-own", "scopes": ["a", "b"] });
    let stage = guarded(json!({}), json!({ "oauth": block }));
    stage.log_in().exits(0);
    stage.revoke("access");
    stage.call().prints("send ran\n");
    assert!(stage.received("register").is_empty());
    let asked = &stage.received("authorize")[0];
    assert_eq!(
        (&asked["client_id"], &asked["scope"]),
        (&json!("ours"), &json!("a b"))
    );
    assert_eq!(
        stage.received("refresh_token")[0]["client_secret"],
        "of-our-own"
    );
    let saved = std::fs::read_to_string(stage.token_file()).unwrap();
    assert!(!saved.contains("of-our-own"));
}

#[test]
fn an_expired_token_is_refreshed_before_it_is_refused() {
    let stage = guarded(json!({ "life": 0 }), json!({}));
    stage.log_in().exits(0);
    let refused = stage.received("unauthorized").len();
    stage.call().prints("send ran\n");
    assert!(!stage.received("refresh_token").is_empty());
    assert_eq!(stage.received("unauthorized").len(), refused);
}

#[test]
fn processes_share_one_refresh() {
    let stage = guarded(json!({ "refresh_seconds": 1 }), json!({}));
    stage.log_in().exits(0);
    stage.revoke("access");
    for running in [(); 3].map(|()| stage.project.spawn(&["call", "send"])) {
        running.wait().prints("send ran\n");
    }
    assert_eq!(stage.received("refresh_token").len(), 1);
    assert_eq!(stage.received("tools/call").len(), 3);
}

#[test]
fn a_revoked_or_damaged_login_asks_for_a_new_one() {
    let stage = guarded(json!({}), json!({}));
    stage.log_in().exits(0);
    stage.revoke("all");
    stage.call().exits(1).stderr_has("`mcp-run login s`");
    std::fs::write(stage.token_file(), "{").unwrap();
    stage.call().exits(1).stderr_has("`mcp-run login s`");
    stage.log_in().exits(0);
    stage.call().prints("send ran\n");
}

#[test]
fn a_missing_scope_is_named_and_added() {
    let stage = guarded(json!({ "scopes": { "send": "write" } }), json!({}));
    stage.log_in().exits(0);
    stage
        .call()
        .exits(1)
        .stderr_has("`mcp-run login s --scope write`");
    let login = ["login", "s", "--scope", "write", "--no-browser"];
    finish_in_a_browser(stage.project.spawn(&login)).exits(0);
    assert_eq!(stage.received("authorize")[1]["scope"], "read write");
    stage.call().prints("send ran\n");
}

#[test]
fn a_refusal_is_shown_only_if_it_is_the_issuers() {
    let mut redirect = json!({ "error": "access_denied", "error_description": "not today" });
    let log_in = |redirect: &Value| guarded(json!({ "redirect": redirect }), json!({})).log_in();
    log_in(&redirect).exits(1).stderr_has("refused: not today");
    redirect["iss"] = json!("urn:another-issuer");
    assert!(!log_in(&redirect).exits(1).stderr.contains("not today"));
}

#[test]
fn a_provider_without_pkce_is_refused() {
    for methods in [json!(["plain"]), Value::Null] {
        let metadata = json!({ "code_challenge_methods_supported": methods });
        let stage = guarded(json!({ "metadata": metadata }), json!({}));
        stage.start_login().wait().exits(1).stderr_has("PKCE");
    }
}

#[test]
fn client_credentials_need_nobody() {
    let with_secret = |secret| {
        let block =
            json!({ "grant": "client_credentials", "client_id": "job", "client_secret": secret });
        guarded(
            json!({ "scopes": { "send": "write" } }),
            json!({ "oauth": block }),
        )
    };
    let stage = with_secret("the-client-secret");
    stage.call().prints("send ran\n");
    assert_eq!(
        stage.received("client_credentials")[1]["scope"],
        "read write"
    );
    assert!(!stage.project.path("home/tokens").exists());

    let refused = with_secret("a-wrong-secret").call().exits(1);
    refused
        .stderr_has("invalid_client")
        .stderr_has("`oauth` block");
}

#[test]
fn a_client_secret_goes_to_one_issuer_unless_the_entry_names_another() {
    let block = json!({ "grant": "client_credentials", "client_id": "job", "client_secret": "the-client-secret" });
    let stage = guarded(json!({}), json!({ "oauth": block }));
    stage.call().exits(0);
    visit(&stage.url().replace("/mcp", "/move"));
    stage
        .call()
        .exits(1)
        .stderr_has("/other")
        .stderr_has("`issuer`");
    assert_eq!(stage.received("client_credentials").len(), 1);

    let mut config: Value = serde_json::from_str(&stage.project.read("mcp.json")).unwrap();
    config["mcpServers"]["s"]["oauth"]["issuer"] = stage.url().replace("/mcp", "/other").into();
    stage.project.write("mcp.json", config.to_string());
    stage.call().prints("send ran\n");
}

#[test]
fn neither_a_refresh_nor_a_login_takes_the_secret_to_another_issuer() {
    let block = json!({ "client_id": "ours", "client_secret": "of-our-own" });
    let stage = guarded(json!({}), json!({ "oauth": block }));
    stage.log_in().exits(0);
    visit(&stage.url().replace("/mcp", "/move"));
    stage.revoke("access");
    stage.call().exits(1).stderr_has("`mcp-run login s`");
    stage
        .start_login()
        .wait()
        .exits(1)
        .stderr_has("nothing was sent there");
    // A login of an earlier release has no such note, but names its issuer.
    std::fs::remove_dir_all(stage.project.path("home/issuers")).unwrap();
    stage
        .start_login()
        .wait()
        .exits(1)
        .stderr_has("nothing was sent there");
    assert!(stage.received("refresh_token").is_empty());
    assert_eq!(stage.received("authorization_code").len(), 1);
}
