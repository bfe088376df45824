//! What marks a script and a file of tests, for the commands that look through folders and for the checks.

use std::path::Path;

/// The options of `test::run`.
#[rustfmt::skip]
pub const OPTIONS: &[&str] = &[
    "input", "attachments", "vars", "state", "failed_turn_writes", "model", "embed", "tools",
    "resources", "prompts", "instructions", "http", "process", "sql", "files", "answers", "memory",
    "env", "now", "random",
];

/// Whether a command that is given its folder takes it up.
pub fn is_script_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_set_aside = name.starts_with(['_', '.']) || name.ends_with(".d.rhai");
    name.ends_with(".rhai") && !is_set_aside && !is_test_file(path)
}

pub fn is_test_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().ends_with(b"_test.rhai")
}
