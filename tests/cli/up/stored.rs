//! The events in a fixture of the store, whose `hook.rhai` asks about `b` between two writes.

use super::{SECRET, Up};
use crate::support::Project;

pub fn leave_events(project: Project) -> Project {
    let project = project.env("HOOK_SECRET", SECRET);
    let mut up = Up::start(&project, &["hook.rhai"]);
    up.deliver("a");
    up.values(1);
    up.deliver("b");
    up.running.wait_for("--answer");
    up.stop();
    project
}

pub fn events_go_on(project: Project) {
    let project = project.env("HOOK_SECRET", SECRET);
    let mut up = Up::start(&project, &["hook.rhai", "--same-servers"]);
    assert_eq!(["a", "b", "c"].map(|id| up.deliver(id)), [200; 3]);
    up.press("approve");
    up.values(2);
    up.stop();
    let mut calls = crate::journal::received(&project);
    calls.sort();
    assert_eq!(
        calls,
        [r#"send "after b""#, r#"send "after c""#, r#"send "c""#]
    );
}
