//! The examples in docs/journal.md.

use super::{asked, parrot};
use crate::support::Project;
use crate::support::docs::blocks;

const PAGE: &str = "docs/journal.md";

#[test]
fn the_page_runs_from_top_to_bottom() {
    let model = parrot();
    let project = Project::new()
        .file("slogan.rhai", &blocks(PAGE, "rhai")[0])
        .model(&model);
    let commands = blocks(PAGE, "sh");
    assert_eq!(commands.len(), 2);
    project.shell(&commands[0]).exits(3);
    project.shell(&commands[1]).exits(0).stdout_has("replayed");
    assert_eq!(asked(&model).len(), 1);
}
