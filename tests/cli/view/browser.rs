//! The pages in a real browser, which `browser.cjs` drives.

use serde_json::json;

use super::View;
use crate::batch::{batch, question};
use crate::support::model::{Gate, MockModel, text};
use crate::support::servers::installed;
use crate::support::{Project, Running, repository};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

#[test]
#[ignore = "needs Chromium"]
fn the_pages_work_in_chromium() {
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
    let mut node = project.program("node");
    node.arg(repository("tests/cli/view/browser.cjs"))
        .arg(json!({ "address": view.address, "markup": markup }).to_string())
        .env("NODE_PATH", installed("node_modules"));
    let mut browser = Running::start(node);
    browser.wait_for("watching the batch");
    gate.open();
    running.wait().exits(1);
    browser.wait().exits(0);
    assert!(elsewhere.received().is_empty());
}
