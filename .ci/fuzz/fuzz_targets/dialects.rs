//! Any text as a model's reply, and as a call's argument, in each dialect.

#![no_main]

use mcp_run_fuzz::llm::invariants::{DIALECTS, call_comes_back, read_in_any_tokens};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let size = text.len() % 7 + text.len() / 32 + 1;
    for dialect in DIALECTS {
        let _ = read_in_any_tokens(dialect, text, size);
        call_comes_back(dialect, text, size + 16);
    }
});
