//! Signatures, repeats and limits.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{SECRET, SENDS, Up, counts, deliver, exchange, hook, sent, status};
use crate::support::servers::installed;
use crate::support::{Project, Running, repository};

const STANDARD_SECRET: &str = "whsec_YSBrZXkgZm9yIHRoZXNlIHRlc3RzIQ==";

/// The headers of a GitHub delivery, signed by GitHub's own package.
pub fn from_github(event: &str, id: &str, secret: &str, body: &str) -> String {
    let package = installed("node_modules/@octokit/webhooks-methods/dist-node/index.js");
    let sign = "const [, path, secret, body] = process.argv; import(path).then(it => it.sign(secret, body)).then(console.log)";
    let mut node = Project::new().program("node");
    node.current_dir(repository(""))
        .args(["-e", sign])
        .arg(package)
        .args([secret, body]);
    let signature = Running::start(node).wait().exits(0).stdout;
    format!(
        "X-GitHub-Event: {event}\r\nX-GitHub-Delivery: {id}\r\nX-Hub-Signature-256: {}\r\n",
        signature.trim()
    )
}

/// The headers of each `(kind, secret, id, body, age)`, from that sender's own package.
fn signed(project: &Project, deliveries: &[(&str, &str, &str, String, i64)]) -> Vec<String> {
    let mut python = project.program(installed("venv/bin/python").to_str().unwrap());
    python.arg(repository("tests/servers/senders.py"));
    let mut signer = Running::start(python);
    let described = deliveries.iter().map(|(kind, secret, id, body, age)| {
        json!({ "kind": kind, "secret": secret, "id": id, "body": body, "age": age })
    });
    signer.send(Value::from_iter(described).to_string());
    let lines = |headers: &Value| {
        let headers = headers.as_object().unwrap().iter();
        String::from_iter(
            headers.map(|(name, value)| format!("{name}: {}\r\n", value.as_str().unwrap())),
        )
    };
    Vec::from_iter(signer.wait().json().as_array().unwrap().iter().map(lines))
}

fn taking(kind: &str, variable: &str) -> String {
    format!(r#"const TRIGGER = #{{ webhook: "{kind}", secret: "{variable}" }}; input.data"#)
}

#[test]
fn each_sender_is_known_by_its_signature_and_each_event_by_its_id() {
    let project = Project::new()
        .env("PLAIN", SECRET)
        .env("ENCODED", STANDARD_SECRET);
    let kinds = [
        ("standard", "ENCODED", STANDARD_SECRET),
        ("slack", "PLAIN", SECRET),
        ("stripe", "PLAIN", SECRET),
    ];
    let body = |id: &str, note: &str| {
        format!(r#"{{ "id":"{id}",  "event_id": "{id}", "note": "{note}" }}"#)
    };
    let mut deliveries = Vec::new();
    for (kind, variable, secret) in kinds {
        project.write(&format!("{kind}.rhai"), taking(kind, variable));
        deliveries.extend([
            (kind, secret, "a", body("a", "blåbær"), 0),
            (kind, secret, "a", body("a", "sent again"), 200),
            (kind, secret, "b", body("b", "old"), 400),
            (kind, secret, "c", body("c", "early"), -900),
            (kind, "whsec_b3RoZXI=", "d", body("d", "forged"), 0),
        ]);
    }
    deliveries.extend([
        (
            "slack",
            SECRET,
            "",
            r#"{"type":"url_verification","challenge":"echo"}"#.to_owned(),
            0,
        ),
        ("slack", SECRET, "", "command=%2Fask&text=a+b".to_owned(), 0),
        ("challenge", STANDARD_SECRET, "", "prove it".to_owned(), 0),
    ]);
    let headers = signed(&project, &deliveries);
    let mut up = Up::start(&project, &["."]);
    let post = |index: usize, headers: &str| {
        let (kind, _, _, body, _) = &deliveries[index];
        exchange(
            &up.address,
            &format!("POST /hooks/{kind}"),
            headers,
            body.as_bytes(),
        )
    };
    for first in [0, 5, 10] {
        let statuses =
            Vec::from_iter((first..first + 5).map(|index| status(&post(index, &headers[index]))));
        assert_eq!(
            statuses,
            [200, 200, 401, 401, 401],
            "{}",
            deliveries[first].0
        );
        assert_eq!(status(&post(first + 2, &headers[first])), 401);
        assert_eq!(status(&post(first, "")), 401);
    }
    let while_rotating = [
        headers[0]
            .replace("webhook-signature: ", "webhook-signature: v1,b2xk ")
            .replace("webhook-", "svix-"),
        headers[10].replace(",v1=", ",v1=00,v0=00,v1="),
    ];
    assert!(post(0, &while_rotating[0]).contains("mcp-run-event: repeat"));
    assert!(post(10, &while_rotating[1]).contains("mcp-run-event: repeat"));
    assert!(post(15, &headers[15]).ends_with("\r\n\r\necho"));
    post(
        16,
        &format!(
            "{}Content-Type: application/x-www-form-urlencoded\r\n",
            headers[16]
        ),
    );
    let answer = exchange(
        &up.address,
        "POST /hooks/standard",
        "webhook-challenge: prove it\r\n",
        b"",
    );
    assert!(answer.contains(&headers[17]), "{answer}");

    let values = up.values(4);
    assert_eq!(
        values
            .iter()
            .filter(|data| data["note"] == "blåbær")
            .count(),
        3
    );
    assert!(values.contains(&json!({ "command": "/ask", "text": "a b" })));
    assert_eq!(up.stop().stdout.lines().count(), 4);
}

#[test]
fn a_github_body_that_was_seen_is_a_repeat_under_any_id() {
    let project = Project::new()
        .env("PLAIN", SECRET)
        .file("github.rhai", taking("github", "PLAIN"));
    let mut up = Up::start(&project, &["github.rhai"]);
    let post = |headers: &str, body: &str| {
        exchange(&up.address, "POST /hooks/github", headers, body.as_bytes())
    };
    let (json, form) = (r#"{"n": "é"}"#, "payload=%7B%22n%22%3A2%7D");
    let headers = from_github("ping", "first", SECRET, json);
    assert!(post(&headers, json).contains("stored"));
    assert!(post(&headers, json).contains("repeat"));
    assert!(post(&headers.replace("first", "other"), json).contains("repeat"));
    assert_eq!(status(&post(&headers, r#"{"n": "e"}"#)), 401);
    let headers = from_github("ping", "second", SECRET, form)
        + "Content-Type: application/x-www-form-urlencoded\r\n";
    assert!(post(&headers.replace("second", "first"), form).contains("repeat"));
    assert!(post(&headers, form).contains("stored"));
    let values = up.values(2);
    assert!(values.contains(&json!({ "n": "é" })) && values.contains(&json!({ "n": 2 })));
}

#[test]
fn a_token_is_neither_stored_nor_shown_and_a_key_is_optional() {
    let project = hook("[input.headers.keys(), input.text, input.data]");
    let mut up = Up::start(&project, &["hook.rhai"]);
    let post = |token: &str, body: &[u8]| {
        let headers = format!("Authorization: {token}\r\nCookie: a=b\r\n");
        status(&exchange(&up.address, "POST /hooks/hook", &headers, body))
    };
    let (right, text) = (format!("bearer {SECRET}"), format!("not JSON, {SECRET}"));
    for wrong in ["Bearer", "Bearer x", SECRET, &format!("Basic {SECRET}")] {
        assert_eq!(post(wrong, b""), 401);
    }
    assert_eq!(
        [text.as_bytes(), text.as_bytes(), b"\xff"].map(|body| post(&right, body)),
        [200, 200, 415]
    );
    for (line, code) in [
        ("GET /health", 200),
        ("GET /hooks/hook", 405),
        ("POST /hooks/none", 404),
        ("GET /", 403),
    ] {
        assert_eq!(status(&exchange(&up.address, line, "", b"")), code);
    }
    let values = up.values(2);
    let mut names: Vec<String> = serde_json::from_value(values[0][0].clone()).unwrap();
    names.sort();
    assert_eq!(names, ["connection", "content-length", "host"]);
    assert!(values[1][2].is_null());
    assert!(
        values[0][1]
            .as_str()
            .unwrap()
            .starts_with("not JSON, [secret:")
    );
    up.stop();
    project.shell(&format!("! grep -r {SECRET} home")).exits(0);
}

#[test]
fn any_text_arrives_as_it_was_sent() {
    let project = hook("[input.text, type_of(input.data)]");
    let mut up = Up::start(&project, &["hook.rhai", ".", "-j", "1"]);
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let bodies = [
        (String::new(), "()"),
        ("\u{feff}{\"a\": \"\u{202e}\u{9b}\"}\r\n".to_owned(), "map"),
        (
            "a log says [secret:KEY#0123abcd], \u{1}0123".to_owned(),
            "()",
        ),
        (nested(50), "array"),
        (nested(127), "array"),
        (nested(5000), "()"),
    ];
    let token = format!("Authorization: Bearer {SECRET}\r\n");
    for (body, _) in &bodies {
        exchange(&up.address, "POST /hooks/hook", &token, body.as_bytes());
    }
    assert_eq!(up.values(bodies.len()), bodies.map(|it| json!(it)));
}

#[test]
fn what_is_past_a_limit_is_refused_and_can_come_again() {
    let project = hook("").file(
        "hook.rhai",
        r#"const TRIGGER = #{ webhook: "token", secret: "HOOK_SECRET", max_waiting: 2, max_per_minute: 5 };
           if input.data.id != "c" { user.confirm("Go on?") }"#,
    );
    let mut up = Up::start(&project, &["hook.rhai"]);
    let announce = |token: &str, length: usize| {
        let mut stream = TcpStream::connect(&up.address).unwrap();
        write!(stream, "POST /hooks/hook HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}\r\n\r\n").unwrap();
        stream
    };
    let _slow = announce(SECRET, 100);
    for (token, code) in [(SECRET, 413), ("wrong", 401)] {
        let mut answer = [0; 12];
        announce(token, (5 << 20) + 1)
            .read_exact(&mut answer)
            .unwrap();
        assert_eq!(status(str::from_utf8(&answer).unwrap()), code);
    }
    assert_eq!(
        ["a", "b", "c", "a"].map(|id| up.deliver(id)),
        [200, 200, 503, 200]
    );
    up.press("approve");
    up.values(1);
    // A value is printed just before its event is closed.
    project.run(&["resume", "hook"]).exits(3);
    assert_eq!(["c", "d"].map(|id| up.deliver(id)), [200, 429]);
    up.values(2);
    up.stop()
        .stderr_has("`max_waiting`")
        .stderr_has("`max_per_minute`");
    assert_eq!(counts(&project, "hook"), json!({ "done": 2, "halted": 1 }));
}

#[test]
fn a_full_disk_gives_503_and_loses_nothing_that_got_200() {
    let project = hook(&format!(
        "if vars.later == () {{ throw \"not yet\" }} {SENDS}"
    ));
    let up = Up::of(
        project.spawn_shell("trap '' XFSZ; ulimit -f 3000; exec mcp-run up hook.rhai --http 0"),
    );
    let (mut stored, mut refused) = (Vec::new(), 0);
    for id in (100..).map(|number| number.to_string()) {
        match deliver(
            &up.address,
            &json!({ "id": id, "padding": id.repeat(10_000) }),
        ) {
            200 => stored.push(id),
            503 if refused < 3 => refused += 1,
            503 => break,
            status => panic!("{status}"),
        }
    }
    drop(up);
    project
        .run(&["resume", "hook", "--set", "later=yes"])
        .exits(0);
    assert!(!stored.is_empty());
    assert_eq!(sent(&project), stored);
}

#[test]
fn what_cannot_work_stops_up_at_its_start() {
    let project = hook("1")
        .file("plain.rhai", "1")
        .file("7.rhai", super::TOKEN_HOOK);
    project.write("unset.rhai", taking("github", "UNSET"));
    project.write("standard.rhai", taking("standard", "HOOK_SECRET"));
    project.write("outside.rhai", r#"const TRIGGER = #{ files: "../*" };"#);
    for (args, cause) in [
        ("unset.rhai --http 0", "UNSET is not set"),
        ("standard.rhai --http 0", "is not whsec_ and base64"),
        ("hook.rhai", "--http PORT"),
        ("plain.rhai", "has no `const TRIGGER`"),
        ("7.rhai", "reads as an id"),
        ("outside.rhai", "--allow read="),
        ("hook.rhai --http 0 --fresh", "mcp-run resume"),
        ("hook.rhai --http 0 --no-journal", "--no-journal"),
        ("hook.rhai --http 0 --max-tokens 5/day --max-cost 1", "both"),
    ] {
        project
            .shell(&format!("mcp-run up {args}"))
            .exits(2)
            .stderr_has(cause);
    }
    project
        .run(&["plain.rhai", "--max-tokens", "5/day"])
        .exits(2);
}

#[test]
fn check_says_what_is_wrong_with_a_trigger_or_when_it_runs() {
    let check = |trigger: &str| {
        Project::script(&format!("const TRIGGER = #{{ {trigger} }}; 1"))
            .run(&["check", "main.rhai"])
    };
    for (trigger, cause) in [
        (r#"schedule: "0 25 * * *""#, "no cron expression"),
        (r#"schedule: "0 0 30 2 *""#, "no time that will come"),
        (r#"schedule: "0 6 * * *", zone: "Oslo""#, "no time zone"),
        (r#"schedule: "0 6 * * *", zones: "UTC""#, "is it `zone`?"),
        (r#"every: "0s""#, "no interval"),
        ("every: 60", "a text as its `every`"),
        (r#"every: "1h", files: "a""#, "does not go with"),
        (r#"webhook: "github""#, "`secret`"),
        (
            r#"webhook: "github", secret: "hunter-2""#,
            "not the secret itself",
        ),
        (r#"webhook: "none", secret: "A""#, "the kinds are"),
        (r#"files: "inbox/[a""#, "glob"),
        ("files: vars.folder", "literals"),
        (r#"cron: "* * * * *""#, "needs one of"),
    ] {
        check(trigger)
            .exits(2)
            .stderr_has(cause)
            .stderr_has("main.rhai:1");
    }
    let said = check(r#"schedule: "0 6 * * 1-5", zone: "Asia/Tokyo""#)
        .exits(0)
        .stderr;
    assert_eq!(said.matches("T06:00:00+09:00").count(), 3, "{said}");
}
