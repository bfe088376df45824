//! The README's script, and the manual's links. Its first command is run by the tests of `local`.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::json;

use crate::support::docs::blocks;
use crate::support::model::{MockModel, call, text};
use crate::support::{Project, repository};

#[test]
fn the_script_is_a_whole_agent() {
    let model = MockModel::replies([call("add", json!({ "a": 2, "b": 3 })), text("Five")]);
    let project = Project::script(&blocks("README.md", "rhai")[0]).model(&model);
    project.run(&["main.rhai", "2 + 3?"]).prints("Five\n");
    assert_eq!(model.requests()[1]["messages"][2]["content"], "5");
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let pages = repository("docs").read_dir().unwrap();
    let pages = pages.map(|page| page.unwrap().path());
    let pages = pages.filter(|page| page.extension().unwrap() == "md");
    let mut broken = Vec::new();
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(repository)) {
        for event in Parser::new(&fs::read_to_string(&page).unwrap()) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
                && !leads_somewhere(&page, &dest_url)
            {
                broken.push(format!("{} links to {dest_url}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.with_file_name(file),
    };
    target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor))
}

/// The anchor that GitHub gives each heading of a page.
fn anchors(page: &Path) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new(&fs::read_to_string(page).unwrap()) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|c| c.is_alphanumeric() || "-_ ".contains(c));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}
