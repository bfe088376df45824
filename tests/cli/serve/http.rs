//! Who may call a server on HTTP.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::client::greeting;
use super::serve_http;
use crate::support::Project;

const TOKEN: &str = "a-long-random-text-1";

/// The status of an `initialize` with these headers. `Host` is the URL's unless they have one.
fn status(url: &str, headers: &[&str]) -> u16 {
    let (address, path) = url["http://".len()..].split_once('/').unwrap();
    let params = greeting("2025-11-25", json!({}));
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
    let body = body.to_string();
    let mut lines = vec![
        format!("POST /{path} HTTP/1.1"),
        "Content-Type: application/json".to_owned(),
        "Accept: application/json, text/event-stream".to_owned(),
        format!("Content-Length: {}", body.len()),
    ];
    if !headers.iter().any(|header| header.starts_with("Host")) {
        lines.push(format!("Host: {address}"));
    }
    lines.extend(headers.iter().map(|&header| header.to_owned()));
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!("{}\r\n\r\n{body}", lines.join("\r\n"));
    stream.write_all(request.as_bytes()).unwrap();
    let first = BufReader::new(stream).lines().next().unwrap().unwrap();
    first.split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_port_alone_is_loopback_and_checks_host_and_origin() {
    let project = Project::new();
    let (_server, url) = serve_http(&project, &["--math", "--allow-host", "tools.example"]);
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    let cases = [
        ("Host: localhost:1", 200),
        ("Host: tools.example", 200),
        ("Host: other.example", 403),
        ("Host: localhost.other.example", 403),
        ("Origin: http://localhost:6274", 200),
        ("Origin: https://other.example", 403),
        ("Origin: http://localhost.other.example", 403),
        ("Origin: null", 403),
    ];
    for (header, expected) in cases {
        assert_eq!(status(&url, &[header]), expected, "{header}");
    }
    assert_eq!(status(&url.replace("/mcp", "/sse"), &[]), 404);
}

#[test]
fn a_token_that_is_set_is_required() {
    let project = Project::script(r#"mcp.call("add", #{ a: 1, b: 2 }).text"#);
    let project = project.env("MCP_RUN_TOKEN", TOKEN);
    let (_server, url) = serve_http(&project, &["--math"]);
    assert_eq!(status(&url, &[]), 401);
    for wrong in [
        "Bearer wrong",
        "Bearer ",
        &format!("Basic {TOKEN}"),
        &format!("Bearer {TOKEN}2"),
    ] {
        assert_eq!(
            status(&url, &[&format!("Authorization: {wrong}")]),
            401,
            "{wrong}"
        );
    }
    let entry = json!({ "url": url, "headers": { "Authorization": "Bearer ${MCP_RUN_TOKEN}" } });
    let project = project.config(json!({ "mcpServers": { "far": entry } }));
    project.run(&["main.rhai"]).prints("3\n");
}

#[test]
fn a_token_in_dotenv_is_required_too() {
    let project = Project::script("1").file(".env", format!("MCP_RUN_TOKEN={TOKEN}"));
    for served in ["--math", "main.rhai"] {
        let (_server, url) = serve_http(&project, &[served]);
        assert_eq!(status(&url, &[]), 401);
        assert_eq!(
            status(&url, &[&format!("Authorization: Bearer {TOKEN}")]),
            200
        );
    }
}

#[test]
fn any_other_address_is_refused_without_a_token() {
    for project in [Project::new(), Project::new().env("MCP_RUN_TOKEN", " ")] {
        let ran = project.run(&["serve", "--math", "--http", "0.0.0.0:0"]);
        ran.exits(2)
            .stderr_has("needs a token")
            .stderr_has("MCP_RUN_TOKEN");
    }
}

#[test]
fn an_address_that_cannot_be_had_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (address, cause) in [
        (&*taken, "cannot listen on"),
        ("tools", "takes PORT or HOST:PORT"),
    ] {
        let ran = Project::new().run(&["serve", "--math", "--http", address]);
        ran.exits(2).stderr_has(cause).stderr_has(address);
    }
}
