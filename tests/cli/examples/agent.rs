use serde_json::{Value, json};

use super::{AGENT, bundled, offered, said};
use crate::support::model::{MockModel, call, http_error, text};
use crate::support::servers::{everything, ledger, many_tools};

#[test]
fn calls_tools_until_the_model_is_done() {
    let model = MockModel::replies([
        call("get-sum", json!({ "a": 2, "b": 3 })),
        call("echo", json!({ "message": "five" })),
        text("It is 5."),
    ]);
    bundled(&model, everything())
        .run(&[AGENT, "2 + 3?"])
        .prints("It is 5.\n");
    let last = &model.requests()[2];
    assert_eq!(
        said(last, "tool"),
        ["The sum of 2 and 3 is 5.", "Echo: five"]
    );
    assert!(offered(last).contains(&"get-sum"));
}

#[test]
fn takes_a_row_as_its_input() {
    let model = MockModel::replies([text("done")]);
    let project = bundled(&model, ledger("log")).file("rows.csv", "id,question\n007,why\n");
    project
        .run(&["batch", AGENT, "rows.csv"])
        .exits(0)
        .stdout_has("done");
    let sent: Value = serde_json::from_str(&said(&model.requests()[0], "user")[0]).unwrap();
    assert_eq!(sent, json!({ "id": "007", "question": "why" }));
}

#[test]
fn takes_the_configured_system_prompt() {
    let model = MockModel::replies([text("Ahoy")]);
    let config = json!({ "systemPrompt": "Be a pirate.", "mcpServers": { "main": ledger("log") } });
    let project = bundled(&model, ledger("log")).config(config);
    project.run(&[AGENT, "hi"]).prints("Ahoy\n");
    assert_eq!(said(&model.requests()[0], "system"), ["Be a pirate."]);
}

#[test]
fn a_providers_error_keeps_its_cause_and_hint() {
    let model = MockModel::replies([http_error(
        401,
        json!({ "error": { "message": "bad key" } }),
    )]);
    let ran = bundled(&model, ledger("log")).run(&[AGENT, "hi"]);
    ran.exits(1)
        .stderr_has("bad key")
        .stderr_has("hint:")
        .stderr_has("llm.chat(");
}

#[test]
fn a_tools_image_reaches_the_model() {
    let model = MockModel::replies([call("get-tiny-image", json!({})), text("A logo.")]);
    bundled(&model, everything())
        .run(&[AGENT, "Look"])
        .prints("A logo.\n");
    assert!(said(&model.requests()[1], "user")[1].contains("data:image/png;base64,iVBOR"));
}

#[test]
fn pick_tools_narrows_500_tools_to_a_few() {
    let model = MockModel::replies([
        text(r#"{"tools": ["export_invoice_3"]}"#),
        call("export_invoice_3", json!({ "year": 2024 })),
        text("Exported."),
    ]);
    let args = ["scripts/pick_tools.rhai", "Export the invoices of region 3"];
    bundled(&model, many_tools(500))
        .run(&args)
        .prints("Exported.\n");
    let requests = model.requests();
    assert!(offered(&requests[0]).is_empty());
    assert_eq!(
        said(&requests[0], "user")[0]
            .matches(" records in region ")
            .count(),
        20
    );
    assert_eq!(offered(&requests[1]), ["export_invoice_3"]);
    assert_eq!(said(&requests[2], "tool"), [r#"{"year":2024}"#]);
}
