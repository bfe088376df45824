//! scripts/code_mode.rhai, on the bundled math server.

use serde_json::json;

use crate::examples::said;
use crate::support::Project;
use crate::support::docs::blocks;
use crate::support::model::{MockModel, call, text};

#[test]
fn the_model_fixes_its_code_and_twenty_calls_take_one_request() {
    let code = r#"let x = 1; for n in 0..20 { x = mcp.call("add", #{ a: x, b: x }).data; } x"#;
    let model = MockModel::replies([
        call("add", json!({ "a": 1, "b": 1 })),
        call("run_code", json!({ "code": code.replace("add", "ad") })),
        call("run_code", json!({ "code": code })),
        text("Done."),
    ]);
    let project = Project::new().with_bundled_scripts().model(&model);
    let command = &blocks("docs/code-mode.md", "sh")[0];
    project.shell(command).prints("Done.\n");

    let last = model.requests().pop().unwrap();
    assert_eq!(last["tools"].as_array().unwrap().len(), 1);
    assert!(said(&last, "system")[0].contains("multiply: Multiplies"));
    let results = said(&last, "tool");
    assert!(results[0].contains("call `run_code`"), "{results:?}");
    assert!(results[1].contains("did you mean `add`?"), "{results:?}");
    assert_eq!(results[2], "1048576");
}
