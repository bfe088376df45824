//! Any bytes as a model's answer, on each wire. The first byte is the size of their chunks.

#![no_main]

use mcp_run_fuzz::llm::invariants::{DIALECTS, WIRES, read_in_any_chunks};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((&first, body)) = input.split_first() {
        let size = usize::from(first) + 1;
        for wire in WIRES {
            let _ = read_in_any_chunks(wire, DIALECTS[size % DIALECTS.len()], body, size);
        }
    }
});
