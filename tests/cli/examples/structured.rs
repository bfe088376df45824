//! The scripts that ask for data.

use serde_json::{Value, json};

use super::said;
use crate::support::Project;
use crate::support::model::{MockModel, http_error, text};
use crate::terminal::PNG;

const RECEIPT: &str = "scripts/receipt.rhai";

fn items(quantity: Value) -> Value {
    json!([
        { "name": "tea", "quantity": quantity, "unit_price": 3.5 },
        { "name": "cake", "quantity": 1, "unit_price": 4.25 },
    ])
}

#[test]
fn a_receipt_is_asked_for_again_until_it_fits() {
    let reply = |quantity| text(&json!({ "items": items(quantity) }).to_string());
    let model = MockModel::replies([reply(json!("two")), reply(json!(2))]);
    let project = Project::new().with_bundled_scripts().model(&model);
    assert_eq!(
        project.pipe(PNG, &[RECEIPT, "Read it"]).json(),
        json!({ "items": items(json!(2)), "total": 11.25 })
    );
    let again = said(&model.requests()[1], "user");
    assert!(again[0].contains("data:image/png"));
    assert!(again[1].contains("quantity"), "{again:?}");
}

#[test]
fn a_receipt_is_read_on_an_endpoint_with_no_response_format() {
    let model = MockModel::with(|request| match request.get("response_format") {
        Some(_) => http_error(400, json!({ "error": "response_format is not supported" })),
        None => text(&format!(
            "Here:\n```json\n{}\n```",
            json!({ "items": items(json!(4)) })
        )),
    });
    let project = Project::new().with_bundled_scripts().model(&model);
    assert_eq!(project.run(&[RECEIPT, "4 teas"]).json()["total"], 18.25);
    assert!(said(&model.requests()[1], "system")[0].contains("unit_price"));
}
