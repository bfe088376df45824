//! The examples in docs/reach.md and docs/agents.md.

use serde_json::json;

use super::site;
use crate::examples::said;
use crate::support::Project;
use crate::support::docs::blocks;
use crate::support::model::{MockModel, call, text};

#[test]
fn the_page_on_files_runs() {
    const PAGE: &str = "docs/reach.md";
    let (site, model) = (site(), MockModel::with(|_| text("Hello.")));
    let scripts = blocks(PAGE, "rhai");
    let project = Project::new().file("notes/a.md", "two words").model(&model);
    project.write("count.rhai", site.stand_in(&scripts[0]));
    let ran = project.shell(&site.stand_in(&blocks(PAGE, "sh")[0]));
    ran.prints("200\n")
        .stderr_has("needs --allow write=reports/words.json");
    assert_eq!(
        site.requests(),
        [json!([{ "path": "notes/a.md", "words": 2 }])]
    );

    project.write("mcp.json", site.stand_in(&blocks(PAGE, "json")[0]));
    for (script, value) in scripts.iter().zip(["200\n", "200\n", "Hello.\n"]) {
        project.write("main.rhai", site.stand_in(script));
        project.run(&["main.rhai", "Hi"]).prints(value);
    }
}

#[test]
fn the_page_on_agents_runs() {
    let model = MockModel::with(|request| match said(request, "tool").pop() {
        None if request["tools"][0]["function"]["name"] == "search" => {
            call("search", json!({ "query": "milk" }))
        }
        found => text(&found.unwrap_or("Hi.".into())),
    });
    let project = Project::new().with_bundled_scripts().model(&model);
    let project = project
        .file("notes/a.md", "Buy milk")
        .file("notes/b.md", "Sell eggs");
    let values = blocks("docs/agents.md", "rhai").into_iter().map(|script| {
        project.write("main.rhai", script);
        project.run(&["main.rhai", "Hi"]).exits(0).stdout
    });
    assert_eq!(
        Vec::from_iter(values),
        ["Hi. Hi.\n", "[\"Buy milk\"]\n", "Hi.\n"]
    );
}
