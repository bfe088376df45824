//! What marks a file of tests, for the commands that look through folders and for the checks.

use std::path::Path;

/// The options of `test::run`.
#[rustfmt::skip]
pub const OPTIONS: &[&str] = &[
    "input", "attachments", "vars", "state", "failed_turn_writes", "model", "embed", "tools",
    "resources", "prompts", "instructions", "http", "process", "sql", "files", "answers", "memory",
    "env", "now", "random",
];

pub fn is_test_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().ends_with(b"_test.rhai")
}
