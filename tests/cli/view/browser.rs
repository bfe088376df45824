//! The pages in a real browser. Each test has the scene of its name in `browser.cjs`.

use serde_json::{Value, json};

use super::View;
use crate::batch::{batch, question};
use crate::journal::{received, with_ledger};
use crate::support::model::{Gate, MockModel, text};
use crate::support::servers::{installed, ledger};
use crate::support::{Project, Running, repository, wait_for_minutes, wait_until};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/// With `SCREENSHOTS` set to a folder, each page that is checked is saved there.
fn browse(project: &Project, scene: &str, given: Value) -> Running {
    wait_for_minutes();
    let mut node = project.program("node");
    node.arg(repository("tests/cli/view/browser.cjs"))
        .args([scene, &given.to_string()])
        .env("NODE_PATH", installed("node_modules"))
        .envs(std::env::var("SCREENSHOTS").map(|folder| ("SCREENSHOTS", folder)));
    Running::start(node)
}

fn refunds(count: usize) -> String {
    let row = |id| {
        format!(
            "{id},customer{id}@example.com,\"The parcel came late.\nPlease refund order {id}.\"\n"
        )
    };
    let header = "id,the_address_that_the_customer_gave_at_checkout,message\n".to_owned();
    header + &String::from_iter((1..=count).map(row))
}

#[test]
#[ignore = "needs Chromium"]
fn text_stays_text_in_chromium() {
    let (gate, elsewhere) = (Gate::default(), MockModel::site(|_| text("")));
    let held = gate.clone();
    let model =
        MockModel::with(
            move |request| match request["messages"][0]["content"].as_array() {
                Some(_) => text("a pixel"),
                None if question(request) == "slow" => text("at last").hold_after(0, &held),
                None => text(question(request)),
            },
        );
    let url = elsewhere.url();
    let markup = format!(
        r#""'></pre></td><script>window.ran = 1</script><img src="{url}" onerror="window.ran = 1">![x]({url}) {{{{ 1 + 1 }}}}"#
    );
    let script = format!(
        r#"let image = #{{ type: "image", mime_type: "image/png", data: "{PIXEL}" }};
           llm.chat([#{{ role: "user", content: "Look.", attachments: [image] }}]);
           let said = parallel([input], |text| llm.chat(text).content)[0];
           if input == "bad" {{ throw vars.markup }}
           said"#
    );
    let project = Project::script(&script)
        .file("rows.txt", format!("{markup}\nbad\nslow\n"))
        .model(&model);
    let running = project.spawn(&batch(
        "rows.txt",
        &["-j", "1", "--set", &format!("markup={markup}")],
    ));
    model.wait_for_requests(6);
    let view = View::of(&project, &[]);
    let given = json!({ "address": view.address, "markup": markup });
    let mut browser = browse(&project, "textStaysText", given);
    browser.wait_for("watching the batch");
    gate.open();
    running.wait().exits(1);
    browser.wait().exits(0);
    assert!(elsewhere.received().is_empty());
}

#[test]
#[ignore = "needs Chromium"]
fn unfinished_batches_in_chromium() {
    let script = r#"let wait = if parse_int(input.id) > 5 { 600000 } else { 0 };
        mcp.call("send", #{ id: input.id, note: input.message, sleep_ms: wait }).text"#;
    let project = Project::script(script)
        .file("rows.csv", refunds(40))
        .file("ask.rhai", "llm.chat(input.message).content")
        .file(
            "echo.rhai",
            "if vars.way == `same` { `customer${input.id}@example.com` } else { input.message }",
        )
        .file("plan.json", r#"{ "working": true }"#);
    let mut python = project.program("python3");
    python
        .arg("-BS")
        .arg(repository("tests/servers/batch_api"))
        .arg(project.path(""));
    let mut provider = Running::start(python);
    provider.wait_for("\n");
    let llm =
        json!({ "base_url": provider.stdout().trim(), "model": "mock", "api_key": "test-key" });
    let project = project.config(json!({ "llm": llm, "mcpServers": { "ledger": ledger("log") } }));

    let start = |name, sent| {
        let running = project.spawn(&batch("rows.csv", &["--name", name, "-j", "2"]));
        wait_until("two writes hang", || received(&project).len() == sent);
        running
    };
    let (_running, killed) = (start("running", 7), start("killed", 14));
    let view = View::approving(&project);
    wait_until("the rows are counted", || {
        view.page("batch-2").contains("all <b>40<")
    });
    drop(killed);
    project
        .run(&batch(
            "rows.csv",
            &["--name", "planned", "--plan", "plan.csv"],
        ))
        .exits(3);
    let mut deferred = project.spawn(&[
        "batch",
        "ask.rhai",
        "rows.csv",
        "--name",
        "deferred",
        "--deferred",
    ]);
    deferred.wait_for("in progress");
    project
        .shell("mcp-run eval echo.rhai rows.csv --expect the_address_that_the_customer_gave_at_checkout --vary way=same,other")
        .exits(0);
    let given = json!({ "address": view.address });
    browse(&project, "unfinishedBatches", given).wait().exits(0);
}

#[test]
#[ignore = "needs Chromium"]
fn two_people_approve_in_chromium() {
    let script = r#"mcp.call("send", #{ id: parse_int(input.id), text: "Hello,\n" + `we refund order ${input.id}.` }).text"#;
    let project = with_ledger(script, json!({})).file("rows.csv", refunds(500));
    project
        .run(&batch(
            "rows.csv",
            &["--name", "refunds", "--plan", "plan.csv"],
        ))
        .exits(3);
    let view = View::approving(&project);
    let given = json!({ "address": view.address });
    browse(&project, "twoPeopleApprove", given).wait().exits(0);
    let mut sent = Vec::from_iter(
        received(&project)
            .iter()
            .map(|call| call[5..].parse::<u32>().unwrap()),
    );
    sent.sort_unstable();
    let is_refused = |id: &u32| *id == 2 || id.to_string().starts_with("49");
    assert_eq!(sent, Vec::from_iter((1..=500).filter(|id| !is_refused(id))));
}
